"""Array type aliases, and array functions that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]

BLOCK_ELEMENTS = 2**17


def split_into_blocks(row_count: int, column_count: int) -> list[slice]:
    """Return row slices that split a matrix into blocks of about `BLOCK_ELEMENTS` elements."""
    rows_per_block = max(1, BLOCK_ELEMENTS // max(1, column_count))
    return [slice(start, start + rows_per_block) for start in range(0, row_count, rows_per_block)]


def find_largest_indices(values: Floats, count: int) -> Indices:
    """Return the indices of the `count` largest `values`, unsorted."""
    return np.arange(len(values)) if len(values) <= count else values.argpartition(-count)[-count:]


def compute_quantile(values: Floats, level: float = 0.5) -> float:
    """Return `np.quantile(values, level)`, which would import 1 MiB of `numpy.ma` into the daemon.

    >>> compute_quantile(np.array([4.0, 1.0, 2.0, 3.0]))
    2.5
    """
    return float(np.interp(level * (len(values) - 1), np.arange(len(values)), np.sort(values)))
