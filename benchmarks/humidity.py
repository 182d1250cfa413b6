"""The humidity's forecast, its band, the humid hours and their advice, and what they add to a step.

The data directory has a log for each house, with `temperature` and `humidity` every 15 minutes. `peers.csv`
has each log's humidity `limit`, and the peers' errors.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.replays import (
    TARGET,
    add_series,
    compute_geometric_mean,
    compute_mae,
    compute_persistence_mae,
    convert_to_log,
    load_real_logs,
    replay_with_outcomes,
    simulate_observations,
)
from benchmarks.timing import measure_cpu_seconds
from simulators import House, Hygrometer
from svr_online.alerts.alert import Kind
from svr_online.config import ZoneSettings
from svr_online.humid_nights import ALERT_HOURS, CLEAR_HOURS
from svr_online.replay.engine import ReplayResult
from svr_online.replay.log_feed import feed_zone
from svr_online.zone import Zone

TIMING_DAYS, TIMING_REPEATS = 7, 3


def run_benchmark(data_directory: Path) -> Iterator[tuple[str, str]]:
    peers = pd.read_csv(data_directory / "peers.csv", index_col="log")
    rows, advice_counts = [], np.zeros(5, int)
    for name, log in load_real_logs(data_directory).items():
        result, outcomes = replay_with_outcomes(log, horizon="3h", humidity_limit=peers.limit[name])
        humidity, hours = outcomes.select_humidity(), result.humidity.score_hours()
        row = {}
        for minutes in (60, 180):
            mae = compute_mae(humidity, minutes)
            row[f"error at {minutes} min over no change's"] = mae / compute_persistence_mae(humidity, minutes)
            row[f"error at {minutes} min over LightGBM's"] = mae / peers[f"lightgbm-{minutes}"][name]
        row["inside the 90% band at 180 min"] = result.humidity_horizons[-1].coverage
        row["error of the humid hours over last night's"] = hours["mae"] / hours["last_night_mae"]
        rows.append(row)
        advice_counts += _count_advice(result)
    for label, values in pd.DataFrame(rows).items():
        yield label, f"{compute_geometric_mean(values):.3f} ({values.min():.2f} to {values.max():.2f})"
    night_count, humid_count, advised_count, false_count, message_count = advice_counts
    yield "humid nights with `too_humid` by 18:00", f"{advised_count} of {humid_count}"
    yield f"nights with it by 18:00 and under {CLEAR_HOURS:g} humid hours", f"{false_count} of {night_count}"
    yield "its messages, with all-clears", f"{message_count} in {night_count} nights"
    yield "a step with three thermometers and humidity, over a plain one", f"{_measure_step_ratio():.2f}"


def _count_advice(result: ReplayResult) -> list[int]:
    """Count the measured nights, the humid ones, those advised of, the false advice, and the messages."""
    spans = [
        (episode.start_timestamp, episode.end_timestamp or np.inf)
        for episode in result.episodes
        if episode.kind is Kind.TOO_HUMID
    ]
    hours = np.array([result.humidity.get_hours(night.issued)[1] for night in result.nights], float)
    advised_mask = np.array(
        [any(start <= night.issued < end for start, end in spans) for night in result.nights]
    )
    humid_mask = hours >= ALERT_HOURS
    masks = np.isfinite(hours), humid_mask, advised_mask & humid_mask, advised_mask & (hours < CLEAR_HOURS)
    return [*map(np.sum, masks), sum(message.kind == Kind.TOO_HUMID for message in result.messages)]


def _measure_step_ratio() -> float:
    log = convert_to_log(simulate_observations(TIMING_DAYS, house=House(hygrometer=Hygrometer())))
    target, offsets = log.signals[TARGET], {"corner": -1.5, "door": 0.5}
    log = add_series(
        log, *(replace(target, name=name, values=target.values + offsets[name]) for name in offsets)
    )
    plain_signals = {name: {} for name in (TARGET, "outside", "heater")}
    full_signals = plain_signals | {"humidity": {}} | {name: {"role": "thermometer"} for name in offsets}

    def measure_zone(signals: dict[str, dict[str, str]]) -> float:
        zone = Zone(ZoneSettings(target=TARGET, signals=signals, limits={"low": 8, "high": 32}), UTC)
        series = {name: log.signals[name] for name in signals}
        return measure_cpu_seconds(lambda: sum(1 for _ in feed_zone(zone, series)))

    seconds = [(measure_zone(plain_signals), measure_zone(full_signals)) for _ in range(TIMING_REPEATS)]
    plain_seconds, full_seconds = np.min(seconds, axis=0)
    return full_seconds / plain_seconds
