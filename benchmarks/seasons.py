"""Forecast errors on whole published seasons: in their later months, and with known future inputs."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import numpy as np

from benchmarks.replays import DAY, TARGET, compute_mae, compute_persistence_mae, replay_with_outcomes
from svr_online.logs import Log, read_log

TARGETS = {
    "cucumber-climate.csv": "Tair",
    "tomato-cornell.csv": "Temp",
    "tomato-ohio.csv": "T Air",
    "tunnel-air.csv": "Temperature",
}
FIRST_DAYS = 43
SET_POINTS = ["heating_temp_vip", "vent_templee_vip", "assim_vip"]
PLANS = {"nothing": [], "set points": SET_POINTS, "set points and weather": [*SET_POINTS, "Iglob", "Tout"]}
MINUTES = (30, 60, 180)


def run_benchmark(directory: Path) -> Iterator[tuple[str, str]]:
    for name, target in TARGETS.items():
        outcomes = replay_with_outcomes(_load_log([directory / name], target), horizon="3h")[1]
        later_mask = outcomes.times[:, None] > outcomes.times[0] + FIRST_DAYS * DAY
        outcomes = outcomes._replace(measured=np.where(later_mask, outcomes.measured, np.nan))
        ratios = ", ".join(
            f"{compute_mae(outcomes, minutes) / compute_persistence_mae(outcomes, minutes):.2f}"
            for minutes in MINUTES
        )
        yield f'{name} after day {FIRST_DAYS}, MAE over "no change" at 30, 60 and 180 min', ratios
    lettuce = _load_log(sorted(directory.glob("lettuce-*.csv")), "Tair")
    for name, columns in PLANS.items():
        outcomes = replay_with_outcomes(lettuce, horizon="3h", known_ahead=columns)[1]
        errors = ", ".join(f"{compute_mae(outcomes, minutes):.3f}" for minutes in MINUTES)
        yield f"lettuce with {name} known ahead, MAE at 30, 60 and 180 min", errors


def _load_log(paths: list[Path], target: str) -> Log:
    log = read_log(paths, timezone=UTC)
    target_series = log.find(target)
    inputs = {name: series for name, series in log.signals.items() if series is not target_series}
    return replace(log, signals={TARGET: replace(target_series, name=TARGET)} | inputs)
