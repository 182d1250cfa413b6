"""Receives the daemon's commands over MQTT."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import aiomqtt

from svr_online.errors import UserError
from svr_online.service.commands import COMMAND_NAMES
from svr_online.service.mqtt.access import subscribe_topics
from svr_online.service.mqtt.handler import TopicHandler, build_zone_topic

MAX_PENDING_COMMANDS = 100
MAX_PAYLOAD_BYTES = 100

log = logging.getLogger(__name__)

type RunCommand = Callable[[str, str, str], Awaitable[str]]
"""Takes a command, a zone and an argument. It may raise a `UserError`."""


class CommandTopics(TopicHandler):
    """A handler that runs the commands on a zone's topics, and deletes those that are retained.

    A broker sets the retain flag only for a new subscription. So the handler resubscribes after each command,
    and runs the command only if the broker then delivers no retained copy.
    """

    description = "taking commands"

    def __init__(self, zones: Iterable[str], run_command: RunCommand) -> None:
        self._commands_by_topic = {
            build_zone_topic(zone, name): (name, zone) for zone in zones for name in COMMAND_NAMES
        }
        self._run_command = run_command
        self._pending_commands: list[tuple[str, bytes]] = []
        self._retained_payloads: dict[str, bytes] = {}
        self._command_received = asyncio.Event()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> bool:
        if topic not in self._commands_by_topic or not payload:  # an empty message deletes a retained one
            return False
        if len(payload) > MAX_PAYLOAD_BYTES or len(self._pending_commands) >= MAX_PENDING_COMMANDS:
            log.warning("A command on %r was dropped: it was too long, or came among too many.", topic)
        elif retained:
            self._retained_payloads[topic] = payload
        else:
            self._pending_commands.append((topic, payload))
            self._command_received.set()
        return True

    async def begin(self, client: aiomqtt.Client) -> None:
        self._pending_commands.clear()
        await self._delete_retained(client, list(self._commands_by_topic))

    async def run(self, client: aiomqtt.Client) -> None:
        while await self._command_received.wait():
            while self._pending_commands:
                topic, payload = self._pending_commands[0]
                if (topic, payload) not in await self._delete_retained(client, [topic]):
                    await self._execute_command(*self._pending_commands.pop(0))
            self._command_received.clear()

    async def _delete_retained(self, client: aiomqtt.Client, topics: list[str]) -> list[tuple[str, bytes]]:
        """Delete and return the retained commands on `topics`, and remove them from the pending queue."""
        await subscribe_topics(client, topics)
        # The second SUBACK arrives after the retained messages of the first subscription.
        if denied_topics := await subscribe_topics(client, topics):
            log.error("The broker's access list does not let commands be read on %r.", denied_topics[0])
        retained_commands = list(self._retained_payloads.items())
        for topic, payload in retained_commands:
            log.warning("A retained command on %r was ignored and deleted. Send it without `retain`.", topic)
            with suppress(ValueError):
                self._pending_commands.remove((topic, payload))
            await client.publish(topic, "", qos=1, retain=True)
        self._retained_payloads.clear()
        return retained_commands

    async def _execute_command(self, topic: str, payload: bytes) -> None:
        try:
            await self._run_command(*self._commands_by_topic[topic], payload.decode(errors="replace"))
        except UserError as error:
            log.warning("The command on %r was refused. %s", topic, str(error), extra={"subject": topic})
