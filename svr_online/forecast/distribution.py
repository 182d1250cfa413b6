"""A zone's one forecast. Every curve, extreme, chance and time left is read from it, so they all agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from svr_online.arrays import Floats, Mask
from svr_online.times import HOUR

QUANTILE_LEVELS = np.array([0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
LOWER, MEDIAN, UPPER = 1, 3, 5
"""The indices of the 90% band's edges and of the median."""
ALIGNMENT_DECAY_SECONDS = 3 * HOUR

_LOGITS = np.log(QUANTILE_LEVELS / (1 - QUANTILE_LEVELS))


class Direction(IntEnum):
    """The sign that makes an extreme a maximum."""

    LOW = -1
    HIGH = 1


class Window(NamedTuple):
    """A span of time in Unix seconds. Only its part within the distribution counts."""

    start: float
    end: float


class Forecast(NamedTuple):
    """One value for each of the next n steps."""

    issued: int
    """Unix seconds. No later reading was used."""
    minutes: Sequence[float]
    values: Floats
    lower: Floats
    upper: Floats
    """The 90% band, or NaN where the horizon is not ready."""
    ready: Mask
    """False where the horizon is still warming up, and its value is "no change"."""


class Extreme(NamedTuple):
    """The forecast of the lowest or the highest reading in a window."""

    value: float
    time: int
    lower: float
    upper: float
    """The 90% band."""
    chance: float | None
    """Of reaching the limit, from 0 to 1. None without a limit."""
    weather: bool
    """Whether a weather forecast was used."""


@dataclass(frozen=True, eq=False)
class ForecastDistribution:
    """The next 24 hours as quantiles of the value, and of its running minimum and maximum.

    A running extreme is stored as its distance beyond the running extreme of the value's own quantile. So it
    follows any change to the value's quantiles, and can never lie on the wrong side of them.
    A `limit` is a number, or an array with the limit in force at each of `timestamps`.

    >>> quantiles = 5 + np.outer([-3, -2, -1, 0, 1, 2, 3], [0, 1])
    >>> distribution = ForecastDistribution(0, 300, np.array([0.0, 3600.0]), quantiles, np.zeros((2, 7, 2)))
    >>> round(distribution.get_crossing_probability(Direction.LOW, 4.0, Window(0, 3600)), 2)
    0.2
    """

    issued: int
    step: int
    lead_seconds: Floats
    """Ascending from 0, the present. Each step of the zone's horizon is among them."""
    quantiles: Floats
    """(`QUANTILE_LEVELS`, lead), ascending in each column."""
    overshoots: Floats
    """(minimum or maximum, level, lead), not negative, from the mildest level to the most extreme."""
    value_range: tuple[float, float] = (-math.inf, math.inf)
    uses_weather: bool = False

    @property
    def timestamps(self) -> Floats:
        return self.issued + self.lead_seconds

    def get_steps(self, minutes: Sequence[float], ready: Mask) -> Forecast:
        """Return the first steps, which are `minutes` ahead."""
        lower, values, upper = self.quantiles[LOWER : UPPER + 1 : MEDIAN - LOWER, 1 : len(minutes) + 1]
        if not ready.all():
            values = np.where(ready, values, self.quantiles[MEDIAN, 0])
            lower, upper = np.where(ready, (lower, upper), np.nan)
        return Forecast(self.issued, minutes, values, lower, upper, ready)

    def get_quantiles(self, lead_seconds: Floats) -> Floats:
        """Return (`QUANTILE_LEVELS`, lead) at `lead_seconds` after the issue."""
        return interpolate_columns(self.quantiles, self.lead_seconds, lead_seconds)

    def get_band(self, lead_seconds: Floats) -> Floats:
        """Return three rows at `lead_seconds`: the median, and the 90% band's lower and upper edge."""
        return self.get_quantiles(lead_seconds)[[MEDIAN, LOWER, UPPER]]

    def get_probabilities(self, direction: Direction, limit: float, lead_seconds: Floats) -> Floats:
        """Return the probability that the value is at or past `limit` at each of `lead_seconds`."""
        return _compute_exceedance(direction * (self.get_quantiles(lead_seconds)[::direction] - limit))

    def get_extreme(
        self, direction: Direction, window: Window, limit: float | Floats | None = None
    ) -> Extreme:
        """Return the lowest or highest reading in `window`, with the chance that it reaches `limit`."""
        leads, signed_quantiles = self._compute_running_excess(direction, 0.0, window)
        extremes = (direction * signed_quantiles[::direction, -1]).clip(*self.value_range).tolist()
        lead = leads[(direction * self.get_quantiles(leads)[MEDIAN]).argmax()]
        chance = None if limit is None else self.get_crossing_probability(direction, limit, window)
        return Extreme(
            extremes[MEDIAN],
            self.issued + round(lead),
            extremes[LOWER],
            extremes[UPPER],
            chance,
            self.uses_weather,
        )

    def get_crossing_probability(self, direction: Direction, limit: float | Floats, window: Window) -> float:
        """Return the probability that a reading in `window` reaches `limit`. One under 1% is given as 0."""
        extremes = direction * (self.quantiles[-1 if direction > 0 else 0] - limit)
        # At most steps the limit is out of reach, which is cheap to see.
        if extremes.max() + self.overshoots[int(direction > 0)].max() < 0:
            return 0.0
        excesses = self._compute_running_excess(direction, limit, window)[1][:, -1]
        return 0.0 if excesses[-1] < 0 else float(_compute_exceedance(excesses))

    def get_crossing_time(
        self, direction: Direction, limit: float | Floats, window: Window, probability: float
    ) -> float | None:
        """Return the time in `window` by which `limit` has been reached with `probability`, or None."""
        leads, excesses = self._compute_running_excess(direction, limit, window)
        logit = math.log((1 - probability) / probability)
        excess = interpolate_columns(excesses.T, _LOGITS, np.array([logit]))[:, 0]
        if excess[-1] < 0:
            return None
        stop = int((excess >= 0).argmax()) + 1
        return self.issued + float(np.interp(0, excess[:stop], leads[:stop]))

    def replace_present(self, value: float) -> Self:
        """Return this distribution starting from `value`, a reading since the issue, unless that is NaN."""
        if math.isnan(value):
            return self
        quantiles = self.quantiles.copy()
        quantiles[:, 0] = value
        return replace(self, quantiles=quantiles)

    def align(self, values: Floats, lower: Floats, upper: Floats) -> Self:
        """Return this distribution with the median `values` and that 90% band at steps 1, 2, and so on.

        A step whose value is NaN keeps its quantiles. After the last step that has one, the change decays.
        """
        step_seconds = self.step * np.arange(1.0, len(values) + 1)
        median, lower, upper = (
            np.interp(self.lead_seconds, step_seconds, row, np.nan, np.nan) for row in (values, lower, upper)
        )
        aligned_indices = np.isfinite(lower + upper + median).nonzero()[0]
        if not len(aligned_indices):
            return self
        # The second term gives a shape to a distribution that has no width, and is lost in any other.
        offsets = self.quantiles - self.quantiles[MEDIAN] + 1e-30 * _LOGITS[:, None]
        offsets[:MEDIAN] *= (lower - median) / offsets[LOWER]
        offsets[MEDIAN + 1 :] *= (upper - median) / offsets[UPPER]
        quantiles, last = self.quantiles.copy(), aligned_indices[-1]
        quantiles[:, aligned_indices] = (median + offsets)[:, aligned_indices]
        decay = np.exp((self.lead_seconds[last] - self.lead_seconds[last + 1 :]) / ALIGNMENT_DECAY_SECONDS)
        quantiles[:, last + 1 :] += (quantiles[:, last] - self.quantiles[:, last])[:, None] * decay
        quantiles.sort(axis=0)
        return replace(self, quantiles=quantiles.clip(*self.value_range, out=quantiles))

    def _compute_running_excess(
        self, direction: Direction, limit: float | Floats, window: Window
    ) -> tuple[Floats, Floats]:
        """Return the leads in `window`, and the quantiles of the largest excess over `limit` until each."""
        start, end = window.start - self.issued, window.end - self.issued
        leads = self.lead_seconds.clip(start, max(start, end))
        stacked = np.concatenate(
            [direction * (self.quantiles[::direction] - limit), self.overshoots[int(direction > 0)]]
        )
        excesses, overshoots = interpolate_columns(stacked, self.lead_seconds, leads).reshape(
            2, len(_LOGITS), -1
        )
        excesses = np.maximum.accumulate(np.maximum.accumulate(excesses, axis=1) + overshoots, axis=1)
        excesses.sort(axis=0)
        return leads, excesses


def interpolate_columns(table: Floats, knots: Floats, points: Floats) -> Floats:
    """Return the columns of `table`, which belong to `knots`, interpolated linearly at `points`."""
    positions = np.interp(points, knots, np.arange(len(knots)))
    indices = positions.astype(np.intp)
    left = table.take(indices, axis=-1)
    return left + (table.take(indices + 1, axis=-1, mode="clip") - left) * (positions - indices)


def _compute_exceedance(excesses: Floats) -> Floats:
    """Return the probability that an excess is 0 or more, from its ascending quantiles on the first axis."""
    fractions = (-excesses[:-1] / np.maximum(excesses[1:] - excesses[:-1], 1e-30)).clip(0, 1)
    logits = _LOGITS[0] + (_LOGITS[1:] - _LOGITS[:-1]) @ fractions
    probabilities: Floats = (excesses[-1] >= 0) / (1 + np.exp(logits))
    return np.asarray(np.where(excesses[0] >= 0, 1.0, probabilities))
