"""The CPU time of each of `Forecaster`'s calls, after a short and a long history."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.replays import TARGET, simulate_observations
from benchmarks.timing import measure_cpu_seconds
from svr_online import Forecaster

HISTORY_DAYS = {"a week": 7, "two months": 60}
REPEAT_COUNT = 20


def run_benchmark() -> Iterator[tuple[str, str]]:
    for duration, days in HISTORY_DAYS.items():
        yield from ((f"{label}, {duration}", value) for label, value in _measure_calls(days))


def _measure_calls(days: int) -> Iterator[tuple[str, str]]:
    observations = simulate_observations(days, seed=9)
    times = pd.to_datetime([observation.time for observation in observations], unit="s", utc=True)
    frame = pd.DataFrame([observation.readings for observation in observations], times)
    forecaster = Forecaster(horizon="3h", inputs=list(frame.columns.drop(TARGET)))
    seconds = measure_cpu_seconds(lambda: forecaster.learn(frame))
    yield "`learn`", f"{seconds:.1f} s, {1000 * seconds / len(frame):.2f} ms a row"
    with TemporaryDirectory() as directory:
        path = Path(directory, "house")
        calls = {
            "`what_if`": lambda: forecaster.what_if({"heater": 0}),
            "`tonight`": lambda: forecaster.tonight(8),
            "`minutes_without_heat`": lambda: forecaster.minutes_without_heat(8),
            "`save`": lambda: forecaster.save(path),
            "`load`": lambda: Forecaster.load(path),
        }
        for label, call in calls.items():
            seconds = measure_cpu_seconds(lambda call=call: [call() for _ in range(REPEAT_COUNT)])
            yield label, f"{1000 * seconds / REPEAT_COUNT:.2f} ms"
        yield "the saved file", f"{path.stat().st_size / 1e6:.2f} MB"
