"""Snapshots: an object's mutable state as plain data, stored and restored at full precision."""

from typing import Any, ClassVar

import numpy as np

type Snapshot = dict[str, Any]
"""Maps attribute names to arrays, JSON-serialisable values, nested snapshots or lists of snapshots."""


class Stateful:
    """An object whose entire mutable state is in the attributes listed in `state_fields`.

    After `restore_snapshot(original.snapshot())`, an instance with the same settings behaves identically to
    `original`. A snapshot aliases the object's arrays and lists, so serialise it before the object is
    mutated.
    """

    state_fields: ClassVar[tuple[str, ...]]

    def get_snapshot(self) -> Snapshot:
        return {name: _get_snapshot_value(getattr(self, name)) for name in self.state_fields}

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        for name in self.state_fields:
            current, stored = getattr(self, name), snapshot[name]
            if isinstance(current, Stateful):
                current.restore_snapshot(stored)
            elif isinstance(current, tuple):
                for child, child_snapshot in zip(current, stored, strict=True):
                    child.restore_snapshot(child_snapshot)
            elif isinstance(current, np.ndarray):
                current[...] = stored
            else:
                setattr(self, name, stored)


def _get_snapshot_value(value: object) -> object:
    if isinstance(value, Stateful):
        return value.get_snapshot()
    if isinstance(value, tuple):
        return [child.get_snapshot() for child in value]
    return value
