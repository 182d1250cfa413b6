"""Serialisation of a zone's history for the API."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from functools import partial
from typing import Any

import numpy as np

from svr_online.alerts.episodes import Episode
from svr_online.quantity import HUMIDITY
from svr_online.sample import Role
from svr_online.service.state.store import Store
from svr_online.service.state.stored_history import (
    HistoryWindow,
    get_stored_leads,
    load_episodes,
    load_last_timestamp,
    load_window,
)
from svr_online.service.summary import round_for_json
from svr_online.service.zone_status import ZoneStatus
from svr_online.signals.limit_schedule import LimitSchedule
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.times import DAY


def serialise_history(
    store: Store, status: ZoneStatus, duration_seconds: int, offset_seconds: int
) -> dict[str, Any]:
    """Return the history of `duration_seconds` that ends `offset_seconds` ago.

    Each list except `alerts` and those in `limits` has one entry per step.
    """
    settings, horizons, timezone = status.settings, status.settings.horizons, status.timezone
    now = status.time or load_last_timestamp(store, status.name)
    start, end = now - offset_seconds - duration_seconds, now - offset_seconds
    reduce_inputs = partial(_reduce_inputs, settings.thermometers, settings.roles.get(Role.HUMIDITY))
    window = load_window(store, status.name, horizons, now, duration_seconds, offset_seconds, reduce_inputs)
    episodes = load_episodes(store, status.name, status.alerts, start, end)
    has_several = len(settings.thermometers) > 1
    available_inputs = {
        "coldest": has_several,
        "warmest": has_several,
        "humidity": Role.HUMIDITY in settings.roles,
    }
    samples = [window.samples.get(timestamp) for timestamp in window.timestamps]
    return {
        "times": [format_iso_timestamp(timestamp, timezone) for timestamp in window.timestamps],
        "measured": [
            round_for_json(sample.target) if sample and sample.measured else None for sample in samples
        ],
        "held": [bool(sample and not sample.measured) for sample in samples],
        **{
            name: _serialise_input(window, index) if is_available else None
            for index, (name, is_available) in enumerate(available_inputs.items())
        },
        "levels": _compute_levels(window.timestamps, episodes),
        "earlier": [
            _serialise_past_forecasts(window, lead * horizons.step) for lead in get_stored_leads(horizons)
        ],
        "alerts": [episode.to_json(timezone, settings.display_unit) for episode in episodes],
        "limits": {
            "low": _serialise_schedule(settings.limits.low_schedule, start, end + DAY, timezone),
            "high": _serialise_schedule(settings.limits.high_schedule, start, end + DAY, timezone),
        },
    }


def _reduce_inputs(
    thermometers: Sequence[str], humidity: str | None, values: dict[str, float]
) -> tuple[float, float, float]:
    """Return the coldest and the warmest of `thermometers`, and the value of the signal `humidity`."""
    readings = [value for name in thermometers if not math.isnan(value := values.get(name, math.nan))]
    return (
        min(readings, default=math.nan),
        max(readings, default=math.nan),
        float(HUMIDITY.mask_readings(values.get(humidity, math.nan))) if humidity else math.nan,
    )


def _serialise_input(window: HistoryWindow, index: int) -> list[float | None]:
    rows = map(window.inputs.get, window.timestamps)
    return [round_for_json(row[index]) if row else None for row in rows]


def _serialise_schedule(
    schedule: LimitSchedule | None, start: int, end: int, timezone: tzinfo
) -> list[dict[str, object]] | None:
    """Return the corners of the limit's polyline from `start` to `end`, to the minute."""
    if not schedule:
        return None
    timestamps = np.arange(start - start % 60, end + 60, 60)
    values = schedule.get_values(timestamps, timezone)
    corner_indices = np.flatnonzero(~np.isclose(np.diff(values, 2), 0)) + 1
    return [
        {
            "time": format_iso_timestamp(timestamps.item(index), timezone),
            "value": round_for_json(values[index]),
        }
        for index in (0, *corner_indices, -1)
    ]


def _compute_levels(timestamps: Sequence[int], episodes: Iterable[Episode]) -> list[str]:
    """Return the highest alert level at each of `timestamps`."""
    levels = ["ok"] * len(timestamps)
    spans = (span for episode in episodes for span in episode.level_intervals)
    for start, end, level in sorted(spans, key=lambda span: span[2].severity):
        start_index, end_index = (
            bisect_left(timestamps, start),
            len(timestamps) if end is None else bisect_left(timestamps, end),
        )
        levels[start_index:end_index] = [level] * (end_index - start_index)
    return levels


def _serialise_past_forecasts(window: HistoryWindow, lead_seconds: int) -> dict[str, object]:
    points = [window.forecasts.get((timestamp, lead_seconds)) for timestamp in window.timestamps]
    return {"minutes": lead_seconds / 60} | {
        name: [round_for_json(point[column]) if point else None for point in points]
        for column, name in enumerate(("forecast", "lower", "upper"))
    }
