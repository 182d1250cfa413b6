"""Parse the text formats of dates and times of day.

pandas takes one format per column and discards each row's offset, but real logs mix formats (a spreadsheet
drops the time at midnight) and offsets. Cells are therefore grouped by shape, which is their text with every
digit replaced by 0. Each shape is matched once, and its digits are extracted for all its rows at once.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svr_online.arrays import Mask
from svr_online.logs.log import Integers, group_rows_by_code
from svr_online.times import DAY, HOUR

# Month name prefixes in English, German, Dutch, French, Spanish, Italian and Portuguese.
_MONTHS = (
    *("jan|jän|ene|gen", "f[eé][bv]", "m[aä]r|mrt|maa|mrz", "a[pvb]r", "ma[yig]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ao[uû]t|ago", "se[pt]", "o[cktu]t", "nov", "d[eéi][cz]"),
)
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[^\W\d_]*"
_DATE_SEPARATOR = r"(?:[-/.,\s年月년월]|st|nd|rd|th|de\b){1,5}"
_WEEKDAY = r"(?:[^\W\d_]{2,10}\.?,?\s+)??"
_DATE_PREFIX = (
    rf"{_WEEKDAY}(?P<a>0000|00?|{_MONTH_NAME}){_DATE_SEPARATOR}(?P<b>00?|{_MONTH_NAME}){_DATE_SEPARATOR}"
)
_DATE = rf"{_DATE_PREFIX}(?P<c>0000|00?)[.日일]?"
_MERIDIEM = r"[ap]\.?\s?(?:m\.?)?|[上下]午|午[前後]|오[전후]"
_OFFSET = (
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<offset_hour>00?):?(?P<offset_minute>00)?)?"
    r"(?:\s*(?:[a-z]{1,3}[tz]|utc|uhr|uur|h|[(\[].*[)\]]))?"
)
_FRACTION = r"(?:[.,:](?P<tenths>0)0*)?"
_CLOCK = (
    rf"(?:(?P<meridiem_before>{_MERIDIEM})\s*)?(?P<hour>00?)(?:[-:.h](?P<minute>00?)|(?=\s?[ap]m))"
    rf"(?:[-:.](?P<second>00?){_FRACTION})?\s*(?P<meridiem>{_MERIDIEM})?{_OFFSET}"
)
_DATE_TIME_SEPARATOR = r"(?:[-t_,@/\s]|at){1,4}"
_COMPACT_CLOCK = rf"[-t_ ]?(?P<hour>00):?(?P<minute>00):?(?P<second>00)?{_FRACTION}{_OFFSET}"
_PATTERNS = [
    re.compile(rf"[\s']*{pattern}\s*", re.IGNORECASE)
    for pattern in (
        rf"(?=.*(?::|[ap]m)){_CLOCK}",
        rf"{_DATE}(?:{_DATE_TIME_SEPARATOR}{_CLOCK})?",
        rf"{_CLOCK}{_DATE_TIME_SEPARATOR}{_DATE}",
        rf"{_DATE_PREFIX}{_CLOCK}\s+(?P<c>0000)",  # as Unix's date command writes it
        rf"(?P<a>0000)(?P<b>00)(?P<c>00)(?:{_COMPACT_CLOCK})?",
    )
]
_AFTERNOON = re.compile("p|下午|午後|오후", re.IGNORECASE)
_TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
MAX_TIME_LENGTH = 80  # characters, enough for the name of a time zone in brackets

NO_OFFSET = np.iinfo(np.int32).min

type ByteCells = NDArray[np.bytes_]
type PartArray = NDArray[np.int32]


@dataclass
class TimeParts:
    """The components of each cell. Under `ambiguous_order_mask`, `day` and `month` may be swapped."""

    year: PartArray  # 0 where there is no date
    month: PartArray
    day: PartArray
    seconds: PartArray  # since midnight; negative where the cell is not a time
    offset: PartArray  # seconds ahead of UTC, or NO_OFFSET
    ambiguous_order_mask: Mask
    has_short_year: bool = False


@lru_cache(maxsize=4096)
def match_time_parts(cell: str) -> dict[str, str]:
    """Return the named groups of the shape of `cell`; empty if it is neither a date nor a time of day."""
    match = _match_shape(cell.encode().translate(_TO_SHAPE)) if len(cell) <= MAX_TIME_LENGTH else None
    return {part: text for part, text in match.groupdict().items() if text} if match else {}


def parse_time_parts(cells: ByteCells) -> TimeParts:
    """Parse fixed-width `cells`. A cell that fills the width may be truncated, and is invalid."""
    characters = cells.view(np.uint8).reshape(len(cells), cells.itemsize)
    year, month, day, seconds, offset = (
        np.full(len(cells), default, np.int32) for default in (0, 0, 0, -1, NO_OFFSET)
    )
    parts = TimeParts(year, month, day, seconds, offset, np.zeros(len(cells), bool))
    for shape, rows in _group_rows_by_shape(cells).items():
        if len(shape) < cells.itemsize and (match := _match_shape(shape)):
            row_selector = slice(None) if len(rows) == len(cells) else rows  # a slice copies nothing
            _parse_shape(match, characters[row_selector], row_selector, parts)
    return parts


def _group_rows_by_shape(cells: ByteCells) -> dict[bytes, Integers]:
    """Return the row indices for each shape. Only the first cell of a run of equal shapes is hashed."""
    shapes = np.frombuffer(cells.tobytes().translate(_TO_SHAPE), cells.dtype)
    run_starts = np.flatnonzero(np.append(True, shapes[1:] != shapes[:-1]))
    codes, distinct_shapes = pd.factorize(shapes[run_starts].astype(object))
    return dict(
        zip(
            distinct_shapes,
            group_rows_by_code(np.repeat(codes, np.diff(run_starts, append=len(cells)))),
            strict=True,
        )
    )


@lru_cache(maxsize=4096)
def _match_shape(shape: bytes) -> re.Match[str] | None:
    text = shape.decode()
    return next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)


def _parse_shape(
    match: re.Match[str], characters: NDArray[np.uint8], rows: Integers | slice, parts: TimeParts
) -> None:
    """Fill in `parts` for `rows`, whose common shape gave `match`."""
    shape = defaultdict(str, match.groupdict(default=""))
    extract_number = partial(_extract_number, match, characters)

    hour, minute, second = extract_number("hour"), extract_number("minute"), extract_number("second")
    if meridiem := shape["meridiem"] or shape["meridiem_before"]:
        hour = np.where(hour > 12, hour, hour % 12 + 12 * bool(_AFTERNOON.match(meridiem)))
    seconds = hour * HOUR + minute * 60 + second + (extract_number("tenths") >= 5)
    parts.seconds[rows] = np.where((seconds <= DAY) & (minute < 60) & (second <= 60), seconds, -1)
    if shape["utc"] or shape["sign"]:
        offset_seconds = extract_number("offset_hour") * HOUR + extract_number("offset_minute") * 60
        parts.offset[rows] = -offset_seconds if shape["sign"] == "-" else offset_seconds
    if shape["a"]:
        year, month, day = "abc" if shape["a"] == "0000" else "cab" if shape["a"].isalpha() else "cba"
        parts.year[rows], parts.month[rows], parts.day[rows] = (
            extract_number(year),
            extract_number(month),
            extract_number(day),
        )
        parts.ambiguous_order_mask[rows] = is_ambiguous = shape["a"] in ("0", "00") and shape["b"].isdigit()
        if shape[year] != "0000":
            parts.year[rows] += np.where(parts.year[rows] < 69, 2000, 1900)  # as strptime does
            parts.has_short_year |= is_ambiguous


def _extract_number(match: re.Match[str], characters: NDArray[np.uint8], part: str) -> PartArray:
    """Return the group `part` for each row of `characters`: its digits, its month's number, or 0."""
    number = np.zeros(len(characters), np.int32)
    if (text := match.groupdict().get(part) or "").isdigit():
        start = len(match.string[: match.start(part)].encode())
        for index in range(start, start + len(text)):
            number *= 10
            number += characters[:, index] - ord("0")
    elif text:
        number += next(month for month, name in enumerate(_MONTHS, 1) if re.match(name, text, re.IGNORECASE))
    return number
