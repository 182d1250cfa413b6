"""Benchmark OnlineSVR against scikit-learn's SVR on greenhouse logs, and with each loss.

Both use the RBF kernel, C = 1, ε = 0.1, tol = 0.001 and one thread. Times are process CPU time.
"""

import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks.timing import measure_cpu_seconds
from svr_online import OnlineSVR
from svr_online.arrays import Floats
from svr_online.svm.losses import LOSSES

PARAMETERS = {"kernel": "rbf", "gamma": "auto", "C": 1.0, "epsilon": 0.1, "tol": 1e-3}
# For each row count, the number of one-row updates of the sliding window.
UPDATE_COUNTS = {100: 200, 1_000: 200, 10_000: 10}
MAX_ROWS = max(UPDATE_COUNTS)
type Samples = tuple[Floats, Floats]


def run_benchmark(directory: Path) -> Iterator[tuple[str, str]]:
    """Yield (label, measured value) rows."""
    logs = [(X, y) for X, y in _read_logs(directory) if len(y) > MAX_ROWS + max(UPDATE_COUNTS.values())]
    if not logs:
        raise SystemExit(f"{directory} holds no CSV log with a temperature column and over {MAX_ROWS:,} rows")
    with threadpool_limits(1):
        for row_count in UPDATE_COUNTS:
            yield from _compare_with_scikit_learn(logs, row_count)
        X, y = logs[0]
        for loss in LOSSES:
            for row_count in UPDATE_COUNTS:
                durations = _time_model(OnlineSVR(loss=loss, **PARAMETERS), X, y, row_count)
                cells = (f"{name} {_format_milliseconds(seconds)}" for name, seconds in durations.items())
                yield f"{loss}, {row_count:,} rows", ", ".join(cells)
        tracemalloc.start()
        OnlineSVR(**PARAMETERS).fit(X[:MAX_ROWS], y[:MAX_ROWS])
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield f"fit, {MAX_ROWS:,} rows: peak memory", f"{peak_bytes / 2**20:.0f} MiB"


def _read_logs(directory: Path) -> Iterator[Samples]:
    """Yield X, the signals and lagged temperature differences, and y, the change over the next 12 rows."""
    for path in sorted(directory.glob("*.csv")):
        signals = pd.read_csv(path).select_dtypes("number").ffill()
        if "temperature" in signals:
            temperature = signals["temperature"]
            changes = [temperature.diff(lag) for lag in (1, 2, 3, 6, 12)]
            table = pd.concat([signals, *changes, -temperature.diff(-12)], axis=1).dropna().to_numpy()
            table = (table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-9)
            yield np.ascontiguousarray(table[:, :-1]), table[:, -1].copy()


def _compare_with_scikit_learn(logs: list[Samples], row_count: int) -> Iterator[tuple[str, str]]:
    own_durations = pd.DataFrame(_time_model(OnlineSVR(**PARAMETERS), X, y, row_count) for X, y in logs)
    reference_durations = pd.DataFrame(_time_model(SVR(**PARAMETERS), X, y, row_count) for X, y in logs)
    reference_durations["add and forget"] = reference_durations["fit"]
    for operation, ratios in (reference_durations / own_durations).items():
        own_median, reference_median = (
            _format_milliseconds(table[operation].median()) for table in (own_durations, reference_durations)
        )
        yield (
            f"{operation}, {row_count:,} rows, median of {len(logs)} logs",
            f"{own_median} against scikit-learn's {reference_median}: "
            f"{ratios.median():.1f} times as fast ({ratios.min():.1f} to {ratios.max():.1f})",
        )


def _time_model(model: OnlineSVR | SVR, X: Floats, y: Floats, row_count: int) -> dict[str, float]:
    def slide_window() -> None:
        for index in range(row_count, row_count + UPDATE_COUNTS[row_count]):
            model.partial_fit(X[index : index + 1], y[index : index + 1]).forget([0])

    repeat_count = 5 if row_count <= 1_000 else 1
    durations = {
        "fit": min(
            measure_cpu_seconds(lambda: model.fit(X[:row_count], y[:row_count])) for _ in range(repeat_count)
        ),
        "predict": min(
            measure_cpu_seconds(lambda: model.predict(X[:row_count])) for _ in range(repeat_count)
        ),
    }
    if isinstance(model, OnlineSVR):
        durations["add and forget"] = measure_cpu_seconds(slide_window) / UPDATE_COUNTS[row_count]
    return durations


def _format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f} ms"
