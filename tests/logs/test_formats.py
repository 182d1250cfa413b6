"""The same three readings in JSON, SQLite, key-value lines and space-aligned columns."""

import gzip
import json
import sqlite3
from contextlib import closing, suppress
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.errors import UserError
from svr_online.logs import read_log
from tests.logs.helpers import get_skipped, get_times, get_values

AIR = [21.5, 22, -1.25]
EPOCHS = [1769860800, 1769861100, 1769861400]
TIMES = [f"2026-01-31T12:{minute}:00+00:00" for minute in ("00", "05", "10")]
ROWS = list(zip(EPOCHS, AIR, strict=True))
FAHRENHEIT_ATTRIBUTES = '{"unit_of_measurement": "°F"}'


def format_lines(template, header=""):
    """Return `header` followed by `template` formatted for each reading."""
    return header + "".join(
        template.format(air=air, epoch=epoch, iso=iso, minute=iso[14:16]) + "\n"
        for air, epoch, iso in zip(AIR, EPOCHS, TIMES, strict=True)
    )


RECORDS = [{"time": time, "air": air} for time, air in ROWS]
DOCUMENTS = {
    "records": (RECORDS, "air"),
    "wrapped": ({"channel": {"id": 7}, "tags": ["a"], "feeds": RECORDS}, "air"),
    "nested": ([{"at": {"ms": time * 1000}, "probe": {"air": air}} for time, air in ROWS], "probe.air"),
    "columns": ({"latitude": 52, "hourly": {"time": TIMES, "air": AIR}}, "air"),
    "named rows": ({"results": [{"series": [{"columns": ["time", "air"], "values": ROWS}]}]}, "air"),
    "bare rows": (ROWS, "value"),
    "split by pandas": ({"columns": ["air"], "index": EPOCHS, "data": [[air] for air in AIR]}, "air"),
    "keyed by time": ({time: {"air": air} for time, air in zip(TIMES, AIR, strict=True)}, "air"),
    "a list for each entity": (
        [[{"entity_id": "sensor.air", "state": str(air), "last_changed": time} for time, air in ROWS]],
        "sensor.air",
    ),
}
# The text, the temperature's name, and the number of signals.
TEXTS = {
    name: (json.dumps(document, indent=1), signal, 1) for name, (document, signal) in DOCUMENTS.items()
} | {
    "JSON Lines": (format_lines('{{"node":"a","time":"{iso}","air":{air},"on":true}}'), "air", 2),
    "JSON Lines below a title": (
        format_lines('{{"time":"{iso}","air (°C)":{air}}}', "# export\n"),
        "air (°C)",
        1,
    ),
    "JSON Lines with trailing commas": (format_lines('{{"time":"{iso}","air":{air},}}'), "air", 1),
    "name=value": (format_lines("{epoch}.0 Air={air} C with Damp=60.5"), "Air", 2),
    "the time as a pair": (format_lines("level=info time={iso} air={air}"), "air", 1),
    "the time last": (format_lines("climate,room=a air={air},rh=60 {epoch}000000000"), "air", 2),
    "name: value": (format_lines("[2026-01-31 12:{minute}] Air temp: {air}°C, Damp: 60 %"), "Air temp", 2),
    "JSON after a time": (format_lines('{iso} house/1 {{"air":{air},"rh":60}}'), "air", 2),
    "sensors named before": (
        format_lines("2026-01-31 12:{minute} east t=5\n2026-01-31 12:{minute} west t={air}"),
        "t west",
        2,
    ),
    "sensors named within": (format_lines("{iso} id=1 t=5\n{iso} id=2 t={air}"), "t 2", 2),
    "among other messages": (
        format_lines(
            "{iso}  20;00;Radio;ID=10;\n{iso}  Jan 31 11:{minute}:00 T Shed : 5\n"
            "{iso}  Jan 31 11:{minute}:00 T 2 : {air}"
        ),
        "T 2",
        2,
    ),
    "a remark that names a value": (format_lines("{iso},{air},battery: 3.1", "time,air,remark\n"), "air", 1),
    "date in six columns": (
        format_lines(
            "2026\t1\t31\t12\t{minute}\t0\t{air}\t", "Year\tMonth\tDay\tHour\tMinute\tSecond\tAir\n"
        ),
        "Air",
        1,
    ),
    "date in three columns": (
        format_lines("31;1;2026;12:{minute};{air};4", "Tag;Monat;Jahr;Zeit;Luft;Min\n"),
        "Luft",
        2,
    ),
    "date in five short columns": (
        format_lines("26 01 31 12 {minute} {air}", "#YY MM DD hh mm ATMP\n#yr mo dy hr mn degC\n"),
        "ATMP",
        1,
    ),
    "date in unnamed columns": (format_lines("2026,1,31,12,{minute},0,{air}"), "column 2", 1),
    "date in parts and whole": (format_lines("2026,1,31,{iso},{air}", "year,month,day,time,air\n"), "air", 1),
    "aligned names over two rows": (
        format_lines(
            "31/01/26  12:{minute}    30    40 {air:6}    80",
            "                   Hi   Low    Out   Out\n"
            "    Date   Time  Temp  Temp   Temp   Hum\n" + "-" * 40 + "\n",
        ),
        "Out Temp",
        4,
    ),
    "aligned names of several words": (
        format_lines(
            "2026-01-31 12:{minute}  60            {air}", "Time              Air humidity  Air temp (C)\n"
        ),
        "Air temp (C)",
        2,
    ),
    "aligned cells left blank": (
        "Date       Time     RH     Air\n2026-01-31 12:00    60    21.5\n"
        "2026-01-31 12:05            22\n2026-01-31 12:10    61   -1.25\n",
        "Air",
        2,
    ),
    "spaces that line nothing up": (format_lines("{epoch}  60  {air}", "time  rh  air\n"), "air", 2),
    "the time of a maximum": (
        format_lines("{iso},30,2026-01-31 11:{minute}:07,{air},60", "TIMESTAMP,T_Max,T_TMx,T,RH\n"),
        "T",
        3,
    ),
    "the time of a maximum first": (
        format_lines("2026-01-31 11:{minute}:07,30,{iso},{air}", "Time of max,Max,Time,T\n"),
        "T",
        2,
    ),
    "a named date and time": (format_lines("Date=2026-01-31 Time=12:{minute}:00 Air={air}"), "Air", 1),
    "a probe's id": (format_lines("{iso} 28-0316a279 t={air}\n{iso} 28-0416b111 t=3"), "t 28-0316a279", 2),
    "parts between spaces": (format_lines("2026 01 31 12 {minute} {air}", "#YY MM DD hh mm T\n"), "T", 1),
    "parts with the day first": (format_lines("31,1,2026,12,{minute},0,{air}"), "column 2", 1),
    "parts after an id": (format_lines("st1,2026,1,31,12,{minute},0,{air}"), "column 3", 1),
    "parts as floats": (
        format_lines("2026.0,1.0,31.0,12.0,{minute}.0,{air}", "year,month,day,hour,min,T\n"),
        "T",
        1,
    ),
    "wrapped names that all differ": (
        format_lines("31/01/26\t12:{minute}\t{air}\t80", "\t\tTemp\tOut\nDate\tTime\tOut\tHum\n"),
        "Temp Out",
        2,
    ),
    "the hour of a minimum": (
        format_lines("2026-01-31,11:{minute}:07,12:{minute},{air}", "Date,Min time,Time,T\n"),
        "T",
        1,
    ),
}


@pytest.mark.parametrize(("text", "name", "signal_count"), TEXTS.values(), ids=TEXTS)
def test_text_format_gives_expected_series(read_contents, text, name, signal_count):
    log = read_contents(text)
    assert (get_values(log).get(name), len(log.signals)) == (AIR, signal_count), get_values(log)
    assert get_times(log, name) == TIMES


def build_history(entity):
    first, *rest = ({"state": air, "last_changed": time} for air, time in zip(AIR, TIMES, strict=True))
    return [{"entity_id": entity, "attributes": {"unit_of_measurement": "°C"}} | first, *rest]


@pytest.mark.parametrize(
    "document",
    [
        {"air": dict(ROWS), "soil": dict(ROWS)},
        {"data": {"result": [{"metric": {"room": name}, "values": ROWS} for name in ("air", "soil")]}},
        [{"target": name, "datapoints": [row[::-1] for row in ROWS]} for name in ("air", "soil")],
        [build_history("air"), build_history("soil")],
    ],
    ids=["pandas", "Prometheus", "Graphite", "Home Assistant"],
)
def test_unnamed_json_series_are_named_by_key_or_tag(read_contents, document):
    assert get_values(read_contents(json.dumps(document))) == {"air": AIR, "soil": AIR}


@pytest.mark.parametrize("label", ["sensor", "Probe No.", "DeviceRowID"])
def test_interleaved_numeric_labels_give_separate_series(read_contents, label):
    rows = (f"{EPOCHS[0] + 60 * index},{1 + index % 2},{5.5 + 9 * (index % 2)}\n" for index in range(40))
    assert get_values(read_contents(f"time,{label},air\n{''.join(rows)}")) == {
        "air 1": [5.5] * 20,
        "air 2": [14.5] * 20,
    }


def test_integer_readings_under_label_name_are_a_signal(read_contents):
    rows = (f"{EPOCHS[0] + 60 * index},{18 + index // 3 % 4},{index / 10}\n" for index in range(40))
    assert list(read_contents(f"time,house,outside\n{''.join(rows)}").signals) == ["house", "outside"]


@pytest.mark.parametrize("cell", ["(0.9)", "0.9-", "0,9- °C", "–0.9", "- 0.9"])
def test_negative_number_notations_are_parsed(read_contents, cell):
    assert get_values(read_contents(f"time;air\n{TIMES[0]};{cell}\n{TIMES[1]};1\n")) == {"air": [-0.9, 1]}


def test_invalid_json_line_is_reported_with_line_number(read_contents):
    log = read_contents(format_lines('{{"time":{epoch},"air":{air}}}') + '\n{"time":17698')
    assert get_values(log) == {"air": AIR}
    assert get_skipped(log, "readable time") == (1, (5,))


@pytest.mark.parametrize(
    ("names", "cells", "units"),
    [
        ("Temp K1,Temp F2,Temp F-3", "18,19,20", [None] * 3),
        ("Temp E,Temp F", "18,19", [None] * 2),
        ("Bay (B),Bay (C),Bay (F),Temp B avg,Temp F avg", "1,2,3,4,5", [None] * 5),
        ("Temp K,Soil (K),Temp F", "18,290,65", [None, "K", "F"]),
    ],
)
def test_house_letter_is_not_parsed_as_unit(read_contents, names, cells, units):
    assert [
        series.unit for series in read_contents(f"time,{names}\n{TIMES[0]},{cells}\n").signals.values()
    ] == units


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        ('[{"time": 1769860800, "air": 2', "not valid JSON"),
        ('{"status": "ok"}', "no table"),
        ("[" * 100_000, "32 levels"),
        ("[" + '{"a":' * 40 + "1" + "}" * 40 + "]", "32 levels"),
        (json.dumps([{"a": {f"key {index}": 1}} for index in range(3000)]), "2,000 columns"),
        (b"SQLite format 3\0" + b"x" * 5000, "not a readable SQLite"),
        ("2026-01\nDay,H:M,Air\n31,12:00,21.5\n31,12:05,22\n", "no whole date"),
        (format_lines("{iso} porch is {air} now\n{iso} signal of radio 7"), "several kinds"),
        (
            "".join(f"{EPOCHS[0] + index} message {index} t=2\n" for index in range(99)),
            "differ from line to line",
        ),
        (
            "name,time,value\n"
            + "".join(f"probe {index},{TIMES[0]},0:41 1:42\n" * 2 for index in range(900)),
            "no readings",
        ),
    ],
    ids=range(10),
)
def test_error_message_is_short_and_names_cause(read_contents, content, error_pattern):
    with pytest.raises(UserError, match=error_pattern) as error_info:
        read_contents(content)
    assert len(str(error_info.value)) < 900


def create_database(path, script, insert, rows=ROWS):
    connection = sqlite3.connect(path)
    connection.executescript(script)
    with connection:
        connection.executemany(insert, rows)
    return closing(connection)


def test_database_identifiers_are_quoted_and_views_are_skipped(tmp_path, read_contents):
    script = """
        CREATE TABLE "a""; DROP TABLE b; --" (time, "air ""in"" house", photo DEFAULT x'00ff');
        CREATE TABLE b (setting);
        CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT * FROM n;
    """
    with create_database(
        path := tmp_path / "log?.db", script, 'INSERT INTO "a""; DROP TABLE b; --" VALUES (?, ?, x\'00\')'
    ):
        original_bytes = path.read_bytes()
    log = read_log([path], timezone=UTC)
    assert (get_values(log), get_times(log)) == ({'air "in" house': AIR}, TIMES)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (original_bytes, [path])
    assert get_values(read_contents(gzip.compress(original_bytes))) == get_values(log)


def test_wal_database_is_read_while_open_and_after_close(tmp_path):
    script = "PRAGMA journal_mode = WAL; CREATE TABLE log (time, air)"
    with create_database(path := tmp_path / "log#1.db", script, "INSERT INTO log VALUES (?, ?)"):
        assert get_values(read_log([path], timezone=UTC)) == {"air": AIR}
    assert get_values(read_log([path], timezone=UTC)) == {"air": AIR}


def test_weewx_archive_is_read_with_unit(tmp_path):
    script = """
        CREATE TABLE archive (dateTime, usUnits, interval, inTemp);
        CREATE TABLE archive_day_inTemp AS SELECT 1769817600 AS dateTime, 3 AS min;
    """
    with create_database(path := tmp_path / "weewx.sdb", script, "INSERT INTO archive VALUES (?, 1, 5, ?)"):
        log = read_log([path], timezone=UTC)
    assert (get_values(log), log.find("inTemp").unit) == ({"inTemp": AIR}, "F")


def test_home_assistant_entities_are_read_with_units(tmp_path):
    script = """
        CREATE TABLE states (id, entity_id, last_updated_ts, state TEXT, metadata_id, attributes_id);
        CREATE TABLE state_attributes AS
            SELECT 3 AS attributes_id, '{"unit_of_measurement": "°F"}' AS shared_attrs;
        CREATE TABLE states_meta AS SELECT 7 AS metadata_id, 'sensor.air' AS entity_id;
    """
    with create_database(
        path := tmp_path / "home.db", script, "INSERT INTO states VALUES (1, NULL, ?, ?, 7, 3)"
    ):
        log = read_log([path], timezone=UTC)
    assert (get_values(log), log.find("air").unit) == ({"sensor.air": AIR}, "F")


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("last_updated, attributes", f"datetime(?, 'unixepoch') || '.000123', '{FAHRENHEIT_ATTRIBUTES}'"),
        ("last_updated, attributes, attributes_id", "datetime(?, 'unixepoch'), NULL, 3"),
        ("last_updated, last_updated_ts, attributes, attributes_id", "NULL, ?, NULL, 3"),
    ],
    ids=["2021", "2022", "early 2023"],
)
def test_older_home_assistant_schemas_give_entities_in_utc_with_units(tmp_path, columns, cells):
    script = f"""
        CREATE TABLE states (old_state_id, entity_id, {columns}, state TEXT);
        CREATE TABLE state_attributes AS SELECT 3 AS attributes_id, '{FAHRENHEIT_ATTRIBUTES}' AS shared_attrs;
    """
    with create_database(
        path := tmp_path / "home.db", script, f"INSERT INTO states VALUES (1, 'air', {cells}, ?)"
    ):
        log = read_log([path], timezone=ZoneInfo("Asia/Tokyo"))
    air = log.find("air")
    assert (get_values(log), air.unit, air.stamps.tolist()) == ({"air": AIR}, "F", EPOCHS)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "preamble",
    [
        '{"level":"info","msg":"connected"}',
        '{"time":"2026-01-31T11:59:00Z","port":1883}\n{"qos":1}\n{"retain":false}',
        json.dumps({"device": "a", "units": ["C"]}, indent=2),
        '[{"id":7}]',
    ],
    ids=["line", "several lines", "indented", "list"],
)
def test_json_above_a_table_is_a_title(read_contents, preamble, separator):
    log = read_contents(format_lines(f"{{iso}}{separator}{{air}}", f"{preamble}\nwhen{separator}air\n"))
    assert (get_values(log), get_times(log)) == ({"air": AIR}, TIMES)


@settings(max_examples=150)
@given(
    st.sampled_from([text for text, _, _ in TEXTS.values()]),
    st.lists(
        st.tuples(st.integers(0, 250), st.integers(0, 9), st.text('01.,:= \t\n"[]{}e\\', max_size=3)),
        max_size=3,
    ),
)
def test_corrupted_text_gives_readings_or_user_error(tmp_path_factory, text, edits):
    for offset, length, replacement in edits:
        text = text[:offset] + replacement + text[offset + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.log"
    path.write_text(text)
    with suppress(UserError):
        assert read_log([path], timezone=UTC).signals
