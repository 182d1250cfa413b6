"""Fault kinds, and the schedule of their start and end times."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto


class FaultKind(StrEnum):
    """The faults that can be injected into a house or its thermometer."""

    HEATER_FAILURE = auto()
    """No heat is delivered, though the heater still reports its command."""
    HEATER_HALF_POWER = auto()
    """Half of the heat is delivered, as when one of two burners fails."""
    STUCK_VENT = auto()
    """The vent position is constant, though the vents still report their command."""
    OPEN_DOOR = auto()
    """Outside air enters through a door that no signal reports."""
    DEAD_SENSOR = auto()
    """The inside thermometer reports nothing."""
    FROZEN_SENSOR = auto()
    """The inside thermometer repeats its last reading."""


SENSOR_FAULTS = frozenset({FaultKind.DEAD_SENSOR, FaultKind.FROZEN_SENSOR})


@dataclass(frozen=True)
class Fault:
    """A fault that is active from `start` for `duration` seconds, or indefinitely if that is None.

    >>> night = datetime.fromisoformat("2026-01-15T02:00+01:00")
    >>> Fault(FaultKind.HEATER_FAILURE, night, duration=3 * 3600).duration
    10800
    """

    kind: FaultKind
    start: datetime
    duration: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in list(FaultKind):
            raise ValueError(f"There is no fault {self.kind!r}; choose from {', '.join(FaultKind)}")
        if self.start.utcoffset() is None:
            raise ValueError("A fault's start needs a time zone, such as tzinfo=UTC")
        if self.duration is not None and not self.duration > 0:
            raise ValueError(f"A fault's duration must be above 0 seconds, or None, not {self.duration}")


class FaultSchedule:
    """The active intervals of `faults`, queried by timestamp in Unix seconds."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self._intervals = []
        for fault in faults:
            start = fault.start.timestamp()
            self._intervals.append((FaultKind(fault.kind), start, start + (fault.duration or math.inf)))
        self._transition_times = sorted(
            {math.inf, *(timestamp for _, *endpoints in self._intervals for timestamp in endpoints)}
        )

    def get_active_faults(self, timestamp: float) -> frozenset[FaultKind]:
        return frozenset(kind for kind, start, end in self._intervals if start <= timestamp < end)

    def get_next_transition_time(self, timestamp: float) -> float:
        return self._transition_times[bisect_right(self._transition_times, timestamp)]
