"""Prompts for the broker's address and login, repeated until a connection succeeds."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import typer
from pydantic import SecretStr

from svr_online.cli.setup.dialog import NONE, Dialog, is_none
from svr_online.config.site import PASSWORD_VARIABLE, Mqtt
from svr_online.errors import UserError
from svr_online.service.mqtt.connector import Connector
from svr_online.service.mqtt.survey import SensorSurvey


class Login(NamedTuple):
    """The `mqtt` section, and the password if the user typed one."""

    settings: dict[str, Any]
    password: SecretStr | None


class _PromptedMqtt(Mqtt):
    """A broker's settings, with a password from a prompt that is not yet stored."""

    prompted_password: SecretStr | None = None

    def read_password(self) -> str | None:
        return (
            self.prompted_password.get_secret_value() if self.prompted_password else super().read_password()
        )


@contextmanager
def connect_interactively(
    dialog: Dialog,
    address: str | None,
    username: str | None,
    password_file: Path | None,
    tls: bool,
    ca_file: Path | None,
) -> Iterator[tuple[Login, SensorSurvey]]:
    """Yield the login and a running survey. An interactive `dialog` prompts again after each failure."""
    file_settings: dict[str, Any] = {"tls": {"ca_file": str(ca_file.absolute())} if ca_file else tls}
    file_settings["password_file"] = password_file and str(password_file.absolute())
    default_address = "127.0.0.1"
    with ExitStack() as stack:
        while True:
            default_address, settings = dialog.resolve_answer(
                "Address of your MQTT broker", "--broker", address, default_address, _parse_address
            )
            username_answer = dialog.resolve_answer(
                "User name on the broker", "--username", username, NONE, str
            )
            settings |= {"username": None if is_none(username_answer) else username_answer}
            settings |= {key: value for key, value in file_settings.items() if value}
            if password_file and not settings["username"]:
                raise UserError("--password-file needs --username.")
            password = None
            if (
                dialog.is_interactive
                and settings["username"]
                and not (password_file or PASSWORD_VARIABLE in os.environ)
            ):
                password = SecretStr(typer.prompt("Password", "", show_default=False, hide_input=True))
            connector = Connector(_PromptedMqtt.model_validate(settings | {"prompted_password": password}))
            try:
                survey = stack.enter_context(SensorSurvey(connector))
                break
            except UserError as error:
                if not dialog.is_interactive:
                    raise
                typer.echo(f"{error}\n")
                address = username = None
        yield Login(settings, password), survey


def _parse_address(text: str) -> tuple[str, dict[str, Any]]:
    """Return `text` and its `mqtt` settings. The error omits `text`, which may contain a password."""
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"mqtt://{text}")
        if url.scheme in ("mqtt", "mqtts", "tcp") and url.username is None and url.path in ("", "/"):
            settings = {"host": url.hostname, "port": url.port, "tls": url.scheme == "mqtts" or None}
            Mqtt.model_validate(settings)
            return text, settings
    raise ValueError("give a name or an address, such as 192.168.1.10 or 192.168.1.10:1883, with no login")
