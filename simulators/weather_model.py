"""A stochastic model of solar radiation, cloud cover, wind and outside temperature."""

import math
from datetime import datetime
from functools import partial
from random import Random
from typing import NamedTuple

from simulators.parameters import Climate
from simulators.processes import FirstOrderLag, OrnsteinUhlenbeckProcess
from simulators.timebase import DAY, DEFAULT_TICK, HOUR, MINUTE, compute_years_since_solstice, get_hour_of_day

AXIAL_TILT = math.radians(23.44)
SEASONAL_LAG = 0.1  # years from a solstice to the coldest or warmest nights
OVERCAST_TRANSMITTANCE = 0.15  # of clear-sky radiation, under full cloud cover
REFERENCE_RADIATION = 800.0  # W/m²
SHOWER_DECAY_TIME = 1.5 * HOUR
SHOWER_LAG = 12 * MINUTE
SHOWER_CLOUDINESS = 4.0  # added by a shower of intensity 1
SHOWER_COOLING = 3.0  # °C


class WeatherState(NamedTuple):
    """The weather at one instant."""

    temperature: float  # °C
    radiation: float  # W/m² on level ground
    wind: float  # m/s
    clear_sky_fraction: float = 0.0  # 1 − cloud cover


def compute_clear_sky_radiation(local_time: datetime, latitude: float, noon: float = 12) -> float:
    """Return the horizontal irradiance (W/m²) by Haurwitz's model. `noon` is the local hour of solar noon."""
    declination = -AXIAL_TILT * math.cos(math.tau * compute_years_since_solstice(local_time))
    hour_angle = math.tau * (get_hour_of_day(local_time) - noon) / 24
    latitude_radians = math.radians(latitude)
    cos_zenith = math.sin(latitude_radians) * math.sin(declination)
    cos_zenith += math.cos(latitude_radians) * math.cos(declination) * math.cos(hour_angle)
    return 1098 * cos_zenith * math.exp(-0.059 / cos_zenith) if cos_zenith > 0 else 0.0


class WeatherModel:
    """The weather for one `climate` and `seed`, advanced in steps of `tick` seconds."""

    def __init__(self, climate: Climate, seed: int, tick: float = DEFAULT_TICK) -> None:
        self._climate = climate
        self._tick_seconds = tick
        create_process = partial(OrnsteinUhlenbeckProcess, seed, step_seconds=tick)
        self._spell_lag = FirstOrderLag(climate.spell_lag)
        self._spell = create_process(
            "spell", std=climate.spell_spread, correlation_time=climate.spell_duration
        )
        self._slow_cloud = create_process("overcast", std=2.0, correlation_time=18 * HOUR)
        self._fast_cloud = create_process(
            "passing cloud", std=climate.passing_clouds, correlation_time=20 * MINUTE
        )
        self._slow_wind = create_process("breeze", std=0.55, correlation_time=12 * HOUR)
        self._fast_wind = create_process("gust", std=0.08, correlation_time=10 * MINUTE)
        self._solar_warming = 0.0
        self._shower_rng = Random(f"{seed} showers")
        self._shower_intensity = 0.0
        self._shower_lag = FirstOrderLag(SHOWER_LAG)

    def advance_tick(self, local_time: datetime) -> WeatherState:
        climate = self._climate
        shower_intensity = self._update_shower_intensity()
        cloudiness = climate.cloudiness + SHOWER_CLOUDINESS * shower_intensity
        cloud_logit = self._slow_cloud.sample_next() + self._fast_cloud.sample_next() + cloudiness
        # The logistic function gives clear and overcast days low variance, and partly cloudy days high.
        clear_sky_fraction = 1 / (1 + math.exp(cloud_logit))
        transmittance = OVERCAST_TRANSMITTANCE + (1 - OVERCAST_TRANSMITTANCE) * clear_sky_fraction
        radiation = transmittance * compute_clear_sky_radiation(local_time, climate.latitude, climate.noon)
        steady_warming = climate.sun_warming * radiation - climate.sky_cooling * clear_sky_fraction
        lag = max(climate.sun_warming_lag, self._tick_seconds)  # a shorter one would be unstable
        self._solar_warming += (steady_warming - self._solar_warming) * self._tick_seconds / lag
        spell = self._spell_lag.update(self._spell.sample_next(), self._tick_seconds)
        baseline = self._compute_seasonal_baseline(local_time)
        return WeatherState(
            temperature=baseline + spell + self._solar_warming - SHOWER_COOLING * shower_intensity,
            radiation=radiation,
            wind=climate.wind * math.exp(self._slow_wind.sample_next() + self._fast_wind.sample_next()),
            clear_sky_fraction=clear_sky_fraction,
        )

    def _update_shower_intensity(self) -> float:
        if self._shower_rng.random() < self._climate.showers * self._tick_seconds / DAY:
            self._shower_intensity = self._shower_rng.uniform(0, 2)
        self._shower_intensity *= math.exp(-self._tick_seconds / SHOWER_DECAY_TIME)
        return self._shower_lag.update(self._shower_intensity, self._tick_seconds)

    def _compute_seasonal_baseline(self, local_time: datetime) -> float:
        climate = self._climate
        seasonal_phase = math.cos(math.tau * (compute_years_since_solstice(local_time) - SEASONAL_LAG))
        amplitude = math.copysign(climate.seasonal_swing, climate.latitude)
        return climate.night_temperature - amplitude * seasonal_phase


class ShadingProfile:
    """The unshaded fraction of the radiation: sampled once for each hour of the day, and interpolated."""

    def __init__(self, max_shaded_fraction: float, seed: int) -> None:
        rng = Random(f"{seed} shadows")
        self._unshaded_fractions = [1 - max_shaded_fraction * rng.random() ** 2 for _ in range(25)]

    def get_unshaded_fraction(self, hour: float) -> float:
        before, after = self._unshaded_fractions[int(hour)], self._unshaded_fractions[int(hour) + 1]
        return before + (after - before) * (hour % 1)
