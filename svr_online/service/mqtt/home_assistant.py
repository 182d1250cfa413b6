"""Publishes each zone's discovery message to Home Assistant, and the state of its entities."""

import asyncio
import json
from contextlib import suppress
from typing import Any

import aiomqtt

from svr_online.backoff import get_backoff_seconds
from svr_online.config import Config
from svr_online.service.mqtt.access import subscribe_topics
from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.mqtt.devices import (
    build_config_topic,
    build_device_config,
    build_device_id,
    find_removed_components,
)
from svr_online.service.mqtt.entities import REPEAT_SECONDS, Component
from svr_online.service.mqtt.handler import Message, TopicHandler, build_zone_topic, parse_zone_name

BIRTH_TOPIC = "homeassistant/status"  # by default, it is independent of the discovery prefix
INITIAL_REPEAT_SECONDS = 0.5


class Discovery(TopicHandler):
    """A handler that announces each zone as a device, and repeats its summary as the device's state.

    After a power cut the broker publishes no last will, but keeps the retained messages. So the state is
    never retained, and it expires in Home Assistant unless it is republished.
    """

    description = "Home Assistant's discovery"

    def __init__(self, broker: BrokerConnection, config: Config) -> None:
        prefix = config.home_assistant.prefix
        self._broker, self._config = broker, config
        self._birth_topics = {BIRTH_TOPIC, f"{prefix}/status"}
        self._config_topic_filter = f"{prefix}/device/+/config"
        self._zones_by_topic = {build_config_topic(prefix, zone): zone for zone in config.zones}
        self._pending_topics: set[str] = set()
        self._removed_components: dict[str, dict[str, Component]] = {}
        self._announcement_requested = asyncio.Event()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> bool:
        if topic in self._birth_topics:
            if payload == b"online":
                self._pending_topics.update(self._zones_by_topic)
        elif topic.endswith("/config") and aiomqtt.Topic(topic).matches(self._config_topic_filter):
            if self._is_orphaned_device(topic, payload):
                self._pending_topics.add(topic)
            elif (
                retained
                and topic in self._zones_by_topic
                and (removed_components := find_removed_components(payload, self._build_device_config(topic)))
            ):
                self._removed_components[topic] = removed_components
                self._pending_topics.add(topic)
        else:
            return False
        if self._pending_topics:
            self._announcement_requested.set()
        return True

    def on_publish(self, message: Message) -> None:
        if zone := parse_zone_name(message.topic, "summary"):
            self._publish_state(zone)

    async def begin(self, client: aiomqtt.Client) -> None:
        self._pending_topics = set(self._zones_by_topic)
        await subscribe_topics(client, [*self._birth_topics, self._config_topic_filter])
        await self._announce_devices(client)

    async def run(self, client: aiomqtt.Client) -> None:
        repeat_count = 1
        while True:
            delay_seconds = get_backoff_seconds(repeat_count, INITIAL_REPEAT_SECONDS, REPEAT_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(delay_seconds):
                    await self._announcement_requested.wait()
            # Home Assistant subscribes to a new device's topics with a delay, so the backoff restarts.
            repeat_count = 1 if self._pending_topics else repeat_count + 1
            await self._announce_devices(client)
            for zone in self._config.zones:
                self._publish_state(zone)

    async def _announce_devices(self, client: aiomqtt.Client) -> None:
        """Publish the pending discovery messages. A birth message during the call queues them all again."""
        topics, self._pending_topics = self._pending_topics, set()
        self._announcement_requested.clear()
        for topic in topics:
            if removed_components := self._removed_components.pop(topic, None):
                removal_config = self._build_device_config(topic)
                removal_config["components"] |= removed_components
                await client.publish(topic, json.dumps(removal_config), qos=1)
            payload = json.dumps(self._build_device_config(topic)) if topic in self._zones_by_topic else ""
            await client.publish(topic, payload, qos=1, retain=True)

    def _build_device_config(self, topic: str) -> dict[str, Any]:
        return build_device_config(self._zones_by_topic[topic], self._config, self._broker.status_topic)

    def _publish_state(self, zone: str) -> None:
        if summary := self._broker.retained_messages.get(build_zone_topic(zone, "summary")):
            self._broker.publish(Message(build_zone_topic(zone, "state"), summary.payload))

    def _is_orphaned_device(self, topic: str, payload: bytes) -> bool:
        """Return whether `payload` has this daemon's status topic, but `topic` is no configured zone's."""
        is_zone_device = topic.split("/")[-2].startswith(build_device_id(""))
        has_own_status_topic = json.dumps(self._broker.status_topic).encode() in payload
        return is_zone_device and has_own_status_topic and topic not in self._zones_by_topic
