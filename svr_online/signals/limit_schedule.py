"""A limit as a function of time, from its values by time of day."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from svr_online.arrays import Floats
from svr_online.times import DAY, HOUR

RAMP_SECONDS = HOUR  # the time that a house is given to follow a stricter limit
SETTLING_SECONDS = 2 * RAMP_SECONDS
_PADDING_DAYS = 3  # exceeds any UTC offset plus a day, so that the entry in force at the start is included
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class LimitSchedule:
    """A low or a high limit that follows the wall clock.

    A looser value applies at its time of day. A stricter one is approached linearly over the `RAMP_SECONDS`
    after it. Each entry applies once a day, also if a clock change skips or repeats its time.

    >>> from datetime import UTC
    >>> schedule = LimitSchedule.from_setting({"07:00": 12, "19:00": 6}, is_high=False)
    >>> schedule.get_values([7 * 3600, 7.5 * 3600, 8 * 3600, 19 * 3600], UTC).tolist()
    [6.0, 9.0, 12.0, 6.0]
    """

    entries: tuple[tuple[time, float], ...]
    """Each (time of day, value), in ascending order of time."""
    is_high: bool

    @classmethod
    def from_setting(cls, setting: float | Mapping[str, float], *, is_high: bool) -> Self:
        """Return the schedule of `setting`, which is a constant or maps "HH:MM" to a value."""
        values = setting if isinstance(setting, Mapping) else {"00:00": setting}
        return cls(tuple(sorted((time.fromisoformat(key), float(values[key])) for key in values)), is_high)

    @property
    def is_constant(self) -> bool:
        return len(self.entries) == 1

    def contains_value(self, value: float) -> bool:
        """Return whether `value` is the limit at some time of day."""
        values = [entry_value for _, entry_value in self.entries]
        return min(values) <= value <= max(values)

    def get_value(self, timestamp: float, timezone: tzinfo) -> float:
        """Return the limit in force at `timestamp` (Unix seconds)."""
        if self.is_constant:
            return self.entries[0][1]
        day = int(timestamp // DAY)
        return float(np.interp(timestamp, *_compute_knots(self, timezone, day, day)))

    def get_values(self, timestamps: ArrayLike, timezone: tzinfo) -> Floats:
        """Return the limit in force at each of the ascending `timestamps` (Unix seconds)."""
        seconds = np.asarray(timestamps, float)
        if self.is_constant or not len(seconds):
            return np.full(len(seconds), self.entries[0][1])
        knots = _compute_knots(self, timezone, int(seconds[0] // DAY), int(seconds[-1] // DAY))
        return np.asarray(np.interp(seconds, *knots))

    def get_corners(self, start: int, end: int, timezone: tzinfo) -> Floats:
        """Return the rows (timestamps, values) of the limit's polyline from `start` to `end`."""
        knots = _compute_knots(self, timezone, start // DAY, end // DAY)[0]
        timestamps = np.array([start, *knots[(knots > start) & (knots < end)], end])
        return np.array([timestamps, self.get_values(timestamps, timezone)])

    def get_tightening(self, timestamps: Floats, timezone: tzinfo) -> Floats:
        """Return by how much the limit at each of `timestamps` is stricter than the house has had to keep.

        That is the loosest limit until then, from `SETTLING_SECONDS` before `timestamps[0]`.
        """
        sign = 1 if self.is_high else -1
        looseness = sign * self.get_values(np.append(timestamps[0] - SETTLING_SECONDS, timestamps), timezone)
        tightening: Floats = np.maximum.accumulate(looseness) - looseness
        return tightening[1:]


@lru_cache(maxsize=256)
def _compute_knots(schedule: LimitSchedule, timezone: tzinfo, first_day: int, last_day: int) -> Floats:
    """Return the rows (timestamps, values) of the polyline that covers these days since the epoch."""
    days = range(first_day - _PADDING_DAYS, last_day + _PADDING_DAYS + 1)
    changes = [
        (_find_first_timestamp(datetime.combine(_EPOCH + timedelta(day), time_of_day), timezone), value)
        for day in days
        for time_of_day, value in schedule.entries
    ]
    knots = [(changes[0][0] - DAY, changes[0][1])]
    for start, value in changes:
        timestamps, values = np.array(knots[-2:]).T
        current = float(np.interp(start, timestamps, values))
        while knots[-1][0] >= start:  # the previous ramp is unfinished
            knots.pop()
        is_stricter = value < current if schedule.is_high else value > current
        # Timestamps are whole seconds, so a half-second segment is a step.
        first, last = (start, start + RAMP_SECONDS) if is_stricter else (start - 0.5, start)
        knots += [(first, current), (last, value)]
    return np.array(knots).T.copy()


def _find_first_timestamp(wall_time: datetime, timezone: tzinfo) -> float:
    """Return the first timestamp at which the wall clock of `timezone` shows `wall_time` or later."""
    earlier, later = sorted(int(wall_time.replace(tzinfo=timezone, fold=fold).timestamp()) for fold in (0, 1))

    def has_passed(timestamp: int) -> bool:
        return datetime.fromtimestamp(timestamp, timezone).replace(tzinfo=None) >= wall_time

    if has_passed(earlier):
        return earlier
    return earlier + bisect_right(range(earlier, later), False, key=has_passed)  # the clock skips `wall_time`
