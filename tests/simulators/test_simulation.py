import math
from datetime import datetime
from itertools import pairwise
from statistics import mean, stdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulators import Climate, House, simulate
from tests.simulators.helpers import SUMMER, WINTER, get_air_temperatures, get_readings, simulate_hours


def test_simulation_is_deterministic_for_a_seed():
    assert (
        simulate_hours(WINTER, 2, seed=1)
        == simulate_hours(WINTER, 2, seed=1)
        != simulate_hours(WINTER, 2, seed=2)
    )


@settings(max_examples=8)
@given(st.sampled_from([7.5, 45, 100, 300]), st.floats(0, 7200), st.integers())
def test_interval_affects_neither_physics_nor_weather(interval, dead_time, seed):
    house = House(heater_dead_time=dead_time)
    sparse = simulate_hours(WINTER, 12, interval=900, house=house, seed=seed)
    dense = simulate_hours(WINTER, 12, interval=interval, house=house, seed=seed)[:: round(900 / interval)]
    assert [observation.time for observation in dense] == [
        WINTER.timestamp() + 900 * index for index in range(48)
    ]
    assert get_air_temperatures(dense) == get_air_temperatures(sparse)
    for signal in ("radiation", "wind", "heater", "vent"):
        assert get_readings(dense, signal) == get_readings(sparse, signal)


def test_energy_balance_closes_over_one_day_of_readings():
    house = House(vent_area=0, drift=0, draught=0)
    day = simulate_hours(WINTER, 24, interval=60, house=house)
    supplied_energy = net_energy = 0
    for observation in day[:-1]:
        gain = (
            observation.heat_delivered
            + (house.sun_to_air + house.sun_to_mass) * observation.readings["radiation"]
        )
        loss = house.cover_loss + house.wind_loss * observation.readings["wind"]
        supplied_energy += 60 * gain
        net_energy += 60 * (gain - loss * (observation.air_temperature - observation.readings["outside"]))
    stored_energy = house.air_capacity * (day[-1].air_temperature - day[0].air_temperature)
    stored_energy += house.mass_capacity * (day[-1].mass_temperature - day[0].mass_temperature)
    assert net_energy == pytest.approx(stored_energy, abs=0.001 * supplied_energy)


def test_heater_power_drifts_slowly():
    power = [observation.heat_due for observation in simulate_hours(WINTER, 7 * 24) if observation.heat_due]
    assert max(power) / min(power) > 1.02
    assert all(after == pytest.approx(before, rel=0.02) for before, after in pairwise(power))


def test_readings_are_noisy_and_quantised():
    day = simulate_hours(SUMMER, 24, interval=60, house=House(sensor_noise=0.3, sensor_drift=0))
    errors = [observation.readings["temperature"] - observation.air_temperature for observation in day]
    assert mean(errors) == pytest.approx(0, abs=0.03)
    assert stdev(errors) == pytest.approx(0.3, rel=0.1)
    for signal, digits in {"temperature": 1, "outside": 1, "wind": 1, "radiation": 0, "vent": 0}.items():
        assert all(value == round(value, digits) for value in get_readings(day, signal))


def test_thermometer_offset_drifts_slowly():
    days = simulate_hours(SUMMER, 72, house=House(sensor_noise=0, sensor_drift=2))
    errors = [observation.readings["temperature"] - observation.air_temperature for observation in days]
    assert max(errors) - min(errors) > 0.5
    assert all(abs(after - before) < 0.3 for before, after in pairwise(errors))


@pytest.mark.parametrize(
    ("create_invalid", "message"),
    [
        (lambda: simulate(datetime(2026, 1, 1)), "time zone"),
        (lambda: simulate(WINTER, interval=0), "interval"),
        (lambda: simulate(WINTER, interval=math.nan), "interval"),
        (lambda: House(heater_dead_time=-1), "heater_dead_time must not be negative"),
        (lambda: House(day_set_point=math.inf), "day_set_point must be a finite number"),
        (lambda: House(air_capacity=0), "air_capacity must be above 0"),
        (lambda: Climate(latitude=91), "latitude"),
    ],
)
def test_invalid_parameters_are_rejected_before_iteration(create_invalid, message):
    with pytest.raises(ValueError, match=message):
        create_invalid()
