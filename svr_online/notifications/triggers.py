"""Stage 2, triggers: whether an incident is due a message, and why. Repeats back off here."""

from enum import Enum, auto

from svr_online.alerts.alert import Kind, Level
from svr_online.backoff import get_backoff_seconds
from svr_online.notifications.conditions import SERVICE, Severity
from svr_online.notifications.grouping import STABLE_SECONDS, Incident
from svr_online.times import HOUR

DEEPENING_STEP = 2.0  # °C
ROUNDING_TOLERANCE = 1e-6  # °C, so that readings which differ by exactly `DEEPENING_STEP` reach it

FIRST_REPEAT_SECONDS = 15 * 60
MAX_REPEAT_SECONDS = {Level.CRITICAL: 4 * HOUR, Level.WARNING: 12 * HOUR}
REPEAT_FACTOR = {Level.CRITICAL: 3, Level.WARNING: 8}

# A recurrence is worse than the earlier ones if it exceeds them by one of these.
WORSE_EXCESS = 0.2  # °C, about a sensor's noise
WORSE_SECONDS = 30 * 60
MAX_WORSE_DELAY_SECONDS = HOUR

WATCH_DELAY_SECONDS: dict[str, int] = {Kind.COLDER_THAN_EXPECTED: 90 * 60, SERVICE: 10 * 60}
"""A `watch` of these kinds usually ends or rises soon, so it is sent only if it lasts."""


class Trigger(Enum):
    """Why a message is due."""

    ALARM = auto()
    """The first excursion, one that is 2 °C deeper than was sent, or the first since an answer."""
    FIRST_WARNING = auto()
    WORSE_RECURRENCE = auto()
    ESCALATED_SEVERITY = auto()
    """The severity is above that of the last message, which may have been an all-clear."""
    ESSENTIAL_REPEAT = auto()
    """The first repeat, or one at the maximum interval."""
    REPEAT = auto()
    WATCH = auto()
    ALL_CLEAR = auto()

    @property
    def is_repeat(self) -> bool:
        return self in (Trigger.ESSENTIAL_REPEAT, Trigger.REPEAT)


def get_trigger(incident: Incident, now: int, *, is_fresh: bool) -> Trigger | None:
    """Return the strongest reason to notify about `incident`. An all-clear needs `is_fresh`."""
    notified = incident.notified
    if not incident.is_waking:
        if is_fresh and _is_all_clear_due(incident, now):
            return Trigger.ALL_CLEAR
        return Trigger.WATCH if _is_watch_due(incident, now) else None
    if incident.severity is Severity.ALARM and _is_alarm_due(incident):
        return Trigger.ALARM
    if _is_first_warning(incident):
        return Trigger.FIRST_WARNING
    if _is_worse_recurrence(incident) and now - notified.waking_time >= MAX_WORSE_DELAY_SECONDS:
        return Trigger.WORSE_RECURRENCE
    if incident.severity > notified.severity:
        return Trigger.ESCALATED_SEVERITY
    return get_repeat_trigger(incident, now)


def get_repeat_trigger(incident: Incident, now: int, interval_fraction: float = 1.0) -> Trigger | None:
    """Return a repeat if `interval_fraction` of the present interval has passed without an answer."""
    notified, level = incident.notified, incident.condition.level
    if not incident.is_waking or notified.acknowledged_time is not None:
        return None
    max_seconds = MAX_REPEAT_SECONDS[level]
    interval = get_backoff_seconds(
        notified.waking_count, FIRST_REPEAT_SECONDS, max_seconds, REPEAT_FACTOR[level]
    )
    if incident.severity < notified.severity:  # the grower has been told of worse
        interval = max_seconds
    elapsed = now - notified.waking_time
    if elapsed < interval_fraction * interval:
        return None
    is_first_alarm_repeat = incident.severity is Severity.ALARM and notified.waking_count <= 1
    return Trigger.ESSENTIAL_REPEAT if is_first_alarm_repeat or elapsed >= max_seconds else Trigger.REPEAT


def _is_alarm_due(incident: Incident) -> bool:
    notified = incident.notified
    is_first = not notified.excursion_count
    is_deeper = incident.excess - notified.excess >= DEEPENING_STEP - ROUNDING_TOLERANCE
    return is_first or is_deeper or incident.is_rearmed


def _is_first_warning(incident: Incident) -> bool:
    """A warning with a cause that is new to the incident, such as the heater, also counts as the first."""
    causes = {cause for severity, cause in incident.notified.causes if severity >= Severity.WARNING}
    cause = incident.condition.cause
    return incident.severity is Severity.WARNING and (
        not causes or (cause is not None and cause not in causes)
    )


def _is_worse_recurrence(incident: Incident) -> bool:
    if incident.severity < Severity.ALARM or incident.is_alarm_notified:
        return False
    current, worst = incident.excursion, incident.worst_earlier
    return current.excess >= worst.excess + WORSE_EXCESS or current.seconds >= worst.seconds + WORSE_SECONDS


def _is_watch_due(incident: Incident, now: int) -> bool:
    condition, notified = incident.condition, incident.notified
    if not incident.severity or notified.severity > Severity.WATCH:
        return False
    is_new = not notified.condition or (Severity.WATCH, condition.cause) not in notified.causes
    return is_new and now - incident.severity_since >= WATCH_DELAY_SECONDS.get(condition.kind, 0)


def _is_all_clear_due(incident: Incident, now: int) -> bool:
    """An all-clear that is likely to be contradicted waits until the pause has outlasted earlier ones."""
    notified = incident.notified
    if notified.severity <= incident.severity:
        return False
    is_one_level_down = notified.severity is Severity.WARNING and incident.severity is Severity.WATCH
    hold_seconds = STABLE_SECONDS if is_one_level_down else min(2 * incident.max_gap_seconds, STABLE_SECONDS)
    return now - incident.severity_since >= hold_seconds
