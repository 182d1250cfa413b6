"""The network: it compares each earlier day with the present, and forecasts from those that are alike.

    present ─► two layers ─┬──────────────────────────────┐  fault state ─┐
    each day ──────────────┴► two layers ─► attention ────┴► a layer ─────┴► two layers ─► quantiles

It is written once, in operations that NumPy and PyTorch share, so that forecasting runs what was trained.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from svr_online.forecast.distribution import MEDIAN, QUANTILE_LEVELS
from svr_online.forecast.prior.inputs import LEAD_SECONDS, Inputs

HEAD_COUNT = 4
GAP_SIGNS = (
    np.tri(len(QUANTILE_LEVELS), k=-1)[:, :-1] - (np.arange(len(QUANTILE_LEVELS) - 1) < MEDIAN)
).astype(np.float32)
MAX_ATTENTION_SCORE = 30.0  # its exponential fits in single precision

type Array = Any
"""A NumPy array, or in training a PyTorch tensor."""


class Operations(NamedTuple):
    """The operations that the two libraries spell differently."""

    linear: Callable[[Array, Array, Array], Array]
    relu: Callable[[Array], Array]
    exp: Callable[[Array], Array]
    softplus: Callable[[Array], Array]
    concatenate: Callable[[list[Array], int], Array]


NUMPY_OPERATIONS = Operations(
    linear=lambda values, weight, bias: values @ weight + bias,
    relu=lambda values: np.maximum(values, 0, out=values),
    exp=np.exp,
    softplus=lambda values: np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))),
    concatenate=np.concatenate,
)


class Network:
    """The forward pass, with the `weights` of one quantity."""

    def __init__(self, weights: Mapping[str, Array], operations: Operations = NUMPY_OPERATIONS) -> None:
        self._weights, self._operations = weights, operations

    def predict(self, inputs: Inputs, fault_flags: Array) -> tuple[Array, Array]:
        """Return the change's quantiles (level, lead), and the overshoots of the minimum and the maximum.

        Both are in `inputs.unit`. `fault_flags` is a row of two: whether the house has lost its heat, and
        whether it is too warm.
        """
        _, relu, exp, softplus, concatenate = self._operations
        present = relu(self._apply("present_2", relu(self._apply("present_1", inputs.present))))
        days = relu(self._apply("day_1", inputs.days) + self._apply("query", present))
        days = relu(self._apply("day_2", days))
        attention = exp(self._apply("attention", days).clip(max=MAX_ATTENTION_SCORE)) * inputs.day_mask
        # The constant is the attention that goes to no day, which is all of it while there is no history.
        attention = (attention / (attention.sum(axis=-2, keepdims=True) + 1e-3)).mT
        summary = (attention @ days).reshape(*present.shape[:-1], -1)
        hidden = relu(self._apply("trunk_1", concatenate([present, summary], -1))) + self._apply(
            "fault", fault_flags
        )
        hidden = hidden + relu(self._apply("trunk_2", hidden))
        hidden = hidden + relu(self._apply("trunk_3", hidden))

        # The median is a weighted sum of terms, so it extrapolates to changes that training has not seen.
        shape = (*hidden.shape[:-2], -1, len(LEAD_SECONDS))
        mean_differences = (attention.sum(axis=-2, keepdims=True) @ inputs.differences / HEAD_COUNT).reshape(
            shape
        )
        terms = concatenate([attention @ inputs.analogues, mean_differences, inputs.drivers], -2)
        median = (self._apply("median_output", hidden).reshape(shape) * terms).sum(axis=-2, keepdims=True)
        gaps = softplus(self._apply("gap_output", hidden).reshape(shape))
        # A quantile is the median plus or minus the gaps between them, so the quantiles never cross.
        quantiles = median + self._weights["gap_signs"] @ gaps
        return quantiles, softplus(self._apply("overshoot_output", hidden).reshape(shape))

    def _apply(self, layer: str, values: Array) -> Array:
        return self._operations.linear(values, self._weights[layer], self._weights[f"{layer}_bias"])


@cache
def load_network(quantity_name: str) -> Network:
    """Return the trained network of a quantity, which every zone shares."""
    with (files(__package__) / f"{quantity_name}.npz").open("rb") as file, np.load(file) as stored:
        return Network({name: stored[name].astype(np.float32) for name in stored} | {"gap_signs": GAP_SIGNS})
