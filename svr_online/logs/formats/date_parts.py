"""Join dates whose year, month and day are in separate columns."""

import csv
import io
import re
from itertools import chain

from svr_online.errors import UserError
from svr_online.logs.formats.delimited_text import DelimitedText, format_rows
from svr_online.logs.labels import compile_name_pattern
from svr_online.logs.layout import SEPARATORS, get_head_lines, split_lines
from svr_online.logs.time_columns import Rows, is_date

# MM is the month, and after that the minute.
_PART_NAMES = [
    compile_name_pattern(rf"(?:{pattern})(?: ?\(.*)?")
    for pattern in (
        "year|yr|yy|yyyy|jahr|jaar|ann[ée]e|año|anno?",
        "month|mon?|mm|monat|maand|mois|mes|mese",
        "day|dy|dd|tag|dag|jour|d[ií]a|giorno",
        "hour|hr|hh|stunde|uur|heure|hora|ora",
        "minute|min|mi|mm|mn|minuut|minuto",
        "second|sec|ss|sekunde|seconde|segundo",
    )
]
# Cells between bars: an id or none, the date with the year first or last, and the time of day.
_UNNAMED_PARTS = re.compile(
    r"(?P<id>[^|]*\|)??(?:(?:19|20)\d\d(?:\|[0-3]?\d){2}|(?:[0-3]?\d\|){2}(?:19|20)\d\d)"
    r"\|[0-2]?\d\|[0-5]?\d(?P<second>\|[0-5]?\d(?=\|[^|]))?(?:\||$)"
)
_PART_PREFIXES = ("", "-", "-", " ", ":", ":")  # the separator before each part


def join_date_parts(text: DelimitedText) -> DelimitedText:
    """Return `text` with its date parts, and any hour, minute and second, joined in one column."""
    head = get_head_lines(text.content)
    for separator in SEPARATORS:
        rows = [row for row in split_lines(head, separator) if any(row)]
        columns = _find_named_parts(rows) or _find_unnamed_parts(rows)
        if columns and not any(map(is_date, chain(*rows[-2:]))):
            reader = csv.reader(io.StringIO(text.content), delimiter=separator, skipinitialspace=True)
            try:
                return format_rows(
                    text.source, (_join_row(row, columns) for row in reader), text.first_line, separator
                )
            except csv.Error as error:
                raise UserError(f"{text.source}: {error}. Look for an unclosed quote.") from error
    return text


def _find_named_parts(rows: Rows) -> list[int]:
    """Return the indices of the columns named year, month, day and so on, or an empty list."""
    for row in rows:
        columns: list[int] = []
        for pattern in _PART_NAMES:
            matches = (
                index for index, cell in enumerate(row) if index not in columns and pattern.fullmatch(cell)
            )
            if (column := next(matches, None)) is None or (len(columns) > 3 and column != columns[-1] + 1):
                break  # a column "Min" away from the hour holds a minimum
            columns.append(column)
        if len(columns) >= 3:
            return columns if len(columns) > 4 else columns[:3]  # `read_times` handles an hour column
    return []


def _find_unnamed_parts(rows: Rows) -> list[int]:
    """Return five column indices, and a sixth if it is a valid second in every row and not the last."""
    matches = [match for row in rows if len(row) > 5 and (match := _UNNAMED_PARTS.match("|".join(row[:8])))]
    if 2 * len(matches) <= len(rows):
        return []
    first_index = 1 if matches[-1]["id"] else 0
    return list(range(first_index, first_index + (6 if all(match["second"] for match in matches) else 5)))


def _join_row(row: list[str], columns: list[int]) -> list[str]:
    if len(row) > max(columns) and row[columns[0]]:
        parts = (row[column].strip().removesuffix(".0").zfill(2) for column in columns)
        time = "".join(prefix + part for prefix, part in zip(_PART_PREFIXES, parts, strict=False))
        row[columns[0]] = f"20{time}" if re.match(r"\d\d-(?!\d+-\d{4})", time) else time
    return [cell for column, cell in enumerate(row) if column not in columns[1:]]
