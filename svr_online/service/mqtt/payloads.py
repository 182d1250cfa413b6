"""Decoding a payload, which is a bare value, JSON or a form. Numbers are kept as the text that was sent."""

import json
import re
from itertools import accumulate
from urllib.parse import parse_qsl

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_NESTING_DEPTH = 32

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])", re.DOTALL)
_LOOSE_VALUE = re.compile(
    rf'({_STRING}|\b(?:true|false|null)\b)|([^\s"\\{{}}\[\],:]+|(?<=:)(?= *[,}}]))', re.DOTALL
)
_FORM = re.compile(r"[^\s=&]{1,100}=")
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


class PayloadError(Exception):
    """A message with no reading; `reason` is a metric label. The payload may be secret, and is omitted."""

    def __init__(self, reason: str, error_message: str) -> None:
        super().__init__(error_message)
        self.reason = reason


def decode_payload(payload: bytes) -> object:
    """Return `payload` as text, or as nested dicts and lists.

    >>> decode_payload(b'{"t": nan, "h": 60}'), decode_payload(b"tempinf=70.5&a=b%3Ac")
    ({'t': 'nan', 'h': '60'}, {'tempinf': '70.5', 'a': 'b:c'})
    >>> decode_payload(b" ON ")
    'ON'
    """
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise PayloadError("too_large", f"the payload is over the limit of {MAX_PAYLOAD_BYTES // 1024} KiB")
    text = payload.decode("utf-8-sig", "replace").strip(" \t\r\n\0")
    if text.startswith(("{", "[", '"')):
        return _decode_json(text)
    return dict(parse_qsl(text, keep_blank_values=True)) if _FORM.match(text) else text


def _decode_json(text: str) -> object:
    if text.count("{") + text.count("[") > MAX_NESTING_DEPTH:
        depths = accumulate(len(opening) - len(closing) for opening, closing in _BRACKET.findall(text))
        if max(depths) > MAX_NESTING_DEPTH:
            raise PayloadError("too_deep", f"the payload is nested more than {MAX_NESTING_DEPTH} deep")
    try:
        return _JSON.decode(text)
    except ValueError:
        pass
    try:
        # Firmware prints a failed reading as a bare word, or as nothing. The other fields remain valid.
        return _JSON.decode(_LOOSE_VALUE.sub(lambda match: match[1] or f'"{match[2]}"', text))
    except ValueError:
        raise PayloadError("unreadable", "the payload is not valid JSON") from None
