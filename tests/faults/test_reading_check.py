"""A heater failure in a whole zone, with several readings in each step."""

import copy
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from simulators import Fault
from svr_online.alerts.alert import HEATER, AlertEvent, Change, Level
from svr_online.codec import decode_snapshot, encode_snapshot
from svr_online.faults.heater_features import Channel, compute_open_channels
from svr_online.heat.balance import Balance, HeatSeries
from svr_online.replay.log_feed import feed_zone
from tests.heat.houses import WINTER
from tests.support.zones import DAY, START, T0, create_test_zone, filter_by_type, simulate_series

OVERSIZED_HEATER_HOUSE = replace(WINTER, air_capacity=35e3, heater_power=210)
INPUTS = ["heater", "outside"]
ONSET = T0 + 2 * DAY


def slice_log(log, start, stop):
    mask = (start < log["temperature"].stamps) & (log["temperature"].stamps <= stop)
    return {
        name: replace(column, stamps=column.stamps[mask], values=column.values[mask])
        for name, column in log.items()
    }


def simulate_minute_log(*faults):
    log = simulate_series(2.1, interval=60, house=OVERSIZED_HEATER_HOUSE, faults=faults)
    return {name: log[name] for name in ("temperature", *INPUTS)}


def feed_by_minute(zone, log, names=("temperature", *INPUTS)):
    """Feed `log` one timestamp at a time, as the daemon does, and return the alert events."""
    events = []
    for row_index, timestamp in enumerate(log["temperature"].stamps.tolist()):
        for name in names:
            zone.add_reading(name, timestamp, log[name].values[row_index].item())
        events += filter_by_type(AlertEvent, zone.advance(timestamp))
    return events


@pytest.fixture(scope="module")
def failure_log():
    return slice_log(
        simulate_minute_log(Fault("heater_failure", START + timedelta(days=2))), ONSET, ONSET + 3600
    )


@pytest.fixture(scope="module")
def healthy_log():
    return simulate_minute_log()


@pytest.fixture(scope="module")
def trained_zone(healthy_log):
    zone = create_test_zone(INPUTS, model={"prior": False})
    assert filter_by_type(AlertEvent, feed_zone(zone, slice_log(healthy_log, 0, ONSET))) == []
    return zone


@pytest.fixture
def zone(trained_zone):
    return copy.deepcopy(trained_zone)


def test_dead_heater_is_detected_before_the_step_closes(zone, healthy_log, failure_log):
    events = feed_by_minute(zone, failure_log)
    losses = (
        slice_log(healthy_log, ONSET, ONSET + 3600)["temperature"].values - failure_log["temperature"].values
    )
    first_alert = (events[0].time - ONSET) // 60 - 1
    assert events[0].time % 300
    assert losses[first_alert] < 1.2 < np.max(losses[first_alert : first_alert + 5])
    assert {event.alert.cause for event in events} == {HEATER}
    assert [event.change for event in events[1:]] in ([], [Change.CHANGED])
    assert zone.alerts[0].level is Level.WARNING


def test_events_are_independent_of_the_signal_order(zone, trained_zone, failure_log):
    assert feed_by_minute(zone, failure_log) == feed_by_minute(
        copy.deepcopy(trained_zone), failure_log, (*INPUTS, "temperature")
    )


def test_restart_within_a_step_preserves_the_alert(zone, trained_zone, failure_log):
    expected = feed_by_minute(copy.deepcopy(trained_zone), failure_log)
    feed_by_minute(zone, slice_log(failure_log, ONSET, expected[0].time))
    restarted = create_test_zone(INPUTS, model={"prior": False})
    restarted.restore_snapshot(decode_snapshot(encode_snapshot(zone.get_snapshot())))
    restarted.learner.restore_snapshot(decode_snapshot(encode_snapshot(zone.learner.get_snapshot())))
    assert restarted.advance(expected[0].time) == []
    assert feed_by_minute(restarted, slice_log(failure_log, expected[0].time, ONSET + 3600)) == expected[1:]


def test_readings_within_a_step_do_not_change_the_learner(zone, failure_log):
    first_alert = feed_by_minute(copy.deepcopy(zone), failure_log)[0].time
    step_start = first_alert - first_alert % 300
    feed_by_minute(zone, slice_log(failure_log, ONSET, step_start))
    snapshot = encode_snapshot(zone.learner.get_snapshot())
    assert feed_by_minute(zone, slice_log(failure_log, step_start, first_alert))
    assert encode_snapshot(zone.learner.get_snapshot()) == snapshot


def test_alert_from_one_low_reading_ends_with_its_step(zone, healthy_log, failure_log):
    first_alert = feed_by_minute(copy.deepcopy(zone), failure_log)[0]
    log = slice_log(healthy_log, ONSET, ONSET + 3600)
    log["temperature"].values[log["temperature"].stamps == first_alert.time] = first_alert.temperature
    began, ended = feed_by_minute(zone, log)
    assert (began.time, ended.change) == (first_alert.time, Change.ENDED)
    assert ended.time - began.time < 300


@pytest.mark.parametrize("minute", range(1, 30, 4))
def test_thermometer_stuck_within_a_step_raises_no_warning(zone, healthy_log, minute):
    log = slice_log(healthy_log, ONSET, ONSET + 3600)
    log["temperature"].values[minute:] = log["temperature"].values[minute]
    assert all(event.alert.level is Level.WATCH for event in feed_by_minute(zone, log))


@pytest.mark.parametrize(("elapsed", "expected_duty_cycle"), [(0.4, 0), (0.6, 0), (0.8, 0.25), (1, 0.4)])
def test_heat_due_in_the_open_step_follows_the_time_of_the_switch(elapsed, expected_duty_cycle):
    """The dead time is one step, and the heater came on for the last two minutes of the previous step."""
    balance = replace(Balance.create_empty(300, 2, ""), heating=np.array([0, 1 / 12]))
    series = HeatSeries(*np.zeros((10, 3)))._replace(heater=np.array([0, 0, 0.4]), demand=np.array([0, 0, 1]))
    due = compute_open_channels(balance, series, 0, 1, elapsed)[-1, Channel.DUE]
    assert due == pytest.approx(expected_duty_cycle)


def test_zone_continues_after_an_exception_in_the_check(failure_log, monkeypatch, trained_zone):
    zone, failure_calls = copy.deepcopy(trained_zone), []
    zone.on_failure = lambda: failure_calls.append(True)
    monkeypatch.setattr(zone.learner.detector, "assess_reading", lambda *_: 1 / 0)
    feed_by_minute(zone, failure_log)
    assert failure_calls == [True]
    assert zone.learner is None
    assert zone.closed_until == ONSET + 3600
