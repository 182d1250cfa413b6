"""`svr-online simulate`: a simulated greenhouse's readings, as a log or over MQTT."""

import math
import sys
from contextlib import nullcontext
from datetime import datetime, timedelta, tzinfo
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svr_online.cli.log_options import TimezoneOption
from svr_online.cli.output import open_atomic_output
from svr_online.cli.service_options import check_speed, parse_duration_option
from svr_online.errors import UserError
from svr_online.signals.timezones import find_timezone

if TYPE_CHECKING:
    from simulators import Fault

DEFAULT_DAYS = 14


def simulate_greenhouse(
    output_path: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.csv", description="Write here.", show_default="stdout"),
    ] = None,
    days: Annotated[
        float | None,
        typer.Option(ge=0, le=36500, description="How long.", show_default="14, or endless over MQTT"),
    ] = None,
    seed: Annotated[int, typer.Option(description="Chooses the weather and the noise.")] = 0,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", description="Such as 2026-01-15.", show_default="2026-03-01, or now over MQTT"
        ),
    ] = None,
    interval: Annotated[str, typer.Option(metavar="TIME", description="Between readings.")] = "5min",
    heater_dead_time: Annotated[
        str, typer.Option(metavar="TIME", description="From command to heat.")
    ] = "10min",
    vent_dead_time: Annotated[
        str, typer.Option(metavar="TIME", description="From command to movement.")
    ] = "2min",
    faults: Annotated[
        list[str] | None,
        typer.Option(
            "--fault",
            metavar="KIND,AFTER[,LASTING]",
            description="Such as heater_failure,3d2h,4h; repeat for more. "
            "Also heater_half_power, stuck_vent, open_door, dead_sensor and frozen_sensor.",
        ),
    ] = None,
    timezone: TimezoneOption = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="HOST[:PORT]", description="Publish to this broker.")
    ] = None,
    config_path: Annotated[
        Path | None,
        typer.Option(
            "--config", metavar="FILE", description="Publish to this configuration's broker, with its login."
        ),
    ] = None,
    topic: Annotated[str, typer.Option(description="Where to publish.")] = "simulator/greenhouse",
    speed: Annotated[
        float, typer.Option(callback=check_speed, description="Over MQTT: times faster than life, or inf.")
    ] = 1,
) -> None:
    """Simulate a greenhouse, as CSV or over MQTT."""
    import simulators
    from svr_online.cli import simulate_outputs as outputs

    broker, configured_timezone = outputs.resolve_broker(mqtt, config_path)
    if broker and output_path:
        raise UserError("Choose either --output or a broker.")
    resolved_timezone = find_timezone(timezone or configured_timezone)
    start_time = _parse_start_time(start or (None if broker else "2026-03-01"), resolved_timezone)
    end_timestamp = start_time.timestamp() + 86400 * (
        days if days is not None else math.inf if broker else DEFAULT_DAYS
    )
    try:
        house = simulators.House(
            heater_dead_time=parse_duration_option("--heater-dead-time", heater_dead_time),
            vent_dead_time=parse_duration_option("--vent-dead-time", vent_dead_time),
            hygrometer=simulators.Hygrometer(),
        )
        simulation = simulators.simulate(
            start_time,
            interval=parse_duration_option("--interval", interval),
            seed=seed,
            house=house,
            faults=[_parse_fault(text, start_time) for text in faults or ()],
        )
    except (ValueError, OverflowError) as error:
        raise UserError(f"{error}.") from None
    observations = takewhile(lambda observation: observation.time < end_timestamp, simulation)
    if broker:
        outputs.publish_observations(observations, resolved_timezone, broker, topic, speed)
        return
    with open_atomic_output(output_path) if output_path else nullcontext(sys.stdout) as file:
        outputs.write_csv(observations, resolved_timezone, file)


def _parse_start_time(text: str | None, timezone: tzinfo) -> datetime:
    """Return the ISO time `text` in `timezone`, or the current time if `text` is None."""
    try:
        time = datetime.fromisoformat(text) if text else datetime.now(timezone).replace(microsecond=0)
    except ValueError:
        time = None
    if not time or not 1971 <= time.year <= 9000:
        raise UserError(
            f"--start: write a time after 1970 like 2026-01-15 or 2026-01-15T06:00, not {text!r}."
        )
    return time.astimezone(timezone) if time.tzinfo else time.replace(tzinfo=timezone)


def _parse_fault(text: str, start: datetime) -> Fault:
    """Parse `text` as KIND,AFTER[,LASTING], where AFTER is an offset from `start`."""
    from simulators import Fault, FaultKind

    kind, *durations = (part.strip() for part in text.split(","))
    if (kind := kind.lower().replace("-", "_")) not in list(FaultKind) or len(durations) not in (1, 2):
        raise UserError(f"--fault: write it like heater_failure,3d2h,4h, with one of {', '.join(FaultKind)}.")
    offset_seconds, *duration_seconds = (parse_duration_option("--fault", duration) for duration in durations)
    return Fault(FaultKind(kind), start + timedelta(seconds=offset_seconds), *duration_seconds)
