"""`svr-online demo`: a simulated greenhouse on the live page, with no broker and no persistent state."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from svr_online.cli.service_options import HostOption, PortOption, check_speed, override_http_settings
from svr_online.signals.timezones import find_timezone

SIGNALS = ("temperature", "outside", "radiation", "wind", "heater", "vent", "humidity")
ROLES = {"radiation": "sun"}
INHERITED_SETTINGS = {"step", "horizon", "model", "limits"}
LIMITS = {"low": 8, "high": 32}


def run_demo(
    config_path: Annotated[
        Path | None,
        typer.Option(
            "--config",
            metavar="FILE",
            description="Take http, timezone, and the first zone's name, model and limits.",
        ),
    ] = None,
    speed: Annotated[float, typer.Option(callback=check_speed, description="Times faster than life.")] = 600,
    host: HostOption = None,
    port: PortOption = None,
) -> None:
    """Serve the live page of a simulated greenhouse, whose heater fails every third night."""
    from svr_online.cli.demo_winter import WinterScenario
    from svr_online.config import Config, ZoneSettings, load_config
    from svr_online.service.playback import Playback
    from svr_online.settings import format_duration

    config = load_config(config_path) if config_path else Config()
    zone_name, zone = next(iter(config.zones.items()), ("demo", None))
    overrides = (
        {key: getattr(zone, key) for key in zone.model_fields_set & INHERITED_SETTINGS} if zone else {}
    )
    overrides |= {key: format_duration(overrides[key]) for key in overrides.keys() & {"step", "horizon"}}
    signals = {signal: {"role": ROLES.get(signal)} for signal in SIGNALS}
    unit = zone.display_unit if zone else config.display_unit
    settings = ZoneSettings.model_validate(
        {"target": "temperature", "signals": signals, "limits": LIMITS, "display_unit": unit} | overrides
    )
    timezone = find_timezone(config.timezone)
    scenario = WinterScenario(datetime(datetime.now().year, 1, 5, tzinfo=timezone))
    playback = Playback(
        zone_name,
        settings,
        timezone,
        scenario.generate_rows(),
        speed,
        scenario.warm_up_end,
        get_caption=scenario.get_scene,
    )
    with playback.open_service(override_http_settings(config.http, host, port)) as service:
        service.run()
