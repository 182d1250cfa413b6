"""The detection of a dead or weak heater in a zone that has its signal."""

from copy import deepcopy
from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest

from simulators import Climate, House
from svr_online.alerts.alert import HEATER, Level
from svr_online.alerts.wording import format_alert
from svr_online.heat.balance import UnavailableReason
from svr_online.sample import Sample
from tests.heat.houses import (
    WINTER,
    DetectorHarness,
    create_fault,
    find_first_alert_index,
    map_heater_signal,
    simulate_polling,
    simulate_samples,
)
from tests.support.zones import DAY, T0

FROST_HEATED_HOUSE = House(
    night_set_point=5, day_set_point=5, vent_margin=17, heater_power=80, climate=Climate(night_temperature=6)
)
HEAVY_HOUSE = replace(WINTER, air_capacity=90e3, heater_dead_time=1200)
OVERSIZED_HEATER_HOUSE = replace(WINTER, air_capacity=40e3, heater_power=230, heater_dead_time=1800)


def test_healthy_heater_has_a_delivered_fraction_near_one():
    harness, delivered_fractions = DetectorHarness(), []
    for sample in simulate_samples(6):
        assert harness.learn([sample]) == [None]
        delivered_fractions.append(harness.detector.heater.delivered_fraction)
    assert np.quantile(delivered_fractions[2 * 288 :], [0.1, 0.9]) == pytest.approx([1, 1], abs=0.2)


def test_polled_switch_raises_no_alert():
    assert not any(
        DetectorHarness().learn(
            simulate_polling(simulate_samples(6, house=replace(WINTER, air_capacity=35e3)))
        )
    )


@pytest.mark.parametrize("house", [HEAVY_HOUSE, FROST_HEATED_HOUSE])
@pytest.mark.parametrize(("kind", "max_loss"), [("heater_failure", 1), ("heater_half_power", 2)])
def test_daytime_fault_is_detected_before_the_maximum_loss(house, kind, max_loss):
    house_samples, healthy_twin = (
        simulate_samples(5, create_fault(kind, 4.625), house=house),
        simulate_samples(5, house=house),
    )
    alerts = DetectorHarness().learn(house_samples)
    alert_index = find_first_alert_index(alerts)
    assert alert_index >= 4.625 * 288
    assert alerts[alert_index].cause == HEATER
    assert (
        max(
            healthy.target - faulty.target
            for healthy, faulty in zip(healthy_twin, house_samples[: alert_index + 1], strict=False)
        )
        < max_loss
    )
    assert "The heater has been on for " in format_alert(
        alerts[find_first_alert_index(alerts, Level.WARNING) + 1], 10, "C", UTC
    )


def test_weak_heater_is_excluded_from_the_fit_until_accepted():
    house_samples, harness = (
        simulate_samples(12, create_fault("heater_half_power", 4), house=replace(WINTER, heater_power=300)),
        DetectorHarness(),
    )
    alerts = harness.learn(house_samples[: 9 * 288])
    healthy_gain = harness.create_forecaster().balance.gain
    assert all(alert.cause == HEATER for alert in alerts[find_first_alert_index(alerts) :])
    assert harness.detector.heater.delivered_fraction == pytest.approx(0.5, abs=0.15)
    alerts = harness.learn([house_samples[9 * 288]._replace(accepted=True), *house_samples[9 * 288 + 1 :]])
    assert not any(alerts[:288])
    assert not any(alert and alert.cause for alert in alerts)
    assert harness.create_forecaster().balance.gain == pytest.approx(healthy_gain / 2, rel=0.3)


def test_weak_heater_is_a_watch_until_the_valve_saturates():
    valve = replace(WINTER, heater_power=420, heating_band=6, integral_time=5400, day_set_point=19)
    weak, dead = create_fault("heater_half_power", 5), create_fault("heater_failure", 5.2)
    house_samples = simulate_samples(5.3, weak, dead, house=valve)
    alerts = DetectorHarness().learn(house_samples)
    assert 5 * 288 <= find_first_alert_index(alerts) < 5.05 * 288
    assert all(alerts[find_first_alert_index(alerts) :])
    assert "less heat than usual" in format_alert(alerts[find_first_alert_index(alerts)], 10, "C", UTC)
    assert find_first_alert_index(alerts, Level.WARNING) > 5.2 * 288


def test_transient_shortfall_is_only_a_watch():
    house_samples, harness = simulate_samples(4.3), DetectorHarness()
    harness.learn(house_samples[: 4 * 288])
    heated_index = next(
        index
        for index in range(4 * 288, len(house_samples))
        if house_samples[index - 2].step_means[0] == house_samples[index - 3].step_means[0] == 1
    )
    harness.learn(house_samples[4 * 288 : heated_index])
    # Find the smallest step loss that raises an alert, as from a briefly opened door.
    for loss in np.arange(0.1, 1, 0.02):
        cooled_samples = [
            sample._replace(target=sample.target - loss * 0.97**index)
            for index, sample in enumerate(house_samples[heated_index:])
        ]
        if any(alerts := deepcopy(harness).learn(cooled_samples)):
            break
    assert {alert.level for alert in alerts if alert} == {Level.WATCH}
    assert not any(alerts[18:])
    harness.learn(cooled_samples[: find_first_alert_index(alerts) + 1])
    assert harness.learn([cooled_samples[find_first_alert_index(alerts) + 1]._replace(accepted=True)]) == [
        None
    ]


def test_venting_of_an_overshoot_raises_no_alert():
    assert not any(
        DetectorHarness().learn(
            simulate_samples(
                4, house=replace(OVERSIZED_HEATER_HOUSE, air_capacity=45e3, heater_dead_time=1200)
            )
        )
    )


def test_venting_does_not_mask_a_daytime_failure():
    house_samples, healthy_twin = (
        simulate_samples(6.6, create_fault("heater_failure", 6.5), house=OVERSIZED_HEATER_HOUSE),
        simulate_samples(6.6, house=OVERSIZED_HEATER_HOUSE),
    )
    alert_index = find_first_alert_index(DetectorHarness().learn(house_samples))
    assert alert_index >= 6.5 * 288
    assert healthy_twin[alert_index].target - house_samples[alert_index].target < 2


def test_alert_ends_after_a_repair():
    alerts = DetectorHarness().learn(simulate_samples(4.5, create_fault("heater_failure", 4, hours=3)))
    assert all(alerts[4 * 288 + 12 : 4 * 288 + 36])
    assert not any(alerts[4 * 288 + 66 :])


def test_forecast_excludes_the_heat_of_a_dead_heater():
    harness = DetectorHarness()
    harness.learn(simulate_samples(4.2, create_fault("heater_failure", 4))[: 4 * 288 + 18])
    forecaster = harness.create_forecaster()
    assert forecaster.what_if(1).values[11] < forecaster.temperature
    assert forecaster.can_hold(12) is False


def test_dead_heater_is_detected_with_a_slow_thermometer():
    house_samples, last_value = [], 0.0
    for sample in simulate_samples(4.2, create_fault("heater_failure", 4)):
        is_measured = sample.time % 900 == 0
        last_value = sample.target if is_measured or not last_value else last_value
        house_samples.append(sample._replace(target=last_value, measured=is_measured, trusted=is_measured))
    alerts = DetectorHarness().learn(house_samples)
    assert 0 < find_first_alert_index(alerts) - 4 * 288 <= 9
    assert alerts[-1].cause == HEATER


def test_balance_is_retained_through_a_summer():
    harness, house_samples = (
        DetectorHarness(step=900),
        simulate_samples(4.2, create_fault("heater_failure", 4), step=900),
    )
    harness.learn(house_samples[: 4 * 96])
    idle_samples = [
        Sample(T0 + 4 * DAY + 900 * index, 16.0, [0, 15.0], [0, 15.0]) for index in range(1, 40 * 96 + 1)
    ]
    harness.learn(idle_samples)
    harness.learn(
        [sample._replace(time=sample.time + 40 * DAY) for sample in house_samples[4 * 96 : 4 * 96 + 5]]
    )
    assert harness.detector.heater.is_urgent


def test_dead_frost_heater_is_detected_without_a_balance():
    cooling = [12 - index / 100 for index in range(900)]
    house_samples = [
        Sample(T0 + 300 * index, air, [air < 5, air - 2], [float(air < 5), air - 2])
        for index, air in enumerate(cooling)
    ]
    harness = DetectorHarness()
    alerts = harness.learn(house_samples)
    assert harness.create_forecaster() is UnavailableReason.HARDLY_SWITCHED
    assert cooling[find_first_alert_index(alerts)] > 4
    assert alerts[-1].cause == HEATER


def test_constant_heater_signal_raises_no_alert():
    assert not any(
        DetectorHarness().learn([map_heater_signal(sample, lambda _: 1.0) for sample in simulate_samples(6)])
    )


@pytest.mark.parametrize("stuck_index", [4 * 288 + 3 * index for index in range(4)])
def test_stuck_thermometer_raises_no_house_alert(stuck_index):
    house_samples = simulate_samples(5)
    stuck_samples = [
        sample._replace(target=house_samples[stuck_index].target) for sample in house_samples[stuck_index:]
    ]
    assert not any(DetectorHarness().learn(house_samples[:stuck_index] + stuck_samples))
