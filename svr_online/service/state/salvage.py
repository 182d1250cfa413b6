"""Recovery of the intact rows of a corrupt state file."""

import json
import sqlite3
from contextlib import suppress
from pathlib import Path

from svr_online import codec
from svr_online.service.state.samples import SampleLayout, unpack_sample
from svr_online.service.state.sqlite_pages import Row, Value, read_rows


def salvage_rows(corrupt_path: Path, database: sqlite3.Connection) -> None:
    """Copy every intact row of `corrupt_path` into `database`, whose tables must exist and be empty."""
    with database:
        for row in read_rows(corrupt_path):
            with suppress(ValueError, TypeError):
                table, values = _classify_row(row)
                database.execute(
                    f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(values))})", values
                )
        database.create_function("is_readable", 2, _is_readable)
        database.execute(
            "DELETE FROM samples"
            " WHERE NOT is_readable(sample, (SELECT layout FROM layouts WHERE id = samples.layout))"
        )


def _is_readable(sample: bytes, layout: str) -> bool:
    try:
        unpack_sample(sample, SampleLayout.parse_json(layout))
    except ValueError, TypeError:
        return False
    return True


def _classify_row(row: Row) -> tuple[str, tuple[Value, ...]]:
    """Return the table and values of `row`. The value types identify the table, so they must be unique."""
    match row.rowid, *row.values:
        case None, str(), int(), int(), bytes():
            return "samples", row.values
        case (int(layout_id), None, str(layout)) | (None, str(layout), int(layout_id)):
            SampleLayout.parse_json(layout)  # other indexes have entries of the same types
            return "layouts", (layout_id, layout)
        case int(), str(), int(), bytes(snapshot) if codec.is_intact(snapshot):
            return "checkpoints", row.values
        case int(), str(), bytes(snapshot) if codec.is_intact(snapshot):
            return "latest", row.values
        case None, str(), int(), bytes():
            return "forecasts", row.values
        case int(), str(), int(), int(), str(record):
            json.loads(record)
            return "alerts", row.values
        case int(), str(), str(record):
            json.loads(record)
            return "records", row.values
    raise ValueError("row is corrupt or is an index entry")
