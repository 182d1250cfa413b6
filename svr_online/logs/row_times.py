"""Compute the timestamp of each row of a table."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from svr_online.logs import dates, repairs, wall_clock
from svr_online.logs.dates import DateOrder
from svr_online.logs.header import TIME_NAME
from svr_online.logs.labels import HOUR_NAME, MINUTE_NAME
from svr_online.logs.log import NO_TIME, Diagnostics, Floats, Integers
from svr_online.logs.tables import Table
from svr_online.logs.time_columns import TimeColumn
from svr_online.logs.time_formats import MAX_TIME_LENGTH, NO_OFFSET, TimeParts, parse_time_parts
from svr_online.times import DAY, HOUR

_OFFSET_IN_NAME = re.compile(
    r"(?:(?<![a-z])|(?<=date|time)|(?<=stamp))(?:utc|gmt)(?=[^a-z]|date|time|$)"
    r" ?(?:([-+])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
_MIN_OFFSET = -21 * HOUR // 2  # offsets are known modulo a day; this range covers Hawaii to New Zealand
_MAX_CLOCK_SKEW = 60  # seconds between two columns that hold the same instant
_ORDER_IN_NAME: dict[DateOrder, re.Pattern[str]] = {
    "day-first": re.compile(r"\bdd?[-/.]mm?[-/.]yy", re.IGNORECASE),
    "month-first": re.compile(r"\bmm?[-/.]dd?[-/.]yy", re.IGNORECASE),
}


@dataclass(frozen=True)
class RowTimes:
    """The rows that have a valid time, with their wall times and UTC offsets."""

    rows: Integers
    wall_times: Integers  # seconds since 1970 on the file's own clock
    offsets: Integers  # seconds ahead of UTC, or NO_OFFSET
    is_epoch: bool
    date_order: str  # empty unless it was inferred from the dates


def read_times(
    table: Table, column: TimeColumn, order: DateOrder | None, diagnostics: Diagnostics
) -> RowTimes:
    """Parse the times of `column`, recording the rows without a usable one in `diagnostics`."""
    header = table.layout.header
    time_indices = [index for index in (column.index, column.clock_index) if index is not None]
    title = " ".join(text for index in time_indices for text in (header.names[index], *header.units[index]))
    order = next(
        (header_order for header_order, pattern in _ORDER_IN_NAME.items() if pattern.search(title)), order
    )
    wall_times, offsets, inferred_order = _read_dates(table, column, order, diagnostics)
    is_epoch = column.seconds_per_unit not in (None, DAY)

    if column.clock_index is not None:
        clock = _read_clock(table, column.clock_index)
        wall_times, offsets = dates.add_seconds(wall_times, clock.seconds), clock.offset.astype(np.int64)
    elif not (wall_times[wall_times != NO_TIME] % DAY).any():
        wall_times = dates.add_seconds(wall_times, _read_numeric_clock(table))
    invalid_rows = np.flatnonzero(wall_times == NO_TIME)
    diagnostics.record_skipped_lines(
        table.lines[invalid_rows[table.get_nonempty_mask(invalid_rows, column.columns)]],
        "without a readable time",
    )
    if not is_epoch:
        wall_times = repairs.repair_swapped_dates(wall_times, table.lines, diagnostics)
        wall_times = repairs.repair_twelve_hour_clock(wall_times, table.lines, diagnostics)
    if (header_offset := _parse_header_offset(title)) is not None:
        offsets[offsets == NO_OFFSET] = header_offset
    elif not is_epoch and (offsets == NO_OFFSET).all():
        offsets = next(_infer_offsets(table, column, wall_times), offsets)
    invalid_mask = (wall_times != NO_TIME) & (offsets != NO_OFFSET) & (np.abs(offsets) >= DAY)
    diagnostics.record_skipped_lines(table.lines[invalid_mask], "with an impossible offset from UTC")
    wall_times[invalid_mask] = NO_TIME

    overlong_mask = (wall_times != NO_TIME) & table.cells.iloc[:, -1].notna().to_numpy()
    diagnostics.record_skipped_lines(table.lines[overlong_mask], "with more cells than the header has")
    rows = np.flatnonzero((wall_times != NO_TIME) & ~overlong_mask)
    if len(rows):
        outlier_mask = dates.find_outliers(wall_times[rows])
        diagnostics.record_skipped_lines(table.lines[rows[outlier_mask]], "dated far from the rest")
        rows = rows[~outlier_mask]
    return RowTimes(rows, wall_times[rows], offsets[rows], is_epoch, inferred_order)


def _read_dates(
    table: Table, column: TimeColumn, configured_order: DateOrder | None, diagnostics: Diagnostics
) -> tuple[Integers, Integers, str]:
    """Return the wall times, the UTC offsets, and the date order if it was inferred."""
    if unit := column.seconds_per_unit:
        wall_times = dates.convert_numeric_times(
            table.number_parser.parse(table.cells[column.index]).values, unit
        )
        return wall_times, np.full(len(wall_times), NO_OFFSET), ""
    cells = table.time_cells[column.index]
    if column.clock_index is not None:  # a date may be written just once for its day
        cells = cells[np.maximum.accumulate(np.where(cells == b"", 0, np.arange(len(cells))))]
    parts = parse_time_parts(cells)
    example = cells[np.argmax(parts.ambiguous_order_mask)].decode(errors="replace")
    wall_times, order, reason = dates.combine_time_parts(parts, configured_order, example)
    if reason:
        diagnostics.add_note(
            f"dates such as {example!r} were read {order.replace('-', ' ')}, because {reason}"
        )
    return wall_times, parts.offset.astype(np.int64), order if reason else ""


def _read_clock(table: Table, index: int) -> TimeParts:
    cells = table.time_cells[index]
    cells = np.where(np.strings.find(cells, b":") < 0, np.strings.replace(cells, b".", b":"), cells)
    next_column = table.cells.get(index + 1)
    if next_column is not None and str(next_column.iloc[0]).strip().lower() in ("am", "pm"):
        cells = np.strings.add(cells, np.strings.encode(next_column.to_numpy(str))).astype(cells.dtype)
    return parse_time_parts(cells)


def _read_numeric_clock(table: Table) -> Floats:
    """Return the seconds since midnight from a numeric column: a day fraction, an hour, or HHMM."""
    hours, minutes = (
        next(_find_numeric_columns(table, name.fullmatch), None) for name in (HOUR_NAME, MINUTE_NAME)
    )
    if hours is None:
        return np.zeros(len(table.cells))
    if np.mean(hours > 24) > 0.1:  # too many to be typing errors
        return hours // 100 * HOUR + hours % 100 * 60
    is_day_fraction = not (hours > 1).any() and (hours % 1 > 0).any()
    return hours * (DAY if is_day_fraction else HOUR) + (0 if minutes is None else minutes * 60)


def _parse_header_offset(name: str) -> int | None:
    """Return the seconds ahead of UTC that a column name such as `DateUTC` or `Time, GMT-04:00` states."""
    if not (match := _OFFSET_IN_NAME.search(name)):
        return None
    sign, hours, minutes = match.groups("0")
    return (int(hours) * HOUR + int(minutes) * 60) * (-1 if sign == "-" else 1)


def _infer_offsets(table: Table, column: TimeColumn, wall_times: Integers) -> Iterator[Integers]:
    """Yield each row's UTC offset, for every other column that holds the same instants as `wall_times`."""
    for differences in _compute_utc_differences(table, column, wall_times):
        offsets = np.rint(differences / wall_clock.QUARTER_HOUR) * wall_clock.QUARTER_HOUR
        match_mask = (np.abs(differences - offsets) <= _MAX_CLOCK_SKEW) & (np.abs(offsets) < DAY)
        if match_mask.sum() > 0.9 * np.count_nonzero(wall_times != NO_TIME):
            yield np.where(match_mask, offsets, NO_OFFSET).astype(np.int64)


def _compute_utc_differences(table: Table, column: TimeColumn, wall_times: Integers) -> Iterator[Floats]:
    """Yield `wall_times` minus each column of epochs or of UTC times, with NaN where either is missing."""
    local_times = np.where(wall_times == NO_TIME, np.nan, wall_times)
    for numbers in _find_numeric_columns(table, TIME_NAME.search):
        unit = dates.get_seconds_per_unit(numbers[len(numbers) // 2])
        if unit and unit != DAY:
            yield local_times - numbers * unit
    header = table.layout.header
    for index in column.columns:
        header_offset = _parse_header_offset(" ".join([header.names[index], *header.units[index]]))
        if header_offset is None or index not in table.cells:
            continue
        # Only the time of day is used, because the date may be in a third column or absent.
        cells = np.strings.encode(table.cells[index].to_numpy(object).astype(f"U{MAX_TIME_LENGTH}"))
        seconds = parse_time_parts(cells.astype(f"S{cells.itemsize + 1}")).seconds
        differences = local_times - np.where(seconds < 0, np.nan, seconds - header_offset)
        differences = (differences - _MIN_OFFSET) % DAY + _MIN_OFFSET
        valid_differences = differences[np.isfinite(differences)]
        if len(valid_differences) and np.ptp(np.quantile(valid_differences, (0.02, 0.98))) < 1.1 * HOUR:
            yield differences  # an offset varies only by summer time


def _find_numeric_columns(table: Table, predicate: Callable[[str], object]) -> Iterator[Floats]:
    """Yield the values of each numeric column, other than the time, whose name satisfies `predicate`."""
    for index, name in enumerate(table.layout.header.names):
        if index in table.cells and index != table.layout.times[0].index and predicate(name):
            values = table.number_parser.parse(table.cells[index]).values
            if not np.isnan(values).all():
                yield values


def localize_rows(
    times: RowTimes, series_codes: Integers, timezone: tzinfo, diagnostics: Diagnostics
) -> tuple[Integers, tzinfo]:
    """Return the rows' Unix timestamps, with `NO_TIME` for nonexistent times, and the zone used."""
    if times.is_epoch:
        return times.wall_times, timezone
    timestamps, local_mask = times.wall_times - times.offsets, times.offsets == NO_OFFSET
    if not local_mask.any():
        return timestamps, wall_clock.build_timezone(timestamps, times.offsets)
    rows = slice(None) if local_mask.all() else local_mask
    timestamps[rows], clock = wall_clock.convert_to_utc(times.wall_times[rows], timezone, series_codes[rows])
    cause = (
        "its times have no offset"
        if clock is timezone
        else f"its clock ignores the summer time of {timezone}"
    )
    diagnostics.add_note(f"{cause}, so it was read as {clock}; --timezone names another zone")
    return timestamps, clock
