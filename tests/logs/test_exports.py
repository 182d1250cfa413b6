"""The same three readings in the export layouts of loggers and dashboards."""

import pytest

from tests.logs.helpers import get_skipped, get_times, get_values

# The text, the temperature's name, its unit, and the number of signals.
EXPORTS = {
    "no header": (
        "2026-01-31 12:00,21.5,60\n2026-01-31 12:05,22,61\n2026-01-31 12:10,-1.25,62\n",
        "column 2", None, 2,
    ),
    "no header under a title": (
        "House 1\n2026-01-31 12:00,21.5\n2026-01-31 12:05,22\n2026-01-31 12:10,-1.25",
        "column 2", None, 1,
    ),
    "counter first, no header": (
        "0;2026.01.31 12:00;4;21,5;202;\n1;2026.01.31 12:05;4;22;202;\n2;2026.01.31 12:10;4;-1,25;202;\n",
        "column 4", None, 3,
    ),
    "station row, units and aggregates": (
        '"TOA5","Site","CR300"\n"TIMESTAMP","RECORD","AirT"\n"TS","RN","Deg C"\n"","","Avg"\n'
        '"2026-01-31 12:00:00",7,21.5\n"2026-01-31 12:05:00",8,22\n"2026-01-31 12:10:00",9,-1.25\n'
        '"2026-01-31 12:15:00",10,"NAN"\n',
        "AirT", "C", 1,
    ),
    "names over two rows": (
        "\t\tTemp\tHi\tLow\tWind\t\nDate\tTime\tOut\tTemp\tTemp\tDir\tBar\n"
        "1/31/26\t12:00p\t21.5\t23\t20\tNW\t---\n1/31/26\t12:05p\t22\t23\t20\tN\t1013.1\n"
        "1/31/26\t12:10p\t-1.25\t23\t-2\tNW\t1013.2\n",
        "Temp Out", None, 4,
    ),
    "merged cells above the names": (
        ";Afd 1;;Afd 2;\nDatum;Temp;RV;Temp;RV\n;°C;%;°C;%\n31-01-2026 12:00;1;2;21,5;3\n"
        "31-01-2026 12:05;1;2;22;3\n31-01-2026 12:10;1;2;-1,25;3\n",
        "Afd 2 Temp", "C", 4,
    ),
    "compartments below the names": (
        "Tijd;Kastemp;Kastemp\n;Afd 1;Afd 2\n31-1-2026 12:00;1;21,5\n31-1-2026 12:05;1;22\n"
        "31-1-2026 12:10;1;-1,25\nGemiddeld;1;14,08\n",
        "Kastemp Afd 2", None, 2,
    ),
    "details with dates above": (
        "Model:,RC-5\nStart:,2026-01-31 11:00\nStop:,2026-02-01 09:00\nMaximum:,2026-01-31 12:05,22\n\n"
        "No.,Time,Temperature°F\n1,2026-01-31 12:00:00,21.5\n2,2026-01-31 12:05:00,22\n"
        "3,2026-01-31 12:10:00,-1.25\n",
        "Temperature°F", "F", 1,
    ),
    "properties as rows, units in cells": (
        ",S/N,654321\n,Type,TGP-4017\n,Property,Temperature\n1,31 Jan 2026 12:00:00,21.500 °C\n"
        "2,31 Jan 2026 12:05:00,22.000 °C\n3,31 Jan 2026 12:10:00,-1.250 °C\n",
        "Temperature", "C", 1,
    ),
    "serial number in the first row, not UTF-8": (
        "No,Time,Celsius(°C),Serial Number\n1,2026-01-31 12:00:00,21.5,010012345\n"
        "2,2026-01-31 12:05:00,22.0\n3,2026-01-31 12:10:00,-1.25\n".encode("latin-1"),
        "Celsius(°C)", "C", 1,
    ),
    "month names": (
        'Date,Temperature_Celsius(℃)\n"Jan 31, 2026 12:00",21.5\n"Jan 31, 2026 12:05",22\n'
        '"Jan 31, 2026 12:10",-1.25\n',
        "Temperature_Celsius(℃)", "C", 1,
    ),
    "a unit column": (
        "Date/Time,Unit,Value\n31/01/26 12:00:00,F,21.5\n31/01/26 12:05:00,F,22\n31/01/26 12:10:00,F,-1.25\n",
        "Value", "F", 1,
    ),
    "spaces, and a comment for a header": (
        "#date time air\n2026-01-31 12:00   21.5\n2026-01-31 12:05   22\n2026-01-31 12:10  -1.25\n",
        "air", None, 1,
    ),
    "a name wrapped in its cell": (
        'Time,"Air\n(°C)"\n2026-01-31 12:00,21.5\n2026-01-31 12:05,22\n2026-01-31 12:10,-1.25\n',
        "Air (°C)", "C", 1,
    ),
    "the date once a day": (
        "Date,Time,Air\n31/01/2026,12:00,21.5\n,12:05,22\n,12:10,-1.25\n",
        "Air", None, 1,
    ),
    "points in the time of day": (
        "Dato;Tid;Luft\n31.01.2026;12.00.00;21,5\n31.01.2026;12.05.00;22\n31.01.2026;12.10.00;−1,25\n",
        "Luft", None, 1,
    ),
    "the time twice, and a meter that looks like a date": (
        "kWh,epoch,when,air\n45000.1,1769860800,2026-01-31 12:00,21.5\n"
        "45000.2,1769861100,2026-01-31 12:05,22\n"
        "45000.3,1769861400,2026-01-31 12:10,-1.25\n",
        "air", None, 2,
    ),
    "lux before an unnamed serial date": (
        "lux,,air\n45100,46053.5,21.5\n41000,46053.5034722222,22\n47000,46053.5069444444,-1.25\n",
        "air", None, 2,
    ),
    "tables side by side": (
        "Time,rh,Time,air\n2026-01-31 09:00,60,2026-01-31 12:00,21.5\n"
        "2026-01-31 10:00,61,2026-01-31 12:05,22\n"
        ",,2026-01-31 12:10,-1.25\n",
        "air", None, 2,
    ),
    "series as rows": (
        'sep=;\nSeries;Time;Value\n"air";"2026-01-31T12:00:00Z";21.5\n"air";"2026-01-31T12:05:00Z";22\n'
        '"air";"2026-01-31T12:10:00Z";-1.25\n"rh";"2026-01-31T12:00:00Z";60\n'
        '"rh";"2026-01-31T12:05:00Z";null\n',
        "air", None, 2,
    ),
    "a unit for each series": (
        "Time,Metric,Value\n2026-01-31 12:00,air,21.5 °F\n2026-01-31 12:00,rh,60%\n"
        "2026-01-31 12:05,air,22 °F\n"
        "2026-01-31 12:05,rh,61%\n2026-01-31 12:10,air,-1.25 °F\n",
        "air", "F", 2,
    ),
    "group titles above a long table": (
        "Details,Values,\nentity_id,state,time\nair,21.5,2026-01-31 12:00\nair,22,2026-01-31 12:05\n"
        "air,-1.25,2026-01-31 12:10\n",
        "air", None, 1,
    ),
    "numbered devices": (
        "time,node,air\n2026-01-31 12:00,1,5\n2026-01-31 12:00,2,21.5\n2026-01-31 12:05,1,5\n"
        "2026-01-31 12:05,2,22\n2026-01-31 12:10,1,5\n2026-01-31 12:10,2,-1.25\n",
        "air 2", None, 2,
    ),
    "interleaved labels, under any name": (
        "Zeit;Ort;Luft\n2026-01-31 12:00;Haus;21,5\n2026-01-31 12:01;Hof;5\n2026-01-31 12:05;Haus;22\n"
        "2026-01-31 12:06;Hof;5\n2026-01-31 12:10;Haus;-1,25\n",
        "Luft Haus", None, 2,
    ),
    "labels in blocks, under any name": (
        "Zeit;Ort;Luft\n2026-01-31 12:00;Haus;21,5\n2026-01-31 12:05;Haus;22\n2026-01-31 12:10;Haus;-1,25\n"
        "2026-01-31 12:01;Hof;5\n2026-01-31 12:06;Hof;5\n2026-01-31 12:11;Hof;5\n",
        "Luft Haus", None, 2,
    ),
    "a state and a mode that label nothing": (
        "time,air,state,mode\n2026-01-31 12:00,21.5,on,day\n2026-01-31 12:05,22,off,day\n"
        "2026-01-31 12:10,-1.25,on,night\n",
        "air", None, 2,
    ),
}  # fmt: skip


@pytest.mark.parametrize(("text", "name", "unit", "signal_count"), EXPORTS.values(), ids=EXPORTS)
def test_export_layout_gives_expected_series(read_contents, text, name, unit, signal_count):
    log = read_contents(text)
    assert get_values(log)[name] == [21.5, 22, -1.25]
    assert get_times(log, name) == [f"2026-01-31T12:{minute}:00+00:00" for minute in ("00", "05", "10")]
    assert (log.signals[name].unit, log.signals[name].interval, len(log.signals)) == (unit, 300, signal_count)


def test_home_assistant_entities_parse_as_numbers_or_are_skipped(read_contents):
    states = {
        "sensor.next_dawn": [
            "2026-02-01T07:01:00+00:00",
            "2026-02-02T07:00:00+00:00",
            "2026-02-03T06:58:00+00:00",
        ],
        "sensor.air": ["20.5", "unavailable", "21"],
        "climate.house": ["off", "heat", "off"],
        "weather.home": ["sunny", "rainy", "fog"],
        "switch.heater": ["on", "unknown", "OFF"],
    }
    rows = [
        f"{name},{state},2026-01-31T12:0{index}:00.000Z"
        for name in states
        for index, state in enumerate(states[name])
    ]
    log = read_contents("\n".join(["entity_id,state,last_changed", *rows]))
    assert get_values(log) == {"sensor.air": [20.5, 21], "climate.house": [0, 1, 0], "switch.heater": [1, 0]}
    assert get_skipped(log, "weather.home")[0] == 2
    assert get_skipped(log, "without a reading")[0] == 8


def test_influxdb_tables_with_different_columns_are_joined(read_contents):
    span = "2026-01-31T00:00:00Z,2026-02-01T00:00:00Z"
    log = read_contents(
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
        ",result,table,_start,_stop,_time,_value,_field,bay\n"
        f",,0,{span},2026-01-31T12:00:00Z,20.5,air,1\n"
        f",,0,{span},2026-01-31T12:05:00Z,20.6,air,1\n"
        f",,1,{span},2026-01-31T12:00:01Z,18.5,air,2\n"
        "\n"
        "#datatype,string,long,dateTime:RFC3339,boolean,string\n"
        ",result,table,_time,_value,_field\n"
        ",,2,2026-01-31T12:00:00Z,true,heater\n"
        ",,2,broken,true,heater\n"
        ",,2,2026-01-31T12:07:00Z,false,heater\n"
    )
    assert get_values(log) == {"air 1": [20.5, 20.6], "air 2": [18.5], "heater": [1, 0]}
    assert [record.lines for record in log.left_out if "readable time" in record.reason] == [(7,), (10,)]


def test_header_change_adds_column(read_contents):
    log = read_contents("time,air\n2026-01-31 12:00,20\ntime,rh,air\n2026-01-31 12:05,60,21\n")
    assert get_values(log) == {"air": [20, 21], "rh": [60]}


def test_unique_row_id_is_not_a_label(read_contents):
    rows = (f"row-{index},2026-01-31 12:{index:02},{index}.5\n" for index in range(30))
    assert list(read_contents("id,time,air\n" + "".join(rows)).signals) == ["air"]


def test_incrementing_column_is_skipped(read_contents):
    rows = (f"{index + 100},2026-01-31 12:{index:02},{index},{index / 8}\n" for index in range(30))
    assert list(read_contents("Messung,time,temp,NO\n" + "".join(rows)).signals) == ["temp", "NO"]
