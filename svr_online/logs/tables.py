"""Parse delimited text into tables of cells, keeping the line number of each row."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from svr_online.arrays import Mask
from svr_online.errors import UserError
from svr_online.logs import size_limits
from svr_online.logs.cells import NumberParser
from svr_online.logs.layout import Layout, NoTableError, find_layout, split_lines
from svr_online.logs.log import Diagnostics, Integers
from svr_online.logs.time_columns import is_date
from svr_online.logs.time_formats import ByteCells
from svr_online.signals.words import MISSING_WORDS

_BLOCK_SIZE = 1 << 18  # characters that pandas requests per read
_TIME_PADDING_BYTES = 17  # for a fraction and an offset, which later rows may add to their times
# pandas reads a column with gaps as numbers only if it knows the words for them.
_NA_VALUES = ["NaN", *(case(word) for word in MISSING_WORDS for case in (str.lower, str.upper, str.title))]


@dataclass(frozen=True)
class Table:
    """A table's cells, with the line number of each row."""

    layout: Layout
    time_cells: dict[int, ByteCells]  # dates and times of day, by position
    cells: pd.DataFrame  # the other columns by position, plus one for cells beyond the header
    lines: Integers
    number_parser: NumberParser

    def get_nonempty_mask(self, rows: Integers, columns: range) -> Mask:
        """Return a mask of `rows` that have a nonempty cell in `columns`."""
        time_masks = [self.time_cells[index][rows] != b"" for index in columns if index in self.time_cells]
        cell_mask = self.cells.take(rows).filter(items=list(columns)).notna().to_numpy(bool)
        return np.asarray(np.column_stack([*time_masks, cell_mask]).any(axis=1))


def read_tables(
    text: str, first_line: int, decimal_mark: str | None, diagnostics: Diagnostics
) -> Iterator[Table]:
    """Yield the tables in `text`. There are several if the header changes, as in InfluxDB's exports."""
    layout, lines = find_layout(text), np.arange(text.count("\n") + 1) + first_line
    sections = _split_sections(text, layout)
    if len(sections) == 1:
        yield _read_table(text, lines, layout, decimal_mark, diagnostics)
        return
    for parts in sections:
        section = "\n".join(part for _, part in parts)
        section_lines = np.concatenate([lines[row : row + part.count("\n") + 1] for row, part in parts])
        try:
            yield _read_table(section, section_lines, find_layout(section), decimal_mark, diagnostics)
        except NoTableError:
            nonempty_mask = [bool(line.strip()) for line in section.split("\n")]
            diagnostics.record_skipped_lines(section_lines[nonempty_mask], "without a readable time")


def _split_sections(text: str, layout: Layout) -> list[list[tuple[int, str]]]:
    """Split `text` at each line with the time column's name; group the (first row, text) parts by header."""
    name = re.escape(layout.header.names[layout.times[0].index])
    cell_character = f'[^{layout.separator}\n" ]'
    body_offset = _find_row_offset(text, layout.first_row)
    header = next((line for line in text[:body_offset].split("\n")[::-1] if re.search(name, line)), "")
    starts, headers, end = [0], [header], body_offset
    name_pattern = re.compile(f"{name}(?<!{cell_character}{name})(?!{cell_character})")
    for match in name_pattern.finditer(text, body_offset):
        if match.start() < end:
            continue
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end()) % (len(text) + 1)
        line = text[start:end]
        if line != headers[-1] and not any(map(is_date, chain(*split_lines([line], layout.separator)))):
            starts.append(start)
            headers.append(line)
    if len(starts) == 1:
        return [[(0, text)]]
    size_limits.MAX_TABLES.check(len(set(headers)), "it")
    sections: dict[str, list[tuple[int, str]]] = {}
    row = 0
    for header, start, stop in zip(headers, starts, [*starts[1:], len(text) + 1], strict=True):
        sections.setdefault(header, []).append((row, text[start : stop - 1]))
        row += text.count("\n", start, stop)
    return list(sections.values())


def _find_row_offset(text: str, row: int) -> int:
    """Return the character offset in `text` of the line with index `row`."""
    start = 0
    for _ in range(row):
        start = text.index("\n", start) + 1
    return start


class _BodyStream(io.StringIO):
    """A stream of `line` followed by `text[start:]`, which may be large and is therefore not copied."""

    def __init__(self, line: str, text: str, start: int) -> None:
        super().__init__(line)
        self._blocks = (
            text[offset : offset + _BLOCK_SIZE] for offset in range(start, len(text), _BLOCK_SIZE)
        )

    def read(self, size: int | None = -1) -> str:
        blocks = (block.replace("\0", "") for block in self._blocks)  # a power cut leaves NULs in a file
        return super().read(size) or next(filter(None, blocks), "")


def _read_table(
    text: str, lines: Integers, layout: Layout, decimal_mark: str | None, diagnostics: Diagnostics
) -> Table:
    width = len(layout.header.names) + 1
    size_limits.MAX_CELLS.check(len(lines) * (width - 1), "it")
    diagnostics.record_skipped_lines(lines[layout.title_rows], "above the table", "line")
    number_parser = NumberParser(decimal_mark or layout.decimal_mark, "," if layout.separator == ";" else ".")
    # Times are read as bytes, which is quicker than making a string of each.
    time_types = {
        index: f"S{max_width + _TIME_PADDING_BYTES}" for index, max_width in layout.time_widths.items()
    }

    header_line = layout.separator.join(map(str, range(width)))
    stream = _BodyStream(f"{header_line}\n", text, _find_row_offset(text, layout.first_row))
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                stream,
                sep=layout.separator,
                decimal=number_parser.decimal_mark or number_parser.default_mark,
                usecols=range(width),
                index_col=False,
                dtype={str(index): dtype for index, dtype in time_types.items()},
                na_values={str(column): _NA_VALUES for column in range(width) if column not in time_types},
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
    except pd.errors.ParserError as error:
        raise UserError(f"its cells cannot be told apart ({error}). Look for an unclosed quote.") from error
    times = {index: np.ascontiguousarray(cells.pop(str(index)), dtype) for index, dtype in time_types.items()}
    cells.columns = cells.columns.astype(int)
    for index, column in cells.items():
        if column.dtype.kind == "O":  # as categories, text is quick to group and to read
            codes, distinct_cells = pd.factorize(column.to_numpy(object))
            cells[index] = pd.Categorical.from_codes(codes, pd.Index(distinct_cells, dtype=object))
    return Table(layout, times, cells, lines[layout.first_row :][: len(cells)], number_parser)
