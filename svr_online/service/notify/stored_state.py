"""The notifier's record in the state file, and its migration from release 0.2.0."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pydantic import TypeAdapter

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.notifications.conditions import BROKER, Condition, Severity, build_alert_condition, get_limit
from svr_online.notifications.grouping import Incident, NotifiedState
from svr_online.notifications.messages import Audience, Message
from svr_online.notifications.policy import PolicyState
from svr_online.notifications.suppression import Silence
from svr_online.notifications.zone_policy import ZoneState
from svr_online.service.notify.allowance import DailyAllowance
from svr_online.service.notify.outbox import Outbox, QueuedMessage
from svr_online.service.state.store import Store
from svr_online.service.zone_status import ZoneStatus
from svr_online.signals.signal_status import Fault

RECORD_NAME = "notifications"
FORMAT_2_RECORD_NAME = "notify"

log = logging.getLogger(__name__)


@dataclass
class NotifierState:
    """One record, so that a message and the fact that it was created are saved together."""

    policy: PolicyState = field(default_factory=PolicyState)
    outbox: Outbox = field(default_factory=Outbox)
    allowance: DailyAllowance = field(default_factory=DailyAllowance)
    last_summary_date: date | None = None
    last_connected_time: float | None = None
    """Roughly when the daemon last ran with its broker, in Unix seconds."""


_SCHEMA = TypeAdapter(NotifierState)


def dump_records(state: NotifierState) -> dict[str, object]:
    """Return the records for `Store.save_records`."""
    return {RECORD_NAME: _SCHEMA.dump_python(state, mode="json"), FORMAT_2_RECORD_NAME: None}


def load_state(store: Store, statuses: Mapping[str, ZoneStatus]) -> NotifierState:
    """Return the stored state, or a new one. `statuses` are the zones as they were restored."""
    try:
        if record := store.load_record(FORMAT_2_RECORD_NAME):
            return _migrate_record(record, statuses)
        return _SCHEMA.validate_python(store.load_record(RECORD_NAME) or {})
    except ValueError, LookupError, TypeError:
        log.error("The stored messages are damaged. Alerts that stand will be sent again.")
        return NotifierState()


def _migrate_record(record: Any, statuses: Mapping[str, ZoneStatus]) -> NotifierState:
    state = NotifierState(last_connected_time=record["absence"]["next_note"])
    for name, status in statuses.items():
        silence = record["silences"].get(name)
        zone = state.policy.zones[name] = ZoneState(silence=Silence(*silence) if silence else None)
        for subject, (_, time, level, was_critical) in record["sent"].get(name, {}).items():
            kind, _, signal = subject.partition(" ")
            # That release held back a sensor's message while it waited for others, and it is still owed.
            if kind != Kind.SENSOR or f"{name}/{signal}" in record["outages"]["failed"]:
                condition = _migrate_condition(Kind(kind), Level(level), signal, was_critical, status)
                zone.incidents[condition.key] = _build_notified_incident(condition, time)
        if record["outages"]["broker"] == "down":
            broker = Condition(BROKER, Severity.ALARM)
            zone.incidents[BROKER] = _build_notified_incident(broker, int(state.last_connected_time or 0))
    state.outbox.receivers = dict.fromkeys(record["outbox"]["known"], Audience.PRIMARY)
    for item in record["outbox"]["waiting"]:
        subjects = [("", subject) for subject in item["subjects"]]
        message = Message(
            item["time"], "", item["level"], item["title"], {"": item["text"]}, subjects=subjects
        )
        state.outbox.pending.append(
            QueuedMessage(message, item["queued"], set(item["settled"]), bool(item["settled"]))
        )
    return state


def _migrate_condition(
    kind: Kind, level: Level, signal: str, was_critical: bool, status: ZoneStatus
) -> Condition:
    """Return the condition that the grower was told of. The zone's alert, if it stands, has the details."""
    limit = get_limit(kind, status.settings, status.time or 0, status.timezone)
    fallback = Alert(kind, level, signal, Fault.SILENT if kind is Kind.SENSOR else None, limit)
    alert = next((alert for alert in status.alerts if alert.key == fallback.key), fallback)
    alert = alert._replace(level=Level.CRITICAL if was_critical and alert is fallback else level)
    return build_alert_condition(alert, status.settings.target, is_lost=alert.cause != Fault.FAHRENHEIT)


def _build_notified_incident(condition: Condition, time: int) -> Incident:
    excursion_count = int(condition.severity is Severity.ALARM)
    notified = NotifiedState(
        condition,
        causes={(condition.severity, condition.cause)},
        excursion_count=excursion_count,
        waking_time=time,
        waking_count=1,
        rearm_after=excursion_count,
    )
    return Incident(condition, condition.severity, time, excursion_count=excursion_count, notified=notified)
