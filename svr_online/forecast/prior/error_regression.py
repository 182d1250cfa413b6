"""What the network gets wrong in this house, learned from its forecasts once they are a day old."""

from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.distribution import LOWER, MEDIAN, QUANTILE_LEVELS, UPPER
from svr_online.forecast.prior.hourly_ridge import LEAD_BASIS, HourlyRidge, average_leads
from svr_online.forecast.prior.inputs import COVARIATE, HEATER, LEAD_CELLS, LEAD_SECONDS, VALUE, WEATHER
from svr_online.forecast.running import compute_finite_mean
from svr_online.history import DAY_COUNT, GRID_SECONDS
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

CALIBRATION_RATE = 0.005
MAX_PLAN_COUNT = 4  # memory grows with its square


class Issue(NamedTuple):
    """One forecast of the network, and what it was made from."""

    local_time: int
    curves: Floats
    """The quantiles of the change at each lead, and then the overshoots."""
    unit: float
    days: Floats
    """The network's series from `History.get_days`, and then those of the plans other than the weather's."""
    plans: Floats
    uses_weather: bool
    extrapolation: Floats | float
    """The effect of unfamiliar weather that `curves` lack. It is added with the corrections."""


class ErrorRegression(Stateful):
    """Regressions on the error of the medians, and a calibration of the bands' widths.

    The value is corrected first. Its running extremes follow that correction, and then get their own.
    The calibration is the quantile tracker of Angelopoulos, Candès and Tibshirani, "Conformal PID control
    for time series prediction", NeurIPS 2023.
    """

    state_fields = (
        *("value_ridge", "extreme_ridge", "error_scales", "log_widths"),
        *("pending_times", "pending_bands", "corrections"),
    )

    def __init__(self, plan_count: int, *, has_weather: bool) -> None:
        """`plan_count` excludes the weather's plan."""
        plan_series = [WEATHER] * has_weather + list(range(HEATER + 1, HEATER + 1 + plan_count))
        self._plan_series, lead_count = plan_series[:MAX_PLAN_COUNT], len(LEAD_SECONDS)
        self.value_ridge = HourlyRidge(1, 9 + 3 * len(self._plan_series))
        self.extreme_ridge = HourlyRidge(2, 3 + 2 * len(self._plan_series))
        self.error_scales = np.full((24, 3, lead_count), np.nan)
        """For each hour and statistic (value, minimum, maximum): a quarter of the band's mean width."""
        self.log_widths = np.zeros((3, len(LEAD_BASIS)))
        self.pending_times = np.full(24, -2 * DAY)
        self.pending_bands = np.full((24, 2, 3, lead_count), np.nan)
        """The edges of each hour's last bands, or NaN if that forecast is not to be learned."""
        self.corrections = np.zeros((2 + 2 * len(QUANTILE_LEVELS), lead_count))
        """The latest forecast's: the value's shift and scale, and then the change of each overshoot."""

    def is_current(self, issue: Issue) -> bool:
        """Return whether `corrections` were computed in the hour of `issue`."""
        hour = issue.local_time // HOUR
        return bool(self.pending_times[hour % 24] // HOUR == hour)

    def correct(self, curves: Floats) -> Floats:
        """Return the network's `curves` with this hour's corrections."""
        quantiles, overshoots = curves[: len(QUANTILE_LEVELS)], curves[len(QUANTILE_LEVELS) :]
        shift, scale, median = self.corrections[0], self.corrections[1], quantiles[MEDIAN]
        return np.concatenate(
            [median + shift + scale * (quantiles - median), np.maximum(overshoots + self.corrections[2:], 0)]
        )

    def learn_one(self, issue: Issue, *, is_healthy: bool) -> None:
        """Learn from the forecast of a day before `issue`, and compute the corrections for `issue`."""
        hour, present = issue.local_time // HOUR % 24, issue.days[VALUE, 0, -1]
        if is_healthy:
            self._learn_pending(hour, issue)
        quantiles = _compute_statistic_quantiles(issue.curves)
        medians, scales = quantiles[:, MEDIAN], np.exp(self.log_widths @ LEAD_BASIS)
        shifts = self._correct_medians(hour, issue, medians) - medians
        corrected = (medians + shifts)[:, None] + scales[:, None] * (quantiles - medians[:, None])
        widths = (quantiles[:, UPPER] - quantiles[:, LOWER]) / 4 + issue.unit / 50
        mean_widths = self.error_scales[hour]
        mean_widths[:] = np.where(
            np.isnan(mean_widths), widths, mean_widths + (widths - mean_widths) / DAY_COUNT
        )
        self.pending_times[hour] = issue.local_time
        self.pending_bands[hour] = (
            present + np.array([corrected[:, LOWER], corrected[:, UPPER]]) if is_healthy else np.nan
        )
        extremes = np.concatenate([-corrected[1, ::-1], corrected[2]])
        overshoots = np.maximum(extremes - _compute_running_bounds(corrected[0]), 0)
        self.corrections[:] = shifts[0], scales[0], *(overshoots - issue.curves[len(QUANTILE_LEVELS) :])

    def _learn_pending(self, hour: int, issue: Issue) -> None:
        """Learn the pending forecast of `hour`, if it is about a day old."""
        cell_count, (lower, upper) = issue.days.shape[-1], self.pending_bands[hour]
        age_cells = (issue.local_time - self.pending_times[hour]) // GRID_SECONDS
        if abs(age_cells - cell_count) > HOUR // GRID_SECONDS or np.isnan(lower[0, 0]):
            return
        values = np.concatenate([*issue.days[VALUE, 1::-1], np.full(cell_count, np.nan, np.float32)])
        values = values[2 * cell_count - 1 - age_cells :][: cell_count + 1]
        measured = _compute_statistics(values)
        changes, scales = measured - values[0], self.error_scales[hour]
        self.value_ridge.learn_one(hour, changes[:1], scales[:1])
        self.extreme_ridge.learn_one(hour, changes[1:], scales[1:])
        gradients = (((measured < lower) | (measured > upper)) - 2 * QUANTILE_LEVELS[LOWER]) * np.isfinite(
            measured
        )
        # The bound lets a long spell without errors, as at a constant value, be unlearned within days.
        self.log_widths = (self.log_widths + CALIBRATION_RATE * average_leads(gradients.T).T).clip(-1, 1)

    def _correct_medians(self, hour: int, issue: Issue, medians: Floats) -> Floats:
        """Return the corrected `medians` (statistic, lead), which are changes from the present value.

        Most features are the difference between a naive forecast and the one that is being corrected.
        """
        days = issue.days[VALUE] - issue.days[VALUE, 0, -1]
        earlier = _compute_statistics(np.concatenate([days[1:8, -1:], days[:7]], axis=1))
        naive_forecasts = [earlier[0], compute_finite_mean(earlier - days[1:8, -1, None, None])]
        mean_forecasts = [compute_finite_mean(earlier[:, 0])]
        for series, plan in zip(self._plan_series, issue.plans, strict=False):
            planned = _scale_plan(issue, series, plan)
            statistics = _accumulate(planned)
            naive_forecasts += [statistics[0], statistics[0] + compute_finite_mean(earlier - statistics[1:])]
            means = (planned * np.diff(LEAD_CELLS, prepend=0)).cumsum(axis=-1) / LEAD_CELLS
            mean_forecasts.append(means[0] + compute_finite_mean(earlier[:, 0] - means[1:]))
        weather_gaps = issue.days[COVARIATE, :, -1] - issue.days[WEATHER, :, -1]
        conditions = [
            issue.days[COVARIATE, 0, -1] - issue.days[VALUE, 0, -1],
            weather_gaps[0] - compute_finite_mean(weather_gaps[1:]),
            compute_finite_mean(days[0]),
            compute_finite_mean(days[0, -6 * HOUR // GRID_SECONDS :]),
        ]
        value_forecasts = [0, *mean_forecasts, *(forecast[0] for forecast in naive_forecasts)]
        features = [issue.unit, *conditions, *(forecast - medians[0] for forecast in value_forecasts)]
        values = self.value_ridge.correct_forecast(hour, medians[:1] + issue.extrapolation, features)
        # The naive forecasts know nothing of the extrapolation, and must not undo it.
        extremes, familiar_extremes = (
            medians[1:]
            + np.array([[-1.0], [1.0]])
            * (_compute_running_bounds(curve) - _compute_running_bounds(medians[:1]))
            for curve in (values, values - issue.extrapolation)
        )
        features = [issue.unit, *(forecast[1:] - familiar_extremes for forecast in naive_forecasts)]
        return np.concatenate([values, self.extreme_ridge.correct_forecast(hour, extremes, features)])


def _scale_plan(issue: Issue, series: int, plan: Floats) -> Floats:
    """Return `plan`, and then its series on the earlier days, at each lead as changes from the present."""
    days = issue.days[series]
    changes = np.vstack([plan, days[:7, LEAD_CELLS - 1]]) - days[0, -1]
    if series == WEATHER:
        return np.asarray(changes)
    # Its unit is unknown, so its range is scaled to the value's, and it is not extrapolated far.
    plan_range, value_range = (
        np.fmax.reduce(row, None) - np.fmin.reduce(row, None) for row in (days, issue.days[VALUE])
    )
    is_constant = not plan_range > 1e-4 * abs(days[0, -1])
    return np.asarray(value_range * (changes / (np.inf if is_constant else plan_range)).clip(-2, 2))


def _accumulate(values: Floats) -> Floats:
    """Return (..., statistic, time): `values`, their running minimum and their running maximum."""
    return np.stack([values, np.fmin.accumulate(values, -1), np.fmax.accumulate(values, -1)], -2)


def _compute_statistics(values: Floats) -> Floats:
    """Return (..., statistic, lead) of `values`, whose cells start at an issue. NaN if many are missing."""
    is_complete = np.isfinite(values).cumsum(axis=-1)[..., None, LEAD_CELLS] > 0.85 * LEAD_CELLS
    return np.where(is_complete, _accumulate(values)[..., LEAD_CELLS], np.nan)


def _compute_running_bounds(changes: Floats) -> Floats:
    """Return the negated running minimum and the running maximum of quantiles, ordered like overshoots."""
    return np.maximum(np.maximum.accumulate(np.concatenate([-changes[::-1], changes]), axis=1), 0)


def _compute_statistic_quantiles(curves: Floats) -> Floats:
    """Return (statistic, level, lead) from the network's `curves`."""
    changes, overshoots = curves[: len(QUANTILE_LEVELS)], curves[len(QUANTILE_LEVELS) :]
    negated_minima, maxima = (_compute_running_bounds(changes) + overshoots).reshape(2, *changes.shape)
    return np.sort([changes, -negated_minima, maxima], axis=1)
