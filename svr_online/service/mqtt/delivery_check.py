"""Verifying that the broker accepts the messages that the daemon publishes."""

import asyncio
import math
import time
from contextlib import suppress

import aiomqtt

from svr_online.service.mqtt.access import RETRY_SECONDS, EchoCollector, find_denied_writes, subscribe_topics
from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.mqtt.handler import Message, TopicHandler

BATCH_SECONDS = 1  # topics that become due within this are checked together
RECHECK_SECONDS = 600  # an access list can be reloaded under a connection that stays up


class DeliveryCheck(TopicHandler):
    """A handler that reads the daemon's retained messages back, and reports the topics that were refused."""

    description = "the check of what is published"

    def __init__(self, broker: BrokerConnection) -> None:
        self._broker = broker
        self._echo_collector = EchoCollector()
        self._next_check_times: dict[str, float] = {}
        self._topic_added = asyncio.Event()

    def on_publish(self, message: Message) -> None:
        if message.retain and message.topic not in self._next_check_times:
            self._topic_added.set()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> bool:
        self._echo_collector.on_message(topic, payload)
        return False

    async def begin(self, client: aiomqtt.Client) -> None:
        self._next_check_times.clear()
        await subscribe_topics(client, [self._broker.status_topic])
        await client.unsubscribe(self._broker.status_topic)

    async def run(self, client: aiomqtt.Client) -> None:
        while True:
            self._topic_added.clear()
            due_times = (self._next_check_times.get(topic, 0.0) for topic in self._broker.retained_messages)
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    min(min(due_times, default=math.inf) - time.monotonic(), RECHECK_SECONDS)
                ):
                    await self._topic_added.wait()
            await asyncio.sleep(BATCH_SECONDS)
            now = time.monotonic()
            topics = [
                topic
                for topic in self._broker.retained_messages
                if self._next_check_times.get(topic, now) <= now
            ]
            if topics and not self._broker.has_unsent:
                await self._check_topics(client, topics)

    async def _check_topics(self, client: aiomqtt.Client, topics: list[str]) -> None:
        broker = self._broker
        expected_messages = dict(broker.retained_messages)
        payloads = await self._echo_collector.collect_payloads(client, topics)
        # Skip a topic that has changed meanwhile, or its newest message would be sent before older ones.
        topics = [
            topic for topic in topics if broker.retained_messages.get(topic) is expected_messages[topic]
        ]
        missing_messages = {
            topic: expected_messages[topic]
            for topic in topics
            if expected_messages[topic].payload.encode() not in payloads[topic]
        }
        denied_topics = await find_denied_writes(broker.connector, missing_messages.values())
        now = time.monotonic()
        self._next_check_times |= dict.fromkeys(topics, now + RECHECK_SECONDS)
        # Checking a topic that can be written but not read repeats its message, so that is done only once.
        self._next_check_times |= {topic: math.inf for topic in missing_messages if not payloads[topic]}
        self._next_check_times |= dict.fromkeys(denied_topics, now + RETRY_SECONDS)
        previously_denied = broker.retained_messages.keys() & broker.access_denials.unwritable_topics
        for topic in previously_denied.intersection(topics) - denied_topics:
            broker.publish(broker.retained_messages[topic])
        broker.access_denials.update(unwritable_topics=previously_denied.difference(topics) | denied_topics)
