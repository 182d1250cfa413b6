"""Synthetic (timestamp, value) readings, and a grid with one thermometer to process them."""

import numpy as np

from svr_online.signals.grid import Grid, Measurement
from svr_online.signals.signal_settings import SignalSettings
from svr_online.temperature import NO_LIMITS

MINUTE, HOUR, DAY = 60, 3600, 86400
START = 20_000 * DAY


def create_grid(limits=NO_LIMITS, **settings):
    return Grid({"air": SignalSettings(**settings)}, 300, [], limits)


def add_timestamps(values, start=START, interval=300):
    return [(start + interval * index, float(value)) for index, value in enumerate(values)]


def simulate_house(day_count, night=18.0, swing=8.0, noise=0.05, seed=0):
    """Return readings that are at `night` from 18:00 to 06:00, and `swing` warmer at noon."""
    hours = np.arange(round(288 * day_count)) / 12
    sun = np.maximum(-np.cos(hours * np.pi / 12), 0)
    values = night + swing * sun + np.random.default_rng(seed).normal(0, noise, len(sun))
    return add_timestamps(values.round(1))


def append_values(readings, values, interval=300):
    return readings + add_timestamps(values, readings[-1][0] + interval, interval)


def quantize_readings(readings, resolution):
    return [(timestamp, round(value / resolution) * resolution) for timestamp, value in readings]


def convert_to_fahrenheit(readings):
    return [(timestamp, round(32 + 1.8 * value, 1)) for timestamp, value in readings]


def apply_deadband(readings, deadband, heartbeat=12 * HOUR):
    """Return the readings that a sensor sends after a change of `deadband`, or `heartbeat` seconds."""
    sent = readings[:1]
    for timestamp, value in readings:
        if abs(value - sent[-1][1]) >= deadband or timestamp - sent[-1][0] >= heartbeat:
            sent.append((timestamp, value))
    return sent


def feed_grid(grid, readings, extra_seconds=0):
    for reading in readings:
        grid.add_reading("air", *reading)
    return grid.advance(readings[-1][0] + extra_seconds)


def detect_faults(readings, extra_seconds=0, skip_seconds=0, **settings):
    """Return (cause, start) for each fault that starts `skip_seconds` or more after `START`."""
    grid = create_grid(**settings)
    faults = dict.fromkeys(
        (status.fault, status.faulty_since)
        for _ in feed_grid(grid, readings, extra_seconds)
        for _, status in grid.get_faulty_signals()
    )
    return [(fault, start) for fault, start in faults if start >= START + skip_seconds]


def get_last_measurements(readings, count, **settings):
    """Return (value, is suspect) for those of the last `count` readings that reach the limits."""
    return [
        (item.value, item.is_suspect)
        for item in feed_grid(create_grid(**settings), readings)
        if isinstance(item, Measurement) and item.time >= readings[-count][0]
    ]
