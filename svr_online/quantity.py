"""The physical quantities that a zone forecasts. The code that forecasts them is written once for any."""

import math
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats


class Quantity(NamedTuple):
    """What differs between one forecast quantity and another."""

    name: str
    unit: str
    value_range: tuple[float, float]
    """The physical range, to which a forecast is clipped."""
    typical_value: float
    typical_change: float
    """In an hour. It scales a new zone's forecast until the house shows its own."""
    refresh_tolerance: float
    """The prior's network costs a third of a step. So it runs early only for a reading that is off its last
    forecast by this fraction of the central 60% interval's width."""
    reading_range: tuple[float, float] | None = None
    """Outside it a reading is not of this quantity. None where the signal's guard decides that."""

    def mask_readings(self, values: Floats | float) -> Floats:
        """Return `values` clipped to `value_range`, with NaN for each that is outside `reading_range`.

        >>> HUMIDITY.mask_readings(np.array([0.85, 85, 102, 850])).tolist()
        [nan, 85.0, 100.0, nan]
        """
        if not self.reading_range:
            return np.asarray(values)
        valid_mask = (values >= self.reading_range[0]) & (values <= self.reading_range[1])
        return np.where(valid_mask, np.clip(values, *self.value_range), np.nan)


TEMPERATURE = Quantity(
    "temperature", "°C", (-math.inf, math.inf), typical_value=18.0, typical_change=1.0, refresh_tolerance=0.25
)
# The readings' range excludes a fraction, a switch and a raw count, and includes a wet sensor's overshoot.
HUMIDITY = Quantity(
    "humidity",
    "%",
    (0.0, 100.0),
    typical_value=75.0,
    typical_change=3.0,
    refresh_tolerance=1.0,
    reading_range=(2.0, 110.0),
)
