"""The paper's loop as one stage of a zone's forecast."""

from collections.abc import Mapping, Sequence

import numpy as np

from svr_online.arrays import Floats, Mask
from svr_online.forecast.distribution import LOWER, MEDIAN, UPPER, ForecastDistribution
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.interface import ForecastContext
from svr_online.forecast.loop.blend import Blend
from svr_online.forecast.loop.features import (
    LAG_COUNT,
    LEAD_SECONDS,
    FeatureBuilder,
    FeatureScaler,
    build_level_features,
)
from svr_online.forecast.loop.forecast_log import ForecastLog, ForecastRecord
from svr_online.forecast.loop.intervals import NORMAL_FACTOR, PredictionIntervals
from svr_online.forecast.loop.kernel_regression import KernelRegression
from svr_online.forecast.loop.response.response_model import ResponseModel
from svr_online.forecast.running import TINY
from svr_online.forecast.settings import ModelSettings
from svr_online.history import TARGET, History, Reason
from svr_online.sample import Plans
from svr_online.stateful import Stateful
from svr_online.temperature import PLAUSIBLE_JUMP
from svr_online.times import HOUR

BATCH_SIZE = 16
"""The steps between two updates of the statistics that change slowly."""


class LoopModel(Stateful):
    """A `ForecastModel` of the next n steps, which learns this house or plant.

    It blends a kernel regression with the prior's forecast, and mixes in a response model as far as that has
    been the better forecaster.
    """

    state_fields = (
        *("features", "scaler", "regression", "response", "blend", "intervals", "log"),
        *("curves", "is_refitted", "updated_at", "reading_mask"),
    )

    def __init__(
        self,
        settings: ModelSettings,
        horizons: Horizons,
        dead_times: Mapping[str, int | None],
        known_ahead: Sequence[str] = (),
        heater: str | None = None,
    ) -> None:
        """`dead_times` has an entry for each input, in order: in seconds, or None to estimate it."""
        self._horizons, self._input_names = horizons, list(dead_times)
        self._predicts_level = settings.predict == "level"
        self._uses_prior = settings.uses_prior and horizons.step == horizons.nominal_step
        # The paper's own model is published as it stands.
        self._is_blended = settings.uses_prior or not self._predicts_level
        self._base_seconds = np.concatenate([horizons.seconds, LEAD_SECONDS])
        self._fitted_indices = horizons.leads - 1
        # Under a thermostat the kernel regression would learn that heat cools, so it gets no heater's plan.
        plan_inputs = {
            index: self._input_names.index(name) for index, name in enumerate(known_ahead) if name != heater
        }
        self.response = ResponseModel(horizons, dead_times, known_ahead, heater)
        self.features = FeatureBuilder(horizons, len(dead_times), plan_inputs, uses_prior=self._uses_prior)
        self.features.set_dead_times(list(self.response.dead_times.values()))
        size, input_shape = self.features.size, self.features.input_shape
        if self._predicts_level:
            size, input_shape = LAG_COUNT + len(dead_times), (1, 0)
        self.scaler = FeatureScaler(horizons, size, input_shape, BATCH_SIZE)
        self.regression = KernelRegression(settings, horizons, size)
        self.blend = Blend(horizons)
        self.intervals = PredictionIntervals(horizons, self.regression.support)
        self.log = ForecastLog(horizons, max(self.regression.backlog_steps, BATCH_SIZE))
        self.curves = np.full((3, horizons.n), np.nan)
        """The latest forecast for a healthy house: its values, and its interval's reach below and above."""
        self.is_refitted = False
        """Whether the latest step caused a refit."""
        self.updated_at = 0
        self.reading_mask = np.zeros(BATCH_SIZE, bool)
        """A ring of the steps in which the target was read."""

    @property
    def ready_mask(self) -> Mask:
        """For each of the n steps, whether it has had its m samples. Until then the base forecast stands."""
        return self.regression.ready_mask[self._horizons.next_fitted]

    @property
    def warm_up(self) -> Floats:
        """The fraction of its m samples that each fitted horizon has had."""
        return np.minimum(self.regression.sample_counts / self.regression.m, 1)

    @property
    def dead_time_minutes(self) -> dict[str, float | None]:
        """Each input's dead time, or None where the data does not show it."""
        return {
            name: None if steps is None else self._horizons.in_minutes(steps)
            for name, steps in self.response.dead_times.items()
        }

    @property
    def input_weights(self) -> dict[str, float]:
        """Each input's weight in the kernel regression, from 0 to 1."""
        if self._predicts_level:
            return dict.fromkeys(self._input_names, 1.0)
        return dict(zip(self._input_names, self.scaler.input_weights.tolist(), strict=True))

    def get_response_weight(self, plans: Plans) -> float:
        """Return the response model's weight in a forecast under `plans`, from 0 to 1."""
        return self.response.get_weight(plans) if self._is_blended else 0.0

    def learn_one(self, context: ForecastContext) -> None:
        """Learn the history's latest step, and compute its forecast from `context.base`."""
        history = context.history
        self.log.advance(history.step_index)
        self._update_statistics(history)
        is_fit_due = self.response.is_fit_due(history)
        self.is_refitted = self.regression.learn_one(history, self.log, is_refit_due=is_fit_due)
        if self.response.learn_one(history, self.log, may_refit=self.is_refitted):
            self.features.set_dead_times(list(self.response.dead_times.values()))
        if context.base is not None:
            self._predict(history, context.base)

    def forecast(self, context: ForecastContext) -> ForecastDistribution | None:
        """Return `context.base` with the loop's median and 90% interval at the steps that are ready.

        Any `context.plans` but the latest sample's own object are a what-if question.
        """
        history, base = context.history, context.base
        if base is None:
            return None
        values, below, above = self.curves
        if context.plans is not history.sample.planned:
            values, below, above = self._apply_plans(history, context.plans)
        # A response model that still predicts well has explained the anomaly, as by a new set point.
        if (direction := context.fault_state.direction) and not self.response.is_accurate:
            prior, prior_below, prior_above = self._read_prior(history, base)[:, : len(values)]
            if _has_recent_jump(history):
                values = np.where(self.ready_mask, history.sample.target, np.nan)
            else:
                values = direction * np.maximum(direction * values, direction * prior)
            below, above = np.maximum(below, prior_below), np.maximum(above, prior_above)
        return base.align(values, values - below, values + above)

    def _read_prior(self, history: History, base: ForecastDistribution) -> Floats:
        """Return `base` like `curves`, at each step and then at `LEAD_SECONDS`, or else "no change"."""
        if not self._uses_prior:
            return np.repeat([[history.sample.target], [0], [0]], len(self._base_seconds), axis=1)
        lower, median, upper = (
            np.interp(self._base_seconds, base.lead_seconds, base.quantiles[level])
            for level in (LOWER, MEDIAN, UPPER)
        )
        return np.array([median, median - lower, upper - median])

    def _predict(self, history: History, base: ForecastDistribution) -> None:
        """Compute `curves`, and append the forecast to `log`."""
        horizons, fitted, sample = self._horizons, self._fitted_indices, history.sample
        prior_curves = self._read_prior(history, base)
        prior, prior_below, prior_above = prior_curves.take(fitted, axis=1)
        origin, slot, kernel = self._predict_by_kernel(history, prior_curves[0, horizons.n :])
        blend, mean_correction = self.blend.combine(prior, kernel)
        values = blend = blend if self._is_blended else kernel
        weight = self.get_response_weight(sample.planned)
        is_simulated = weight or self.response.is_trial_due(history)
        response = self.response.forecast(history, sample.planned) if is_simulated else None
        prior_width = prior_below + prior_above + TINY
        estimates = self.intervals.estimate_errors(slot, prior_width if self._uses_prior else None)
        if response is not None:
            values = blend + weight * (response[fitted] - blend)
            estimates = estimates + weight * (self.regression.error_sizes.mean - estimates)
        half_widths = self.intervals.get_half_widths(estimates)
        # The interval is as skewed as the prior's, and so reaches little below a thermostat's set point.
        shifts = half_widths * (1 - weight) * (prior_above - prior_below) / prior_width
        below, above = half_widths - shifts, half_widths + shifts
        record = ForecastRecord(
            values=values,
            lower=values - below,
            upper=values + above,
            prior=prior,
            prior_width=prior_width,
            kernel=kernel,
            mean_correction=mean_correction,
            blend=blend,
            response=np.full(len(fitted), np.nan) if response is None else response[fitted],
            origin=np.full(len(fitted), origin),
            slot=np.full(len(fitted), float(slot)),
        )
        self.log.append(record)
        if len(fitted) < horizons.n:
            # Between fitted horizons that lie hours apart, the prior gives the curve its shape.
            corrections, below, above = horizons.interpolate(np.array([blend - prior, below, above]))
            values = prior_curves[0, : horizons.n] + corrections
            if response is not None:
                values += weight * (response - values)
        self.curves[:] = np.where(self.ready_mask, values, np.nan), below, above

    def _predict_by_kernel(self, history: History, prior_values: Floats) -> tuple[float, int, Floats]:
        """Return the origin of the regression's target, its new sample's slot index, and its forecast."""
        origin = history.sample.target
        if self._predicts_level:
            self.scaler.learn_one(features := build_level_features(history))
            origin = float(self.scaler.means.mean[0])
        else:
            prior_changes = prior_values - origin if self._uses_prior else np.zeros(0)
            self.scaler.learn_one(features := self.features.build(history, prior_changes))
        return origin, *self.regression.predict(history, self.scaler.transform(features), origin)

    def _apply_plans(self, history: History, plans: Plans) -> Floats:
        """Return `curves` plus the response model's whole effect of `plans`, whatever its weight."""
        before = self.response.forecast(history, history.sample.planned)
        after = self.response.forecast(history, plans)
        if before is None or after is None:
            return self.curves
        # The issued interval also covers plans that are not carried out, and this one assumes that they are.
        half_widths = self._horizons.interpolate(NORMAL_FACTOR * self.response.validation.error_sizes.mean)
        sides = self.curves[1:] + self.get_response_weight(plans) * (half_widths - self.curves[1:])
        return np.array([after + (self.curves[0] - before), *sides])

    def _update_statistics(self, history: History) -> None:
        """Learn the steps since the last update as one batch: at each step at first, and then less often."""
        now = history.step_index
        self.reading_mask[now % BATCH_SIZE], step_count = history.sample.measured, now - self.updated_at
        if step_count < min(BATCH_SIZE, self.regression.noise.count[-1] // BATCH_SIZE):
            return
        self.updated_at, step_count = now, min(step_count, BATCH_SIZE)
        measured, due = history.get_steps(step_count)[:, TARGET, None], self.log.get_due(step_count)
        self.regression.update_statistics(measured, due)
        # A value that holds until the sensor reports a change would make the errors seem small.
        measured[~self.reading_mask[np.arange(now + 1 - step_count, now + 1) % BATCH_SIZE]] = np.nan
        self.blend.learn_batch(measured, due, self.regression.error_sizes.mean)
        self.intervals.learn_batch(now, measured, due)


def _has_recent_jump(history: History) -> bool:
    """Return whether one change in the last hour exceeds all the others together by more than air can move.

    Such a jump is the thermometer's, and a model would either continue the change or revert it.
    """
    targets = history.get_steps(1 + HOUR // history.step, allowed=Reason.HELD | Reason.HOUSE)[:, TARGET]
    sizes = np.abs(np.diff(targets[np.isfinite(targets)]))
    return bool(2 * sizes.max(initial=0) - sizes.sum() > PLAUSIBLE_JUMP)
