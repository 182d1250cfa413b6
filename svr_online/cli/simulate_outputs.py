"""The outputs of `svr-online simulate`: CSV and MQTT."""

import asyncio
import csv
import json
import time
from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path
from typing import TextIO

import aiomqtt
from pydantic import ValidationError

from simulators import Observation
from svr_online.cli.demo import SIGNALS
from svr_online.config import load_config
from svr_online.config.site import Mqtt
from svr_online.errors import UserError
from svr_online.service.mqtt.connector import Connector
from svr_online.settings import format_validation_error
from svr_online.signals.timezones import format_iso_timestamp


def resolve_broker(address: str | None, config_path: Path | None) -> tuple[Mqtt | None, str | None]:
    """Return the broker's settings, with `address` (HOST[:PORT]) taking precedence, and the time zone.

    Each is None if neither `address` nor the file at `config_path` sets it.
    """
    config = load_config(config_path) if config_path else None
    broker, timezone = (config.mqtt, config.timezone) if config else (None, None)
    if address:
        host, port = address.split(":") if address.count(":") == 1 else (address, None)
        try:
            override = Mqtt.model_validate({"host": host, "port": port})
        except ValidationError as error:
            raise UserError(f"--mqtt: {format_validation_error(error)}.") from None
        broker = (
            broker.model_copy(update={"host": override.host, "port": override.port or broker.port})
            if broker
            else override
        )
    return broker, timezone


def write_csv(observations: Iterable[Observation], timezone: tzinfo, file: TextIO) -> None:
    writer = csv.DictWriter(file, ["time", *SIGNALS], lineterminator="\n")
    writer.writeheader()
    writer.writerows(_build_row(observation, timezone) for observation in observations)


def publish_observations(
    observations: Iterable[Observation], timezone: tzinfo, broker: Mqtt, topic: str, speed: float
) -> None:
    """Publish each observation to `topic` as JSON, at `speed` times real time."""
    if not topic or set(topic) & set("+#"):
        raise UserError("--topic cannot be empty or hold a wildcard.")
    connector = Connector(broker)

    async def publish_messages() -> None:
        async with connector.create_client() as client:
            monotonic_start, first_timestamp = time.monotonic(), None
            for observation in observations:
                first_timestamp = first_timestamp or observation.time
                offset_seconds = (observation.time - first_timestamp) / speed
                await asyncio.sleep(monotonic_start + offset_seconds - time.monotonic())
                await client.publish(topic, json.dumps(_build_row(observation, timezone)), qos=1)

    try:
        asyncio.run(publish_messages())
    except aiomqtt.MqttError as error:
        raise UserError(connector.format_error(error)) from None


def _build_row(observation: Observation, timezone: tzinfo) -> dict[str, object]:
    return {"time": format_iso_timestamp(observation.time, timezone), **observation.readings}
