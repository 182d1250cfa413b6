"""Series whose unit changes from row to row."""

import json

import pytest

from tests.logs.helpers import get_skipped, get_values

CELSIUS = [5, 10, -1, 4.5]
MIXED = [("41", "°F"), ("50", "°F"), ("-1", "°C"), ("4.5", "°C")]


def format_rows(header, template, readings=MIXED):
    rows = (
        template.format(time=f"2026-01-31T12:0{minute}:00Z", value=value, unit=unit)
        for minute, (value, unit) in enumerate(readings)
    )
    return "\n".join([header, *rows])


def get_units(log):
    return {name: series.unit for name, series in log.signals.items()}


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("time,entity_id,state,unit_of_measurement", "{time},air,{value},{unit}"),
        ("time,air,unit", "{time},{value},{unit}"),
        ("time,air,air_unit", "{time},{value},{unit}"),
        ("time,air", "{time},{value} {unit}"),
        ("time,sensor,value", "{time},air,{value}{unit}"),
        ("", "{time} air={value}{unit}"),
    ],
)
def test_mixed_temperature_units_are_converted_to_celsius(read_contents, header, template):
    log = read_contents(format_rows(header, template))
    assert (get_values(log), get_units(log)) == ({"air": CELSIUS}, {"air": "C"})
    assert "converted to °C" in log.notes[0]


@pytest.mark.parametrize(
    "readings",
    [
        [("5", "C"), ("50", "F"), ("30.2", "F"), ("40.1", "F")],
        [("278.15", "K"), ("50", "degF"), ("-1", "celsius"), ("40.1", "°F")],
        [("41", "°F"), ("50", ""), ("-1", "°C"), ("4.5", "")],
    ],
    ids=["to Fahrenheit", "three units", "written on change"],
)
def test_each_row_is_converted_from_its_own_unit(read_contents, readings):
    assert get_values(read_contents(format_rows("time,air,unit", "{time},{value},{unit}", readings))) == {
        "air": CELSIUS
    }


def test_unit_change_in_json_attributes_is_converted(read_contents):
    records = [
        {"entity_id": "air", "state": value, "time": 1769860800 + index, "attributes": {"unit": unit}}
        for index, (value, unit) in enumerate(MIXED)
    ]
    assert get_values(read_contents(json.dumps(records))) == {"air": CELSIUS}


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("time,air,humidity,unit", "{time},{value},60,{unit}"),
        ("time,air,Unit,humidity,Unit", "{time},{value},{unit},60,%"),
        ("time,humidity,air,air unit,humidity unit", "{time},60,{value},{unit},%"),
        ("time,sensor,value,unit", "{time},air,{value},{unit}\n{time},humidity,60,%"),
    ],
)
def test_unit_change_leaves_other_signals_unchanged(read_contents, header, template):
    log = read_contents(format_rows(header, template))
    assert get_values(log) == {"air": CELSIUS, "humidity": [60] * 4}
    assert get_units(log) == {"air": "C", "humidity": None}


def test_unit_of_row_without_reading_is_ignored(read_contents):
    readings = [("unavailable", "°C"), ("41", "°F"), ("unknown", ""), ("50", "F")]
    log = read_contents(format_rows("time,air,unit", "{time},{value},{unit}", readings))
    assert (get_values(log), get_units(log)) == ({"air": [41, 50]}, {"air": "F"})


def test_inconvertible_units_give_separate_series(read_contents):
    readings = [("900", "W"), ("950", "W"), ("1.2", "kW")]
    log = read_contents(format_rows("time,power,unit", "{time},{value},{unit}", readings))
    assert get_values(log) == {"power W": [900, 950], "power kW": [1.2]}


def test_bare_number_among_mixed_units_is_reported(read_contents):
    log = read_contents(format_rows("time,air", "{time},{value}{unit}", [*MIXED, ("20", "")]))
    assert get_values(log) == {"air": CELSIUS}
    assert get_skipped(log, "could not be read") == (1, (6,))
