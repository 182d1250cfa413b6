"""A `LoopModel` with its own history and a synthetic base forecast."""

from datetime import UTC

import numpy as np

from svr_online.forecast.distribution import LOWER, MEDIAN, UPPER, ForecastDistribution
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.interface import FaultState, ForecastContext
from svr_online.forecast.loop.loop_model import LoopModel
from svr_online.forecast.settings import ModelSettings
from svr_online.history import History
from svr_online.sample import Sample


class LoopHarness:
    """Each input that is known ahead is planned to keep its present value."""

    def __init__(self, step=300, step_count=1, inputs=(), known_ahead=(), heater=None, **settings):
        self.horizons = Horizons(step, step * step_count)
        self.history = History(step, UTC, len(inputs))
        self.model = LoopModel(
            ModelSettings(**settings), self.horizons, dict.fromkeys(inputs), known_ahead, heater
        )
        self.regression, self.support = self.model.regression, self.model.regression.support
        self.planned_indices = [inputs.index(name) for name in known_ahead]

    def learn(self, target, *inputs, prior=None, offsets=(-1, 1), measured=True):
        """Learn the next step, and return whether it refitted. The base is `prior`, or else "no change"."""
        plans = [[inputs[index]] * len(self.horizons.plan_seconds) for index in self.planned_indices]
        timestamp = self.history.sample.time + self.horizons.step
        self.history.append(Sample(timestamp, target, inputs, inputs, measured, planned=plans))
        self.base = self.build_base(target if prior is None else prior, offsets)
        self.model.learn_one(ForecastContext(self.history, plans, base=self.base))
        return self.model.is_refitted

    def forecast(self, *, plan=None, fault_state=FaultState.HEALTHY, prior=None):
        """Return the rows lower, median and upper. `plan` is for the only planned input."""
        plans = self.history.sample.planned
        if plan is not None:
            plans = [np.pad(plan, (0, len(self.horizons.plan_seconds) - len(plan)), "edge").tolist()]
        base = self.base if prior is None else self.build_base(prior, (-1, 1))
        distribution = self.model.forecast(ForecastContext(self.history, plans, fault_state, base=base))
        return distribution.get_quantiles(self.horizons.seconds)[[LOWER, MEDIAN, UPPER]]

    def build_base(self, median, offsets):
        """Return a distribution with a constant `median`, whose 90% interval has its edges at `offsets`."""
        seconds = np.array([0, *self.horizons.seconds, 86400])
        levels = median + np.concatenate(
            [np.multiply(offsets[0], [2, 1, 0.5, 0]), np.multiply(offsets[1], [0.5, 1, 2])]
        )
        quantiles = np.repeat(levels[:, None], len(seconds), axis=1)
        return ForecastDistribution(
            self.history.sample.time, self.horizons.step, seconds, quantiles, np.zeros((2, *quantiles.shape))
        )
