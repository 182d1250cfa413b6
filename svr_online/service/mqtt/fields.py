"""Finding a field in a decoded payload."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

MAX_LISTED_FIELDS = 40
_NUMBER_LIST = re.compile(r"[-+\d.,]*(;[-+\d.,]*)+")  # as Domoticz sends temperature;humidity;status


class Field(NamedTuple):
    """A value in a payload, with its key path and its ancestor nodes."""

    value: object
    keys: tuple[str, ...] = ()
    parents: tuple[object, ...] = ()

    def create_child(self, key: str, value: object) -> Field:
        return Field(value, (*self.keys, key), (*self.parents, self.value))


def find_fields(document: object, path: Sequence[str], where: Mapping[str, object]) -> Iterator[Field]:
    """Yield the fields of `document` at `path`, in which a key that ends in * is a prefix match.

    Each condition of `where` must hold in the field or in one of its ancestors.

    >>> probes = {"DS-1": {"Id": "A", "T": "20"}, "DS-2": {"Id": "B", "T": "21"}}
    >>> [field.value for field in find_fields(probes, ["DS*", "T"], where={"Id": "B"})]
    ['21']
    """
    return _match_path(Field(document), path, where)


def _match_path(field: Field, path: Sequence[str], where: Mapping[str, object]) -> Iterator[Field]:
    if path and path[0].isdecimal() and len(path[0]) < 10 and isinstance(field.value, list):
        # Indexed directly, so that looking up each timestamp of a batch does not copy the list.
        if int(path[0]) < len(field.value):
            yield from _match_path(field.create_child(path[0], field.value[int(path[0])]), path[1:], where)
        return
    child_nodes = get_children(field.value)
    unmet_conditions = {
        key: expected
        for key, expected in where.items()
        if not _matches_condition(child_nodes.get(key), expected)
    }
    if not path:
        if not unmet_conditions:
            yield field
    elif path[0] in child_nodes:
        yield from _match_path(field.create_child(path[0], child_nodes[path[0]]), path[1:], unmet_conditions)
    elif path[0].endswith("*"):
        for key, child in child_nodes.items():
            if key.startswith(path[0][:-1]):
                yield from _match_path(field.create_child(key, child), path[1:], unmet_conditions)


def format_field_paths(document: object) -> str:
    """Return the key paths in `document`, in the syntax of `field`. Values may be secret, and are omitted."""
    paths = [
        [key[:60] for key in field.keys] for field in islice(find_leaves(document), MAX_LISTED_FIELDS + 1)
    ]
    names = [json.dumps(path if len(path) > 1 else path[0]) for path in paths[:MAX_LISTED_FIELDS] if path]
    return ", ".join(names + ["..."] * (len(paths) > MAX_LISTED_FIELDS)) or "no fields"


def get_children(node: object) -> Mapping[str, object]:
    """Return the children of `node` by key. A list element's key is its index, as a string."""
    if isinstance(node, str) and ";" in node and _NUMBER_LIST.fullmatch(node):
        node = node.split(";")
    if isinstance(node, list):
        return {str(index): child for index, child in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _matches_condition(actual: object, expected: object) -> bool:
    if isinstance(expected, dict):
        return all(
            _matches_condition(get_children(actual).get(key), expected_child)
            for key, expected_child in expected.items()
        )
    return isinstance(actual, str | bool) and str(actual).casefold() == str(expected).casefold()


def find_leaves(document: object) -> Iterator[Field]:
    """Yield the fields of `document` that have no children."""
    return _walk_leaves(Field(document))


def _walk_leaves(field: Field) -> Iterator[Field]:
    if not (child_nodes := get_children(field.value)):
        yield field
    for key, child in child_nodes.items():
        yield from _walk_leaves(field.create_child(key, child))
