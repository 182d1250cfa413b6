"""A limit's incidents in a replay: each crossing and each false alarm, with its outcome and its timeline.

Every count of the alerts in the verdict is a count of these.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from svr_online.alerts.alert import COLD_KINDS, HEAT_KINDS
from svr_online.alerts.milestones import Milestone, MilestoneType
from svr_online.alerts.wording import TITLES
from svr_online.forecast.distribution import Direction
from svr_online.logs import Series
from svr_online.replay.alarm_scores import (
    MAX_NOTICE_SECONDS,
    MIN_GAP_SECONDS,
    MIN_NOTICE_MINUTES,
    Interval,
    score_limit,
)
from svr_online.replay.engine import ReplayResult
from svr_online.replay.summary_text import format_length
from svr_online.signals.limit_schedule import LimitSchedule
from svr_online.temperature import format_temperature

MIN_QUOTED_MARGIN = 0.1  # °C; a smaller one is lost in the rounding of the displayed temperatures


class Outcome(StrEnum):
    """How an incident is counted. Of several in one night, the first in this order describes the night."""

    MISSED = auto()
    WARNED = auto()
    SET_ASIDE = auto()
    FALSE_WARNING = auto()
    FALSE_WATCH = auto()


class Incident(NamedTuple):
    """One crossing with the alerts before it, or one alert without a crossing."""

    outcome: Outcome
    interval: Interval
    """The crossing, or else the time for which the alert was active."""
    is_crossing: bool
    note: str
    """The reason for `outcome`, as a sentence for the grower."""
    timeline: list[Milestone]
    notice_minutes: int | None = None
    """From the warning to a judged crossing."""


class LimitReview:
    """The scores and the incidents of one limit."""

    def __init__(self, result: ReplayResult, schedule: LimitSchedule) -> None:
        setup = result.setup
        self.schedule, self._unit, self._delay = schedule, setup.unit, setup.settings.limits.delay
        self.direction = Direction.HIGH if schedule.is_high else Direction.LOW
        _, self._anomaly_kind = kinds = HEAT_KINDS if schedule.is_high else COLD_KINDS
        self._readings = result.readings
        self._excesses = [
            replace(
                series,
                values=self.direction * (series.values - schedule.get_values(series.stamps, setup.timezone)),
            )
            for series in self._readings.values()
        ]
        self._gaps = result.find_gaps(setup.settings.thermometers)
        self._episodes = [episode for episode in result.episodes if episode.kind in kinds]
        self.scores = score_limit(self._excesses, self._episodes, self._gaps, self._delay)
        self.incidents = sorted(self._generate_incidents(), key=lambda incident: incident.interval)

    def _generate_incidents(self) -> Iterator[Incident]:
        scores = self.scores
        yield from map(self._build_crossing_incident, scores.crossings)
        for alarm in scores.watch.false:
            yield self._build_false_incident(alarm, is_warning=alarm in scores.warning.false)
        for alarm in scores.warning.unjudged:
            note = "The readings stop during this warning, so nothing shows whether the limit was reached."
            timeline = self._build_timeline({MilestoneType.WARNING: alarm[0]}, alarm[1])
            yield Incident(Outcome.SET_ASIDE, alarm, False, note, timeline)

    def _build_crossing_incident(self, crossing: Interval) -> Incident:
        start, end = crossing
        warning_time, watch_time = self.scores.warning.onsets.get(start), self.scores.watch.onsets.get(start)
        times = {
            MilestoneType.WATCH: watch_time if watch_time != warning_time else None,
            MilestoneType.WARNING: warning_time,
            MilestoneType.REACHED: start,
            MilestoneType.CLEARED: self._find_next_reading(end),
        }
        timeline = self._build_timeline(times, end)
        if start in self.scores.unjudged_starts:
            return Incident(
                Outcome.SET_ASIDE, crossing, True, self._explain_gap(start - self._delay), timeline
            )
        if warning_time is None:
            return Incident(Outcome.MISSED, crossing, True, self._explain_miss(start, watch_time), timeline)
        minutes = (start - warning_time) // 60
        outcome, qualifier = (
            (Outcome.WARNED, "") if minutes >= MIN_NOTICE_MINUTES else (Outcome.MISSED, "only ")
        )
        note = f"{self._describe_warning(warning_time)} came {qualifier}{format_length(60 * minutes)} ahead."
        return Incident(outcome, crossing, True, note, timeline, minutes)

    def _build_false_incident(self, alarm: Interval, *, is_warning: bool) -> Incident:
        outcome, onset_type, subject = Outcome.FALSE_WATCH, MilestoneType.WATCH, "A watch"
        start, end = alarm
        if is_warning:
            outcome, onset_type = Outcome.FALSE_WARNING, MilestoneType.WARNING
            subject = self._describe_warning(start)
        if end - start >= MAX_NOTICE_SECONDS or any(start < time <= end for time, _ in self.scores.crossings):
            end = min(end, start + MAX_NOTICE_SECONDS - 1)
            note = f"{subject} came, and the limit was not reached within a day."
            return Incident(
                outcome, (start, end), False, note, self._build_timeline({onset_type: start}, end)
            )
        note = f"{subject} came. {self._describe_margin(alarm)}"
        timeline = self._build_timeline({onset_type: start, MilestoneType.ENDED: end}, end)
        return Incident(outcome, alarm, False, note, timeline)

    def _build_timeline(self, times: dict[MilestoneType, int | None], end: int) -> list[Milestone]:
        """Return a milestone at each of `times` that is not None, and the extreme from the first to `end`."""
        known_times = {milestone_type: time for milestone_type, time in times.items() if time is not None}
        extreme_type = MilestoneType.HIGHEST if self.schedule.is_high else MilestoneType.LOWEST
        start = min(known_times.values())
        if MilestoneType.REACHED in known_times:
            start = min(start, known_times[MilestoneType.REACHED] - self._delay)
        return [
            *(
                self._find_extreme(milestone_type, time, time)._replace(time=time)
                for milestone_type, time in known_times.items()
            ),
            self._find_extreme(extreme_type, start, end),
        ]

    def _find_extreme(self, milestone_type: MilestoneType, start: int, end: int) -> Milestone:
        """Return the first most extreme reading from `start` to `end`, including those held at `start`."""
        windows = {name: _select_window(series, start, end) for name, series in self._readings.items()}
        newest_time = max(int(window.stamps.max(initial=0)) for window in windows.values())
        candidates = []
        for name, window in windows.items():
            # A thermometer that fell silent long before the others holds no valid value.
            if len(window.stamps) and window.stamps[-1] >= min(start, newest_time) - MIN_GAP_SECONDS:
                index = np.argmax(self.direction * window.values)
                time, value = max(int(window.stamps[index]), start), float(window.values[index])
                candidates.append(Milestone(milestone_type, time, value, name if len(windows) > 1 else None))
        return min(
            candidates,
            key=lambda milestone: (-self.direction * milestone.temperature, milestone.time),
            default=Milestone(milestone_type, start),
        )

    def _find_next_reading(self, timestamp: int) -> int | None:
        """Return when a thermometer that was past the limit at `timestamp` next read, unless it was lost."""
        for series in self._excesses:
            index = int(np.searchsorted(series.stamps, timestamp, "right"))
            if 0 < index < len(series.stamps) and series.stamps[index - 1] == timestamp:
                is_lost = any(
                    start == timestamp and end - start >= MIN_GAP_SECONDS for start, end in self._gaps
                )
                if series.values[index - 1] >= 0 > series.values[index] and not is_lost:
                    return int(series.stamps[index])
        return None

    def _describe_warning(self, timestamp: int) -> str:
        is_anomaly = any(
            episode.kind is self._anomaly_kind and episode.warning_timestamp == timestamp
            for episode in self._episodes
        )
        return f"A warning (“{TITLES[self._anomaly_kind].lower()}”)" if is_anomaly else "A warning"

    def _describe_margin(self, alarm: Interval) -> str:
        windows = (_select_window(series, *alarm) for series in self._excesses)
        margin = -max(window.values.max(initial=-np.inf) for window in windows)
        if margin == np.inf:
            return "It rested on no accepted reading."
        if margin <= 0 and self._delay:
            return "The limit was passed for less than the delay."
        if margin < MIN_QUOTED_MARGIN:
            return "The limit was all but reached."
        margin_text = format_temperature(margin, self._unit, difference=True)
        return f"While it lasted, the readings stayed {margin_text} clear of the limit."

    def _explain_gap(self, timestamp: int) -> str:
        gaps = [
            (start, end) for start, end in self._gaps if end <= timestamp and end - start >= MIN_GAP_SECONDS
        ]
        if not gaps:
            return "The limit was already reached as the log began, so no warning could have come."
        length = format_length(gaps[-1][1] - gaps[-1][0])
        return f"The limit was already reached as readings resumed after a gap of {length}."

    def _explain_miss(self, timestamp: int, watch_time: int | None) -> str:
        if any(start < timestamp <= end for start, end in self.scores.warning_intervals):
            return "An earlier warning still stood, and no new one came."
        return "No warning came before it." if watch_time is None else "Only a quiet watch came before it."


def review_limits(result: ReplayResult) -> dict[Direction, LimitReview]:
    """Return a review of each limit that is set."""
    limits = result.setup.settings.limits
    reviews = (
        LimitReview(result, schedule) for schedule in (limits.low_schedule, limits.high_schedule) if schedule
    )
    return {review.direction: review for review in reviews}


def _select_window(series: Series, start: int, end: int) -> Series:
    """Return the readings after `start` up to `end`, and the one that holds at `start`."""
    first, stop = np.searchsorted(series.stamps, (start, end), "right")
    rows = slice(max(first - 1, 0), stop)
    return replace(series, stamps=series.stamps[rows], values=series.values[rows])
