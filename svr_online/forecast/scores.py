"""The published forecast's recent errors, beside those of "no change"."""

import math

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.distribution import Forecast
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.running import RunningMean, compute_finite_mean
from svr_online.history import History
from svr_online.stateful import Stateful
from svr_online.times import DAY, WEEK


class Scores(Stateful):
    """Each figure is an array over the fitted horizons, with NaN where nothing has been scored.

    The errors are those of the last day, and the coverage is that of about the last week.
    """

    state_fields = ("pending", "errors", "hits", "step_index")

    def __init__(self, horizons: Horizons) -> None:
        self._leads, self._columns = horizons.leads, np.arange(len(horizons))
        self.pending = np.full((horizons.n + 1, len(horizons), 4), np.nan)
        """A ring by the step that is forecast: the value, the band's edges, and the value at the issue."""
        self.errors = np.full((horizons.steps(DAY), 2, len(horizons)), np.nan, np.float32)
        """A ring of the forecast's errors and those of "no change"."""
        self.hits = RunningMean(len(horizons), horizons.steps(WEEK))
        self.step_index = 0

    @property
    def latest_error(self) -> Floats:
        newest_first = np.roll(self.errors[::-1, 0], self.step_index + 1, axis=0)
        return newest_first[np.isfinite(newest_first).argmax(axis=0), self._columns].astype(float)

    @property
    def mae(self) -> Floats:
        return compute_finite_mean(np.abs(self.errors[:, 0]))

    @property
    def rmse(self) -> Floats:
        return np.sqrt(compute_finite_mean(self.errors[:, 0].astype(float) ** 2))

    @property
    def no_change_mae(self) -> Floats:
        return compute_finite_mean(np.abs(self.errors[:, 1]))

    @property
    def coverage(self) -> Floats:
        return np.where(self.hits.count > 0, self.hits.mean, np.nan)

    def update(self, history: History, forecast: Forecast | None) -> Floats:
        """Return the errors (measured minus forecast) at the history's latest step, and store `forecast`."""
        sample, index = history.sample, history.step_index
        for ring in (self.pending, self.errors) if history.skipped_steps else ():
            ring[np.arange(index - min(history.skipped_steps, len(ring)), index) % len(ring)] = np.nan
        self.step_index, due = index, self.pending[index % len(self.pending)]
        errors, above_lower, above_upper, changes = (sample.target if sample.measured else math.nan) - due.T
        due.fill(np.nan)
        self.errors[index % len(self.errors)] = errors, changes
        self.hits.update(np.heaviside(np.minimum(above_lower, -above_upper), 1))
        if forecast:
            rows = np.full((4, len(forecast.values)), sample.target, float)
            rows[:3] = forecast.values, forecast.lower, forecast.upper
            self.pending[(index + self._leads) % len(self.pending), self._columns] = rows.T[self._leads - 1]
        return np.asarray(errors)
