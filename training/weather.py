"""Weather for training: fronts to add to a house, and forecasts with the errors of a real service."""

import numpy as np
from numpy.random import Generator

from svr_online.arrays import Floats
from svr_online.forecast.prior.inputs import LEAD_SECONDS
from svr_online.times import DAY, HOUR
from training.houses import CELLS_PER_DAY

GROSS_ERROR_PROBABILITY = 0.1
SHORT_PLAN_PROBABILITY = 0.06


def sample_weather(outside: Floats, rng: Generator) -> Floats:
    """Return a forecast of `outside`: smoothed, biased, with a wrong daily swing and slow errors."""
    cells_per_hour = CELLS_PER_DAY // 24
    hourly = outside.reshape(-1, cells_per_hour).mean(axis=1)
    daily = _smooth(hourly, 25)
    forecast = daily + rng.uniform(0.65, 1.1) * (_smooth(hourly, rng.choice((1, 3, 3, 5))) - daily)
    noise = _smooth(_smooth(rng.standard_normal(len(hourly)), 2 * rng.integers(1, 8) + 1), 3)
    forecast += rng.uniform(-1.5, 2.5) + 0.25 * 7 ** rng.random() * noise / noise.std()
    return _upsample(forecast)


def sample_gross_errors(cell_count: int, rng: Generator) -> Floats:
    """Return an offset of the whole forecast at each time of issue, which is 0 but for rare spells.

    An error that began only in the forecast's future would teach the network to ignore a front.
    """
    offsets = np.zeros(cell_count, np.float32)
    for start in rng.integers(cell_count, size=2 * (rng.random() < GROSS_ERROR_PROBABILITY)):
        offsets[start : start + int(CELLS_PER_DAY * 10 ** rng.uniform(-0.5, 0.7))] = rng.normal(0, 6)
    return offsets


def sample_fronts(hour_count: int, rng: Generator) -> Floats:
    """Return further weather, and its effect on an unheated house. Such a house is nearly linear."""
    outside = _lag(_lag(rng.standard_normal(hour_count), 12 * 6 ** rng.random()), rng.uniform(0.5, 3))
    outside *= rng.uniform(0, 4) / outside.std()
    for start in rng.integers(hour_count, size=rng.integers(4)):
        hours = np.arange(hour_count - start)
        outside[start:] += rng.normal(0, 6) * np.minimum(hours / rng.uniform(2, 10), 1) * np.exp(-hours / 72)
    mass_fraction = rng.uniform(0, 0.55) ** 2
    inside = (1 - mass_fraction) * _lag(outside, rng.uniform(0.1, 1.3)) + mass_fraction * _lag(outside, 24)
    return np.array([_upsample(inside), _upsample(outside)])


def sample_plans(weather: Floats, indices: Floats, rng: Generator) -> Floats:
    """Return `weather` at `indices` (example, lead), with an error that grows with the lead."""
    increments = rng.standard_normal(indices.shape) * np.sqrt(np.diff(LEAD_SECONDS, prepend=0) / DAY)
    plans = weather.take(indices, mode="clip") + max(rng.uniform(-1.2, 1), 0) * increments.cumsum(axis=1)
    if rng.random() < SHORT_PLAN_PROBABILITY:
        plans[rng.uniform(0, 24 * HOUR, (len(plans), 1)) < LEAD_SECONDS] = np.nan
    return np.asarray(plans, np.float32)


def _upsample(hourly: Floats) -> Floats:
    """Return `hourly` means interpolated to the cells of the grid."""
    cells_per_hour = CELLS_PER_DAY // 24
    centres = cells_per_hour * (np.arange(len(hourly)) + 0.5)
    return np.interp(np.arange(cells_per_hour * len(hourly)), centres, hourly).astype(np.float32)


def _lag(values: Floats, time_constant: float) -> Floats:
    """Return `values` after a first-order lag."""
    kernel = np.exp(-np.arange(int(5 * time_constant) + 1) / time_constant)
    return np.convolve(values, kernel / kernel.sum())[: len(values)]


def _smooth(values: Floats, width: int) -> Floats:
    """Return the centred moving average over an odd `width`."""
    padded = np.concatenate([values[: width // 2][::-1], values, values[::-1][: width // 2]])
    return np.convolve(padded, np.full(width, 1 / width), "valid")
