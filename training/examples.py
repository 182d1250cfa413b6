"""Training batches, with data augmentation, imperfect weather forecasts and the defects of real logs."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from svr_online.arrays import Floats
from svr_online.forecast.prior import inputs as series
from svr_online.forecast.prior.inputs import LEAD_CELLS, Inputs, build_inputs, summarise_days
from svr_online.history import DAY_COUNT, GRID_SECONDS
from svr_online.quantity import HUMIDITY, Quantity
from training import houses as columns
from training.houses import CELLS_PER_DAY
from training.weather import sample_fronts, sample_gross_errors, sample_plans, sample_weather

EXAMPLES_PER_HOUSE = 14
MIXUP_PROBABILITY = 0.3  # a convex combination of two houses is plausible, and outside the simulator's range
STRIDE_PROBABILITIES = {1: 0.56, 2: 0.06, 3: 0.26, 6: 0.06, 12: 0.06}  # keyed by the cells per sample
OUTAGE_PROBABILITY = 0.25
NO_OUTSIDE_PROBABILITY, NO_WEATHER_PROBABILITY, NO_HEATER_PROBABILITY = 0.4, 0.5, 0.5
SLOW_OUTSIDE_PROBABILITY = 0.2
WRONG_CLOCK_PROBABILITY = 0.05  # for example, a time zone left at UTC
ONSET_PROBABILITY = 0.7  # that a log's examples include the first hour or two of a fault
MASKED_FAULT_PROBABILITY = 0.2  # a zone marks a fault invalid once it has passed

_LEAD_DAYS = (LEAD_CELLS / CELLS_PER_DAY).astype(np.float32)


class Batch(NamedTuple):
    """Examples for the network."""

    inputs: Inputs
    fault_flags: Floats
    targets: Floats
    """(value or running minimum or running maximum, lead) in `inputs.unit`, and NaN where unknown."""


class Log(NamedTuple):
    """One house as a zone would see it, with an example at the end of each day."""

    readings: Floats
    """(series, day, cell)."""
    plans: Floats
    targets: Floats
    fault_flags: Floats
    hour: float


def draw_batch(houses: Floats, house_count: int, quantity: Quantity, rng: Generator) -> Batch:
    """Return an example for most days of `house_count` random houses.

    A house's examples are at one time of day, so that they share their daily summaries. Its first days
    provide the examples with little or no history.
    """
    logs = Log._make(
        map(np.array, zip(*(_sample_log(houses, quantity, rng) for _ in range(house_count)), strict=True))
    )
    values = logs.readings[:, series.VALUE, :, -1]
    valid_indices = rng.permutation(np.flatnonzero(np.isfinite(values + logs.targets[..., 0, 0])))
    # With a constant batch size, PyTorch can reuse its kernels and its memory.
    indices = np.resize(valid_indices, house_count * EXAMPLES_PER_HOUSE)
    selection = house_indices, day_indices = np.divmod(indices, values.shape[1])
    padded = np.pad(logs.readings, ((0, 0), (0, 0), (1, 0), (0, 0)), constant_values=np.nan)
    lagged_days = house_indices[:, None], np.maximum(day_indices[:, None] + 1 - np.arange(DAY_COUNT), 0)
    means, changes = (summary[lagged_days] for summary in summarise_days(padded))
    inputs = build_inputs(
        means, changes, logs.plans[selection], logs.hour[house_indices].astype(np.float32), quantity
    )
    targets = (logs.targets[selection] - values[selection][:, None, None]) / inputs.unit
    return Batch(inputs, logs.fault_flags[selection][:, None], targets)


def _sample_log(houses: Floats, quantity: Quantity, rng: Generator) -> Log:
    house = _sample_augmented_house(houses, quantity, rng)
    outside, has_weather = house[columns.OUTSIDE], rng.random() >= NO_WEATHER_PROBABILITY
    weather = sample_weather(outside, rng) if has_weather else np.full_like(outside, np.nan)
    offsets = sample_gross_errors(len(weather), rng)
    if quantity is HUMIDITY:
        signals = house[columns.HUMIDITY], house[columns.TEMPERATURE]
    else:
        signals = house[columns.TEMPERATURE], _sample_outside_readings(outside, houses, rng)
    threshold = rng.uniform(0.2, 2) ** 2
    start, day_count = _sample_start(house, threshold, rng), columns.DAY_COUNT - 1
    issue_indices = start - 1 + CELLS_PER_DAY * np.arange(1, day_count + 1)
    readings = np.array([*signals, weather + offsets, house[columns.HEATER]])[
        :, start : issue_indices[-1] + 1
    ]
    _add_log_defects(readings, rng)
    if rng.random() < MASKED_FAULT_PROBABILITY:
        readings[series.VALUE, house[columns.FAULT_NUMBER, start : issue_indices[-1] + 1] > 0] = np.nan
    hour = (start - 1) * GRID_SECONDS / 3600 + rng.uniform(0, 24) * (rng.random() < WRONG_CLOCK_PROBABILITY)
    return Log(
        readings.reshape(-1, day_count, CELLS_PER_DAY),
        sample_plans(weather, issue_indices[:, None] + LEAD_CELLS, rng)
        + offsets[issue_indices, None] * np.float32(rng.uniform(0.4, 1.3)) ** _LEAD_DAYS,
        _get_targets(signals[0], house[columns.FAULT_NUMBER], issue_indices),
        _sample_fault_flags(house, issue_indices, threshold, rng),
        hour,
    )


def _sample_augmented_house(houses: Floats, quantity: Quantity, rng: Generator) -> Floats:
    """Return a random house with more weather, mixup and an affine transform."""
    house, other = houses[rng.integers(len(houses), size=2)]
    if quantity is not HUMIDITY and not house[columns.HEATER].any():
        house[[columns.TEMPERATURE, columns.OUTSIDE]] += sample_fronts(24 * columns.DAY_COUNT, rng)
    if rng.random() < MIXUP_PROBABILITY and np.isfinite(other[columns.OUTSIDE, 0]):
        house[: columns.HEATER] += rng.uniform(0.1, 0.5) * (other - house)[: columns.HEATER]
        house[columns.HEATER] = np.nan
        house[columns.FAULT_NUMBER, other[columns.FAULT_NUMBER] > 0] = np.nan
    if rng.random() < NO_HEATER_PROBABILITY:
        house[columns.HEATER] = np.nan
    house[[columns.TEMPERATURE, columns.OUTSIDE]] *= rng.lognormal(0, 0.15)
    house[[columns.TEMPERATURE, columns.OUTSIDE]] += rng.normal(0, 2)
    house[columns.HUMIDITY] = 100 - (100 - house[columns.HUMIDITY]) * rng.lognormal(0, 0.15)
    return np.asarray(house)


def _sample_outside_readings(outside: Floats, houses: Floats, rng: Generator) -> Floats:
    """Return what an outside thermometer reads. A real one follows the house less than a simulated one."""
    if rng.random() < NO_OUTSIDE_PROBABILITY:
        return np.full_like(outside, np.nan)
    unrelated = np.nan_to_num(houses[rng.integers(len(houses)), columns.OUTSIDE])
    error = rng.uniform(-0.9, 0.9) ** 3 * (unrelated - unrelated.mean()) + rng.normal(0, 2)
    readings = outside + error + rng.uniform(0, 0.2) * rng.standard_normal(len(outside), np.float32)
    indices = np.arange(len(outside))
    return (
        readings[indices - indices % rng.integers(2, 13)]
        if rng.random() < SLOW_OUTSIDE_PROBABILITY
        else readings
    )


def _sample_start(house: Floats, threshold: float, rng: Generator) -> int:
    """Return the cell of the day at which the log starts, which is often just after a fault's onset."""
    numbers = house[columns.FAULT_NUMBER] * (abs(house[columns.FAULT_SIZE]) > threshold)
    if numbers.max() > 0 and rng.random() < ONSET_PROBABILITY:
        onset = (numbers == rng.choice(np.unique(numbers[numbers > 0]))).argmax()
        return int(onset + 1 + rng.exponential(4)) % CELLS_PER_DAY
    return int(rng.integers(CELLS_PER_DAY))


def _get_targets(values: Floats, fault_numbers: Floats, issue_indices: Floats) -> Floats:
    """Return (example, value or minimum or maximum, lead), up to the next start or end of a fault.

    Faults are far more frequent here than in real houses, and a forecast must not count on a repair.
    """
    indices = np.minimum(issue_indices[:, None] + np.arange(CELLS_PER_DAY + 1), len(values) - 1)
    future = values[indices]
    targets = np.stack([future, np.fmin.accumulate(future, 1), np.fmax.accumulate(future, 1)], 1)[
        ..., LEAD_CELLS
    ]
    valid_mask = np.logical_and.accumulate(fault_numbers[indices] == fault_numbers[issue_indices, None], 1)
    # A dropped reading is interpolated from the next one, so a forecast from it would see the future.
    valid_mask &= np.isfinite(future[:, :1]) & (indices < len(values) - 1)
    return np.where(valid_mask[:, None, LEAD_CELLS], targets, np.nan)


def _sample_fault_flags(house: Floats, issue_indices: Floats, threshold: float, rng: Generator) -> Floats:
    """Return what a detector would say: a fault past `threshold` and, falsely, some record temperatures."""
    excursions = house[columns.FAULT_SIZE, issue_indices, None] * [-1, 1]
    signed = house[columns.TEMPERATURE, :, None] * np.array([-1, 1], np.float32)
    records = np.fmax.accumulate(signed[::6])[np.maximum(issue_indices - CELLS_PER_DAY // 2, 0) // 6]
    is_record = (signed[issue_indices] > records + rng.uniform(1, 5)) & (issue_indices > 3 * CELLS_PER_DAY)[
        :, None
    ]
    return np.asarray(
        (excursions > threshold) | is_record | (rng.random(excursions.shape) < 0.001), np.float32
    )


def _add_log_defects(readings: Floats, rng: Generator) -> None:
    """Subsample `readings` in place, and add a late start and outages. Interpolate gaps as a zone does."""
    indices = np.arange(readings.shape[1])
    stride = rng.choice(list(STRIDE_PROBABILITIES), p=list(STRIDE_PROBABILITIES.values()))
    for row in readings:
        retained_indices = indices[stride - 1 :: stride]
        retained_indices = retained_indices[np.isfinite(row[retained_indices])]
        if 0 < len(retained_indices) < len(indices):
            row[:] = np.interp(indices, retained_indices, row[retained_indices])
    readings[:, : rng.integers(CELLS_PER_DAY)] = np.nan
    if rng.random() < OUTAGE_PROBABILITY:
        for start in rng.integers(len(indices), size=3):
            rows = slice(None) if rng.random() < 0.6 else rng.integers(len(readings))
            readings[rows, start : start + int(np.exp(rng.uniform(2.5, 7)))] = np.nan
