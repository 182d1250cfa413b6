"""Validation of the numeric fields of the parameter dataclasses."""

import math
from collections.abc import Collection


def check_numeric_fields(
    parameters: object,
    *,
    signed: Collection[str] = (),
    positive: Collection[str] = (),
    fractions: Collection[str] = (),
) -> None:
    """Raise `ValueError` unless every numeric field of `parameters` is finite and in range.

    Fields must be non-negative unless listed in `signed`, nonzero if in `positive`, and at most 1 if in
    `fractions`.
    """
    for name, value in vars(parameters).items():
        if not isinstance(value, int | float):
            continue
        if not math.isfinite(value):
            raise ValueError(f"{name} must be a finite number, not {value}")
        if value < 0 and name not in signed:
            raise ValueError(f"{name} must not be negative, but is {value}")
        if value == 0 and name in positive:
            raise ValueError(f"{name} must be above 0")
        if value > 1 and name in fractions:
            raise ValueError(f"{name} must lie between 0 and 1, not {value}")
