"""Time and memory of reading a log, beside pandas' bare readers."""

import sqlite3
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import tzinfo
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from benchmarks.timing import measure_cpu_seconds
from svr_online.logs import read_log

TIMEZONE: tzinfo = ZoneInfo("Europe/Amsterdam")
ISO_FORMAT = "%Y-%m-%d %H:%M:%S"
GERMAN_FORMAT = "%d.%m.%Y %H:%M:%S"


def run_benchmark(row_count: int = 1_000_000) -> Iterator[tuple[str, str]]:
    """Yield (label, result) pairs. Each time is the minimum CPU time of three runs."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "log.csv")
        read_file = partial(read_log, [path], timezone=TIMEZONE)
        table = _create_table(row_count)
        for shape, frame, time_format, options in (
            ("1 signal, ISO", table[["time", "temperature"]], ISO_FORMAT, {}),
            ("5 signals, ISO", table, ISO_FORMAT, {}),
            ("15 signals with empty cells, ISO", _widen_table(table), ISO_FORMAT, {}),
            ("5 signals, day first, decimal commas", table, GERMAN_FORMAT, {"sep": ";", "decimal": ","}),
            ("Home Assistant history", _create_history(table), "%Y-%m-%dT%H:%M:%S.000Z", {}),
        ):
            frame.to_csv(path, index=False, date_format=time_format, **options)
            read_baseline = partial(
                _read_with_pandas, path, GERMAN_FORMAT if time_format == GERMAN_FORMAT else "ISO8601", options
            )
            yield _compare_with_baseline(f"{row_count:,} rows: {shape}", path, read_baseline)

        yield from _measure_other_formats(Path(directory), table)

        costs = []
        for frame in (table[: row_count // 10], table, _add_outlier_dates(table)):
            frame.to_csv(path, index=False, date_format=ISO_FORMAT)
            costs.append(np.array([_measure_seconds(read_file), _measure_peak_bytes(read_file)]))
        tenth_cost, full_cost, outlier_cost = costs
        yield f"Reading {row_count:,} rows of 5 signals: peak memory", f"{full_cost[1] / 2**20:.0f} MiB"
        yield (
            "Reading ten times the rows",
            "{:.1f} × the time, {:.2f} × the memory".format(*full_cost / tenth_cost),
        )
        yield (
            "Reading with dates in 1970 and 2099",
            "{:.2f} × the time, {:.2f} × the memory".format(*outlier_cost / full_cost),
        )


def _measure_other_formats(directory: Path, table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Compare SQLite and JSON with pandas' readers, on one day and on a fifth of `table`."""
    for frame in (table[:1440], table[: len(table) // 5]):
        path = directory / f"log-{len(frame)}"
        with closing(sqlite3.connect(path)) as database:
            frame.to_sql("log", database, index=False)
            read_baseline = partial(pd.read_sql, "SELECT * FROM log", database, parse_dates=["time"])
            yield _compare_with_baseline(f"{len(frame):,} rows of 5 signals: SQLite", path, read_baseline)
        for name, is_json_lines in (("JSON", False), ("JSON Lines", True)):
            frame.to_json(path, orient="records", lines=is_json_lines, date_format="iso")
            read_baseline = partial(pd.read_json, path, lines=is_json_lines, convert_dates=["time"])
            yield _compare_with_baseline(f"{len(frame):,} rows of 5 signals: {name}", path, read_baseline)


def _compare_with_baseline(label: str, path: Path, read_baseline: Callable[[], object]) -> tuple[str, str]:
    seconds = _measure_seconds(partial(read_log, [path], timezone=TIMEZONE))
    return (
        f"Reading {label}",
        f"{seconds:.2f} s, {seconds / _measure_seconds(read_baseline):.2f} × bare pandas",
    )


def _create_table(row_count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=row_count, freq="min", tz=TIMEZONE).tz_localize(None)
    names = ("temperature", "humidity", "outside", "pipe", "vent")
    return pd.DataFrame({"time": times} | {name: random.normal(20, 5, row_count).round(2) for name in names})


def _widen_table(table: pd.DataFrame) -> pd.DataFrame:
    signals = table.drop(columns="time")
    with_gaps = signals[table.index % 100 > 0].add_suffix(" 2")
    return table.join([with_gaps, signals.add_suffix(" 3")])


def _create_history(table: pd.DataFrame) -> pd.DataFrame:
    """Return a Home Assistant history of four sensors and a switch, in consecutive blocks."""
    block_size = len(table) // 5
    times = pd.date_range("2024-01-01", periods=block_size, freq="min")
    states = {
        f"sensor.{name}": table[name][:block_size].astype(str).to_numpy() for name in table.columns[1:5]
    }
    states["switch.heater"] = np.where(np.arange(block_size) % 2, "on", "off")
    unavailable_mask = np.arange(block_size) % 1000 == 999
    return pd.concat(
        pd.DataFrame(
            {"entity_id": name, "state": np.where(unavailable_mask, "unavailable", state), "time": times}
        )
        for name, state in states.items()
    )


def _add_outlier_dates(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    table.loc[[10, len(table) // 2], "time"] = pd.to_datetime(["1970-01-01", "2099-12-31"])
    return table


def _read_with_pandas(path: Path, time_format: str, options: dict[str, Any]) -> None:
    pd.to_datetime(pd.read_csv(path, **options)["time"], format=time_format)


def _measure_seconds(function: Callable[[], object]) -> float:
    return min(measure_cpu_seconds(function) for _ in range(3))


def _measure_peak_bytes(function: Callable[[], object]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
