"""One step of the time grid: the output of the signals, and the input of the learner."""

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple

MAX_MAGNITUDE = 1e12
"""Exceeds any sensor's range, and is small enough for its square to fit in single precision."""


type Plans = Sequence[Sequence[float]]
"""For each input that is known ahead, its planned value at each of `Horizons.plan_seconds`."""


class Role(StrEnum):
    """The physical meaning of an input, for the models that use one."""

    HEATER = auto()
    OUTSIDE = auto()
    SUN = auto()
    WEATHER = auto()
    """A forecast of the outside temperature."""
    HUMIDITY = auto()
    """The relative humidity in the house, in percent."""
    THERMOMETER = auto()
    """A further thermometer in the house. A zone may have any number of them."""


def get_role_by_name(name: str, *, known_ahead: bool, has_unit: bool) -> Role | None:
    """Return the role called `name`, or None if there is none or the input's other settings contradict it."""
    match role := next((role for role in Role if role == name.strip().lower()), None):
        case Role.THERMOMETER:  # it makes the limits apply to the signal, so it must be explicit
            return None
        case Role.WEATHER if not known_ahead:
            return None
        case Role.HUMIDITY if known_ahead or has_unit:  # a set point, or a temperature such as the dew point
            return None
    return role


class Sample(NamedTuple):
    """The signals over (time − step, time]. A value that is missing is NaN."""

    time: int
    """Seconds since the epoch."""
    target: float
    inputs: Sequence[float]
    """Each input's last value."""
    step_means: Sequence[float]
    """For a switch or the heater, its time-weighted mean over the step. For any other, its last value."""
    measured: bool = True
    """Whether the target was read in this step. Only then is a forecast scored against it."""
    trusted: bool = True
    """Whether the target may be learned: it was measured, or its sensor reports only on change."""
    planned: Plans = ()
    faulty_steps: int = 0
    """The number of preceding steps whose target value has been found to be invalid."""
    after_jump: bool = False
    """Whether the clock was set since the last sample, so that the time between them is unknown."""
    accepted: bool = False
    """Whether the grower accepted the house's current behaviour as the baseline in this step."""
