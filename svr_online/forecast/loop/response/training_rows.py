"""Preparing the history's rows for the response model, whose filters need a value at every step."""

import numpy as np

from svr_online.arrays import Floats

MAX_INTERPOLATED_STEPS = 12
INTERPOLATED_WEIGHT = 0.02
"""Such rows matter only where there are no others, as with a sensor that is slower than the step."""


def fill_gaps(rows: Floats) -> Floats:
    """Return `rows` with the output in column 0 interpolated, and with each input holding its last value.

    A column without any value stays NaN.

    >>> fill_gaps(np.array([[1, np.nan], [np.nan, 5], [np.nan, np.nan], [4, 6]])).tolist()
    [[1.0, 5.0], [2.0, 5.0], [3.0, 5.0], [4.0, 6.0]]
    """
    finite_mask = np.isfinite(rows)
    if finite_mask.all():
        return rows
    steps = np.arange(len(rows))
    last_finite = np.maximum.accumulate(np.where(finite_mask, steps[:, None], finite_mask.argmax(axis=0)))
    filled = np.take_along_axis(rows, last_finite, axis=0)
    if len(measured := np.flatnonzero(finite_mask[:, 0])):
        filled[:, 0] = np.interp(steps, measured, rows[measured, 0])
    return filled


def compute_row_weights(outputs: Floats) -> Floats:
    """Return a weight for the change that ends at each of `outputs`, which are NaN where they are missing.

    A long gap has none, and nor have the rows after it, while the filters still hold interpolated values.
    """
    measured = np.flatnonzero(np.isfinite(outputs))
    gaps = np.diff(measured, prepend=-1)
    weights = np.zeros(len(outputs))
    weights[: gaps.sum()] = np.repeat(np.where(gaps == 1, 1, INTERPOLATED_WEIGHT), gaps)
    gaps[:1] += MAX_INTERPOLATED_STEPS  # the first row follows an endless gap
    for stop, gap in zip(
        measured[gaps > MAX_INTERPOLATED_STEPS], gaps[gaps > MAX_INTERPOLATED_STEPS], strict=True
    ):
        weights[max(stop + 1 - gap, 0) : stop + MAX_INTERPOLATED_STEPS] = 0
    return weights
