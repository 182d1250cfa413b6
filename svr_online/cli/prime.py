"""`svr-online prime`: train a zone on a log, so that it needs no warm-up."""

from typing import Annotated

import typer

from svr_online.cli import zone_options as options
from svr_online.cli.log_options import DateOrderOption, DecimalOption, LogsArgument, TimezoneOption
from svr_online.cli.output import show_progress_bar
from svr_online.cli.service_options import ConfigOption
from svr_online.temperature import CELSIUS


def prime_zone(
    logs: LogsArgument,
    config: ConfigOption,
    zone: options.ZoneOption = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", description="The target's column, if not the configured one."),
    ] = None,
    unit: options.UnitOption = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Learn a zone from history, into the state file. Stop the daemon first."""
    from svr_online import priming
    from svr_online.config import load_config
    from svr_online.replay.replay_setup import ReplayOptions

    loaded_config = load_config(config)
    name, _ = loaded_config.get_zone(zone)
    choices = ReplayOptions(target, unit=unit.value if unit else None)
    _, setup = options.load_setup(logs, choices, config, name, timezone, date_order, decimal)
    with show_progress_bar("Learning") as show_progress:
        added_count, warm_up = priming.prime_zone(loaded_config, name, setup, show_progress)
    if setup.unit != "C" and (
        unconverted_names := [name for name, series in setup.series.items() if not series.unit]
    ):
        advice = "Give a signal a `unit` if it is a temperature."
        typer.echo(f"Not converted to {CELSIUS}: {', '.join(unconverted_names)}. {advice}", err=True)
    status = "It is ready." if warm_up == 1 else f"Its warm-up is {warm_up:.0%} done."
    typer.echo(f"Added {added_count:,} samples to the zone {name!r} in {loaded_config.state}. {status}")
