"""A heater signal that is stuck on, and a heater that does not come on."""

from copy import deepcopy
from dataclasses import replace

import pytest

from svr_online.alerts.alert import HEATER, Level
from svr_online.faults.fault_detector import Diagnosis
from svr_online.heat.balance import UnavailableReason
from svr_online.sample import Sample
from tests.heat.houses import (
    WINTER,
    DetectorHarness,
    create_fault,
    find_first_alert_index,
    map_heater_signal,
    simulate_samples,
)
from tests.support.zones import DAY, T0

ONSET_INDEX = 4 * 288


@pytest.fixture(scope="module")
def trained_harness():
    harness = DetectorHarness()
    harness.learn(simulate_samples(4))
    return harness


@pytest.fixture
def harness(trained_harness):
    return deepcopy(trained_harness)


def set_signal(house_samples, value):
    return [map_heater_signal(sample, lambda _: value) for sample in house_samples]


def has_warning(alerts):
    return any(alert and alert.level is Level.WARNING for alert in alerts)


def find_switch_off_index(house_samples, start_index):
    return next(
        i
        for i in range(start_index, len(house_samples))
        if house_samples[i - 1].inputs[0] > house_samples[i].inputs[0]
    )


@pytest.mark.parametrize("hour", range(0, 24, 3))
def test_signal_stuck_on_in_a_healthy_house_is_a_signal_fault(harness, hour):
    house_samples, index = simulate_samples(6), ONSET_INDEX + 12 * hour
    assert not has_warning(
        harness.learn([*house_samples[ONSET_INDEX:index], *set_signal(house_samples[index:], 1.0)])
    )
    assert harness.detector.get_diagnosis().is_signal_stuck
    assert harness.create_forecaster() is UnavailableReason.STUCK_ON


@pytest.mark.parametrize("hour", [1, 11, 22])
def test_lost_off_raises_no_warning_and_ends_at_the_next_off(harness, hour):
    house_samples = simulate_samples(6)
    lost_index = find_switch_off_index(house_samples, ONSET_INDEX + 12 * hour)
    next_index = find_switch_off_index(house_samples, lost_index + 1)
    corrupted = [
        *house_samples[ONSET_INDEX:lost_index],
        *set_signal(house_samples[lost_index:next_index], 1.0),
        *house_samples[next_index:],
    ]
    assert not has_warning(harness.learn(corrupted))
    assert harness.detector.get_diagnosis() == Diagnosis()


def test_heater_failure_behind_a_stuck_signal_is_a_warning(harness):
    house_samples = set_signal(simulate_samples(5.2, create_fault("heater_failure", 5))[ONSET_INDEX:], 1.0)
    alerts = harness.learn(house_samples)
    warning_index = find_first_alert_index(alerts, Level.WARNING)
    assert warning_index > 288
    assert house_samples[warning_index].target > 12.5
    assert alerts[warning_index].cause == HEATER


def test_dead_heater_that_draws_no_power_is_a_warning_until_it_runs_again(harness):
    house_samples = simulate_samples(4.5, create_fault("heater_failure", 4, hours=3))[ONSET_INDEX:]
    alerts = harness.learn([*set_signal(house_samples[:36], 0.0), *house_samples[36:]])
    warning_index = find_first_alert_index(alerts, Level.WARNING)
    assert house_samples[warning_index].target > 13
    assert {(alert.cause, alert.heater_minutes) for alert in alerts[warning_index:36]} == {(HEATER, None)}
    assert not any(alerts[72:])


def test_set_point_lowered_by_two_degrees_raises_no_warning(harness):
    lowered_run = simulate_samples(6, house=replace(WINTER, night_set_point=14, day_set_point=18))
    assert not has_warning(harness.learn(lowered_run[ONSET_INDEX:]))


def test_idle_heater_in_mild_weather_raises_nothing(harness):
    mild_run = [Sample(T0 + 4 * DAY + 300 * i, 20.5, [0, 19.0], [0, 19.0]) for i in range(1, 2 * 288)]
    assert not any(alert and alert.cause == HEATER for alert in harness.learn(mild_run))


def test_heater_that_is_switched_off_on_purpose_is_forgotten_on_accept(harness):
    house_samples = set_signal(simulate_samples(5.2, create_fault("heater_failure", 4))[ONSET_INDEX:], 0.0)
    assert harness.learn(house_samples[:48])[-1].cause == HEATER
    assert not any(harness.learn([house_samples[48]._replace(accepted=True), *house_samples[49:]]))
