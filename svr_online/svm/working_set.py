"""Working set selection, which bounds memory use and skips most coefficients that stay fixed."""

import math
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats, Indices, find_largest_indices

# A problem of up to this size is solved without decomposition, which is faster.
MAX_UNDECOMPOSED_SIZE = 800
# Besides the free coefficients, a working set has up to this many violators and this many extra slots. Larger
# sets need more steps per set, and smaller sets need more outer iterations.
MAX_VIOLATORS, EXTRA_SLOTS = 200, 128
# More free coefficients perturb more fixed ones, so the extra slots grow with their count.
FREE_SLOTS_PER_EXTRA_SLOT = 10
MAX_WORKING_SET_SIZE = 2000  # its matrices take up to 80 MiB
# If all free coefficients and violators fit in a set this many times larger, one such set replaces dozens.
FINAL_SET_FACTOR = 2
LARGE_VIOLATION_FRACTION = 0.1  # of the largest
# The factor by which to reduce the violation on a working set that has some, or all, of the violators. More
# precision is wasted while coefficients outside the set still have to change.
PARTIAL_SET_REDUCTION, COMPLETE_SET_REDUCTION = 3.0, 40.0


class WorkingSet(NamedTuple):
    """Slots in ascending order, and the factor by which to reduce the KKT violation on them."""

    slots: Indices
    reduction_factor: float


def select_working_set(
    up_violations: Floats, down_violations: Floats, free_slots: Indices, seed: int
) -> WorkingSet:
    """Select `free_slots`, then fixed coefficients with large violations, then those closest to violating.

    `up_violations` and `down_violations` are evaluated at the current intercept.
    """
    violations = np.maximum(up_violations, down_violations)
    violator_count = int(np.count_nonzero(violations > 0) - np.count_nonzero(violations[free_slots] > 0))
    preferred_size = (
        len(free_slots)
        + min(violator_count, MAX_VIOLATORS)
        + EXTRA_SLOTS
        + len(free_slots) // FREE_SLOTS_PER_EXTRA_SLOT
    )
    is_final_set_near = len(free_slots) + violator_count <= FINAL_SET_FACTOR * MAX_WORKING_SET_SIZE
    size = min(preferred_size, MAX_WORKING_SET_SIZE * (FINAL_SET_FACTOR if is_final_set_near else 1))
    labelled_slots = (violations > -np.inf).nonzero()[0]
    if len(labelled_slots) <= max(size, MAX_UNDECOMPOSED_SIZE):
        return WorkingSet(labelled_slots, math.inf)
    # Large violators are often neighbours, where updating one corrects the rest, so priority is randomised.
    random_keys = np.random.default_rng(seed).random(len(violations))
    # Free coefficients are coupled, and converge fastest when they are optimised together.
    if len(free_slots) + EXTRA_SLOTS < size:
        priority = np.where(violations > 0, np.sqrt(abs(violations)) * random_keys, violations)
        priority[free_slots] = np.finfo(priority.dtype).max
    else:
        # The set is a uniform sample. A bias towards large violations would bias the intercept.
        priority = np.where(violations > 0, random_keys, violations)
        # Sampling alone needs dozens of sets to reach every slot, so the last few are included outright.
        is_large = violations > LARGE_VIOLATION_FRACTION * violations.max()
        if np.count_nonzero(is_large) <= size // 2:
            priority[is_large] = 1
    priority[up_violations.argmax()] = priority[down_violations.argmax()] = np.inf
    reduction_factor = (
        PARTIAL_SET_REDUCTION if len(free_slots) + violator_count > size else COMPLETE_SET_REDUCTION
    )
    return WorkingSet(np.sort(find_largest_indices(priority, size)), reduction_factor)
