"""Extracting one signal's readings or plan from a decoded payload."""

import math
import re
from datetime import UTC, tzinfo
from itertools import islice

from svr_online.config.zone_settings import Signal, ZoneSettings
from svr_online.service.mqtt.field_values import get_field_unit, parse_timestamp, parse_value
from svr_online.service.mqtt.fields import Field, find_fields, format_field_paths, get_children
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.service.mqtt.plan_payloads import parse_plan
from svr_online.service.readings import Batch, ClockReading, Reading, Schedule
from svr_online.signals.numbers import parse_temperature_unit, split_unit
from svr_online.signals.timezones import find_timezone

MAX_BATCH_SIZE = 2000
MAX_DEVICE_NAME_LENGTH = 200

# The keys that identify a sensor: Tasmota's, rtl_433's and Domoticz's. A group counts if all are present.
_IDENTITY_KEYS = (("Id",), ("model", "id", "channel"), ("model", "id"), ("model", "channel"), ("idx",))
_TASMOTA_TOPIC = re.compile(r"(?:stat|tele)/([^/]+)/[^/]+")  # one device sends its state on several


class SignalReader:
    """Extracts one signal's readings or plans from decoded payloads."""

    def __init__(self, zone: str, name: str, settings: ZoneSettings, timezone: tzinfo) -> None:
        self.zone, self.name = zone, name
        self.signal = settings.signals[name]
        self.needs_timestamp = settings.clock == "payload" and bool(self.signal.time_field)
        self.is_target = name == settings.target
        self.has_read = False
        self._timezone = _get_payload_timezone(self.signal, timezone)
        self._last_timestamp: int | None = None

    def get_raw_value(self, document: object) -> object:
        """Return the first matching field as it was sent, or None if `document` lacks it."""
        field = next(find_fields(document, self.signal.field, self.signal.where), None)
        return field.value if field else None

    def read(
        self, topic: str, document: object, arrived: ClockReading, retained: bool
    ) -> Reading | Batch | Schedule:
        """Return the signal's item in `document`. Raises `PayloadError` if it has no usable value."""
        item: Reading | Batch | Schedule
        plan = (
            parse_plan(document, self.signal, self._timezone, arrived.wall)
            if self.signal.known_ahead
            else None
        )
        if plan is None:
            readings = self._read_fields(topic, document, arrived, retained)
            item = readings[0] if len(readings) == 1 else Batch(readings, arrived)
        else:
            item = Schedule(self.name, plan, arrived)
        self.has_read = True
        return item

    def _read_fields(
        self, topic: str, document: object, arrived: ClockReading, retained: bool
    ) -> list[Reading]:
        """Return a reading for each usable match, sorted by timestamp. An unusable one spoils no other."""
        fields = self._find_fields(document)
        readings, errors, parent_paths = [], [], set()
        for field in fields:
            time_field, is_batched = self._find_time_field(document, field)
            # With no timestamps of their own, sibling keys such as tC and tF are one reading.
            if not is_batched and field.keys[:-1] in parent_paths:
                continue
            parent_paths.add(field.keys[:-1])
            device = _identify_device(topic, field, is_one_of_several=len(fields) > 1 and not is_batched)
            try:
                value, has_unit = self._read_value(document, field)
                is_required = self.needs_timestamp or (is_batched and len(fields) > 1)
                timestamp = self._read_timestamp(document, time_field, arrived, is_required=is_required)
                readings.append(Reading(self.name, value, timestamp, arrived, retained, device, has_unit))
            except PayloadError as error:
                errors.append(error)
        if not readings:
            raise errors[0]
        readings.sort(key=lambda reading: reading.timestamp or 0)
        self._last_timestamp = readings[-1].timestamp or self._last_timestamp
        return readings

    def _find_fields(self, document: object) -> list[Field]:
        path, where = self.signal.field, self.signal.where
        fields = list(islice(find_fields(document, path, where), MAX_BATCH_SIZE + 1))
        if len(fields) > MAX_BATCH_SIZE:
            raise PayloadError("too_large", f"the payload is over the limit of {MAX_BATCH_SIZE:,} readings")
        if fields:
            return fields
        if where and any(find_fields(document, path, {})):
            raise PayloadError("other_device", "the payload does not meet `where`")
        raise PayloadError(
            "no_field", f"`field` is not in the payload, which has {format_field_paths(document)}"
        )

    def _find_time_field(self, document: object, field: Field) -> tuple[object, bool]:
        """Return the raw timestamp for `field`, and whether it is that field's own or the whole message's.

        Each * in `time_field` stands for the key that the corresponding * in `field` matched.
        A `time_field` with no * is first looked up in the list element that holds `field`.
        """
        if not (path := self.signal.time_field):
            return None, False
        indices = [index for index, key in enumerate(self.signal.field) if key.endswith("*")]
        if indices and any(key.endswith("*") for key in path):
            matched_keys = (field.keys[index] for index in indices)
            path = [next(matched_keys, key) if key.endswith("*") else key for key in path]
            return _get_value(document, path), True
        for index in reversed(indices):
            is_list_element = isinstance(field.parents[index], list) and index + 1 < len(field.parents)
            if is_list_element and (value := _get_value(field.parents[index + 1], path)) is not None:
                return value, True
        return _get_value(document, path), False

    def _read_value(self, document: object, field: Field) -> tuple[float, bool]:
        """Return the value of `field`, and whether it has a unit of temperature."""
        if isinstance(field.value, list | dict):
            raise PayloadError("no_field", f"set `field` to one of {format_field_paths(document)}")
        unit = get_field_unit(field, self.signal) or (
            "C" if self.is_target or self.signal.is_temperature else None
        )
        if math.isnan(value := parse_value(field.value, unit, self.signal.scale)):
            raise PayloadError("not_a_number", "the device says that it has no value")
        return value, bool(unit or parse_temperature_unit(split_unit(str(field.value))[1]))

    def _read_timestamp(
        self, document: object, text: object, arrived: ClockReading, *, is_required: bool
    ) -> int | None:
        timestamp = parse_timestamp(text, self._timezone, near=self._last_timestamp or arrived.wall)
        if timestamp is None and is_required:
            paths = format_field_paths(document)
            error_message = f"`time_field` gives no ISO 8601 or epoch time; the payload has {paths}"
            raise PayloadError("no_time", error_message)
        return timestamp


def _get_value(document: object, path: list[str]) -> object:
    field = next(find_fields(document, path, {}), None)
    return field.value if field else None


def _identify_device(topic: str, field: Field, *, is_one_of_several: bool) -> str:
    """Return the ids nearest to `field`, or else the topic, with the field's path if that is ambiguous."""
    for parent in reversed(field.parents):
        for keys in _IDENTITY_KEYS if isinstance(parent, dict) else ():
            if all(isinstance(get_children(parent).get(key), str) for key in keys):
                return ", ".join(f"{key} {get_children(parent)[key]}" for key in keys)[
                    :MAX_DEVICE_NAME_LENGTH
                ]
    name = match[1] if (match := _TASMOTA_TOPIC.fullmatch(topic)) else topic
    return " ".join([name, *field.keys[:-1]] if is_one_of_several else [name])[-MAX_DEVICE_NAME_LENGTH:]


def _get_payload_timezone(signal: Signal, default: tzinfo) -> tzinfo:
    if signal.timezone:
        return find_timezone(signal.timezone)
    return UTC if "utc" in "".join(signal.time_field[-1:]).lower() else default
