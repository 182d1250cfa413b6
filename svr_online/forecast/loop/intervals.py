"""A 90% prediction interval for each horizon, by tracking a quantile of the error.

The half-width is an estimate of the error's size, times a factor. The estimate makes the interval narrow on
calm nights and wide on bright days. The factor's logarithm rises at each miss and falls a ninth as much at
each hit, so it settles where a tenth of the measurements miss. That is the quantile tracker of Angelopoulos,
Candès and Tibshirani, "Conformal PID control for time series prediction", NeurIPS 2023.

Their proof of long-run coverage does not apply, because the factor here is bounded.
"""

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.distribution import LOWER, QUANTILE_LEVELS
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.loop.forecast_log import ForecastRecord
from svr_online.forecast.loop.support_set import SupportSet
from svr_online.forecast.running import TINY, RunningMean
from svr_online.stateful import Stateful
from svr_online.times import HOUR, WEEK

NORMAL_FACTOR = 2.1  # about the 90th percentile of a normal error's size, over its mean
MAX_LOG_FACTOR = 2.0  # either way, so that a long period without any error is soon unlearned
LEARNING_RATE = 0.025  # per hour, at a horizon of an hour
MIN_COSINE = 0.01  # where no sample is similar, all have the same weight


class PredictionIntervals(Stateful):
    """The intervals of the fitted horizons, which are calibrated by their own misses."""

    state_fields = ("baselines", "log_factors", "slot_errors", "inverse_norms")

    def __init__(self, horizons: Horizons, support: SupportSet) -> None:
        self._support, self._leads = support, horizons.leads
        self.baselines = RunningMean((2, len(horizons)), horizons.steps(WEEK))
        """The absolute error, and the width of the prior's interval."""
        self.log_factors = np.zeros(len(horizons))
        self.slot_errors = np.zeros((2, len(horizons), len(support.rows)), np.float32)
        """The absolute error of the forecast from each slot of `support`, and 1 where that is known."""
        self.inverse_norms = np.zeros(len(support.rows), np.float32)
        # Far horizons miss in long runs, so they must adapt more slowly.
        step_hours = horizons.nominal_step / HOUR
        self._rates = LEARNING_RATE * step_hours / np.sqrt(horizons.leads * step_hours)

    def estimate_errors(self, slot: int, prior_width: Floats | None) -> Floats:
        """Return the expected absolute errors of the forecast from the new sample in `slot`.

        A third comes from the errors of similar samples, and the rest from `prior_width`, if there is one.
        """
        similarities = self._support.dual.gram[slot]
        self.slot_errors[:, :, slot] = 0
        self.inverse_norms[slot] = max(similarities[slot], MIN_COSINE) ** -0.5
        cosines = (similarities * self.inverse_norms * self.inverse_norms[slot]).clip(MIN_COSINE, 1)
        # The fourth power leaves most of the weight with the nearest samples.
        totals, weights = self.slot_errors @ np.square(np.square(cosines))
        estimates: Floats = totals / (weights + TINY)
        if prior_width is None:
            return estimates
        baseline_error, baseline_width = self.baselines.mean
        scaled_width: Floats = prior_width * baseline_error / (baseline_width + TINY)
        return (estimates + 2 * scaled_width) / 3

    def get_half_widths(self, error_estimates: Floats) -> Floats:
        """Return the half-widths of the intervals around a forecast with `error_estimates`."""
        return NORMAL_FACTOR * np.exp(self.log_factors) * error_estimates

    def learn_batch(self, step_index: int, measured: Floats, due: ForecastRecord) -> None:
        """Learn the errors of the `due` forecasts for `measured`, whose last row is the step `step_index`."""
        sizes = np.abs(measured - due.values)
        self.baselines.update_batch(np.stack([sizes, due.prior_width], axis=1))
        scored_mask = np.isfinite(sizes)
        miss_counts = ((measured < due.lower) | (measured > due.upper)).sum(axis=0)
        excess_counts = miss_counts - 2 * QUANTILE_LEVELS[LOWER] * scored_mask.sum(axis=0)
        self.log_factors = (self.log_factors + self._rates * excess_counts).clip(
            -MAX_LOG_FACTOR, MAX_LOG_FACTOR
        )
        rows, outputs = scored_mask.nonzero()
        slots = due.slot[rows, outputs].astype(int)
        issue_steps = step_index + 1 - len(sizes) + rows - self._leads[outputs]
        stored_mask = self._support.step_indices[slots] == issue_steps
        rows, outputs, slots = rows[stored_mask], outputs[stored_mask], slots[stored_mask]
        self.slot_errors[0, outputs, slots], self.slot_errors[1, outputs, slots] = sizes[rows, outputs], 1
