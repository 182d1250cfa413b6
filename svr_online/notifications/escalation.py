"""Stage 4, escalation: a waking message awaits an answer, and goes to the backup receivers without one."""

from collections.abc import Callable

from svr_online.notifications.conditions import Severity
from svr_online.notifications.grouping import Incident
from svr_online.notifications.triggers import Trigger

ESCALATION_SECONDS = 15 * 60


def record_waking_message(
    incident: Incident, trigger: Trigger, now: int, create_id: Callable[[], str]
) -> None:
    """Record that a waking message has described `incident`.

    An acknowledgement and a token cover only what was known when they were given. So a higher severity,
    or any waking message after an acknowledgement, opens a new page with a new escalation timer.
    """
    notified = incident.notified
    has_risen = incident.severity > notified.severity or not notified.waking_count
    if has_risen or (trigger is Trigger.ALARM and not incident.is_alarm_notified):
        notified.waking_count = 0
    if not notified.waking_count or not notified.page_id:
        notified.page_id = create_id()
        if notified.escalation_time is None:
            notified.escalation_time = now + ESCALATION_SECONDS
    notified.waking_time, notified.waking_count = now, notified.waking_count + 1
    notified.acknowledged_time = None
    if incident.severity is Severity.ALARM:
        if incident.is_rearmed:
            notified.rearm_after = None
        notified.excursion_count = incident.excursion_count
    record_condition(incident)


def record_condition(incident: Incident) -> None:
    """Record that a message has described the present condition of `incident`."""
    notified = incident.notified
    notified.causes.add((incident.severity, incident.condition.cause))
    notified.excess = incident.excess
    if incident.severity >= notified.severity:
        notified.condition = incident.condition


def record_all_clear(incident: Incident) -> None:
    """Record an all-clear, which also mentions a `watch` that remains."""
    notified = incident.notified
    notified.condition = notified.page_id = notified.acknowledged_time = incident.extreme = None
    notified.is_escalated, notified.excess = False, 0.0
    if incident.severity:
        record_condition(incident)


def record_acknowledgement(incident: Incident, now: int) -> None:
    """Stop the repeats and the escalation of `incident` until its alert ends or worsens."""
    notified = incident.notified
    record_silence(incident)
    notified.acknowledged_time, notified.page_id, notified.waking_count = now, None, 0
    if incident.severity is Severity.WARNING:
        record_condition(incident)  # a silence may have kept it from the phone


def record_silence(incident: Incident) -> None:
    """A grower who sets a silence is awake, so no backup receiver is needed."""
    incident.notified.rearm_after, incident.notified.escalation_time = incident.excursion_count, None


def is_escalation_due(incident: Incident, now: int) -> bool:
    notified = incident.notified
    return (
        not notified.is_escalated and notified.escalation_time is not None and now >= notified.escalation_time
    )
