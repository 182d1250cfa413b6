"""`svr-online run`, and the commands that are sent through its control socket."""

from pathlib import Path
from typing import Annotated

import typer

from svr_online.cli import start_daemon
from svr_online.cli.service_options import ConfigOption

ZonesArgument = Annotated[str, typer.Argument(metavar="ZONE", description="The zone's name, or `all`.")]


def run_daemon(config_path: ConfigOption) -> None:
    """Learn and forecast from MQTT, until stopped."""
    start_daemon(config_path)


def reload_config(config_path: ConfigOption) -> None:
    """Apply a changed configuration to the running service. A file with a mistake changes nothing."""
    _send_command(config_path, "reload", "")


def acknowledge_alerts(zone: ZonesArgument, config_path: ConfigOption) -> None:
    """Stop the ringing for a zone's present alerts. It rings again if they get worse."""
    _send_command(config_path, "acknowledge", zone)


def silence_zone(
    zone: ZonesArgument,
    duration: Annotated[
        str,
        typer.Argument(metavar="DURATION", description="Such as 2h, and at most 12h. `off` ends a silence."),
    ],
    config_path: ConfigOption,
) -> None:
    """Hold back a zone's messages for a while. A limit that is reached still gets through."""
    _send_command(config_path, "silence", zone, duration)


def accept_baseline(
    zone: Annotated[str, typer.Argument(metavar="ZONE", description="The zone's name.")],
    config_path: ConfigOption,
) -> None:
    """Take a zone's present behaviour as the new normal, such as after a new set point."""
    _send_command(config_path, "accept", zone)


def _send_command(config_path: Path, command: str, zone: str, argument: str = "") -> None:
    from svr_online.config.loader import load_state_path
    from svr_online.service.control_socket import send_command

    typer.echo(send_command(load_state_path(config_path), command, zone, argument))
