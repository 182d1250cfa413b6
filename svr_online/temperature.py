"""Temperature units, formatting, sensor error codes and plausibility thresholds."""

from typing import Literal

Unit = Literal["C", "F", "K"]
type LimitPair = tuple[float | None, float | None]
"""The grower's low and high limit in °C, each None if it is not set."""
NO_LIMITS: LimitPair = (None, None)

SYMBOLS: dict[str, str] = {"C": "°C", "F": "°F", "K": "K"}
CELSIUS = SYMBOLS["C"]
DECIMALS = 9  # makes 185 °F or 850 tenths exactly 85 °C, as codes and limits are compared

VALID_RANGE = (-90.0, 150.0)
"""The default valid range in °C, which covers a freezer and a heating pipe."""

DISCONNECTED, SHORTED, POWER_ON = -127.0, 0.0, 85.0
ERROR_CODES = frozenset({DISCONNECTED, SHORTED, POWER_ON})
"""The values that a DS18B20 probe reports when it is disconnected, shorted, or just powered on."""
ZERO_CODES = frozenset({SHORTED, round(-32 / 1.8, DECIMALS)})
"""In °C, the values of a sensor that sends 0 °C or 0 °F for "no reading"."""
AIR_ERROR_CODES = ERROR_CODES | ZERO_CODES | {-46.85, -45.0, -40.0, 125.0, 127.0, 130.0}
"""Adds the scale limits of common air sensors, which they report when all bits are 0 or 1."""
ROUNDED_AIR_ERROR_CODES = frozenset(
    rounded
    for code in AIR_ERROR_CODES
    for rounded in (round(code), round(code, 1), round(code, 2), int(10 * code) / 10)
)
"""The same, after a gateway has converted and rounded or truncated them."""
CLIMATE_RANGE = (-30.0, 90.0)
"""In °C. A value outside it is real only if the sensor has got there gradually, or keeps moving."""
MIN_WRAPPED_VALUE = 100.0
"""An unsigned byte of half degrees wraps -0.5 to 127.5. Wider integers wrap out of the valid range."""

# Thresholds for an air temperature, all in °C.
MAX_REPEAT_DIFFERENCE = 0.05  # below the deadband of any sensor that reports on change
MIN_COARSE_RESOLUTION = 0.15  # a thermometer with a resolution of 0.2 or more can be constant for hours
SMALL_CHANGE = 0.5  # ordinary between two readings
FREEZING_PLATEAU = 1.0  # freezing water holds the air at 0, give or take a sensor's error
OVERCAST_MARGIN = 2.0  # a typical daily change of up to this may be absent on an overcast day
PLAUSIBLE_JUMP = 3.5  # an opened vent can cause this change between any two readings
MAX_NIGHT_LOW = 32.0  # a house cools to this every night, and in °F only in a frost
MAX_TYPICAL_AIR = 45.0  # a house is seldom this hot, and in °F it is seldom colder
MAX_SOLAR_HEAT = 58.0  # the sun seldom takes even a shut house past this
NEAR_LIMIT = 2.0  # within this of a limit, an alert needs less evidence to begin and more to end
_DRIFT_PER_HOUR = 2.0
_MAX_DRIFT = 25.0  # keeps the power-on code 85 implausible after a power cut of any length

_FREEZING_POINTS = {"C": 0.0, "F": 32.0, "K": 273.15}


def to_celsius(value: float, unit: Unit) -> float:
    if unit == "C":
        return value
    return round((value - _FREEZING_POINTS[unit]) / get_degrees_per_celsius(unit), DECIMALS)


def from_celsius(value: float, unit: Unit) -> float:
    return value * get_degrees_per_celsius(unit) + _FREEZING_POINTS[unit]


def get_degrees_per_celsius(unit: Unit) -> float:
    return 1.8 if unit == "F" else 1.0


def get_max_change(seconds: float) -> float:
    """Return the largest plausible change of an air temperature in `seconds`, in °C."""
    return min(PLAUSIBLE_JUMP + _DRIFT_PER_HOUR * max(seconds, 0) / 3600, _MAX_DRIFT)


def is_coarse_value(celsius: float) -> bool:
    """Return whether `celsius` is a multiple of 0.25 °C or of 1 °F, as a coarse thermometer reports."""
    return celsius % 0.25 == 0 or round(from_celsius(celsius, "F"), DECIMALS - 1).is_integer()


def format_temperature(celsius: float, unit: Unit, *, difference: bool = False) -> str:
    """Format `celsius` in `unit` for growers. With `difference`, it is a temperature difference.

    >>> format_temperature(8, "C"), format_temperature(-0.02, "C"), format_temperature(3.33, "F")
    ('8 °C', '0 °C', '38 °F')
    >>> format_temperature(0.5, "F", difference=True)
    '0.9 °F'
    """
    value = celsius * get_degrees_per_celsius(unit) if difference else from_celsius(celsius, unit)
    return f"{round(value, 1) or 0:g} {SYMBOLS[unit]}"
