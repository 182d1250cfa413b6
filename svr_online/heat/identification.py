"""The identification of the heat balance, by generalised least squares."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from svr_online.arrays import Floats, Indices
from svr_online.heat.balance import MIN_SIGNIFICANCE, Balance, HeatSeries, HourlyProfile, UnavailableReason
from svr_online.heat.least_squares import solve_nonnegative_least_squares
from svr_online.times import DAY, HOUR

LAG_MINUTES = (0, 5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 75, 90, 120)
"""The heater has one coefficient for each interval between these, so any dead time and lag fit."""
SPAN_SECONDS = 5 * 60  # from one fitted reading to the next, unless the step or the thermometer is slower
MIN_SWING_COUNT = 3  # from no power to full, or back
# A switch with a lower significance mostly cycles faster than the steps can resolve. The balance then still
# reveals a failure, but underestimates the cooling without heat.
MIN_SWITCH_SIGNIFICANCE = 35.0
MAX_VALVE_ROUGHNESS = 0.1  # the mean second difference of the duty cycle while the heater runs
ITERATION_COUNT = 5
NIGHT_HOURS = 9
AUTOREGRESSION_ORDER = 6
MIN_ERROR = 1e-3
# Gaussian priors, for what a house at its set point does not reveal.
PRIOR_ROW_COUNT = 3
STORAGE_MEAN, STORAGE_STD = 0.6, 0.08  # of the storage over the loss
BASE_STD = 1.0  # °C, of an unheated dark house's equilibrium around the outside temperature
SQUARED_LAG_STD = 0.1  # hours², of the heat's mean squared lag; late heat resembles released storage


def compute_lag_edges(step: int, dead_time: int | None) -> list[int]:
    """Return the lag in steps at which each of the heater's coefficients begins, and the last one's end."""
    first = max((dead_time or 0) // step - 1, 0)  # a switch may be reported a step after it happened
    return [first + edge for edge in sorted({round(60 * minutes / step) for minutes in LAG_MINUTES})]


def fit_balance(series: HeatSeries, step: int, lag_edges: list[int]) -> Balance:
    """Return the balance that best explains the changes from reading to reading in `series`."""
    starts, ends = _find_spans(series, max(round(SPAN_SECONDS / step), 1))
    terms = np.hstack([_compute_lagged_means(series.heater, lag_edges), series.compute_exchange_terms()])
    terms = _sum_slices(terms, starts, ends)
    finite_mask = np.isfinite(terms).all(axis=1)
    starts, ends, terms = starts[finite_mask], ends[finite_mask], terms[finite_mask]
    lengths, hours = ends - starts, series.hour[ends].astype(int)
    if lengths.sum() * step < 0.8 * DAY or len(lengths) < 3 * (terms.shape[1] + AUTOREGRESSION_ORDER):
        return Balance.create_empty(step, lag_edges[-1], UnavailableReason.TOO_EARLY)
    if np.nansum(np.abs(np.diff(series.heater))) < MIN_SWING_COUNT:
        return Balance.create_empty(step, lag_edges[-1], UnavailableReason.HARDLY_SWITCHED)
    changes, outside = series.temperature[ends] - series.temperature[starts], series.outside[ends]
    has_outside = bool(outside.any())
    lag_hours = (np.array(lag_edges[:-1]) - lag_edges[0]) * step / HOUR
    weights = _find_night(series.temperature[ends] + outside, hours)
    coefficients, noise, significance = _regress(terms, changes, hours, weights, lag_hours, has_outside)
    residuals = (changes - terms @ coefficients) / lengths
    heating, exchange = np.split(coefficients, [len(lag_hours)])
    exchange[:3] /= max(float(exchange[:3].sum()), 1)  # a step cannot close more than a whole difference
    span_seconds = step * round(lengths.mean())
    gains = residuals + exchange[3] * terms[:, -2] / lengths
    anomalies = _compute_moving_sum(gains - _average_by_hour(gains, hours)[hours], HOUR // span_seconds or 1)
    profile = HourlyProfile(
        _average_by_hour(residuals, hours),
        np.sqrt(_average_by_hour(anomalies**2, hours)) / (HOUR // span_seconds or 1)
        + MIN_ERROR * step / HOUR,
        _average_by_hour(outside, hours),
        _average_by_hour(series.sun[ends], hours),
        _average_by_hour(np.nan_to_num(series.heater[ends]), hours),
    )
    return Balance(
        step,
        np.repeat([0, *(heating / np.diff(lag_edges))], np.diff([0, *lag_edges])),
        exchange,
        np.array(profile),
        noise,
        significance,
        _get_unavailable_reason(series.heater, significance, span_seconds),
    )


def _regress(
    terms: Floats, changes: Floats, hours: Indices, weights: Floats, lag_hours: Floats, has_outside: bool
) -> tuple[Floats, float, float]:
    """Return the coefficients, the error in the best hours, and the heater's effect in standard errors.

    From the initial `weights` on, each hour of the day is weighted by its errors in the previous iteration.
    So the nights decide where sun and vents are unmeasured. A controller answers a lasting draught with heat,
    which biases the gain towards 0, so the errors are whitened by Cochrane and Orcutt's method.
    """
    term_windows = sliding_window_view(terms, AUTOREGRESSION_ORDER + 1, axis=0)
    change_windows = sliding_window_view(changes, AUTOREGRESSION_ORDER + 1)
    whitening = np.append(np.zeros(AUTOREGRESSION_ORDER), 1)
    # Every iteration fills this one array, because copies of it would be the daemon's peak of memory.
    rows = np.zeros((len(term_windows) + PRIOR_ROW_COUNT, terms.shape[1] + 1))
    whitened, prior_rows = np.split(rows[:, :-1], [len(term_windows)])
    weights = weights[AUTOREGRESSION_ORDER:]
    for _ in range(ITERATION_COUNT):
        np.matmul(term_windows, whitening, out=whitened)
        whitened *= weights[:, None]
        rows[:, -1] = -rows[:, -2]  # only `base` may be negative, so it has a column of each sign
        targets = np.pad(change_windows @ whitening * weights, (0, PRIOR_ROW_COUNT))
        solution = solve_nonnegative_least_squares(rows, targets)
        coefficients = np.append(solution[:-2], solution[-2] - solution[-1])
        errors = changes - terms @ coefficients
        # Noise cancels in a sum of spans. The best hours count as equal, or a few spans would decide.
        scales = np.sqrt(_average_by_hour(_compute_moving_sum(errors, 3) ** 2, hours))
        noise = float(np.sort(scales)[NIGHT_HOURS - 1]) + MIN_ERROR
        # The power 1 would suit noise. Unmeasured sun is a bias, so its hours must count for much less.
        weights = (noise / scales.clip(min=noise))[hours[AUTOREGRESSION_ORDER:]] ** 3
        lagged = sliding_window_view(errors, AUTOREGRESSION_ORDER + 1) * weights[:, None]
        whitening = np.append(-np.linalg.lstsq(lagged[:, :-1], lagged[:, -1])[0], [1.0])
        deviation = float(np.linalg.norm(lagged @ whitening) / np.linalg.norm(weights)) + MIN_ERROR
        prior_rows[:] = deviation * _build_prior_rows(coefficients, lag_hours, has_outside)
    heater_terms, other_terms = np.split(whitened, [len(lag_hours)], axis=1)
    heat = heater_terms @ coefficients[: len(lag_hours)]
    unique_effect = np.linalg.norm(heat - other_terms @ np.linalg.lstsq(other_terms, heat)[0])
    return coefficients, noise, float(unique_effect) / deviation


def _build_prior_rows(coefficients: Floats, lag_hours: Floats, has_outside: bool) -> Floats:
    """Return linear combinations of the coefficients that are standard normal a priori."""
    heating, exchange = np.split(coefficients + MIN_ERROR**2, [len(lag_hours)])
    rows = np.zeros((PRIOR_ROW_COUNT, len(coefficients)))
    heating_rows, exchange_rows = np.split(rows, [len(lag_hours)], axis=1)
    heating_rows[0] = lag_hours**2 / (SQUARED_LAG_STD * heating.sum())
    exchange_rows[1, :3] = np.array([-STORAGE_MEAN, 1, 1]) / (STORAGE_STD * exchange[0])
    exchange_rows[2, -1] = has_outside / (BASE_STD * exchange[:3].sum())
    return rows


def _get_unavailable_reason(duty_cycles: Floats, significance: float, span_seconds: int) -> str:
    if significance < MIN_SIGNIFICANCE:
        return UnavailableReason.NO_EFFECT
    roughness = np.nansum(np.abs(np.diff(duty_cycles, 2))) / np.count_nonzero(duty_cycles > 0)
    # Longer spans are fewer, so the same effect has a lower significance.
    is_resolved = significance * (span_seconds / SPAN_SECONDS) ** 0.5 >= MIN_SWITCH_SIGNIFICANCE
    return "" if is_resolved or roughness < MAX_VALVE_ROUGHNESS else UnavailableReason.UNCLEAR


def _find_spans(series: HeatSeries, step_count: int) -> tuple[Indices, Indices]:
    """Return the first and last indices of healthy spans of about `step_count`, from reading to reading."""
    trusted = np.flatnonzero(series.is_trusted == 1)
    bounds = trusted[np.diff(trusted // step_count, prepend=-1) > 0]
    healthy_mask = np.diff(np.cumsum(series.is_healthy != 1)[bounds]) == 0
    return bounds[:-1][healthy_mask], bounds[1:][healthy_mask]


def _find_night(temperatures: Floats, hours: Indices) -> Floats:
    """Return 1 for the `hours` in the coldest `NIGHT_HOURS` of the mean day, and 0 for the others."""
    candidates = np.add.outer(np.arange(24), np.arange(NIGHT_HOURS)) % 24
    coldest = candidates[_average_by_hour(temperatures, hours)[candidates].sum(axis=1).argmin()]
    return np.isin(hours, coldest).astype(float)


def _compute_lagged_means(duty_cycles: Floats, lag_edges: list[int]) -> Floats:
    """Return the mean duty cycle over each interval of lags, for each step but the first."""
    padded = np.concatenate([np.full(lag_edges[-1], np.nan), duty_cycles])
    windows = sliding_window_view(padded, lag_edges[-1])[2:, ::-1]
    return np.column_stack([windows[:, near:far].mean(axis=1) for near, far in pairwise(lag_edges)])


def _sum_slices(rows: Floats, starts: Indices, stops: Indices) -> Floats:
    """Return the sum of each of the ascending, disjoint slices of `rows`."""
    bounds = np.column_stack([starts, stops]).ravel()
    return np.apply_along_axis(lambda column: np.add.reduceat(np.append(column, [0.0]), bounds)[::2], 0, rows)


def _compute_moving_sum(values: Floats, count: int) -> Floats:
    return np.convolve(values, np.ones(count), "same")


def _average_by_hour(values: Floats, hours: Indices) -> Floats:
    """Return the mean of `values` in each hour of the day. An hour without one is interpolated."""
    counts = np.bincount(hours)
    present = np.flatnonzero(counts)
    return np.interp(np.arange(24), present, np.bincount(hours, values)[present] / counts[present], period=24)
