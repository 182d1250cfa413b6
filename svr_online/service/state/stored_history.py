"""A zone's stored history: selected points of each forecast, and the alert events."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from svr_online.alerts.active import build_alert_from_fields
from svr_online.alerts.alert import Alert, AlertEvent, Change, Level
from svr_online.alerts.episodes import Episode, build_episodes
from svr_online.forecast.distribution import Forecast
from svr_online.forecast.horizons import Horizons
from svr_online.sample import Sample
from svr_online.service.state.store import AlertRecord, Store

SHORT_LEAD_SECONDS = (900, 3600)
_POINT = struct.Struct("<i3f")  # lead seconds, forecast, lower bound, upper bound

type ForecastPoint = tuple[float, float, float]


class HistoryWindow(NamedTuple):
    """The samples and forecasts of a zone within a time range."""

    timestamps: Sequence[int]
    """Every step's timestamp, from the range's start or the first sample, whichever is later."""
    samples: dict[int, Sample]
    """Keyed by timestamp."""
    inputs: dict[int, Sequence[float]]
    """The results of `reduce_inputs`, keyed by timestamp."""
    forecasts: dict[tuple[int, int], ForecastPoint]
    """Keyed by target timestamp and lead seconds."""


def get_stored_leads(horizons: Horizons) -> list[int]:
    """Return the lead times, in steps, at which forecasts are stored."""
    return sorted({horizons.n, *(min(horizons.steps(seconds), horizons.n) for seconds in SHORT_LEAD_SECONDS)})


def pack_forecast(forecast: Forecast | None, horizons: Horizons) -> bytes:
    if forecast is None:
        return b""
    curves = forecast.values, forecast.lower, forecast.upper
    return b"".join(
        _POINT.pack(lead * horizons.step, *(curve[lead - 1] for curve in curves))
        for lead in get_stored_leads(horizons)
        if forecast.ready[lead - 1]
    )


def build_alert_record(event: AlertEvent) -> AlertRecord:
    fields = {"change": event.change, "before": event.before, "temperature": event.temperature}
    return event.time, fields | {"alert": event.alert._asdict()}


def load_last_timestamp(store: Store, zone: str) -> int:
    """Return the timestamp of the last stored sample of `zone`, or 0 if it has none."""
    return next(
        (stored.sample.time for stored in store.load_samples(zone, after=store.get_last_number(zone) - 1)), 0
    )


def load_window(
    store: Store,
    zone: str,
    horizons: Horizons,
    now: int,
    duration_seconds: int,
    offset_seconds: int,
    reduce_inputs: Callable[[dict[str, float]], Sequence[float]],
) -> HistoryWindow:
    """Load the window of `duration_seconds` that ends `offset_seconds` before `now`.

    `reduce_inputs` takes a sample's values by signal name, and returns the few that are kept in memory.
    """
    step = horizons.step
    end = (now - offset_seconds) // step * step
    start = end - duration_seconds // step * step
    stored_samples = store.load_samples(
        zone, after=store.get_number_before(zone, offset_seconds + duration_seconds + (horizons.n + 2) * step)
    )
    samples, inputs, forecasts = {}, {}, {}
    # After a backward clock jump, later samples overwrite earlier ones with the same timestamp.
    for layout, sample, packed_forecast in takewhile(
        lambda stored: not offset_seconds or stored.sample.time <= end, stored_samples
    ):
        timestamp = sample.time + -sample.time % step  # the sample's step may differ
        if not math.isnan(sample.target) and (sample.measured or timestamp not in samples):
            samples[timestamp] = sample._replace(inputs=(), step_means=(), planned=())
        inputs[timestamp] = reduce_inputs(
            dict(zip(layout.signals, (sample.target, *sample.inputs), strict=True))
        )
        for lead_seconds, value, lower, upper in _POINT.iter_unpack(packed_forecast):
            forecasts[timestamp + lead_seconds, lead_seconds] = value, lower, upper
    return HistoryWindow(
        range(max(start, min(samples, default=end + step)), end + 1, step), samples, inputs, forecasts
    )


def load_episodes(
    store: Store, zone: str, active_alerts: Sequence[Alert], start: int, end: int
) -> list[Episode]:
    """Return the episodes that were active at any time from `start` to `end` (Unix seconds)."""
    stored_alerts = (event.alert for event in _load_events(store, zone, start))
    earliest_start = min((alert.began for alert in (*stored_alerts, *active_alerts)), default=start)
    candidates = build_episodes(_load_events(store, zone, min(earliest_start, start)), active_alerts)
    return [
        episode
        for episode in candidates
        if episode.start_timestamp <= end
        and (episode.end_timestamp is None or episode.end_timestamp >= start)
    ]


def _load_events(store: Store, zone: str, since: int) -> Iterator[AlertEvent]:
    for timestamp, record in store.load_alerts(zone, since):
        previous_level = Level(record["before"]) if record["before"] else None
        alert = build_alert_from_fields(record["alert"])
        yield AlertEvent(
            timestamp, Change(record["change"]), alert, previous_level, record["temperature"], ()
        )
