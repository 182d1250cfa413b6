"""Parsing a plan: a list of points, Home Assistant's forecast, or Open-Meteo's answer."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from itertools import chain, islice, pairwise

from svr_online.config.zone_settings import Signal
from svr_online.service.mqtt.field_values import get_field_unit, parse_timestamp, parse_value
from svr_online.service.mqtt.fields import Field, find_fields, get_children
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.signals.numbers import parse_temperature_unit

_TIME_KEYS = ("time", "datetime")
_VALUE_KEYS = ("value", "temperature", "temperature_2m")
_MAX_COLUMNS = 50
_MAX_FORECAST_STEP_SECONDS = 6 * 3600  # in Home Assistant's longer steps, `temperature` is the highest

type Columns = Mapping[str, list[object]]


def parse_plan(
    document: object, signal: Signal, default_timezone: tzinfo, now: float
) -> list[tuple[float, float]] | None:
    """Return (timestamp, value) pairs, or None if the signal's field has no plan. Raises `PayloadError`.

    The field is the plan, an object that contains it, or one of the plan's columns.
    """
    plan_field = next(find_fields(document, signal.field, signal.where), None)
    if plan_field and not isinstance(plan_field.value, list | dict):
        return None
    if plan_field and plan_field.value == []:
        return []
    for path, value_keys in ((signal.field, _VALUE_KEYS), (signal.field[:-1], signal.field[-1:])):
        for field in (
            candidate
            for match in find_fields(document, path, signal.where)
            for candidate in _unwrap_containers(match)
        ):
            columns = _build_columns(field.value)
            time_key = next((key for key in _TIME_KEYS if key in columns), None)
            if time_key and (key := next((key for key in value_keys if key in columns), None)):
                timestamps = _parse_timestamps(
                    columns[time_key], _get_plan_timezone(field, default_timezone), now
                )
                if time_key == "datetime" and key == "temperature":
                    _check_hourly(timestamps)
                return _build_points(timestamps, field.create_child(key, columns[key]), columns[key], signal)
    if plan_field and isinstance(plan_field.value, list):
        raise PayloadError("unreadable", 'a plan is a list of {"time": ..., "value": ...}')
    return None


def _unwrap_containers(field: Field) -> Iterator[Field]:
    """Yield `field`, and the descendants in which Open-Meteo and Home Assistant nest their plans."""
    yield field
    if isinstance(field.value, dict):
        for key, child in field.value.items():
            if key in ("hourly", "forecast") or len(field.value) == 1:
                yield from _unwrap_containers(field.create_child(key, child))


def _build_columns(node: object) -> Columns:
    if isinstance(node, list) and node:
        points = [get_children(point) for point in node]
        return {
            key: [point.get(key) for point in points]
            for key in islice(dict.fromkeys(chain(*points)), _MAX_COLUMNS)
        }
    return {key: column for key, column in get_children(node).items() if isinstance(column, list)}


def _get_plan_timezone(field: Field, default_timezone: tzinfo) -> tzinfo:
    """Return the offset that Open-Meteo declares in an ancestor of `field`, or `default_timezone`."""
    for parent in field.parents:
        with suppress(ValueError, OverflowError):
            return timezone(timedelta(seconds=int(str(get_children(parent).get("utc_offset_seconds")))))
    return default_timezone


def _parse_timestamps(texts: list[object], default_timezone: tzinfo, now: float) -> list[int]:
    timestamps: list[int] = []
    for text in texts:
        if (
            timestamp := parse_timestamp(text, default_timezone, near=timestamps[-1] if timestamps else now)
        ) is None:
            raise PayloadError("unreadable", "each point of a plan needs an ISO 8601 or epoch time")
        timestamps.append(timestamp)
    return timestamps


def _check_hourly(timestamps: list[int]) -> None:
    if (
        min((after - before for before, after in pairwise(timestamps)), default=0)
        > _MAX_FORECAST_STEP_SECONDS
    ):
        raise PayloadError("unreadable", "a daily forecast gives the highs; send the one of `type: hourly`")


def _build_points(
    timestamps: list[int], field: Field, raw_values: list[object], signal: Signal
) -> list[tuple[float, float]]:
    if len(timestamps) != len(raw_values):
        raise PayloadError("unreadable", "the plan does not have as many values as times")
    # A Home Assistant weather entity declares its unit beside its forecast.
    declared_units = [str(get_children(parent).get(f"{field.keys[-1]}_unit")) for parent in field.parents]
    unit = parse_temperature_unit(*declared_units) or get_field_unit(field, signal)
    values = [parse_value(raw_value, unit, signal.scale) for raw_value in raw_values]
    return [
        (timestamp, value)
        for timestamp, value in zip(timestamps, values, strict=True)
        if not math.isnan(value)
    ]
