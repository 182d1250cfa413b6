"""Forecasts, alerts and summaries as MQTT messages."""

import json
import time

from svr_online.alerts.alert import Alert, AlertEvent
from svr_online.forecast.distribution import Forecast, ForecastDistribution
from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.mqtt.handler import Message, build_zone_topic
from svr_online.service.summary import serialise_alert, serialise_forecast, serialise_summary
from svr_online.service.zone_status import State, Update, ZoneStatus


class Publisher:
    """An output that keeps each zone's three retained topics up to date."""

    def __init__(self, broker: BrokerConnection) -> None:
        self.broker = broker
        self._published_sources: dict[tuple[str, str], object] = {}
        """For each (zone, topic), the data from which its retained message was built."""

    def __call__(self, update: Update) -> None:
        status, zone = update.status, update.status.name
        if status.model and status.model.time is None:
            # A zone with no history has no earlier forecast on the broker to withdraw.
            self._published_sources.setdefault((zone, "forecast"), None)
        for event in update.events:
            if isinstance(event, AlertEvent):
                self._publish_alerts(status, event.active)
            else:
                self._publish_forecast(status, event.forecast, event.humidity_distribution, event.sample.time)
        self._publish_alerts(status, status.alerts)  # the minutes count down between events
        if status.time is not None:
            self._publish_forecast(status, status.forecast, status.humidity_distribution, status.time)
        elif status.state is State.PAUSED:
            self._publish_forecast(status, None, None, int(time.time()))
        summary_source = (
            status.settings,
            status.timezone,
            status.state,
            status.alerts,
            status.model,
            status.target.is_overdue,
            status.silenced_until,
        )
        if self._record_change(zone, "summary", summary_source) or update.steps:
            self._publish_json(zone, "summary", serialise_summary(status))

    def remove_zone(self, zone: str) -> None:
        """Delete the retained messages of `zone`, after those that are still unsent."""
        for key in [key for key in self._published_sources if key[0] == zone]:
            del self._published_sources[key]
            self.broker.publish(Message(build_zone_topic(*key), "", retain=True))

    def _publish_forecast(
        self, status: ZoneStatus, forecast: Forecast | None, humidity: ForecastDistribution | None, now: int
    ) -> None:
        # Relearning changes the values of a step's forecast.
        if self._record_change(
            status.name, "forecast", forecast and (forecast.issued, forecast.values.tobytes())
        ):
            self._publish_json(
                status.name, "forecast", serialise_forecast(forecast, now, status.timezone, humidity)
            )

    def _publish_alerts(self, status: ZoneStatus, alerts: tuple[Alert, ...]) -> None:
        if self._record_change(status.name, "alerts", alerts):
            self._publish_json(
                status.name, "alerts", [serialise_alert(alert, status.timezone) for alert in alerts], qos=1
            )

    def _record_change(self, zone: str, topic: str, source: object) -> bool:
        """Store `source` for the topic, and return whether it differs from the previous one."""
        has_changed = (zone, topic) not in self._published_sources or self._published_sources[
            zone, topic
        ] != source
        self._published_sources[zone, topic] = source
        return has_changed

    def _publish_json(self, zone: str, topic: str, payload: object, qos: int = 0) -> None:
        self.broker.publish(Message(build_zone_topic(zone, topic), json.dumps(payload), qos, retain=True))
