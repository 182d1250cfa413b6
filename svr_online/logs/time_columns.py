"""Detect the time columns from the first rows of a file."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import median, median_high

from svr_online.logs.dates import get_seconds_per_unit
from svr_online.logs.header import TIME_NAME, Header, is_event_time_name, is_extreme_name
from svr_online.logs.labels import VALUE_NAME
from svr_online.logs.time_formats import match_time_parts
from svr_online.signals.numbers import detect_decimal_separator, parse_float, split_unit
from svr_online.times import DAY

_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-4])(\.[0-5]\d){1,2}")
_UTC = re.compile("utc|gmt", re.IGNORECASE)

_HEADER_ROWS = 3  # of names, units and statistics

type Rows = list[list[str]]


@dataclass(frozen=True)
class TimeColumn:
    """A time column, and the range of columns that it applies to."""

    index: int
    seconds_per_unit: float | None  # None where the time is text
    clock_index: int | None  # the time of day, where it has a column of its own
    columns: range


def is_date(cell: str) -> bool:
    parts = match_time_parts(cell)
    if cell[:8].isdigit():
        return bool(parts and _COMPACT_DATE.match(cell))
    return "a" in parts and (parts["c"] != "0" or parts["a"] == "0000")  # not a version such as 1.2.3


def is_time(cell: str) -> bool:
    """Return whether `cell` could be a date, an epoch or a serial date."""
    return len(cell) > 4 and bool(is_date(cell) or _parse_numeric_time(cell))


def find_dated_rows(rows: Rows) -> dict[int, list[int]]:
    """Map each candidate time column to the indices of the rows in which it holds a time."""
    dated_rows: dict[int, list[int]] = {}
    for row_index, row in enumerate(rows):
        for column, cell in enumerate(row if len(row) > 1 else ()):
            if is_time(cell):
                dated_rows.setdefault(column, []).append(row_index)
    dated_rows = {
        column: row_indices
        for column, row_indices in dated_rows.items()
        if _has_times(rows, column, row_indices)
    }
    max_row_count = max(map(len, dated_rows.values()), default=0)
    return {
        column: dated_rows[column]
        for column in sorted(dated_rows)
        if 4 * len(dated_rows[column]) > max_row_count
    }


def choose_time_columns(rows: Rows, dated_rows: dict[int, list[int]]) -> tuple[int, int | None]:
    """Return the index of the date column, and that of its time-of-day column or None."""
    clock_rows = _find_clock_columns(rows, min_row_count=max(map(len, dated_rows.values())) / 2)
    columns = [column for column in dated_rows if column not in clock_rows] or list(dated_rows)
    time_index = max(
        columns, key=lambda column: _score_time_column(rows, column, dated_rows[column], bool(clock_rows))
    )
    is_date_utc = any(
        map(_UTC.search, _get_cells_above(rows, time_index, dated_rows[time_index][0])[-_HEADER_ROWS:])
    )

    def score_clock(column: int) -> tuple[float, ...]:
        names = _get_cells_above(rows, column, clock_rows[column][0])[-_HEADER_ROWS:]
        return (
            not (names and is_extreme_name(names[-1])),
            len({rows[row_index][column] for row_index in clock_rows[column]}) > 1,
            any(map(TIME_NAME.search, names)),
            any(map(_UTC.search, names)) == is_date_utc,
            -abs(column - time_index - 0.5),
        )

    return time_index, max(clock_rows.keys() - {time_index}, key=score_clock, default=None)


def build_time_column(body: Rows, time_index: int, clock_index: int | None, width: int) -> TimeColumn:
    """Describe the only time column of `body`. `clock_index` is dropped if the dates include a time."""
    cells = [row[time_index] for row in body]
    is_clock_unused = clock_index is None or clock_index >= width or _has_clock(cells)
    return TimeColumn(
        time_index, _detect_time_unit(cells), None if is_clock_unused else clock_index, range(width)
    )


def find_adjacent_tables(rows: Rows, dated_rows: dict[int, list[int]], header: Header) -> list[TimeColumn]:
    """Return the time columns of side-by-side tables: evenly spaced, with similar names. Else empty."""
    starts = [
        column
        for column, row_indices in dated_rows.items()
        if {"a", "hour"} <= match_time_parts(rows[row_indices[-1]][column]).keys()
    ]
    stride, width = starts[1] if len(starts) > 1 else 0, len(header.names)
    if stride < 2 or starts != list(range(0, width - 1, stride)):
        return []
    kinds = {
        (
            bool(TIME_NAME.search(header.names[start])),
            bool(_UTC.search(header.names[start])),
            _is_event_column(rows, start, dated_rows[start][0]),
        )
        for start in starts
    }
    if len(kinds) > 1:
        return []
    ends = [*starts[1:], width]
    return [TimeColumn(start, None, None, range(start, end)) for start, end in zip(starts, ends, strict=True)]


def get_max_time_width(body: Rows, column: int) -> int:
    """Return the maximum width in bytes of the times in `column`."""
    return max(
        (len(cell.encode()) for cell in _get_cells_above(body, column, len(body)) if match_time_parts(cell)),
        default=0,
    )


@lru_cache(maxsize=4096)
def _parse_numeric_time(cell: str) -> float | None:
    """Return the value of `cell` if it could be an epoch or a serial date, else None."""
    if len(cell) < 5 or not cell[0].isdigit():
        return None
    number, unit = split_unit(cell)
    value = parse_float(number, detect_decimal_separator([number]) or ".")
    return value if not unit and get_seconds_per_unit(value) else None


def _detect_time_unit(cells: list[str]) -> float | None:
    """Return the seconds per unit if most of `cells` are epochs or serial dates, else None."""
    numbers = [number for cell in cells if not is_date(cell) and (number := _parse_numeric_time(cell))]
    return get_seconds_per_unit(median_high(numbers)) if 2 * len(numbers) > len(cells) else None


def _has_times(rows: Rows, column: int, row_indices: list[int]) -> bool:
    """Return whether `column` holds times. Numbers need a time name or order, as lux resembles serials."""
    cells = [rows[row_index][column] for row_index in row_indices]
    unit = _detect_time_unit(cells)
    if unit is None or any(map(TIME_NAME.search, _get_cells_above(rows, column, row_indices[0]))):
        return True
    steps = [after - before for before, after in pairwise(filter(None, map(_parse_numeric_time, cells)))]
    nonzero_steps = [step for step in steps if step]
    is_ordered = abs(sum(1 if step > 0 else -1 for step in nonzero_steps)) >= 0.8 * len(nonzero_steps)
    return bool(nonzero_steps) and (unit != DAY or (is_ordered and abs(median(nonzero_steps)) <= 1))


def _find_clock_columns(rows: Rows, min_row_count: float) -> dict[int, list[int]]:
    """Map each column with at least `min_row_count` bare times of day to the rows that hold them."""
    clock_rows: dict[int, list[int]] = {}
    for row_index, row in enumerate(rows):
        for column, cell in enumerate(row):
            if _DOTTED_CLOCK.fullmatch(cell) or ((parts := match_time_parts(cell)) and "a" not in parts):
                clock_rows.setdefault(column, []).append(row_index)
    return {
        column: row_indices
        for column, row_indices in clock_rows.items()
        if len(row_indices) >= min_row_count
        and not _is_event_column(rows, column, row_indices[0])
        and (not _DOTTED_CLOCK.fullmatch(rows[row_indices[-1]][column]) or _is_dotted_clock(rows, column))
    }


def _is_dotted_clock(rows: Rows, column: int) -> bool:
    """Return whether `column` holds times such as 12.10: it needs a time name and a full hour."""
    cells = _get_cells_above(rows, column, len(rows))
    return any(map(TIME_NAME.search, cells)) and any(
        re.fullmatch(r"\d\d?\.00(\.\d\d)?", cell) for cell in cells
    )


def _get_cells_above(rows: Rows, column: int, row_index: int) -> list[str]:
    """Return the cells of `column` in the rows before `row_index`."""
    return [row[column] for row in rows[:row_index] if column < len(row)]


def _is_event_column(rows: Rows, column: int, first_row: int) -> bool:
    """Return whether the header above `first_row` marks `column` as the time of an event."""
    return any(map(is_event_time_name, _get_cells_above(rows, column, first_row)[-_HEADER_ROWS:]))


def _has_clock(cells: list[str]) -> bool:
    """Return whether `cells` include a time of day. A spreadsheet appends midnight to bare dates."""
    if unit := _detect_time_unit(cells):
        return unit != DAY or any((_parse_numeric_time(cell) or 0) % 1 for cell in cells)
    midnight = re.compile(r"[ T](0?0:00(:00)?|12:00(:00)? AM)$")
    return any("hour" in match_time_parts(cell) and not midnight.search(cell) for cell in cells)


def _score_time_column(
    rows: Rows, column: int, row_indices: list[int], has_clock_column: bool
) -> tuple[int, ...]:
    """Return a sort key for how likely `column` is the time column, most significant criterion first."""
    cells = [rows[row_index][column] for row_index in row_indices]
    names = _get_cells_above(rows, column, row_indices[0])
    return (
        not any(map(VALUE_NAME.fullmatch, names)),
        not _is_event_column(rows, column, row_indices[0]),
        has_clock_column or _has_clock(cells),
        _detect_time_unit(cells) is None,
        round(10 * len(set(cells)) / len(rows)),
        len(set(cells)) > 1,
        bool({"utc", "sign"} & match_time_parts(cells[-1]).keys()),
        not re.search("start|stop", " ".join(names).lower()),
        len(row_indices),
    )
