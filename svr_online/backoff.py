"""Exponential backoff, for every retry and repeat in the service."""

import math

_MAX_EXPONENT = 64  # keeps the power finite after years of failures


def get_backoff_seconds(
    attempt_count: int, initial_seconds: float, max_seconds: float, factor: float = 2
) -> float:
    """Return the delay after `attempt_count` attempts. It grows by `factor` with each further attempt.

    >>> [get_backoff_seconds(attempt_count, 10, 60) for attempt_count in (1, 2, 3, 4, 10_000)]
    [10.0, 20.0, 40.0, 60.0, 60.0]
    """
    return min(initial_seconds * math.pow(factor, min(attempt_count - 1, _MAX_EXPONENT)), float(max_seconds))
