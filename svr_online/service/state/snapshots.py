"""Adaptation of a stored snapshot to the fields and the inputs that a zone has now."""

from typing import Any

from svr_online.codec import is_compatible
from svr_online.service.state.samples import SampleLayout
from svr_online.stateful import Snapshot


def fill_defaults(stored: Any, defaults: Any) -> Any:
    """Return `defaults`, with each field replaced by that of `stored` if it has the same name and shape.

    >>> fill_defaults({"a": [{"b": 1}], "c": [], "gone": 2}, {"a": [{"b": 0, "new": 0}], "c": 0})
    {'a': [{'b': 1, 'new': 0}], 'c': 0}
    """
    if isinstance(defaults, dict) and isinstance(stored, dict):
        return {name: fill_defaults(stored.get(name, value), value) for name, value in defaults.items()}
    if isinstance(defaults, list) and isinstance(stored, list) and len(stored) == len(defaults):
        return list(map(fill_defaults, stored, defaults, strict=False))
    return stored if is_compatible(stored, defaults) else defaults


def remap_grid_inputs(grid: Snapshot, old_layout: SampleLayout, new_layout: SampleLayout) -> Snapshot:
    """Return the snapshot `grid` with the inputs of `new_layout`. Retained inputs keep their state."""
    if (old_layout.signals, old_layout.planned) == (new_layout.signals, new_layout.planned):
        return grid
    channels = dict(zip(old_layout.signals, grid["channels"], strict=True))
    plans = dict(zip(old_layout.planned, grid["plans"], strict=True))
    # A new input's silence timeout starts at the beginning of the open step.
    new_channel = {"timestamp": grid["step_end"] - old_layout.step if grid["step_end"] else 0}
    return grid | {
        "channels": [channels.get(name, new_channel) for name in new_layout.signals],
        "plans": [plans.get(name, {}) for name in new_layout.planned],
        "pending_readings": [
            (timestamp, new_layout.signals.index(old_layout.signals[signal_index]), value)
            for timestamp, signal_index, value in grid["pending_readings"]
            if old_layout.signals[signal_index] in new_layout.signals
        ],
    }
