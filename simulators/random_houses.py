"""Domain randomisation: houses sampled from parameter ranges wide enough to cover real ones."""

from dataclasses import replace
from enum import StrEnum, auto

from simulators.equipment import Airing, Fans, Lamps, Period, Screen
from simulators.parameters import Climate, House
from simulators.processes import ParameterSampler
from simulators.random_moisture import randomise_moisture
from simulators.timebase import DAY, HOUR, MINUTE


class HouseKind(StrEnum):
    """The types of construction and control."""

    TUNNEL = auto()
    """Low thermal mass, unheated, and ventilated manually, by a wax actuator or not at all."""
    THERMOSTAT = auto()
    """Small, with an on/off heater that regulates to a set point or only protects against frost."""
    GLASSHOUSE = auto()
    """Large, with a climate computer, heating pipes and roof vents."""
    FAN_AND_PAD = auto()
    """Cooled by staged fans, often through wet pads."""


def random_house(seed: int, kind: HouseKind | None = None) -> House:
    """Sample a house with its climate, settings and sensor. If `kind` is None, it is sampled too.

    >>> random_house(1, HouseKind.TUNNEL).heater_power
    0
    """
    rng = ParameterSampler(f"{seed} house")
    kind = HouseKind(kind) if kind else rng.choices(list(HouseKind), weights=(25, 13, 42, 20))[0]
    sample_house = {
        HouseKind.TUNNEL: _sample_tunnel,
        HouseKind.THERMOSTAT: _sample_thermostat_house,
        HouseKind.GLASSHOUSE: _sample_glasshouse,
        HouseKind.FAN_AND_PAD: _sample_fan_and_pad_house,
    }[kind]
    return randomise_moisture(sample_house(rng, _sample_base_house(rng)), seed)


def _sample_climate(rng: ParameterSampler) -> Climate:
    latitude = rng.uniform(25, 60)
    return Climate(
        latitude=latitude if rng.bernoulli(0.8) else -latitude,
        night_temperature=rng.gauss(27 - 0.4 * latitude, 2.5),
        seasonal_swing=rng.uniform(4, 12),
        spell_spread=rng.uniform(1.5, 4.5),
        spell_lag=rng.log_uniform(30 * MINUTE, 5 * HOUR),
        wind=rng.log_uniform(1, 5),
        sun_warming=rng.uniform(0.008, 0.024),
        cloudiness=rng.uniform(-3, 1),
        passing_clouds=rng.log_uniform(0.5, 2),
        showers=rng.zero_or_log_uniform(0.7, 0.1, 1),
        noon=rng.uniform(11.3, 14.2),
    )


def _sample_base_house(rng: ParameterSampler) -> House:
    """Sample the parameters that all kinds share: climate, cover, floor and thermometer."""
    night_set_point = rng.uniform(10, 20)
    return House(
        climate=_sample_climate(rng),
        mass_capacity=rng.log_uniform(60e3, 600e3),
        mass_coupling=rng.log_uniform(2, 12),
        cover_loss=rng.uniform(4, 9),
        wind_loss=rng.uniform(0.05, 0.5),
        sun_to_air=rng.uniform(0.18, 0.5),
        sun_to_mass=rng.uniform(0.03, 0.2),
        sky_loss=rng.uniform(0, 30),
        shadows=rng.zero_or_log_uniform(0.6, 0.1, 0.7),
        vent_dead_time=0,
        night_set_point=night_set_point,
        day_set_point=night_set_point + rng.uniform(0, 6),
        day_begins=rng.triangular(0, 11, 7),
        day_ends=rng.triangular(14, 24, 18.5),
        revision_interval=rng.zero_or_log_uniform(0.85, DAY / 2, 12 * DAY),
        revision_spread=rng.log_uniform(0.3, 2),
        draught=rng.log_uniform(0.01, 0.2),
        sensor_noise=rng.log_uniform(0.005, 0.1),
        sensor_resolution=rng.choices((0.01, 0.1, 0.2, 0.5, 1), weights=(30, 56, 4, 6, 4))[0],
        sensor_lag=rng.log_uniform(MINUTE / 2, 10 * MINUTE),
        sensor_sun_error=rng.zero_or_log_uniform(0.5, 0.3, 5),
        sensor_eddies=rng.log_uniform(0.01, 0.25),
        sensor_loss=rng.zero_or_log_uniform(0.15, 0.005, 0.2),
    )


def _sample_tunnel(rng: ParameterSampler, base_house: House) -> House:
    airing = Airing(
        area=rng.log_uniform(0.01, 0.12),
        opens=rng.uniform(6.5, 11),
        closes=rng.uniform(15, 21),
        spread=rng.log_uniform(0.1, 1.5),
        skipped=rng.uniform(0, 0.4),
    )
    return replace(
        base_house,
        heater_power=0,
        air_capacity=rng.log_uniform(5e3, 35e3),
        cover_loss=rng.log_uniform(6, 25),
        wind_loss=rng.log_uniform(0.1, 3),
        sky_loss=rng.uniform(5, 60),
        vent_area=rng.zero_or_log_uniform(0.55, 0.02, 0.2),
        vent_band=rng.uniform(4, 14),
        vent_lag=rng.log_uniform(5 * MINUTE, 30 * MINUTE),
        airing=airing if rng.bernoulli(0.45) else None,
    )


def _sample_thermostat_house(rng: ParameterSampler, base_house: House) -> House:
    house = replace(
        _sample_tunnel(rng, base_house),
        air_capacity=rng.log_uniform(12e3, 60e3),
        cover_loss=base_house.cover_loss,
        wind_loss=base_house.wind_loss,
        heater_power=rng.log_uniform(70, 260),
        heater_dead_time=rng.choice((0, 0, 5, 10)) * MINUTE,
        pipe_lag=rng.zero_or_log_uniform(0.6, 2 * MINUTE, 15 * MINUTE),
        hysteresis=rng.log_uniform(0.3, 3),
        lamps=_sample_lamps(rng) if rng.bernoulli(0.2) else None,
    )
    if rng.bernoulli(0.4):
        frost_set_point = rng.uniform(2, 10)
        return replace(house, night_set_point=frost_set_point, day_set_point=frost_set_point, vent_margin=15)
    return house


def _sample_glasshouse(rng: ParameterSampler, base_house: House) -> House:
    periods = [
        Period(rng.uniform(0, 24), rng.log_uniform(0.7, 7), rng.gauss(0, 2)) for _ in range(rng.randint(0, 3))
    ]
    screen = Screen(
        saving=rng.uniform(0.2, 0.6),
        shade=rng.uniform(0.15, 0.55),
        dark_below=rng.log_uniform(3, 150),
        cold_below=rng.uniform(5, 22),
        bright_above=rng.uniform(400, 1200),
    )
    return replace(
        base_house,
        air_capacity=rng.log_uniform(18e3, 70e3),
        heater_power=rng.log_uniform(90, 260),
        heater_dead_time=rng.choice((0, 5, 5, 10)) * MINUTE,
        pipe_lag=rng.log_uniform(6 * MINUTE, 40 * MINUTE),
        heating_band=rng.log_uniform(2, 9),
        integral_time=rng.log_uniform(25 * MINUTE, 3 * HOUR),
        periods=tuple(periods),
        ramp=rng.zero_or_log_uniform(0.8, 0.8, 8),
        light_boost=rng.zero_or_log_uniform(0.5, 1, 5),
        vent_area=rng.log_uniform(0.06, 0.3),
        vent_margin=rng.log_uniform(0.3, 4),
        vent_band=rng.log_uniform(3, 20),
        vent_integral_time=rng.zero_or_log_uniform(0.5, 12 * MINUTE, 90 * MINUTE),
        vents_follow_set_point=rng.bernoulli(0.85),
        vent_lag=rng.log_uniform(2 * MINUTE, 15 * MINUTE),
        vent_wander=rng.zero_or_log_uniform(0.6, 0.2, 1.2),
        lamps=_sample_lamps(rng) if rng.bernoulli(0.55) else None,
        screen=screen if rng.bernoulli(0.75) else None,
    )


def _sample_fan_and_pad_house(rng: ParameterSampler, base_house: House) -> House:
    house = _sample_glasshouse(rng, base_house)
    fans = Fans(
        airflow=rng.log_uniform(0.02, 0.09),
        stages=rng.randint(2, 6),
        margin=rng.uniform(0, 2),
        stage_gap=rng.log_uniform(0.15, 1.2),
        pad_cooling=rng.zero_or_log_uniform(0.7, 2, 9),
    )
    return replace(
        house,
        fans=fans,
        vent_area=rng.zero_or_log_uniform(0.6, 0.02, 0.15),
        periods=house.periods[:2],
        heating_band=rng.zero_or_log_uniform(0.75, 1.2, 6),
        pipe_lag=rng.log_uniform(3 * MINUTE, 20 * MINUTE),
        heater_dead_time=0,
    )


def _sample_lamps(rng: ParameterSampler) -> Lamps:
    return Lamps(
        power=rng.log_uniform(15, 110),
        start=rng.uniform(-2, 8) % 24,
        hours=rng.uniform(8, 20),
        off_above=rng.log_uniform(100, 1200),
    )
