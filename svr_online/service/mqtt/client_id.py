"""Detecting a second daemon that uses this daemon's client id."""

import asyncio
import logging
import math
import secrets
import time

import aiomqtt

from svr_online.service.mqtt.access import subscribe_topics
from svr_online.service.mqtt.handler import TopicHandler, build_zone_topic

WARNING_SECONDS = 900  # many times the longest reconnect delay, so the warning lasts while both daemons run

log = logging.getLogger(__name__)


class DuplicateClientCheck(TopicHandler):
    """Retains a new token on every connection, and reports a foreign one that appears between two.

    The broker disconnects a client when another connects with its id, and MQTT 3.1.1 gives no reason.
    """

    description = "the check of the client id"

    def __init__(self, client_id: str) -> None:
        self._client_id = client_id
        self._topic = build_zone_topic(client_id, "session")
        self._process_token = secrets.token_hex(8)
        self._connection_count = 0
        self._foreign_token: bytes | None = None
        """The last token of another process. A broker that restarts may restore that of an earlier run."""
        self._detected_at = -math.inf

    @property
    def warnings(self) -> list[str]:
        if time.monotonic() - self._detected_at > WARNING_SECONDS:
            return []
        return [
            f"Another svr-online is using the client id {self._client_id!r} on this broker, so each of them "
            "loses readings. Stop one, or give each its own mqtt.client_id."
        ]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> bool:
        if topic != self._topic:
            return False
        if payload and not payload.startswith(self._process_token.encode()):
            if self._connection_count and payload != self._foreign_token:
                self._detected_at = time.monotonic()
                log.warning("%s", *self.warnings)
            self._foreign_token = payload
        return True

    async def begin(self, client: aiomqtt.Client) -> None:
        await subscribe_topics(client, [self._topic])
        await client.unsubscribe(self._topic)  # its acknowledgement follows the retained token
        self._connection_count += 1
        await client.publish(self._topic, f"{self._process_token}-{self._connection_count}", retain=True)

    async def run(self, client: aiomqtt.Client) -> None:
        await asyncio.Event().wait()
