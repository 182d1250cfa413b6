from itertools import pairwise

import pytest

from simulators import House
from simulators.controller import Controller
from simulators.weather_model import WeatherState
from tests.simulators.helpers import SUMMER, WINTER, get_air_temperatures, get_readings, simulate_hours


def test_thermostat_keeps_its_state_inside_hysteresis_band():
    controller = Controller(House(night_set_point=10, hysteresis=2))
    for temperature, heater in [(9.5, 0), (8.9, 1), (10.9, 1), (11.1, 0), (9.1, 0)]:
        controller.update_commands(temperature, 3, WeatherState(0, 0, 0))
        assert controller.heater == heater


@pytest.mark.parametrize(("temperature", "vent"), [(15, 0), (22, 0), (23, 25), (26, 100), (40, 100)])
def test_vent_command_is_proportional_to_excess_temperature(temperature, vent):
    controller = Controller(House(day_set_point=20, vent_margin=2, vent_band=4))
    controller.update_commands(temperature, 12, WeatherState(0, 0, 0))
    assert controller.vent == vent


@pytest.mark.parametrize("dead_time", [0, 45, 600, 5415])
def test_each_actuator_applies_commands_after_its_dead_time(dead_time):
    house = House(heater_dead_time=dead_time, vent_dead_time=dead_time + 30, vent_margin=0, drift=0)
    day = simulate_hours(WINTER, hours=24, interval=15, house=house)
    delay_steps = dead_time // 15
    assert set(get_readings(day, "heater")) == {0, 1}
    assert any(get_readings(day, "vent"))
    for commanded, at_heater_arrival, at_vent_arrival in zip(
        day, day[delay_steps:], day[delay_steps + 2 :], strict=False
    ):
        assert (
            at_heater_arrival.heat_delivered
            == at_heater_arrival.heat_due
            == commanded.readings["heater"] * house.heater_power
        )
        assert at_vent_arrival.vent_position == commanded.readings["vent"]


@pytest.mark.parametrize("dead_time", [0, 137, 3600])
def test_step_response_starts_after_exactly_the_dead_time(dead_time):
    house = House(heater_dead_time=dead_time, night_set_point=-50)  # the first heat demand is at 07:00
    morning = simulate_hours(WINTER.replace(hour=7), hours=1.1, interval=1, house=house)
    slopes = [after - before for before, after in pairwise(get_air_temperatures(morning))]
    assert all(slope < 0.0005 for slope in slopes[:dead_time])
    assert slopes[dead_time] > 0.002


@pytest.mark.parametrize("seed", range(3))
def test_default_house_oscillates_about_set_points_in_winter(seed):
    day = simulate_hours(WINTER, hours=24, seed=seed)
    night, evening = day[: 7 * 12], day[17 * 12 : 19 * 12]
    assert all(abs(temperature - 16) < 2 for temperature in get_air_temperatures(night))
    assert all(abs(temperature - 20) < 2 for temperature in get_air_temperatures(evening))
    assert 1 < max(get_air_temperatures(night)) - min(get_air_temperatures(night)) < 3
    assert sum(before < after for before, after in pairwise(get_readings(night, "heater"))) >= 4


def test_default_house_ventilates_at_high_radiation():
    sunny_observations = [
        observation
        for observation in simulate_hours(SUMMER, hours=72, seed=1)
        if observation.readings["radiation"] > 500
    ]
    assert min(get_readings(sunny_observations, "vent")) > 0
    assert max(get_readings(sunny_observations, "heater")) == 0
    assert max(get_air_temperatures(sunny_observations)) < 35
