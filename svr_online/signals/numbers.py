"""Parsing of numbers and units as sensors and exports write them, for log cells and MQTT payloads."""

import math
import re
import unicodedata
from collections.abc import Iterable

from svr_online.temperature import Unit

_NUMBER = re.compile(
    r"([-+]?(?:[1-9]\d{0,2}(?:[ '’.,]\d{3})+|\d*)(?:[.,]\d+|\.)?(?:e[-+]?\d+)?)(?<=[\d.])"
    r"(?!x|.*\d\d)"  # what follows in 0x1F and 03A279 is no unit
    r" ?((?:[^\W\d_]|[°%*])[^\s,;:-]{0,11}(?: [a-z]{1,2})?)?",
    re.IGNORECASE,
)
# Spreadsheets and accounting software also write a negative number as (0.9), 0.9- or - 0.9.
_NEGATIVE = re.compile(r"^(?:\((\d[\d.,]*)\)|(\d[\d.,]*)-(?= |$)|[-−–] ?(?=[\d.,]))")
_MAX_TEXT_LENGTH = 100  # characters; a longer text is not searched for a number
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# "Temp K1" names a house, and the k in 5k is no kelvin.
_TEMPERATURE_UNIT = re.compile(
    r"(?:[°º˚*] ?|(?<![a-z])deg(?:rees?)?[ _.]?|grad )([CFK])(?![a-z])"
    r"|temp(?:erature?)?[ _]?([CFK])(?![a-z]|[ _.-]?\d)"
    r"|(?:^|[(\[]) ?o?([CF]|(?-i:K)) ?(?:$|[)\]])|(c)elsius|(f)ahrenheit|(k)elvin",
    re.IGNORECASE,
)
_UNITS: dict[str, Unit] = {"c": "C", "f": "F", "k": "K"}


def parse_temperature_unit(*texts: str) -> Unit | None:
    """Return the first temperature unit that occurs in `texts`, which are names or unit labels."""
    for text in texts:
        if match := _TEMPERATURE_UNIT.search(_normalize_text(text)):
            return _UNITS["".join(match.groups("")).lower()]
    return None


def split_unit(text: str) -> tuple[str, str]:
    """Return the number in `text` and the unit after it, or two empty strings if it has no number.

    >>> split_unit("−4,5 ℃"), split_unit("(0.9)"), split_unit("warm")
    (('-4,5', '°C'), ('-0.9', ''), ('', ''))
    """
    match = len(text) <= _MAX_TEXT_LENGTH and _NUMBER.fullmatch(
        _NEGATIVE.sub(r"-\1\2", _normalize_text(text))
    )
    return (match[1], match[2] or "") if match else ("", "")


def detect_decimal_separator(numbers: Iterable[str]) -> str | None:
    """Return the decimal separator of most of `numbers`, or None. 1,234 and 1.234 are ambiguous."""
    votes = {".": 0, ",": 0}
    for number in numbers:
        separator_index = max(number.rfind("."), number.rfind(","))
        if separator_index >= 0 and not _AMBIGUOUS_NUMBER.fullmatch(number):
            separator = number[separator_index]
            votes[separator if number.count(separator) == 1 else get_other_separator(separator)] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def get_other_separator(separator: str) -> str:
    return "," if separator == "." else "."


def parse_float(number: str, separator: str) -> float:
    """Parse a `number` from `split_unit` with the decimal separator `separator`, or return NaN.

    The other separator is treated as a thousands separator only before exactly three digits.
    """
    if separator != "." or not number.replace(".", "", 1).isdigit():
        number = re.sub(rf"[ '’{get_other_separator(separator)}](?=\d{{3}}(?!\d))", "", number).replace(
            ",", "."
        )
    try:
        return float(number)
    except ValueError:
        return math.nan


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text.replace("º", "°")).strip()
