"""The estimation of the heater signal's off and full-power levels."""

import numpy as np
import pytest

from svr_online.faults.heater_classifier import HeaterCondition
from svr_online.heat.balance import UnavailableReason
from svr_online.heat.heater_levels import HeaterLevels
from tests.heat.houses import DetectorHarness, create_fault, map_heater_signal, simulate_samples

READINGS_PER_DAY = 288
SWITCH = np.tile([0.0, 0, 0, 0, 1, 1, 1, 1], 3 * READINGS_PER_DAY // 8)
TWO_STAGE = np.tile([0, 0, 0.5, 0.5, 0.5, 1, 1, 0.5], 3 * READINGS_PER_DAY // 8)
VALVE = np.clip(0.3 + 0.7 * np.sin(np.arange(3 * READINGS_PER_DAY) / 30), 0, None)


def estimate_levels(readings):
    return HeaterLevels().estimate(readings, readings, READINGS_PER_DAY)


def add_mains_noise(readings):
    return readings * np.random.default_rng(0).normal(1, 0.04, len(readings))


def scale_heater(house_samples, factor, standby=0.0):
    return [
        map_heater_signal(sample, lambda duty_cycle: standby + factor * duty_cycle)
        for sample in house_samples
    ]


@pytest.mark.parametrize("duty_cycles", [SWITCH, TWO_STAGE, VALVE], ids=["switch", "two-stage", "valve"])
@pytest.mark.parametrize("full_power", [0.002, 0.8, 1.0, 30, 2000])
def test_duty_cycle_is_recovered_in_any_unit(duty_cycles, full_power):
    readings = add_mains_noise(full_power * (0.01 + duty_cycles))
    recovered = estimate_levels(readings).compute_duty_cycle(readings)
    assert np.abs(recovered - duty_cycles).mean() < 0.03
    assert not recovered[duty_cycles == 0].any()


@pytest.mark.parametrize("full_range", [1, 100])
def test_partly_open_valve_keeps_its_nominal_range(full_range):
    assert estimate_levels(0.6 * full_range * VALVE).full == full_range


def test_valve_that_never_closes_has_no_standby_level():
    assert estimate_levels(50 + 10 * VALVE) == HeaterLevels(0, 100, is_staged=False, is_polled=True)


@pytest.mark.parametrize("outlier_indices", [slice(5, None, 50), slice(100, 140)], ids=["isolated", "hours"])
def test_outliers_do_not_change_the_levels(outlier_indices):
    readings = 2000 * SWITCH
    readings[outlier_indices] = 65535
    assert estimate_levels(readings) == HeaterLevels(0, 2000, is_polled=True)


def test_levels_are_kept_while_the_signal_is_zero():
    levels = HeaterLevels(0, 2000)
    assert levels.estimate(np.zeros(1000), np.zeros(1000), READINGS_PER_DAY) == levels


def test_what_if_takes_the_unit_of_the_signal():
    switch_harness, power_harness = DetectorHarness(), DetectorHarness()
    switch_harness.learn(simulate_samples(4))
    power_harness.learn(scale_heater(simulate_samples(4), 2000, standby=40))
    switch_forecaster, power_forecaster = (
        switch_harness.create_forecaster(),
        power_harness.create_forecaster(),
    )
    for duty_cycle, watts in (0, 0), (0, 40), (0.5, 1040), (1, 2040):
        expected = switch_forecaster.what_if(duty_cycle).values
        assert power_forecaster.what_if(watts).values == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("old_full", "new_full"), [(1, 2000), (2000, 2), (100, 1)])
def test_change_of_unit_relearns_the_balance_without_an_alert(old_full, new_full):
    harness, house_samples = DetectorHarness(), simulate_samples(6)
    alerts = harness.learn(scale_heater(house_samples[: 3 * 288], old_full))
    alerts += harness.learn(scale_heater(house_samples[3 * 288 :], new_full))
    assert not any(alerts)
    assert not isinstance(forecaster := harness.create_forecaster(), UnavailableReason)
    assert forecaster.levels.full == new_full


def test_switching_standby_draw_is_not_a_change_of_unit():
    harness, house_samples = DetectorHarness(), simulate_samples(5, create_fault("heater_failure", 4))
    harness.learn(scale_heater(house_samples[: 4 * 288], 2000))
    harness.learn(
        map_heater_signal(sample, lambda _, index=index: 20.0 * (index % 12 < 4))
        for index, sample in enumerate(house_samples[4 * 288 :])
    )
    assert harness.heat.levels.full == 2000
    assert harness.detector.heater.condition is HeaterCondition.NO_START
