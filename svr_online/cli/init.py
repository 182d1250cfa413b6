"""`svr-online init`: writing a configuration for the sensors on a broker, or adding a house to one."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svr_online.errors import UserError

if TYPE_CHECKING:
    from svr_online.cli.setup.choosing import Selection
    from svr_online.temperature import Unit

EVENING_SUMMARY_TIME = "17:00"


def _create_option(metavar: str, help: str, default: str | bool = False) -> object:
    return typer.Option(metavar=metavar, description=help, show_default=default)


def create_configuration(
    config: Annotated[Path, _create_option("FILE", "The file to write.", True)] = Path("config.yaml"),
    add: Annotated[
        bool, typer.Option("--add", description="Add a house to that file, which exists.")
    ] = False,
    broker: Annotated[str | None, _create_option("HOST[:PORT]", "The MQTT broker.", "127.0.0.1")] = None,
    username: Annotated[str | None, _create_option("NAME", "The broker's login, if it has one.")] = None,
    password_file: Annotated[
        Path | None, _create_option("FILE", "A file that holds the login's password.")
    ] = None,
    tls: Annotated[bool, typer.Option("--tls", description="Encrypt the connection to the broker.")] = False,
    ca_file: Annotated[Path | None, _create_option("FILE", "Encrypt it, and trust this certificate.")] = None,
    thermometer: Annotated[
        list[str] | None,
        _create_option("NAME", "The house's thermometer, or part of its name. Repeat it for further ones."),
    ] = None,
    humidity: Annotated[
        str | None, _create_option("NAME", "The house's humidity, or none.", "the thermometer's own")
    ] = None,
    outside: Annotated[str | None, _create_option("NAME", "The thermometer outside.")] = None,
    heater: Annotated[
        str | None, _create_option("NAME", "The heater's relay, or a thermostat's action.")
    ] = None,
    wait: Annotated[
        str, _create_option("TIME", "How long to wait for those sensors to report.", True)
    ] = "6min",
    name: Annotated[str | None, _create_option("TEXT", "The house's name in messages.", "greenhouse")] = None,
    unit: Annotated[str | None, _create_option("C|F", "The unit of limits and messages.", "C")] = None,
    sensor_unit: Annotated[
        str | None, _create_option("C|F", "The unit of thermometers that state none.")
    ] = None,
    low: Annotated[str | None, _create_option("DEGREES", "The low limit, or none.", "2C or 36F")] = None,
    high: Annotated[str | None, _create_option("DEGREES", "The high limit, or none.", "35C or 95F")] = None,
    place: Annotated[
        str | None, _create_option("LAT,LON", "Where to fetch the weather forecast for.")
    ] = None,
    timezone: Annotated[
        str | None, _create_option("ZONE", "The house's time zone.", "this machine's")
    ] = None,
    ntfy: Annotated[bool, typer.Option("--ntfy", description="Send alerts to a new ntfy topic.")] = False,
    ntfy_server: Annotated[
        str, _create_option("URL", "The server for that topic.", True)
    ] = "https://ntfy.sh",
    urls_file: Annotated[
        Path | None, _create_option("FILE", "Send alerts to the Apprise URLs in this file.")
    ] = None,
    ask: Annotated[
        bool | None,
        typer.Option(
            "--ask/--no-ask", description="Ask for what no option gives.", show_default="in a terminal"
        ),
    ] = None,
) -> None:
    """Find your sensors, set up alerts on your phone, and write a configuration."""
    from svr_online.cli.service_options import parse_duration_option
    from svr_online.cli.setup import house, phone_prompts
    from svr_online.cli.setup.broker_login import connect_interactively
    from svr_online.cli.setup.choosing import SensorSelector
    from svr_online.cli.setup.dialog import Dialog
    from svr_online.cli.setup.writing import (
        add_zone,
        require_new_file,
        require_writable_directory,
        write_config,
    )
    from svr_online.config import load_config
    from svr_online.service.mqtt.connector import Connector
    from svr_online.service.mqtt.survey import SensorSurvey

    dialog = Dialog(sys.stdin.isatty() if ask is None else ask)
    timeout_seconds = parse_duration_option("--wait", wait)
    config_option = f"--config {shlex.quote(str(config))}"

    def select_sensors(survey: SensorSurvey) -> Selection:
        selector = SensorSelector(dialog, survey, timeout_seconds)
        return selector.select_sensors(thermometer or [], outside, heater, humidity)

    def prompt_zone(selection: Selection, display_unit: Unit) -> dict[str, Any]:
        signals = house.prompt_signals(dialog, selection, display_unit, sensor_unit)
        limits = house.prompt_limits(dialog, low, high, display_unit)
        return {"target": "temperature", "limits": limits, "signals": signals}

    if add:
        if any((broker, username, password_file, tls, ca_file, unit, place, timezone, ntfy, urls_file)):
            raise UserError(
                f"--add takes the broker, the unit, the place, the time zone and the phone from {config}. "
                "Leave out their options, and change them there."
            )
        existing = load_config(config)
        require_writable_directory(config.resolve())
        with SensorSurvey(Connector(existing.mqtt)) as survey:
            selection = select_sensors(survey)
        zone_units = (zone.display_unit for zone in existing.zones.values())
        zone = prompt_zone(selection, existing.display_unit or next(zone_units, "C"))
        add_zone(config, zone_name := house.prompt_name(dialog, name, existing.zones), zone)
        typer.echo(f"\nAdded {zone_name} to {config}. To apply that, run: svr-online reload {config_option}")
        return

    require_new_file(config)
    with connect_interactively(dialog, broker, username, password_file, tls, ca_file) as (login, survey):
        selection = select_sensors(survey)
    display_unit = house.prompt_unit(dialog, unit)
    zone = prompt_zone(selection, display_unit)
    settings: dict[str, Any] = {
        "mqtt": login.settings,
        "display_unit": display_unit,
        "zones": {house.prompt_name(dialog, name, ()): zone},
        "timezone": house.prompt_timezone(dialog, timezone),
        "weather": house.prompt_location(dialog, place),
        "notify": phone_prompts.prompt_notify_settings(dialog, ntfy, ntfy_server, urls_file),
    }
    is_delivered = phone_prompts.send_test_message(dialog, settings["notify"])
    if settings["notify"]:
        settings["notify"] |= {"evening": EVENING_SUMMARY_TIME}
    write_config(config, settings, login.password)
    typer.echo(f"\nWrote {config}. Start the service, or run: svr-online run {config_option}")
    if not is_delivered:
        raise UserError(
            "No test message has arrived yet. Put that right, and try it with `svr-online notify`."
        )
