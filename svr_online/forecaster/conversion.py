"""Conversion of Python, NumPy and pandas values to timestamps, floats and one row per step."""

import math
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from svr_online.arrays import Floats
from svr_online.sample import MAX_MAGNITUDE

type Time = datetime | np.datetime64 | str | float
MAX_TIMESTAMP = 250_000_000_000  # the year 9892; a larger number is probably in milliseconds
MAX_JITTER = 0.1  # a row that is late by this fraction of a step still belongs to that step


def parse_timestamp(time: Time, timezone: tzinfo) -> float:
    """Return `time` in Unix seconds. A time without a UTC offset is interpreted in `timezone`."""
    parsed: Any = pd.Timestamp(time) if isinstance(time, np.datetime64 | str) else time
    if isinstance(parsed, pd.Timestamp):
        parsed = parsed.to_pydatetime(warn=False)
    if isinstance(parsed, datetime) and parsed is not pd.NaT:
        return parsed.replace(tzinfo=parsed.tzinfo or timezone).timestamp()
    if isinstance(parsed, int | float | np.integer | np.floating) and 0 <= parsed < MAX_TIMESTAMP:
        return float(parsed)
    raise ValueError(f"{time!r} is not a time; give a datetime, or seconds since the epoch")


def parse_number(value: Any, name: str) -> float:
    """Return `value` as a float, with NaN for None and `pd.NA`. `name` is used in error messages."""
    if value is None or value is pd.NA:
        return math.nan
    try:
        number = float(value)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be a number, or None where it is missing, not {value!r}") from None
    if abs(number) >= MAX_MAGNITUDE:
        raise ValueError(f"{value} is too large to be a measurement of {name}; give None for a missing one")
    return number


def parse_numbers(values: Any, name: str) -> Floats:
    """Apply `parse_number` to every element of `values`."""
    return np.array([parse_number(value, name) for value in values], float)


def resample_frame(
    frame: pd.DataFrame,
    names: Sequence[str],
    heater: str | None,
    step: int,
    origin: int | None,
    timezone: tzinfo,
) -> pd.DataFrame:
    """Return the columns `names` with one row per `step` seconds, indexed by each step's end in Unix seconds.

    Steps are counted from the timestamp `origin`, or from the first row if it is None. Within a step, the
    column `heater` is averaged and every other column takes its last value.
    """
    if missing_names := [name for name in names if name not in frame.columns]:
        raise ValueError(f"the frame has no column {missing_names[0]!r}; it has {list(frame.columns)}")
    if "time" not in frame.columns and not isinstance(frame.index, pd.DatetimeIndex):
        raise ValueError("the frame needs a DatetimeIndex, or a column named 'time'")
    times = frame["time"] if "time" in frame.columns else frame.index
    timestamps = [parse_timestamp(time, timezone) for time in times]
    columns = {name: parse_numbers(frame[name], name) for name in names}
    table = pd.DataFrame(columns, timestamps).sort_index(kind="stable")
    origin = round(min(timestamps, default=0)) if origin is None else origin
    step_indices = np.ceil((table.index.to_numpy(float) - origin) / step - MAX_JITTER).astype(int)
    groups = table.groupby(origin + step * step_indices)
    return groups.agg({name: "mean" if name == heater else "last" for name in names})
