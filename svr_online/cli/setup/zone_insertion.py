"""Inserting a zone into a configuration's text, which otherwise stays as it is."""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml.reader import Reader

from svr_online.config.document import Document
from svr_online.errors import UserError

INDENT = 2
_TRAILING_COMMENTS = re.compile(r"(?:^(?:#.*|[ \r]*)\n)*(?:^#.*)?\Z", re.MULTILINE)


class _Node(NamedTuple):
    """A node as it is written. `yaml.compose` would give an alias the position of its anchor."""

    first_event: Any
    last_event: Any
    children: list[_Node]


def insert_zone(content: bytes, name: str, zone: dict[str, Any]) -> bytes:
    """Return the valid configuration `content` with `zone` as its last zone, in its encoding and style.

    >>> print(insert_zone(b"zones:\\n  a: {}  # first\\n# The end\\n", "b", {"limits": {"low": 2}}).decode())
    zones:
      a: {}  # first
    <BLANKLINE>
      b:
        limits: {low: 2}
    # The end
    <BLANKLINE>
    """
    encoding = Reader(content).encoding
    text = content.decode(encoding)
    newline = next((newline for newline in ("\r\n", "\r") if newline in text), "\n")
    start, end, insertion = _plan_edit(re.sub("\r(?!\n)", "\n", text), name, zone)
    new_content = (text[:start] + insertion.replace("\n", newline) + text[end:]).encode(encoding)
    if not _has_only_gained_zone(content, new_content, name, zone):
        raise UserError(
            "The zone cannot be added to a file with this layout, so nothing was changed. "
            f"Add it under `zones` yourself:\n{_format_block({name: zone}, INDENT)}"
        )
    return new_content


def _plan_edit(text: str, name: str, zone: dict[str, Any]) -> tuple[int, int, str]:
    """Return the start and the end of the range of `text` to replace, and its replacement."""
    events = yaml.parse(text, yaml.SafeLoader)
    root = next((_read_node(event, events) for event in events if isinstance(event, yaml.NodeEvent)), None)
    if not root or not isinstance(root.first_event, yaml.MappingStartEvent):
        return len(text), len(text), "\n" + _format_block({"zones": {name: zone}}, 0)
    keys, values = root.children[::2], root.children[1::2]
    key_names = [getattr(key.first_event, "value", None) for key in keys]
    if "zones" not in key_names:
        return _plan_append(text, root, {"zones": {name: zone}})
    key, zones = keys[key_names.index("zones")], values[key_names.index("zones")]
    if isinstance(zones.first_event, yaml.MappingStartEvent):
        return _plan_append(text, zones, {name: zone})
    # `zones` is empty or null, and a flow mapping can stand wherever a scalar can.
    start = zones.first_event.start_mark.index
    if start < zones.last_event.end_mark.index or root.first_event.flow_style:
        return start, zones.last_event.end_mark.index, " " + json.dumps({name: zone}, ensure_ascii=False)
    line_end = start + len(re.split(r"\r?\n", text[start:], maxsplit=1)[0])
    block = _format_block({name: zone}, key.first_event.start_mark.column + INDENT)
    return line_end, line_end, "\n" + block.removesuffix("\n")


def _plan_append(text: str, mapping: _Node, entry: dict[str, Any]) -> tuple[int, int, str]:
    if mapping.first_event.flow_style:
        last_event = mapping.children[-1].last_event if mapping.children else mapping.first_event
        index = last_event.end_mark.index
        return index, index, ", " * bool(mapping.children) + json.dumps(entry, ensure_ascii=False)[1:-1]
    # A block mapping ends at the next token. Unindented comments before that belong to what follows.
    index = mapping.last_event.start_mark.index
    if index < len(text):
        index = text.rfind("\n", 0, index) + 1
    if comments := _TRAILING_COMMENTS.search(text, 0, index):
        index = comments.start()
    block = _format_block(entry, mapping.children[0].first_event.start_mark.column)
    return index, index, ("\n" if text[index - 1] == "\n" else "\n\n") + block


def _read_node(first_event: yaml.Event, events: Iterator[yaml.Event]) -> _Node:
    children: list[_Node] = []
    last_event = first_event
    if isinstance(first_event, yaml.CollectionStartEvent):
        while not isinstance(last_event := next(events), yaml.CollectionEndEvent):
            children.append(_read_node(last_event, events))
    return _Node(first_event, last_event, children)


def _format_block(entry: dict[str, Any], indent: int) -> str:
    text = yaml.safe_dump(entry, sort_keys=False, default_flow_style=None, allow_unicode=True, width=math.inf)
    return textwrap.indent(text, " " * indent)


def _has_only_gained_zone(content: bytes, new_content: bytes, name: str, zone: dict[str, Any]) -> bool:
    old_data: Any = Document(content, ()).data or {}
    new_entry: Any = Document(_format_block({name: zone}, 0).encode(), ()).data
    expected_data: object = old_data | {"zones": (old_data.get("zones") or {}) | new_entry}
    try:
        return Document(new_content, ()).data == expected_data
    except yaml.YAMLError:
        return False
