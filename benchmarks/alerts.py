"""The detection delay of the drift alerts in a full replay, and their rate on real logs."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.replays import (
    DAY,
    TARGET,
    WINTER,
    convert_to_log,
    load_real_logs,
    replay_with_outcomes,
    simulate_observations,
)
from simulators import Fault, FaultKind
from svr_online.alerts.alert import Kind
from svr_online.faults.baseline_range import MIN_DAY_COUNT
from svr_online.logs import Log

SEEDS = range(1000, 1024)
FAULT_DAY = 4
DRIFT_KINDS = (Kind.COLDER_THAN_EXPECTED, Kind.WARMER_THAN_EXPECTED)


def run_benchmark(data_directory: Path) -> Iterator[tuple[str, str]]:
    failures = [_simulate_night_failure(seed) for seed in SEEDS]
    for name, is_target_only in (("with every input", False), ("with the thermometer alone", True)):
        delays = np.array(
            [
                _measure_delay(
                    _keep_target_only(log) if is_target_only else log, DRIFT_KINDS[0], due_timestamp
                )
                for log, due_timestamp in failures
            ]
        )
        yield (
            f"heater failures on a winter night flagged within 30 min, {name}",
            f"{np.sum(delays <= 30)} of {len(SEEDS)} (median {np.median(delays):.0f} min)",
        )
    delays = np.array([_measure_stuck_vent_delay(seed) for seed in SEEDS])
    yield (
        "vents stuck shut on a June night flagged the next day",
        f"{np.isfinite(delays).sum()} of {len(SEEDS)} (median {np.median(delays) / 60:.1f} h after 03:00)",
    )
    directories = [
        directory for directory in (data_directory, data_directory.parent / "nights") if directory.is_dir()
    ]
    rates = [
        _count_weekly_alerts(log) for directory in directories for log in load_real_logs(directory).values()
    ]
    yield f"alerts a week on {len(rates)} real logs", f"{np.mean(rates):.2f} (worst log {max(rates):.2f})"


def _simulate_night_failure(seed: int) -> tuple[Log, float]:
    """Return the log, and the timestamp at which heat is first due after the failure."""
    onset = WINTER + timedelta(days=FAULT_DAY, minutes=int(np.random.default_rng(seed).integers(-120, 240)))
    observations = simulate_observations(
        FAULT_DAY + 0.3, seed=seed, faults=[Fault(FaultKind.HEATER_FAILURE, onset)]
    )
    due_timestamp = next(
        observation.time
        for observation in observations
        if observation.time >= onset.timestamp() and observation.heat_due
    )
    return convert_to_log(observations), due_timestamp


def _measure_stuck_vent_delay(seed: int) -> float:
    start = WINTER.replace(month=6)
    onset: datetime = start + timedelta(days=FAULT_DAY, hours=3)
    observations = simulate_observations(
        FAULT_DAY + 0.8, start, seed=seed, faults=[Fault(FaultKind.STUCK_VENT, onset)]
    )
    return _measure_delay(convert_to_log(observations), DRIFT_KINDS[1], onset.timestamp())


def _keep_target_only(log: Log) -> Log:
    return replace(log, signals={TARGET: log.signals[TARGET]})


def _measure_delay(log: Log, kind: Kind, onset: float) -> float:
    """Return the minutes from `onset` to the first alert of `kind`, or infinity."""
    times = [
        episode.start_timestamp
        for episode in replay_with_outcomes(log)[0].episodes
        if episode.kind is kind and episode.start_timestamp >= onset
    ]
    return (min(times, default=np.inf) - onset) / 60


def _count_weekly_alerts(log: Log) -> float:
    weeks = (np.ptp(log.signals[TARGET].stamps) - MIN_DAY_COUNT * DAY) / (7 * DAY)
    return float(
        sum(episode.kind in DRIFT_KINDS for episode in replay_with_outcomes(log)[0].episodes) / weeks
    )
