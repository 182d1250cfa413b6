"""Validation of the daemon's configuration file, and its differences from the settings in force."""

from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from pydantic import SecretStr

from svr_online.config import Config, load_config
from svr_online.service.memory import require_memory
from svr_online.service.mqtt.connector import Connector
from svr_online.signals.timezones import find_timezone

RESTART_SETTINGS = {
    "mqtt": ("host", "port", "version", "username", "password_env", "password_file", "tls"),
    "http": ("host", "port"),
}
"""With `state` and the client id, the settings that a reload does not apply, by section."""


class DaemonConfig(NamedTuple):
    """A configuration that a daemon can run, with what it refers to outside its file."""

    settings: Config
    timezone: tzinfo
    connector: Connector
    notify_urls: dict[str, SecretStr]


class ZoneChanges(NamedTuple):
    """The names of the zones that a reload affects. Each field's name is a word of its response."""

    added: list[str]
    removed: list[str]
    paused: list[str]
    resumed: list[str]
    changed: list[str]


def load_daemon_config(path: Path) -> DaemonConfig:
    """Load the file at `path`, and raise `UserError` unless a daemon can run it."""
    config = load_config(path)
    config.require_sources()
    require_memory(config.enabled_zones)
    return DaemonConfig(
        config, find_timezone(config.timezone), Connector(config.mqtt), config.notify.load_urls()
    )


def find_restart_settings(running: Config, loaded: Config) -> list[str]:
    """Return the names of the settings that differ in `loaded`, and that only a restart applies."""
    differences = {"state": running.state != loaded.state}
    for section, names in RESTART_SETTINGS.items():
        old, new = getattr(running, section), getattr(loaded, section)
        differences |= {f"{section}.{name}": getattr(old, name) != getattr(new, name) for name in names}
    client_id_name = "mqtt.client_id" + ("" if loaded.mqtt.client_id else " (by default, the first zone's)")
    differences[client_id_name] = running.client_id != loaded.client_id
    return [name for name, differs in differences.items() if differs]


def keep_restart_settings(running: Config, loaded: Config) -> Config:
    """Return `loaded`, with the values of `running` for the settings that only a restart applies."""
    sections = {
        section: getattr(loaded, section).model_copy(
            update={name: getattr(getattr(running, section), name) for name in names}
        )
        for section, names in RESTART_SETTINGS.items()
    }
    sections["mqtt"] = sections["mqtt"].model_copy(update={"client_id": running.client_id})
    return loaded.model_copy(update=sections | {"state": running.state})


def compare_zones(old_config: DaemonConfig, new_config: DaemonConfig) -> ZoneChanges:
    old, new = old_config.settings, new_config.settings
    changes = ZoneChanges([], [name for name in old.zones if name not in new.zones], [], [], [])
    affects_all = (str(old_config.timezone), old.retention) != (str(new_config.timezone), new.retention)
    for name, zone in new.zones.items():
        if name not in old.zones:
            changes.added.append(name)
        elif zone.enabled != old.zones[name].enabled:
            (changes.resumed if zone.enabled else changes.paused).append(name)
        elif affects_all or zone != old.zones[name]:
            changes.changed.append(name)
    return changes


def describe_changes(changes: ZoneChanges) -> list[str]:
    """
    >>> describe_changes(ZoneChanges(["a", "b"], [], ["c"], [], []))
    ['Added: a, b.', 'Paused: c.']
    """
    return [f"{word.title()}: {', '.join(names)}." for word, names in changes._asdict().items() if names]
