"""One zone across a `Reconfiguration`, without a broker."""

import sqlite3
from contextlib import closing
from datetime import UTC
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.learner import Step
from svr_online.service.readings import Reconfiguration
from svr_online.service.state.store import Store
from tests.service.house import (
    YEAR,
    RunnerHarness,
    build_zone_settings,
    open_stored_harness,
    simulate_readings,
)

ROWS = simulate_readings(30, offsets=(0, -20, 130))


def reconfigure(harness, **overrides):
    harness.process_batch([Reconfiguration(build_zone_settings(**overrides), UTC, YEAR, harness.now)])


def get_samples(harness):
    return [event.sample for event in harness.events if isinstance(event, Step)]


@pytest.fixture(scope="module")
def undisturbed():
    harness = RunnerHarness()
    harness.send_readings(ROWS)
    return harness


@settings(max_examples=8)
@given(st.sets(st.integers(0, len(ROWS) - 1), min_size=1, max_size=3))
def test_new_limit_between_any_two_readings_changes_no_sample_or_forecast(undisturbed, indices):
    with TemporaryDirectory() as directory, open_stored_harness(Path(directory, "state.db")) as harness:
        for index, row in enumerate(ROWS):
            if index in indices:
                reconfigure(harness, limits={"low": -50 - index})
            harness.send_readings([row])
        assert repr(get_samples(harness)) == repr(get_samples(undisturbed))
        assert harness.forecasts == undisturbed.forecasts


def test_nothing_is_lost_while_the_disk_is_full(undisturbed, state_path, monkeypatch):
    def fail_transaction(operation):
        raise sqlite3.OperationalError("database or disk is full")

    with closing(Store(state_path)) as store:
        harness = RunnerHarness(store=store)
        harness.send_readings(ROWS[:30])
        with monkeypatch.context() as patch:
            patch.setattr(store, "_run_transaction", fail_transaction)
            harness.send_readings(ROWS[30:60])
            reconfigure(harness, limits={"low": -50})
        harness.send_readings(ROWS[60:])
        assert [row.sample.time for row in store.load_samples("house")] == [
            sample.time for sample in get_samples(undisturbed)
        ]
    assert harness.forecasts == undisturbed.forecasts


@pytest.mark.parametrize(
    "overrides",
    [{"step": "10min"}, {"target": "outside"}, {"names": ["temperature"]}, {"horizon": "2h"}],
    ids=str,
)
def test_zone_goes_on_forecasting_after_a_change_that_needs_relearning(state_path, overrides):
    with open_stored_harness(state_path) as harness:
        harness.send_readings(ROWS[:61])
        reconfigure(harness, **overrides)
        assert harness.status.model.time
        harness.send_readings([row for row in ROWS[61:] if row[0] in harness.status.signals])
    assert max(harness.forecasts) >= ROWS[-1][1] - 1200
    assert not harness.status.rejections


def test_pause_keeps_the_model_and_records_the_end_of_each_alert(state_path):
    with open_stored_harness(state_path, build_zone_settings(limits={"low": 40})) as harness:
        harness.send_readings(ROWS)
        model_time = harness.status.model.time
    # The file is edited while the daemon is stopped.
    with open_stored_harness(state_path, build_zone_settings(enabled=False)) as harness:
        harness.process_batch()
        assert (harness.status.state, harness.status.alerts) == ("paused", ())
        reconfigure(harness, limits={"low": 40})
        assert (harness.status.model.time, harness.status.alerts) == (model_time, ())
        records = [record for _, record in harness.runner.journal.store.load_alerts("house")]
    assert [record["change"] for record in records] == ["began", "ended"]
