"""Detect the layout of a table: its separator, time column, first row and header.

All are derived from the timestamps, which every log has. The separator is the one that isolates them as
cells, the body begins where they do, and the header is above it.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from svr_online.errors import UserError
from svr_online.logs import size_limits, time_columns
from svr_online.logs.header import Header, read_header
from svr_online.logs.time_columns import Rows, TimeColumn
from svr_online.signals.numbers import detect_decimal_separator, parse_temperature_unit, split_unit
from svr_online.signals.words import parse_keyword

SEPARATORS = "\t;|, "  # rarest within a cell first, as a tiebreaker
MAX_HEAD_LINES = 400
MAX_HEAD_CHARACTERS = 1_000_000
EXPORT_ADVICE = "Export a table with a date and a time in each row, such as 2026-05-06 19:45,21.4."


class NoTableError(UserError):
    """The text holds no table of readings."""


@dataclass(frozen=True)
class Layout:
    """The arrangement of one table in a text."""

    separator: str
    first_row: int
    header: Header
    title_rows: list[int]  # rows above the table that are not its header
    times: list[TimeColumn]
    time_widths: dict[int, int]  # the maximum cell width in bytes of each column of text times
    decimal_mark: str | None  # where the first rows prove it


def find_layout(text: str) -> Layout:
    """Detect the layout from the first lines of `text`. Raise `NoTableError` if there is no table."""
    lines = get_head_lines(text)
    if not any(line.strip() for line in lines):
        raise NoTableError("it is empty. Export it again.")
    rows_by_separator = {separator: split_lines(lines, separator) for separator in SEPARATORS}
    candidates = [
        (separator, rows, time_columns.find_dated_rows(rows)) for separator, rows in rows_by_separator.items()
    ]
    separator, rows, dated_rows = max(candidates, key=lambda candidate: _score_separator(*candidate))
    if not _score_separator(separator, rows, dated_rows):
        raise NoTableError(_explain_missing_table(lines))
    size_limits.MAX_COLUMNS.check(max(map(len, rows)), "it")

    time_index, clock_index = time_columns.choose_time_columns(rows, dated_rows)
    first_row = _find_first_row(rows, time_index, dated_rows[time_index])
    body = [rows[row_index] for row_index in dated_rows[time_index] if row_index >= first_row]
    header = read_header(rows[:first_row], body, time_index)
    if separator == " " and header.first_row == first_row and _is_prose(body):
        raise NoTableError(f"its lines are messages of several kinds, and not one table. {EXPORT_ADVICE}")
    times = time_columns.find_adjacent_tables(rows, dated_rows, header)
    times = times or [time_columns.build_time_column(body, time_index, clock_index, len(header.names))]
    title_rows = [row_index for row_index in range(header.first_row) if any(rows[row_index])]
    columns = {column.index for column in times if column.seconds_per_unit is None} | {times[0].clock_index}
    widths = {
        column: time_columns.get_max_time_width(body, column) for column in columns if column is not None
    }
    return Layout(separator, first_row, header, title_rows, times, widths, _detect_decimal_mark(body, header))


def get_head_lines(text: str) -> list[str]:
    """Return the first `MAX_HEAD_LINES` lines of `text`, from which its layout is detected."""
    return text[:MAX_HEAD_CHARACTERS].split("\n", MAX_HEAD_LINES)[:MAX_HEAD_LINES]


def split_lines(lines: list[str], separator: str) -> Rows:
    """Return one row per line. Empty rows pad a quoted cell that spans several lines."""
    rows: Rows = []
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a cell over the field size limit ends the search
        for row in reader:
            rows.append([cell.strip() for cell in row[: size_limits.MAX_COLUMNS.maximum + 1]])
            rows += [[] for _ in range(reader.line_num - len(rows))]
    return rows


def _detect_decimal_mark(body: Rows, header: Header) -> str | None:
    """Return the decimal mark that the cells of `body` prove, or None."""
    if mark := detect_decimal_separator(
        split_unit(cell)[0] for cell in {cell for row in body for cell in row}
    ):
        return mark
    # 21,500 could be thousands, but not of degrees.
    for column, name in enumerate(header.names):
        if parse_temperature_unit(name, *header.units[column]) or "temp" in name.lower():
            numbers = "".join(split_unit(row[column])[0] for row in body if column < len(row))
            if mark := next((mark for mark in ".," if mark in numbers), None):
                return mark
    return None


def _score_separator(separator: str, rows: Rows, dated_rows: dict[int, list[int]]) -> float:
    """Count the rows with a time and a reading. Bare times and the space separator weigh less."""
    time_cells = [
        (rows[row_index], column) for column, row_indices in dated_rows.items() for row_index in row_indices
    ]
    row_weights = {id(row): 1.0 if _has_reading(row, column) else 0.1 for row, column in time_cells}
    return sum(row_weights.values()) / (20 if separator == " " else 1)


def _has_reading(row: list[str], time_index: int) -> bool:
    return any(cell and column != time_index and not _is_text(cell) for column, cell in enumerate(row))


def _is_text(cell: str) -> bool:
    return parse_keyword(cell) is None and not split_unit(cell)[0]


def _is_prose(body: Rows) -> bool:
    """Return whether a column of `body` holds text in over a fifth of the rows, and numbers in another."""
    for column in zip_longest(*body, fillvalue=""):
        text_count = sum(map(_is_text, column))
        number_count = sum(bool(split_unit(cell)[0]) for cell in column)
        if min(text_count, number_count) > len(body) / 5:
            return True
    return False


def _find_first_row(rows: Rows, time_index: int, dated_rows: list[int]) -> int:
    """Return the index of the first body row. Metadata rows with dates lack readings or have extra text."""
    text_columns = {
        row_index: {column for column, cell in enumerate(rows[row_index]) if _is_text(cell)}
        for row_index in dated_rows
    }
    counts = Counter(column for columns in text_columns.values() for column in columns)
    label_columns = {column for column, count in counts.items() if 2 * count > len(dated_rows)}
    first_row = next(
        (
            row_index
            for row_index in dated_rows
            if _has_reading(rows[row_index], time_index) and text_columns[row_index] <= label_columns
        ),
        dated_rows[0],
    )
    for row_index in reversed(range(first_row)):
        if row_index in dated_rows:
            first_row = row_index
        elif not all(map(_is_data_cell, rows[row_index])):
            break
    return first_row


def _is_data_cell(cell: str) -> bool:
    return not _is_text(cell) or time_columns.is_date(cell)


def _explain_missing_table(lines: list[str]) -> str:
    """Return an error message that explains why `lines` hold no table."""
    if "\0" in "".join(lines[:3]):
        return "it is not text, gzip, ZIP, xlsx or SQLite. Save it as CSV UTF-8 or as xlsx."
    clock_lines = [line for line in lines if re.search(r"\d:\d\d", line)]
    if clock_lines and not any(re.search(r"\d{4}|\d[-/.]\d+[-/.]\d", line) for line in clock_lines[-2:]):
        return f"its rows have a time of day, but no whole date with the month and the year. {EXPORT_ADVICE}"
    first_lines = [line[:80] for line in lines if line.strip()][:2]
    return (
        f"no row among its first {MAX_HEAD_LINES} lines has both a date and a reading; "
        f"it begins {first_lines}. {EXPORT_ADVICE}"
    )
