"""A small network that classifies the heater's condition. `training/heater_training.py` makes its weights."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np

from svr_online.arrays import Floats

WEIGHTS_FILE = files(__package__) / "heater_classifier.npz"


class HeaterCondition(IntEnum):
    """The classes."""

    HEALTHY = 0
    DEAD = 1
    WEAK = 2
    NO_START = 3
    """The heater is dead, and its signal stays off, as a power meter's does."""
    SIGNAL_STUCK = 4
    """The heater works, and its signal stays on."""


def compute_probabilities(features: Floats, layers: Sequence[tuple[Floats, Floats]] | None = None) -> Floats:
    """Return the probability of each `HeaterCondition`, for one row of `features` or many.

    `layers` are the weights and biases of a ReLU network, by default the packaged one.
    """
    *hidden_layers, (output_weight, output_bias) = layers or _load_layers()
    values = features.astype(np.float32)
    for weight, bias in hidden_layers:
        values = np.maximum(values @ weight + bias, 0)
    logits = (values @ output_weight + output_bias).astype(float)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@cache
def _load_layers() -> list[tuple[Floats, Floats]]:
    with WEIGHTS_FILE.open("rb") as file, np.load(file) as archive:
        arrays = [array.astype(np.float32) for array in archive.values()]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
