"""The fault state that the forecasters are given, and the fault mask."""

from dataclasses import replace

import numpy as np
import pytest

from svr_online.alerts.alert import Kind, Level
from svr_online.faults.heater_features import compute_channels
from svr_online.forecast.interface import FaultState
from svr_online.history import TARGET
from svr_online.sample import Sample
from tests.heat.houses import WINTER, DetectorHarness, create_fault, find_first_alert_index, simulate_samples
from tests.support.zones import START, T0


def create_samples(temperatures):
    return [Sample(T0 + 300 * index, value, [0, 0], [0, 0]) for index, value in enumerate(temperatures)]


@pytest.mark.parametrize("options", [{}, {"roles": ()}], ids=["heater signal", "thermometer alone"])
def test_failed_holds_while_the_house_falls_and_not_while_the_sun_warms_it(options):
    april = START.replace(month=4)
    samples = simulate_samples(9, create_fault("heater_failure", 5.5, start=april), start=april)
    harness = DetectorHarness(**options)
    assert harness.states[find_first_alert_index(harness.learn(samples), Level.WARNING)] is FaultState.FAILED
    last_hour_changes = [
        samples[index].target - samples[index - 12].target
        for index, state in enumerate(harness.states)
        if state is FaultState.FAILED
    ]
    assert max(last_hour_changes) < 1


def test_weak_heater_that_still_reaches_its_set_point_has_not_failed():
    harness = DetectorHarness()
    house = replace(WINTER, heater_power=300)
    harness.learn(simulate_samples(12, create_fault("heater_half_power", 4), house=house)[: 6 * 288])
    assert set(harness.states[5 * 288 :]) == {FaultState.WEAK}


def test_lowered_set_point_is_failed_only_at_first():
    harness = DetectorHarness(roles=())
    alerts = harness.learn(
        create_samples([16 + 0.1 * (index % 2) - 4 * (index > 4 * 288) for index in range(7 * 288)])
    )
    assert all(alerts[4 * 288 + 3 :])
    assert FaultState.FAILED in harness.states
    assert set(harness.states[4 * 288 + 36 :]) == {FaultState.SUSPECTED}


@pytest.mark.parametrize(("daily_swing", "is_too_warm"), [(0, True), (3, False)])
def test_small_rise_is_too_warm_only_in_a_tightly_controlled_room(daily_swing, is_too_warm):
    steps = np.arange(4 * 288 + 9)
    compressor_cycle = 0.6 * np.sin(steps)
    rise = 0.35 * np.maximum(steps - 4 * 288, 0)
    temperatures = 4 + compressor_cycle + rise + daily_swing * np.cos(steps / 288 * 2 * np.pi)
    harness = DetectorHarness(roles=())
    alerts = harness.learn(create_samples(temperatures.tolist()))
    assert not any(alerts[: 4 * 288])
    assert (harness.states[-1] is FaultState.TOO_WARM) is is_too_warm
    assert (alerts[-1] and alerts[-1][:2]) == (
        (Kind.WARMER_THAN_EXPECTED, Level.WARNING) if is_too_warm else None
    )


def test_fault_is_masked_once_it_has_passed():
    samples, harness = simulate_samples(4.5, create_fault("heater_failure", 4, hours=3)), DetectorHarness()
    harness.learn(samples[: 4 * 288 + 30])
    assert np.isfinite(harness.history.get_steps(288)[:, TARGET]).all()
    harness.learn(samples[4 * 288 + 30 :])
    is_masked = np.isnan(harness.history.get_steps(len(samples))[:, TARGET])
    assert is_masked[4 * 288 : 4 * 288 + 36].all()
    assert not is_masked[: 4 * 288 - 12].any()
    assert not is_masked[-48:].any()


def test_moving_averages_in_operation_equal_those_in_training():
    harness = DetectorHarness()
    harness.learn(simulate_samples(4))
    heat, monitor = harness.heat, harness.detector.heater
    channels = compute_channels(heat.balance, heat.get_training_series())
    assert monitor.averages == pytest.approx(monitor.profile.compute_averages(channels, 300)[-1], abs=1e-3)
