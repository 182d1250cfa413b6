"""ZIP files of exports."""

import gzip
import json
import zipfile
from contextlib import suppress
from datetime import UTC

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.errors import UserError
from svr_online.logs import read_log, size_limits
from tests.logs.helpers import build_workbook, build_zip, format_table, get_values

TIMES = pd.date_range("2026-01-01", periods=200, freq="10min")
LOG = format_table(TIMES)
EXPECTED = [index + 0.5 for index in range(len(TIMES))]


@pytest.mark.parametrize(
    "content",
    [
        LOG,
        gzip.compress(LOG.encode()),
        build_workbook(Log=[line.split(",") for line in LOG.splitlines()]),
        json.dumps([{"time": str(time), "air": air} for time, air in zip(TIMES, EXPECTED, strict=True)]),
    ],
    ids=["csv", "gzip", "xlsx", "json"],
)
def test_member_of_any_format_is_read(read_contents, content):
    assert get_values(read_contents(build_zip({"exports/log": content}))) == {"air": EXPECTED}


def test_members_are_joined_by_time_however_short(read_contents):
    header, *rows = LOG.splitlines(keepends=True)
    log = read_contents(
        build_zip({"2.csv": header + "".join(rows[198:]), "1.csv": header + "".join(rows[:198])})
    )
    assert (get_values(log), log.left_out) == ({"air": EXPECTED}, ())


@pytest.mark.parametrize("names", [("north.csv", "south.csv"), ("north/log.csv", "south/log.csv")])
def test_conflicting_members_are_named_by_file_or_directory(read_contents, names):
    archive = build_zip(dict(zip(names, [LOG, LOG.replace(".5", ".7")], strict=True)))
    assert list(read_contents(archive).signals) == ["air north", "air south"]


def test_members_without_readings_are_reported_and_hidden_files_are_ignored(read_contents):
    extras = {
        "README.txt": "Exported on 2026-02-01 by version 3\n",
        "device.json": '{"model": "TH-1"}',
        "summary.csv": "printed,pages\n2026-02-01 09:00,2\n",
        "chart.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4,
    }
    log = read_contents(
        build_zip({"logs/": "", "__MACOSX/._log.csv": b"\0\5\x16\7", "log.csv": LOG} | extras)
    )
    assert get_values(log) == {"air": EXPECTED}
    assert [record.source.split("/")[-1] for record in log.left_out if record.what == "file"] == list(extras)


def set_encrypted_flag(archive):
    index = archive.index(b"PK\1\2") + 8
    return archive[:index] + b"\1" + archive[index + 1 :]


@pytest.mark.parametrize(
    ("archive", "error_pattern"),
    [
        (build_zip({}), "no table"),
        (build_zip({"log.csv": LOG})[:-30], "damaged ZIP"),
        (build_zip({"log.csv": LOG}, zipfile.ZIP_STORED).replace(b"7.5", b"8.5"), r"log\.csv is damaged"),
        (set_encrypted_flag(build_zip({"log.csv": LOG})), "password"),
        (build_zip({"log.csv": LOG}, zipfile.ZIP_BZIP2), "other than Deflate"),
        (build_zip({"inner.zip": build_zip({"log.csv": LOG})}), "inside another"),
        (build_zip({"log.csv": format_table(["01/02/2026 12:00"])}), r"log\.csv: .*--date-order"),
    ],
    ids=["empty", "truncated", "checksum", "encrypted", "bzip2", "nested", "ambiguous"],
)
def test_unreadable_archive_raises_error_with_cause(read_contents, archive, error_pattern):
    with pytest.raises(UserError, match=error_pattern):
        read_contents(archive)


@pytest.mark.parametrize(
    ("limit_name", "maximum", "content"),
    [
        ("MAX_BYTES", 12_000, LOG),
        ("MAX_BYTES", 12_000, gzip.compress(LOG.encode())),
        ("MAX_ROWS", 500, LOG),
        ("MAX_TABLES", 2, LOG),
    ],
    ids=["bytes", "gzip bytes", "rows", "files"],
)
def test_limits_apply_to_total_of_members(read_contents, monkeypatch, limit_name, maximum, content):
    monkeypatch.setattr(size_limits, limit_name, getattr(size_limits, limit_name)._replace(maximum=maximum))
    assert get_values(read_contents(build_zip(dict.fromkeys("ab", content)))) == {"air": EXPECTED}
    with pytest.raises(UserError, match=f"more than {maximum:,} "):
        read_contents(build_zip(dict.fromkeys("abc", content)))


@pytest.mark.parametrize(("limit_name", "maximum"), [("MAX_BYTES", 12_000), ("MAX_ROWS", 500)])
def test_limits_apply_to_total_of_files(read_contents, monkeypatch, limit_name, maximum):
    monkeypatch.setattr(size_limits, limit_name, getattr(size_limits, limit_name)._replace(maximum=maximum))
    assert get_values(read_contents(LOG, LOG)) == {"air": EXPECTED}
    with pytest.raises(UserError, match=f"The log holds more than {maximum:,} "):
        read_contents(LOG, LOG, LOG)


@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 255)), max_size=3))
def test_corrupted_archive_gives_original_readings_or_user_error(tmp_path_factory, edits):
    archive = bytearray(build_zip({"log.csv": format_table(TIMES[:2])}))
    for index, byte in edits:
        archive[index % len(archive)] = byte
    path = tmp_path_factory.getbasetemp() / "corrupted.zip"
    path.write_bytes(archive)
    with suppress(UserError):
        assert get_values(read_log([path], timezone=UTC)) == {"air": EXPECTED[:2]}
