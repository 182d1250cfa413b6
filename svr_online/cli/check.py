"""`svr-online check` and `notify`: validate a configuration, and test its signals and notification URLs."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from svr_online.cli.service_options import ConfigOption, parse_duration_option
from svr_online.errors import UserError
from svr_online.temperature import format_temperature

if TYPE_CHECKING:
    from svr_online.config import Config, ZoneSettings
    from svr_online.service.notify.sender import Result


def check_config(
    config_path: ConfigOption,
    listen: Annotated[
        bool,
        typer.Option("--listen", description="Show each signal's raw and converted values as they arrive."),
    ] = False,
    duration: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="30s", description="Listen for this long.", show_default="until Ctrl-C"
        ),
    ] = None,
) -> None:
    """Validate a configuration, and try it on the broker's messages."""
    import asyncio

    from svr_online.config import load_config
    from svr_online.service.memory import require_memory
    from svr_online.service.mqtt.listener import Listener
    from svr_online.service.notify.sender import require_valid_urls
    from svr_online.settings import format_duration

    config = load_config(config_path)
    config.require_sources()
    require_memory(config.enabled_zones)
    listener = Listener(config, typer.echo)
    results = require_valid_urls(config.notify.load_urls())
    typer.echo(f"{config_path} is valid. The state goes in {config.state}.")
    for name, zone in config.zones.items():
        if not zone.enabled:
            typer.echo(f"{name}: paused by `enabled: false`, so nothing is watched.")
            continue
        typer.echo(
            f"{name}: forecasts {zone.target} {format_duration(zone.horizon)} ahead, every "
            f"{format_duration(zone.step)}, with inputs: {', '.join(zone.inputs) or 'none'}"
            + "".join(f"; {clause}" for clause in _describe_limits(zone))
        )
    for warning in (*_find_coverage_gaps(config, results), *_find_unnamed_history(config)):
        typer.echo(warning)
    if listen or duration:
        with suppress(KeyboardInterrupt):
            asyncio.run(listener.listen(parse_duration_option("--for", duration) if duration else None))
        if missing_signal_messages := listener.missing_signal_messages:
            typer.echo("\n".join(missing_signal_messages))
            typer.echo(
                "If a sensor is sending, check its topic, and that the broker's access list lets this user "
                "read it: Mosquitto holds back such messages without a word."
            )


def check_notifications(config_path: ConfigOption) -> None:
    """Send a test message to each of the configuration's notify URLs."""
    from svr_online.config import load_config
    from svr_online.service.notify.sender import send_test_messages

    if not (urls := load_config(config_path).notify.load_urls()):
        raise UserError(f"{config_path} names nowhere to send to. Add `urls` under `notify`.")
    results = send_test_messages(urls)
    for name, result in results.items():
        typer.echo(f"{name}: not sent: {result.error_message}." if result.error_message else f"{name}: sent.")
    if any(result.error_message for result in results.values()):
        raise UserError("The test message did not reach every service.")


def _describe_limits(zone: ZoneSettings) -> list[str]:
    """Return the clauses that say how the limits of `zone` were understood."""
    from svr_online.settings import format_duration

    clauses = [
        f"{name} limit "
        + " and ".join(
            format_temperature(value, zone.display_unit) + f" from {time:%H:%M}" * (not schedule.is_constant)
            for time, value in schedule.entries
        )
        for name, schedule in (("low", zone.limits.low_schedule), ("high", zone.limits.high_schedule))
        if schedule
    ]
    if clauses and zone.limits.delay:
        clauses.append(f"once passed for {format_duration(zone.limits.delay)}")
    if clauses and len(zone.thermometers) > 1:
        clauses.append(f"at each of: {', '.join(zone.thermometers)}")
    return clauses


def _find_coverage_gaps(config: Config, results: Mapping[str, Result]) -> Iterator[str]:
    """Yield a sentence for each valid setting that leaves the grower unwarned, or unable to acknowledge."""
    if not results:
        yield "No notify URL is set, so no alert will reach a phone. Add `urls` under `notify`."
    for name, zone in config.enabled_zones.items():
        if zone.limits.low is None and zone.limits.high is None:
            yield f"{name}: no limit is set, so frost and heat raise no alert. Add `low` under `limits`."
    for name, result in results.items():
        if result.is_ntfy and not result.reply_url:
            yield f"notify, {name}: its topic has over 58 characters, so its messages have no button."
        if not result.reply_url and not config.notify.link:
            yield f"notify, {name}: set `notify.link`, so that the ringing can be stopped from the phone."
    if config.notify.link and config.http.host in ("127.0.0.1", "localhost", "::1"):
        yield "A phone cannot open `notify.link` unless a proxy serves it, or `http.host` is 0.0.0.0."


def _find_unnamed_history(config: Config) -> Iterator[str]:
    """Yield a sentence for each zone that has stored samples, but is not in `config`."""
    from svr_online.service.state.store import Store

    if not config.state.exists():
        return
    try:
        with closing(Store(config.state, read_only=True)) as store:
            stored_zones = store.list_zones()
    except UserError as error:
        yield f"The stored history was not checked. {error}"
        return
    for name in stored_zones:
        if name not in config.zones:
            yield (
                f"{config.state} has the history of a zone {name!r}, which is not in the configuration. "
                "A renamed zone learns from the start: give it its old name again, or `export` the old zone "
                "and `prime` the new one."
            )
