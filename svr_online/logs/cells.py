"""Parse cells as numbers, with decimal commas, thousands separators, units and state words."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svr_online.arrays import Mask
from svr_online.errors import UserError
from svr_online.logs.log import Floats, Integers
from svr_online.signals.numbers import (
    detect_decimal_separator,
    get_other_separator,
    parse_float,
    parse_temperature_unit,
    split_unit,
)
from svr_online.signals.words import parse_keyword
from svr_online.temperature import to_celsius

Decimal = Literal["point", "comma"]
DECIMAL_MARKS: dict[Decimal, str] = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class ParsedColumn:
    """A column parsed as numbers."""

    values: Floats  # NaN where there is no reading
    unreadable_mask: Mask  # nonempty cells that are neither a number nor a state word
    unit: str = ""
    is_text: bool = False
    is_converted: bool = False  # the cells mix units of temperature, and `values` are in °C

    def take(self, rows: Integers | slice) -> ParsedColumn:
        return replace(self, values=self.values[rows], unreadable_mask=self.unreadable_mask[rows])


def unify_temperatures(numbers: ParsedColumn, units: NDArray[np.object_]) -> ParsedColumn:
    """Convert `numbers` to °C if `units`, which holds "C", "F", "K" or "" for each value, are mixed."""
    distinct_units = set(units) - {""}
    if len(distinct_units) == 1 or numbers.unit:  # a unit in the cells takes precedence
        return replace(numbers, unit=numbers.unit or distinct_units.pop())
    values = numbers.values.copy()
    for unit in distinct_units:
        values[units == unit] = [to_celsius(value, unit) for value in values[units == unit].tolist()]
    return replace(numbers, values=values, unit="C", is_converted=True)


@dataclass(frozen=True)
class NumberParser:
    """Parses the columns of one table. A column's own cells determine its decimal mark where they can."""

    decimal_mark: str | None  # from the user, or from the rest of the table
    default_mark: str  # the conventional mark for the table's separator

    def parse(self, column: pd.Series[float] | pd.Series[str]) -> ParsedColumn:
        """Parse `column`. Raise `UserError` if its decimal mark is ambiguous."""
        if column.dtype.kind in "fiub":
            values = np.asarray(column, np.float64)
            infinite_mask = np.isinf(values)
            return ParsedColumn(
                np.where(infinite_mask, np.nan, values) if infinite_mask.any() else values, infinite_mask
            )

        # Each distinct cell is parsed once. pandas has already converted the chunks that held no text.
        codes, distinct_cells = pd.factorize(column)
        cells = np.asarray(distinct_cells, object)
        counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
        string_mask = np.array([isinstance(cell, str) for cell in cells], bool)
        values = np.where(string_mask, np.nan, cells).astype(np.float64)
        word_mask = np.array(
            [isinstance(cell, str) and parse_keyword(cell) is not None for cell in cells], bool
        )
        values[word_mask] = [parse_keyword(cell) for cell in cells[word_mask]]
        number_mask = string_mask & ~word_mask
        parsed = self._parse_strings(cells[number_mask].tolist(), counts[number_mask].tolist())
        values[number_mask] = parsed.values
        if parsed.is_converted:  # a bare number could be in either unit
            values[~string_mask] = np.nan

        finite_mask = np.isfinite(values)
        unreadable_mask = ~finite_mask & ~word_mask
        # The column is text if unreadable cells are the majority of both its distinct cells and its rows.
        is_text = (
            unreadable_mask.any()
            and unreadable_mask.sum() >= finite_mask.sum()
            and counts[unreadable_mask].sum() > counts[finite_mask & ~word_mask].sum()
        )
        values[unreadable_mask] = np.nan
        values, unreadable_mask = np.append(values, np.nan)[codes], np.append(unreadable_mask, False)[codes]
        return replace(parsed, values=values, unreadable_mask=unreadable_mask, is_text=bool(is_text))

    def _parse_strings(self, cells: list[str], counts: list[int]) -> ParsedColumn:
        """Parse the distinct `cells`, where `counts` holds the number of rows with each."""
        parts = [split_unit(cell) for cell in cells]
        unit_counts: Counter[str] = Counter()
        for (_, unit), count in zip(parts, counts, strict=True):
            unit_counts[unit] += count
        dominant_unit = max(filter(None, unit_counts), key=unit_counts.__getitem__, default="")
        temperature_units = {unit: scale for unit in unit_counts if (scale := parse_temperature_unit(unit))}
        # 1.2 kW among watts must not become 1.2 W.
        accepted_units = set(temperature_units) if dominant_unit in temperature_units else {dominant_unit}
        is_mixed = dominant_unit in temperature_units and len(set(temperature_units.values())) > 1
        numbers = [
            number if unit in accepted_units or not (unit or is_mixed) else "" for number, unit in parts
        ]
        mark = self._choose_decimal_mark(numbers)
        values = np.array([parse_float(number, mark) for number in numbers], np.float64)
        if not is_mixed:
            return ParsedColumn(values, np.isnan(values), dominant_unit)
        cell_units = np.array([temperature_units.get(unit, "") for _, unit in parts], object)
        return unify_temperatures(ParsedColumn(values, np.isnan(values)), cell_units)

    def _choose_decimal_mark(self, numbers: list[str]) -> str:
        """Return the decimal mark that `numbers` prove, else `decimal_mark`, else `default_mark` if safe."""
        if mark := detect_decimal_separator(numbers) or self.decimal_mark:
            return mark
        if ambiguous_number := next(
            (number for number in numbers if get_other_separator(self.default_mark) in number), None
        ):
            raise UserError(
                f"in numbers such as {ambiguous_number!r}, the mark could set off decimals or thousands. "
                "Name the decimal mark with --decimal comma or --decimal point."
            )
        return self.default_mark
