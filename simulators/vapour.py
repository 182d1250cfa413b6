"""The vapour balance of the air, per m² of floor, with x the vapour density in g/m³.

    height · dx/dt = transpiration + fog − exchange · (x − outside) − condensation · max(0, x − cover)

`outside` is the outside air's density, and `cover` the saturation density at the cover's temperature.
The energy balance drives it and does not depend on it: `sun_to_air` already excludes the latent heat.
"""

import math
from itertools import cycle
from random import Random

from simulators.parameters import House
from simulators.physics import AIR_HEAT_CAPACITY, Forcing, compute_ventilation_loss
from simulators.processes import DRIFT_CORRELATION_TIME, FirstOrderLag, OrnsteinUhlenbeckProcess
from simulators.timebase import DAY, HOUR, MINUTE
from simulators.weather_model import REFERENCE_RADIATION, WeatherState

LATENT_HEAT = 2450.0  # J/g
SKY_COOLING_RESISTANCE = 0.06  # m² K/W: converts `sky_loss` to a temperature drop of the cover
DAYLIGHT_RADIATION = 50.0  # W/m², at which the stomata are half open
CONTROL_BAND = 0.1  # the proportional band of venting and fogging, as a relative humidity
DEW_POINT_LAG = 8 * HOUR
MIN_STEP_SECONDS = 2 * MINUTE  # of the balance, which is slower than that
SLOW_STEP_SECONDS = HOUR  # the period of the slow stochastic processes


def compute_saturation_density(temperature: float) -> float:
    """Return the vapour density (g/m³) of saturated air at `temperature` (°C), by the Magnus formula.

    >>> round(compute_saturation_density(20), 1)
    17.2
    """
    return 1324.4 * math.exp(17.62 * temperature / (243.12 + temperature)) / (273.15 + temperature)


class VapourBalance:
    """The vapour density of the air, advanced by backward Euler steps of one or more ticks."""

    def __init__(self, house: House, seed: int, tick: float) -> None:
        self._house = house
        ticks_per_step = math.ceil(MIN_STEP_SECONDS / tick)
        self._tick_phases = cycle(range(ticks_per_step))
        self._step_seconds = step_seconds = ticks_per_step * tick
        self._disturbances = _SlowDisturbances(house, seed)
        self._seconds_until_slow_step = 0.0
        self._sensor_weight = 1 - math.exp(-step_seconds / house.sensor_lag) if house.sensor_lag else 1.0
        self._outside_density = self.density = compute_saturation_density(house.night_set_point) / 2
        self.sensed_density = self.density
        """`density` after the sensor's lag."""

    def advance_tick(self, air_temperature: float, forcing: Forcing) -> None:
        """Advance over the tick that ends at `air_temperature` (°C), under a constant `forcing`."""
        if next(self._tick_phases):
            return
        moisture, disturbances, step_seconds = self._house.moisture, self._disturbances, self._step_seconds
        outside, radiation, wind, clear_sky_fraction = forcing.outdoors
        self._seconds_until_slow_step -= step_seconds
        if self._seconds_until_slow_step < 0:
            self._seconds_until_slow_step += SLOW_STEP_SECONDS
            disturbances.advance_step(forcing.outdoors)
        self._outside_density += (
            (disturbances.outside_density - self._outside_density) * step_seconds / SLOW_STEP_SECONDS
        )
        saturation = compute_saturation_density(air_temperature)
        light = forcing.sun_factor * radiation + forcing.lamp_heat
        daylight = light / (light + DAYLIGHT_RADIATION)

        # Every flux is conductance · (source density − x), so the step is a weighted mean of the sources.
        crop = disturbances.crop_factor
        leaves = crop * moisture.leaf_conductance * (1 + moisture.stomatal_gain * daylight)
        opening = compute_ventilation_loss(forcing.open_area, wind, air_temperature - outside)
        leak = moisture.leak * (1 + wind / 4) * forcing.cover_factor
        exchange = forcing.loss_factor * (opening / AIR_HEAT_CAPACITY + leak) + forcing.airflow
        storage = moisture.height / step_seconds
        conductance = storage + leaves + exchange
        flux = (
            storage * self.density
            + leaves * saturation
            + exchange * self._outside_density
            + crop * moisture.sun_to_vapour * light / LATENT_HEAT
            + forcing.airflow * forcing.pad_cooling * AIR_HEAT_CAPACITY / LATENT_HEAT
        )

        # The remaining fluxes are piecewise linear in x, and act only beyond their thresholds.
        sky_cooling = SKY_COOLING_RESISTANCE * self._house.sky_loss * clear_sky_fraction
        cover = air_temperature + moisture.cover_position * (outside - air_temperature) - sky_cooling
        if flux > conductance * (threshold := compute_saturation_density(cover)):
            gain = moisture.condensation * forcing.cover_factor
            flux, conductance = flux + gain * threshold, conductance + gain
        threshold = saturation * (moisture.vent_above + disturbances.set_point_offset) / 100
        if flux > conductance * threshold > conductance * self._outside_density:
            gain = moisture.vent_exchange * (threshold - self._outside_density) / (CONTROL_BAND * saturation)
            flux, conductance = flux + gain * threshold, conductance + gain
        elif flux < conductance * (threshold := saturation * moisture.fog_below / 100):
            gain = moisture.fog * daylight / (CONTROL_BAND * saturation)
            flux, conductance = flux + gain * threshold, conductance + gain

        self.density = min(flux / conductance, saturation)
        self.sensed_density += self._sensor_weight * (self.density - self.sensed_density)


class _SlowDisturbances:
    """The inputs that change over hours or longer, advanced every `SLOW_STEP_SECONDS` to save time."""

    def __init__(self, house: House, seed: int) -> None:
        self._moisture = moisture = house.moisture

        def create_process(name: str, std: float, correlation_time: float) -> OrnsteinUhlenbeckProcess:
            return OrnsteinUhlenbeckProcess(
                seed, name, std=std, correlation_time=correlation_time, step_seconds=SLOW_STEP_SECONDS
            )

        self._air_mass = create_process("air mass", moisture.dew_point_spread, DAY)
        self._growth = create_process("growth", moisture.crop_drift, DRIFT_CORRELATION_TIME)
        self._activity = create_process("crop activity", moisture.crop_wander, 5 * HOUR)
        self._set_point = create_process("humidity set point", moisture.vent_above_spread, 2 * DAY)
        self._dew_point_lag = FirstOrderLag(DEW_POINT_LAG)
        self._watering_rng = Random(f"{seed} watering")
        self._wetness = 0.0

    def advance_step(self, outdoors: WeatherState) -> None:
        moisture = self._moisture
        # Clear air is dry, and the sun warms the air without adding vapour.
        depression = moisture.dew_point_depression * (0.5 + outdoors.clear_sky_fraction)
        depression += moisture.dew_point_depression * outdoors.radiation / REFERENCE_RADIATION
        dew_point = self._dew_point_lag.update(outdoors.temperature - depression, SLOW_STEP_SECONDS)
        dew_point = min(dew_point + self._air_mass.sample_next(), outdoors.temperature)
        self.outside_density = compute_saturation_density(dew_point)

        self._wetness *= math.exp(-SLOW_STEP_SECONDS / moisture.drying_time)
        # Watering happens by day, which is half of the time.
        watering_probability = 2 * moisture.waterings * SLOW_STEP_SECONDS / DAY
        if self._watering_rng.random() < watering_probability and outdoors.radiation:
            self._wetness = 1.0
        growth = math.exp(self._growth.sample_next() + self._activity.sample_next())
        self.crop_factor = growth * (1 + moisture.watering_gain * self._wetness)
        self.set_point_offset = self._set_point.sample_next()
