"""The training data: the readings of random simulated houses, many of which have faults."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np

from simulators import Fault, FaultKind, House, HouseKind, random_house, simulate
from svr_online.arrays import Floats
from svr_online.history import GRID_SECONDS
from svr_online.times import DAY, HOUR

DAY_COUNT = 16
CELLS_PER_DAY = DAY // GRID_SECONDS
SIGNALS = ("temperature", "humidity", "outside", "heater")
TEMPERATURE, HUMIDITY, OUTSIDE, HEATER, FAULT_NUMBER, FAULT_SIZE = range(6)
"""A house's series. `FAULT_NUMBER` is 0 between faults, and `FAULT_SIZE` is the signed excursion in °C."""

FAULT_WEIGHTS = {
    FaultKind.HEATER_FAILURE: 60,
    FaultKind.HEATER_HALF_POWER: 15,
    FaultKind.OPEN_DOOR: 10,
    FaultKind.STUCK_VENT: 15,
}
ROOM_PROBABILITY, OUTDOOR_PROBABILITY, TUNNEL_PROBABILITY, HEAVY_PROBABILITY = 0.04, 0.04, 0.15, 0.12


def simulate_house(seed: int) -> Floats:
    """Return the series of house `seed` from midnight on a random day. Dropped readings are NaN."""
    rng = Random(seed)
    start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=rng.randrange(365))
    is_cold_room = rng.random() < ROOM_PROBABILITY
    house = _sample_room(seed, rng) if is_cold_room else _sample_house(seed, rng)
    faults = _sample_faults(start, rng) if house.heater_power else []
    # An on/off heater switches between readings, so it needs a finer tick.
    ticks_per_cell = rng.choice((1, 2, 3)) if house.heater_power and not house.heating_band else 1
    tick = GRID_SECONDS // ticks_per_cell
    observations = simulate(start, interval=tick, tick=tick, seed=seed, house=house, faults=faults)
    rows = [
        (*map(item.readings.get, SIGNALS), item.air_temperature, item.set_point)
        for item in islice(observations, DAY_COUNT * CELLS_PER_DAY * ticks_per_cell)
    ]
    ticks = np.array(rows, float).T
    *readings, air, set_point = ticks[:, ::ticks_per_cell]
    # A command holds from its time on, and a zone's step has the mean of the commands before its end.
    duty_cycle = np.roll(ticks[HEATER].reshape(-1, ticks_per_cell).mean(axis=1), 1)
    readings[HEATER] = duty_cycle if rng.random() < 0.6 else readings[HEATER]
    series = np.array([*readings, *_label_faults(faults, start, air, set_point)], np.float32)
    if is_cold_room:
        series[[TEMPERATURE, FAULT_SIZE]] *= -1
        series[TEMPERATURE] += house.night_set_point + rng.choice((4, 4, 10, -18))
        series[[HUMIDITY, OUTSIDE, HEATER]] = np.nan
    return series


def simulate_houses(house_count: int, cache: Path | None) -> Floats:
    """Return the series of houses 0 to `house_count` − 1.

    The file `cache` stores them between runs, and must be deleted when the simulator changes.
    """
    houses = list(np.load(cache)) if cache and cache.exists() else []
    if len(houses) < house_count:
        with ProcessPoolExecutor() as pool:
            houses += pool.map(simulate_house, range(len(houses), house_count), chunksize=8)
        if cache:
            np.save(cache, houses)
    return np.array(houses[:house_count])


def _sample_house(seed: int, rng: Random) -> House:
    """Return a random house in wider weather, with more tunnels, heavy houses and outdoor thermometers."""
    house = random_house(seed, HouseKind.TUNNEL if rng.random() < TUNNEL_PROBABILITY else None)
    climate = replace(
        house.climate,
        night_temperature=house.climate.night_temperature + rng.uniform(-3, 2),
        spell_spread=rng.uniform(1.5, 5),
        spell_duration=rng.uniform(1.5, 5) * DAY,
        sun_warming_lag=rng.uniform(1.5, 5) * HOUR,
        sky_cooling=rng.uniform(0, 7),
    )
    house = replace(house, climate=climate)
    if rng.random() < OUTDOOR_PROBABILITY:
        return replace(
            house, heater_power=0, cover_loss=rng.uniform(50, 300), lamps=None, screen=None, fans=None
        )
    if rng.random() < HEAVY_PROBABILITY:
        return House(
            climate=climate,
            air_capacity=rng.uniform(25e3, 120e3),
            mass_capacity=rng.uniform(100e3, 500e3),
            heater_power=rng.uniform(70, 250),
            heater_dead_time=60 * rng.uniform(0, 35),
            night_set_point=house.night_set_point - rng.uniform(0, 12) * (rng.random() < 0.3),
            day_set_point=house.day_set_point,
            hysteresis=rng.uniform(0.2, 1.5),
        )
    return house


def _sample_room(seed: int, rng: Random) -> House:
    """Return a heated room without sun in steady surroundings, whose mirror image is a cold store."""
    house = random_house(seed, HouseKind.THERMOSTAT)
    climate = replace(
        house.climate,
        night_temperature=house.night_set_point - rng.uniform(6, 16),
        seasonal_swing=0,
        spell_spread=rng.uniform(0.2, 1.5),
        sun_warming=0,
        showers=0,
    )
    no_sun = dict.fromkeys(
        ("sun_to_air", "sun_to_mass", "sky_loss", "sensor_sun_error", "revision_interval"), 0.0
    )
    return replace(
        house,
        climate=climate,
        air_capacity=rng.uniform(20e3, 120e3),
        heater_power=rng.uniform(180, 350),
        day_set_point=house.night_set_point,
        airing=None,
        lamps=None,
        **no_sun,
    )


def _sample_faults(start: datetime, rng: Random) -> list[Fault]:
    """Return up to three faults that do not overlap, most of them shorter than a night."""
    days = sorted(rng.sample(range(2, DAY_COUNT - 1, 3), rng.choice((0, 1, 2, 3))))
    return [
        Fault(
            rng.choices(list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()))[0],
            start + timedelta(days=day + rng.random()),
            rng.choice((3, 6, 10, 14, 30)) * rng.uniform(0.7, 1.3) * HOUR,
        )
        for day in days
    ]


def _label_faults(faults: list[Fault], start: datetime, air: Floats, set_point: Floats) -> Floats:
    """Return the series `FAULT_NUMBER` and `FAULT_SIZE`."""
    labels = np.zeros((2, len(air)))
    for number, fault in enumerate(faults, 1):
        first = int((fault.start - start).total_seconds() // GRID_SECONDS) + 1
        indices = np.arange(first, min(first + int((fault.duration or 0) // GRID_SECONDS), len(air)))
        labels[0, indices] = number
        if fault.kind is FaultKind.STUCK_VENT:
            earlier = np.maximum(air[indices - CELLS_PER_DAY], air[indices - 2 * CELLS_PER_DAY])
            labels[1, indices] = np.maximum(air[indices] - earlier, 0)
        # A set point that has just risen is no excursion.
        expected = np.minimum(set_point[indices], np.maximum.accumulate(air[indices - 1]))
        labels[1, indices] += np.minimum(air[indices] - expected, 0)
    return labels
