"""Classify columns. In a long table, label columns identify the series of each row."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from svr_online.logs.cells import ParsedColumn
from svr_online.logs.log import Floats, Integers
from svr_online.signals.numbers import parse_temperature_unit


def compile_name_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` to match a whole name, ignoring case and surrounding punctuation."""
    return re.compile(rf"[\W_]*(?:{pattern})[\W_]*", re.IGNORECASE)


VALUE_NAME = compile_name_pattern(r"value|state|reading|val|(mess)?wert|(meet)?waarde|valeur|valore?")
UNIT_NAME = compile_name_pattern(r"(\w+\.)?(units?|unit.of.measurement|einheit|eenheid|unit[éeà]|unidad)")
# The best name for a series comes first.
_SERIES_NAMES = [
    compile_name_pattern(rf"(?:{kind})[ _]?(?:(?:row)?id|name|number|n[or]\.?|eui|mac|addr(?:ess)?)?")
    for kind in (
        "entity|statistic|series|metric",
        "field|variable|parameter|signal|quantity",
        "measurement|name|tag|item",
        "sensor|probe|device|dev|logger|node|station|channel|topic|id|eui|mac",
        "location|zone|house|greenhouse|room|compartment",
    )
]
_CHANNEL = compile_name_pattern(r"channel[ _]?(?:id|number|n[or]\.?)?")
_REMARK = re.compile("status|quality|flag|comment|note|remark|alarm", re.IGNORECASE)
_COUNTER = compile_name_pattern(
    r"#|n[or°º]|id|index|row|record|entry.?id|table|seq(uence)?|unnamed: 0|serial.?(number|no)?"
)
_MIN_EVIDENCE_ROWS = 20  # fewer rows cannot show whether a column repeats or increments
HOUR_NAME = compile_name_pattern(r"(time|hour|hh|hr|uur|tijd|stunde|zeit|hora|heure)( ?\(.*)?")
MINUTE_NAME = compile_name_pattern("minutes?")
_TIME_PART = compile_name_pattern(
    "year|month|day|second|week|weekday|doy|am.?pm|time.?zone|elapsed.*|uptime.*|millis|.*hh:?mm.*"
)


class LabelColumns(NamedTuple):
    """The result of `find_labels`."""

    names: list[str]
    radio_names: list[str]  # a channel that varies within each series, and the columns that it determines


def find_labels(cells: pd.DataFrame, numbers: dict[str, ParsedColumn], times: Integers) -> LabelColumns:
    """Find the columns that identify series. Text such as a wind direction or a remark does not."""
    candidate_names = [name for name in numbers if not VALUE_NAME.fullmatch(name)]
    if "_value" in map(str.lower, numbers):  # in InfluxDB, all else is a tag, even a number
        return LabelColumns(
            [name for name in candidate_names if not _COUNTER.fullmatch(name) or name.lower() == "id"], []
        )
    identifier_names = {name for name in candidate_names if get_label_rank(name) < len(_SERIES_NAMES)}
    text_names = {
        name
        for name in candidate_names
        if numbers[name].is_text or (name in identifier_names and numbers[name].unreadable_mask.any())
    }
    codes = {
        name: pd.factorize(cells[name])[0]
        for name in candidate_names
        if name in identifier_names | text_names and not _REMARK.search(name)
    }
    low_cardinality_names = {name for name in codes if 2 * codes[name].max() < len(times)}
    has_only_value_column = (
        any(map(VALUE_NAME.fullmatch, numbers)) and set(candidate_names) <= identifier_names | text_names
    )
    readings = {
        name: column.values
        for name, column in numbers.items()
        if name not in codes and name not in text_names
    }

    def find_dependents(name: str) -> list[str]:
        """Return the reading columns that column `name` determines, unless it determines them all."""
        varying = [other_name for other_name, values in readings.items() if pd.Series(values).nunique() > 1]
        dependents = [
            other_name for other_name in varying if _is_function_of(readings[other_name], [codes[name]])
        ]
        return dependents if dependents != varying else []

    def is_smoothing(name: str, candidates: Iterable[str]) -> bool:
        smoothed = {
            other_name
            for other_name in candidates
            if _is_smoother_by_label(codes[name], readings[other_name])
        }
        return bool(smoothed and smoothed - set(find_dependents(name)))

    def is_label(name: str) -> bool:
        if name not in text_names:
            return name in low_cardinality_names and (
                name.lower().endswith("id") or is_smoothing(name, readings)
            )
        if name in identifier_names or has_only_value_column:
            return name in low_cardinality_names or (len(times) < _MIN_EVIDENCE_ROWS and name.lower() != "id")
        temperatures = [other_name for other_name in readings if is_temperature_name(other_name)]
        # A flag on rare outliers also makes the readings smoother, but it does not interleave.
        is_interleaved = float(np.mean(np.diff(codes[name], prepend=-1) != 0)) > 0.2
        return name in low_cardinality_names and (
            _has_series_pattern(codes[name], times) or (is_interleaved and is_smoothing(name, temperatures))
        )

    def is_hopping(name: str, label_names: list[str]) -> bool:
        """Return whether `name` is a channel that varies within the series and identifies nothing."""
        label_codes = [codes[other_name] for other_name in label_names if other_name != name]
        return (
            bool(_CHANNEL.fullmatch(name) and readings and label_codes)
            and not _is_function_of(codes[name], label_codes)
            and _count_duplicates(times, label_codes) <= 0.2 * len(times)
            and not (_has_series_pattern(codes[name], times) or is_smoothing(name, readings))
        )

    selected_names = list(filter(is_label, codes))
    remaining_names = [
        name
        for name in codes
        if name in low_cardinality_names and (name not in selected_names or _CHANNEL.fullmatch(name))
    ]
    device_codes = [codes[name] for name in selected_names if not _CHANNEL.fullmatch(name)]
    tiebreakers = _find_tiebreakers({name: codes[name] for name in remaining_names}, device_codes, times)
    selected_names += [name for name in tiebreakers if name not in selected_names]
    channels = [name for name in codes if name in low_cardinality_names and is_hopping(name, selected_names)]
    radio_names = [*channels, *(other_name for name in channels for other_name in find_dependents(name))]
    return LabelColumns([name for name in selected_names if name not in channels], radio_names)


def is_temperature_name(name: str) -> bool:
    return "temp" in name.lower() or parse_temperature_unit(name) is not None


def _find_tiebreakers(
    candidates: dict[str, Integers], label_codes: list[Integers], times: Integers
) -> list[str]:
    """Return the `candidates` that distinguish duplicate rows, if over a fifth of the rows are duplicates."""
    if not candidates or (duplicate_count := _count_duplicates(times, label_codes)) <= 0.2 * len(times):
        return []
    label_codes = list(label_codes)
    remaining = dict(candidates)
    while remaining:
        counts = {name: _count_duplicates(times, [*label_codes, codes]) for name, codes in remaining.items()}
        best_name = min(counts, key=counts.__getitem__)
        label_codes.append(remaining.pop(best_name))
        if counts[best_name] < 0.1 * duplicate_count:
            return [name for name, codes in candidates.items() if _is_function_of(codes, label_codes)]
    return []


def is_counter(name: str, values: Floats) -> bool:
    """Return whether `values` are integers that have a counter's `name` or change by one per row."""
    head_values = values[:1000]
    if (head_values % 1 > 0).any():
        return False
    if _COUNTER.fullmatch(name):
        return True
    if (
        VALUE_NAME.fullmatch(name)
        or "temp" in name.lower()
        or len(head_values) < (3 if name == "column 1" else _MIN_EVIDENCE_ROWS)
    ):
        return False
    return bool(max(np.mean(np.diff(head_values) == step) for step in (1, -1)) > 0.9)


def is_time_part(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (HOUR_NAME, MINUTE_NAME, _TIME_PART))


def get_label_rank(name: str) -> int:
    """Return the priority of a label column called `name` in naming a series; 0 is highest."""
    return next(
        (rank for rank, pattern in enumerate(_SERIES_NAMES) if pattern.fullmatch(name)), len(_SERIES_NAMES)
    )


def _has_series_pattern(codes: Integers, times: Integers) -> bool:
    """Return whether the labels interleave periodically, or form blocks that each restart the time."""
    change_mask, steps = np.diff(codes) != 0, np.sign(np.diff(times))
    if not change_mask.any() or abs(steps.mean()) < 0.5:
        return False
    if np.mean(steps[change_mask] == -np.sign(steps.mean())) > 0.5:
        return True
    return float(change_mask.mean()) > 0.5 and any(
        _is_periodic(codes, axis) for axis in (times, np.arange(len(times)))
    )


def _is_periodic(codes: Integers, positions: Integers) -> bool:
    """Return whether each label recurs at a regular distance in `positions`, as a reporting device does."""
    intervals = pd.Series(positions).groupby(codes).diff().abs().replace(0, np.nan)
    groups = intervals.groupby(codes)
    ratios = (intervals / groups.transform("median")).dropna()
    label_count = np.count_nonzero(groups.count())  # one interval of each label matches its median trivially
    regular_count = ratios.between(1 / 1.5, 1.5, inclusive="neither").sum()
    return bool(regular_count - label_count > 0.7 * (len(ratios) - label_count))


def _is_function_of(values: Integers | Floats, label_codes: list[Integers]) -> bool:
    """Return whether `values` varies, if at all, only between the groups that `label_codes` define."""
    return bool(pd.Series(values).groupby(label_codes).nunique().max() <= 1)


def _is_smoother_by_label(codes: Integers, values: Floats) -> bool:
    """Return whether `values` change under half as much within each of `codes` as from row to row."""
    readings = pd.Series(values)
    return bool(2 * readings.groupby(codes).diff().abs().mean() < readings.diff().abs().mean())


def _count_duplicates(times: Integers, label_codes: list[Integers]) -> int:
    """Count the rows whose time and `label_codes` equal those of an earlier row."""
    return int(pd.DataFrame(dict(enumerate([times, *label_codes]))).duplicated().sum())
