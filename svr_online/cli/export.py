"""`svr-online export` and `backup`: a zone's samples or alerts as CSV, and a copy of the state file."""

import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svr_online.cli.output import open_atomic_output
from svr_online.cli.service_options import ConfigOption
from svr_online.cli.zone_options import ZoneOption
from svr_online.errors import UserError
from svr_online.signals.timezones import find_timezone

if TYPE_CHECKING:
    from svr_online.service.state.store import Store


def export_zone(
    config_path: ConfigOption,
    zone: ZoneOption = None,
    alerts: Annotated[
        bool, typer.Option("--alerts", description="Write the alerts instead, as a frost record.")
    ] = False,
    output_path: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.csv", description="Write here.", show_default="stdout"),
    ] = None,
) -> None:
    """Write a zone's samples as CSV that `replay` reads, or its alerts. The daemon may go on running."""
    from svr_online.config import load_config
    from svr_online.service.state.csv_export import export_alerts_csv, export_csv

    config = load_config(config_path)
    with closing(_open_store(config.state)) as store:
        zone_name, stored_zones = zone or config.get_zone(None)[0], store.list_zones()
        if zone_name not in stored_zones:
            hint = f" With --zone, choose from: {', '.join(stored_zones)}." if stored_zones else ""
            raise UserError(f"{config.state} holds no samples of the zone {zone_name!r}.{hint}")
        zone_settings = config.zones.get(zone_name)
        signals = zone_settings.signals if zone_settings else {}
        columns = {signal: settings.column or signal for signal, settings in signals.items()}
        timezone = find_timezone(config.timezone)
        input_paths = [config_path, config.state, Path(f"{config.state}-wal")]
        with open_atomic_output(output_path, input_paths) if output_path else nullcontext(sys.stdout) as file:
            if alerts:
                unit = (zone_settings or config).display_unit or "C"
                export_alerts_csv(store, zone_name, timezone, unit, file)
            else:
                export_csv(store, zone_name, columns, timezone, file)


def back_up_state(
    backup_path: Annotated[Path, typer.Argument(metavar="FILE", description="The copy to write.")],
    config_path: ConfigOption,
) -> None:
    """Copy the state file, with its newest samples. The daemon may go on running."""
    from svr_online.config import load_config

    with closing(_open_store(load_config(config_path).state)) as store:
        store.save_copy(backup_path)
    typer.echo(f"Copied {store.path} to {backup_path}.")


def _open_store(state_path: Path) -> Store:
    from svr_online.service.state.store import Store

    if not state_path.exists():
        raise UserError(f"There is no state in {state_path} yet. It comes from `run` or `prime`.")
    return Store(state_path, read_only=True)
