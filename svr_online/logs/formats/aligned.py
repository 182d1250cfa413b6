"""Space-aligned columns, where only the position of a cell determines its column."""

import re
from itertools import zip_longest

from svr_online.logs.formats.delimited_text import DelimitedText
from svr_online.logs.layout import get_head_lines
from svr_online.logs.time_columns import is_time

_WORD = re.compile(r"\S+")
_PHRASE = re.compile(r"\S+(?: \S+)*")  # two spaces end it
_OTHER_SEPARATOR = re.compile(r'[\t;|"]|,(?!\d)|(?<!\d),')

type Span = tuple[int, int]


def quote_aligned_cells(text: DelimitedText) -> DelimitedText:
    """Quote the cells of each line of `text` that has a blank column or several words in one column."""
    head = get_head_lines(text.content)
    dated_mask = [any(map(is_time, line.split()[:3])) for line in head]
    rows = [line for line, is_dated in zip(head, dated_mask, strict=True) if is_dated]
    if not (columns := _find_columns(rows)):
        return text
    first_row = dated_mask.index(True)
    lines = [
        _quote_cells(line, columns) if row_index < first_row or len(line.split()) != len(columns) else line
        for row_index, line in enumerate(text.content.split("\n"))
    ]
    return text._replace(content="\n".join(lines))


def _find_columns(rows: list[str]) -> list[Span]:
    """Return the character spans that `rows` occupy, or an empty list if a span holds two words."""
    rows = rows[len(rows) // 10 :]  # titles may hold dates too
    if not any("  " in row for row in rows) or any(map(_OTHER_SEPARATOR.search, rows)):
        return []
    occupancy = "".join(
        " " if set(characters) == {" "} else "x" for characters in zip_longest(*rows, fillvalue=" ")
    )
    columns = [word.span() for word in _WORD.finditer(occupancy)]
    is_aligned = all(len(_WORD.findall(row, *column)) <= 1 for row in rows for column in columns)
    return columns if is_aligned else []


def _quote_cells(line: str, columns: list[Span]) -> str:
    """Return `line` with one quoted cell for each of `columns`, or unchanged if it is not aligned."""
    phrases = list(_PHRASE.finditer(line))
    cells: list[list[str]] = [[] for _ in columns]
    for phrase in phrases:
        is_one_cell = sum(_compute_overlap(phrase, column) > 0 for column in columns) <= 1
        words = [phrase] if is_one_cell else list(_WORD.finditer(line, *phrase.span()))
        column_indices = [
            max(range(len(columns)), key=lambda index: _compute_overlap(word, columns[index]))
            for word in words
        ]
        if cells[column_indices[0]]:
            return line
        for column_index, word in zip(column_indices, words, strict=True):
            cells[column_index].append(word[0].replace('"', '""'))
    return " ".join(f'"{" ".join(cell)}"' for cell in cells) if "  " in line and phrases else line


def _compute_overlap(word: re.Match[str], column: Span) -> int:
    """Return the number of characters common to `word` and `column`, or minus their distance."""
    return min(word.end(), column[1]) - max(word.start(), column[0])
