"""The alert record, and the events that describe its changes."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple


class Kind(StrEnum):
    """The condition that an alert reports."""

    TOO_COLD = auto()
    TOO_HOT = auto()
    COLDER_THAN_EXPECTED = auto()
    WARMER_THAN_EXPECTED = auto()
    SENSOR = auto()
    TOO_HUMID = auto()


COLD_KINDS = (Kind.TOO_COLD, Kind.COLDER_THAN_EXPECTED)
HEAT_KINDS = (Kind.TOO_HOT, Kind.WARMER_THAN_EXPECTED)


class Level(StrEnum):
    """How urgent an alert is, in rising order."""

    WATCH = auto()
    """Quiet advice: a limit may be reached, the heater may be weak, or an input has failed."""
    WARNING = auto()
    """Act now: a limit is about to be reached, the house is failing, or its last thermometer has failed."""
    CRITICAL = auto()
    """A reading has reached a limit."""

    @property
    def severity(self) -> int:
        """The rank from 1 to 3, so that 0 can represent no alert."""
        return _SEVERITIES[self]


_SEVERITIES = {level: severity for severity, level in enumerate(Level, 1)}

UNCONFIRMED = "unconfirmed"
"""The cause of a limit's alert that is based on a single suspect reading."""
HEATER = "heater"
"""The cause of `colder_than_expected` when the heater delivers less heat than predicted."""


class ExtremeReading(NamedTuple):
    """The coldest reading of an alert in `COLD_KINDS`, or the hottest of one in `HEAT_KINDS`, in °C."""

    time: int
    value: float
    thermometer: str | None = None
    """The signal's name, if the zone has several thermometers."""


class Alert(NamedTuple):
    """An active alert. A zone has at most one of each kind, except one `sensor` alert for each signal."""

    kind: Kind
    level: Level
    signal: str
    cause: str | None = None
    limit: float | None = None
    minutes: float | None = None
    """Until `earliest`, counted from the latest forecast. It is 0 once the limit has been reached."""
    chance: float | None = None
    """The probability that the limit is reached by `until`."""
    began: int = 0
    since: int = 0
    """The timestamp of the last change of level. `ActiveAlerts` sets this and `began`."""
    heater_minutes: float | None = None
    """The current on-time of a heater that delivers too little heat."""
    acknowledged: int | None = None
    """When the grower acknowledged it. The notifier fills this in for the outputs."""
    hours: int | None = None
    """Tonight's humid hours, for `too_humid`. Its `limit` is in percent."""
    temperature: float | None = None
    """In a zone with several thermometers, the reading of `signal` for a limit's alert. NaN if it is lost."""
    earliest: int | None = None
    """The earliest time at which the limit is likely to be reached."""
    until: int | None = None
    extreme: ExtremeReading | None = None
    """Over the raw readings of all thermometers since `began`. `ActiveAlerts` sets this."""

    @property
    def key(self) -> tuple[Kind, str]:
        """Identifies the alert, which continues when another thermometer becomes the nearest to its limit."""
        return self.kind, self.signal if self.kind is Kind.SENSOR else ""


class Change(StrEnum):
    """The type of an `AlertEvent`."""

    BEGAN = auto()
    CHANGED = auto()
    """The level or the cause has changed. Each change to `critical` is a crossing of the limit."""
    ENDED = auto()
    ACKNOWLEDGED = auto()
    """Occurs only in the stored history, to which the notifier adds it."""


class AlertEvent(NamedTuple):
    """A change to one alert. A zone emits each event once, and all outputs are derived from them."""

    time: int
    change: Change
    alert: Alert
    """The new state of the alert or, if it has ended, its last state."""
    before: Level | None
    """The previous level, or None if the alert has just begun."""
    temperature: float
    """The target's latest reading, or NaN if there is none."""
    active: tuple[Alert, ...]
    """All active alerts of the zone after this change."""


def get_max_severity(alerts: Iterable[Alert]) -> int:
    """Return the maximum severity of `alerts`, or 0 if there are none."""
    return max((alert.level.severity for alert in alerts), default=0)
