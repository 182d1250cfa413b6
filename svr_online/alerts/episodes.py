"""Groups alert events into episodes, each with its level changes and its timeline."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import chain

from svr_online.alerts.alert import (
    COLD_KINDS,
    HEAT_KINDS,
    UNCONFIRMED,
    Alert,
    AlertEvent,
    Change,
    ExtremeReading,
    Kind,
    Level,
)
from svr_online.alerts.milestones import Milestone, MilestoneType, serialise_timeline
from svr_online.alerts.wording import format_alert, format_alert_title
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import Unit

PREDICTED_LIMIT_KINDS = {Kind.COLDER_THAN_EXPECTED: Kind.TOO_COLD, Kind.WARMER_THAN_EXPECTED: Kind.TOO_HOT}
"""For each anomaly alert, the kind of limit alert that it predicts."""


@dataclass
class Episode:
    """The history of one alert. All timestamps are in Unix seconds."""

    peak_event: AlertEvent
    """The first event at the episode's highest level."""
    level_changes: list[tuple[int, Level]]
    """The timestamp and the new level of each level change."""
    milestones: dict[MilestoneType, Milestone] = field(default_factory=dict)
    """The first of each type, except for the extreme and the acknowledgements."""
    extreme: ExtremeReading | None = None
    acknowledgement_timestamps: set[int] = field(default_factory=set)

    @property
    def limit_timestamp(self) -> int | None:
        """The timestamp at which a reading first reached the predicted limit."""
        milestone = self.milestones.get(MilestoneType.REACHED)
        return milestone.time if milestone else None

    @property
    def end_timestamp(self) -> int | None:
        milestone = self.milestones.get(MilestoneType.ENDED)
        return milestone.time if milestone else None

    @property
    def start_timestamp(self) -> int:
        return self.peak_event.alert.began

    @property
    def kind(self) -> Kind:
        return self.peak_event.alert.kind

    @property
    def level(self) -> Level:
        """The highest level of the episode."""
        return self.peak_event.alert.level

    @property
    def warning_timestamp(self) -> int | None:
        """The first timestamp at `warning` or above, or None if there is none."""
        return next((timestamp for timestamp, level in self.level_changes if level is not Level.WATCH), None)

    @property
    def crossing_timestamps(self) -> list[int]:
        return [timestamp for timestamp, level in self.level_changes if level is Level.CRITICAL]

    @property
    def level_intervals(self) -> list[tuple[int, int | None, Level]]:
        """The (start, end, level) of each level. The last end is None while the alert is active."""
        end_timestamps = [*(timestamp for timestamp, _ in self.level_changes[1:]), self.end_timestamp]
        return [
            (start, end, level)
            for (start, level), end in zip(self.level_changes, end_timestamps, strict=True)
        ]

    @property
    def lead_time_minutes(self) -> int | None:
        return None if self.limit_timestamp is None else (self.limit_timestamp - self.start_timestamp) // 60

    @property
    def timeline(self) -> list[Milestone]:
        """All milestones, in no particular order. Events that were stored without an extreme give none."""
        milestones = [
            *self.milestones.values(),
            *(Milestone(MilestoneType.ACKNOWLEDGED, time) for time in self.acknowledgement_timestamps),
        ]
        if not self.extreme:
            return milestones
        extreme_type, sign = (
            (MilestoneType.LOWEST, 1) if self.kind in COLD_KINDS else (MilestoneType.HIGHEST, -1)
        )
        # The reading that an alert began with may be from before it, or may not have been confirmed.
        candidates = [
            milestone._replace(type=extreme_type)
            for milestone in (*milestones, Milestone(extreme_type, *self.extreme))
            if milestone.type is not MilestoneType.UNCONFIRMED and not math.isnan(milestone.temperature)
        ]
        return [*milestones, min(candidates, key=lambda extreme: (sign * extreme.temperature, extreme.time))]

    def record_milestone(self, milestone_type: MilestoneType, time: int, event: AlertEvent) -> None:
        """Add a milestone with the reading that `event` quotes, unless there is one of that type."""
        alert, milestone = event.alert, Milestone(milestone_type, time)
        if self.kind in COLD_KINDS + HEAT_KINDS and time == event.time:
            if alert.temperature is None:
                milestone = milestone._replace(temperature=event.temperature)
            elif event.change is not Change.ENDED:  # an ended alert quotes an earlier reading
                milestone = milestone._replace(temperature=alert.temperature, thermometer=alert.signal)
        self.milestones.setdefault(milestone_type, milestone)

    def record_event(self, event: AlertEvent) -> None:
        """Apply the next `event` of this episode's alert."""
        alert = event.alert
        self.extreme = alert.extreme or self.extreme
        if event.change is Change.ENDED:
            self.record_milestone(MilestoneType.ENDED, event.time, event)
            return
        if alert.level is not self.level_changes[-1][1]:
            self.level_changes.append((event.time, alert.level))
        if self.kind not in COLD_KINDS + HEAT_KINDS:
            self.record_milestone(MilestoneType.BEGAN, alert.began, event)
        elif alert.level.severity >= self.level.severity and alert.level is not Level.CRITICAL:
            milestone_type = MilestoneType(UNCONFIRMED if alert.cause == UNCONFIRMED else alert.level)
            self.record_milestone(milestone_type, alert.since, event)
        if alert.level.severity > self.level.severity:
            self.peak_event = event

    def to_json(self, timezone: tzinfo, unit: Unit) -> dict[str, object]:
        """Return the form of the API and of `replay --json`, with texts and temperatures in `unit`."""
        timestamps = {
            "time": self.start_timestamp,
            "warned": self.warning_timestamp,
            "reached": self.limit_timestamp,
            "ended": self.end_timestamp,
        }
        alert = self.peak_event.alert
        return {
            **{
                name: None if timestamp is None else format_iso_timestamp(timestamp, timezone)
                for name, timestamp in timestamps.items()
            },
            **{name: getattr(alert, name) for name in ("kind", "level", "signal", "cause")},
            "title": format_alert_title(alert, unit),
            "unit": unit,
            "timeline": serialise_timeline(self.timeline, timezone, unit),
            "text": format_alert(alert, self.peak_event.temperature, unit, timezone),
            "notice_minutes": self.lead_time_minutes,
            "levels": [
                {"time": format_iso_timestamp(timestamp, timezone), "level": level}
                for timestamp, level in self.level_changes
            ],
            "crossings": [
                format_iso_timestamp(timestamp, timezone) for timestamp in self.crossing_timestamps
            ],
        }


def build_episodes(events: Iterable[AlertEvent], active_alerts: Iterable[Alert] = ()) -> list[Episode]:
    """Return the episodes of `events`, ordered by start. An alert's `BEGAN` event may be missing.

    `active_alerts` are those that remain after `events`. They have the latest extremes, and stand in for
    events that were never stored.
    """
    current_events = (
        AlertEvent(alert.since, Change.CHANGED, alert, alert.level, math.nan, ()) for alert in active_alerts
    )
    all_episodes: list[Episode] = []
    active_episodes: dict[tuple[Kind, str], Episode] = {}
    acknowledgements: dict[tuple[tuple[Kind, str], int], set[int]] = defaultdict(set)
    for event in chain(events, current_events):
        alert = event.alert
        # Another thread stores an acknowledgement, so it may be out of order.
        timestamps = acknowledgements[alert.key, alert.began]
        if event.change is Change.ACKNOWLEDGED:
            timestamps.add(event.time)
            continue
        if event.change is Change.BEGAN or alert.key not in active_episodes:
            episode = Episode(event, [(alert.since, alert.level)], acknowledgement_timestamps=timestamps)
            all_episodes.append(episode)
            active_episodes[alert.key] = episode
        active_episodes[alert.key].record_event(event)
        if event.change is Change.ENDED:
            del active_episodes[alert.key]
        for episode in active_episodes.values():
            limit_episode = active_episodes.get((PREDICTED_LIMIT_KINDS.get(episode.kind, episode.kind), ""))
            if limit_episode and limit_episode.level_changes[-1][1] is Level.CRITICAL:
                episode.record_milestone(MilestoneType.REACHED, event.time, event)
    return all_episodes
