"""The user's settings for one signal."""

import math
from typing import Annotated, Self

from pydantic import Field, FiniteFloat, model_validator

from svr_online.sample import MAX_MAGNITUDE, Role
from svr_online.settings import Duration, Settings
from svr_online.temperature import VALID_RANGE, Unit


class SignalSettings(Settings):
    """The settings of one signal. A threshold that is None is learned from the signal's readings."""

    max_age: Annotated[Duration, Field(gt=0, le=7 * 86400)] | None = None
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    max_jump: Annotated[float, Field(gt=0)] | None = None
    frozen_after: Annotated[Duration, Field(gt=0)] | None = None
    dead_time: Annotated[Duration, Field(le=3 * 3600)] | None = None
    known_ahead: bool = False
    role: Role | None = None
    unit: Unit | None = None
    """The unit that the sensor sends. Readings have been converted to °C before they reach a zone."""

    @property
    def is_temperature(self) -> bool:
        """Whether an input is known to be a temperature. The target always is one."""
        return self.unit is not None or self.role in (Role.OUTSIDE, Role.WEATHER, Role.THERMOMETER)

    @property
    def is_outside_air(self) -> bool:
        """Whether an input is a thermometer outside, and not a forecast of it."""
        return self.role is Role.OUTSIDE and not self.known_ahead

    def get_valid_range(self, *, is_air: bool = False) -> tuple[float, float]:
        """Return the minimum and the maximum valid value. `is_air` marks the signal as a temperature."""
        low, high = self.range or (VALID_RANGE if is_air or self.is_temperature else (-math.inf, math.inf))
        return max(low, -MAX_MAGNITUDE), min(high, MAX_MAGNITUDE)

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest]")
        return self
