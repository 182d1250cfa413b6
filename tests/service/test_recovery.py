"""Limit monitoring continues during model recovery, model failures and changes of settings."""

import logging
from contextlib import closing
from datetime import UTC

import pytest

from svr_online.alerts.alert import AlertEvent, Change, Kind, Level
from svr_online.config.weather import add_weather_signal
from svr_online.learner import Learner
from svr_online.service import runner as runner_module
from svr_online.service.logger import RateLimitFilter, StatusLogger
from svr_online.service.readings import Batch, ClockReading, Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.store import Store
from svr_online.service.summary import serialise_summary
from svr_online.service.zone_status import State, Update
from svr_online.signals.grid import Grid
from tests.service.house import (
    START,
    YEAR,
    RunnerHarness,
    build_zone_settings,
    open_stored_harness,
    replay_forecasts,
    simulate_readings,
)

STEP_COUNT = 600


def build_settings(low=8, **overrides):
    return build_zone_settings(["temperature"], limits={"low": low}, **overrides)


def build_rows(level, row_count, start_index=0):
    return [
        ("temperature", START + 300 * index, level + index % 5 / 10)
        for index in range(start_index, start_index + row_count)
    ]


def process_rows(runner, rows, monotonic_seconds=0):
    now = ClockReading(0, monotonic_seconds)
    return runner.process_batch(
        [Reading(name, value, timestamp, now) for name, timestamp, value in rows], now
    ).status


def get_cold_levels(status):
    return [alert.level for alert in status.alerts if alert.kind is Kind.TOO_COLD]


def test_frost_is_reported_and_learned_during_relearning(state_path, monkeypatch):
    mild_rows, cold_rows, changed_settings = (
        build_rows(9, STEP_COUNT),
        build_rows(7, 3, STEP_COUNT),
        build_settings(model={"budget": 30}),
    )
    with open_stored_harness(state_path, build_settings()) as harness:
        harness.send_readings(mild_rows, batch_size=300)
    monkeypatch.setattr(runner_module, "RECOVERY_SLICE_SECONDS", -1)
    with closing(Store(state_path)) as store:
        runner = ZoneRunner("house", changed_settings, UTC, store, YEAR)
        status = process_rows(runner, cold_rows)
        assert (status.state, get_cold_levels(status), status.temperature) == (
            State.RECOVERING,
            [Level.CRITICAL],
            7.2,
        )
        while runner.is_recovering:
            status = process_rows(runner, [])
    assert (
        status.forecast.values.tolist()
        == replay_forecasts(mild_rows + cold_rows, changed_settings)[cold_rows[-1][1]]
    )


def test_frost_is_reported_and_stored_during_repeated_model_failures(state_path, monkeypatch):
    monkeypatch.setattr(Learner, "learn", None)
    with closing(Store(state_path)) as store:
        runner = ZoneRunner("house", build_settings(), UTC, store, YEAR)
        assert process_rows(runner, build_rows(9, 5)).state is State.FAILED
        assert get_cold_levels(process_rows(runner, build_rows(7, 5, 5), monotonic_seconds=11)) == [
            Level.CRITICAL
        ]
        status = process_rows(runner, build_rows(9, 10, 10), monotonic_seconds=12)
        assert (status.state, status.failure_count, get_cold_levels(status)) == (State.FAILED, 2, [])
        assert len(list(store.load_samples("house"))) == 20


def test_readings_dropped_by_error_are_counted_and_processing_resumes(state_path, monkeypatch):
    with closing(Store(state_path)) as store:
        runner = ZoneRunner("house", build_settings(), UTC, store, YEAR)
        process_rows(runner, build_rows(9, 5))
        with monkeypatch.context() as patch:
            patch.setattr(Grid, "advance", None)
            assert process_rows(runner, build_rows(9, 2, 5)).rejections == {("temperature", "zone_failed"): 2}
        assert get_cold_levels(process_rows(runner, build_rows(7, 3, 7))) == [Level.CRITICAL]


def test_every_reading_of_batch_dropped_by_error_is_counted(monkeypatch):
    runner, now = ZoneRunner("house", build_settings(), UTC), ClockReading(0, 0)
    process_rows(runner, build_rows(9, 5))
    monkeypatch.setattr(Grid, "advance", None)
    readings = [Reading(name, value, timestamp, now) for name, timestamp, value in build_rows(9, 3, 5)]
    assert runner.process_batch([Batch(readings, now)], now).status.rejections == {
        ("temperature", "zone_failed"): 3
    }


@pytest.mark.parametrize(
    ("low", "texts"), [(5, []), (None, []), (12, ["Too cold: it is 10.4 °C, and the limit is 12 °C."])]
)
def test_alert_is_reevaluated_after_limit_change(state_path, low, texts):
    with open_stored_harness(state_path, build_settings(low=14)) as harness:
        harness.send_readings(build_rows(10, 5))
        assert get_cold_levels(harness.status) == [Level.CRITICAL]
    with open_stored_harness(state_path, build_settings(low=low)) as harness:
        assert [alert["text"] for alert in serialise_summary(harness.status)["alerts"]] == texts
        assert [event.change for event in harness.events] == ([] if texts else [Change.ENDED])


@pytest.mark.parametrize("input_names", [["air", "outside"], ["outside"]])
def test_input_change_does_not_end_sensor_alert(state_path, input_names):
    old_settings = build_zone_settings(["temperature", "heater", "outside"], clock="arrival")
    with open_stored_harness(state_path, old_settings) as harness:
        harness.send_in_real_time(simulate_readings(40))
        harness.advance_clocks(3600)
        sensor_alerts = harness.status.alerts
    assert [(alert.kind, alert.signal) for alert in sensor_alerts] == [(Kind.SENSOR, "temperature")]
    new_settings = add_weather_signal(build_zone_settings(["temperature", *input_names], clock="arrival"))
    with open_stored_harness(
        state_path, new_settings, wall=harness.now.wall, monotonic=harness.now.monotonic
    ) as harness:
        harness.advance_clocks(1800)
        assert harness.status.alerts == sensor_alerts
        assert harness.status.signals["outside"].has_reading
        assert Change.ENDED not in [event.change for event in harness.events if isinstance(event, AlertEvent)]


def test_alert_events_bypass_log_rate_limit(caplog):
    harness = RunnerHarness(build_settings())
    harness.send_readings(
        [row for index in range(6) for row in build_rows((7, 9)[index % 2], 6, 6 * index)], batch_size=99
    )
    events = [event for event in harness.events if isinstance(event, AlertEvent)]
    with caplog.at_level(logging.INFO):
        StatusLogger()(Update(harness.status, events))
    logged_messages = [record.getMessage() for record in filter(RateLimitFilter().filter, caplog.records)]
    assert sum(line.endswith(": critical.") for line in logged_messages) == 3
    assert sum("alert" in line for line in logged_messages) == len(events)
