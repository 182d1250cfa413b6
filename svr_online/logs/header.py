"""Extract column names and units from the rows above a table."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from svr_online.errors import UserError
from svr_online.logs.labels import VALUE_NAME
from svr_online.logs.time_formats import match_time_parts
from svr_online.signals.numbers import parse_temperature_unit, split_unit

TIME_NAME = re.compile(
    r"time|dat[eu]|stamp|epoch|zeit|tijd|fecha|hora|heure|\b(?:tid|aika|klo|ora)\b|时间|日時", re.IGNORECASE
)

_EXTREME = re.compile(r"max|(?<![:(\[])min(?!u[tu])|peak|gust|high|low", re.IGNORECASE)
_EVENT = re.compile(r"(?<![a-z])tm[xn](?![a-z])|sun(rise|set)", re.IGNORECASE)  # Campbell's TMx and TMn
_JSON_LINE = re.compile(r'\[?\{\s*"')
_WORD = re.compile(r"([A-Za-z][\w.-]*)?")

_MAX_HEADER_ROWS = 8  # of names, units and the like


@dataclass(frozen=True)
class Header:
    """The names and units of a table's columns."""

    first_row: int
    names: list[str]  # distinct, and never empty
    units: list[list[str]]  # the nonempty header cells below each name


def read_header(preamble: list[list[str]], body: list[list[str]], time_index: int) -> Header:
    """Build the header of `body` from `preamble`, the rows above it.

    The name row is the one that names the most columns; of those, the one that names `time_index`.
    """
    data_columns = {column for row in body for column, cell in enumerate(row) if cell} - {time_index}
    width = max(map(len, body))
    candidate_rows = [
        index for index, row in enumerate(preamble) if any(row) and not _JSON_LINE.match(row[0])
    ]
    candidate_rows = candidate_rows[-_MAX_HEADER_ROWS:]
    scores = {index: _score_name_row(preamble[index], data_columns, time_index) for index in candidate_rows}
    name_row = max(candidate_rows, key=lambda index: (scores[index], index), default=None)
    if (
        name_row is None
        or 2 * scores[name_row][0] < len(data_columns)
        or (data_columns and not scores[name_row][0])
    ):
        return Header(len(preamble), _clean_names([""] * width), [[]] * width)

    named_width = max(len(preamble[index]) for index in candidate_rows if index >= name_row - 1)
    if 2 * sum(any(row[named_width:]) for row in body) > len(body):
        raise UserError(
            f"its rows have more cells than line {name_row + 1} has names. If numbers have decimal commas, "
            "save it with semicolons or tabs between the cells; otherwise name every column."
        )
    width = max(len(preamble[name_row]), min(width, named_width))
    rows = [(row + [""] * width)[:width] for row in preamble]
    units = [[row[column] for row in rows[name_row + 1 :] if row[column]] for column in range(width)]
    first_row, parts = _select_name_rows(
        rows, name_row, [column for column in data_columns if column < width], time_index
    )
    names = [" ".join(dict.fromkeys(column)) for column in zip(*parts, strict=True)]
    return Header(first_row, _clean_names(names), units)


def _select_name_rows(
    rows: list[list[str]], name_row: int, data_columns: list[int], time_index: int
) -> tuple[int, list[list[str]]]:
    """Return the index of the first name row, and the rows whose cells are joined into names.

    Names span several rows if columns would otherwise have duplicate names, if both rows name the time
    column, or if they are wrapped at one word per row.
    """
    names, upper_names = rows[name_row], rows[name_row - 1] if name_row else [""] * len(rows[name_row])
    duplicate_names = {
        name for name, count in Counter(names[index] for index in data_columns).items() if name and count > 1
    }
    is_wrapped = (
        not upper_names[time_index]
        and sum(map(bool, upper_names)) > 1
        and all(map(_WORD.fullmatch, upper_names + names))
    )
    is_wrapped &= not any(map(VALUE_NAME.fullmatch, names))  # above a long table, the words are group titles
    is_split = (
        duplicate_names or is_wrapped or upper_names[time_index].lower() == names[time_index].lower() != ""
    )
    has_upper_names = any(upper_names[column] for column in data_columns)
    if not (is_split and has_upper_names) or upper_names[0].startswith("#"):
        return name_row, rows[name_row:] if duplicate_names else [names]
    merged_names = list(upper_names)  # a merged cell is saved in its leftmost column
    for column in range(1, len(upper_names)):
        merged_names[column] = upper_names[column] or merged_names[column - 1]
    prefixes = [
        (merged_names if name in duplicate_names else upper_names)[index] for index, name in enumerate(names)
    ]
    return name_row - 1, [prefixes, names]


def is_event_time_name(name: str) -> bool:
    """Return whether a column called `name` holds the time of an event, such as a maximum."""
    return bool(_EVENT.search(name) or (TIME_NAME.search(name) and _EXTREME.search(name)))


def is_extreme_name(name: str) -> bool:
    """Return whether `name` mentions a maximum, a minimum or a gust."""
    return bool(_EXTREME.search(name))


def normalize_whitespace(name: str) -> str:
    """Return `name` on one line, without repeated spaces or control characters."""
    return " ".join(
        "".join(" " if unicodedata.category(character) == "Cc" else character for character in name).split()
    )


def _score_name_row(row: list[str], data_columns: set[int], time_index: int) -> tuple[int, ...]:
    """Return a sort key for how likely `row` is the name row, most significant criterion first."""
    names = [cell for column, cell in enumerate(row) if column in data_columns and cell.strip("-")]
    names = [name for name in names if "b" not in match_time_parts(name)]  # a date is not a name
    return (
        len(names),
        time_index < len(row) and bool(TIME_NAME.search(row[time_index])),
        not row[0].startswith("#"),
        not any(cell == "%" or (len(cell) < 7 and parse_temperature_unit(cell)) for cell in names),
        not any(split_unit(cell)[0] for cell in names),
    )


def _clean_names(names: list[str]) -> list[str]:
    """Return `names` normalized and unique, with `column N` in place of an empty name."""
    names = [normalize_whitespace(name) for name in names]
    return deduplicate_names([name or f"column {number}" for number, name in enumerate(names, 1)])


def deduplicate_names(names: list[str]) -> list[str]:
    """Return `names` with the suffixes (2), (3) and so on added to duplicates."""
    unique_names: dict[str, None] = {}
    duplicate_counts: Counter[str] = Counter()
    for name in names:
        unique_name = name
        while unique_name in unique_names:
            duplicate_counts[name] += 1
            unique_name = f"{name} ({duplicate_counts[name] + 1})"
        unique_names[unique_name] = None
    return list(unique_names)
