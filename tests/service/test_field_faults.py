"""The service's response to real sensor behaviour, under the arrival clock and with default guards."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from svr_online.alerts.alert import Kind, Level
from svr_online.learner import Step
from svr_online.service.mqtt.publisher import serialise_forecast
from svr_online.service.readings import ClockReading
from svr_online.service.zone_status import State
from tests.service.house import (
    START,
    RunnerHarness,
    build_zone_settings,
    open_stored_harness,
    simulate_readings,
)

SETTINGS = build_zone_settings(clock="arrival", limits={"low": 8, "high": 35})
ROWS = simulate_readings(120, offsets=(-10, -10, -10))


def create_warm_harness():
    harness = RunnerHarness(SETTINGS, wall=ROWS[0][1])
    harness.send_in_real_time(ROWS)
    harness.advance_clocks(10)
    assert harness.status.state is State.FORECASTING
    harness.events.clear()
    return harness


def send_values(harness, *values, signal="temperature", interval=300):
    for value in values:
        harness.send_readings([(signal, None, value)])
        harness.advance_clocks(interval)


def get_steps(harness):
    return [event for event in harness.events if isinstance(event, Step)]


def get_alert_keys(harness):
    return {(alert.kind, alert.signal) for alert in harness.status.alerts}


def test_error_codes_are_rejected_for_the_target_and_85_is_accepted_for_an_input():
    harness = create_warm_harness()
    send_values(harness, 85, -127, 0, interval=100)
    assert harness.status.rejections["temperature", "error_code"] == 3
    assert [step.sample.measured for step in get_steps(harness)] == [False]
    assert not harness.status.alerts
    send_values(harness, 85, 85, 85, 85, 85, 85, signal="heater", interval=10)
    assert harness.status.signals["heater"].value == 85


def test_frozen_probe_is_reported_and_unlearned_but_an_idle_heater_is_not():
    harness = create_warm_harness()
    for _ in range(36):
        harness.send_readings([("heater", None, 0)])
        send_values(harness, 20.3)
    assert harness.status.signals["temperature"].fault == "frozen"
    assert harness.status.signals["heater"].fault is None
    assert harness.status.forecast is None
    assert any(step.sample.faulty_steps > 20 for step in get_steps(harness))


def test_hourly_target_is_held_but_not_scored_and_a_switch_never_times_out():
    harness = RunnerHarness(SETTINGS, wall=START)
    send_values(harness, 1, signal="heater")
    send_values(harness, *np.linspace(15, 20, 12), interval=3600)
    held_steps = [step for step in get_steps(harness)[2:] if not step.sample.measured]
    assert len(held_steps) > 100
    assert all(step.forecast and np.isnan(step.outcome.errors).all() for step in held_steps)
    assert harness.status.signals["heater"].value == 1


def test_silent_target_reports_its_age_and_has_no_forecast():
    harness = create_warm_harness()
    harness.advance_clocks(1800)
    target = harness.status.signals["temperature"]
    assert (harness.status.forecast, math.isnan(target.value), round(target.age, -2)) == (None, True, 1800)
    assert harness.status.description == "waiting for a reading of “temperature”, which is silent"
    assert (Kind.SENSOR, "temperature") in get_alert_keys(harness)


def test_retained_value_seeds_an_input_and_is_a_measurement_only_with_a_recent_timestamp():
    harness = RunnerHarness(SETTINGS, wall=START + 100)
    harness.send_readings(
        [("temperature", None, 20), ("outside", None, 5), ("heater", START - 9999, 1)], retained=True
    )
    harness.send_readings([("temperature", START - 9999, 21)], retained=True)
    harness.advance_clocks(1)
    assert [signal.value for signal in harness.status.signals.values()][1:] == [1, 5]
    assert math.isnan(harness.status.signals["temperature"].value)
    harness.send_readings([("temperature", START + 50, 22)], retained=True)
    assert harness.status.signals["temperature"].value == 22


def test_duplicate_readings_do_not_change_forecasts():
    for with_time in (True, False):
        once, twice = RunnerHarness(SETTINGS, wall=START), RunnerHarness(SETTINGS, wall=START)
        for signal, timestamp, value in ROWS[:150]:
            for harness, copy_count in ((once, 1), (twice, 2)):
                harness.send_readings([(signal, timestamp if with_time else None, value)] * copy_count)
                harness.advance_clocks(100)
        assert once.forecasts == twice.forecasts != {}


def test_nothing_is_learned_or_scored_across_a_clock_step():
    for seconds in (1500, -1500, 10 * 365 * 86400):
        harness = create_warm_harness()
        harness.now = ClockReading(harness.now.wall + seconds, harness.now.monotonic)
        harness.process_batch()
        assert harness.status.forecast is None
        loop = harness.runner.zone.learner.loop.regression
        sample_counts = loop.sample_counts.tolist()
        send_values(harness, 19.0)
        last = get_steps(harness)[-1]
        assert last.forecast.ready.all()
        assert loop.sample_counts.tolist() == sample_counts
        assert not any(np.isfinite(step.outcome.errors).any() for step in get_steps(harness))


def test_forecasts_continue_across_both_dst_changes():
    amsterdam = ZoneInfo("Europe/Amsterdam")
    for day, hour_later in (("2026-03-29", "03:30:00+02:00"), ("2026-10-25", "02:30:00+01:00")):
        issued = round(datetime.fromisoformat(f"{day}T00:30Z").timestamp())
        harness = RunnerHarness(SETTINGS, wall=issued - 299, timezone=amsterdam)
        send_values(harness, *np.linspace(15, 17, 24))
        assert list(harness.forecasts) == list(range(issued, issued + 7200, 300))
        assert (
            serialise_forecast(get_steps(harness)[0].forecast, 0, amsterdam)["points"][-1]["time"]
            == f"{day}T{hour_later}"
        )


def test_warm_up_status_gives_the_time_of_the_first_forecast():
    harness = RunnerHarness(build_zone_settings(clock="arrival", model={"warm_up": 10}), wall=START)
    assert harness.status.state is State.WAITING
    send_values(harness, *np.linspace(15, 16, 15))
    first_forecast_timestamp = harness.status.warm_up_end
    assert harness.status.description == "warming up: forecasts begin at about 01:50"
    send_values(harness, *np.linspace(16, 17, 6))
    assert harness.status.state is State.WARMING_UP
    send_values(harness, 17.1)
    assert (harness.status.state, harness.status.forecast.issued) == (
        State.FORECASTING,
        first_forecast_timestamp,
    )


def test_alert_is_immediate_and_survives_a_crash_a_reboot_and_changed_signals(state_path):
    with open_stored_harness(state_path, SETTINGS, wall=START + 10, clean_stop=False) as harness:
        send_values(harness, 5.0, interval=1)
        (alert,) = harness.status.alerts
        assert (alert.kind, alert.level) == (Kind.TOO_COLD, Level.CRITICAL)
    reduced_settings = build_zone_settings(["temperature"], clock="arrival", limits={"low": 8})
    for settings in (SETTINGS, reduced_settings):
        with open_stored_harness(state_path, settings, wall=START + 500, monotonic=3) as harness:
            harness.advance_clocks(600)
            assert alert in harness.status.alerts
