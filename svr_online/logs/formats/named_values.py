"""Parse lines of key-value pairs, such as `2026-05-06 19:45 porch air=21.4 C damp: 60 %`.

Lines are grouped by shape, as times are, so that each shape is tokenized only once.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from svr_online.errors import UserError
from svr_online.logs import size_limits
from svr_online.logs.formats.delimited_text import DelimitedText, format_records
from svr_online.logs.header import deduplicate_names
from svr_online.logs.layout import EXPORT_ADVICE, get_head_lines
from svr_online.logs.time_formats import match_time_parts

_TO_SHAPE = str.maketrans("123456789", "0" * 9)
_MAX_LINE_LENGTH = 1000
_TOKEN = re.compile(r'[^\s,;|=\[\]"]+')
_MAX_TIME_TOKENS = 7  # as in "Sat Mar 14 3:09:00 PM UTC 2026"
# Other words after a time, such as "east", could pass for time zones, but they name sensors.
_TIME_END = re.compile(r"(0Z?|\b(?:[AaPp][Mm]|UTC|GMT|BST|[CE]ES?T|[ECMP][SD]T)):?$")
_EPOCH = re.compile(r"0{10}(?:000){0,3}(?:\.0+)?")
_SECOND_TIME = re.compile(r"(?:[A-Z][a-z]{2} +00? )?00:00:00(?:\.0+)?")  # as a system log adds it
# In Date=2026-05-06 Time=19:45, this stands between the two halves of the time.
_CLOCK_NAME = re.compile(r"(?<=\d)[ ,;]+time *[=:] *(?=\d\d?:)", re.IGNORECASE)
_WORD = r"[^\W\d][\w.()°%/-]*+"
_UNIT = r"(?:[°%*℃℉][CF]?|[CFK]|hPa|ppm|lux|lx|V|W)(?!\w| *[=:])"
_PAIR = re.compile(
    rf'(?<![\w.])(?P<name>{_WORD}(?="? *=)|{_WORD}(?: {_WORD}| 0+){{0,3}}(?="? *:))"? *[=:] *"?'
    rf"(?P<value>(?>[-+−]?0+(?:[.,]0+)?(?:e[-+]?0+)?)(?: ?{_UNIT})?(?![\w.:])"
    r'|[^\s,;|"&}=]+)'
)
# "node 2" is a name, and so is the id of a 1-Wire probe.
_BARE_NUMBER = re.compile(r"(?<![^\W\d] )(?<![\w./-])(?!00-[0a-f]{8})[-+]?0|(?<!\w)0+\.0")
_WORDS = re.compile(r"\w(?:[\w ./-]*\w)?")
_MIN_LINE_FRACTION = 0.25  # of the lines; a program's other messages may stand between its readings
_MAX_LABELS = 200


class _Fields(NamedTuple):
    """The positions of the parts of a line."""

    time: slice
    names: list[slice]
    values: list[slice]
    label: list[slice]  # the other words, which may identify the sensor


def has_named_values(text: DelimitedText) -> bool:
    lines = (_CLOCK_NAME.sub(" ", line) for line in get_head_lines(text.content) if line.strip())
    shapes = [line.translate(_TO_SHAPE) for line in lines]
    return sum(bool(_find_fields(shape)) for shape in shapes) > _MIN_LINE_FRACTION * len(shapes)


def read_named_values(text: DelimitedText) -> DelimitedText:
    size_limits.MAX_NAMED_LINES.check(text.content.count("\n"), text.source)
    records = [
        _parse_record(line) for line in _CLOCK_NAME.sub(" ", text.content.replace("\0", "")).split("\n")
    ]
    if len({record.get("sensor name") for record in records}) > min(_MAX_LABELS, 20 + len(records) / 4):
        raise UserError(
            f"{text.source}: the words beside its values differ from line to line, so its sensors cannot be "
            f"told apart. {EXPORT_ADVICE}"
        )
    return format_records(text.source, records)


def _parse_record(line: str) -> dict[str, object]:
    if not (fields := _find_fields(line.translate(_TO_SHAPE))):
        return {"time": "none"} if line.strip() else {}
    record: dict[str, object] = {"time": line[fields.time]}
    if fields.label:
        record["sensor name"] = " ".join(line[word] for word in fields.label)
    names = deduplicate_names([*record, *(line[name] for name in fields.names)])[len(record) :]
    return record | {name: line[value] for name, value in zip(names, fields.values, strict=True)}


@lru_cache(maxsize=4096)
def _find_fields(shape: str) -> _Fields | None:
    """Locate the fields of `shape`; None unless it has a time, a named number and no unnamed number."""
    if len(shape) > _MAX_LINE_LENGTH or not _PAIR.search(shape) or not (time := _find_time(shape)):
        return None
    # Parsed spans are masked rather than removed, to preserve the positions of the remainder.
    prefix = re.sub(r'(?:\w+"? *[=:] *"?)?$', _mask_match, shape[: time.start], count=1)
    remainder = _SECOND_TIME.sub(_mask_match, prefix.ljust(time.stop, "|") + shape[time.stop :])
    pairs, remainder = list(_PAIR.finditer(remainder)), _PAIR.sub(_mask_match, remainder)
    if not any("0" in pair["value"] for pair in pairs) or _BARE_NUMBER.search(remainder):
        return None
    names, values = ([slice(*pair.span(part)) for pair in pairs] for part in ("name", "value"))
    return _Fields(time, names, values, [slice(*word.span()) for word in _WORDS.finditer(remainder)])


def _find_time(shape: str) -> slice | None:
    """Return the span of the first epoch or date in `shape`, including the tokens of its time and zone."""
    tokens = list(_TOKEN.finditer(shape))
    for index, first_token in enumerate(tokens):
        for last_token in reversed(tokens[index : index + _MAX_TIME_TOKENS]):
            if end := _TIME_END.search(shape, last_token.start(), last_token.end()):
                span = slice(first_token.start(), end.end(1))
                if _EPOCH.fullmatch(shape[span]) or _is_date_and_time(shape[span]):
                    return span
    return None


def _is_date_and_time(shape: str) -> bool:
    """Return whether `shape` is a date with a time. Only English weekdays may precede it, not a label."""
    parts = match_time_parts(shape)
    starts = ("0", parts.get("a", "0"), "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    return {"a", "hour"} <= parts.keys() and shape.startswith(starts)


def _mask_match(match: re.Match[str]) -> str:
    return "|" * len(match[0])
