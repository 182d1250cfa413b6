import copy
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from svr_online.errors import UserError
from tests.logs.helpers import format_table, get_skipped, get_times, get_values

AMSTERDAM = "Europe/Amsterdam"
SPRING, AUTUMN = "2026-03-28 22:00", "2026-10-24 22:00"


def create_night(start, step="15min"):
    """Return six hours of Amsterdam timestamps from `start` (UTC), across a daylight saving transition."""
    return pd.date_range(start, pd.Timestamp(start) + timedelta(hours=6), freq=step, tz="UTC").tz_convert(
        AMSTERDAM
    )


def format_wall_times(timestamps):
    return timestamps.strftime("%Y-%m-%d %H:%M")


def format_iso(timestamps):
    return [timestamp.isoformat() for timestamp in timestamps]


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14 15:09", "2026-03-14T15:08:59.6", "2026/3/14 15:09:00", "2026-03-14_15-09-00"),
        *("14/03/2026 15:09", "14.3.26 15.09", "14. 3. 2026 15:09", "15:09 14-03-2026", "14/03/2026 15h09"),
        *("3/14/2026 3:09 PM", "03/14/26 03:09:00\u202fpm", "14/3/2026, 3:09:00 p. m.", "'2026-03-14 15:09"),
        *("14-Mar-26 15:09", "March 14th, 2026 at 3:09 PM", "14. März 2026 15:09", "mar. 14 mars 2026 15:09"),
        *("Sat, 14 Mar 2026 15:09:00 GMT", "Sat Mar 14 15:09:00 UTC 2026", "2026-03-14 15:09:00 +0000 UTC"),
        *("2026年3月14日 15:09", "2026/3/14 下午 03:09:00", "2026. 3. 14. 오후 3:09", "20260314T150900Z"),
        *("202603141509", "20260314150900", "46095.63125", "46095,63125"),
        *("1773500940", "1773500939.7", "1773500940000", "1773500940000000000"),
    ],
)
def test_time_formats_parse_to_same_instant(read_contents, cell):
    assert get_times(read_contents(format_table([cell], ";"))) == ["2026-03-14T15:09:00+00:00"]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Date,Time", "2026-03-14,15:00"),
        ("Time,Date", "3:00 PM,14/03/2026"),
        ("Date,Time,Half", "3/14/2026,3:00,PM"),
        ("Date,Time", "46095,0.625"),
        ("Date,Time", "20260314,1500"),
        ("Date,Hour", "2026-03-14,15"),
        ("Date,Hour,Minute", "2026-03-14,15,0"),
    ],
)
def test_time_split_across_columns_is_joined(read_contents, names, cells):
    log = read_contents(f"{names},air\n{cells},20.5\n")
    assert (get_times(log), get_values(log)) == (["2026-03-14T15:00:00+00:00"], {"air": [20.5]})


def test_date_order_is_taken_from_header(read_contents):
    assert get_times(read_contents("Time (MM/DD/YYYY),air\n01/02/2026 12:00,20\n")) == [
        "2026-01-02T12:00:00+00:00"
    ]


def test_epoch_column_beside_local_time_determines_offset(read_contents):
    timestamps = create_night(AUTUMN)
    rows = (
        f"{timestamp.timestamp():.0f},{wall_time},20\n"
        for timestamp, wall_time in zip(timestamps, format_wall_times(timestamps), strict=True)
    )
    assert get_times(read_contents("Timestamp,Local,air\n" + "".join(rows))) == format_iso(timestamps)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Time,air,DateUTC", "{local:%F %T},20,{utc:%F %T}"),
        ("Time,air,DateUTC,humidity", "{local:%F %T},20,{utc:%F %T},60"),
        ("local,utc_time,air", "{local:%F %T},{utc:%F %T},20"),
        ("dateutc,local,air", "{utc:%F %T},{local:%F %T},20"),
        ("Date,Time,Date (GMT),Time (GMT),air", "{local:%d/%m/%Y,%R},{utc:%d/%m/%Y,%R},20"),
        ("Time,UTC,air", "{local:%F %T},{utc:%T},20"),
        ("Time,air,UTCTimestamp", "{local:%F %T},20,{utc:%m/%d/%Y %I:%M %p}"),
    ],
)
@pytest.mark.parametrize("timezone", [AMSTERDAM, "America/Los_Angeles", "Pacific/Auckland"])
def test_utc_column_beside_local_time_determines_instants(read_contents, header, template, timezone):
    timestamps = create_night(AUTUMN).tz_convert(timezone)
    rows = (template.format(local=time, utc=time.tz_convert("UTC")) for time in timestamps)
    log = read_contents("\n".join([header, *rows]), timezone="Asia/Tokyo")
    assert log.find("air").stamps.tolist() == [time.timestamp() for time in timestamps]


def test_utc_column_of_other_instants_gives_no_offset(read_contents):
    rows = (f"2026-01-31 {hour:02}:00,20,2026-01-31 06:00\n" for hour in range(24))
    log = read_contents("time,air,synced (UTC)\n" + "".join(rows), timezone=AMSTERDAM)
    assert get_times(log)[0] == "2026-01-31T00:00:00+01:00"


def test_midnight_and_noon_notations_are_parsed(read_contents):
    cells = ["1/13/2026", "1/13/2026 12:05 AM", "1/13/2026 12:05 PM", "1/13/2026 24:00"]
    assert [time[8:16] for time in get_times(read_contents(format_table(cells)))] == [
        "13T00:00",
        "13T00:05",
        "13T12:05",
        "14T00:00",
    ]


@pytest.mark.parametrize("cell", ["2026-02-30 12:00", "2026-01-31 25:00", "2026-01-31 12:61", "Total"])
def test_row_with_invalid_time_is_reported(read_contents, cell):
    log = read_contents(format_table(["2026-01-31 12:00", cell, "2026-01-31 12:10"]))
    assert get_values(log) == {"air": [0.5, 2.5]}
    assert get_skipped(log, "readable time") == (1, (3,))


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2026 12:00", "01/02/2026 12:05"],
        ["01/02/2026 12:00", "05/02/2026 12:00", "01/03/2026 11:00"],
    ],
)
def test_ambiguous_date_order_requires_option(read_contents, cells):
    with pytest.raises(UserError, match=r"01/02/2026 12:00.*--date-order"):
        read_contents(format_table(cells))
    assert get_times(read_contents(format_table(cells), date_order="day-first"))[0].startswith("2026-02-01")
    assert get_times(read_contents(format_table(cells), date_order="month-first"))[0].startswith("2026-01-02")


@pytest.mark.parametrize(
    ("cells", "expected_date", "expected_note"),
    [
        (["01/02/2026 12:00", "01/13/2026 12:00"], "2026-01-02", "month first"),
        (["01/02/2026 23:55", "02/02/2026 00:00"], "2026-02-01", "day first"),
        (["01/02/2026 23:55", "01/03/2026 00:00"], "2026-01-02", "month first"),
        (["26/02/01 23:55", "26/02/02 00:00"], "2026-02-01", "year first"),
        (["01.02.2026 12:00", "01.02.2026 12:05"], "2026-02-01", "day first"),
    ],
)
def test_inferred_date_order_is_reported(read_contents, cells, expected_date, expected_note):
    log = read_contents(format_table(cells))
    assert get_times(log)[0].startswith(expected_date)
    assert expected_note in log.notes[0]


def test_date_order_is_inferred_from_other_file(read_contents):
    log = read_contents(format_table(["12/02/2026 12:00"]), format_table(["13/02/2026 12:00"]))
    assert [time[:10] for time in get_times(log)] == ["2026-02-12", "2026-02-13"]


@pytest.mark.parametrize("start", [SPRING, AUTUMN])
@pytest.mark.parametrize("step", ["15min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_local_times_are_converted_across_dst_transition(read_contents, start, step, direction):
    timestamps = create_night(start, step)
    log = read_contents(format_table(format_wall_times(timestamps)[::direction]), timezone=AMSTERDAM)
    assert get_times(log) == format_iso(timestamps)
    assert get_values(log)["air"] == [index + 0.5 for index in range(len(timestamps))][::direction]
    assert not log.left_out


def test_repeated_hour_is_resolved_per_series(read_contents):
    timestamps = create_night(AUTUMN)
    rows = [
        f"{name},{wall_time},1.5\n" for name in ("air", "soil") for wall_time in format_wall_times(timestamps)
    ]
    log = read_contents("sensor,time,value\n" + "".join(rows), timezone=AMSTERDAM)
    assert get_times(log, "air") == get_times(log, "soil") == format_iso(timestamps)


def test_repeated_hour_in_wrong_timezone_is_reported(read_contents):
    log = read_contents(format_table(format_wall_times(create_night(AUTUMN))))
    assert get_skipped(log, "--timezone") == (4, (10, 11, 12, 13))
    assert len(get_times(log)) == 21


def test_log_without_dst_is_read_at_standard_offset(read_contents):
    timestamps = pd.date_range(SPRING, periods=30, freq="15min", tz="Etc/GMT-1")
    log = read_contents(format_table(format_wall_times(timestamps)), timezone=AMSTERDAM)
    assert get_times(log) == format_iso(timestamps)
    assert "ignores the summer time" in log.notes[0]


def test_single_nonexistent_time_is_reported(read_contents):
    timestamps = create_night(SPRING)
    log = read_contents(
        format_table([*format_wall_times(timestamps), "2026-03-29 02:00"]), timezone=AMSTERDAM
    )
    assert get_times(log) == format_iso(timestamps)
    assert get_skipped(log, "--timezone") == (1, (27,))


@pytest.mark.parametrize("start", [SPRING, AUTUMN])
def test_utc_offsets_round_trip(read_contents, start):
    cells = format_iso(create_night(start))
    log = read_contents(format_table(cells), timezone="Asia/Tokyo")
    assert get_times(log) == cells
    timestamps = log.find("air").stamps.tolist()
    assert [
        datetime.fromtimestamp(timestamp, copy.deepcopy(log.clock)).timestamp() for timestamp in timestamps
    ] == timestamps


def test_each_file_keeps_its_offset(read_contents):
    winter, summer = "2026-01-31T12:00:00+01:00", "2026-07-31T12:00:00+02:00"
    assert get_times(read_contents(format_table([summer]), format_table([winter]))) == [winter, summer]


def test_utc_offset_is_taken_from_header(read_contents):
    log = read_contents('"Date Time, GMT-03:30",air\n2026-01-31 12:00,20\n', timezone=AMSTERDAM)
    assert get_times(log) == ["2026-01-31T12:00:00-03:30"]


def test_epochs_are_utc_and_serial_dates_are_local(read_contents):
    assert read_contents(format_table([1769860800]), timezone=AMSTERDAM).clock == ZoneInfo(AMSTERDAM)
    assert get_times(read_contents(format_table([1769860800]), timezone=AMSTERDAM)) == [
        "2026-01-31T13:00:00+01:00"
    ]
    assert get_times(read_contents(format_table([46053.5]), timezone=AMSTERDAM)) == [
        "2026-01-31T12:00:00+01:00"
    ]


def test_outlier_dates_are_skipped_and_long_gaps_are_kept(read_contents):
    valid_times = [*pd.date_range("2026-01-01", periods=30, freq="h"), pd.Timestamp("2026-06-01")]
    log = read_contents(
        format_table(["1970-01-01 00:00:07", *valid_times, "2099-12-31 00:00:00", "2000-01-01 00:00:00"])
    )
    assert len(get_times(log)) == 31
    assert get_skipped(log, "far from the rest") == (3, (2, 34, 35))


def test_rows_are_sorted_and_last_duplicate_is_kept(read_contents):
    log = read_contents(format_table([f"2026-01-31 12:{minute}" for minute in ("04", "00", "04", "09")]))
    assert get_values(log) == {"air": [1.5, 2.5, 3.5]}
    assert get_times(log)[1] == "2026-01-31T12:04:00+00:00"
    assert get_skipped(log, "comes again") == (1, (2,))


def test_interval_is_robust_to_jitter_and_gaps(read_contents):
    steps = [3600] * 20 + [290, 300, 310] * 8
    assert read_contents(format_table(1769860800 + np.cumsum(steps))).find("air").interval == 300
