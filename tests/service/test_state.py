import json
import math
import multiprocessing
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from svr_online import codec
from svr_online.errors import UserError
from svr_online.learner import Learner
from svr_online.service.readings import Schedule
from svr_online.service.state import file
from svr_online.service.state.store import Store
from svr_online.service.zone_status import State
from tests.service import crashes
from tests.service.house import (
    START,
    build_zone_config,
    build_zone_settings,
    open_stored_harness,
    replay_forecasts,
    simulate_readings,
)
from tests.support.ports import wait_until

ROWS = simulate_readings(400)
SPLIT_INDEX = 3 * 330


@pytest.fixture
def trained_state_path(state_path):
    with open_stored_harness(state_path) as harness:
        harness.send_readings(ROWS[:SPLIT_INDEX], batch_size=300)
    return state_path


@pytest.fixture
def learned_samples(monkeypatch):
    """The samples that are passed to `Learner.learn` during the test."""
    samples, original_learn = [], Learner.learn
    monkeypatch.setattr(
        Learner, "learn", lambda learner, sample: (samples.append(sample), original_learn(learner, sample))[1]
    )
    return samples


def load_timestamps(path, zone="house"):
    with closing(Store(path, read_only=True)) as store:
        return [stored.sample.time for stored in store.load_samples(zone)]


def execute_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def is_resumed_identically(path):
    with open_stored_harness(path) as harness:
        harness.send_readings(ROWS[SPLIT_INDEX:], batch_size=30)
    return harness.forecasts == {
        timestamp: values
        for timestamp, values in replay_forecasts(ROWS).items()
        if timestamp >= ROWS[SPLIT_INDEX][1]
    }


def test_snapshot_round_trips_through_codec():
    array = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    snapshot = {
        "a": [{"b": array, "c": math.inf, "d": np.int64(3)}],
        "e": [math.nan, None, "x\ny"],
        "f": array > 2,
    }
    decoded = codec.decode_snapshot(codec.encode_snapshot(snapshot))
    np.testing.assert_equal(decoded, snapshot)
    assert codec.is_compatible(decoded, snapshot)
    assert not codec.is_compatible(decoded, snapshot | {"f": array})
    assert codec.decode_snapshot(codec.encode_snapshot(snapshot)[:-1]) is None


def test_fifty_kills_lose_no_sample_and_change_no_forecast(state_path, tmp_path):
    context, rng, output_path = (
        multiprocessing.get_context("forkserver"),
        random.Random(1),
        tmp_path / "forecasts.jsonl",
    )
    output_path.touch()
    context.set_forkserver_preload(["pytest", crashes.__name__])
    for attempt in range(51):
        child = context.Process(target=crashes.resume_zone, args=(state_path, output_path))
        child.start()
        if attempt < 50:
            # Two thirds of the kills occur during steps, and the rest during startup and recovery.
            if attempt % 3:
                size = output_path.stat().st_size
                wait_until(lambda: output_path.stat().st_size > size or not child.is_alive())  # noqa: B023
            time.sleep(rng.uniform(0, 0.04))
            child.kill()
        child.join()
    assert child.exitcode == 0
    assert not list(tmp_path.glob("*damaged*"))
    expected = replay_forecasts(crashes.ROWS)
    issued_forecasts = [
        forecast for line in output_path.read_text().splitlines() for forecast in json.loads(line)
    ]
    assert len(issued_forecasts) >= len(expected) - 50 * 3
    assert all(expected[issued] == values for issued, values in issued_forecasts)
    assert load_timestamps(state_path) == list(expected)


def test_no_write_occurs_between_steps(state_path):
    with open_stored_harness(state_path, build_zone_settings(clock="arrival"), wall=START + 1) as harness:
        wal_path = state_path.with_name("state.db-wal")
        size = wal_path.stat().st_size
        for second in range(250):
            harness.send_readings([("temperature", None, 15 + second / 100)])
            harness.advance_clocks(1)
        assert wal_path.stat().st_size == size
        harness.advance_clocks(50)
        assert wal_path.stat().st_size > size


def test_limit_and_topic_changes_do_not_trigger_relearning(trained_state_path, learned_samples):
    signals = build_zone_config()["signals"] | {"outside": {"topic": "elsewhere", "range": [-40, 50]}}
    with open_stored_harness(trained_state_path, build_zone_settings(limits={"low": 1}, signals=signals)):
        assert learned_samples == []
    assert is_resumed_identically(trained_state_path)


@pytest.mark.parametrize(
    "change",
    [
        {"model": {"budget": 40}},
        {"names": ["temperature", "outside"]},
        {"names": ["temperature", "outside", "heater", "new"]},
        {"target": "outside"},
        {"step": "10min"},
        {"horizon": "2h"},
    ],
    ids=str,
)
def test_changed_settings_relearn_to_match_replay(trained_state_path, change):
    settings = build_zone_settings(**change)
    rows = [row for row in ROWS if row[0] in settings.signals]
    with open_stored_harness(trained_state_path, settings) as harness:
        learner = harness.runner.zone.learner
        assert learner.forecast.ready.all()
        if "step" not in change and "target" not in change:
            assert learner.forecast.values.tolist() == replay_forecasts(rows, settings)[learner.time]
    assert len(load_timestamps(trained_state_path)) == 330


def test_renamed_target_keeps_its_history(trained_state_path):
    with open_stored_harness(
        trained_state_path, build_zone_settings(["air", "outside", "heater"], target="air")
    ) as harness:
        assert (
            harness.status.model.forecast.values.tolist() == replay_forecasts(ROWS)[ROWS[SPLIT_INDEX - 1][1]]
        )


def test_plans_are_stored_with_samples(state_path):
    settings = build_zone_settings(
        signals=build_zone_config()["signals"] | {"planned": {"known_ahead": True}}
    )
    with open_stored_harness(state_path, settings, clean_stop=False) as harness:
        harness.process_batch(
            [Schedule("planned", [(START + 3600 * index, index % 3) for index in range(9)], harness.now)]
        )
        harness.send_readings(ROWS[:180], batch_size=30)
    with open_stored_harness(state_path, settings) as restarted_harness:
        assert (
            restarted_harness.status.model.forecast.values.tolist() == harness.status.forecast.values.tolist()
        )
        assert len(restarted_harness.runner.zone.grid.plans[0].times) == 9


@pytest.mark.parametrize("defect", ["corrupt", "incompatible"])
def test_corrupt_or_incompatible_checkpoint_is_relearned(trained_state_path, defect):
    with closing(sqlite3.connect(trained_state_path)) as database, database:
        snapshot = codec.decode_snapshot(database.execute("SELECT memory FROM checkpoints").fetchone()[0])
        snapshot["model"]["history"]["rows"] = np.zeros(3)
        database.execute(
            "UPDATE checkpoints SET memory = ?",
            [b"?" if defect == "corrupt" else codec.encode_snapshot(snapshot)],
        )
    assert is_resumed_identically(trained_state_path)


def test_format_1_sql_dump_opens(state_path):
    execute_sql(state_path, Path(__file__).with_name("format-1.sql").read_text())
    with open_stored_harness(
        state_path, build_zone_settings(horizon="10min", model={"warm_up": 2})
    ) as harness:
        assert harness.status.model.forecast.ready.all()
        samples = [stored.sample for stored in harness.runner.journal.store.load_samples("house")]
    assert [sample[:4] for sample in samples] == [
        (
            START + 300 * index,
            15 + index / 4,
            [index % 2, 5 - index],
            [1 - index % 2 if index else 0, 5 - index],
        )
        for index in range(6)
    ]


def test_retention_expires_samples_of_configured_zones_only(trained_state_path):
    execute_sql(
        trained_state_path, "UPDATE samples SET zone = 'removed'; DELETE FROM checkpoints; DELETE FROM latest"
    )
    with open_stored_harness(trained_state_path, retention=86400) as harness:
        harness.send_readings(ROWS, batch_size=300)
    assert load_timestamps(trained_state_path) == [START + 300 * index for index in range(400 - 288, 400)]
    assert len(load_timestamps(trained_state_path, "removed")) == 330


@pytest.mark.parametrize("page_index", [0, -1], ids=["header", "samples"])
def test_corrupt_file_is_backed_up_and_salvaged(trained_state_path, page_index):
    data = bytearray(trained_state_path.read_bytes())
    start = data.index(ROWS[600][1].to_bytes(8, "little")) // 4096 * 4096 if page_index else 0
    data[start : start + 4096] = b"\xff" * 4096
    trained_state_path.write_bytes(data)
    with open_stored_harness(trained_state_path) as harness:
        harness.send_readings(ROWS[SPLIT_INDEX:], batch_size=30)
        assert harness.status.state is State.FORECASTING
    assert next(trained_state_path.parent.glob("state.db.damaged-*-1")).read_bytes() == data
    assert len(load_timestamps(trained_state_path)) >= (340 if page_index else 400)


@pytest.mark.parametrize(
    ("script", "message"),
    [("PRAGMA user_version = 99", "newer"), ("PRAGMA application_id = 0", "another program")],
)
def test_newer_or_foreign_file_is_rejected_unmodified(trained_state_path, script, message):
    execute_sql(trained_state_path, script)
    original_bytes = trained_state_path.read_bytes()
    with pytest.raises(UserError, match=message):
        Store(trained_state_path)
    assert trained_state_path.read_bytes() == original_bytes


def test_second_writer_is_rejected_through_symlink(state_path, tmp_path):
    (tmp_path / "link.db").symlink_to(state_path)
    with closing(Store(state_path)), pytest.raises(UserError, match="in use"):
        Store(tmp_path / "link.db")


def test_read_only_filesystem_defers_writes_until_writable(trained_state_path, monkeypatch, caplog):
    def raise_read_only_error(path):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(file, "open_for_writing", raise_read_only_error)
    with open_stored_harness(trained_state_path) as harness:
        harness.send_readings(ROWS[SPLIT_INDEX:-3], batch_size=30)
        assert harness.status.state is State.FORECASTING
        assert "Read-only file system" in caplog.text
        monkeypatch.undo()
        harness.send_readings(ROWS[-3:])
        assert harness.runner.journal.store.error_message is None
    assert len(load_timestamps(trained_state_path)) == 400
