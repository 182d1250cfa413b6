"""The night's low and the day's high: when they are forecast, and how those forecasts turned out."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from svr_online.arrays import Floats
from svr_online.forecast.distribution import Direction, Extreme, ForecastDistribution, Window
from svr_online.forecast.house_clock import HouseClock
from svr_online.history import MAX_INTERPOLATED_SECONDS
from svr_online.sample import Sample
from svr_online.stateful import Stateful
from svr_online.times import HOUR

RECORD_COUNT = 30
MIN_MEASURED_FRACTION = 0.85


class PeriodForecast(NamedTuple):
    """The distribution as a forecast of tonight's low or of today's high."""

    distribution: ForecastDistribution
    direction: Direction
    period: Window
    limit: Floats | float | None

    def get_extreme(self, reading: float = math.nan) -> Extreme:
        """Return the extreme of the period, or of its remainder. `reading` is any later than the issue."""
        return self.distribution.replace_present(reading).get_extreme(self.direction, self.period, self.limit)


class PeriodRecord(NamedTuple):
    """The forecast of a period's extreme that was issued at its start, beside the extreme that followed."""

    direction: Direction
    issued: int
    value: float
    lower: float
    upper: float
    chance: float | None
    measured: float | None = None
    """None until the period ends, and for good if much of it is missing."""


class PeriodScores(NamedTuple):
    """How the forecasts of some periods turned out. Each figure is NaN until one has been scored."""

    scored: int
    latest_error: float
    """Measured minus forecast."""
    mae: float
    coverage: float
    """The fraction of the extremes that were inside their band."""

    @classmethod
    def from_records(cls, records: Sequence[PeriodRecord]) -> Self:
        scored = [(record, record.measured) for record in records if record.measured is not None]
        if not scored:
            return cls(0, math.nan, math.nan, math.nan)
        errors = [measured - record.value for record, measured in scored]
        hit_count = sum(record.lower <= measured <= record.upper for record, measured in scored)
        return cls(len(scored), errors[-1], sum(map(abs, errors)) / len(scored), hit_count / len(scored))


class PeriodLog(Stateful):
    """The last forecasts of one `direction`'s extreme, each completed with its measurement."""

    state_fields = ("rows", "end", "signed_extreme", "measured_at", "measured_seconds")

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.rows: list[list[Any]] = []
        self.end = 0.0
        """The end of the period that is being measured, or 0."""
        self.signed_extreme, self.measured_at, self.measured_seconds = -math.inf, 0, 0

    @property
    def records(self) -> list[PeriodRecord]:
        """The oldest first."""
        return [PeriodRecord(self.direction, *row) for row in self.rows]

    def update(
        self, sample: Sample, clock: HouseClock, get_forecast: Callable[[Direction], PeriodForecast | None]
    ) -> PeriodRecord | None:
        """Return a record when `sample` begins a period, and again when a sample completes it."""
        if sample.after_jump or sample.faulty_steps:
            self.end = 0
        if self.end:
            return self._measure(sample)
        period = clock.get_period(self.direction, sample.time)
        is_new = not self.rows or not period.start <= self.rows[-1][0] < period.end
        if not (
            is_new and 0 <= sample.time - period.start < HOUR and (forecast := get_forecast(self.direction))
        ):
            return None
        value, _, lower, upper, chance, _ = forecast.get_extreme()
        self.rows = [*self.rows[1 - RECORD_COUNT :], [sample.time, value, lower, upper, chance, None]]
        self.end, self.signed_extreme = period.end, -math.inf
        self.measured_at, self.measured_seconds = sample.time, 0
        return self.records[-1]

    def _measure(self, sample: Sample) -> PeriodRecord | None:
        if sample.trusted and sample.time <= self.end:
            self.signed_extreme = max(self.signed_extreme, self.direction * sample.target)
            self.measured_seconds += min(sample.time - self.measured_at, MAX_INTERPOLATED_SECONDS)
            self.measured_at = sample.time
        if sample.time < self.end:
            return None
        duration, self.end = self.end - self.rows[-1][0], 0
        if self.measured_seconds < MIN_MEASURED_FRACTION * duration:
            return None
        self.rows[-1][-1] = self.direction * self.signed_extreme
        return self.records[-1]
