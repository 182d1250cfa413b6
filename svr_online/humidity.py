"""Relative humidity: its valid readings, and the dew point and the deficit that follow from it."""

import math

DEFAULT_HUMIDITY_LIMIT = 90.0
"""In percent. Hours at this humidity are the standard proxy for leaf wetness."""
HUMIDITY_COLUMNS = ("humidity", "humidity_lower", "humidity_upper")
"""The names of the forecast and of its 90% band's edges, in JSON and in CSV."""

# The Magnus formula over water: e = 0.6112 · exp(17.62 T / (243.12 + T)) kPa.
MAGNUS_KPA, MAGNUS_SLOPE, MAGNUS_CELSIUS = 0.6112, 17.62, 243.12


def compute_dew_point(temperature: float, humidity: float) -> float:
    """Return the dew point (°C) of air at `temperature` (°C) and `humidity` (percent). NaN propagates.

    >>> round(compute_dew_point(20, 50), 1)
    9.3
    """
    exponent = _compute_magnus_exponent(temperature) + math.log(humidity / 100)
    return MAGNUS_CELSIUS * exponent / (MAGNUS_SLOPE - exponent)


def compute_deficit_kpa(temperature: float, humidity: float) -> float:
    """Return the vapour pressure deficit of air at `temperature` (°C) and `humidity` (percent).

    >>> round(compute_deficit_kpa(25, 60), 2)
    1.26
    """
    return MAGNUS_KPA * math.exp(_compute_magnus_exponent(temperature)) * (1 - humidity / 100)


def _compute_magnus_exponent(temperature: float) -> float:
    # A configured range may admit any temperature, and the formula has a pole.
    return MAGNUS_SLOPE * temperature / (MAGNUS_CELSIUS + temperature) if abs(temperature) < 200 else math.nan
