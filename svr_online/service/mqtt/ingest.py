"""Enqueuing the broker's messages for their zones."""

import logging
from collections.abc import Mapping
from datetime import tzinfo
from functools import partial

from svr_online.config.zone_settings import ZoneSettings
from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.service.mqtt.router import Router
from svr_online.service.scheduler import Scheduler

_QUEUE_FULL = PayloadError("queue_full", "readings come faster than the zone can take them")

log = logging.getLogger(__name__)


def subscribe_signals(
    broker: BrokerConnection,
    scheduler: Scheduler,
    zones: Mapping[str, ZoneSettings],
    timezone: tzinfo,
    previous_zones: Mapping[str, ZoneSettings],
) -> None:
    """Subscribe `broker` to the topics of `zones`, and enqueue their readings in `scheduler`.

    A signal that `previous_zones` lack gets its topic's retained message, even if another signal shares it.
    """
    router = Router(zones, timezone)
    topics = dict.fromkeys(router.readers, False) | dict.fromkeys(router.timestamped_topics, True)
    changed_topics = [
        signal.topic
        for zone, settings in zones.items()
        for name, signal in settings.signals.items()
        if signal.topic and (zone not in previous_zones or previous_zones[zone].signals.get(name) != signal)
    ]
    broker.set_subscriptions(topics, partial(_enqueue_message, router, scheduler), changed_topics)


def _enqueue_message(
    router: Router, scheduler: Scheduler, topic: str, payload: bytes, retained: bool
) -> None:
    for reader, _, outcome in router.route(topic, payload, scheduler.read_clocks(), retained):
        if not isinstance(outcome, PayloadError):
            if scheduler.enqueue_item(reader.zone, outcome):
                continue
            outcome = _QUEUE_FULL
        if outcome.reason == "other_device":
            continue
        scheduler.record_rejection(reader.zone, reader.name, outcome.reason, str(outcome))
        # Many devices also send messages with other fields, such as only their battery's level.
        if outcome.reason != "no_field" or not reader.has_read:
            log_context = {"subject": (reader.zone, reader.name, outcome.reason)}
            log.warning(
                "Zone %r, signal %r, on %r: %s.", reader.zone, reader.name, topic, outcome, extra=log_context
            )
