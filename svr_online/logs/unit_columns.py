"""Columns that state the unit of each row, which may change within a series."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from svr_online.arrays import Mask
from svr_online.logs.cells import ParsedColumn, unify_temperatures
from svr_online.logs.header import normalize_whitespace
from svr_online.logs.labels import UNIT_NAME, VALUE_NAME
from svr_online.logs.log import fold_name
from svr_online.signals.numbers import parse_temperature_unit

_SUFFIXED_UNIT = re.compile(r"(?P<signal>.+?)[\W_]+(?:units?|uom)|units? \(\d+\)", re.IGNORECASE)
_OTHER_QUANTITY = re.compile(
    r"hum|\brh\b|%|feucht|vocht|batt|volt|pres|lux|light|co2|wind|rain|rssi|snr|heater|vent", re.IGNORECASE
)


class Quantity(NamedTuple):
    """The rows of a series whose units convert into each other."""

    label: str  # empty unless the series has several quantities
    row_mask: Mask
    numbers: ParsedColumn  # of all rows of the series


def find_unit_columns(numbers: dict[str, ParsedColumn]) -> list[str]:
    """Return the names of the unit columns: `unit`, or text under a name such as `temp_unit`."""
    return [
        name
        for name, column in numbers.items()
        if UNIT_NAME.fullmatch(name) or (column.is_text and _SUFFIXED_UNIT.fullmatch(name))
    ]


def assign_unit_columns(columns: list[str], unit_names: list[str], signal_names: list[str]) -> dict[str, str]:
    """Map signal columns to their unit columns. `columns` lists all names in table order."""
    assignments: dict[str, str] = {}
    for unit_name in unit_names:
        match = _SUFFIXED_UNIT.fullmatch(unit_name)
        prefix = fold_name(match["signal"]) if match and match["signal"] else None
        previous_name = columns[columns.index(unit_name) - 1]
        candidates = (
            [name for name in signal_names if prefix and fold_name(name).startswith(prefix)],
            [previous_name] if len(unit_names) > 1 and previous_name in signal_names else [],
            [name for name in signal_names if VALUE_NAME.fullmatch(name) or len(signal_names) == 1],
            [name for name in signal_names if not _OTHER_QUANTITY.search(name)],
        )
        assignments = dict.fromkeys(next(filter(None, candidates), []), unit_name) | assignments
    return assignments


def split_quantities(numbers: ParsedColumn, unit_cells: pd.Series[str] | None) -> Iterator[Quantity]:
    """Split one series, in time order, by quantity. Mixed units of temperature are converted to °C.

    An empty cell in `unit_cells` repeats the previous unit.
    """
    valid_mask = ~np.isnan(numbers.values)
    if unit_cells is None or unit_cells[valid_mask].isna().all():
        yield Quantity("", valid_mask, numbers)
        return
    codes, cells = pd.factorize(unit_cells.where(valid_mask).ffill().bfill())
    units = np.array(
        [parse_temperature_unit(str(cell)) or normalize_whitespace(str(cell)) for cell in cells], object
    )
    labels = np.array(["" if parse_temperature_unit(unit) else unit for unit in units], object)
    for label in dict.fromkeys(labels):
        row_mask = valid_mask & (labels == label)[codes]
        row_units = np.where(row_mask, units[codes], "")
        converted = numbers if label else unify_temperatures(numbers, row_units)
        yield Quantity(label if len(set(labels)) > 1 else "", row_mask, converted)
