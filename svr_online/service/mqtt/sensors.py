"""Recognising the temperatures, humidities and switches in any device's message."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from svr_online.config.zone_settings import Signal
from svr_online.service.mqtt.field_values import get_field_unit, parse_value
from svr_online.service.mqtt.fields import Field, find_leaves, get_children
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.signals.numbers import parse_temperature_unit, split_unit
from svr_online.signals.words import parse_keyword
from svr_online.temperature import Unit

SensorKind = Literal["temperature", "humidity", "switch", "number"]

_MAX_FIELDS = 200  # in one message


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_COMMAND_TOPIC = _compile_pattern(
    r"^(cmnd|tasmota/discovery|zigbee2mqtt/bridge)/|/(set|get|command|config|RESULT)$|/set/"
)
_TEMPERATURE = _compile_pattern(r"(?<!at)temp|/t[CF]?$|/tmp/value$")
_NOT_MEASURED = _compile_pattern(
    r"set.?point|target|calibr|offset|colou?r|(device|cpu|min|max).?temp|ESP32/"
    r"|/climate/[^/]+/temperature$"
)
_HUMIDITY = _compile_pattern(r"(humidity[^/]*|[/_]humi?d?|/rh)(/state|/value)?$")
_NOT_RELATIVE_HUMIDITY = _compile_pattern(r"abs|soil|min(?![a-z])|max|alarm|threshold")
_FAHRENHEIT = _compile_pattern(r"/(t|temp(in|\d*))f$")  # Shelly and Ecowitt
_CELSIUS = _compile_pattern(r"^zigbee2mqtt/|/tC$")
_RELAY = _compile_pattern(r"relay|heater|boiler|burner")
_SWITCH = _compile_pattern(r"power|switch|output|action|heat|state")
# A thermostat's mode says "heat" all winter. Home Assistant sends it as the state of a climate entity.
_NOT_A_SWITCH = _compile_pattern(r"mode(?![a-z])|/climate/[^/]+/state$|online|lock|battery|update")
# The keys that distinguish the sensors on one topic. A radio sensor's id changes with its battery.
_IDENTITY_KEYS = (("Id",), ("model", "channel"), ("model", "id"), ("idx",))


class Sensor(NamedTuple):
    """One field of a device's messages, with its latest value."""

    name: str
    kind: SensorKind
    settings: dict[str, Any]  # of a signal that reads it
    value: float  # in °C where the unit is known
    unit: Unit | None

    @property
    def device_key(self) -> tuple[object, ...]:
        """Equal for the sensors that one device sends side by side in one message."""
        path = self.settings.get("field")
        return self.settings["topic"], self.settings.get("where"), path[:-1] if isinstance(path, list) else []


def find_sensors(topic: str, document: object, discovery_unit: Unit | None) -> Iterator[Sensor]:
    """Yield the sensors in `document`. `discovery_unit` is the unit in the discovery message for `topic`."""
    if _COMMAND_TOPIC.search(topic):
        return
    for field in islice(find_leaves(document), _MAX_FIELDS):
        if field.keys[-1:] == ("tF",) and "tC" in get_children(field.parents[-1]):
            continue
        try:
            sensor = _classify_field(topic, field, None if field.keys else discovery_unit)
        except PayloadError, ValidationError:
            continue
        if sensor and not math.isnan(sensor.value):
            yield sensor


def parse_discovery_unit(topic: str, document: object) -> tuple[str, Unit] | None:
    """Return (state topic, temperature unit) from a Home Assistant discovery or statestream message."""
    if topic.endswith("/unit_of_measurement"):  # statestream
        state_topic, unit_text = topic.replace("/unit_of_measurement", "/state"), document
    elif topic.endswith("/config"):
        keys = get_children(document)
        state_topic = str(keys.get("state_topic") or keys.get("stat_t"))
        unit_text = keys.get("unit_of_measurement") or keys.get("unit_of_meas")
    else:
        return None
    return (state_topic, unit) if (unit := parse_temperature_unit(str(unit_text))) else None


def _classify_field(topic: str, field: Field, discovery_unit: Unit | None) -> Sensor | None:
    path, text = "/".join([topic, *field.keys]), str(field.value)
    # The path's suffix identifies the quantity, and its prefix the device.
    path_suffix = "/" + "/".join(field.keys[-2:] or topic.split("/")[-3:])
    settings, name = _build_selector(topic, field)
    Signal.model_validate(settings)  # a topic may contain characters that a configuration cannot
    if parse_keyword(text) is not None or (
        text in ("0", "1") and _RELAY.search(path_suffix) and not _TEMPERATURE.search(path_suffix)
    ):
        is_switch = (_RELAY.search(path_suffix) or _SWITCH.search(path_suffix)) and not _NOT_A_SWITCH.search(
            path_suffix
        )
        return Sensor(name, "switch", settings, parse_value(text, None, 1), None) if is_switch else None

    if (
        _HUMIDITY.search(path_suffix)
        and not (_NOT_MEASURED.search(path_suffix) or _NOT_RELATIVE_HUMIDITY.search(path_suffix))
        and not discovery_unit
    ):
        return Sensor(name, "humidity", settings, parse_value(text, None, 1), None)

    implied_unit: Unit | None = (
        "F" if _FAHRENHEIT.search(path_suffix) else "C" if _CELSIUS.search(path) else None
    )
    suffix_unit = parse_temperature_unit(split_unit(text)[1])
    is_temperature = (
        discovery_unit
        or suffix_unit
        or (_TEMPERATURE.search(path_suffix) and not _NOT_MEASURED.search(path_suffix))
    )
    if unit := discovery_unit or (implied_unit if is_temperature else None):
        settings["unit"] = unit
    unit = suffix_unit or get_field_unit(field, Signal.model_validate(settings))
    return Sensor(
        name, "temperature" if is_temperature else "number", settings, parse_value(text, unit, 1), unit
    )


def _build_selector(topic: str, field: Field) -> tuple[dict[str, Any], str]:
    """Return the signal settings that select `field` of this device, and its display name."""
    keys = list(field.keys)
    siblings = next((parent for parent in reversed(field.parents) if isinstance(parent, dict)), {})
    identity_keys = next(
        (
            identity_keys
            for identity_keys in _IDENTITY_KEYS
            if all(isinstance(siblings.get(key), str) for key in identity_keys)
        ),
        (),
    )
    where = {name: siblings[name] for name in identity_keys}
    if "Id" in where and len(keys) > 1:  # Tasmota renumbers its probes when one drops out
        keys[-2] = re.sub(r"-\d+$", "", keys[-2]) + "*"
    settings = {"topic": topic, "field": keys[0] if len(keys) == 1 else keys, "where": where}
    name = " ".join([topic, ".".join(keys).replace("*", ""), *map(str, where.values())]).strip()
    printable_name = "".join(character if character.isprintable() else "?" for character in name)
    return {key: value for key, value in settings.items() if value}, printable_name
