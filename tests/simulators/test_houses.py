"""Optional equipment, sensor errors and random houses."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from statistics import mean, pstdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulators import Airing, Climate, Fans, Fault, House, HouseKind, Lamps, Period, Screen, random_house
from tests.simulators.helpers import SUMMER, WINTER, get_air_temperatures, get_readings, simulate_hours

PI_HEATED_HOUSE = House(heating_band=4, pipe_lag=900, heater_dead_time=0)
CLEAR_CLIMATE = Climate(cloudiness=-6, spell_spread=0)


def test_default_house_matches_reference_readings():
    readings = get_readings(simulate_hours(WINTER, 24, interval=3 * 3600), "temperature")
    assert readings == [15.8, 15.8, 16.7, 19.5, 19.9, 19.9, 20.4, 15.5]


def test_pi_control_tracks_set_point_better_than_thermostat():
    pi_controlled, thermostat = simulate_hours(WINTER, 6, house=PI_HEATED_HOUSE), simulate_hours(WINTER, 6)
    assert mean(get_air_temperatures(pi_controlled)) == pytest.approx(16, abs=0.2)
    assert pstdev(get_air_temperatures(pi_controlled)) < pstdev(get_air_temperatures(thermostat)) / 2
    assert all(0 < power_fraction < 1 for power_fraction in get_readings(pi_controlled, "heater"))


def test_delivered_heat_decays_with_pipe_time_constant_after_failure():
    night = simulate_hours(
        WINTER,
        2,
        interval=900,
        house=PI_HEATED_HOUSE,
        faults=[Fault("heater_failure", WINTER + timedelta(minutes=1))],
    )
    assert night[1].heat_delivered / night[0].heat_delivered == pytest.approx(0.37, abs=0.02)


def test_half_power_fault_delivers_half_of_heat_demand():
    night = simulate_hours(WINTER, 3, faults=[Fault("heater_half_power", WINTER)])
    assert any(observation.heat_due for observation in night)
    assert all(observation.heat_delivered == observation.heat_due / 2 for observation in night)


def test_set_point_is_rate_limited_between_periods():
    house = House(ramp=2, periods=(Period(start=23, hours=4, offset=-2),))
    set_points = [
        observation.set_point for observation in simulate_hours(WINTER, 10, interval=3600, house=house)
    ]
    assert set_points == pytest.approx([14, 14, 14, 14, 16, 16, 16, 16, 18, 20], abs=0.05)


def test_set_points_are_revised_at_random_intervals():
    nights = simulate_hours(
        WINTER, 24 * 30, interval=86400, tick=1800, house=House(revision_interval=2 * 86400)
    )
    assert 2 < len({observation.set_point for observation in nights}) < 15


def test_radiative_loss_cools_unheated_house_below_outside_temperature():
    tunnel = House(heater_power=0, air_capacity=8e3, mass_coupling=0, sky_loss=20, climate=CLEAR_CLIMATE)
    night = simulate_hours(WINTER, 5, house=tunnel)
    assert not any(get_readings(night, "heater"))
    assert all(observation.air_temperature < observation.readings["outside"] - 1 for observation in night)


def test_fans_run_in_stages_and_pads_add_cooling():
    def simulate_with_fans(fans):
        return simulate_hours(SUMMER, 24, house=House(vent_area=0, fans=fans, climate=CLEAR_CLIMATE))

    closed, dry, wet = (
        simulate_with_fans(None),
        simulate_with_fans(Fans(airflow=0.02)),
        simulate_with_fans(Fans(airflow=0.02, pad_cooling=6)),
    )
    assert set(get_readings(dry, "fans")) == {0, 33, 67, 100}
    assert (
        max(get_air_temperatures(wet)) + 2
        < max(get_air_temperatures(dry))
        < max(get_air_temperatures(closed)) - 10
    )


def test_lamps_follow_timer_and_switch_off_at_high_radiation():
    day = simulate_hours(
        SUMMER, 24, interval=3600, house=House(lamps=Lamps(start=22, hours=16), climate=CLEAR_CLIMATE)
    )
    assert [get_readings(day, "lamps")[hour] for hour in (2, 12, 21, 23)] == [1, 0, 0, 1]


@pytest.mark.parametrize("equipment", [{"screen": Screen()}, {"lamps": Lamps(start=20)}])
def test_screen_or_lamps_reduce_heat_demand_at_night(equipment):
    equipped, baseline = (
        simulate_hours(WINTER, 6, house=house)
        for house in (replace(PI_HEATED_HOUSE, **equipment), PI_HEATED_HOUSE)
    )
    assert mean(get_readings(equipped, "heater")) < 0.8 * mean(get_readings(baseline, "heater"))


def test_manual_ventilation_cools_only_during_the_day():
    closed = House(heater_power=0, vent_area=0, air_capacity=8e3, mass_coupling=0, climate=CLEAR_CLIMATE)
    ventilated, unventilated = (
        get_air_temperatures(simulate_hours(SUMMER, 14, 3600, house=replace(closed, airing=airing)))
        for airing in (Airing(skipped=0), None)
    )
    assert ventilated[13] < unventilated[13] - 10
    assert ventilated[3] == pytest.approx(unventilated[3], abs=0.1)


def test_sensor_errors_change_readings_but_not_plant_state():
    house_with_sensor_errors = House(
        sensor_resolution=0.5, sensor_sun_error=4, sensor_loss=0.2, climate=CLEAR_CLIMATE
    )
    day = simulate_hours(SUMMER, 24, house=house_with_sensor_errors)
    assert get_air_temperatures(day) == get_air_temperatures(
        simulate_hours(SUMMER, 24, house=House(climate=CLEAR_CLIMATE))
    )
    received = [observation for observation in day if "temperature" in observation.readings]
    assert len(received) / len(day) == pytest.approx(0.8, abs=0.07)
    assert all(value % 0.5 == 0 for value in get_readings(received, "temperature"))
    assert (
        max(observation.readings["temperature"] - observation.air_temperature for observation in received) > 3
    )


def test_sensor_lag_attenuates_thermostat_oscillation():
    def compute_total_variation(house):
        return sum(
            abs(a - b)
            for a, b in pairwise(get_readings(simulate_hours(WINTER, 6, house=house), "temperature"))
        )

    assert compute_total_variation(House(sensor_lag=1800)) < compute_total_variation(House()) / 2


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([None, *HouseKind]), st.sampled_from([WINTER, SUMMER]))
def test_random_house_is_deterministic_and_temperatures_stay_bounded(seed, kind, start):
    house = random_house(seed, kind)
    assert house == random_house(seed, kind) != random_house(seed + 1, kind)
    assert all(
        -50 < temperature < 150
        for temperature in get_air_temperatures(simulate_hours(start, 24, tick=300, seed=seed, house=house))
    )


@pytest.mark.parametrize(
    ("create_invalid", "message"),
    [
        (lambda: Fans(stages=0), "stages must be above 0"),
        (lambda: Screen(shade=30), "shade must lie between 0 and 1"),
        (lambda: random_house(0, "igloo"), "igloo"),
        (lambda: simulate_hours(WINTER, 1, tick=0), "tick"),
    ],
)
def test_invalid_parameters_are_rejected(create_invalid, message):
    with pytest.raises(ValueError, match=message):
        create_invalid()
