"""The store's contents, retention and schema migration."""

import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online import codec
from svr_online.errors import UserError
from svr_online.priming import merge_history
from svr_online.sample import Sample
from svr_online.service.state import schema
from svr_online.service.state.samples import SampleLayout, StoredSample, pack_sample, unpack_sample
from svr_online.service.state.store import Store

DAY = 86400
FORMAT_1_PATH = Path(__file__).with_name("format-1.sqlite")
SNAPSHOT = codec.encode_snapshot({})


def build_samples(start_day, end_day, step):
    layout = SampleLayout(step, ("air",), (), ())
    timestamps = range(start_day * DAY + step, end_day * DAY + 1, step)
    return [StoredSample(layout, Sample(timestamp, 12.5, [], [], planned=[])) for timestamp in timestamps]


@pytest.fixture
def store(state_path):
    with closing(Store(state_path)) as store:
        yield store


@pytest.mark.parametrize(("old_step", "new_step"), [(300, 3600), (3600, 300)])
def test_retention_is_measured_in_seconds_across_step_changes(store, old_step, new_step):
    store.save_zone("house", build_samples(0, 4, old_step), SNAPSHOT, SNAPSHOT, 4 * DAY)
    store.save_zone("house", build_samples(4, 5, new_step), SNAPSHOT, SNAPSHOT, 4 * DAY)
    assert list(store.load_samples("house")) == build_samples(1, 4, old_step) + build_samples(4, 5, new_step)


@pytest.mark.parametrize("wrong_day", [0, 40_000], ids=["1970", "2079"])
def test_wrong_clock_does_not_expire_samples_early(store, wrong_day):
    samples = build_samples(20_000, 20_002, 3600) + build_samples(wrong_day, wrong_day + 1, 3600)
    store.save_zone("house", samples, SNAPSHOT, SNAPSHOT, 3 * DAY)
    assert list(store.load_samples("house")) == samples


def test_merge_skips_finer_history_within_stored_steps():
    stored, history = build_samples(1, 2, 3600), build_samples(0, 2, 300)
    merged = merge_history(stored, history[0].layout, [entry.sample for entry in history])
    assert merged == build_samples(0, 1, 300) + stored


HUNDREDTHS = st.integers(-40_000, 40_000).map(lambda number: number / 100) | st.just(math.nan)


@given(
    st.lists(HUNDREDTHS, min_size=4, max_size=4) | st.lists(st.floats(), min_size=4, max_size=4), st.data()
)
def test_sample_round_trips_losslessly(planned, data):
    layout = SampleLayout(300, ("air", "a", "b"), ("a", "b"), (0, 3600))
    flags = {name: data.draw(st.booleans()) for name in ("measured", "trusted", "after_jump", "accepted")}
    sample = Sample(300, 1 / 3, [math.nan, 2], [0.1, 2], planned=[planned[:2], planned[2:]], **flags)
    np.testing.assert_array_equal(
        (unpacked := unpack_sample(pack_sample(sample), layout)).planned, sample.planned
    )
    np.testing.assert_equal(unpacked._replace(planned=()), sample._replace(planned=()))


def test_plan_in_hundredths_takes_two_bytes_per_lead():
    unplanned = Sample(300, 12.5, [3.0], [3.0])
    planned = unplanned._replace(planned=[[round(number / 7 - 3, 2) for number in range(35)] + [math.nan]])
    assert len(pack_sample(planned)) - len(pack_sample(unplanned)) == 2 * 36


def test_forecasts_expire_after_eight_days_and_alerts_with_samples(store):
    for day in range(12):
        samples = [stored._replace(forecast=b"curve") for stored in build_samples(day, day + 1, 3600)]
        store.save_zone("house", samples, SNAPSHOT, SNAPSHOT, 10 * DAY, alerts=[(day * DAY, {"day": day})])
    assert [stored.forecast for stored in store.load_samples("house")] == [b""] * 48 + [b"curve"] * 192
    assert [record["day"] for _, record in store.load_alerts("house")] == list(range(2, 12))
    assert store.load_alerts("house", 3 * DAY, 4 * DAY) == [(3 * DAY, {"day": 3}), (4 * DAY, {"day": 4})]
    assert store.load_alerts("shed") == []


def test_prepended_history_expires_no_forecast_or_alert_event(store):
    recent_samples = [stored._replace(forecast=b"curve") for stored in build_samples(9, 10, 3600)]
    store.save_zone("house", recent_samples, SNAPSHOT, None, DAY, alerts=[(10 * DAY, {})])
    store.replace_samples("house", build_samples(0, 9, 3600) + recent_samples)
    store.save_zone("house", [], SNAPSHOT, SNAPSHOT, DAY)
    assert (list(store.load_samples("house")), store.load_alerts("house")) == (
        recent_samples,
        [(10 * DAY, {})],
    )


def test_records_round_trip_and_unchanged_record_is_not_written(store, state_path):
    store.save_records({"outbox": [{"text": "é'"}], "silences": {}})
    size = Path(f"{state_path}-wal").stat().st_size
    store.save_records({"silences": {}})
    assert Path(f"{state_path}-wal").stat().st_size == size
    assert (store.load_record("outbox"), store.load_record("silences")) == ([{"text": "é'"}], {})
    assert store.load_record("weather") is None


def test_save_is_atomic(store):
    with pytest.raises(UserError):  # an alert needs a time
        store.save_zone("house", build_samples(0, 1, 3600), SNAPSHOT, None, DAY, alerts=[(1, {}), (None, {})])
    assert (store.list_zones(), store.load_alerts("house"), store.load_snapshot("house")) == ([], [], b"")


def read_format_and_rows(path):
    with closing(sqlite3.connect(path)) as database:
        tables = ("layouts", "samples", "checkpoints", "latest")
        rows = [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
        return database.execute("PRAGMA user_version").fetchone()[0], rows


def test_read_only_store_does_not_modify_format_1_file(state_path):
    shutil.copy(FORMAT_1_PATH, state_path)
    with closing(Store(state_path, read_only=True)) as store:
        assert len(list(store.load_samples("house"))) == 120
        assert (store.load_alerts("house"), store.load_record("weather")) == ([], None)
    assert state_path.read_bytes() == FORMAT_1_PATH.read_bytes()


def test_interrupted_migration_leaves_old_or_new_format(state_path, tmp_path):
    _, rows = read_format_and_rows(shutil.copy(FORMAT_1_PATH, state_path))
    with closing(Store(state_path)):
        data, wal_bytes = state_path.read_bytes(), Path(f"{state_path}-wal").read_bytes()
    formats = set()
    for written_size in [*range(0, len(wal_bytes), 3000), len(wal_bytes)]:
        path = tmp_path / f"{written_size}.db"
        path.write_bytes(data)
        Path(f"{path}-wal").write_bytes(wal_bytes[:written_size])
        formats.add(read_format_and_rows(path)[0])
        with closing(Store(path)) as store:
            store.save_records({"new": 1})
            assert store.warnings == []
        assert read_format_and_rows(path) == (schema.FORMAT, rows)
    assert formats == {1, schema.FORMAT}
