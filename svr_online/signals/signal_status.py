"""A signal's health: its faults, their descriptions for growers, and its status."""

import math
from enum import StrEnum, auto
from typing import NamedTuple


class Fault(StrEnum):
    """The cause of a `sensor` alert."""

    SILENT = auto()
    FROZEN = auto()
    IMPOSSIBLE = auto()
    """The sensor keeps sending error codes or out-of-range values."""
    FAHRENHEIT = auto()
    """The readings look like °F. They are still used, and are converted if that is certain."""
    CELSIUS = auto()
    """A signal with the unit °F has switched to °C. It is not corrected, as that could hide a frost."""
    TWO_SOURCES = auto()
    """Two devices feed one signal."""
    LOW_BATTERY = auto()
    DIVERGED = auto()
    """A thermometer is far from its learned offset to the zone's others. Its readings are still used."""
    HEATER_SIGNAL = auto()
    """The heater's signal contradicts the measured temperature."""
    TIMEZONE = auto()
    """The daily maximum of the target falls in the configured night."""
    IMPLAUSIBLE_FORECAST = auto()
    """The weather forecast disagrees with the thermometers, and is not used."""


SENSOR_FAULTS: dict[str, str] = {
    Fault.SILENT: "is silent",
    Fault.FROZEN: "is stuck on one value",
    Fault.IMPOSSIBLE: "sends values that cannot be real",
    Fault.FAHRENHEIT: "seems to send °F; set its `unit` to F, or to C if it really is this hot",
    Fault.CELSIUS: "seems to have changed from °F to °C; if it has, set its `unit` to C",
    Fault.TWO_SOURCES: "seems to be two devices taking turns; make its `topic` or `where` match only one",
    Fault.LOW_BATTERY: "has a low battery",
    Fault.DIVERGED: "no longer agrees with the other thermometers; check it, and that part of the house",
    Fault.HEATER_SIGNAL: "stays on in a house that is as warm as usual; it may be stuck, or have lost an OFF",
    Fault.TIMEZONE: "is warmest at night by this machine's clock; set `timezone` to the house's time zone",
    Fault.IMPLAUSIBLE_FORECAST: "is far from what is being measured, so it is not believed for now",
}
"""The predicate that completes the sentence "The sensor “name” …" for each `Fault`."""


class SignalStatus(NamedTuple):
    """A signal's value and health at one time."""

    value: float
    """The current value, or NaN if it has expired."""
    age: float
    """Seconds since the last accepted reading or plan, or NaN before the first."""
    fault: Fault | None
    faulty_since: int = 0
    is_overdue: bool = False
    """Whether `age` exceeds the learned reporting interval."""
    has_reading: bool = False
    """Whether a reading or a plan has ever been accepted."""
    last_timestamp: int | None = None
    """The timestamp of the last accepted reading, even if it has expired."""
    last_value: float = math.nan
    """The value of the last accepted reading, even if it has expired."""
    last_compared_value: float = math.nan
    """The last value compared with the limits, suspect readings included. NaN for an input."""
    is_urgent: bool = True
    """False while `fault` hides no limit: it may be only a steady house, or another thermometer works."""
