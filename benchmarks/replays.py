"""Real and simulated logs, their replays, and error metrics."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from simulators import Observation, simulate
from svr_online.alerts.alert import Kind
from svr_online.arrays import Floats
from svr_online.forecast.settings import ModelSettings
from svr_online.logs import Log, Series, read_log
from svr_online.replay.engine import ReplayResult, run_replay
from svr_online.replay.outcomes import Outcomes
from svr_online.replay.replay_setup import ReplayOptions, build_setup

TARGET = "temperature"
DAY = 86400
UNSCORED_DAYS = 3
WINTER = datetime(2026, 1, 1, tzinfo=UTC)


def find_log_files(directory: Path) -> list[Path]:
    """Return the CSV files in `directory` that have a temperature column."""
    files = [
        path for path in sorted(directory.glob("*.csv")) if TARGET in path.read_text().partition("\n")[0]
    ]
    if not files:
        raise SystemExit(f"{directory} has no CSV file with a column named {TARGET}.")
    return files


def load_real_logs(directory: Path) -> dict[str, Log]:
    return {path.stem: read_log([path], timezone=UTC) for path in find_log_files(directory)}


def simulate_observations(days: float, start: datetime = WINTER, **options: Any) -> list[Observation]:
    return list(islice(simulate(start, **options), round(days * DAY / 300)))


def convert_to_log(observations: list[Observation]) -> Log:
    timestamps = np.array([observation.time for observation in observations], np.int64)
    columns = {
        name: [observation.readings[name] for observation in observations]
        for name in observations[0].readings
    }
    return Log(
        {name: Series(name, timestamps, np.array(values, float)) for name, values in columns.items()}, UTC
    )


def add_series(log: Log, *series: Series) -> Log:
    return replace(log, signals=log.signals | {column.name: column for column in series})


def add_noise_inputs(log: Log, inputs: int) -> Log:
    timestamps, random = log.signals[TARGET].stamps, np.random.default_rng(0)
    return add_series(
        log, *(Series(f"noise {n}", timestamps, random.normal(size=len(timestamps))) for n in range(inputs))
    )


def replay_with_outcomes(
    log: Log, model: ModelSettings | None = None, **options: Any
) -> tuple[ReplayResult, Outcomes]:
    setup = build_setup(log, UTC, ReplayOptions(TARGET, **options))
    if model:
        setup = replace(setup, settings=setup.settings.model_copy(update={"model": model}))
    blocks: list[Outcomes] = []
    result = run_replay(setup, blocks.append)
    return result, Outcomes(*map(np.concatenate, zip(*blocks, strict=True)))


def get_scored_mask(outcomes: Outcomes) -> Any:
    return outcomes.times >= outcomes.times[0] + UNSCORED_DAYS * DAY


def get_horizon_column(outcomes: Outcomes, minutes: int) -> int:
    return int(60 * minutes // np.diff(outcomes.times).min()) - 1


def compute_mae(outcomes: Outcomes, minutes: int = 60) -> float:
    return float(
        np.nanmean(
            np.abs(outcomes.measured - outcomes.forecast)[
                get_scored_mask(outcomes), get_horizon_column(outcomes, minutes)
            ]
        )
    )


def compute_persistence_mae(outcomes: Outcomes, minutes: int = 60) -> float:
    return compute_mae(outcomes._replace(forecast=outcomes.target[:, None]), minutes)


def compute_geometric_mean(values: Iterable[float] | Floats) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def count_late_alerts(result: ReplayResult, kind: Kind, limit: float) -> np.ndarray:
    """Return how often `limit` was reached before a message's stated time, and how often within 18 hours."""
    readings, sign = result.target_readings, 1 if kind is Kind.TOO_HOT else -1
    crossings, counts = (
        np.append(readings.stamps[sign * (readings.values - limit) >= 0], np.inf),
        np.zeros(2, int),
    )
    for message in result.messages:
        if message.kind == kind and (match := re.search(r"as early as (\d+):(\d+)", message.text)):
            stated_seconds = (3600 * int(match[1]) + 60 * int(match[2]) - message.time) % 86400
            actual_seconds = crossings[crossings.searchsorted(message.time)] - message.time
            counts += actual_seconds < stated_seconds, actual_seconds < 18 * 3600
    return counts
