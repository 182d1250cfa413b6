"""The command-line options that map a log to a zone."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svr_online.cli.log_options import DateOrder, Decimal, load_log
from svr_online.errors import UserError
from svr_online.sample import Role
from svr_online.signals.timezones import find_timezone
from svr_online.temperature import SYMBOLS

if TYPE_CHECKING:
    from svr_online.logs import Log
    from svr_online.replay.replay_setup import ReplayOptions, ReplaySetup


class UnitName(StrEnum):
    """The choices of --unit."""

    C = "C"
    F = "F"
    K = "K"


class QuantityName(StrEnum):
    """The choices of --quantity."""

    AIR = "air"
    OTHER = "other"


TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="COLUMN", description="What to forecast, by any unique part of its name."
    ),
]
InputsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--input", metavar="COLUMN", description="An input; repeat for more.", show_default="all the others"
    ),
]
KnownAheadOption = Annotated[
    list[str] | None,
    typer.Option(
        "--known-ahead",
        metavar="COLUMN",
        description="An input whose future is planned, such as a set point.",
    ),
]
RolesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--role",
        metavar="ROLE=COLUMN",
        description="What an input is: heater, outside, sun, weather, humidity, or a further thermometer.",
    ),
]
StepOption = Annotated[
    str | None,
    typer.Option(
        "--step",
        metavar="5min",
        description="Time between samples.",
        show_default="the target's, at least 5min",
    ),
]
HorizonOption = Annotated[
    str | None,
    typer.Option("--horizon", metavar="1h", description="How far to forecast, up to 24h.", show_default="1h"),
]
UnitOption = Annotated[
    UnitName | None,
    typer.Option(
        "--unit", case_sensitive=False, description="The target's unit, where the log does not say."
    ),
]
QuantityOption = Annotated[
    QuantityName | None,
    typer.Option(
        "--quantity",
        description="Whether the target is an air temperature, or any other output in any unit.",
        show_default="air, if the values can be",
    ),
]
OptionalConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", description="Take the zone from this configuration."),
]
ZoneOption = Annotated[
    str | None, typer.Option("--zone", metavar="NAME", description="Which zone, if it has several.")
]


def parse_roles(options: list[str] | None) -> dict[str, Role]:
    """Return the role of each column, from `options` of the form ROLE=COLUMN."""
    roles = {}
    for option in options or ():
        role, _, column = option.partition("=")
        if not column or (role := role.strip().lower()) not in tuple(Role):
            raise UserError(
                f"--role takes ROLE=COLUMN, such as heater=relay. The roles are {', '.join(Role)}."
            )
        roles[column] = Role(role)
    return roles


def load_setup(
    logs: list[Path],
    options: ReplayOptions,
    config: Path | None,
    zone: str | None,
    timezone: str | None,
    date_order: DateOrder | None,
    decimal: Decimal | None,
) -> tuple[Log, ReplaySetup]:
    """Read `logs`, and map them to a zone. An inferred unit or quantity is reported on stderr."""
    from svr_online.config import load_config
    from svr_online.replay.replay_setup import build_setup

    configured = None
    if config:
        loaded = load_config(config)
        (zone, configured), timezone = loaded.get_zone(zone), timezone or loaded.timezone
    elif zone:
        raise UserError("--zone chooses a zone of a configuration; give that with --config.")
    log = load_log(logs, timezone, date_order, decimal)
    setup = replace(build_setup(log, find_timezone(timezone), options, configured), name=zone)
    if setup.unit_is_assumed:
        column, symbol = setup.series[setup.settings.target].name, SYMBOLS[setup.unit]
        advice = "" if config else ", and --quantity other says that it is no air temperature"
        typer.echo(
            f"The log names no unit for {column!r}, so it was read as {symbol}; --unit names another{advice}",
            err=True,
        )
    elif not (setup.is_air_temperature or options.quantity):
        column = setup.settings.target
        typer.echo(f"{column!r} cannot be an air temperature, so it was read as --quantity other", err=True)
    return log, setup
