"""A YAML parser without implicit typing, which records the line number of each key.

A scalar remains a string until the schema converts it. `no` and `on` are therefore valid names, `0123` keeps
its leading zero, and `1:30` is not sexagesimal.
"""

from collections.abc import Collection
from contextlib import suppress

import yaml

MAX_NODES = 200_000
MAX_DEPTH = 20

type KeyPath = tuple[str | int, ...]


class Document:
    """The plain `data` of a YAML document, and the line number of each key."""

    def __init__(self, text: bytes, setting_names: Collection[str]) -> None:
        """Parse `text`, or raise `yaml.YAMLError`. A null value under a key in `setting_names` is omitted."""
        self._setting_names = setting_names
        self._node_count = 0
        self._line_numbers: dict[KeyPath, int] = {}
        try:
            root = yaml.compose(text, yaml.SafeLoader)
            self.data = self._convert_node(root, ()) if root else {}
        except RecursionError:
            raise yaml.MarkedYAMLError(problem=f"it is nested more than {MAX_DEPTH} deep") from None

    def get_line_number(self, key_path: KeyPath) -> int | None:
        """Return the line number of `key_path` or, if it is absent, of its nearest ancestor."""
        return self._line_numbers.get(key_path) or (self.get_line_number(key_path[:-1]) if key_path else None)

    def _convert_node(self, node: yaml.Node, key_path: KeyPath) -> object:
        self._node_count += 1
        if self._node_count > MAX_NODES or len(key_path) > MAX_DEPTH:
            raise _build_yaml_error(
                node, f"it has over {MAX_NODES:,} values or {MAX_DEPTH} levels, counting aliases"
            )
        if not node.tag.startswith("tag:yaml.org"):
            raise _build_yaml_error(node, "a value that begins with ! needs quotes; tags are not supported")
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, key_path)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(item, (*key_path, index)) for index, item in enumerate(node.value)]
        if node.tag.endswith(":null"):
            return None
        if key_path[2:4] == ("model", "kernel"):  # kernel parameters have no schema
            for number_type in (int, float):
                with suppress(ValueError):
                    return number_type(node.value)
        return node.value

    def _convert_mapping(self, node: yaml.MappingNode, key_path: KeyPath) -> dict[str, object]:
        merged: dict[str, object] = {}
        explicit: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _build_yaml_error(key, "a key must be a plain name")
            if key.tag.endswith(":merge"):
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(inherited := self._convert_node(base, key_path), dict):
                        raise _build_yaml_error(key, "<< takes a mapping")
                    merged = inherited | merged
                continue
            if key.value in explicit:
                first_line_number = self._line_numbers[*key_path, key.value]
                raise _build_yaml_error(
                    key, f"`{key.value}` is already on line {first_line_number}; keep one, or rename it"
                )
            self._line_numbers[*key_path, key.value] = key.start_mark.line + 1
            explicit[key.value] = self._convert_node(value, (*key_path, key.value))
        entries = (merged | explicit).items()
        if key_path[2:] == ("signals",):
            return {name: {} if signal is None else signal for name, signal in entries}
        return {key: value for key, value in entries if value is not None or key not in self._setting_names}


def _build_yaml_error(node: yaml.Node, error_message: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=error_message, problem_mark=node.start_mark)
