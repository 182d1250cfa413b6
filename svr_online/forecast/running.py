"""Running statistics, which use only past values and discount the older ones."""

import numpy as np

from svr_online.arrays import Floats
from svr_online.stateful import Stateful

TINY = 1e-30


class RunningMean(Stateful):
    """The arithmetic mean of the first `span` values, and an exponential one after them. NaN is ignored.

    >>> mean = RunningMean(1, span=4)
    >>> mean.update_batch(np.array([[1.0], [np.nan], [3.0], [5.0], [7.0]]))
    array([4.])
    >>> mean.update(np.array([8.0]))
    array([5.])
    """

    state_fields = ("mean", "count")

    def __init__(self, shape: int | tuple[int, ...], span: int) -> None:
        self.span = span
        self.mean = np.zeros(shape)
        self.count = np.zeros(shape)

    def update(self, values: Floats) -> Floats:
        """Add one value to each mean, and return the means."""
        finite_mask = ~np.isnan(values)
        self.count += finite_mask
        # Where the count is still 0 the value is NaN, and dividing that raises no warning.
        increments = (values - self.mean) / np.minimum(self.count, self.span)
        return np.add(self.mean, increments, out=self.mean, where=finite_mask)

    def update_batch(self, rows: Floats) -> Floats:
        """Add `rows`, whose first axis is time, with equal weights, and return the means."""
        deviations = rows - self.mean
        finite_mask = ~np.isnan(deviations)
        counts = finite_mask.sum(axis=0)
        self.count += counts
        divisors = np.maximum(np.minimum(self.count, self.span), counts) + TINY
        self.mean += np.where(finite_mask, deviations, 0).sum(axis=0) / divisors
        return self.mean


def compute_finite_mean(values: Floats) -> Floats:
    """Return the mean over the first axis without the NaN values, or NaN where there are no others."""
    finite_mask = np.isfinite(values)
    counts = finite_mask.sum(axis=0)
    return np.asarray(
        np.where(finite_mask, values, 0).sum(axis=0, dtype=float) / np.where(counts, counts, np.nan)
    )
