import gzip
import io
from datetime import UTC, datetime, time
from pathlib import Path

import pytest

from svr_online.errors import UserError
from svr_online.logs import read_log, size_limits
from tests.logs.helpers import build_workbook, build_zip, format_table, get_skipped, get_times, get_values

TIMES = [f"2026-01-31 12:{minute:02}" for minute in range(0, 60, 5)]
LOG = format_table(TIMES)


def test_gzip_is_read_from_standard_input(read_contents, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LOG.encode()))))
    assert get_values(read_log([Path("-")], timezone=UTC)) == get_values(read_contents(LOG))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("padding", ["", "\0" * 500], ids=["clean", "after a power cut"])
def test_common_encodings_preserve_names_units_and_signs(read_contents, encoding, padding):
    text = f"Zeit;Außen °F\r\n31. März 2026 12:00;–0,9\r\n{padding}31. März 2026 12:05;1\r\n"
    log = read_contents(text.encode(encoding))
    assert (get_values(log), log.find("außen").unit) == ({"Außen °F": [-0.9, 1]}, "F")


def test_other_single_byte_encodings_preserve_numbers_and_units(read_contents):
    log = read_contents("time;Teplota ťŤ (°C)\n2026-01-31 12:00;21,5\n".encode("cp1250"))
    assert (log.find("Teplota").values.tolist(), log.find("Teplota").unit) == ([21.5], "C")


def test_cover_sheet_of_workbook_is_skipped(read_contents):
    rows = [[datetime(2026, 1, 31), time(12, 5 * index), index + 0.5] for index in range(12)]
    cover = [["Printed", "Pages"], [datetime(2026, 3, 1, 9), 2]]
    log = read_contents(
        build_workbook(Summary=cover, List=[["House 1"], [], ["Date", "Time", "air"], *rows], Empty=[])
    )
    assert (get_values(log), get_times(log)) == (
        get_values(read_contents(LOG)),
        get_times(read_contents(LOG)),
    )
    assert [record.source.split()[-1] for record in log.left_out if record.what == "sheet"] == [
        "[Summary]",
        "[Empty]",
    ]


def test_files_with_other_columns_are_joined(read_contents):
    log = read_contents(LOG, "rh;Zeit\n60,5;31.01.2026 13:00\n")
    assert list(log.signals) == ["air", "rh"]
    assert log.end - log.start == 3600


def test_overlapping_files_are_deduplicated(read_contents):
    header, *rows = LOG.splitlines(keepends=True)
    log = read_contents("Time,AIR \n" + "".join(rows[2:]), header + "".join(rows[:10]))
    assert get_values(log) == {"AIR": get_values(read_contents(LOG))["air"]}
    assert get_skipped(log, "another file")[0] == 8


def test_conflicting_files_give_separate_series(read_contents):
    assert list(read_contents(LOG, LOG.replace(".5", ".7")).signals) == ["air a", "air b"]


def test_columns_differing_in_case_give_separate_series(read_contents):
    assert get_values(read_contents("time,t,T\n2026-01-31 12:00,1.5,7.5\n")) == {"t": [1.5], "T": [7.5]}


def test_files_in_different_units_give_separate_series(read_contents):
    log = read_contents("time,air\n2026-01-31 12:00,20 °C\n", "time,air\n2026-02-01 12:00,68 °F\n")
    assert {name: series.unit for name, series in log.signals.items()} == {"air a": "C", "air b": "F"}


def test_every_row_is_parsed_or_reported(read_contents):
    log = read_contents(
        "Exported by hand\n\ntime,air\n2026-01-31 12:00,20\n\n , \n2026-01-31 12:05,2026-01-31 12:10,21\n"
        "\0\0\0\0002026-01-31 12:15,22\n2026-01-31 12:20\ntime,air\n2026-01-31 12:25,23,,\nMean,21.7\n"
    )
    assert get_values(log) == {"air": [20, 22, 23]}
    assert sorted(line for record in log.left_out for line in record.lines) == [1, 7, 9, 10, 12]


def test_find_matches_folded_name_or_unique_substring(read_contents):
    log = read_contents("time,Air ,air out,Air Pipe,RH\n2026-01-31 12:00,1,2,3,4\n")
    assert [log.find(name).name for name in ("Air", " AIR", "pipe")] == ["Air", "Air", "Air Pipe"]
    with pytest.raises(UserError, match=r"several columns: 'Air', 'air out', 'Air Pipe'\."):
        log.find("ai")
    with pytest.raises(UserError, match=r"no column 'soil'.*'Air', 'air out', 'Air Pipe', 'RH'"):
        log.find("soil")


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        ("", "is empty"),
        ("time,air\n", "both a date and a reading"),
        ("time,air\n12:00,20\n12:05,21\n", "no whole date"),
        ("time,remark\n2026-01-31 12:00,watered\n", "no readings"),
        ("time,air\n2026-01-31 12:00,20,5\n", "decimal commas"),
        (LOG + '2026-01-31 13:00,"20\n', "unclosed quote"),
        (LOG.encode("utf-16-le"), "not text"),
        (gzip.compress(LOG.encode(), mtime=0)[:-12], "damaged gzip"),
        (build_zip({"mimetype": "spreadsheet"}), "not a readable xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_unreadable_file_raises_error_with_cause(read_contents, content, error_pattern):
    with pytest.raises(UserError, match=rf"a\.csv.*{error_pattern}"):
        read_contents(content)


def test_missing_file_raises_user_error(tmp_path):
    with pytest.raises(UserError, match=r"absent\.csv: No such file"):
        read_log([tmp_path / "absent.csv"], timezone=UTC)


@pytest.mark.parametrize(
    ("limit_name", "maximum", "content"),
    [
        ("MAX_BYTES", 10_000, gzip.compress(b"0" * 20_000)),
        ("MAX_BYTES", 10_000, build_zip({"[Content_Types].xml": "", "xl/sharedStrings.xml": "0" * 20_000})),
        ("MAX_ROWS", 10, LOG),
        ("MAX_NAMED_LINES", 2, "2026-01-31 12:00 air=1.5\n" * 3),
        ("MAX_CELLS", 20, LOG),
        ("MAX_COLUMNS", 3, "2026-01-31 12:00,1,2,3\n"),
        ("MAX_SERIES", 2, "name,time,value\n" + "".join(f"{name},2026-01-31 12:00,1\n" for name in "abc")),
        ("MAX_TABLES", 2, "".join(f"time,{name}\n2026-01-31 12:00,1\n" for name in "abc")),
    ],
    ids=["gzip", "xlsx", "rows", "named lines", "cells", "columns", "series", "tables"],
)
def test_exceeding_size_limit_raises_user_error(read_contents, monkeypatch, limit_name, maximum, content):
    monkeypatch.setattr(size_limits, limit_name, getattr(size_limits, limit_name)._replace(maximum=maximum))
    with pytest.raises(UserError, match=f"more than {maximum:,} .*limit"):
        read_contents(content)
