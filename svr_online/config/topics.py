"""Validation of MQTT topic levels, prefixes and filters."""

from typing import Annotated

from pydantic import AfterValidator, Field

OWN_PREFIX = "svr-online/"
"""The service publishes under this prefix, apart from Home Assistant's discovery, and reads nothing there."""


def _check_level(name: str) -> str:
    if not 0 < len(name) <= 100 or not name.isprintable() or set(name) & set("/+#"):
        raise ValueError("this name becomes part of a topic: use 1 to 100 characters, without / + or #")
    return name


def _check_filter(topic: str) -> str:
    if not 0 < len(topic) <= 1000 or not topic.isprintable():
        raise ValueError("a topic has 1 to 1,000 printable characters")
    for level in topic.removesuffix("/#").split("/"):
        if topic != "#" and level != "+" and set(level) & set("+#"):
            raise ValueError("+ stands for one whole level and # for all the last ones, as in tele/+/SENSOR")
    if topic.startswith(OWN_PREFIX):
        raise ValueError(f"topics under {OWN_PREFIX} are this service's own; give a sensor's topic")
    return topic


def _check_prefix(prefix: str) -> str:
    return "/".join(map(_check_level, prefix.removesuffix("/").split("/")))


TopicPrefix = Annotated[str, Field(max_length=1000), AfterValidator(_check_prefix)]
TopicLevel = Annotated[str, AfterValidator(_check_level)]
TopicFilter = Annotated[str, AfterValidator(_check_filter)]
