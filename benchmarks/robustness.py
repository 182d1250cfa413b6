"""What bad sensors, useless inputs, a short history and dead time do to the forecasts."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.replays import (
    DAY,
    TARGET,
    WINTER,
    add_noise_inputs,
    add_series,
    compute_geometric_mean,
    compute_mae,
    compute_persistence_mae,
    convert_to_log,
    load_real_logs,
    replay_with_outcomes,
    simulate_observations,
)
from benchmarks.sensors import measure_sensors
from simulators import House
from svr_online.logs import Log, Series


def run_benchmark(directory: Path) -> Iterator[tuple[str, str]]:
    logs = list(load_real_logs(directory).values())
    clean = [replay_with_outcomes(log) for log in logs]
    rejected = [
        result.zone.rejections.total() / sum(len(series.stamps) for series in log.signals.values())
        for log, (result, _) in zip(logs, clean, strict=True)
    ]
    yield "readings rejected in clean logs, worst log", f"{max(rejected):.3%}"
    for name, corrupt_log in (
        ("1% of the target is 85, −127 or nan", _add_spikes),
        ("five inputs of noise", _add_noise_inputs),
    ):
        ratios = [
            compute_mae(replay_with_outcomes(corrupt_log(log))[1]) / compute_mae(clean_outcomes)
            for log, (_, clean_outcomes) in zip(logs, clean, strict=True)
        ]
        yield f"MAE over the clean log's, {name}", _format_ratios(ratios)
    thinned = [replay_with_outcomes(_report_on_change(log))[1] for log in logs]
    yield (
        'MAE over "no change", target sent on change',
        _format_ratios([compute_mae(run) / compute_persistence_mae(run) for run in thinned]),
    )
    for day in (1, 2):
        ratios = []
        for _, outcomes in clean:
            day_mask = (outcomes.times - outcomes.times[0]) // DAY == day - 1
            measured = outcomes.measured[day_mask, -1]
            ratios.append(
                np.nanmean(abs(measured - outcomes.forecast[day_mask, -1]))
                / np.nanmean(abs(measured - outcomes.target[day_mask]))
            )
        yield f'MAE over "no change" on day {day}', _format_ratios(ratios)
    yield from _measure_dead_times()
    yield from measure_sensors("real logs", [log.signals[TARGET] for log in logs])
    simulated = [
        convert_to_log(simulate_observations(days=30, start=WINTER + timedelta(days=91 * n), seed=n))
        for n in range(4)
    ]
    yield from measure_sensors("simulated seasons", [log.signals[TARGET] for log in simulated])


def _format_ratios(ratios: list[float]) -> str:
    return f"{compute_geometric_mean(ratios):.3f} (worst log {max(ratios):.3f})"


def _add_spikes(log: Log) -> Log:
    target, random = log.signals[TARGET], np.random.default_rng(0)
    spikes = random.choice([85, -127, np.nan], len(target.values))
    return add_series(
        log, replace(target, values=np.where(random.random(len(spikes)) < 0.01, spikes, target.values))
    )


def _add_noise_inputs(log: Log) -> Log:
    return add_noise_inputs(log, inputs=5)


def _report_on_change(log: Log) -> Log:
    """Thin the target as a Zigbee sensor reports: on a change of 0.2 degrees, or after 30 minutes."""
    timestamps, values, sent_rows = log.signals[TARGET].stamps, log.signals[TARGET].values, [0]
    for row in range(len(timestamps)):
        if (
            round(abs(values[row] - values[sent_rows[-1]]), 6) >= 0.2
            or timestamps[row] - timestamps[sent_rows[-1]] >= 1800
        ):
            sent_rows.append(row)
    return add_series(log, Series(TARGET, timestamps[sent_rows], values[sent_rows]))


def _measure_dead_times() -> Iterator[tuple[str, str]]:
    match_count = refusal_count = 0
    delays = range(0, 61, 3)
    for minutes in delays:
        log = convert_to_log(
            simulate_observations(days=7, seed=100 + minutes, house=House(heater_dead_time=60 * minutes))
        )
        estimates = replay_with_outcomes(add_noise_inputs(log, inputs=1), horizon="5min")[
            0
        ].learner.loop.dead_time_minutes
        match_count += estimates["heater"] is not None and abs(estimates["heater"] - minutes) <= 5
        refusal_count += estimates["noise 0"] is None
    yield "heater delays of 0 to 60 min found to one step in a week", f"{match_count} of {len(delays)}"
    yield 'unrelated input gets "cannot tell"', f"{refusal_count} of {len(delays)}"
