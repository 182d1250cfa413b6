"""Recovery from a corrupt, truncated or deleted state file."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from svr_online import codec
from svr_online.errors import UserError
from svr_online.sample import Sample
from svr_online.service.state import file
from svr_online.service.state.samples import SampleLayout, StoredSample
from svr_online.service.state.sqlite_pages import PAGE_SIZE, read_rows
from svr_online.service.state.store import Store
from tests.service.house import build_zone_config
from tests.support.daemon import run_daemon_thread, write_config

YEAR = 365 * 86400
ZONES = ("east", "west")
SAMPLES_PER_ZONE = 1100
LAYOUT = SampleLayout(300, ("air", "heater", "outside"), (), ())
SNAPSHOT = codec.encode_snapshot({"alert": "critical"})
CHECKPOINT = codec.encode_snapshot({"model": random.Random(1).randbytes(9000).hex()})


def build_samples(start, stop):
    return [
        StoredSample(LAYOUT, Sample(300 * index, index / 7, [1.0, -index], [0.5, -index], planned=[]))
        for index in range(start, stop)
    ]


ALL_SAMPLES = build_samples(0, 2 * SAMPLES_PER_ZONE)


def populate_store(store):
    for start in range(0, SAMPLES_PER_ZONE, 100):
        for zone in ZONES:
            store.save_zone(zone, build_samples(start, start + 100), SNAPSHOT, CHECKPOINT, YEAR)


def compute_readable_fraction(store, sample_count=SAMPLES_PER_ZONE):
    """Return the fraction of the samples that is readable, and assert that those are correct and ordered."""
    readable_count = 0
    for zone in ZONES:
        loaded_samples = list(store.load_samples(zone))
        timestamps = {stored.sample.time for stored in loaded_samples}
        assert loaded_samples == [
            stored for stored in ALL_SAMPLES[:sample_count] if stored.sample.time in timestamps
        ]
        readable_count += len(loaded_samples)
    return readable_count / (sample_count * len(ZONES))


def overwrite_bytes(path, offset, data):
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)


@pytest.fixture
def populated_path(state_path):
    with closing(Store(state_path)) as store:
        populate_store(store)
        assert store.warnings == []
    return state_path


@pytest.mark.parametrize("is_checked", [True, False], ids=["small", "too large to check"])
def test_any_zeroed_page_preserves_97_percent_of_samples(populated_path, tmp_path, monkeypatch, is_checked):
    if not is_checked:
        monkeypatch.setattr(file, "MAX_CHECKED_BYTES", 0)
    for offset in range(0, populated_path.stat().st_size, PAGE_SIZE):
        if offset > 16 * PAGE_SIZE and offset % (7 * PAGE_SIZE):
            continue  # the first pages cover every page type, and the rest are similar
        path = shutil.copy(populated_path, tmp_path / f"{offset}.db")
        overwrite_bytes(path, offset, bytes(PAGE_SIZE))
        with closing(Store(path)) as store:
            for zone in ZONES:
                store.save_zone(
                    zone, build_samples(SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 1), SNAPSHOT, None, YEAR
                )
            readable_fraction = compute_readable_fraction(store, SAMPLES_PER_ZONE + 1)
            is_complete = readable_fraction == 1 and all(
                store.load_checkpoint(zone)[1] == CHECKPOINT for zone in ZONES
            )
            assert readable_fraction >= 0.97
            assert is_complete or "was damaged" in store.warnings[0]
            assert not store.error_message


def test_repair_preserves_every_table(populated_path):
    step, events = (
        build_samples(SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 1)[0]._replace(forecast=b"curve"),
        [(9, {"n": 1}), (5, {"n": 2})],
    )
    with closing(Store(populated_path)) as store:
        store.save_zone("east", [step], SNAPSHOT, None, YEAR, alerts=events)
        store.save_records({"outbox": ["x" * 9000]})
    overwrite_bytes(populated_path, 0, bytes(PAGE_SIZE))
    with closing(Store(populated_path)) as store:
        assert list(store.load_samples("east", after=SAMPLES_PER_ZONE)) == [step]
        assert (store.load_snapshot("east"), store.load_checkpoint("east")) == (
            SNAPSHOT,
            (SAMPLES_PER_ZONE, CHECKPOINT),
        )
        assert (store.load_alerts("east"), store.load_record("outbox")) == (events, ["x" * 9000])


def test_corrupt_format_1_file_loses_at_most_one_page(tmp_path):
    data = Path(__file__).with_name("format-1.sqlite").read_bytes()
    for offset in range(0, len(data), PAGE_SIZE):
        path = tmp_path / f"{offset}.db"
        path.write_bytes(data[:offset] + bytes(PAGE_SIZE) + data[offset + PAGE_SIZE :])
        with closing(Store(path)) as store:
            sample_count = sum(len(list(store.load_samples(zone))) for zone in store.list_zones())
        assert sample_count >= 300 - 80


def test_random_corruption_does_not_prevent_saving(populated_path, tmp_path):
    rng = random.Random(2)
    for case in range(6):
        path = shutil.copy(populated_path, tmp_path / f"{case}.db")
        for _ in range(3):
            overwrite_bytes(path, rng.randrange(PAGE_SIZE, path.stat().st_size), rng.randbytes(200))
        with closing(Store(path)) as store:
            assert compute_readable_fraction(store) > 0.9
            store.save_zone(
                "east", build_samples(SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 1), SNAPSHOT, CHECKPOINT, YEAR
            )
            assert list(store.load_samples("east"))[-1:] == build_samples(
                SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 1
            )


def test_page_reader_returns_the_inserted_rows(tmp_path):
    rng, path = random.Random(3), tmp_path / "any.db"
    rows = {
        (rng.randrange(-(2**63), 2**63) >> rng.randrange(64), "é" * length, rng.randbytes(length * 37))
        for length in range(300)
    }
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;"
            "CREATE TABLE a (x, y, z); CREATE TABLE b (x, y, z, PRIMARY KEY (x, y)) WITHOUT ROWID"
        )
        for table in "ab":
            with database:
                database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", sorted(rows))
        parsed_rows = list(read_rows(path))
    assert (
        {row.values for row in parsed_rows if row.rowid}
        == {row.values for row in parsed_rows if not row.rowid}
        == rows
    )


def test_corruption_while_open_preserves_wal_and_current_step(populated_path):
    with closing(Store(populated_path)) as store:
        for zone in ZONES:
            store.save_zone(
                zone, build_samples(SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 300), SNAPSHOT, None, YEAR
            )
        overwrite_bytes(populated_path, 0, bytes(PAGE_SIZE))
        overwrite_bytes(
            populated_path, populated_path.stat().st_size // PAGE_SIZE // 2 * PAGE_SIZE, bytes(PAGE_SIZE)
        )
        store._connection.execute("PRAGMA shrink_memory")
        for zone in ZONES:
            store.save_zone(
                zone,
                build_samples(SAMPLES_PER_ZONE + 300, SAMPLES_PER_ZONE + 301),
                SNAPSHOT,
                CHECKPOINT,
                YEAR,
            )
        assert "was damaged" in store.warnings[0]
    with closing(Store(populated_path)) as store:
        assert compute_readable_fraction(store, SAMPLES_PER_ZONE + 301) >= 0.97
        assert store.warnings == []


@pytest.mark.parametrize("deleted_kind", ["file", "directory"])
def test_file_deleted_while_open_is_recreated_complete(tmp_path, deleted_kind):
    path = tmp_path / "directory" / "state.db"
    with closing(Store(path)) as store:
        populate_store(store)
        path.unlink() if deleted_kind == "file" else shutil.rmtree(path.parent)
        store.save_zone("east", [], SNAPSHOT, None, YEAR)
        assert "was deleted" in store.warnings[0]
        with pytest.raises(UserError, match="in use"):
            Store(path)
    with closing(Store(path)) as store:
        assert compute_readable_fraction(store) == 1
        assert store.load_checkpoint("west") == (SAMPLES_PER_ZONE, CHECKPOINT)


def test_file_truncated_while_open_is_recreated(populated_path):
    with closing(Store(populated_path)) as store:
        populated_path.write_bytes(b"")
        store.save_zone("east", build_samples(SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 1), SNAPSHOT, None, YEAR)
        assert "was emptied" in store.warnings[0]
    with closing(Store(populated_path)) as store:
        assert list(store.load_samples("east"))[-1:] == build_samples(SAMPLES_PER_ZONE, SAMPLES_PER_ZONE + 1)


@pytest.mark.parametrize(
    ("destroy_file", "expected_word"), [(Path.unlink, "missing"), (lambda p: p.write_text(""), "emptied")]
)
def test_file_lost_between_runs_is_reported_once(populated_path, destroy_file, expected_word):
    destroy_file(populated_path)
    with closing(Store(populated_path)) as store:
        assert expected_word in store.warnings[0]
        populate_store(store)
    with closing(Store(populated_path)) as store:
        assert (store.warnings, compute_readable_fraction(store)) == ([], 1)


def test_read_only_store_salvages_without_modifying_file(populated_path):
    overwrite_bytes(populated_path, 0, bytes(PAGE_SIZE))
    original_bytes = populated_path.read_bytes()
    with closing(Store(populated_path, read_only=True)) as store:
        assert compute_readable_fraction(store) == 1
        assert "is damaged" in store.warnings[0]
    assert populated_path.read_bytes() == original_bytes


@pytest.mark.parametrize("rename_count", range(4))
def test_power_failure_during_repair_loses_no_samples(populated_path, monkeypatch, rename_count):
    rename, remaining_renames = Path.rename, iter(range(rename_count))

    def rename_until_power_failure(path, target):
        if next(remaining_renames, None) is None:
            raise OSError(5, "Input/output error")
        return rename(path, target)

    overwrite_bytes(populated_path, 0, bytes(PAGE_SIZE))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_until_power_failure)
        with closing(Store(populated_path)) as store:
            assert store.error_message
    with closing(Store(populated_path)) as store:
        assert (store.error_message, compute_readable_fraction(store)) == (None, 1)


def test_corruption_is_reported_as_warning_by_healthz_and_api(populated_path, broker, tmp_path):
    overwrite_bytes(populated_path, 0, bytes(PAGE_SIZE))
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": build_zone_config()})) as (_, web):
        status, health = web.get("/healthz")
        assert status == 200
        assert "was damaged" in " ".join(json.loads(health)["warnings"])
        assert "was damaged" in " ".join(json.loads(web.get("/api/zones")[1])["problems"])
