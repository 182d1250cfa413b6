"""How well the response model forecasts, given the inputs that were really applied."""

import math

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.running import TINY, RunningMean
from svr_online.stateful import Stateful

SPAN, ERROR_SPAN, RECENT_SPAN = 100, 25, 4  # trials
# The model's weight rises from 0 to 1 between these advantages: errors of 1.17 and 0.79 times the other's.
MIN_ADVANTAGE, FULL_ADVANTAGE = -0.08, 0.12
PRIOR_LOSSES = 5.0  # trials that count as lost, since a fit on the first hours may win a few by chance
DRIFT_FACTOR = 2.0
OUTLIER_FACTOR = 6.0  # in mean absolute errors


class Validation(Stateful):
    """Running statistics of trials, each of which compares two forecasts over the whole horizon."""

    state_fields = ("statistics", "recent", "error_sizes", "weight", "is_suspended")

    def __init__(self, horizon_count: int) -> None:
        self.statistics = RunningMean(2, SPAN)
        """The advantage over the other forecast, from −1 to 1, and the logarithm of the error."""
        self.recent = RunningMean(1, RECENT_SPAN)
        """The logarithm of the error in the last few trials."""
        self.error_sizes = RunningMean(horizon_count, ERROR_SPAN)
        """The mean absolute error at each fitted horizon."""
        self.weight = 0.0
        """The response model's weight in the forecast, from 0 to 1."""
        self.is_suspended = False
        """Whether the latest step's error was an outlier that the other forecast did not share."""

    @property
    def has_drifted(self) -> bool:
        """Whether the last errors are far above the baseline."""
        return bool(self.recent.mean[0] > self.statistics.mean[1] + math.log(DRIFT_FACTOR))

    def record_step(self, error: float, other_error: float) -> None:
        """Record both forecasts' errors at one step. A trial shows a failure only a whole horizon later."""
        threshold = OUTLIER_FACTOR * self.error_sizes.mean.item(0) + DRIFT_FACTOR * abs(other_error)
        self.is_suspended = abs(error) > threshold

    def record_trial(self, errors: Floats, other_errors: Floats) -> None:
        """Record both forecasts' errors at the fitted horizons, which are NaN where nothing was measured."""
        sizes, finite_mask = np.abs(errors), np.isfinite(errors)
        if not finite_mask.any():
            return
        error, other_error = sizes[finite_mask].mean(), np.abs(other_errors[finite_mask]).mean()
        # Both statistics are bounded or logarithmic, so the errors after one change are soon outweighed.
        advantage, log_error = (other_error - error) / (other_error + error + TINY), math.log(error + TINY)
        # The baseline rises only slowly, so that a drift is not taken for normal before it is repaired.
        ceiling = self.statistics.mean[1] + math.log(DRIFT_FACTOR) if self.statistics.count[1] else math.inf
        self.statistics.update(np.array([advantage, min(log_error, ceiling)]))
        self.recent.update(np.array([log_error]))
        self.error_sizes.update(sizes)
        margin = PRIOR_LOSSES / min(self.statistics.count[0], SPAN)
        self.weight = float(
            np.interp(self.statistics.mean[0] - margin, (MIN_ADVANTAGE, FULL_ADVANTAGE), (0, 1))
        )
