import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulators import House
from simulators.physics import (
    Forcing,
    Temperatures,
    compute_open_area,
    compute_ventilation_loss,
    integrate_step,
)
from simulators.weather_model import WeatherState

TEMPERATURES = st.floats(-20, 50)
HOUSES = st.builds(
    House,
    air_capacity=st.floats(100, 1e5),
    mass_capacity=st.floats(100, 1e6),
    mass_coupling=st.floats(0, 50),
)


def integrate_with_constant_forcing(house, forcing, minutes):
    state = Temperatures(20, 20)
    for _ in range(minutes):
        state = integrate_step(house, state, forcing, 60)
    return state


def test_steady_state_equals_heat_gain_over_loss_coefficient():
    house = House(cover_loss=5, wind_loss=0.25, sun_to_air=0.4, sun_to_mass=0.1, mass_coupling=10)
    air, mass = integrate_with_constant_forcing(
        house, Forcing(WeatherState(temperature=-2, radiation=100, wind=4), heat=70), 20_000
    )
    assert air == pytest.approx(-2 + (70 + 40 + 10) / (5 + 1))
    assert mass == pytest.approx(air + 10 / 10)


def test_air_without_mass_coupling_follows_newtons_law_of_cooling():
    house = House(air_capacity=36e3, cover_loss=5, mass_coupling=0)
    time_constant_minutes = 120
    air, _ = integrate_with_constant_forcing(house, Forcing(WeatherState(0, 0, 0)), time_constant_minutes)
    assert air == pytest.approx(20 / math.e, rel=0.005)


@given(
    HOUSES, TEMPERATURES, TEMPERATURES, TEMPERATURES, st.floats(0, 1000), st.floats(0, 0.3), st.floats(0, 60)
)
def test_integration_step_conserves_energy(house, air, mass, outside, radiation, area, seconds):
    forcing = Forcing(WeatherState(outside, radiation, wind=3), heat=100, open_area=area)
    next_state = integrate_step(house, Temperatures(air, mass), forcing, seconds)
    stored_energy = house.air_capacity * (next_state.air - air) + house.mass_capacity * (
        next_state.mass - mass
    )
    heat_gain = 100 + (house.sun_to_air + house.sun_to_mass) * radiation
    loss = house.cover_loss + 3 * house.wind_loss + compute_ventilation_loss(area, 3, air - outside)
    assert stored_energy == pytest.approx(seconds * (heat_gain - loss * (next_state.air - outside)), abs=1e-6)


@given(HOUSES, TEMPERATURES, TEMPERATURES, TEMPERATURES, st.floats(0, 30), st.floats(0, 1))
def test_unheated_house_never_overshoots(house, air, mass, outside, wind, area):
    next_state = integrate_step(
        house, Temperatures(air, mass), Forcing(WeatherState(outside, 0, wind), open_area=area), 60
    )
    for value in next_state:
        assert min(air, mass, outside) - 1e-9 <= value <= max(air, mass, outside) + 1e-9


def test_ventilation_loss_scales_with_wind_and_square_root_of_temperature_difference():
    assert compute_ventilation_loss(0.1, wind=0, temperature_difference=16) == pytest.approx(
        2 * compute_ventilation_loss(0.1, 0, 4)
    )
    assert compute_ventilation_loss(0.1, wind=8, temperature_difference=0) == pytest.approx(
        4 * compute_ventilation_loss(0.1, 2, 0)
    )
    assert (
        compute_ventilation_loss(0.1, wind=2, temperature_difference=4)
        > compute_ventilation_loss(0.1, 2, 0)
        > 0
    )


def test_open_area_is_sine_of_vent_angle():
    areas = [compute_open_area(House(vent_area=1), percent, door_open=False) for percent in (0, 50, 100)]
    assert areas == pytest.approx([0, 0.707, 1], abs=0.001)
