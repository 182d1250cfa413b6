"""The energy balance of the air (T) and of a slow thermal mass (M), per m² of floor.

    air_capacity  · dT/dt = heat + sun_to_air · sun − loss · (T − outside) − mass_coupling · (T − M) − cooling
    mass_capacity · dM/dt =       sun_to_mass · sun                        + mass_coupling · (T − M)

`loss` is the heat transfer coefficient of the cover, which increases with the wind, plus that of vents and
fans. `cooling` is the evaporative cooling by wet pads plus the radiative loss to a clear sky.
"""

import math
from typing import NamedTuple

from simulators.parameters import House
from simulators.weather_model import WeatherState

AIR_HEAT_CAPACITY = 1200.0  # J/(m³ K)
DISCHARGE_COEFFICIENT = 0.3  # halved, because air both enters and leaves through the same opening
WIND_PRESSURE_COEFFICIENT = 0.04  # the fraction of the dynamic pressure that drives air through an opening
STACK_COEFFICIENT = 0.03  # m²/(s² K): gravity × an opening's height / absolute temperature


class Temperatures(NamedTuple):
    """The state vector of the energy balance."""

    air: float  # °C
    mass: float  # °C


class Forcing(NamedTuple):
    """The inputs of the energy balance, which are constant over one integration step."""

    outdoors: WeatherState
    heat: float = 0.0  # W/m²
    open_area: float = 0.0  # m² per m²
    loss_factor: float = 1.0  # drift and draughts
    sun_factor: float = 1.0  # drift, shadows and the screen
    cover_factor: float = 1.0  # the screen
    lamp_heat: float = 0.0  # W/m²
    airflow: float = 0.0  # m³/(s m²) through the fans
    pad_cooling: float = 0.0  # °C of evaporative cooling of the fans' inlet air


def compute_open_area(house: House, vent_percent: float, *, door_open: bool) -> float:
    """Return the open area in m² per m². A hinged vent's area is the sine of its angle."""
    return house.vent_area * math.sin(math.pi / 2 * vent_percent / 100) + house.door_area * door_open


def compute_ventilation_loss(area: float, wind: float, temperature_difference: float) -> float:
    """Return the heat transfer coefficient, in W/(m² K), of `area` under wind pressure and stack effect."""
    air_speed = math.sqrt(
        WIND_PRESSURE_COEFFICIENT * wind**2 + STACK_COEFFICIENT * abs(temperature_difference)
    )
    return AIR_HEAT_CAPACITY * DISCHARGE_COEFFICIENT * area * air_speed


def integrate_step(house: House, state: Temperatures, forcing: Forcing, step_seconds: float) -> Temperatures:
    """Return `state` after one backward Euler step, which conserves energy and is unconditionally stable."""
    outside, radiation, wind, clear_sky_fraction = forcing.outdoors
    solar_radiation = forcing.sun_factor * radiation
    cover_loss = forcing.cover_factor * (house.cover_loss + house.wind_loss * wind)
    fan_loss = AIR_HEAT_CAPACITY * forcing.airflow
    ventilation_loss = compute_ventilation_loss(forcing.open_area, wind, state.air - outside)
    loss = forcing.loss_factor * (cover_loss + ventilation_loss) + fan_loss
    cooling = fan_loss * forcing.pad_cooling + forcing.cover_factor * house.sky_loss * clear_sky_fraction

    # Eliminating the mass's equation gives a solar-heated mass with a slightly weaker effective coupling.
    mass = state.mass + step_seconds * house.sun_to_mass * solar_radiation / house.mass_capacity
    coupling = house.mass_coupling / (1 + step_seconds * house.mass_coupling / house.mass_capacity)

    net_heat_flux = (
        forcing.heat
        + house.sun_to_air * solar_radiation
        - loss * (state.air - outside)
        - coupling * (state.air - mass)
    )
    net_heat_flux += forcing.lamp_heat - cooling
    air = state.air + step_seconds * net_heat_flux / (house.air_capacity + step_seconds * (loss + coupling))
    return Temperatures(air, mass + step_seconds * coupling * (air - mass) / house.mass_capacity)
