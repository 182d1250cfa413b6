"""The options shared by the commands that load a configuration or serve HTTP."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svr_online.errors import UserError

if TYPE_CHECKING:
    from svr_online.config.site import Http


def check_speed(speed: float | None) -> float | None:
    if speed is not None and (math.isnan(speed) or speed <= 0):
        raise typer.BadParameter("it must be above 0; 60 makes an hour take a minute")
    return speed


ConfigOption = Annotated[Path, typer.Option("--config", metavar="FILE", description="The configuration.")]
HostOption = Annotated[
    str | None,
    typer.Option("--host", metavar="ADDRESS", description="Where to serve HTTP.", show_default="127.0.0.1"),
]
PortOption = Annotated[
    int | None,
    typer.Option("--port", ge=1, le=65535, metavar="PORT", description="The HTTP port.", show_default="9754"),
]


def override_http_settings(configured: Http, host: str | None, port: int | None) -> Http:
    """Return `configured`, overridden by `--host` and `--port` where they are set."""
    return configured.model_copy(update={"host": host or configured.host, "port": port or configured.port})


def parse_duration_option(option: str, duration: str) -> int:
    """Return `duration` in seconds. Raises a `UserError` that names `option` if it is invalid."""
    from svr_online.settings import parse_duration

    try:
        return parse_duration(duration)
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from None
