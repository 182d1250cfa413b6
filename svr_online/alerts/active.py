"""A zone's active alerts, and the only source of alert events."""

from collections.abc import Callable, Iterable

from svr_online.alerts.alert import (
    COLD_KINDS,
    HEAT_KINDS,
    Alert,
    AlertEvent,
    Change,
    ExtremeReading,
    Kind,
    Level,
)
from svr_online.signals.grid import Measurement
from svr_online.stateful import Snapshot, Stateful
from svr_online.temperature import PLAUSIBLE_JUMP

MAX_CONFIRMING_DISTANCE = PLAUSIBLE_JUMP / 2  # °C; nearer to a suspect reading than to the one before it


class ActiveAlerts(Stateful):
    """A zone's active alerts with their timestamps. It converts the detectors' output to events."""

    def __init__(self, thermometer_count: int = 1) -> None:
        self.alerts: tuple[Alert, ...] = ()
        self._has_several_thermometers = thermometer_count > 1
        self._suspects: dict[str, Measurement] = {}
        """Each thermometer's last reading, if it was suspect."""
        self.on_confirmed_reading: Callable[[Measurement], None] | None = None
        """A callback with each reading that counts towards an extreme, whether or not an alert is active."""

    def record_reading(self, reading: Measurement) -> None:
        """Update the alerts' extremes. A suspect `reading` counts once the next one is close to it."""
        suspect = self._suspects.pop(reading.signal, None)
        # An equal value confirms nothing, because a frozen sensor's readings are suspect too.
        if suspect and 0 < abs(reading.value - suspect.value) <= MAX_CONFIRMING_DISTANCE:
            self._record_confirmed_reading(suspect)
        if reading.is_suspect:
            self._suspects[reading.signal] = reading
        else:
            self._record_confirmed_reading(reading)

    def update(self, time: int, detected: Iterable[Alert], temperature: float) -> list[AlertEvent]:
        """Return the changes from the active alerts to `detected`.

        Of several alerts with one key, the most severe is kept, and of equally severe ones the first.
        """
        most_severe: dict[tuple[Kind, str], Alert] = {}
        for alert in detected:
            if alert.level.severity > most_severe.setdefault(alert.key, alert).level.severity:
                most_severe[alert.key] = alert
        previous_alerts = {alert.key: alert for alert in self.alerts}
        alerts: list[Alert] = []
        changes: list[tuple[Change, Alert, Level | None]] = []
        for alert in most_severe.values():
            if (previous := previous_alerts.pop(alert.key, None)) is None:
                alerts.append(alert._replace(began=alert.began or time, since=alert.began or time))
                changes.append((Change.BEGAN, alerts[-1], None))
                continue
            is_same_level = alert.level is previous.level
            since = previous.since if is_same_level else time
            alerts.append(alert._replace(began=previous.began, since=since, extreme=previous.extreme))
            if not is_same_level or alert.cause != previous.cause:
                changes.append((Change.CHANGED, alerts[-1], previous.level))
        changes += [(Change.ENDED, alert, alert.level) for alert in previous_alerts.values()]
        self.alerts = tuple(alerts)
        return [AlertEvent(time, *change, temperature, self.alerts) for change in changes]

    def get_snapshot(self) -> Snapshot:
        return {"alerts": [alert._asdict() for alert in self.alerts], "suspects": [*self._suspects.values()]}

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        self.alerts = tuple(map(build_alert_from_fields, snapshot["alerts"]))
        self._suspects = {fields[0]: Measurement(*fields) for fields in snapshot["suspects"]}

    def _record_confirmed_reading(self, reading: Measurement) -> None:
        if self.on_confirmed_reading:
            self.on_confirmed_reading(reading)
        if not self.alerts:
            return
        thermometer = reading.signal if self._has_several_thermometers else None
        values = [value for value in (reading.value, reading.other_value) if value is not None]

        def update_extreme(alert: Alert) -> Alert:
            if alert.kind not in COLD_KINDS + HEAT_KINDS or reading.time < alert.began:
                return alert
            select = min if alert.kind in COLD_KINDS else max
            value = select(values)
            if alert.extreme and select(alert.extreme.value, value) == alert.extreme.value:
                return alert
            return alert._replace(extreme=ExtremeReading(reading.time, value, thermometer))

        self.alerts = tuple(map(update_extreme, self.alerts))


def build_alert_from_fields(fields: Snapshot) -> Alert:
    """Rebuild an `Alert` from `fields`, the result of `Alert._asdict` after a JSON round trip."""
    alert = Alert(**fields)
    extreme = ExtremeReading(*alert.extreme) if alert.extreme else None
    return alert._replace(kind=Kind(alert.kind), level=Level(alert.level), extreme=extreme)
