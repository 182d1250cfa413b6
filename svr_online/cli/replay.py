"""`svr-online replay`: run a log through a zone, and score its forecasts and alerts."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from svr_online.cli import zone_options as options
from svr_online.cli.log_options import DateOrderOption, DecimalOption, LogsArgument, TimezoneOption
from svr_online.cli.output import open_atomic_output, show_progress_bar
from svr_online.cli.replay_summary import print_summary
from svr_online.cli.service_options import HostOption, PortOption, check_speed
from svr_online.errors import UserError
from svr_online.sample import Role

LimitOption = Annotated[
    str | None,
    typer.Option(metavar="8", description="Warn of this temperature: in the log's unit, or like 46F."),
]


def replay_log(
    logs: LogsArgument,
    target: options.TargetOption = None,
    inputs: options.InputsOption = None,
    known_ahead: options.KnownAheadOption = None,
    roles: options.RolesOption = None,
    step: options.StepOption = None,
    horizon: options.HorizonOption = None,
    low: LimitOption = None,
    high: LimitOption = None,
    humidity_limit: Annotated[
        float | None,
        typer.Option(
            metavar="90", description="Hours at this humidity or above are humid.", show_default="90"
        ),
    ] = None,
    delay: Annotated[
        str | None,
        typer.Option(metavar="30min", description="How long a limit may be passed before it counts."),
    ] = None,
    unit: options.UnitOption = None,
    quantity: options.QuantityOption = None,
    config: options.OptionalConfigOption = None,
    zone: options.ZoneOption = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    forecasts: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", description="Write every forecast.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", description="Write a report.")] = None,
    as_json: Annotated[bool, typer.Option("--json", description="Print JSON.")] = False,
    speed: Annotated[
        float | None,
        typer.Option(
            callback=check_speed, description="Instead, play it on the live page, this many times faster."
        ),
    ] = None,
    host: HostOption = None,
    port: PortOption = None,
) -> None:
    """Forecast through a log as the daemon would have, and compare with "no change"."""
    from svr_online.replay import engine
    from svr_online.replay.json_summary import build_summary
    from svr_online.replay.outcomes import ForecastCsvWriter, Outcomes
    from svr_online.replay.replay_setup import ReplayOptions
    from svr_online.report.html_report import render_report
    from svr_online.report.timeline import OutcomeRecorder

    if speed and (forecasts or report or as_json):
        raise UserError("--speed writes nothing, so it cannot go with --forecasts, --report or --json.")
    if report and forecasts and report.resolve() == forecasts.resolve():
        raise UserError(f"--report and --forecasts both name {report}. Give each a file of its own.")
    replay_options = ReplayOptions(
        target,
        inputs or (),
        known_ahead or (),
        step,
        horizon,
        low,
        high,
        unit.value if unit else None,
        options.parse_roles(roles),
        quantity.value if quantity else None,
        humidity_limit=humidity_limit,
        delay=delay,
    )
    log, setup = options.load_setup(logs, replay_options, config, zone, timezone, date_order, decimal)
    if speed and not setup.is_air_temperature:
        raise UserError("--speed plays an air temperature only. For another quantity, write a --report.")
    if speed:
        from svr_online.cli.play import serve_playback

        serve_playback(setup, speed, config, zone, host, port)
        return
    horizons = setup.settings.horizons
    with ExitStack() as stack:
        report_progress = stack.enter_context(show_progress_bar("Replaying"))
        observers: list[Callable[[Outcomes], object]] = [
            lambda block: report_progress((block.times[-1] - log.start) / max(log.end - log.start, 1))
        ]
        if forecasts:
            forecast_file = stack.enter_context(open_atomic_output(forecasts, input_paths=[*logs, config]))
            has_humidity = Role.HUMIDITY in setup.settings.roles
            writer = ForecastCsvWriter(forecast_file, horizons, log.clock, has_humidity=has_humidity)
            observers.append(writer.write_block)
        if report:
            report_file = stack.enter_context(open_atomic_output(report, input_paths=[*logs, config]))
            recorder = OutcomeRecorder(horizons)
            observers.append(recorder.record_block)
        result = engine.run_replay(setup, *observers)
        summary = build_summary(result, log.clock)
        if report:
            report_file.write(render_report([path.name for path in logs], log, result, summary, recorder))
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        print_summary(summary, horizons.fitted_minutes)
