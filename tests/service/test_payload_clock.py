import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.alerts.alert import Kind, Level
from svr_online.config import ZoneSettings
from svr_online.service.clocks.payload import MAX_PENDING, PENDING_TIMEOUT_SECONDS
from svr_online.service.zone_status import State
from tests.service.house import (
    SIGNAL_NAMES,
    START,
    YEAR,
    RunnerHarness,
    build_zone_config,
    build_zone_settings,
    open_stored_harness,
    replay_forecasts,
    simulate_readings,
)

ROWS = simulate_readings(80)
OFF_GRID = simulate_readings(200, offsets=(17, 95, -40), interval=130)
WITH_GAPS = tuple(
    (signal, timestamp + 86400 * (index >= 120) + 40 * 86400 * (index >= 123), value)
    for index, (signal, timestamp, value) in enumerate(ROWS)
)


def send_at_full_speed(rows, **options):
    harness = RunnerHarness()
    harness.send_readings(rows, **options)
    harness.advance_clocks(4)
    return harness


@pytest.mark.parametrize("batch", [1, 7, 2000])
@pytest.mark.parametrize(
    "log",
    [ROWS, OFF_GRID, WITH_GAPS, simulate_readings(20, interval=3600)],
    ids=["rows", "off grid", "gaps", "hourly"],
)
def test_log_at_full_speed_equals_its_replay(log, batch):
    assert send_at_full_speed(log, batch_size=batch).forecasts == replay_forecasts(log)


def test_log_in_real_time_or_grouped_by_signal_equals_its_replay():
    harness = RunnerHarness()
    harness.send_in_real_time(OFF_GRID)
    assert harness.forecasts == replay_forecasts(OFF_GRID)
    assert send_at_full_speed(
        sorted(ROWS, key=lambda reading: SIGNAL_NAMES.index(reading[0]))
    ).forecasts == replay_forecasts(ROWS)


def test_silent_input_delays_the_clock_only_for_the_grace_period():
    harness, log = RunnerHarness(), [row for row in ROWS if row[0] != "heater"]
    harness.send_readings(log)
    assert not harness.forecasts
    harness.advance_clocks(4)
    assert harness.forecasts == replay_forecasts(log)


@pytest.mark.parametrize("signal", ["temperature", "outside"])
@pytest.mark.parametrize("timestamp", [9, START - 86400 * 40, START + 3 * 86400, START + 70 * YEAR])
@pytest.mark.parametrize("index", [0, 3, 150])
def test_outlier_timestamp_is_ignored_even_if_first_or_repeated(signal, timestamp, index):
    log = [*ROWS[:index], *[(signal, timestamp, 15.0)] * 3, *ROWS[index:]]
    assert send_at_full_speed(log).forecasts == replay_forecasts(ROWS)


def test_input_with_a_wrong_clock_cannot_advance_time_or_exhaust_memory():
    harness, log = RunnerHarness(), [row for row in ROWS if row[0] != "outside"]
    harness.send_readings(
        [*log, *(("outside", START + 9 * YEAR + index, 5.0) for index in range(MAX_PENDING + 1))],
        batch_size=2000,
    )
    harness.advance_clocks(4)
    assert harness.forecasts == replay_forecasts(log)
    harness.advance_clocks(PENDING_TIMEOUT_SECONDS)
    assert harness.status.rejections["outside", "too_early"] == MAX_PENDING + 1


def test_input_with_minutes_of_clock_skew_is_used():
    harness = RunnerHarness()
    harness.send_in_real_time(ROWS[:30])
    harness.send_readings([("temperature", START + 3000, 16.0)])
    harness.advance_clocks(4)
    harness.send_readings([("outside", START + 2800, -7.0)])
    harness.advance_clocks(20)
    assert (harness.status.signals["outside"].value, harness.status.rejections["outside", "late"]) == (-7, 1)


def test_duplicates_and_retained_messages_do_not_change_forecasts():
    duplicated_rows = [row for row in ROWS[:150] for _ in range(2)]
    harness = send_at_full_speed([*duplicated_rows, *ROWS[60:150]])
    harness.send_readings(
        [("temperature", START + YEAR + index, 30.0) for index in (0, 300, 600)], retained=True
    )
    harness.send_readings(ROWS[150:])
    assert (harness.forecasts, harness.status.clock_jump_count) == (replay_forecasts(ROWS), 0)


def test_clock_reset_is_followed_without_scoring_across_it():
    shifted_rows = [(signal, timestamp - 86400, value) for signal, timestamp, value in ROWS[180:]]
    harness = send_at_full_speed([*ROWS[:180], *shifted_rows], batch_size=2000)
    assert harness.status.clock_jump_count == 1
    first_step = next(
        step for step in harness.events if getattr(step, "sample", None) and step.sample.after_jump
    )
    assert (first_step.sample.time, first_step.sample.inputs) == (
        shifted_rows[0][1],
        [shifted_rows[2][2], shifted_rows[1][2]],
    )
    assert np.isnan(first_step.outcome.errors).all()
    assert first_step.forecast.ready.all()
    assert len(harness.forecasts) == 80


def test_silence_is_detected_by_the_monotonic_clock_and_the_backlog_is_learned():
    harness = send_at_full_speed(ROWS[:150])
    harness.advance_clocks(3600)
    assert (harness.status.forecast, harness.status.state) == (None, State.WAITING)
    assert (Kind.SENSOR, "temperature") in [(alert.kind, alert.signal) for alert in harness.status.alerts]
    harness.events.clear()
    harness.send_readings(ROWS[150:], batch_size=2000)
    assert list(harness.forecasts) == sorted({timestamp for _, timestamp, _ in ROWS[150:]})
    assert not harness.status.alerts


def test_timestamp_that_matches_the_wall_clock_is_accepted_after_a_start(state_path):
    for timestamp in (START, START + 86400):
        with open_stored_harness(
            state_path, build_zone_settings(["temperature"]), wall=timestamp + 2
        ) as harness:
            harness.send_readings([("temperature", timestamp, 15.0)])
            assert harness.status.forecast.issued == timestamp


def test_input_without_a_timestamp_uses_the_zones_time():
    harness = send_at_full_speed(ROWS[:30])
    harness.send_readings([("outside", None, 3.0)])
    harness.send_readings([("temperature", START + 3000, 16.0)])
    harness.advance_clocks(4)
    assert harness.events[-1].sample.inputs[1] == 3


TIMESTAMPS = st.integers(START, START + 9000) | st.integers(1, 240_000_000_000) | st.none()
VALUES = st.floats(10, 20) | st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(
        st.tuples(st.sampled_from(SIGNAL_NAMES), TIMESTAMPS, VALUES, st.booleans(), st.integers(0, 700)),
        max_size=60,
    )
)
def test_any_order_of_readings_gives_finite_forecasts_and_no_permanent_stall(actions):
    for clock in ("arrival", "payload"):
        harness = RunnerHarness(build_zone_settings(clock=clock, model={"warm_up": 1, "budget": 10}))
        for signal, timestamp, value, retained, pause_seconds in actions:
            harness.send_readings([(signal, timestamp, value)], retained=retained)
            harness.advance_clocks(pause_seconds)
        assert all(np.isfinite(values).all() for values in harness.forecasts.values())
        harness.events.clear()
        harness.send_in_real_time(
            [("temperature", START + 2 * 86400 + 300 * index, 15 + index / 10) for index in range(12)]
        )
        harness.advance_clocks(4)
        assert harness.forecasts


@pytest.mark.parametrize(("clock_error", "expected_signals"), [(0, ["corner"]), (9 * YEAR, [])])
def test_other_thermometer_leads_while_the_target_is_silent(clock_error, expected_signals):
    config = build_zone_config(["temperature", "corner"], limits={"low": 2})
    config["signals"]["corner"]["role"] = "thermometer"
    rows = [
        (name, START + 300 * step + clock_error * (name == "corner"), value - step / 10)
        for step in range(60)
        for name, value in (("temperature", 10), ("corner", 7))
        if name == "corner" or not 20 < step < 55
    ]
    harness = RunnerHarness(ZoneSettings.model_validate(config))
    harness.send_readings(rows[:-10])
    harness.advance_clocks(4)
    critical_alerts = [alert for alert in harness.status.alerts if alert.level is Level.CRITICAL]
    assert [alert.signal for alert in critical_alerts] == expected_signals
    harness.send_readings(rows[-10:])
    harness.advance_clocks(4)
    assert harness.status.time == START + 300 * 59
    assert harness.status.temperature == pytest.approx(4.1)
