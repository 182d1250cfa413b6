"""Parsing a payload's field as a timestamp, or as a number that is in °C if it is a temperature."""

import math
import re
from datetime import datetime, tzinfo

from svr_online.config.zone_settings import Signal
from svr_online.service.mqtt.fields import Field, get_children
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.signals.grid import MAX_TIMESTAMP
from svr_online.signals.numbers import (
    detect_decimal_separator,
    parse_float,
    parse_temperature_unit,
    split_unit,
)
from svr_online.signals.words import parse_keyword
from svr_online.temperature import DECIMALS, Unit, to_celsius

_MAX_EPOCH_SECONDS = 1e11  # as seconds the year 5138, and as milliseconds 1973
_TEMPERATURE_KEY = re.compile(r"(?<!at)temp|tmp|dew|heat.?index|chill|^(t|value|state)?$", re.IGNORECASE)
# Not zigbee2mqtt's temperature_unit: that is the unit of the device's display, while its values stay in °C.
_UNIT_KEYS = ("TempUnit", "unit", "units", "unit_of_measurement")


def get_field_unit(field: Field, signal: Signal) -> Unit | None:
    """Return the unit that the payload declares for `field`, or else that of `signal` or of the key."""
    key = next((key for key in reversed(field.keys) if not key.isdigit()), "")
    if len(key) > 1 and (
        key_unit := parse_temperature_unit(key)
    ):  # such as temperature_F, but K is potassium
        is_wildcard = "".join(signal.field[-1:]).endswith("*")  # it may match keys of several units
        return key_unit if is_wildcard else signal.unit or key_unit
    is_temperature = _TEMPERATURE_KEY.search(key)
    for parent in reversed(field.parents):
        if not isinstance(parent, dict):
            continue
        # Open-Meteo gives the units of `hourly` in `hourly_units`.
        unit_texts = [get_children(parent.get(f"{name}_units")).get(key) for name in field.keys[:-1]]
        if is_temperature:
            unit_texts += [
                *map(parent.get, _UNIT_KEYS),
                *map(get_children(parent.get("attributes")).get, _UNIT_KEYS),
            ]
        if declared_unit := parse_temperature_unit(*[text for text in unit_texts if isinstance(text, str)]):
            return declared_unit
    return signal.unit


def parse_value(raw_value: object, unit: Unit | None, scale: float) -> float:
    """Return `raw_value` as a number, or NaN for a missing value. `unit` is None for all but a temperature.

    >>> parse_value("4,5 ℃", "F", 1), parse_value("410", "F", 0.1), parse_value("heating", None, 1)
    (4.5, 5.0, 1.0)
    """
    text = str(raw_value)
    if (value := parse_keyword(text)) is not None:
        return value
    if ";" in text:  # Domoticz sends temperature;humidity;status
        text = str(get_children(text).get("0", ""))
    number, suffix = split_unit(text)
    if not number:
        if text.lower().lstrip("+-") in ("inf", "infinity"):
            return math.nan
        raise PayloadError("unreadable", "the value is neither a number nor a word such as on or off")
    if suffix and (declared_unit := parse_temperature_unit(suffix)):
        unit = declared_unit
    elif unit and suffix not in ("", "°"):
        raise PayloadError("unreadable", "the value's unit is not one of temperature")
    decimal_mark = detect_decimal_separator([number])
    if "," in number and not (decimal_mark or unit):
        raise PayloadError("unreadable", "the value's comma could set off decimals or thousands")
    value = parse_float(number, decimal_mark or ("," if "," in number else "."))
    value = to_celsius(value if scale == 1 else round(value * scale, DECIMALS), unit or "C")
    return value if math.isfinite(value) else math.nan


def parse_timestamp(text: object, timezone: tzinfo, near: float) -> int | None:
    """Return Unix seconds from ISO 8601 or an epoch in s, ms, µs or ns, or None if `text` is neither.

    A time with no offset is in `timezone`. An ambiguous one resolves to the fold closer to `near`.

    >>> from datetime import UTC
    >>> [parse_timestamp(text, UTC, 0) for text in ("1778089549280", "2026-05-06 17:45:49", "now")]
    [1778089549, 1778089549, None]
    """
    if not isinstance(text, str) or len(text) > 64:
        return None
    try:
        seconds = float(text)
        for _ in range(3):
            seconds /= 1000 if seconds > _MAX_EPOCH_SECONDS else 1
    except ValueError:
        try:
            seconds = _parse_iso_timestamp(text.strip().upper(), timezone, near)
        except ValueError, OverflowError:
            return None
    return round(seconds) if 0 < seconds < MAX_TIMESTAMP else None


def _parse_iso_timestamp(text: str, timezone: tzinfo, near: float) -> float:
    parsed_time = datetime.fromisoformat(text)
    if parsed_time.tzinfo:
        return parsed_time.timestamp()
    candidates = (parsed_time.replace(tzinfo=timezone, fold=fold).timestamp() for fold in (1, 0))
    return min(candidates, key=lambda seconds: abs(seconds - near))
