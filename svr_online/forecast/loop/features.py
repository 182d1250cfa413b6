"""The kernel regression's feature vectors."""

from collections.abc import Sequence

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.running import TINY, RunningMean
from svr_online.history import TARGET, History, Reason
from svr_online.stateful import Snapshot, Stateful
from svr_online.times import DAY

LAG_COUNT = 3
TARGET_TREND_MINUTES, INPUT_TREND_MINUTES = (15, 45, 180, 720), (10, 60)
LEAD_SECONDS = 60.0 * np.array([15, 30, 60, 120, 180, 360])
"""The lead times at which the prior's forecast is a feature."""
PLAN_MINUTES = (30, 60, 180, 360, 720)
SCALING_SECONDS = 20 * DAY
MAX_SCORE = 4.0
"""In standard deviations, so that an input that was constant, such as a heater in summer, cannot dominate."""
HALF_WEIGHT_CORRELATION = 0.07


class FeatureBuilder(Stateful):
    """Builds the features of the target's change: its trends, the prior's forecast, the plans and the inputs.

    An input has its mean over its dead time, its deviation from that mean one dead time ago, and its trends.
    """

    state_fields = ("trends", "delays")

    def __init__(
        self, horizons: Horizons, input_count: int, plan_inputs: dict[int, int], *, uses_prior: bool
    ) -> None:
        """`plan_inputs` maps the index of each plan that is a feature to the index of its input."""
        self._plan_inputs = plan_inputs
        indices = sorted({horizons.nearest(60 * minutes) for minutes in PLAN_MINUTES} | {len(horizons) - 1})
        plan_seconds = horizons.leads[indices] * horizons.step
        self._plan_indices = np.searchsorted(horizons.plan_seconds, plan_seconds).tolist()
        minutes = np.array([*TARGET_TREND_MINUTES, *np.repeat(INPUT_TREND_MINUTES, input_count)])
        self._decays = np.exp(-horizons.nominal_step / (60 * minutes))
        value_columns = [*range(1 + input_count, 1 + 2 * input_count)] * len(INPUT_TREND_MINUTES)
        self._trend_columns = np.array([TARGET] * len(TARGET_TREND_MINUTES) + value_columns)
        self.trends = np.zeros(len(minutes))
        """Each signal's distance from its exponential moving averages."""
        self.delays = np.ones(input_count, int)
        self.set_dead_times([None] * input_count)
        forecast_count = uses_prior * len(LEAD_SECONDS) + len(plan_inputs) * len(indices)
        self.size = 1 + LAG_COUNT + forecast_count + len(self.trends) + 2 * input_count
        self.input_shape = 2 + len(INPUT_TREND_MINUTES), input_count
        """Of the last features, as (feature, input)."""

    def set_dead_times(self, dead_times: Sequence[int | None]) -> None:
        """Set each input's dead time in steps, which is None where it is unknown."""
        self.delays[:] = [steps or 1 for steps in dead_times]
        steps_ago = np.arange(max([LAG_COUNT, *self.delays]), -1, -1)[:, None]
        self._in_transit_mask = steps_ago < self.delays
        self._arriving_indices = -1 - self.delays, 1 + np.arange(len(self.delays))

    def build(self, history: History, prior_changes: Floats) -> Floats:
        """Advance the trends to the latest step of `history`, and return its features."""
        rows = history.get_steps(len(self._in_transit_mask), allowed=Reason.HELD | Reason.HOUSE)
        changes = rows[-LAG_COUNT:] - rows[-LAG_COUNT - 1 : -1]
        self.trends += changes[-1].take(self._trend_columns)
        self.trends *= self._decays
        self.trends[np.isnan(self.trends)] = 0
        step_means = rows[:, 1 : history.signal_count]
        in_transit = np.add.reduce(step_means, where=self._in_transit_mask) / self.delays
        sample = history.sample
        plan_changes = [
            sample.planned[plan_index][index] - sample.inputs[input_index]
            for plan_index, input_index in self._plan_inputs.items()
            for index in self._plan_indices
        ]
        own_features = [sample.target], changes[:, TARGET], prior_changes, plan_changes
        return np.concatenate(
            [*own_features, self.trends, in_transit, rows[self._arriving_indices] - in_transit]
        )

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        super().restore_snapshot(snapshot)
        self.set_dead_times(self.delays.tolist())


def build_level_features(history: History) -> Floats:
    """Return the paper's own features: the target's last values and the inputs."""
    rows = history.get_steps(LAG_COUNT, allowed=Reason.HELD | Reason.HOUSE)
    targets = np.nan_to_num(rows[::-1, TARGET], nan=history.sample.target)
    return np.concatenate([targets, history.sample.step_means])


class FeatureScaler(Stateful):
    """Standardises features by running statistics, and weights each input's by its relevance.

    A vector is scaled once, with the statistics of its own time, so the Gram matrix stays valid.
    """

    state_fields = ("means", "variances", "correlations", "factors", "batch", "batch_length")

    def __init__(self, horizons: Horizons, size: int, input_shape: tuple[int, int], batch_size: int) -> None:
        """The last features are weighted by input, and have the shape `input_shape` (feature, input)."""
        span = horizons.steps(SCALING_SECONDS)
        self.means, self.variances = RunningMean(size, span), RunningMean(size, span)
        self.correlations = RunningMean(input_shape, span)
        """Of the inputs' features with the target's last change."""
        self.factors = np.array([np.zeros(size), np.ones(size)])
        """Each feature's inverse standard deviation, and its weight."""
        self.batch = np.zeros((batch_size, size))
        self.batch_length = 0

    @property
    def input_weights(self) -> Floats:
        """From 0 for an input that is uncorrelated with the target's change, towards 1."""
        squares: Floats = np.square(self.correlations.mean).max(axis=0)
        return squares / (squares + HALF_WEIGHT_CORRELATION**2)

    def learn_one(self, features: Floats) -> None:
        """Add `features` to the batch, and update the statistics if it is full or they rest on few rows."""
        self.batch[self.batch_length] = features
        self.batch_length += 1
        if self.batch_length >= min(len(self.batch), self.means.count[0] // len(self.batch)):
            self._learn_batch(self.batch[: self.batch_length])
            self.batch_length = 0

    def transform(self, features: Floats) -> Floats:
        """Return the weighted standard scores of `features`. A missing feature has the score 0."""
        return self._standardise(features) * self.factors[1]

    def _standardise(self, features: Floats) -> Floats:
        scores: Floats = (features - self.means.mean) * self.factors[0]
        scores[np.isnan(scores)] = 0
        return np.minimum(np.maximum(scores, -MAX_SCORE), MAX_SCORE)

    def _learn_batch(self, rows: Floats) -> None:
        deviations = rows - self.means.update_batch(rows)
        self.factors[0] = (self.variances.update_batch(deviations * deviations) + TINY) ** -0.5
        if weighted_count := self.correlations.mean.size:
            scores, weights = self._standardise(rows), self.factors[1]
            products = scores[:, -weighted_count:] * scores[:, LAG_COUNT, None]
            self.correlations.update_batch(products.reshape(len(rows), *self.correlations.mean.shape))
            weights[:] = 1
            weights[-weighted_count:].reshape(self.correlations.mean.shape)[:] = self.input_weights
            weights *= len(weights) / weights.sum()
