"""`svr-online tune`: hyperparameter search on a log."""

from datetime import datetime
from typing import Annotated

import typer

from svr_online.cli import zone_options as options
from svr_online.cli.log_options import DateOrderOption, DecimalOption, LogsArgument, TimezoneOption
from svr_online.cli.output import show_progress_bar


def tune_model(
    logs: LogsArgument,
    target: options.TargetOption = None,
    inputs: options.InputsOption = None,
    known_ahead: options.KnownAheadOption = None,
    roles: options.RolesOption = None,
    step: options.StepOption = None,
    horizon: options.HorizonOption = None,
    unit: options.UnitOption = None,
    quantity: options.QuantityOption = None,
    config: options.OptionalConfigOption = None,
    zone: options.ZoneOption = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    jobs: Annotated[
        int | None, typer.Option(ge=1, description="Replays at once.", show_default="one a core")
    ] = None,
) -> None:
    """Search for better model settings, and check them on the last quarter of the log."""
    import yaml

    from svr_online.replay import tuning
    from svr_online.replay.replay_setup import ReplayOptions

    replay_options = ReplayOptions(
        target,
        inputs or (),
        known_ahead or (),
        step,
        horizon,
        unit=unit.value if unit else None,
        roles=options.parse_roles(roles),
        quantity=quantity.value if quantity else None,
    )
    log, setup = options.load_setup(logs, replay_options, config, zone, timezone, date_order, decimal)
    with show_progress_bar("Tuning") as report_progress:
        result = tuning.tune_model(setup, jobs or -1, report_progress)
    baseline_name = (
        "your settings" if setup.settings.model.model_dump(exclude_defaults=True) else "the defaults"
    )
    holdout_start = datetime.fromtimestamp(result.holdout_start, log.clock)
    typer.echo(
        f"# Tried {result.trial_count} settings on the log before {holdout_start:%Y-%m-%d %H:%M}.\n"
        f"# Mean error after that: {result.baseline_error:.4g} with {baseline_name}, "
        f"{result.tuned_error:.4g} with the best found (a gain of {result.gain:.1%})."
    )
    if result.is_significant:
        typer.echo(yaml.safe_dump({"model": result.model}, sort_keys=False), nl=False)
    else:
        typer.echo(f"# {baseline_name.capitalize()} are as good: change nothing.")
