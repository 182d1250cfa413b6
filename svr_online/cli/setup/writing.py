"""Writing a new configuration file and its password file, both with mode 0600, or adding a zone to one."""

import math
import os
import shlex
import shutil
import tempfile
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from pydantic import SecretStr

from svr_online.cli.setup.zone_insertion import insert_zone
from svr_online.config import load_config
from svr_online.errors import UserError

# In the order of the file. An empty section is written as a commented example.
_SECTIONS = {
    "mqtt": ("The broker that your sensors publish to.", ""),
    "timezone": ('"Tonight" is from 18:00 to 08:00 in this time zone.', ""),
    "display_unit": ("The unit in messages and on the live page.", ""),
    "weather": (
        "The place whose weather forecast is fetched from Open-Meteo.",
        "{latitude: 52.10, longitude: 4.30}",
    ),
    "notify": (
        "Where alerts go, and when the quiet daily summary comes. The URLs are secret.",
        '{urls: ["ntfys://ntfy.sh/a-long-random-name"]}',
    ),
    "zones": ("One entry for each house. The target is forecast, and any other signal helps with that.", ""),
}


def require_new_file(path: Path) -> None:
    """Raise `UserError` if `path` exists or cannot be created. Call this before the first prompt."""
    if os.path.lexists(path):
        raise UserError(
            f"{path} exists, and is left as it is. To begin again, move it away. To add a house to it, run: "
            f"svr-online init --add --config {shlex.quote(str(path))}"
        )
    require_writable_directory(path)


def require_writable_directory(path: Path) -> None:
    if not os.access(path.parent, os.W_OK | os.X_OK) or not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: its folder is missing, or belongs to another user.")


def write_config(path: Path, settings: dict[str, Any], password: SecretStr | None) -> None:
    if password:
        candidate_paths = (
            path.with_name("mqtt-password" + (f"-{suffix_number}" if suffix_number > 1 else ""))
            for suffix_number in count(1)
        )
        password_path = next(name for name in candidate_paths if name != path and not os.path.lexists(name))
        _create_private_file(password_path, password.get_secret_value() + "\n")
        settings = settings | {"mqtt": settings["mqtt"] | {"password_file": password_path.name}}
    sections = ["# Every setting is in docs/configuration.md. After a change, run `svr-online reload`.\n"]
    for key, (comment, example) in _SECTIONS.items():
        sections.append(
            f"# {comment}\n"
            + (_dump_section(key, settings[key]) if settings[key] else f"# {key}: {example}\n")
        )
    _create_private_file(path, "\n".join(sections))


def add_zone(path: Path, name: str, zone: dict[str, Any]) -> None:
    """Add `zone` to the file at `path` atomically, if the result is valid. Its owner and mode stay."""
    real_path = path.resolve()
    try:
        load_config(path)  # it may have been edited during the prompts
        with tempfile.NamedTemporaryFile(
            prefix=f"{real_path.name}.", dir=real_path.parent, delete_on_close=False
        ) as file:
            file.write(insert_zone(real_path.read_bytes(), name, zone))
            file.flush()
            os.fsync(file.fileno())
            load_config(Path(file.name))
            shutil.copymode(real_path, file.name)
            os.fchown(file.fileno(), real_path.stat().st_uid, real_path.stat().st_gid)
            Path(file.name).replace(real_path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def _dump_section(key: str, value: object) -> str:
    if not isinstance(value, dict):
        return yaml.safe_dump({key: value})
    defined_settings = {name: setting for name, setting in value.items() if setting is not None}
    return yaml.safe_dump(
        {key: defined_settings}, sort_keys=False, default_flow_style=None, allow_unicode=True, width=math.inf
    )


def _create_private_file(path: Path, text: str) -> None:
    try:
        with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            if os.geteuid() == 0:  # under sudo, the service's user must still be able to read it
                directory_stat = path.parent.stat()
                os.fchown(file.fileno(), directory_stat.st_uid, directory_stat.st_gid)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
