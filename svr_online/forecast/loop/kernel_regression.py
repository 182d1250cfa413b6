"""The seven steps of the online modelling loop, whose numbers the comments cite.

Wang, Fang, Gao and Ma, "Support vector machines regression on-line modelling and its application", Control
and Decision 18(1), 2003. Each fitted horizon is one output of the regression.
"""

import math

import numpy as np

from svr_online.arrays import Floats, Mask
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.loop.features import SCALING_SECONDS
from svr_online.forecast.loop.forecast_log import ForecastLog, ForecastRecord
from svr_online.forecast.loop.support_set import SupportSet
from svr_online.forecast.running import TINY, RunningMean
from svr_online.forecast.settings import ModelSettings
from svr_online.history import TARGET, History
from svr_online.stateful import Stateful
from svr_online.times import HOUR, WEEK

WARM_UP_SECONDS, MAX_WARM_UP_STEPS = 150 * 60, 60
TOLERANCE_FACTOR = 3.0  # the automatic Δ in mean absolute errors
ERROR_SPAN = 200  # steps
MAX_BACKLOG_STEPS = 36
"""Under the automatic Δ a refit follows after this many steps, since constant errors never reach it."""
BASELINE_NOISE = 0.6  # the regression's mean absolute error in a typical greenhouse, over the target's scale
MIN_NOISE_FACTOR, MAX_NOISE_FACTOR = 0.01, 1.5
MIN_NOISE_CHANGE = 0.1  # relative, before C and ε follow


class KernelRegression(Stateful):
    """Online support vector regression, which is refitted only when an error reaches the tolerance Δ."""

    state_fields = (
        *("support", "squared_targets", "error_sizes", "noise", "sample_counts", "exceeded_mask"),
        *("measured_at", "checked_at", "measured_count", "refit_count", "refit_fraction"),
    )

    def __init__(self, settings: ModelSettings, horizons: Horizons, feature_count: int) -> None:
        self.m = settings.warm_up or min(horizons.steps(WARM_UP_SECONDS), MAX_WARM_UP_STEPS)
        self.fixed_tolerance = settings.tolerance
        self._leads = horizons.leads
        self._check_interval = horizons.n if settings.check == "block" else 1
        self.backlog_steps = max(self._check_interval, MAX_BACKLOG_STEPS)
        # The default m is a duration, so a slow sensor's sample counts for all the steps since its last.
        self._max_steps_per_sample = 1 if settings.warm_up else horizons.steps(HOUR)
        # 1. Choose a kernel, a loss and the capacity C.
        self.support = SupportSet(settings, horizons, feature_count, horizons.n + self.backlog_steps - 1)
        self.squared_targets = RunningMean(len(horizons), horizons.steps(SCALING_SECONDS))
        self.error_sizes = RunningMean(len(horizons), ERROR_SPAN)
        self.noise = RunningMean(len(horizons), horizons.steps(WEEK))
        """The regression's own mean absolute error, over `scale`."""
        self.sample_counts = np.zeros(len(horizons))
        self.exceeded_mask = np.zeros(len(horizons), bool)
        """The horizons whose error has reached Δ since the step `checked_at`."""
        self.measured_at = self.checked_at = self.measured_count = self.refit_count = 0
        self.refit_fraction = math.nan
        """Of the recent steps with a measurement."""

    @property
    def ready_mask(self) -> Mask:
        """The horizons that have had m samples."""
        return self.sample_counts >= self.m

    @property
    def scale(self) -> Floats:
        """Each horizon's root mean square target, which is the regression's unit."""
        return np.sqrt(self.squared_targets.mean + TINY)

    @property
    def tolerance(self) -> Floats:
        """Δ for each horizon."""
        if self.fixed_tolerance is None:
            return TOLERANCE_FACTOR * self.error_sizes.mean + math.sqrt(TINY)
        return np.full(len(self._leads), self.fixed_tolerance)

    def predict(self, history: History, features: Floats, origin: float) -> tuple[int, Floats]:
        """3. Store `features` as a candidate, and return its slot index and each horizon's prediction."""
        slot, outputs = self.support.add_candidate(features, history.hour, history.step_index)
        return slot, origin + self.scale * outputs

    def learn_one(self, history: History, log: ForecastLog, *, is_refit_due: bool = False) -> bool:
        """Compare the latest step with its forecasts in `log`, and return whether that caused a refit.

        Under the automatic Δ, `is_refit_due` causes one whatever the errors are.
        """
        now, is_measured = history.step_index, history.sample.trusted
        if history.invalid_since is not None:
            self.support.remove_since(history.invalid_since - int(self._leads[-1]))
        if is_measured:
            # 2. The first m samples are all fitted. 4. After those, the errors e decide.
            errors = np.abs(history.sample.target - log.get_due_values())
            self.exceeded_mask |= (errors >= self.tolerance) | ~self.ready_mask
            self.sample_counts += np.isfinite(errors) * min(
                now - self.measured_at, self._max_steps_per_sample
            )
            self.measured_at = now
            if self.fixed_tolerance is None and (is_refit_due or now - self.checked_at >= self.backlog_steps):
                self.exceeded_mask[:] = True
        is_refitted = (now + 1) % self._check_interval == 0 and self._check_errors(history, log)
        self.refit_count += is_refitted
        if is_measured:
            previous = self.refit_fraction if self.measured_count else 0.0
            self.measured_count += 1
            self.refit_fraction = previous + (is_refitted - previous) / min(self.measured_count, ERROR_SPAN)
        return is_refitted

    def update_statistics(self, measured: Floats, due: ForecastRecord) -> None:
        """Update the scale and the automatic Δ, C and ε from `measured` values and their `due` forecasts."""
        self.squared_targets.update_batch(np.square(measured - due.origin))
        self.error_sizes.update_batch(np.abs(measured - due.values))
        noise = self.noise.update_batch(np.abs(measured - due.kernel) / self.scale)
        factor = float(np.clip(noise.mean() / BASELINE_NOISE, MIN_NOISE_FACTOR, MAX_NOISE_FACTOR))
        is_changed = not math.isclose(factor, self.support.noise_factor, rel_tol=MIN_NOISE_CHANGE)
        if is_changed and self.noise.count[-1] >= self.m:
            self.support.set_noise_factor(factor)

    def _check_errors(self, history: History, log: ForecastLog) -> bool:
        """5. While e < Δ, keep the model. 6. Otherwise add the new samples and fit again."""
        now, is_exceeded = history.step_index, bool(np.count_nonzero(self.exceeded_mask))
        step_count = min(now - self.checked_at, self.backlog_steps)
        if self.fixed_tolerance is None:
            # Noise alone reaches the automatic Δ, so it selects the time of a refit, and not the samples.
            if not is_exceeded:
                return False
            self.exceeded_mask[:] = True
        self.checked_at = now
        if not is_exceeded:
            return False
        due = log.get_due(step_count)
        targets = (history.get_steps(step_count)[:, TARGET, None] - due.origin) / self.scale
        rows, outputs = (np.isfinite(targets) & self.exceeded_mask).nonzero()
        self.exceeded_mask[:] = False
        step_indices = now + 1 - step_count + rows - self._leads[outputs]
        return self.support.add_labels(
            outputs, due.slot[rows, outputs].astype(int), step_indices, targets[rows, outputs]
        )
