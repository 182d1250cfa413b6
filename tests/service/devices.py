"""A zone that is fed MQTT payloads through the router, with no broker."""

import json
from datetime import UTC

from svr_online.alerts.alert import AlertEvent, Change
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.service.mqtt.router import Router
from tests.service.house import START, build_zone_settings


def create_settings(clock="arrival", limits=None, inputs=None, **signal):
    signals = {"temperature": {"topic": "house/#", "field": "t", "time_field": "at"} | signal}
    return build_zone_settings(clock=clock, limits=limits or {"low": 2}, signals=signals | (inputs or {}))


class Devices:
    """Publishes payloads to `harness`, which has the zone's runner and the machine's clocks."""

    def __init__(self, harness):
        self.harness = harness
        self.errors = []
        self._router = Router({"house": harness.runner.settings}, UTC)

    def publish(self, payload, topic="house/a", *, retained=False, wait_seconds=0):
        results = self._router.route(topic, json.dumps(payload).encode(), self.harness.now, retained)
        outcomes = [result.outcome for result in results]
        self.errors += [outcome.reason for outcome in outcomes if isinstance(outcome, PayloadError)]
        self.harness.process_batch([outcome for outcome in outcomes if not isinstance(outcome, PayloadError)])
        if wait_seconds:
            self.harness.advance_clocks(wait_seconds)

    def publish_live(self, value, topic="house/a", *, offset_seconds=0, wait_seconds=300, **fields):
        """Publish `value` with the machine's time plus `offset_seconds`."""
        payload = {"t": value, "at": self.harness.now.wall + offset_seconds} | fields
        self.publish(payload, topic, wait_seconds=wait_seconds)

    @property
    def value(self):
        return self.harness.status.signals["temperature"].value

    @property
    def alerts(self):
        """The cause of each active sensor alert, and the kind of each other critical one."""
        alerts = self.harness.status.alerts
        return {
            alert.cause or alert.kind
            for alert in alerts
            if alert.kind == "sensor" or alert.level == "critical"
        }

    def count_events(self, name, change=Change.BEGAN):
        """Return the number of `change` events of alerts whose kind or cause is `name`."""
        return sum(
            isinstance(event, AlertEvent)
            and event.change is change
            and name in (event.alert.kind, event.alert.cause)
            for event in self.harness.events
        )


def create_point(index, value, interval_seconds=300):
    return {"at": START + index * interval_seconds, "t": value}
