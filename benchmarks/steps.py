"""The time of a step: against the peers on real logs, and as horizons, inputs and the log's length grow."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import numpy as np
from sklearn.svm import SVR

from benchmarks import peers
from benchmarks.replays import TARGET, add_noise_inputs, convert_to_log, load_real_logs, simulate_observations
from benchmarks.timing import measure_cpu_seconds
from svr_online import Forecaster
from svr_online.logs import Log
from svr_online.replay.engine import run_replay
from svr_online.replay.replay_setup import ReplayOptions, build_setup

HORIZONS = {1: "5min", 12: "1h", 288: "24h"}


def run_benchmark(directory: Path) -> Iterator[tuple[str, str]]:
    logs = [log for log in load_real_logs(directory).values() if log.signals[TARGET].interval == 300]
    times = [_measure_against_peers(log) for log in logs]
    own_seconds = np.median([timing["svr-online"] for timing in times])
    for name in times[0]:
        seconds = np.median([timing[name] for timing in times])
        yield (
            f"a step with 12 horizons, {name}",
            f"{1000 * seconds:.3g} ms ({seconds / own_seconds:.3g} × ours)",
        )

    for duration, days in (("a week", 7), ("two months", 60)):
        house = convert_to_log(simulate_observations(days, seed=7))
        without_inputs = replace(house, signals={TARGET: house.signals[TARGET]})
        for inputs, log in ((0, without_inputs), (30, add_noise_inputs(house, 31 - len(house.signals)))):
            steps = [f"{1000 * _measure_replay_step(log, horizon):.2f}" for horizon in HORIZONS.values()]
            yield (
                f"replay of {duration} with {inputs} inputs, for 1, 12 and 288 horizons",
                f"{', '.join(steps)} ms a step",
            )

    for days in (1, 60):
        yield f"Forecaster.update, over {days * 288} samples", f"{1000 * _measure_update(days):.2f} ms"


def _measure_against_peers(log: Log) -> dict[str, float]:
    table, leads = peers.build_table(log), range(1, 13)
    result = run_replay(build_setup(log, UTC, ReplayOptions(TARGET)))
    support = result.learner.loop.regression.support
    rows, targets = support.rows[support.member_mask], support.solution[0][:, support.member_mask]

    steps_per_day = peers.get_steps_per_day(table)
    features = peers.build_lightgbm_features(table, 12)[-peers.TRAINING_DAYS * steps_per_day :]
    change = table[TARGET].diff(12).shift(-12).fillna(0).to_numpy()[-len(features) :]
    booster = peers.create_lightgbm_model()
    training_seconds = measure_cpu_seconds(lambda: booster.fit(features, change))
    prediction_seconds = measure_cpu_seconds(
        lambda: [booster.booster_.predict(row[None]) for row in features[:steps_per_day]]
    )
    return {
        "svr-online": _measure_replay_step(log, "1h"),
        "scikit-learn's SVR refitted on our support rows": measure_cpu_seconds(
            lambda: [SVR(C=support.capacity, epsilon=support.epsilon).fit(rows, target) for target in targets]
        ),
        "LightGBM retrained daily": len(leads) * (training_seconds + prediction_seconds) / steps_per_day,
        "river's SNARIMAX": measure_cpu_seconds(lambda: peers.forecast_with_snarimax(table, leads))
        / len(table),
    }


def _measure_replay_step(log: Log, horizon: str) -> float:
    setup = build_setup(log, UTC, ReplayOptions(TARGET, horizon=horizon))
    return measure_cpu_seconds(lambda: run_replay(setup)) / len(log.signals[TARGET].stamps)


def _measure_update(days: int) -> float:
    samples = [
        (observation.time, dict(observation.readings)) for observation in simulate_observations(days, seed=8)
    ]
    forecaster = Forecaster(inputs=[name for name in samples[0][1] if name != TARGET])
    return measure_cpu_seconds(
        lambda: [forecaster.update(timestamp, values.pop(TARGET), values) for timestamp, values in samples]
    ) / len(samples)
