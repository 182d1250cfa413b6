"""The base class of all settings, the duration type, and the formatting of validation errors."""

import os
import re
from contextlib import suppress
from datetime import time, timedelta
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import ErrorDetails


def _resolve_path(path: Path, info: ValidationInfo) -> Path:

    return Path(info.context or "", os.path.expanduser(path))  # noqa: PTH111 (it never raises)


FilePath = Annotated[Path, AfterValidator(_resolve_path)]
"""A path setting. A relative path resolves against the configuration file's directory."""


_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "min": 60, "m": 60, "s": 1}
_DURATION_TERM_PATTERN = re.compile(
    r"(\d{1,9}(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
)
_MESSAGE_BY_ERROR_TYPE = {
    "extra_forbidden": "no such setting; check its spelling",
    "missing": "this is required",
    **dict.fromkeys(
        ("model_type", "dict_type"), "expected lines of `name: value` here, with a space after each colon"
    ),
}


class Settings(BaseModel):
    """An immutable section of settings that rejects unknown keys. Errors omit values, which may be secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


def parse_duration(duration: object) -> int:
    """Return `duration` in whole seconds. A unitless number other than 0 is rejected as ambiguous.

    >>> parse_duration("1h 30min")
    5400
    """
    if isinstance(duration, timedelta):
        return round(duration.total_seconds())
    if (text := str(duration).strip().lower()) == "0":
        return 0
    if not text or _DURATION_TERM_PATTERN.sub("", text):
        raise ValueError(f"{duration!r} is not a duration; write it like 90s, 5min, 1h or 2d")
    terms = _DURATION_TERM_PATTERN.findall(text)
    return round(sum(float(number) * _SECONDS_PER_UNIT[unit[0]] for number, unit in terms))


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit that divides it exactly, as accepted by `parse_duration`.

    >>> format_duration(5400)
    '90min'
    """
    rounded = round(seconds)
    exact_units = (unit for unit, unit_seconds in _SECONDS_PER_UNIT.items() if rounded % unit_seconds == 0)
    unit = next(exact_units) if seconds else "min"
    return f"{rounded // _SECONDS_PER_UNIT[unit]}{unit}"


Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(format_duration)]


def parse_time_of_day(text: object) -> time:
    """Parse a wall-clock time such as 17:00, 7.30 or 5pm."""
    compact_text = re.sub(r"\.(?=\d\d)", ":", str(text).replace(" ", ""))  # 7.5 is not 07:05
    for time_format in ("%H:%M", "%I:%M%p", "%I%p"):
        with suppress(ValueError):
            return time.strptime(compact_text, time_format)
    raise ValueError('give a time of day, such as "17:00"')


def format_error_details(details: ErrorDetails) -> str:
    """Return the user-facing message for one pydantic error."""
    return _MESSAGE_BY_ERROR_TYPE.get(details["type"]) or details["msg"].removeprefix("Value error, ")


def format_validation_error(error: ValidationError) -> str:
    """Format `error` with one line, `key.path: message`, for each invalid setting."""
    paths_and_messages = (
        (".".join(map(str, details["loc"])), format_error_details(details)) for details in error.errors()
    )
    return "\n".join(": ".join(filter(None, parts)) for parts in paths_and_messages)
