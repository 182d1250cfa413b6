"""An incident as a timeline, in which each temperature has its own time. Both pages render this form."""

import math
from collections.abc import Iterable
from datetime import tzinfo
from enum import StrEnum, auto
from typing import NamedTuple

from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import Unit, from_celsius


class MilestoneType(StrEnum):
    """What happened. Milestones with the same timestamp are listed in this order."""

    BEGAN = auto()
    """The start of an alert that is not about a temperature."""
    UNCONFIRMED = auto()
    WATCH = auto()
    WARNING = auto()
    REACHED = auto()
    LOWEST = auto()
    HIGHEST = auto()
    CLEARED = auto()
    """The first reading after a crossing. A replay knows it, whereas an alert lasts a little longer."""
    ACKNOWLEDGED = auto()
    ENDED = auto()


LABELS = {
    MilestoneType.BEGAN: "Began",
    MilestoneType.UNCONFIRMED: "Sudden reading",
    MilestoneType.WATCH: "Watch",
    MilestoneType.WARNING: "First warned",
    MilestoneType.REACHED: "Limit reached",
    MilestoneType.LOWEST: "Lowest",
    MilestoneType.HIGHEST: "Highest",
    MilestoneType.CLEARED: "Recovered",
    MilestoneType.ACKNOWLEDGED: "Acknowledged",
    MilestoneType.ENDED: "Ended",
}


class Milestone(NamedTuple):
    """One entry of a timeline, at `time` in Unix seconds."""

    type: MilestoneType
    time: int
    temperature: float = math.nan
    """The reading at `time` in °C, or NaN."""
    thermometer: str | None = None
    """The signal that gave `temperature`, if the zone has several thermometers."""


def serialise_timeline(
    milestones: Iterable[Milestone], timezone: tzinfo, unit: Unit
) -> list[dict[str, object]]:
    """Return `milestones` in chronological order, with their temperatures in `unit`.

    >>> from datetime import UTC
    >>> serialise_timeline([Milestone(MilestoneType.LOWEST, 60, 0.4)], UTC, "F")[0]["temperature"]
    32.72
    """
    types = list(MilestoneType)
    return [
        {
            "event": milestone_type,
            "label": LABELS[milestone_type],
            "time": format_iso_timestamp(time, timezone),
            "temperature": None if math.isnan(celsius) else round(from_celsius(celsius, unit), 3),
            "thermometer": None if math.isnan(celsius) else thermometer,
        }
        for milestone_type, time, celsius, thermometer in sorted(
            milestones, key=lambda milestone: (milestone.time, types.index(milestone.type))
        )
    ]
