"""The table of commands. Each one imports its dependencies lazily, so that `--help` is fast."""

from collections.abc import Callable
from typing import Annotated

import typer

from svr_online.cli.check import check_config, check_notifications
from svr_online.cli.daemon_commands import (
    accept_baseline,
    acknowledge_alerts,
    reload_config,
    run_daemon,
    silence_zone,
)
from svr_online.cli.demo import run_demo
from svr_online.cli.export import back_up_state, export_zone
from svr_online.cli.init import create_configuration
from svr_online.cli.inspect import inspect_log
from svr_online.cli.prime import prime_zone
from svr_online.cli.replay import replay_log
from svr_online.cli.simulate import simulate_greenhouse
from svr_online.cli.tune import tune_model

app = typer.Typer(
    description="Greenhouse temperature forecasts from a support vector regression that learns as it runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "init": create_configuration,
    "demo": run_demo,
    "run": run_daemon,
    "check": check_config,
    "reload": reload_config,
    "notify": check_notifications,
    "acknowledge": acknowledge_alerts,
    "silence": silence_zone,
    "accept": accept_baseline,
    "inspect": inspect_log,
    "replay": replay_log,
    "tune": tune_model,
    "prime": prime_zone,
    "export": export_zone,
    "backup": back_up_state,
    "simulate": simulate_greenhouse,
}
for command_name, command_function in _COMMANDS.items():
    app.command(command_name)(command_function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"svr-online {version('svr-online')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, description="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass
