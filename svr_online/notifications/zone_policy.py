"""The first four stages, joined for one zone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.config.zone_settings import ZoneSettings
from svr_online.notifications import escalation
from svr_online.notifications.conditions import (
    BROKER,
    Condition,
    Severity,
    build_alert_condition,
    build_conditions,
    is_limit_edited,
)
from svr_online.notifications.grouping import Incident, group_conditions, has_fresh_reading
from svr_online.notifications.messages import OK, Audience, Message
from svr_online.notifications.sentences import Composer, get_headline
from svr_online.notifications.suppression import MessageBudget, Silence, is_suppressed
from svr_online.notifications.triggers import Trigger, get_repeat_trigger, get_trigger
from svr_online.notifications.zone_report import ZoneReport
from svr_online.signals.signal_status import Fault

EARLY_REPEAT_FRACTION = 0.5  # of its interval, after which a repeat may join another zone's
LINK_GRACE_SECONDS = 15 * 60  # about as long as it takes to hear a sensor again


@dataclass
class ZoneState:
    """All that the policy stores for one zone."""

    incidents: dict[str, Incident] = field(default_factory=dict)
    budgets: dict[str, MessageBudget] = field(default_factory=dict)
    """By kind."""
    silence: Silence | None = None
    grace_until: int = 0
    """Until this time, a silent sensor is attributed to an outage of the link or of the service."""
    time: int = 0
    """The policy clock: the zone's time plus `clock_offset`."""
    clock_offset: int = 0
    """The sum of the backward steps of the zone's clock, so that no timer ever runs backwards."""


class ZonePolicy:
    """Turns one zone's reports into messages.

    Each decision compares the present state with what was last sent, so a report that is lost or
    processed twice does no harm.
    """

    def __init__(
        self,
        name: str,
        settings: ZoneSettings,
        timezone: tzinfo,
        state: ZoneState,
        create_id: Callable[[], str],
    ) -> None:
        """`state` is changed in place. `create_id` returns a string that it has not returned before."""
        self.name, self.settings, self.state = name, settings, state
        self._timezone, self._create_id = timezone, create_id
        self._report = ZoneReport(state.time - state.clock_offset)
        self._is_silenced = False

    def process_reports(self, reports: Sequence[ZoneReport], wall_time: float) -> list[Message]:
        """Update the incidents from `reports`, and return the messages that are due."""
        state = self.state
        self._is_silenced = state.silence is not None and state.silence.is_active(wall_time)
        if _has_silent_zone(reports) and not self._get_sensor_alarms():
            # Reports that come together are from a time in which the service was not listening.
            unobserved_seconds = min(reports[-1].time - reports[0].time, LINK_GRACE_SECONDS)
            state.grace_until = max(
                state.grace_until, reports[-1].time + state.clock_offset + unobserved_seconds
            )
        return [message for report in reports for message in self._process_report(report)]

    def has_unreported_silence(self, reports: Sequence[ZoneReport]) -> bool:
        """Return whether `reports` show a silent last thermometer that the grower has not been told of."""
        is_reported = any(incident.is_alarm_notified for incident in self._get_sensor_alarms())
        return not is_reported and _has_silent_zone(reports)

    def get_page_ids(self) -> list[str]:
        return [page_id for item in self.state.incidents.values() if (page_id := item.notified.page_id)]

    def _process_report(self, report: ZoneReport) -> list[Message]:
        state = self.state
        if (backward_seconds := state.time - state.clock_offset - report.time) > 0:
            state.clock_offset += backward_seconds
            for notified in (incident.notified for incident in state.incidents.values()):
                if notified.acknowledged_time is not None:  # it must not move on the zone's clock
                    notified.acknowledged_time += backward_seconds
        state.time, self._report = report.time + state.clock_offset, report
        conditions = {
            condition.key: condition for condition in build_conditions(report, self.settings, self._timezone)
        }
        group_conditions(state.incidents, conditions, report, self.settings, state.time)
        if not state.incidents:
            return []
        due: dict[str, Trigger] = {}
        # The broker comes first, because a message about it stands for the sensors that are silent.
        for key, incident in sorted(state.incidents.items(), key=lambda item: item[0] != BROKER):
            if self._is_silenced and not incident.notified.causes:  # it began within the silence
                escalation.record_silence(incident)
            trigger = get_trigger(
                incident, state.time, is_fresh=has_fresh_reading(incident, report, self.settings)
            )
            if trigger and not self._is_suppressed(incident, trigger):
                due[key] = trigger
            if key == BROKER and report.link_error and (key in due or incident.is_alarm_notified):
                state.grace_until = state.time + LINK_GRACE_SECONDS
        return [
            *self._send_all_clears(due),
            *self._send_waking(due),
            *self._send_watches(due),
            *self._send_escalation(),
        ]

    def repeat_early(self, kind: str) -> list[Message]:
        """Return the repeat for `kind` if it is due soon, so that it can share another zone's message."""
        incident = self.state.incidents.get(kind)
        trigger = incident and get_repeat_trigger(incident, self.state.time, EARLY_REPEAT_FRACTION)
        if not incident or not trigger or self._is_suppressed(incident, trigger):
            return []
        return list(self._send_waking({kind: trigger}))

    def acknowledge_incidents(self, page_ids: Sequence[str] | None = None) -> list[Message]:
        """Acknowledge the incidents with these `page_ids`, or all that wake, and return the confirmation."""
        incidents = [
            incident
            for incident in sorted(self.state.incidents.values(), key=_get_urgency, reverse=True)
            if incident.notified.acknowledged_time is None
            and (incident.is_waking if page_ids is None else incident.notified.page_id in page_ids)
        ]
        if not incidents:
            return []
        for incident in incidents:
            escalation.record_acknowledgement(incident, self.state.time)
        headline = f"acknowledged ({get_headline(incidents[0].condition)})"
        text = "Someone has acknowledged the alert. It still stands, and rings again only if it gets worse."
        return [self._build_message("acknowledgement", OK, headline, text, incidents)]

    def get_acknowledged_time(self, alert: Alert) -> int | None:
        """Return when `alert` was acknowledged, on the zone's clock."""
        incident = self.state.incidents.get(build_alert_condition(alert, self.settings.target).key)
        time = incident.notified.acknowledged_time if incident else None
        return None if time is None else time - self.state.clock_offset

    def set_silence(self, silence: Silence) -> None:
        self.state.silence = silence
        if silence.until > silence.since:
            for incident in self.state.incidents.values():
                escalation.record_silence(incident)

    def _get_sensor_alarms(self) -> list[Incident]:
        alarms = (
            incident for incident in self.state.incidents.values() if incident.severity is Severity.ALARM
        )
        return [incident for incident in alarms if incident.condition.kind == Kind.SENSOR]

    def _is_suppressed(self, incident: Incident, trigger: Trigger) -> bool:
        if self._is_inhibited(incident):
            return True
        budget = self.state.budgets.get(incident.condition.kind) or MessageBudget()
        return is_suppressed(trigger, budget, self.state.time, is_silenced=self._is_silenced)

    def _is_inhibited(self, incident: Incident) -> bool:
        """Return whether the incident's condition stands only until a reading shows what is true."""
        if not incident.severity:
            return False
        if incident.condition.kind == BROKER:
            return not self._report.link_error
        if is_limit_edited(incident.condition, self.settings):
            return True
        return incident.condition.cause == Fault.SILENT and self.state.time < self.state.grace_until

    def _get_standing(self) -> list[Incident]:
        """Return the incidents that have a condition, the most urgent first."""
        standing = (
            item for item in self.state.incidents.values() if item.severity and not self._is_inhibited(item)
        )
        return sorted(standing, key=_get_urgency, reverse=True)

    def _send_waking(self, due: dict[str, Trigger]) -> Iterator[Message]:
        """One message describes all of the zone's waking incidents, because they usually share a cause."""
        waking = [item for item in self._get_standing() if item.is_waking]
        # Only the most urgent of the unanswered incidents repeats, and its messages cover the others.
        repeating = next(
            (incident for incident in waking if incident.notified.acknowledged_time is None), None
        )
        triggered = [
            incident
            for incident in waking
            if (trigger := due.get(incident.condition.key))
            and (incident is repeating or not trigger.is_repeat)
        ]
        if not triggered:
            return
        # A repeat yields to an incident with news, so that the title names what has changed.
        lead = min(triggered, key=lambda incident: due[incident.condition.key].is_repeat)
        trigger = due[lead.condition.key]
        covered = [
            incident
            for incident in waking
            if incident in triggered
            or (incident.notified.page_id and _get_urgency(incident) <= _get_urgency(lead))
        ]
        related = [incident.condition for incident in waking if incident is not lead]
        text = self._get_composer(lead.condition).compose_alert(related)
        for incident in covered:
            incident_trigger = due.get(incident.condition.key, Trigger.REPEAT)
            escalation.record_waking_message(incident, incident_trigger, self.state.time, self._create_id)
        self._charge_budget(lead, trigger)
        level = max((incident.condition.level for incident in triggered), key=lambda level: level.severity)
        yield self._build_message(lead.condition.kind, level, get_headline(lead.condition), text, covered)

    def _send_watches(self, due: dict[str, Trigger]) -> Iterator[Message]:
        if incidents := self._select_incidents(due, Trigger.WATCH):
            lead, *others = (incident.condition for incident in incidents)
            text = self._get_composer(lead).compose_alert(others)
            for incident in incidents:
                escalation.record_condition(incident)
            self._charge_budget(incidents[0], Trigger.WATCH)
            yield self._build_message(lead.kind, lead.level, get_headline(lead), text, incidents)

    def _send_all_clears(self, due: dict[str, Trigger]) -> Iterator[Message]:
        if incidents := self._select_incidents(due, Trigger.ALL_CLEAR):
            remaining = [item for item in self._get_standing() if item.is_waking or item in incidents]
            composer = self._get_composer(incidents[0].condition)
            text = composer.compose_all_clear(incidents, [item.condition for item in remaining])
            headline = composer.get_all_clear_headline(incidents[0])
            if remaining and remaining[0].is_waking:  # the title must not reassure
                headline = f"{get_headline(remaining[0].condition)}; {headline}"
            yield self._build_message(incidents[0].condition.kind, OK, headline, text, incidents)
            self._charge_budget(incidents[0], Trigger.ALL_CLEAR)
            for incident in incidents:
                escalation.record_all_clear(incident)

    def _send_escalation(self) -> Iterator[Message]:
        if incidents := [
            item for item in self._get_standing() if escalation.is_escalation_due(item, self.state.time)
        ]:
            lead, *others = (incident.condition for incident in incidents)
            text = f"{self._get_composer(lead).compose_alert(others)} Nobody has answered the first message."
            for incident in incidents:
                incident.notified.is_escalated = True
            message = self._build_message(lead.kind, lead.level, get_headline(lead), text, incidents)
            message.audience = Audience.BACKUP
            yield message

    def _select_incidents(self, due: dict[str, Trigger], trigger: Trigger) -> list[Incident]:
        incidents = (self.state.incidents[key] for key in due if due[key] is trigger)
        return sorted(incidents, key=_get_urgency, reverse=True)

    def _charge_budget(self, incident: Incident, trigger: Trigger) -> None:
        budget = self.state.budgets.setdefault(incident.condition.kind, MessageBudget())
        budget.record_message(trigger, self.state.time)

    def _get_composer(self, lead: Condition) -> Composer:
        return Composer(self.settings, self._timezone, self._report, lead)

    def _build_message(
        self, kind: str, level: str, headline: str, text: str, incidents: list[Incident]
    ) -> Message:
        is_escalated = any(incident.notified.is_escalated for incident in incidents)
        message = Message(
            time=self._report.time,
            kind=kind,
            level=level,
            headline=headline,
            texts={self.name: text},
            labels=[self._get_composer(max(incidents, key=_get_urgency).condition).format_label(self.name)],
            subjects=[(self.name, incident.condition.key) for incident in incidents],
            audience=Audience.PRIMARY | Audience.BACKUP if is_escalated else Audience.PRIMARY,
        )
        if message.is_waking:
            message.page_ids = [page_id for incident in incidents if (page_id := incident.notified.page_id)]
        return message


def _has_silent_zone(reports: Sequence[ZoneReport]) -> bool:
    """Return whether the zone's last thermometer is silent, which is the only silence that is a `warning`."""
    alerts = (alert for report in reports for alert in report.alerts)
    return any(alert.cause == Fault.SILENT and alert.level is Level.WARNING for alert in alerts)


def _get_urgency(incident: Incident) -> tuple[int, int, bool, bool]:
    """Order by level and severity, and then put a limit before a sensor, and a sensor before the rest."""
    condition = incident.condition
    return (
        condition.level.severity,
        condition.severity,
        condition.limit is not None,
        condition.kind == Kind.SENSOR,
    )
