"""What can need a notification: a zone's alerts, and the failures of the service itself."""

import math
from collections.abc import Iterator
from datetime import tzinfo
from enum import IntEnum
from typing import NamedTuple

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.config.zone_settings import ZoneSettings
from svr_online.notifications.zone_report import ZoneReport
from svr_online.signals.limit_schedule import LimitSchedule

BROKER, SERVICE = "broker", "service"
"""The kinds of condition that are not a zone's alerts: no readings arrive, and an internal error."""
MODEL_FAILED, ZONE_FAILED = "model_failed", "zone_failed"
"""The causes of a `SERVICE` condition."""
NEAR_LIMIT = 5.0  # °C; a house can lose this much within the two hours that a warning looks ahead


class Severity(IntEnum):
    """How urgent a condition is. It follows `Level`, but the last thermometer's loss is an `ALARM`."""

    NONE = 0
    WATCH = 1
    WARNING = 2
    ALARM = 3
    """The crop is at risk, or nothing would show it."""


class Condition(NamedTuple):
    """One reason to notify."""

    kind: str
    severity: Severity
    cause: str | None = None
    input_signal: str | None = None
    """The input concerned. The target has no name here, so that renaming it continues its incidents."""
    alert: Alert | None = None

    @property
    def key(self) -> str:
        """Identifies the condition's incident within its zone."""
        return self.kind if self.input_signal is None else f"{self.kind} {self.input_signal}"

    @property
    def level(self) -> Level:
        """The level of its messages."""
        if self.alert:
            return self.alert.level
        return Level.WATCH if self.severity is Severity.WATCH else Level.WARNING

    @property
    def limit(self) -> float | None:
        """The temperature limit that it is about, in °C."""
        return self.alert.limit if self.alert and self.kind != Kind.TOO_HUMID else None


def build_conditions(report: ZoneReport, settings: ZoneSettings, timezone: tzinfo) -> Iterator[Condition]:
    """Yield the conditions that hold in `report`."""
    for alert in report.alerts:
        yield build_alert_condition(alert, settings.target, is_lost=alert.signal in report.lost_thermometers)
    if report.link_error:
        yield Condition(BROKER, Severity.ALARM)
    if not report.is_running:
        yield Condition(SERVICE, Severity.ALARM, ZONE_FAILED)
    elif report.failure_count:
        is_near_limit = any(
            compute_excess(kind, limit, report.select_thermometer(name).last_accepted) >= -NEAR_LIMIT
            for kind in (Kind.TOO_COLD, Kind.TOO_HOT)
            for limit in [get_limit(kind, settings, report.time, timezone)]
            for name in settings.thermometers
        )
        # One failure is usually over after a recovery from the stored state.
        is_urgent = report.failure_count > 1 and is_near_limit
        yield Condition(SERVICE, Severity.WARNING if is_urgent else Severity.WATCH, MODEL_FAILED)


def build_alert_condition(alert: Alert, target: str, *, is_lost: bool = False) -> Condition:
    """Return the condition for `alert`. `is_lost` says that its signal is a thermometer without a value."""
    severity = Severity(alert.level.severity)
    if alert.kind is Kind.SENSOR and severity is Severity.WARNING and is_lost:
        severity = Severity.ALARM
    is_named = alert.kind in (Kind.SENSOR, Kind.TOO_HUMID) and alert.signal != target
    return Condition(alert.kind, severity, alert.cause, alert.signal if is_named else None, alert)


def get_signal(condition: Condition, settings: ZoneSettings) -> str:
    """Return the signal that `condition` is about: by default, or if that has been removed, the target."""
    alert = condition.alert
    return alert.signal if alert and alert.signal in settings.signals else settings.target


def get_schedule(kind: str, settings: ZoneSettings) -> LimitSchedule | None:
    """Return the limit that alerts of this `kind` are about, if there is one."""
    if kind == Kind.TOO_COLD:
        return settings.limits.low_schedule
    return settings.limits.high_schedule if kind == Kind.TOO_HOT else None


def get_limit(kind: str, settings: ZoneSettings, timestamp: int, timezone: tzinfo) -> float | None:
    """Return the value in °C of `get_schedule` at `timestamp`."""
    schedule = get_schedule(kind, settings)
    return schedule.get_value(timestamp, timezone) if schedule else None


def is_limit_edited(condition: Condition, settings: ZoneSettings) -> bool:
    """Return whether `condition` is about a limit that `settings` no longer has at any time of day."""
    schedule = get_schedule(condition.kind, settings)
    return condition.limit is not None and not (schedule and schedule.contains_value(condition.limit))


def compute_excess(kind: str, limit: float | None, temperature: float) -> float:
    """Return the °C by which `temperature` is past `limit`, or -inf if either is missing."""
    if limit is None or math.isnan(temperature):
        return -math.inf
    return temperature - limit if kind == Kind.TOO_HOT else limit - temperature
