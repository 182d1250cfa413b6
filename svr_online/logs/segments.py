"""Split one table, wide or long, into segments of series."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from itertools import starmap

import numpy as np
import pandas as pd

from svr_online.logs import dates, labels, size_limits, unit_columns
from svr_online.logs.cells import ParsedColumn
from svr_online.logs.header import Header, normalize_whitespace
from svr_online.logs.log import NO_TIME, Diagnostics, Floats, Integers, group_rows_by_code
from svr_online.logs.row_times import RowTimes, localize_rows
from svr_online.logs.tables import Table
from svr_online.logs.time_columns import TimeColumn, is_date
from svr_online.logs.time_formats import NO_OFFSET, match_time_parts
from svr_online.signals.numbers import parse_temperature_unit
from svr_online.temperature import VALID_RANGE, Unit, to_celsius
from svr_online.times import DAY

_UNIT_LETTER = re.compile("[CFK](?![A-Za-z])")
_SAMPLE_ROWS = 20  # enough to show that a column holds times


@dataclass(frozen=True)
class Segment:
    """The part of one series that one table holds, in time order."""

    source: str
    column: str
    labels: dict[str, str]  # in a long table, the label cells that select its rows
    timestamps: Integers
    values: Floats
    unit: Unit | None
    clock: tzinfo
    last_row_timestamp: int  # of the table, with or without a reading


def read_segments(
    table: Table, time_column: TimeColumn, times: RowTimes, timezone: tzinfo, diagnostics: Diagnostics
) -> list[Segment]:
    """Return a segment for each signal and label combination among the columns of `time_column`."""
    header, lines = table.layout.header, table.lines[times.rows]
    column_indices = [
        index for index in time_column.columns if index not in (time_column.index, time_column.clock_index)
    ]
    cells = (
        table.cells[column_indices]
        if len(times.rows) == len(table.cells)
        else table.cells[column_indices].take(times.rows)
    )
    cells.columns = pd.Index([header.names[index] for index in column_indices])

    label_names, unit_names, signals = _classify_columns(table, cells, times, diagnostics)
    unit_name_by_signal = unit_columns.assign_unit_columns(list(cells.columns), unit_names, list(signals))
    series_codes = np.zeros(len(cells), np.int64)
    if label_names:
        series_codes += cells.groupby(label_names, sort=False, dropna=False).ngroup().to_numpy()
    size_limits.MAX_SERIES.check((int(series_codes.max()) + 1) * len(signals), "it")
    timestamps, clock = localize_rows(times, series_codes, timezone, diagnostics)
    diagnostics.record_skipped_lines(
        lines[timestamps == NO_TIME], f"at a time that {timezone} skips; check --timezone"
    )

    segments, non_numeric_names, last_timestamp = [], [], int(timestamps.max())
    unused_mask, replaced_mask = timestamps != NO_TIME, np.zeros(len(timestamps), bool)
    for rows in _group_rows_by_series(series_codes, timestamps):
        series_labels, series_timestamps = _get_labels(cells, label_names, rows[0]), timestamps[rows]
        # Most logs are in order already, and a slice copies nothing.
        row_selector = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
        has_duplicates = not np.diff(series_timestamps).all()
        for name, parsed_column in signals.items():
            # In a long table, each series has its own unit, and may be text while the others are numbers.
            parsed = (
                table.number_parser.parse(cells[name].iloc[row_selector])
                if label_names
                else parsed_column.take(row_selector)
            )
            title, valid_mask = " ".join([*series_labels.values(), name]), ~np.isnan(parsed.values)
            if parsed.is_text or not valid_mask.any():
                if parsed.is_text or not label_names or len(signals) == 1:
                    non_numeric_names.append(title)
                continue
            diagnostics.record_skipped_lines(
                lines[rows[parsed.unreadable_mask]], f"of {title!r} that could not be read", "cell"
            )
            unused_mask[row_selector] &= ~valid_mask
            unit_cells = (
                cells[unit_name_by_signal[name]].iloc[row_selector] if name in unit_name_by_signal else None
            )
            for label, valid_mask, numbers in unit_columns.split_quantities(parsed, unit_cells):
                if numbers.is_converted:
                    diagnostics.add_note(
                        f"the unit of {title!r} changes, so all its readings were converted to °C"
                    )
                if has_duplicates:
                    valid_indices = np.flatnonzero(valid_mask)
                    duplicate_indices = valid_indices[:-1][np.diff(series_timestamps[valid_indices]) == 0]
                    replaced_mask[rows[duplicate_indices]], valid_mask[duplicate_indices] = True, False
                selector = slice(None) if valid_mask.all() else valid_mask
                valid_timestamps, values = series_timestamps[selector], numbers.values[selector]
                segment_labels = series_labels | ({"unit": label} if label else {})
                unit = None if label else _find_unit([numbers.unit], name, series_labels, header, values)
                segments.append(
                    Segment(
                        diagnostics.source,
                        name,
                        segment_labels,
                        valid_timestamps,
                        values,
                        unit,
                        clock,
                        last_timestamp,
                    )
                )
                size_limits.MAX_SERIES.check(len(segments), "it")

    diagnostics.record_skipped_columns(non_numeric_names, "without numbers")
    diagnostics.record_skipped_lines(lines[unused_mask], "without a reading")
    is_local = not times.is_epoch and NO_OFFSET in times.offsets[replaced_mask]
    advice = "; if the clock was put back, name its zone with --timezone" if is_local else ""
    diagnostics.record_skipped_lines(lines[replaced_mask], f"whose time comes again in a later row{advice}")
    return segments


def _classify_columns(
    table: Table, cells: pd.DataFrame, times: RowTimes, diagnostics: Diagnostics
) -> tuple[list[str], list[str], dict[str, ParsedColumn]]:
    """Return the label column names, the unit column names and the parsed signal columns of `cells`."""
    time_names = [
        name for name in cells.columns if labels.is_time_part(name) or _is_time_column(cells[name], times)
    ]
    diagnostics.record_skipped_columns(time_names, "of other times")
    numbers = {
        name: table.number_parser.parse(cells[name]) for name in cells.columns if name not in time_names
    }
    unit_names = unit_columns.find_unit_columns(numbers)
    numbers = {name: column for name, column in numbers.items() if name not in unit_names}
    label_names, radio_names = labels.find_labels(cells, numbers, times.wall_times)
    diagnostics.record_skipped_columns(radio_names, "of radio channels")
    remaining_names = [name for name in numbers if name not in label_names + radio_names]
    counters = [name for name in remaining_names if labels.is_counter(name, numbers[name].values)]
    diagnostics.record_skipped_columns(counters, "of row or serial numbers")
    return label_names, unit_names, {name: numbers[name] for name in remaining_names if name not in counters}


def _find_unit(
    cell_units: list[str], name: str, series_labels: dict[str, str], header: Header, values: Floats
) -> Unit | None:
    """Return the temperature unit in `cell_units`, the header or the labels, unless it names a house."""
    # Beside "Bay (E)", "Bay (F)" is a house too.
    is_lettered = bool({_UNIT_LETTER.sub(letter, name) for letter in "ABDEGJL"} & {*header.names} - {name})
    names = [*([] if is_lettered else [name]), *(text for text in series_labels.values() if len(text) > 1)]
    unit = parse_temperature_unit(*cell_units, *header.units[header.names.index(name)], *names)
    return None if unit == "K" and to_celsius(values.max(), "K") < VALID_RANGE[0] else unit


def _is_time_column(column: pd.Series[float] | pd.Series[str], times: RowTimes) -> bool:
    """Return whether `column` mostly holds dates, times of day, or epochs close to `times`."""
    rows = slice(None, None, len(column) // _SAMPLE_ROWS + 1)
    sample = [
        pair for pair in zip(column.iloc[rows], times.wall_times[rows], strict=True) if pd.notna(pair[0])
    ]
    time_count = sum(starmap(_is_time, sample))
    return not labels.VALUE_NAME.fullmatch(str(column.name)) and 2 * time_count > len(sample)


def _is_time(cell: str | float, wall_time: int) -> bool:
    if isinstance(cell, str):
        return is_date(cell) or (":" in cell and "hour" in match_time_parts(cell))
    unit = dates.get_seconds_per_unit(cell)
    return bool(
        unit and abs(dates.convert_numeric_times(np.array([cell], float), unit)[0] - wall_time) < 2 * DAY
    )


def _group_rows_by_series(series_codes: Integers, timestamps: Integers) -> Iterator[Integers]:
    """Yield the row indices of each series in time order. Rows with equal times keep their logged order."""
    for rows in group_rows_by_code(series_codes):
        if len(valid_rows := rows[timestamps[rows] != NO_TIME]):
            logged_rows = (
                valid_rows[::-1] if timestamps[valid_rows[0]] > timestamps[valid_rows[-1]] else valid_rows
            )
            yield logged_rows[np.argsort(timestamps[logged_rows], kind="stable")]


def _get_labels(cells: pd.DataFrame, names: list[str], row: int) -> dict[str, str]:
    return {name: _format_label(cells[name].iloc[row]) for name in names}


def _format_label(cell: str | float) -> str:
    if isinstance(cell, str):
        return normalize_whitespace(cell)
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")
