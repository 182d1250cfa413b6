"""Timestamps with day and month swapped, or on a 12-hour clock without AM or PM."""

from datetime import UTC, date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.errors import UserError
from svr_online.logs import read_log
from tests.logs.helpers import format_table, get_skipped, get_times, get_values

TWELVE_HOUR_FORMAT = "%Y-%m-%d %I:%M:%S"


def create_range(start, end, step="3h"):
    return pd.date_range(start, end, freq=step, tz="UTC")


def format_iso(timestamps):
    return [timestamp.isoformat() for timestamp in timestamps]


def format_swapped(timestamps, text_format, converted_format):
    """Format `timestamps` as a spreadsheet in another locale does: days 1 to 12 in `converted_format`."""
    return [time.strftime(text_format if time.day > 12 else converted_format) for time in timestamps]


@pytest.mark.parametrize(
    "formats",
    [
        ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"),
        ("%m/%d/%y %H:%M", "%d/%m/%y %H:%M"),
        ("%d/%m/%Y %H:%M", "%Y-%d-%m %H:%M:%S"),
        ("%Y-%m-%d %H:%M", "%Y-%d-%m %H:%M"),
    ],
)
@pytest.mark.parametrize(
    "timestamps",
    [
        create_range("2025-10-25", "2025-11-20"),
        create_range("2025-03-28", "2025-04-01 09:00"),
        create_range("2025-01-01", "2025-12-31", "1D"),
    ],
    ids=["a month", "one swapped day", "a year"],
)
def test_swapped_days_are_restored(read_contents, timestamps, formats):
    log = read_contents(format_table(format_swapped(timestamps, *formats)))
    assert get_times(log) == format_iso(timestamps)
    assert get_values(log) == get_values(read_contents(format_table(timestamps)))
    assert any("swapped back" in message for message in log.notes)


def test_swapped_days_are_restored_in_file_sorted_by_wrong_dates(read_contents):
    timestamps = create_range("2025-10-25", "2025-11-20")
    cells = sorted(format_swapped(timestamps, "%Y-%m-%d %H:%M", "%Y-%d-%m %H:%M"))
    assert get_times(read_contents(format_table(cells))) == format_iso(timestamps)


def test_both_date_orders_in_one_file_raise_error(read_contents):
    first, second = create_range("2025-03-25", "2025-04-05"), create_range("2025-04-06", "2025-04-20")
    with pytest.raises(UserError, match="day first and others month first"):
        read_contents(format_table([*first.strftime("%d/%m/%Y %H:%M"), *second.strftime("%m/%d/%Y %H:%M")]))


@given(
    days=st.sets(st.dates(date(2025, 1, 1), date(2025, 12, 31)), min_size=1, max_size=20),
    hours=st.sets(st.integers(0, 12), min_size=1, max_size=11),
    is_descending=st.booleans(),
)
def test_correct_mornings_with_gaps_are_unchanged(tmp_path_factory, days, hours, is_descending):
    cells = [f"{day}T{hour:02}:00:00+00:00" for day in sorted(days) for hour in sorted(hours)]
    path = tmp_path_factory.getbasetemp() / "mornings.csv"
    path.write_text(format_table(cells[::-1] if is_descending else cells))
    assert get_times(read_log([path], timezone=UTC)) == cells


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("time_format", [TWELVE_HOUR_FORMAT, "%d/%m/%Y,%I:%M", "%Y-%m-%dT%I:%M:%SZ"])
@pytest.mark.parametrize(
    "timestamps",
    [
        create_range("2026-01-20", "2026-01-23 23:45", "15min"),
        create_range("2026-01-20 15:00", "2026-01-22 07:00", "1h"),
        create_range("2026-01-20 09:00", "2026-01-20 17:00", "10min"),
        create_range("2026-01-20 20:00", "2026-01-21 06:00", "10min"),
    ],
    ids=["whole days", "partial days", "one day", "one night"],
)
def test_twelve_hour_clock_is_resolved_from_row_order(read_contents, timestamps, time_format, direction):
    text = format_table(timestamps.strftime(time_format)[::direction])
    log = read_contents(f"date,{text}" if "," in time_format else text)
    assert get_times(log) == format_iso(timestamps)
    assert get_values(log)["air"] == [index + 0.5 for index in range(len(timestamps))][::direction]


def test_twelve_hour_clock_that_counts_from_zero_is_resolved(read_contents):
    timestamps = create_range("2026-01-20", "2026-01-22", "1h")
    cells = [f"{time:%Y-%m-%d} {time.hour % 12}:00" for time in timestamps]
    assert get_times(read_contents(format_table(cells))) == format_iso(timestamps)


@pytest.mark.parametrize("is_interleaved", [True, False])
def test_twelve_hour_clock_is_resolved_in_long_table(read_contents, is_interleaved):
    timestamps = create_range("2026-01-20", "2026-01-22", "30min")
    pairs = [(time, name) for name in ("air", "soil") for time in timestamps]
    rows = (
        f"{time:{TWELVE_HOUR_FORMAT}},{name},1\n"
        for time, name in (sorted(pairs) if is_interleaved else pairs)
    )
    log = read_contents("time,sensor,value\n" + "".join(rows))
    assert get_times(log, "air") == get_times(log, "soil") == format_iso(timestamps)


def test_isolated_rows_on_twelve_hour_clock_are_reported(read_contents):
    timestamps = create_range("2026-01-20", "2026-01-21 23:00", "1h")
    log = read_contents(format_table([*timestamps.strftime(TWELVE_HOUR_FORMAT), "2026-01-25 03:00:00"]))
    assert get_times(log) == format_iso(timestamps)
    assert get_skipped(log, "AM or PM") == (1, (50,))


@pytest.mark.parametrize(
    "reorder", [sorted, np.random.default_rng(0).permutation], ids=["sorted", "shuffled"]
)
def test_twelve_hour_clock_without_row_order_raises_error(read_contents, reorder):
    cells = create_range("2026-01-20", "2026-01-23 23:45", "15min").strftime(TWELVE_HOUR_FORMAT)
    with pytest.raises(UserError, match="12-hour clock"):
        read_contents(format_table(reorder(cells)))


def test_two_series_of_one_morning_are_not_a_twelve_hour_clock(read_contents):
    timestamps = create_range("2026-01-20", "2026-01-20 11:45", "15min")
    log = read_contents(
        "time,sensor,value\n" + "".join(f"{time},{name},1\n" for name in "ab" for time in timestamps)
    )
    assert get_times(log, "a") == get_times(log, "b") == format_iso(timestamps)
