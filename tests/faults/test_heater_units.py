"""A heater failure in a whole zone, for a signal in any unit."""

from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simulators import Fault
from svr_online.alerts.alert import HEATER, AlertEvent, Kind, Level
from svr_online.learner import Step
from svr_online.replay.log_feed import feed_zone
from svr_online.signals import signal_status
from svr_online.signals.heater_channel import HeaterChannel
from svr_online.signals.signal_settings import SignalSettings
from tests.heat.houses import WINTER
from tests.support.zones import DAY, START, T0, create_test_zone, filter_by_type, simulate_series

INPUTS = ["heater", "outside"]
ONSET = T0 + 2 * DAY


@cache
def simulate_log(*, has_failure):
    faults = [Fault("heater_failure", START + timedelta(days=2))] if has_failure else []
    log = simulate_series(2.2, interval=60, house=WINTER, faults=faults)
    return {name: log[name] for name in ("temperature", *INPUTS)}


def replay_with_heater(log, values, mask=slice(None)):
    """Return the alert events of `log` with `values` as the heater's, of which `mask` selects those sent."""
    zone = create_test_zone(INPUTS, model={"prior": False})

    def learn_without_forecasts(sample):
        zone.learner.heat.learn_one(zone.learner.observe_sample(sample))
        return Step(sample)

    zone.learner.learn = learn_without_forecasts
    heater = replace(log["heater"], stamps=log["heater"].stamps[mask], values=values[mask])
    return filter_by_type(AlertEvent, feed_zone(zone, log | {"heater": heater}))


def find_first_warning(events):
    return next(event for event in events if event.alert.level is Level.WARNING)


@cache
def get_switch_warning():
    log = simulate_log(has_failure=True)
    return find_first_warning(replay_with_heater(log, log["heater"].values))


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    exponent=st.floats(-4, 7),
    standby_fraction=st.floats(0, 0.05),
    outlier_factor=st.sampled_from([-10, 3, 33, 1000]),
    outlier_minute=st.integers(0, 2 * 1440),
    reports_on_change=st.booleans(),
)
@example(
    exponent=3.3, standby_fraction=0.00025, outlier_factor=33, outlier_minute=2800, reports_on_change=True
)
def test_warning_is_within_a_step_of_the_switch_in_any_unit(
    exponent, standby_fraction, outlier_factor, outlier_minute, reports_on_change
):
    log, expected = simulate_log(has_failure=True), get_switch_warning()
    duty_cycles = np.maximum(log["heater"].values, standby_fraction)
    duty_cycles[outlier_minute] = outlier_factor
    noise = np.random.default_rng(outlier_minute).normal(1, 0.04, len(duty_cycles))
    mask = np.diff(duty_cycles, prepend=np.nan) != 0 if reports_on_change else slice(None)
    events = replay_with_heater(log, 10**exponent * duty_cycles * noise, mask)
    warning = find_first_warning(events)
    assert events[0].time > ONSET
    assert warning.alert.cause == HEATER
    assert abs(warning.time - expected.time) <= 300
    assert abs(warning.alert.heater_minutes - expected.alert.heater_minutes) <= 5


def test_signal_stuck_on_is_a_sensor_watch_on_the_heater():
    log = simulate_log(has_failure=False)
    events = replay_with_heater(log, np.where(log["heater"].stamps > ONSET, 1.0, log["heater"].values))
    assert {event.alert.level for event in events} == {Level.WATCH}
    assert events[-1].active[-1][:4] == (
        Kind.SENSOR,
        Level.WATCH,
        "heater",
        signal_status.Fault.HEATER_SIGNAL,
    )


@pytest.mark.parametrize(("report_steps", "fault"), [(4, None), (1, signal_status.Fault.SILENT)])
def test_only_a_periodic_signal_times_out_after_a_change_to_kilowatts(report_steps, fault):
    channel = HeaterChannel(SignalSettings(role="heater"), 300, is_air=False)
    for step_index in range(1, 3 * 288):
        step_end, full_power = 300 * step_index, 2000 if step_index < 288 else 2
        if step_index < 2 * 288 and step_index % report_steps == 0:
            channel.process_reading(step_end - 10, full_power * (step_index % 8 >= 4), step_end)
        channel.close_step(step_end)
    assert channel.get_status(step_end).fault is fault
