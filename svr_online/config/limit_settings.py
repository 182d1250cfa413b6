"""A zone's temperature limits, parsed from any unit and stored in °C."""

import math
import re
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Annotated, NamedTuple, Self, cast

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    model_validator,
)

from svr_online.settings import Duration, Settings, format_duration, parse_time_of_day
from svr_online.signals.limit_schedule import LimitSchedule
from svr_online.temperature import LimitPair, Unit, format_temperature, to_celsius
from svr_online.times import DAY, HOUR

type LimitSetting = float | dict[str, float]
"""A constant in °C, or the value from each time of day, keyed by "HH:MM"."""

MAX_SCHEDULE_ENTRIES = 48
MAX_DELAY_SECONDS = 6 * HOUR
_SCHEDULE_EXAMPLE = '{"07:00": 12, "19:00": 6}'

# Where °F is in use, a unitless limit at or above this threshold is probably meant in °F.
AMBIGUOUS_UNIT_THRESHOLDS = {"low": 30, "high": 70}
_TEMPERATURE_PATTERN = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)\s*[°º]?\s*([CFK]?)")
_CHARACTER_NORMALISATION = str.maketrans({",": ".", "−": "-", "℃": "C", "℉": "F"})


RelativeHumidity = Annotated[
    float, Field(gt=1, le=100), BeforeValidator(lambda text: str(text).removesuffix("%").strip())
]


class TemperatureLiteral(NamedTuple):
    """A temperature literal: its number, and its unit if one was specified."""

    number: float
    unit: Unit | None

    @classmethod
    def parse(cls, text: object) -> Self:
        """Parse `text`, or raise `ValueError`.

        >>> TemperatureLiteral.parse("38 °f"), TemperatureLiteral.parse("4,5")
        (TemperatureLiteral(number=38.0, unit='F'), TemperatureLiteral(number=4.5, unit=None))
        """
        normalised_text = str(text).strip().upper().translate(_CHARACTER_NORMALISATION)
        if not (match := _TEMPERATURE_PATTERN.fullmatch(normalised_text)) or math.isinf(float(match[1])):
            raise ValueError("this is not a temperature; write it like 8, 8C or 46F")
        return cls(float(match[1]), cast(Unit, match[2]) or None)

    def convert_to_celsius(self, default_unit: Unit = "C") -> float:
        """Return the value in °C. A unitless number is interpreted in `default_unit`."""
        return to_celsius(self.number, self.unit or default_unit)


def _parse_literals(setting: object) -> dict[str, TemperatureLiteral]:
    """Return the literals of a limit's `setting`, keyed by "HH:MM". A constant applies from midnight."""
    if not isinstance(setting, dict):
        return {"00:00": TemperatureLiteral.parse(setting)}
    if not 0 < len(setting) <= MAX_SCHEDULE_ENTRIES:
        raise ValueError(f"give from 1 to {MAX_SCHEDULE_ENTRIES} times of day, like {_SCHEDULE_EXAMPLE}")
    literals = {}
    for key, text in setting.items():
        try:
            time_of_day = f"{parse_time_of_day(key):%H:%M}"
        except ValueError:
            raise ValueError(f"{key!r} is not a time of day; write it like {_SCHEDULE_EXAMPLE}") from None
        if time_of_day in literals:
            raise ValueError(f"{time_of_day} is given twice; keep one")
        literals[time_of_day] = TemperatureLiteral.parse(text)
    return literals


def _parse_limit(setting: object) -> LimitSetting:
    values = {key: literal.convert_to_celsius() for key, literal in sorted(_parse_literals(setting).items())}
    return values if len(set(values.values())) > 1 else next(iter(values.values()))


def _check_delay(seconds: int) -> int:
    if seconds > MAX_DELAY_SECONDS:
        raise ValueError(f"it can be at most {format_duration(MAX_DELAY_SECONDS)}")
    return seconds


def _check_order(low: LimitSchedule, high: LimitSchedule) -> None:
    """Raise `ValueError` if `low` reaches `high` at any minute of the day."""
    timestamps = np.arange(0, DAY, 60)
    lows, highs = low.get_values(timestamps, UTC), high.get_values(timestamps, UTC)
    if lows[index := int(np.argmax(lows - highs))] >= highs[index]:
        low_text, high_text = (format_temperature(values.item(index), "C") for values in (lows, highs))
        when = "" if low.is_constant and high.is_constant else f" at {index // 60:02}:{index % 60:02}"
        raise ValueError(f"the low limit ({low_text}) must be below the high one ({high_text}){when}")


class Limits(Settings):
    """The temperatures in °C beyond which the crop is at risk. Use the schedules for their values."""

    low: Annotated[LimitSetting, BeforeValidator(_parse_limit)] | None = None
    high: Annotated[LimitSetting, BeforeValidator(_parse_limit)] | None = None
    humidity: RelativeHumidity | None = None
    """In percent. Hours at or above it are humid; None means 90."""
    delay: Annotated[Duration, AfterValidator(_check_delay)] = 0
    """The seconds for which a temperature limit may be passed before it counts."""
    _unitless_limits: dict[str, float] = PrivateAttr(default={})
    """The highest number without a unit in each limit, by field name."""
    _units: set[Unit] = PrivateAttr(default=set())

    @property
    def units(self) -> set[Unit]:
        """The units in which `low` and `high` were written."""
        return self._units

    @cached_property
    def low_schedule(self) -> LimitSchedule | None:
        return None if self.low is None else LimitSchedule.from_setting(self.low, is_high=False)

    @cached_property
    def high_schedule(self) -> LimitSchedule | None:
        return None if self.high is None else LimitSchedule.from_setting(self.high, is_high=True)

    def get_values(self, timestamp: float, timezone: tzinfo) -> LimitPair:
        """Return the low and the high limit in force at `timestamp` (Unix seconds)."""
        low, high = (
            schedule.get_value(timestamp, timezone) if schedule else None
            for schedule in (self.low_schedule, self.high_schedule)
        )
        return low, high

    @model_validator(mode="wrap")
    @classmethod
    def _validate_limits(cls, raw_limits: object, handler: ModelWrapValidatorHandler[Self]) -> Self:
        limits = handler(raw_limits)
        if isinstance(raw_limits, dict):
            for name in AMBIGUOUS_UNIT_THRESHOLDS:
                literals = _parse_literals(raw_limits[name]) if raw_limits.get(name) is not None else {}
                limits._units |= {literal.unit or "C" for literal in literals.values()}
                if numbers := [literal.number for literal in literals.values() if not literal.unit]:
                    limits._unitless_limits[name] = max(numbers)
        if (low := limits.low_schedule) and (high := limits.high_schedule):
            _check_order(low, high)
        return limits

    def reject_ambiguous_units(self) -> None:
        """Raise `ValueError` if a unitless limit may be in °F. Call it only if the zone uses °F."""
        for name, number in self._unitless_limits.items():
            if number >= AMBIGUOUS_UNIT_THRESHOLDS[name]:
                raise ValueError(
                    f"the {name} limit could be in either unit; "
                    f"write {number:g}F for Fahrenheit, or {number:g}C for Celsius"
                )
