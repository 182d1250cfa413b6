"""Export of a zone's stored samples as a CSV log, and of its alerts as a frost record."""

import csv
import math
from collections.abc import Mapping
from datetime import tzinfo
from typing import TextIO

from svr_online.alerts.alert import Kind, Level
from svr_online.alerts.episodes import Episode
from svr_online.alerts.milestones import MilestoneType
from svr_online.service.state.store import Store
from svr_online.service.state.stored_history import load_episodes
from svr_online.signals.grid import MAX_TIMESTAMP
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import Unit, from_celsius

ALERT_COLUMNS = (
    *("began", "ended", "kind", "level", "signal", "cause", "warned", "reached", "acknowledged"),
    *("minutes_critical", "limit", "extreme", "extreme_time", "unit"),
)


def export_csv(store: Store, zone: str, columns: Mapping[str, str], timezone: tzinfo, file: TextIO) -> None:
    """Write the samples of `zone` to `file`, with a column for every signal that the zone has ever had.

    `columns` maps signal names to column headers. The target's cell is empty where its value was carried
    forward, so that a replay does not score against it.
    """
    names = list(dict.fromkeys(name for stored in store.load_samples(zone) for name in stored.layout.signals))
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["time", *(_escape_formula(columns.get(name, name)) for name in names)])
    for layout, sample, _ in store.load_samples(zone):
        target = sample.target if sample.measured else math.nan
        values = dict(zip(layout.signals, (target, *sample.inputs), strict=True))
        cells = (values.get(name, math.nan) for name in names)
        formatted_time = format_iso_timestamp(sample.time, timezone)
        writer.writerow([formatted_time, *("" if math.isnan(cell) else cell for cell in cells)])


def export_alerts_csv(store: Store, zone: str, timezone: tzinfo, unit: Unit, file: TextIO) -> None:
    """Write a row for each stored episode of `zone` to `file`, with temperatures in `unit`."""
    writer = csv.DictWriter(file, ALERT_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for episode in load_episodes(store, zone, (), 0, MAX_TIMESTAMP):
        writer.writerow(_build_alert_row(episode, timezone, unit))


def _build_alert_row(episode: Episode, timezone: tzinfo, unit: Unit) -> dict[str, object]:
    alert, intervals = episode.peak_event.alert, episode.level_intervals
    row: dict[str, object] = {"kind": alert.kind, "level": alert.level, "cause": alert.cause}
    row["signal"] = _escape_formula(alert.signal)
    timestamps = {
        "began": episode.start_timestamp,
        "ended": episode.end_timestamp,
        "warned": episode.warning_timestamp,
        "reached": episode.limit_timestamp,
        "acknowledged": min(episode.acknowledgement_timestamps, default=None),
    }
    has_ended = episode.end_timestamp is not None  # until then, the stored duration and extreme are partial
    if has_ended and alert.level is Level.CRITICAL:
        seconds = sum(end - start for start, end, level in intervals if end and level is Level.CRITICAL)
        row["minutes_critical"] = round(seconds / 60)
    if alert.kind is Kind.TOO_HUMID:
        row |= {"limit": alert.limit, "unit": "%"}
    elif alert.limit is not None:
        row |= {"limit": round(from_celsius(alert.limit, unit), 2), "unit": unit}
    for milestone in episode.timeline:
        if has_ended and milestone.type in (MilestoneType.LOWEST, MilestoneType.HIGHEST):
            row |= {"extreme": round(from_celsius(milestone.temperature, unit), 2), "unit": unit}
            row["signal"] = _escape_formula(milestone.thermometer or alert.signal)
            timestamps["extreme_time"] = milestone.time
    return row | {
        name: format_iso_timestamp(timestamp, timezone) for name, timestamp in timestamps.items() if timestamp
    }


def _escape_formula(name: str) -> str:
    """Prefix `name` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
