"""The detection of a temperature outside its baseline range, without a heater signal."""

import math
from itertools import pairwise

import pytest

from svr_online.alerts.alert import Kind, Level
from svr_online.sample import Role, Sample
from tests.heat.houses import DetectorHarness, create_fault, find_first_alert_index, simulate_samples
from tests.support.zones import START, T0

APRIL = START.replace(month=4)


def create_samples(days, inside, outside=lambda day: 5.0):
    """Return samples at 15 min. `inside` and `outside` map the time in days to a temperature."""
    house_samples = [
        (T0 + 900 * index, inside(index / 96), [0, outside(index / 96)]) for index in range(days * 96)
    ]
    return [
        Sample(timestamp, temperature, inputs, inputs) for timestamp, temperature, inputs in house_samples
    ]


def is_night(day):
    return not 0.3 < day % 1 < 0.8


def test_alert_persists_while_the_house_is_cold():
    alerts = DetectorHarness(roles=()).learn(
        simulate_samples(20, create_fault("heater_failure", 4), step=900)
    )
    assert 0 <= find_first_alert_index(alerts) - 4 * 96 <= 4
    assert all(alerts[find_first_alert_index(alerts) :])


@pytest.mark.parametrize("roles", [(), [Role.OUTSIDE]])
def test_daytime_failure_is_detected_on_every_following_night(roles):
    house_samples = simulate_samples(9, create_fault("heater_failure", 5.5, start=APRIL), start=APRIL)
    alerts = DetectorHarness(roles).learn(house_samples)
    assert find_first_alert_index(alerts) > 5.5 * 288
    assert house_samples[find_first_alert_index(alerts)].target > 12
    assert all(alerts[night * 288] for night in (6, 7, 8))


@pytest.mark.parametrize("resolution", [0.5, 1])
def test_failure_is_detected_with_a_coarse_thermometer(resolution):
    house_samples = simulate_samples(4.2, create_fault("heater_failure", 4))
    quantised_samples = [
        sample._replace(target=round(sample.target / resolution) * resolution) for sample in house_samples
    ]
    assert 0 < find_first_alert_index(DetectorHarness(roles=()).learn(quantised_samples)) - 4 * 288 <= 12


def test_lowered_set_point_raises_two_alerts_until_accepted():
    house_samples = create_samples(
        20, lambda day: (12 if 4.5 < day < 18.5 else 16 if day < 4.5 else 8) if is_night(day) else 20
    )
    harness = DetectorHarness(roles=(), step=900)
    alerts = harness.learn(house_samples[: 12 * 96])
    assert sum(bool(current and not previous) for previous, current in pairwise(alerts)) == 2
    assert alerts[-1].kind is Kind.COLDER_THAN_EXPECTED
    assert not any(
        harness.learn([house_samples[12 * 96]._replace(accepted=True), *house_samples[12 * 96 + 1 : 18 * 96]])
    )
    assert harness.learn(house_samples[18 * 96 :])[-1]


def test_cool_day_is_a_watch_and_new_minimum_is_a_warning():
    def compute_inside(day):
        return (12 if day > 11.5 else 16) if is_night(day) else (16.5 if day > 10 else 20)

    alerts = DetectorHarness(roles=(), step=900).learn(create_samples(12, compute_inside))
    assert 10.3 < find_first_alert_index(alerts) / 96 < 10.35
    assert 11.8 < find_first_alert_index(alerts, Level.WARNING) / 96 < 11.85


def test_fast_drop_is_detected_at_a_smaller_excess():
    def find_alert_temperature(cooling_rate):
        house_samples = create_samples(
            11, lambda day: 16 if is_night(day) else 22 - cooling_rate * max(day - 10.35, 0)
        )
        return house_samples[
            find_first_alert_index(DetectorHarness(roles=(), step=900).learn(house_samples))
        ].target

    assert find_alert_temperature(30) > 20 > find_alert_temperature(8)


def test_severe_drop_is_an_immediate_warning_during_warm_up():
    house_samples = create_samples(
        4, lambda day: 16 - 100 * min(max(day - 3.1, 0), 0.1) if is_night(day) else 20
    )
    assert (
        house_samples[
            find_first_alert_index(DetectorHarness(roles=(), step=900).learn(house_samples), Level.WARNING)
        ].target
        > 13.5
    )


def test_short_baseline_has_a_wider_margin():
    def has_alert(days):
        house_samples = create_samples(
            days + 1, lambda day: (14.8 if day > days + 0.5 else 16) if is_night(day) else 20
        )
        house_samples = [
            sample._replace(target=sample.target - 0.01 * (index % 2))
            for index, sample in enumerate(house_samples)
        ]
        return any(
            alert and alert.level is Level.WARNING
            for alert in DetectorHarness(roles=(), step=900).learn(house_samples)
        )

    assert has_alert(10)
    assert not has_alert(2)


def test_latched_alert_ends_after_a_normal_night():
    house_samples = create_samples(9, lambda day: (12 if 4.5 < day < 7.5 else 16) if is_night(day) else 20)
    alerts = DetectorHarness(roles=(), step=900).learn(house_samples)
    assert alerts[round(7.5 * 96)]
    assert not any(alerts[8 * 96 :])


def test_outside_temperature_offsets_the_baseline():
    def compute_outside(day):
        return 8 - 3 * math.cos(math.tau * day) - 7 * min(max(day - 5, 0), 1)

    house_samples = create_samples(8, lambda day: compute_outside(day) + 2, compute_outside)
    assert any(DetectorHarness(roles=(), step=900).learn(house_samples))
    assert not any(DetectorHarness([Role.OUTSIDE], step=900).learn(house_samples))


def test_baseline_expires_after_a_long_gap():
    house_samples = create_samples(60, lambda day: 20 if day < 30 else 10)
    assert not any(
        DetectorHarness(roles=(), step=900).learn(house_samples[: 5 * 96] + house_samples[55 * 96 :])
    )
