"""Prompts for the house's unit, signals, limits, name, time zone and location."""

import re
from collections.abc import Collection
from functools import partial
from itertools import count
from typing import Any

import typer
from pydantic import TypeAdapter

from svr_online.cli.setup.choosing import Selection
from svr_online.cli.setup.dialog import NONE, Dialog, is_none
from svr_online.config.limit_settings import Limits, TemperatureLiteral
from svr_online.config.topics import TopicLevel
from svr_online.config.weather import Weather
from svr_online.sample import Role
from svr_online.service.mqtt.sensors import Sensor
from svr_online.signals.numbers import parse_temperature_unit
from svr_online.signals.timezones import find_timezone
from svr_online.temperature import Unit

_DEFAULT_LIMITS = {"C": ("2", "35"), "F": ("36", "95")}  # a little above frost, and where most crops suffer
_MAX_UNAMBIGUOUS_CELSIUS = 40  # below this, a bare number is in °C for someone who works in °C
_GENERIC_TOPIC_LEVEL = re.compile(
    r"sensors?|stat(e|us)?|tele|events|rpc|devices|zigbee2mqtt|shellies|temp(erature)?([:_]\w+)?|\d*",
    re.IGNORECASE,
)
_COORDINATE = r"([-+]?\d+(?:[.,]\d+)?) ?°? ?([NSEW]?)"
_LOCATION = re.compile(rf"{_COORDINATE}(?:[,;] *| +){_COORDINATE}")


def prompt_unit(dialog: Dialog, option_value: str | None) -> Unit:
    dialog.print_hint("Now the house itself. Press Enter to take what stands in brackets.")
    return dialog.resolve_answer(
        "Do you use Celsius or Fahrenheit? (C or F)", "--unit", option_value, "C", _parse_unit
    )


def prompt_signals(
    dialog: Dialog, selection: Selection, display_unit: Unit, unit_option: str | None
) -> dict[str, dict[str, Any]]:
    """Return the `signals` section."""
    signals = {
        name: _prompt_sensor_unit(dialog, sensor, display_unit, unit_option)
        if name in ("temperature", Role.OUTSIDE)
        else sensor.settings
        for name, sensor in selection.by_signal.items()
    }
    for sensor in selection.further_thermometers:
        used_names = {*signals, *Role}
        is_own_topic = all(signal["topic"] != sensor.settings["topic"] for signal in signals.values())
        levels = reversed(sensor.settings["topic"].split("/") if is_own_topic else [])
        device_name = next((level for level in levels if not _GENERIC_TOPIC_LEVEL.fullmatch(level)), "")
        is_usable = device_name not in ("", *used_names)
        default = device_name if is_usable else _find_unused_name("thermometer", used_names)
        name = dialog.resolve_answer(
            f"Name of {sensor.name} in messages",
            "--thermometer",
            None,
            default,
            partial(_parse_name, used_names),
        )
        settings = _prompt_sensor_unit(dialog, sensor, display_unit, unit_option)
        signals[name] = settings | {"role": Role.THERMOMETER.value}
    return signals


def _prompt_sensor_unit(
    dialog: Dialog, sensor: Sensor, display_unit: Unit, option_value: str | None
) -> dict[str, Any]:
    """Return the signal settings for `sensor`. An ambiguous unit is prompted for, and never inferred."""
    is_unambiguous = display_unit == "C" and sensor.value < _MAX_UNAMBIGUOUS_CELSIUS and not option_value
    if sensor.unit or is_unambiguous:
        return sensor.settings
    question = f"{sensor.name} says {sensor.value:g}. Is that in C or F?"
    option = f"{sensor.name} does not state its unit, so add --sensor-unit"
    return sensor.settings | {"unit": dialog.resolve_answer(question, option, option_value, "", _parse_unit)}


def prompt_limits(dialog: Dialog, low: str | None, high: str | None, unit: Unit) -> dict[str, str]:
    """Return the `limits` section, in which each limit has an explicit unit."""
    limits: dict[str, str] = {}

    def add_limit(direction: str, text: str) -> dict[str, str]:
        if is_none(text):
            return limits
        limit = TemperatureLiteral.parse(text)
        updated_limits = limits | {direction: f"{limit.number:g}{limit.unit or unit}"}
        Limits.model_validate(updated_limits)
        return updated_limits

    for direction, preposition, option_value, default in zip(
        ("low", "high"), ("below", "above"), (low, high), _DEFAULT_LIMITS[unit], strict=True
    ):
        question = f'Warn {preposition} how many °{unit}? (or "{NONE}")'
        limits = dialog.resolve_answer(
            question, f"--{direction}", option_value, default, partial(add_limit, direction)
        )
    return limits


def prompt_name(dialog: Dialog, option_value: str | None, used_names: Collection[str]) -> str:
    default = _find_unused_name("greenhouse", used_names)
    return dialog.resolve_answer(
        "Name of the house", "--name", option_value, default, partial(_parse_name, used_names)
    )


def prompt_timezone(dialog: Dialog, option_value: str | None) -> str:
    """Return an IANA name. A machine on UTC has usually never been configured, so the user is told."""
    default = option_value or str(find_timezone(None))
    if not option_value and default.removeprefix("Etc/") == "UTC":
        typer.echo(
            "This machine's clock is set to UTC. If the house is in another time zone, give that one,\n"
            "such as Europe/Amsterdam, or tonight's forecast is for the wrong hours. In the file it is\n"
            "`timezone`."
        )
    return dialog.resolve_answer(
        "Time zone", "--timezone", option_value, default, lambda name: str(find_timezone(name))
    )


def prompt_location(dialog: Dialog, option_value: str | None) -> dict[str, float]:
    if option_value is None:
        dialog.print_hint(
            "A weather forecast improves tonight's low. For that, your place is sent to Open-Meteo, to the\n"
            "nearest kilometre. It is free for non-commercial use; a business needs a key (docs/weather.md)."
        )
    return dialog.resolve_answer(
        "Latitude and longitude, such as 52.10, 4.30", "--place", option_value, NONE, _parse_location
    )


def _find_unused_name(stem: str, used_names: Collection[str]) -> str:
    """
    >>> _find_unused_name("house", []), _find_unused_name("house", ["house", "house2"])
    ('house', 'house3')
    """
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in used_names)


def _parse_name(used_names: Collection[str], text: str) -> str:
    if text in used_names:
        raise ValueError(f"the name {text!r} is taken; choose another")
    return TypeAdapter(TopicLevel).validate_python(text)


def _parse_unit(text: str) -> Unit:
    if (unit := parse_temperature_unit(text)) is None or unit == "K":
        raise ValueError("give C or F")
    return unit


def _parse_location(text: str) -> dict[str, float]:
    """
    >>> _parse_location("52.104, 4.3"), _parse_location("33,9 S 18,4 E")
    ({'latitude': 52.1, 'longitude': 4.3}, {'latitude': -33.9, 'longitude': 18.4})
    """
    if is_none(text):
        return {}
    match = _LOCATION.fullmatch(text.upper().replace("−", "-"))
    if not match or match[2] in ("E", "W") or re.fullmatch(r"-?\d+,\d+", text):  # 52,10 may be one number
        raise ValueError(
            "give the latitude and then the longitude, such as 52.10, 4.30; south and west are negative"
        )
    location = {}
    for name, number, direction in (("latitude", match[1], match[2]), ("longitude", match[3], match[4])):
        degrees = round(float(number.replace(",", ".")), 2)
        location[name] = -abs(degrees) if direction in ("S", "W") else degrees
    Weather.model_validate(location)
    return location
