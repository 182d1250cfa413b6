"""False fault counts and detection delays for coarse, lossy and on-change thermometers.

Only the grid runs, with no model. Each type of sensor is derived from a log by quantising and thinning it.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from svr_online.logs import Series
from svr_online.signals.grid import Grid
from svr_online.signals.signal_settings import SignalSettings

HOUR, DAY = 3600, 86400
STEP = 300
WARM_UP_SECONDS = 2 * DAY  # the sensor's statistics are unreliable at first
TRIAL_INTERVAL_SECONDS = 31 * HOUR  # so that trials fall at all times of day

type Readings = list[tuple[int, float]]


def quantize_readings(readings: Readings, resolution: float) -> Readings:
    return [(timestamp, round(value / resolution) * resolution) for timestamp, value in readings]


def drop_readings(readings: Readings, loss_rate: float) -> Readings:
    keep_mask = np.random.default_rng(0).random(len(readings)) >= loss_rate
    return [reading for reading, is_kept in zip(readings, keep_mask, strict=True) if is_kept]


def apply_deadband(readings: Readings, deadband: float, heartbeat: int) -> Readings:
    sent = readings[:1]
    for timestamp, value in readings:
        if round(abs(value - sent[-1][1]), 6) >= deadband or timestamp - sent[-1][0] >= heartbeat:
            sent.append((timestamp, value))
    return sent


SENSORS: dict[str, Callable[[Readings], Readings]] = {
    "as logged": list,
    "steps of 0.5 °C": partial(quantize_readings, resolution=0.5),
    "steps of 1 °C": partial(quantize_readings, resolution=1),
    "6% lost": partial(drop_readings, loss_rate=0.06),
    "25% lost": partial(drop_readings, loss_rate=0.25),
    "on a change of 0.2 °C or after 30 min": partial(apply_deadband, deadband=0.2, heartbeat=1800),
    "on a change of 0.5 °C or after 12 h": partial(apply_deadband, deadband=0.5, heartbeat=12 * HOUR),
    "on a change of 1 °C or after 12 h": partial(apply_deadband, deadband=1, heartbeat=12 * HOUR),
    "steps of 1 °C, on change or hourly": lambda readings: apply_deadband(
        quantize_readings(readings, 1), 1, HOUR
    ),
}


def measure_sensors(source: str, houses: Sequence[Series]) -> Iterator[tuple[str, str]]:
    logs = [_remove_gaps(series) for series in houses]
    days = sum(log[-1][0] - log[0][0] - WARM_UP_SECONDS for log in logs) / DAY
    for kind, sensor in SENSORS.items():
        false_counts, dead_delays, stuck_delays = zip(
            *(_run_trials(sensor(log)) for log in logs), strict=True
        )
        yield (
            f"thermometer in {source}, {kind}",
            f"{sum(false_counts)} false faults in {days:.0f} days (worst log {max(false_counts)}); "
            f"dead, found in {_format_delays(dead_delays)}; stuck, in {_format_delays(stuck_delays)}",
        )


def _remove_gaps(series: Series) -> Readings:
    """Return the readings with their gaps removed, since those are real outages."""
    intervals = np.diff(series.stamps, prepend=series.stamps[0])
    timestamps = series.stamps[0] + np.minimum(intervals, int(np.median(intervals))).cumsum()
    return list(zip(timestamps.tolist(), series.values.tolist(), strict=True))


def _run_trials(readings: Readings) -> tuple[int, list[int], list[int]]:
    """Return the false fault count, and the seconds to detect a dead and a stuck sensor in each trial."""
    grid = Grid({"air": SignalSettings()}, STEP, ())
    start = next_trial = readings[0][0] + WARM_UP_SECONDS
    interval = int(np.median(np.diff([timestamp for timestamp, _ in readings])))
    faults, dead_delays, stuck_delays = set(), [], []
    for timestamp, value in readings:
        faults |= _collect_fault_starts(grid, timestamp - 1)
        grid.add_reading("air", timestamp, value)
        faults |= _collect_fault_starts(grid, timestamp)
        if timestamp >= next_trial and not any(grid.get_faulty_signals()):
            next_trial += TRIAL_INTERVAL_SECONDS
            dead_delays.append(
                min(_collect_fault_starts(copy.deepcopy(grid), timestamp + 2 * DAY)) - timestamp
            )
            stuck_grid = copy.deepcopy(grid)
            for later in range(timestamp + interval, timestamp + 2 * DAY, interval):
                stuck_grid.add_reading("air", later, value)
            stuck_delays.append(min(_collect_fault_starts(stuck_grid, timestamp + 2 * DAY)) - timestamp)
    return sum(since >= start for since in faults), dead_delays, stuck_delays


def _collect_fault_starts(grid: Grid, now: int) -> set[int]:
    """Advance `grid` to `now`, and return the start timestamps of the faults on the way."""
    return {status.faulty_since for _ in grid.advance(now) for _, status in grid.get_faulty_signals()}


def _format_delays(trials: Sequence[list[int]]) -> str:
    seconds = np.concatenate(trials)
    median, maximum = np.median(seconds) / 60, max(seconds) / 60
    return f"{median:.0f} min (at most {maximum:.0f})"
