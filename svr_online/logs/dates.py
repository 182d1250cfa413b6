"""Convert dates to wall-clock seconds since 1970: date order, epochs, serial dates and outliers."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from svr_online.arrays import Mask
from svr_online.errors import UserError
from svr_online.logs.log import NO_TIME, Floats, Integers
from svr_online.logs.time_formats import PartArray, TimeParts
from svr_online.times import DAY

DateOrder = Literal["day-first", "month-first"]

_SERIAL_OF_1970 = 25569  # spreadsheets count days from 1900
# A real-time clock that has been reset gives dates outside this range.
_MIN_TIMESTAMP, _MAX_TIMESTAMP = np.array(["1985", "2080"], "M8[s]").astype(int).tolist()
_MAX_OUTLIER_FRACTION = 0.05  # of the largest group's rows; a group with more is another season


class AmbiguousDatesError(UserError):
    """The file does not determine whether the day or the month comes first."""


def get_seconds_per_unit(number: float) -> float | None:
    """Return `DAY` if `number` could be a serial date, 1 or less if it could be an epoch, else None."""
    if _MIN_TIMESTAMP < (number - _SERIAL_OF_1970) * DAY < _MAX_TIMESTAMP:
        return DAY
    return next(
        (unit for unit in (1, 1e-3, 1e-6, 1e-9) if _MIN_TIMESTAMP < number * unit < _MAX_TIMESTAMP), None
    )


def convert_numeric_times(numbers: Floats, unit: float) -> Integers:
    """Convert epochs or serial dates to whole seconds since 1970. `unit` is the seconds per unit."""
    seconds = np.floor((numbers - _SERIAL_OF_1970 * (unit == DAY)) * unit + 0.5)
    return np.where(np.abs(seconds) < 2 * _MAX_TIMESTAMP, seconds, NO_TIME).astype(np.int64)


def combine_time_parts(
    parts: TimeParts, configured_order: DateOrder | None, example: str
) -> tuple[Integers, str, str]:
    """Return the wall times, the date order, and the reason for that order if it had to be inferred.

    `configured_order` applies where the file is ambiguous, and `example` is a cell to quote in messages.
    """
    year, month, day, ambiguous_mask = parts.year, parts.month, parts.day, parts.ambiguous_order_mask
    orders = {"day-first": (year, month, day)}
    if ambiguous_mask.any():
        orders["month-first"] = (
            year,
            np.where(ambiguous_mask, day, month),
            np.where(ambiguous_mask, month, day),
        )
    if parts.has_short_year:
        orders["year-first"] = (
            np.where(ambiguous_mask, 2000 + day, year),
            month,
            np.where(ambiguous_mask, year % 100, day),
        )
    candidates = {
        order: add_seconds(_compute_midnights(*date), parts.seconds) for order, date in orders.items()
    }
    order, reason = (
        _choose_date_order(candidates, configured_order, example)
        if ambiguous_mask.any()
        else ("day-first", "")
    )
    return candidates[order], order, reason


def add_seconds(midnights: Integers, seconds: Floats | PartArray) -> Integers:
    """Return `midnights` plus the times of day in `seconds`, with `NO_TIME` where either is invalid."""
    valid_mask = (midnights != NO_TIME) & (seconds >= 0) & (seconds <= DAY)
    return np.where(
        valid_mask, midnights + np.where(valid_mask, seconds, 0).round().astype(np.int64), NO_TIME
    )


def _compute_midnights(year: PartArray, month: PartArray, day: PartArray) -> Integers:
    """Return the start of each date in seconds, or `NO_TIME` if invalid. Distinct dates are parsed once."""
    codes, distinct_dates = pd.factorize(year * 10_000 + month * 100 + day, size_hint=1024)
    dates = pd.to_datetime([f"{date:08}" for date in distinct_dates], format="%Y%m%d", errors="coerce")
    return dates.to_numpy("M8[s]").astype(np.int64)[codes]


def _choose_date_order(
    candidates: dict[str, Integers], configured_order: DateOrder | None, example: str
) -> tuple[str, str]:
    """Return the order in `candidates` that fits best, and the reason. Raise `UserError` if ambiguous."""
    invalid_counts = {order: np.count_nonzero(times == NO_TIME) for order, times in candidates.items()}
    if not configured_order and _has_both_orders(candidates["day-first"], candidates["month-first"]):
        raise UserError(
            "some of its dates are day first and others month first, so those on days 1 to 12 could be "
            "either. Export it with one order, such as 2026-05-06."
        )
    orders = [order for order in candidates if invalid_counts[order] == min(invalid_counts.values())]
    if len(orders) == 1:
        return orders[0], "no other order fits them all"
    if configured_order in orders:
        return configured_order, ""
    # The wrong order puts a gap after each day. Real logs have gaps too, so it must have twice as many.
    gap_counts = {order: _count_gaps(candidates[order]) for order in orders}
    orders = [order for order in orders if gap_counts[order] <= 2 * min(gap_counts.values())]
    if len(orders) == 1:
        return orders[0], "only then does one day follow another"
    if not {"day-first", "month-first"} <= set(orders):
        return orders[0], "the year is taken to be last"
    if np.array_equal(candidates["day-first"], candidates["month-first"]):
        return "day-first", ""
    if re.search(r"\d\. ?\d+\. ?\d\d", example) and "/" not in example and "-" not in example:
        return "day-first", "that is the custom with points; --date-order month-first overrides it"
    raise AmbiguousDatesError(
        f"dates such as {example!r} could be day first or month first. "
        "Add --date-order day-first or --date-order month-first."
    )


def _has_both_orders(day_first: Integers, month_first: Integers) -> bool:
    """Return whether each order is the only valid one for more rows than typing errors would explain."""
    only_counts = np.bincount((day_first != NO_TIME) + 2 * (month_first != NO_TIME), minlength=4)[1:3]
    return bool(only_counts.min() > max(2, _MAX_OUTLIER_FRACTION * only_counts.max()))


def _count_gaps(times: Integers) -> int:
    """Count the gaps of at least a day in `times`."""
    return int(np.count_nonzero(np.diff(np.sort(times[times != NO_TIME])) >= DAY))


def find_outliers(times: Integers) -> Mask:
    """Return a mask of `times` in an implausible year, or in small groups over a year from the rest."""
    outlier_mask = (times < _MIN_TIMESTAMP) | (times > _MAX_TIMESTAMP)
    if outlier_mask.all():
        outlier_mask[:] = False
    codes, days = pd.factorize(times[~outlier_mask] // DAY, sort=True, size_hint=1024)
    groups = np.cumsum(np.diff(days, prepend=days[0]) > 366)
    group_sizes = np.bincount(groups, weights=np.bincount(codes))
    outlier_mask[~outlier_mask] = (group_sizes < group_sizes.max() * _MAX_OUTLIER_FRACTION)[groups][codes]
    return np.asarray(outlier_mask)
