import pytest

from svr_online.errors import UserError
from svr_online.signals.numbers import parse_temperature_unit
from tests.logs.helpers import get_skipped, get_values


def format_column(cells, separator=";", name="x"):
    rows = (f'2026-01-31 12:{minute:02}{separator}"{cell}"\n' for minute, cell in enumerate(cells))
    return f"time{separator}{name}\n" + "".join(rows)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-0.5", "1000"],
        ["1234,5", "-0,5", "1000"],
        ["1,234.5", "-.5", "1,000"],
        ["1.234,5", "−0,5", "1.000"],
        ["1\u00a0234,5", "-0,5", "1\u202f000"],
        ["1'234.5", "-0.5", "+1'000"],
        ["1,2345E+03", "-5,0E-01", "1E3"],
        ["1234.5 W/m²", "-0.5W/m²", " １０００ "],
    ],
)
def test_number_formats_parse_with_any_separator(read_contents, cells, separator):
    assert get_values(read_contents(format_column(cells, separator))) == {"x": [1234.5, -0.5, 1000]}


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("1,234", ","), ("1.234", ";")])
def test_ambiguous_decimal_mark_requires_option(read_contents, cell, separator):
    text = format_column([cell, "987"], separator)
    with pytest.raises(UserError, match=f"{cell}.*--decimal"):
        read_contents(text)
    parsed_values = [
        get_values(read_contents(text, decimal=decimal))["x"][0] for decimal in ("comma", "point")
    ]
    assert parsed_values == ([1.234, 1234] if "," in cell else [1234, 1.234])


def test_decimal_mark_is_inferred_from_other_columns(read_contents):
    assert get_values(read_contents("time;air;lux\n2026-01-31 12:00;21,5;1.234\n")) == {
        "air": [21.5],
        "lux": [1234],
    }
    assert get_values(read_contents("time\tTemp\tRH\n2026-01-31 12:00\t7,870\t99,125\n")) == {
        "Temp": [7.87],
        "RH": [99.125],
    }


def test_state_words_parse_as_zero_one_or_missing(read_contents):
    log = read_contents(format_column(["On", "off ", "n/a", "TRUE", "NULL", "Closed", "--", "WAHR"]))
    assert get_values(log) == {"x": [1, 0, 1, 0, 1]}
    assert get_skipped(log, "without a reading") == (3, (4, 6, 8))


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 20", "inf", "1e999", "1.2 kW", "12:30"])
def test_unreadable_cell_is_reported(read_contents, cell):
    log = read_contents(format_column(["900 W", cell, "950 W"]))
    assert get_values(log) == {"x": [900, 950]}
    assert get_skipped(log, "could not be read") == (1, (3,))


def test_infinite_value_is_reported(read_contents):
    assert get_skipped(read_contents(format_column(["1", "-INF", "2"])), "could not be read") == (1, (3,))


def test_text_cell_in_later_parser_chunk_is_reported(read_contents):
    cells = ["21,5"] * 300_000 + ["Err", "22,5"]
    log = read_contents(
        "time;air\n" + "".join(f"{1769860800 + index};{cell}\n" for index, cell in enumerate(cells))
    )
    assert get_values(log) == {"air": [21.5] * 300_000 + [22.5]}
    assert get_skipped(log, "could not be read") == (1, (300_002,))


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        *((text, "C") for text in ("Air (°C)", "Luft ℃", "T [C]", "Deg C", "temp_c", "T ºC", "Temp *C")),
        *((text, "F") for text in ("Temp, °F (S/N 1)", "degF", "Temperature_Fahrenheit", "tempf", "F")),
        ("Soil (K)", "K"),
        *((text, None) for text in ("Temp", "House F", "Temp front", "Wind (°)", "CO2", "deg from north")),
    ],
)
def test_temperature_unit_is_parsed_from_name(text, unit):
    assert parse_temperature_unit(text) == unit
