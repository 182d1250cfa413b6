"""A zone as a Home Assistant device: https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery."""

import json
import re
from contextlib import suppress
from typing import Any

from svr_online.config import Config
from svr_online.service.mqtt.entities import Component, build_components
from svr_online.service.mqtt.handler import build_zone_topic


def build_device_id(zone: str) -> str:
    """Return an id that is unique for `zone`, with only the characters that a discovery topic allows.

    >>> build_device_id("house_1"), build_device_id("Süd 2")
    ('svr_online_house_1', 'svr_online_S-fc-d-20-2')
    """
    return "svr_online_" + re.sub(r"[^A-Za-z0-9_]", lambda match: f"-{ord(match[0]):x}-", zone)


def build_config_topic(prefix: str, zone: str) -> str:
    return f"{prefix}/device/{build_device_id(zone)}/config"


def build_device_config(zone: str, config: Config, status_topic: str) -> dict[str, Any]:
    components = build_components(zone, config)
    identifier = build_device_id(zone)
    return {
        "device": {"identifiers": [identifier], "name": zone, "model": "svr-online"},
        "origin": {"name": "svr-online"},
        "availability_topic": status_topic,
        "state_topic": build_zone_topic(zone, "state"),
        "components": {
            key: component | {"unique_id": f"{identifier}.{key}"} for key, component in components.items()
        },
    }


def find_removed_components(previous_payload: bytes, current_device: dict[str, Any]) -> dict[str, Component]:
    """Return the components that only `previous_payload` has, as bare platforms, which removes them."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {
            key: {"platform": component["platform"]}
            for key, component in json.loads(previous_payload)["components"].items()
            if key not in current_device["components"] and "unique_id" in component
        }
    return {}
