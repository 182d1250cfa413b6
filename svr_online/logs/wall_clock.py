"""Convert between a log's wall-clock times and UTC, across both daylight saving transitions."""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from svr_online.arrays import Mask
from svr_online.logs.log import NO_TIME, Integers
from svr_online.times import DAY, HOUR

QUARTER_HOUR = HOUR // 4


class PiecewiseTimezone(tzinfo):
    """A time zone in which `timezones[i]` applies from `starts[i]` (Unix seconds) to the next start."""

    def __init__(self, starts: list[int], timezones: list[tzinfo]) -> None:
        self._starts, self._timezones = starts, timezones

    def __reduce__(self) -> tuple[type, tuple[list[int], list[tzinfo]]]:
        return PiecewiseTimezone, (self._starts, self._timezones)

    def _get_offset(self, timestamp: float) -> float:
        span_timezone = self._timezones[max(bisect_right(self._starts, timestamp) - 1, 0)]
        return (datetime.fromtimestamp(timestamp, span_timezone).utcoffset() or timedelta()).total_seconds()

    def _find_offsets(self, wall_time: float) -> list[float]:
        """Return the UTC offsets in seconds under which `wall_time` occurs, earliest instant first."""
        nearby_offsets = {self._get_offset(wall_time + shift) for shift in (-DAY, 0, DAY)}
        offsets = [offset for offset in nearby_offsets if self._get_offset(wall_time - offset) == offset]
        return sorted(offsets or nearby_offsets, reverse=True)

    def fromutc(self, dt: datetime) -> datetime:
        timestamp = dt.replace(tzinfo=UTC).timestamp()
        offset = self._get_offset(timestamp)
        fold = offset != self._find_offsets(timestamp + offset)[0]
        return (dt + timedelta(seconds=offset)).replace(fold=int(fold))

    def utcoffset(self, dt: datetime | None) -> timedelta | None:
        if dt is None:
            return None
        return timedelta(seconds=self._find_offsets(dt.replace(tzinfo=UTC).timestamp())[-dt.fold])

    def dst(self, dt: datetime | None) -> None:
        return None

    def tzname(self, dt: datetime | None) -> None:
        return None


def build_timezone(timestamps: Integers, offsets: Integers) -> tzinfo:
    """Return a time zone that gives each of `timestamps` its element of `offsets`, in seconds."""
    order = np.argsort(timestamps, kind="stable") if np.ptp(offsets) else np.array([0])
    change_indices = order[np.diff(offsets[order], prepend=DAY) != 0]
    timezones = [create_fixed_timezone(offset) for offset in offsets[change_indices].tolist()]
    return (
        PiecewiseTimezone(timestamps[change_indices].tolist(), timezones)
        if len(timezones) > 1
        else timezones[0]
    )


def merge_timezones(spans: list[tuple[int, int, tzinfo]]) -> tzinfo:
    """Merge the files' (start, end, timezone) `spans` piecewise, or return the first if they overlap."""
    first_timezone = spans[0][2]
    spans = sorted(spans, key=lambda span: span[0])
    has_overlap = any(earlier[1] > later[0] + DAY for earlier, later in pairwise(spans))
    if has_overlap or all(span_timezone == first_timezone for _, _, span_timezone in spans):
        return first_timezone
    return PiecewiseTimezone(
        [start for start, _, _ in spans], [span_timezone for _, _, span_timezone in spans]
    )


def create_fixed_timezone(offset: int) -> tzinfo:
    return timezone(timedelta(seconds=offset))


def convert_to_utc(wall_times: Integers, timezone: tzinfo, series_codes: Integers) -> tuple[Integers, tzinfo]:
    """Return the Unix timestamps of `wall_times`, with `NO_TIME` for nonexistent ones, and the zone used.

    That is `timezone`, or its standard offset if the log has rows throughout the hour that spring skips.
    In the hour that autumn repeats, the row order within each of `series_codes` distinguishes the passes.
    """
    # Clocks change on the quarter hour, so only distinct quarter hours are localized.
    codes, quarters = pd.factorize(wall_times // QUARTER_HOUR, size_hint=1024)
    quarters = quarters * QUARTER_HOUR
    localize = partial(_localize_times, timezone=timezone)
    first_pass, second_pass = localize(quarters), localize(quarters, is_first_pass=False)
    nonexistent_mask = first_pass == NO_TIME
    if nonexistent_mask.any():
        row_counts = np.bincount(codes)
        preceding_hour_mask = localize(quarters + HOUR) == NO_TIME
        # A single outlier row in the skipped hour does not count.
        if 2 * row_counts[nonexistent_mask].sum() >= row_counts[preceding_hour_mask].sum():
            day_before = quarters[nonexistent_mask][:1] - DAY
            standard_offset = int((day_before - localize(day_before))[0])
            return wall_times - standard_offset, create_fixed_timezone(standard_offset)

    timestamps = wall_times + (first_pass - quarters)[codes]
    timestamps[nonexistent_mask[codes]] = NO_TIME
    ambiguous_rows = np.flatnonzero((first_pass != second_pass)[codes])
    if len(ambiguous_rows) and np.sign(np.diff(wall_times)).sum() < 0:
        ambiguous_rows = ambiguous_rows[::-1]  # newest first
    group_keys = [series_codes[ambiguous_rows], wall_times[ambiguous_rows] // DAY]
    for _, night_rows in pd.Series(ambiguous_rows).groupby(group_keys):
        second_pass_rows = night_rows.to_numpy()[_find_second_pass(wall_times[night_rows])]
        timestamps[second_pass_rows] += (second_pass - first_pass)[codes[second_pass_rows]]
    return timestamps, timezone


def _find_second_pass(wall_times: Integers) -> Mask:
    """Return a mask of the rows of the repeated hour that were logged after the clock was set back."""
    backward_step_counts = np.cumsum(np.diff(wall_times, prepend=wall_times[0]) < 0)
    if backward_step_counts[-1] == 0:  # hourly, or sorted by the local time
        return np.asarray(np.diff(wall_times, prepend=wall_times[0] - 1) == 0)
    # Unordered rows cannot be distinguished. They stay in the first pass, and are reported as duplicates.
    return np.asarray((backward_step_counts == 1) & (backward_step_counts[-1] == 1))


def _localize_times(wall_times: Integers, timezone: tzinfo, is_first_pass: bool = True) -> Integers:
    """Return the Unix timestamps of `wall_times` in `timezone`, with `NO_TIME` for nonexistent ones."""
    index = pd.DatetimeIndex(wall_times.view("M8[s]"))
    localized = index.tz_localize(
        timezone, ambiguous=np.full(len(wall_times), is_first_pass), nonexistent="NaT"
    )
    return localized.tz_convert(None).to_numpy().astype(np.int64)
