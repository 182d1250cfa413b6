"""The interface of the handlers that share the broker connection, and the names of the daemon's topics."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import aiomqtt

from svr_online.config.topics import OWN_PREFIX


class Message(NamedTuple):
    """A message to publish."""

    topic: str
    payload: str
    qos: int = 0
    retain: bool = False


class TopicHandler(ABC):
    """A task that uses the connection for topics other than the sensors'. It runs on the event loop."""

    description: str
    """Its name in the log."""

    @abstractmethod
    async def begin(self, client: aiomqtt.Client) -> None:
        """Subscribe or publish to the handler's topics for the first time. Called on every connection."""

    @abstractmethod
    async def run(self, client: aiomqtt.Client) -> None:
        """Run after `begin`, until cancelled at the end of the connection."""

    @abstractmethod
    def on_message(self, topic: str, payload: bytes, retained: bool) -> bool:
        """Return whether the message was for this handler. Called for every incoming message."""

    def on_publish(self, message: Message) -> None:  # noqa: B027 (few handlers need it)
        """Observe `message`. Called for every outgoing message."""


def build_zone_topic(zone: str, name: str) -> str:
    """
    >>> build_zone_topic("house1", "alerts")
    'svr-online/house1/alerts'
    """
    return f"{OWN_PREFIX}{zone}/{name}"


def parse_zone_name(topic: str, name: str) -> str | None:
    """Return the zone whose topic called `name` is `topic`, or None if there is none."""
    zone = topic.removeprefix(OWN_PREFIX).partition("/")[0]
    return zone if topic == build_zone_topic(zone, name) else None
