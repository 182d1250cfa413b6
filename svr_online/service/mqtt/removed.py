"""Deleting a zone's retained messages after it is removed from the configuration."""

import asyncio
import hashlib
import json
import logging
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import aiomqtt

from svr_online.config import Config
from svr_online.service.mqtt.access import subscribe_topics
from svr_online.service.mqtt.devices import build_config_topic
from svr_online.service.mqtt.handler import TopicHandler, build_zone_topic, parse_zone_name

RETAINED_TOPIC_NAMES = ("alerts", "summary", "forecast", "notified")

log = logging.getLogger(__name__)


class RemovedZoneCleaner(TopicHandler):
    """Publishes an owner record for each zone, and clears the owned zones that are no longer configured.

    The record has the client id and the installation id. Either identifies the daemon, because the default
    client id changes with the first zone, and the installation id changes with a new container.
    """

    description = "the clearing of removed zones"

    def __init__(self, config: Config) -> None:
        self._zones = config.zones
        self._home_assistant = config.home_assistant
        self._owner_record = {
            "client_id": config.client_id,
            "installation": _compute_installation_id(config.state),
        }
        self._removed_zones: asyncio.Queue[str] = asyncio.Queue()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> bool:
        zone = parse_zone_name(topic, "owner")
        if zone and zone not in self._zones and self._is_own_record(payload):
            self._removed_zones.put_nowait(zone)
        return bool(zone)

    async def begin(self, client: aiomqtt.Client) -> None:
        self._removed_zones = (
            asyncio.Queue()
        )  # another daemon may have claimed a zone since the last connection
        for zone in self._zones:
            await client.publish(
                build_zone_topic(zone, "owner"), json.dumps(self._owner_record), qos=1, retain=True
            )
        await subscribe_topics(client, [build_zone_topic("+", "owner")])

    async def run(self, client: aiomqtt.Client) -> None:
        while zone := await self._removed_zones.get():
            discovery_topics = [
                build_config_topic(self._home_assistant.prefix, zone)
            ] * self._home_assistant.discovery
            # The owner record is deleted last, so that the cleanup is retried after a lost connection.
            for topic in [
                *discovery_topics,
                *(build_zone_topic(zone, name) for name in (*RETAINED_TOPIC_NAMES, "owner")),
            ]:
                await client.publish(topic, "", qos=1, retain=True)
            log.info("Zone %r is no longer configured, so its messages were cleared from the broker.", zone)

    def _is_own_record(self, payload: bytes) -> bool:
        with suppress(ValueError, AttributeError, RecursionError):
            return any(json.loads(payload).get(key) == value for key, value in self._owner_record.items())
        return False


def _compute_installation_id(state: Path) -> str:
    """Return a digest of the machine and the state file at `state`, which only one daemon can open.

    Pis may share a host name, but no MAC address. Containers may share both and a path, but no inode.
    """
    try:
        mac_addresses = sorted(
            device_path.with_name("address").read_text()
            for device_path in Path("/sys/class/net").glob("*/device")
        )
        identity = socket.gethostname(), mac_addresses, state.parent.stat().st_ino, str(state.resolve())
    except OSError:
        return secrets.token_hex(8)  # it matches no owner record, so only the client id is compared
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
