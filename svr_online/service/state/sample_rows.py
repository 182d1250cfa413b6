"""SQL queries on a zone's numbered samples, and on the rows that expire with them."""

import json
from collections.abc import Iterable
from contextlib import closing
from sqlite3 import Connection

from svr_online.service.state.file import detect_corruption
from svr_online.service.state.samples import SampleLayout, StoredSample, pack_sample, unpack_sample

SAMPLES_PER_READ = 100  # bounds memory use, and lets other zones write between batches
FORECAST_RETENTION_SECONDS = 8 * 86400  # the live page's week, plus the maximum horizon


def get_last_number(database: Connection, zone: str) -> int:
    rows = database.execute(
        "SELECT max(number) FROM samples WHERE zone = :zone"
        " UNION SELECT number FROM checkpoints WHERE zone = :zone",
        {"zone": zone},
    )
    return max((number or 0 for (number,) in rows), default=0)


def get_number_before(database: Connection, zone: str, seconds: int) -> int:
    """Return the number of the last sample before the newest `seconds` of data, or 0.

    Durations are sums of steps and not differences of timestamps, because the clock may have been wrong.
    """
    steps = {layout_id: layout.step for layout_id, layout in _load_layouts(database).items()}
    query = "SELECT number, layout FROM samples WHERE zone = ? ORDER BY number DESC"
    with closing(database.execute(query, (zone,))) as rows:
        for number, layout_id in rows:
            if seconds <= 0:
                return int(number)
            seconds -= steps.get(layout_id, 0)
    return 0


def _load_layouts(database: Connection) -> dict[int, SampleLayout]:
    rows = database.execute("SELECT id, layout FROM layouts").fetchall()
    with detect_corruption():
        return {layout_id: SampleLayout.parse_json(text) for layout_id, text in rows}


def delete_expired_rows(database: Connection, zone: str, retention_seconds: int) -> None:
    """Delete the samples, alert events and forecasts that are older than their retention."""
    last_expired_number = get_number_before(database, zone, retention_seconds)
    last_expired_forecast_number = max(
        last_expired_number, get_number_before(database, zone, FORECAST_RETENTION_SECONDS)
    )
    for table, number in (
        ("samples", last_expired_number),
        ("alerts", last_expired_number or -1),  # an event before the first sample has the number 0
        ("forecasts", last_expired_forecast_number),
    ):
        database.execute(f"DELETE FROM {table} WHERE zone = ? AND number <= ?", (zone, number))


def read_batch(
    database: Connection, zone: str, after: int, excluded_signal: str | None
) -> dict[int, StoredSample]:
    """Return one batch of samples after number `after`, skipping layouts that have `excluded_signal`."""
    layouts = {
        layout_id: layout
        for layout_id, layout in _load_layouts(database).items()
        if excluded_signal not in layout.signals
    }
    rows = database.execute(
        "SELECT number, layout, sample, forecast FROM samples LEFT JOIN forecasts USING (zone, number)"
        f" WHERE zone = ? AND number > ? AND layout IN ({','.join(map(str, layouts))})"
        " ORDER BY number LIMIT ?",
        (zone, after, SAMPLES_PER_READ),
    ).fetchall()
    with detect_corruption():
        return {
            number: StoredSample(layouts[layout_id], unpack_sample(blob, layouts[layout_id]), forecast or b"")
            for number, layout_id, blob, forecast in rows
        }


def write_sample(database: Connection, zone: str, number: int, stored: StoredSample) -> None:
    layout_json = json.dumps(stored.layout)
    database.execute("INSERT OR IGNORE INTO layouts (layout) VALUES (?)", (layout_json,))
    database.execute(
        "REPLACE INTO samples SELECT ?, ?, id, ? FROM layouts WHERE layout = ?",
        (zone, number, pack_sample(stored.sample), layout_json),
    )
    if stored.forecast:
        database.execute("REPLACE INTO forecasts VALUES (?, ?, ?)", (zone, number, stored.forecast))


def append_samples(database: Connection, zone: str, samples: Iterable[StoredSample]) -> int:
    """Append `samples`, and return the number of the zone's last sample."""
    number = get_last_number(database, zone)
    for stored in samples:
        number += 1
        write_sample(database, zone, number, stored)
    return number
