"""Stage 1, grouping: conditions that come and go become incidents."""

from dataclasses import dataclass, field

from svr_online.alerts.alert import Kind
from svr_online.config.zone_settings import ZoneSettings
from svr_online.notifications.conditions import SERVICE, Condition, Severity, compute_excess, get_signal
from svr_online.notifications.zone_report import ZoneReport
from svr_online.times import HOUR

INCIDENT_TIMEOUT_SECONDS = 6 * HOUR
STABLE_SECONDS = 3 * HOUR


@dataclass
class Excursion:
    """One continuous period at `Severity.ALARM`."""

    seconds: int = 0
    excess: float = 0.0
    """The most by which an accepted reading passed the limit, in °C."""


@dataclass
class NotifiedState:
    """What the grower has been told about an incident, and has answered."""

    condition: Condition | None = None
    """The most severe one that was sent since the last all-clear."""
    causes: set[tuple[Severity, str | None]] = field(default_factory=set)
    """Each (severity, cause) that was ever sent."""
    excess: float = 0.0
    """The °C past the limit in the latest message."""
    excursion_count: int = 0
    """The incident's `excursion_count` at the latest alarm message."""
    waking_time: int = 0
    """Of the latest waking message."""
    waking_count: int = 0
    """Waking messages since the severity last rose or the grower last answered."""
    page_id: str | None = None
    """Identifies the unanswered waking messages, to which tokens refer."""
    escalation_time: int | None = None
    """When the backup receivers are due to be told."""
    is_escalated: bool = False
    acknowledged_time: int | None = None
    rearm_after: int | None = None
    """The `excursion_count` at the last acknowledgement or silence. The next excursion always wakes."""

    @property
    def severity(self) -> Severity:
        return self.condition.severity if self.condition else Severity.NONE


@dataclass
class Incident:
    """One kind of condition in one zone, from its first occurrence until six hours pass without one.

    Times are seconds on the zone's monotonic policy clock.
    """

    condition: Condition
    """The present one or, once it has ended, the last."""
    severity: Severity = Severity.NONE
    severity_since: int = 0
    max_gap_seconds: int = 0
    """The longest pause after which the condition came back, since its severity was last stable."""
    excess: float = 0.0
    """The °C by which the last accepted reading is past the limit, or 0."""
    extreme: float | None = None
    """The reading furthest past the limit since the last all-clear."""
    excursion_count: int = 0
    excursion: Excursion = field(default_factory=Excursion)
    """The present or last one."""
    worst_earlier: Excursion = field(default_factory=Excursion)
    """The greatest duration and the greatest excess of the excursions before it."""
    was_accepted: bool = False
    """Whether it last ended because the grower accepted the house's behaviour."""
    notified: NotifiedState = field(default_factory=NotifiedState)

    @property
    def is_waking(self) -> bool:
        return self.severity >= Severity.WARNING

    @property
    def is_alarm_notified(self) -> bool:
        """Whether it is in an excursion that a message has described."""
        return self.severity is Severity.ALARM and self.notified.excursion_count == self.excursion_count

    @property
    def is_rearmed(self) -> bool:
        """Whether an excursion other than the first has begun since the last acknowledgement or silence."""
        rearm_after = self.notified.rearm_after
        return rearm_after is not None and self.excursion_count > max(rearm_after, 1)

    def update(self, condition: Condition | None, report: ZoneReport, now: int, *, is_fresh: bool) -> None:
        """Apply the zone's present `condition`, which is None if the zone has none of this kind.

        The severity falls only if `is_fresh`. An alert may be missing merely because the zone has lost its
        state, as after a change of its step or target.
        """
        severity = condition.severity if condition else Severity.NONE
        if severity >= self.severity or is_fresh:
            self.condition = condition or self.condition
            if severity != self.severity:
                self._change_severity(severity, now)
                self.was_accepted = report.is_accepted
            if condition and severity == self.notified.severity and condition.limit is not None:
                self.notified.condition = (
                    condition  # so that an edited limit is not given as the reason later
                )
        kind, limit, alert = self.condition.kind, self.condition.limit, self.condition.alert
        reading = (report.select_thermometer(alert.signal) if alert else report).last_accepted
        self.excess = max(compute_excess(kind, limit, reading), 0.0)
        if self.severity is Severity.ALARM:
            self.excursion = Excursion(now - self.severity_since, max(self.excursion.excess, self.excess))
            if self.excess and (
                self.extreme is None or self.excess > compute_excess(kind, limit, self.extreme)
            ):
                self.extreme = reading

    def is_expired(self, now: int) -> bool:
        return not self.severity and now - self.severity_since >= INCIDENT_TIMEOUT_SECONDS

    def _change_severity(self, severity: Severity, now: int) -> None:
        if (elapsed := now - self.severity_since) >= STABLE_SECONDS:
            self.max_gap_seconds = 0
        elif not self.severity or (self.excursion_count and not self.is_waking and severity > self.severity):
            self.max_gap_seconds = max(self.max_gap_seconds, elapsed)
        self.severity, self.severity_since = severity, now
        if severity is Severity.ALARM:
            last, worst = self.excursion, self.worst_earlier
            self.worst_earlier = Excursion(max(last.seconds, worst.seconds), max(last.excess, worst.excess))
            self.excursion, self.excursion_count = Excursion(), self.excursion_count + 1
        if not self.is_waking:
            self.notified.escalation_time = None
        if not severity:  # tokens and acknowledgements end with their alert
            self.notified.page_id = self.notified.acknowledged_time = None


def group_conditions(
    incidents: dict[str, Incident],
    conditions: dict[str, Condition],
    report: ZoneReport,
    settings: ZoneSettings,
    now: int,
) -> None:
    """Open, update and close a zone's `incidents` in place. Both dictionaries are by `Condition.key`."""
    for key, incident in list(incidents.items()):
        is_removed = (incident.condition.input_signal or settings.target) not in settings.signals
        if is_removed or (incident.is_expired(now) and not incident.notified.condition):
            del incidents[key]
        elif incident.is_expired(now) and key in conditions:
            # A new incident begins, and inherits the all-clear that is still owed.
            notified = NotifiedState(incident.notified.condition, is_escalated=incident.notified.is_escalated)
            incidents[key] = Incident(conditions[key], notified=notified)
    for key in conditions.keys() - incidents.keys():
        incidents[key] = Incident(conditions[key])
    for key, incident in incidents.items():
        incident.update(
            conditions.get(key), report, now, is_fresh=has_fresh_reading(incident, report, settings)
        )


def has_fresh_reading(incident: Incident, report: ZoneReport, settings: ZoneSettings) -> bool:
    """Return whether `report` has the evidence on which `incident` may be lowered or called off."""
    if incident.condition.kind == SERVICE and not report.has_model:
        return False
    signal = get_signal(incident.condition, settings)
    if signal in report.fresh_signals:
        return True
    # The other thermometers stand in for one that has failed.
    has_failed = signal in report.lost_thermometers and any(
        alert.key == (Kind.SENSOR, signal) for alert in report.alerts
    )
    return has_failed and not report.fresh_signals.isdisjoint(report.thermometers)
