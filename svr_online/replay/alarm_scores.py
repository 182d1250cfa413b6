"""The crossings of a limit, and how well the alerts and a fixed-threshold alarm predicted them.

Both are scored by the same rules, from the intervals in which they were active.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np

from svr_online.alerts.alert import Level
from svr_online.alerts.episodes import Episode
from svr_online.arrays import Mask
from svr_online.logs import Series
from svr_online.times import DAY, HOUR

MERGE_GAP_SECONDS = 3 * HOUR  # crossings or alarms with a shorter gap between them count as one
MIN_NOTICE_MINUTES = 15  # a shorter lead time is too short to act on
MAX_NOTICE_SECONDS = DAY  # an alarm that has been active for longer does not predict this crossing
MIN_GAP_SECONDS = HOUR  # a shorter loss of readings excuses neither a miss nor a false alarm
BASELINE_MARGINS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0)  # °C from the limit to the baseline's threshold

type Interval = tuple[int, int]


class AlarmScore(NamedTuple):
    """The score of one kind of alarm. The fields are keys of `replay --json`."""

    warned: int
    """The number of judged crossings that it preceded by at least `MIN_NOTICE_MINUTES`."""
    notice_minutes: int | None
    """The median lead time of those."""
    false: int
    """The number of alarms that no crossing followed."""


class AlarmMatches(NamedTuple):
    """What became of the intervals in which one kind of alarm was active."""

    onsets: dict[int, int]
    """The start of the first alarm that predicted each crossing, by the crossing's start."""
    false: list[Interval]
    unjudged: list[Interval]
    """The alarms that were active when the readings stopped, each cut off at that time."""

    def compute_score(self, excluded_starts: Collection[int]) -> AlarmScore:
        """Return the score without the crossings that begin at `excluded_starts`."""
        leads = (
            (start - onset) // 60 for start, onset in self.onsets.items() if start not in excluded_starts
        )
        notices = [minutes for minutes in leads if minutes >= MIN_NOTICE_MINUTES]
        return AlarmScore(len(notices), median_low(notices) if notices else None, len(self.false))


class LimitScores(NamedTuple):
    """The crossings of one limit in a log, and how each kind of alarm matched them."""

    crossings: list[Interval]
    """From the first reading at or past the limit to the last."""
    unjudged_starts: set[int]
    """The crossings that began too soon after a gap, or the start of the log, for any alarm to be in time."""
    warning_intervals: list[Interval]
    warning: AlarmMatches
    watch: AlarmMatches
    """The alerts at any level. Its `false` has the false warnings, and the false watches without one."""
    baseline: AlarmMatches
    """An alarm that is active while the reading is within `baseline_margin` of the limit."""
    baseline_margin: float
    """Chosen in sample: the smallest that warns as often as `warning`, or else the one that warns most."""


def score_limit(
    excesses: Sequence[Series], episodes: Sequence[Episode], gaps: Sequence[Interval], delay: int
) -> LimitScores:
    """Match the `episodes` that predict a limit with its crossings.

    `excesses` has, for each thermometer, the °C by which its readings were past the limit in force.
    `gaps` are the periods without any thermometer. A crossing and the baseline's alarm each begin only after
    `delay` seconds.
    """

    def find_intervals(margin: float, min_gap_seconds: int) -> list[Interval]:
        runs = (run for series in excesses for run in _find_runs(series, series.values >= -margin))
        delayed_runs = ((start + delay, end) for start, end in runs if start + delay <= end)
        return _merge_intervals(sorted(delayed_runs), min_gap_seconds)

    timestamps = np.concatenate([series.stamps for series in excesses])
    long_gaps = [(start, end) for start, end in gaps if end - start >= MIN_GAP_SECONDS]
    resume_times = sorted([int(timestamps.min()), *(end for _, end in long_gaps)])
    stop_times = sorted([int(timestamps.max()), *(start for start, _ in long_gaps)])
    crossings = find_intervals(0, MERGE_GAP_SECONDS)
    unjudged_starts = {
        start
        for start, _ in crossings
        if start - delay - resume_times[bisect_right(resume_times, start - delay) - 1]
        < 60 * MIN_NOTICE_MINUTES
    }
    warnings, watches = (
        _get_alert_intervals(episodes, level, stop_times[-1]) for level in (Level.WARNING, Level.WATCH)
    )
    warning, watch = (match_alarms(alarms, crossings, stop_times) for alarms in (warnings, watches))
    false_watches = [
        (start, end) for start, end in watch.false if not any(start <= time <= end for time, _ in warnings)
    ]
    onsets = watch.onsets | {
        start: min(onset, watch.onsets.get(start, onset)) for start, onset in warning.onsets.items()
    }
    watch = watch._replace(onsets=onsets, false=sorted(warning.false + false_watches))
    baselines = {
        margin: match_alarms(find_intervals(margin, 1), crossings, stop_times) for margin in BASELINE_MARGINS
    }
    required_count = max(warning.compute_score(unjudged_starts).warned, 1)
    margin = max(
        baselines,
        key=lambda margin: min(baselines[margin].compute_score(unjudged_starts).warned, required_count),
    )
    return LimitScores(crossings, unjudged_starts, warnings, warning, watch, baselines[margin], margin)


def match_alarms(
    alarms: Iterable[Interval], crossings: Sequence[Interval], stop_times: Sequence[int]
) -> AlarmMatches:
    """Match `alarms` with `crossings`. The readings stop at each of `stop_times`. All three are sorted."""
    matches = AlarmMatches({}, [], [])
    crossing_starts = [start for start, _ in crossings]
    for start, end in alarms:
        next_index = bisect_right(crossing_starts, start)
        previous_end = crossings[next_index - 1][1] if next_index else -np.inf
        next_start = crossing_starts[next_index] if next_index < len(crossings) else np.inf
        stop_time = stop_times[min(bisect_left(stop_times, start), len(stop_times) - 1)]
        if start <= previous_end:
            continue  # an alarm that starts during a crossing predicts nothing
        if next_start < min(end + MERGE_GAP_SECONDS, start + MAX_NOTICE_SECONDS):
            matches.onsets.setdefault(int(next_start), start)
        elif start - previous_end < MERGE_GAP_SECONDS:
            continue  # it belongs to the end of that crossing
        elif stop_time <= min(end, start + MAX_NOTICE_SECONDS):
            matches.unjudged.append((start, max(start, stop_time)))
        elif matches.false and start - matches.false[-1][0] < MERGE_GAP_SECONDS:
            matches.false[-1] = matches.false[-1][0], end
        else:
            matches.false.append((start, end))
    return matches


def _get_alert_intervals(episodes: Iterable[Episode], min_level: Level, log_end: int) -> list[Interval]:
    """Return the disjoint intervals in which any of `episodes` was at `min_level` or above."""
    intervals = (
        (start, end or max(start, log_end))
        for episode in episodes
        for start, end, level in episode.level_intervals
        if level.severity >= min_level.severity
    )
    return _merge_intervals(sorted(intervals), 1)


def _find_runs(readings: Series, mask: Mask) -> list[Interval]:
    """Return the runs of `readings` in which `mask` is true. A gap of `MERGE_GAP_SECONDS` ends a run."""
    if not mask.any():
        return []
    continues = mask[:-1] & mask[1:] & (np.diff(readings.stamps) < MERGE_GAP_SECONDS)
    start_mask, end_mask = mask & ~np.append(False, continues), mask & ~np.append(continues, False)
    return list(zip(readings.stamps[start_mask].tolist(), readings.stamps[end_mask].tolist(), strict=True))


def _merge_intervals(intervals: Iterable[Interval], min_gap_seconds: int) -> list[Interval]:
    """Merge the sorted `intervals` that are less than `min_gap_seconds` apart.

    >>> _merge_intervals([(0, 5), (7, 8), (20, 20)], min_gap_seconds=3)
    [(0, 8), (20, 20)]
    """
    merged: list[Interval] = []
    for start, end in intervals:
        if merged and start - merged[-1][1] < min_gap_seconds:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
