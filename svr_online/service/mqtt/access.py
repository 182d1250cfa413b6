"""Detecting the topics that the broker's access list denies."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import aiomqtt
from paho.mqtt.reasoncodes import ReasonCode

from svr_online.config.topics import OWN_PREFIX
from svr_online.service.mqtt.connector import Connector
from svr_online.service.mqtt.handler import Message

RETRY_SECONDS = 60
ECHO_SECONDS = 3
MAX_LISTED_TOPICS = 3

log = logging.getLogger(__name__)


class AccessDenials:
    """The topics to which the broker denies this service read access, and write access."""

    def __init__(self, unreadable_topics: Iterable[str] = (), unwritable_topics: Iterable[str] = ()) -> None:
        self.unreadable_topics, self.unwritable_topics = sorted(unreadable_topics), sorted(unwritable_topics)

    def __len__(self) -> int:
        return len(self.unreadable_topics) + len(self.unwritable_topics)

    def update(
        self, unreadable_topics: Iterable[str] | None = None, unwritable_topics: Iterable[str] | None = None
    ) -> None:
        """Replace each list that is not None, and log a change."""
        previous_message = self.format_error()
        if unreadable_topics is not None:
            self.unreadable_topics = sorted(unreadable_topics)
        if unwritable_topics is not None:
            self.unwritable_topics = sorted(unwritable_topics)
        if (message := self.format_error()) != previous_message:
            log.warning("%s", message or "The broker no longer refuses any topic.")

    def format_error(self) -> str | None:
        """Return the error message for growers, or None if no topic is denied."""
        sentences = []
        if self.unreadable_topics:
            sentences.append(
                f"The broker does not let this service read {_format_topic_list(self.unreadable_topics)}, "
                "so those readings are lost. Allow that in the broker's access list."
            )
        if self.unwritable_topics:
            sentences.append(
                "The broker does not let this service publish on "
                f"{_format_topic_list(self.unwritable_topics)}, so its messages are lost. "
                f"In the broker's access list, let it read and write {OWN_PREFIX}#."
            )
        return " ".join(sentences) or None


class EchoCollector:
    """Reads published messages back from the broker. MQTT 3.1.1 has no other proof that it accepted them."""

    def __init__(self) -> None:
        self._pending_topics: set[str] = set()
        self._payloads: dict[str, set[bytes]] = {}
        self._completed = asyncio.Event()

    def on_message(self, topic: str, payload: bytes) -> None:
        if topic in self._payloads:
            self._payloads[topic].add(payload)
            self._pending_topics.discard(topic)
            if not self._pending_topics:
                self._completed.set()

    async def collect_payloads(
        self, client: aiomqtt.Client, topics: Collection[str], probes: Iterable[Message] = ()
    ) -> dict[str, set[bytes]]:
        """Publish `probes`, and return the payloads, retained or live, that arrive on each of `topics`."""
        self._pending_topics, self._payloads = set(topics), {topic: set() for topic in topics}
        self._completed.clear()
        await subscribe_topics(client, topics)
        for probe in probes:
            await client.publish(*probe)
        with suppress(TimeoutError):
            async with asyncio.timeout(ECHO_SECONDS):
                await self._completed.wait()
        await client.unsubscribe(list(topics))
        payloads, self._payloads = self._payloads, {}
        return payloads


async def subscribe_topics(client: aiomqtt.Client, topics: Collection[str]) -> list[str]:
    """Subscribe to `topics` at QoS 0, and return those that the broker denied."""
    reason_codes = await client.subscribe([(topic, 0) for topic in topics]) if topics else []
    return [
        topic
        for topic, reason_code in zip(topics, reason_codes, strict=False)
        if isinstance(reason_code, ReasonCode) and reason_code.is_failure
    ]


async def find_denied_writes(connector: Connector, messages: Collection[Message]) -> set[str]:
    """Publish `messages` with MQTT 5, and return the topics whose PUBACK is missing or is a failure.

    A message with no echo may only be unreadable. The reason code of MQTT 5 distinguishes the two cases.
    """
    denied_topics = {message.topic for message in messages}
    if not denied_topics:
        return denied_topics
    with suppress(aiomqtt.MqttError):
        async with connector.create_client(version="5") as client:
            reason_codes = _record_reason_codes(client)
            for message in messages:
                await client.publish(message.topic, message.payload, qos=1)
                if not reason_codes.pop().is_failure:
                    denied_topics.discard(message.topic)
    return denied_topics


def _record_reason_codes(client: aiomqtt.Client) -> list[ReasonCode]:
    """Return a list to which the reason code of each PUBACK is appended. aiomqtt discards them."""
    reason_codes: list[ReasonCode] = []

    def on_publish(*arguments: Any) -> None:
        reason_codes.append(arguments[3])
        client._on_publish(*arguments)

    client._client.on_publish = on_publish
    return reason_codes


def _format_topic_list(topics: list[str]) -> str:
    omitted_count = len(topics) - MAX_LISTED_TOPICS
    return ", ".join(topics[:MAX_LISTED_TOPICS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
