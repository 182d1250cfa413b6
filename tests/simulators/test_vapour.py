from dataclasses import replace
from statistics import correlation, mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulators import Fault, FaultKind, House, Hygrometer, Moisture, random_house
from simulators.physics import Forcing
from simulators.vapour import LATENT_HEAT, VapourBalance, compute_saturation_density
from simulators.weather_model import WeatherState
from tests.simulators.helpers import SUMMER, WINTER, get_air_temperatures, get_readings, simulate_hours

HOUSE = House(hygrometer=Hygrometer())


def simulate_humidity(start=WINTER, **moisture):
    house = replace(HOUSE, moisture=Moisture(**moisture))
    return get_readings(simulate_hours(start, 48, house=house, tick=300), "humidity")


@pytest.mark.parametrize(("temperature", "expected"), [(0, 4.85), (10, 9.40), (30, 30.4)])
def test_saturation_density_matches_tables(temperature, expected):
    assert compute_saturation_density(temperature) == pytest.approx(expected, rel=0.005)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([WINTER, SUMMER]), st.sampled_from([300, 3600]))
def test_humidity_is_bounded_and_changes_no_other_reading(seed, start, tick):
    house = random_house(seed)
    day = simulate_hours(start, 24, house=house, seed=seed, tick=tick)
    expected = simulate_hours(start, 24, house=replace(house, hygrometer=None), seed=seed, tick=tick)
    assert get_air_temperatures(day) == get_air_temperatures(expected)
    for observation, expected_observation in zip(day, expected, strict=True):
        assert observation.vapour_density > 0
        assert 0 <= observation.readings.pop("humidity", 0) <= 100
        assert observation.readings == expected_observation.readings


def test_sealed_house_stores_all_transpired_water():
    moisture = Moisture(leak=0, condensation=0, leaf_conductance=0, crop_drift=0, crop_wander=0, waterings=0)
    balance = VapourBalance(House(moisture=moisture), seed=0, tick=60)
    initial_density = balance.density
    for _ in range(10):
        balance.advance_tick(30, Forcing(WeatherState(temperature=10, radiation=300, wind=2)))
    expected = 600 * moisture.sun_to_vapour * 300 / LATENT_HEAT
    assert moisture.height * (balance.density - initial_density) == pytest.approx(expected)


@pytest.mark.parametrize(
    "moisture", [{"leak": 0.004}, {"condensation": 0.01}, {"vent_exchange": 0.02, "vent_above": 70}]
)
def test_sinks_lower_the_humidity(moisture):
    assert mean(simulate_humidity(**moisture)) < mean(simulate_humidity()) - 3


def test_fog_raises_the_daily_minimum():
    assert min(simulate_humidity(SUMMER, fog=0.1, fog_below=80)) > min(simulate_humidity(SUMMER)) + 5


def test_summer_humidity_falls_as_the_temperature_rises():
    days = simulate_hours(SUMMER, 72, house=HOUSE, tick=300)
    assert correlation(get_readings(days, "humidity"), get_air_temperatures(days)) < -0.5


def test_hygrometer_is_biased_quantised_and_saturates():
    house = House(hygrometer=Hygrometer(bias=5, resolution=1, saturation=93))
    readings = get_readings(simulate_hours(WINTER, 48, house=house, tick=300), "humidity")
    assert max(readings) == 93
    assert all(value.is_integer() for value in readings)
    assert min(readings) == pytest.approx(min(simulate_humidity()) + 5, abs=0.6)


def test_hygrometer_shares_the_faults_of_the_thermometer():
    faults = [
        Fault(FaultKind.FROZEN_SENSOR, WINTER, 3600),
        Fault(FaultKind.DEAD_SENSOR, WINTER.replace(hour=1)),
    ]
    observations = simulate_hours(WINTER, 2, house=HOUSE, faults=faults, tick=300)
    assert len(set(get_readings(observations[:12], "humidity"))) == 1
    assert not any("humidity" in observation.readings for observation in observations[12:])
