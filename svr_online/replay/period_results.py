"""Every night or daytime of a replay: its forecast, its extreme raw reading and its incident."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svr_online.alerts.alert import ExtremeReading
from svr_online.forecast.distribution import Direction
from svr_online.forecast.periods import MIN_MEASURED_FRACTION, PeriodRecord
from svr_online.replay.alarm_scores import Interval
from svr_online.replay.engine import ReplayResult
from svr_online.replay.incidents import Incident, LimitReview, Outcome


class PeriodResult(NamedTuple):
    """A night or a daytime in which the target had a reading."""

    interval: Interval
    extreme: ExtremeReading
    is_complete: bool
    """Whether `MIN_MEASURED_FRACTION` of it has readings."""
    record: PeriodRecord | None
    """The forecast that was issued at its start, if there was one."""
    incident: Incident | None
    """The most important one that overlaps it."""
    is_continued: bool
    """Whether `incident` also overlaps an earlier period."""

    @property
    def is_limit_reached(self) -> bool:
        return bool(self.incident and self.incident.is_crossing)


def build_period_results(
    result: ReplayResult, direction: Direction, review: LimitReview | None
) -> list[PeriodResult]:
    """Return the nights for `Direction.LOW`, or else the daytimes. `review` is of that limit, or None."""
    readings, gaps = result.target_readings, result.find_gaps([result.setup.settings.target])
    records = result.nights if direction is Direction.LOW else result.days
    issue_times, outcomes = [record.issued for record in records], list(Outcome)
    incidents = review.incidents if review else []
    periods: list[PeriodResult] = []
    earlier: set[Interval] = set()
    for start, end in _generate_intervals(result, direction):
        first, stop = np.searchsorted(readings.stamps, (start, end), "right")
        if first == stop:
            continue
        index = first + np.argmax(direction * readings.values[first:stop])
        missing_intervals = [(start, readings.stamps[0]), *gaps, (readings.stamps[-1], end)]
        missing_seconds = sum(max(min(gap[1], end) - max(gap[0], start), 0) for gap in missing_intervals)
        overlapping = [item for item in incidents if item.interval[0] <= end and item.interval[1] > start]
        incident = min(
            overlapping,
            key=lambda item: (not item.is_crossing, item.interval in earlier, outcomes.index(item.outcome)),
            default=None,
        )
        matching_records = records[bisect_left(issue_times, start) : bisect_left(issue_times, end)]
        periods.append(
            PeriodResult(
                (start, end),
                ExtremeReading(int(readings.stamps[index]), float(readings.values[index])),
                bool(missing_seconds <= (1 - MIN_MEASURED_FRACTION) * (end - start)),
                next(iter(matching_records), None),
                incident,
                is_continued=bool(incident and incident.interval in earlier),
            )
        )
        earlier.update(item.interval for item in overlapping)
    return periods


def apply_raw_extremes(
    records: Sequence[PeriodRecord], periods: Sequence[PeriodResult]
) -> list[PeriodRecord]:
    """Return `records` with the extremes of `periods`, because the grid misses those between its steps."""
    extremes = {period.record.issued: period.extreme.value for period in periods if period.record}
    return [
        record
        if record.measured is None
        else record._replace(measured=extremes.get(record.issued, record.measured))
        for record in records
    ]


def _generate_intervals(result: ReplayResult, direction: Direction) -> Iterator[Interval]:
    timestamp, last_timestamp = result.interval
    while timestamp < last_timestamp:
        start, timestamp = map(int, result.learner.clock.get_period(direction, timestamp))
        yield start, timestamp
