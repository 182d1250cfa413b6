"""Thread-safe reads and writes of the persistent state of all zones."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from sqlite3 import Connection
from typing import Any

from svr_online import codec
from svr_online.service.state import sample_rows
from svr_online.service.state.database import Database
from svr_online.service.state.file import CorruptionError, detect_corruption
from svr_online.service.state.samples import StoredSample

type AlertRecord = tuple[int, dict[str, Any]]
"""An alert event's timestamp and its JSON-serialisable fields."""


class Store(Database):
    """The state file: each zone's samples, snapshots and alert events, and named JSON records.

    Samples have sequence numbers, so that a clock jump neither reorders nor expires them.
    """

    def list_zones(self) -> list[str]:
        query = "SELECT DISTINCT zone FROM samples"
        return self._run_read(lambda database: [name for (name,) in database.execute(query)], [])

    def get_last_number(self, zone: str) -> int:
        return self._run_read(partial(sample_rows.get_last_number, zone=zone), 0)

    def get_number_before(self, zone: str, seconds: int) -> int:
        """Return the number of the last sample before the newest `seconds` of data, or 0."""
        return self._run_read(partial(sample_rows.get_number_before, zone=zone, seconds=seconds), 0)

    def load_snapshot(self, zone: str) -> bytes:
        """Return the encoded zone and clock snapshot that was saved with the last step."""
        return self._query_snapshot("SELECT 0, memory FROM latest WHERE zone = ?", zone)[1]

    def load_checkpoint(self, zone: str) -> tuple[int, bytes]:
        """Return the number of the last learned sample, and the encoded checkpoint."""
        return self._query_snapshot("SELECT number, memory FROM checkpoints WHERE zone = ?", zone)

    def load_samples(self, zone: str, after: int = 0) -> Iterator[StoredSample]:
        for batch in self.load_batches(zone, after):
            yield from batch.values()

    def load_batches(
        self, zone: str, after: int = 0, excluded_signal: str | None = None
    ) -> Iterator[dict[int, StoredSample]]:
        """Yield batches of samples keyed by number, skipping layouts that have `excluded_signal`."""
        empty_batch: dict[int, StoredSample] = {}
        while batch := self._run_read(
            partial(sample_rows.read_batch, zone=zone, after=after, excluded_signal=excluded_signal),
            empty_batch,
        ):
            after = max(batch)
            yield batch

    def load_alerts(self, zone: str, since: int = 0, until: int | None = None) -> list[AlertRecord]:
        """Return the alert events from `since` to `until` inclusive, in insertion order."""
        query = (
            "SELECT time, record FROM alerts"
            " WHERE zone = ? AND time BETWEEN ? AND coalesce(?, time) ORDER BY rowid"
        )
        return self._query_json_rows(query, zone, since, until)

    def load_record(self, name: str) -> Any:
        """Return the JSON value that was saved under `name`, or None."""
        return dict(self._query_json_rows("SELECT name, record FROM records WHERE name = ?", name)).get(name)

    def save_records(self, records: Mapping[str, object]) -> None:
        """Save `records` atomically. An unchanged value is not written."""
        query = (
            "INSERT INTO records VALUES (?, ?) ON CONFLICT (name)"
            " DO UPDATE SET record = excluded.record WHERE record != excluded.record"
        )
        rows = [(name, _serialise_json(value)) for name, value in records.items()]
        self._run_write(lambda database: database.executemany(query, rows))

    def save_zone(
        self,
        zone: str,
        samples: Iterable[StoredSample],
        snapshot: bytes,
        checkpoint: bytes | None,
        retention_seconds: int,
        *,
        alerts: Iterable[AlertRecord] = (),
    ) -> None:
        """Save the arguments atomically. With a `checkpoint`, data older than `retention_seconds` expires."""
        samples, events = (
            list(samples),
            [(timestamp, _serialise_json(record)) for timestamp, record in alerts],
        )

        def operation(database: Connection) -> None:
            number = sample_rows.append_samples(database, zone, samples)
            database.execute(
                "INSERT INTO latest VALUES (?, ?) ON CONFLICT (zone) DO UPDATE SET memory = excluded.memory",
                (zone, snapshot),
            )
            database.executemany(
                "INSERT INTO alerts VALUES (?, ?, ?, ?)", [(zone, number, *event) for event in events]
            )
            if checkpoint:
                sample_rows.delete_expired_rows(database, zone, retention_seconds)
                # SQLite would make two copies of a bound parameter.
                query = "REPLACE INTO checkpoints VALUES (?, ?, zeroblob(?))"
                row_id = database.execute(query, (zone, number, len(checkpoint))).lastrowid
                with database.blobopen("checkpoints", "memory", row_id or 0) as blob:
                    blob.write(checkpoint)

        self._run_write(operation)

    def save_alerts(self, alerts: Iterable[tuple[str, AlertRecord]]) -> None:
        """Save (zone, record) pairs that belong to no step, with the number of each zone's last sample."""
        rows = [(zone, timestamp, _serialise_json(record)) for zone, (timestamp, record) in alerts]

        def operation(database: Connection) -> None:
            for zone, *event in rows:
                number = sample_rows.get_last_number(database, zone)
                database.execute("INSERT INTO alerts VALUES (?, ?, ?, ?)", (zone, number, *event))

        self._run_write(operation)

    def replace_samples(self, zone: str, samples: list[StoredSample]) -> None:
        """Replace all samples of `zone`, and delete the checkpoint that this invalidates."""

        def operation(database: Connection) -> None:
            previous_last_number = sample_rows.get_last_number(database, zone)
            for table in ("samples", "forecasts", "checkpoints"):
                database.execute(f"DELETE FROM {table} WHERE zone = ?", (zone,))
            # Renumber the alert events, so that their age relative to the newest sample is unchanged.
            number_offset = sample_rows.append_samples(database, zone, samples) - previous_last_number
            database.execute("UPDATE alerts SET number = number + ? WHERE zone = ?", (number_offset, zone))

        self._run_write(operation)

    def update_samples(self, zone: str, samples: Mapping[int, StoredSample]) -> None:
        """Replace the samples with these numbers, and delete the checkpoint that this invalidates."""

        def operation(database: Connection) -> None:
            database.execute("DELETE FROM checkpoints WHERE zone = ?", (zone,))
            for number, stored in samples.items():
                sample_rows.write_sample(database, zone, number, stored)

        self._run_write(operation)

    def _query_json_rows(self, query: str, *parameters: object) -> list[tuple[Any, Any]]:
        """Run `query`, which selects a key and JSON text, and return the rows with the JSON parsed."""

        def operation(database: Connection) -> list[tuple[Any, Any]]:
            rows = database.execute(query, parameters).fetchall()
            with detect_corruption():
                return [(key, json.loads(text)) for key, text in rows]

        return self._run_read(operation, [])

    def _query_snapshot(self, query: str, zone: str) -> tuple[int, bytes]:
        def operation(database: Connection) -> tuple[int, bytes]:
            row: tuple[int, bytes] | None = database.execute(query, (zone,)).fetchone()
            if row and not codec.is_intact(row[1]):
                raise CorruptionError
            return row or (0, b"")

        return self._run_read(operation, (0, b""))


def _serialise_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
