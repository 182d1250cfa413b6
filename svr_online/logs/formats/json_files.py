"""Extract the tables from JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from svr_online.errors import UserError
from svr_online.logs import size_limits
from svr_online.logs.formats.delimited_text import DelimitedText, format_part_name, format_records
from svr_online.logs.labels import VALUE_NAME
from svr_online.logs.layout import get_head_lines
from svr_online.logs.time_columns import is_time

_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_RECORD = re.compile(r'\s*\{\s*".*\},?\s*')
_TRAILING_COMMA = re.compile(r",\s*\}$")
_ROWS_KEYS = ("values", "data", "datapoints")  # containers of rows, which are not table names

type Records = list[dict[str, Any]]


def is_json(text: DelimitedText) -> bool:
    """Return whether `text` starts as JSON, or is JSON Lines below a title."""
    lines = [line for line in get_head_lines(text.content) if line.strip()]
    return bool(_START.match(text.content)) or 2 * sum(bool(_RECORD.fullmatch(line)) for line in lines) > len(
        lines
    )


def read_json(text: DelimitedText) -> list[DelimitedText] | None:
    """Return the tables of a JSON text, or None if its JSON is only a preamble to lines of another format."""
    size_limits.MAX_JSON_CHARACTERS.check(len(text.content), text.source)
    try:
        if (document := _parse_document(text)) is None:
            return None
        tables = list(_find_tables(document, "", text.source, depth=1))
        if len(tables) > 1:
            tables = [(key, _label_records(records, key)) for key, records in tables]
        return [
            format_records(format_part_name(text.source, key, len(tables)), records)
            for key, records in tables
        ]
    except RecursionError:
        raise size_limits.MAX_NESTING_DEPTH.build_error(text.source) from None


def _label_records(records: Records, key: str) -> Records:
    """Add `key`, or the entity of the first record, as a label to `records` of only a time and a value."""
    if len(records[-1]) > 2 or not any(map(VALUE_NAME.fullmatch, records[-1])):
        return records
    # Home Assistant gives an entity's id and unit in its first record only.
    entity_fields = {name: cell for name, cell in records[0].items() if name in ("entity_id", "attributes")}
    return [(entity_fields or {"series": key}) | record for record in records]


def _parse_document(text: DelimitedText) -> object:
    """Parse JSON or JSON Lines. Return None if most lines after the first value are not JSON."""
    try:
        return json.loads(text.content)
    except ValueError as error:
        records = [_parse_line(line) for line in text.content.rstrip().split("\n")]
        if records.count(None) > sum(map(bool, records)):
            if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
                return None
            raise UserError(f"{text.source} is not valid JSON ({error}). Export it again.") from error
    # A damaged line becomes a row whose cells cannot be read, so that it is reported as left out.
    placeholder = dict.fromkeys(next(filter(None, records), ()), "damaged")
    return [placeholder if record is None else record for record in records]


def _parse_line(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(_TRAILING_COMMA.sub("}", line.strip(" \t\0,")) or "{}")
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def _find_tables(node: object, key: str, source: str, depth: int) -> Iterator[tuple[str, Records]]:
    """Yield every table under `node` as its key and its records."""
    size_limits.MAX_NESTING_DEPTH.check(depth, source)
    if records := _extract_records(node):
        yield key, records
    elif isinstance(node, dict):
        for name, child in node.items():
            yield from _find_tables(child, key if name in _ROWS_KEYS else name, source, depth + 1)
    elif isinstance(node, list):
        for number, child in enumerate(node, 1):
            yield from _find_tables(
                child, _build_title(child) or f"{key} {number}".strip(), source, depth + 1
            )


def _extract_records(node: object) -> Records:
    """Return the records of `node` if it has one of the supported table shapes, else an empty list."""
    if isinstance(node, list):
        return _extract_list_records(node, names=[])
    if not isinstance(node, dict) or not node:
        return []
    rows = next(filter(None, map(node.get, _ROWS_KEYS)), None)
    if isinstance(node.get("columns"), list) and isinstance(rows, list):
        records = _extract_list_records(rows, node["columns"])
        if isinstance(index := node.get("index"), list):  # as pandas splits a table
            return [{"time": time} | record for time, record in zip(index, records, strict=False)]
        return records
    if is_time(next(iter(node))):  # a row under each time
        return [
            {"time": time} | (row if isinstance(row, dict) else {"value": row}) for time, row in node.items()
        ]
    columns = {
        name: cells for name, cells in node.items() if isinstance(cells, list) and _is_scalar_list(cells)
    }
    if any(is_time(str(cells[0])) for cells in columns.values()):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]
    return []


def _extract_list_records(rows: list[Any], names: list[Any]) -> Records:
    if all(isinstance(row, dict) for row in rows):
        # A list whose objects hold lists at least as long is a list of tables.
        lists = [cell for cell in rows[0].values() if isinstance(cell, list)] if rows else []
        return [] if any(len(cell) >= len(rows) for cell in lists) else rows
    if all(isinstance(row, list) and _is_scalar_list(row) for row in rows):
        if not names and len(rows[0]) == 2:
            names = ["time", "value"] if is_time(str(rows[0][0])) else ["value", "time"]
        names = [
            *map(str, names),
            *(f"column {index + 1}" for index in range(len(names), max(map(len, rows)))),
        ]
        return [dict(zip(names, row, strict=False)) for row in rows]
    return []


def _is_scalar_list(cells: list[object]) -> bool:
    return bool(cells) and not isinstance(cells[0], list | dict)


def _build_title(node: object) -> str:
    """Join the strings and tags in `node`, which name the table beside them."""
    cells = node.values() if isinstance(node, dict) else ()
    texts = chain.from_iterable(cell.values() if isinstance(cell, dict) else [cell] for cell in cells)
    return " ".join(text for text in texts if isinstance(text, str))
