"""Playback of a log through the live outputs, for `replay --speed`."""

from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

from svr_online.cli.service_options import override_http_settings
from svr_online.config import Config, load_config
from svr_online.replay.log_feed import batch_readings, extract_plans
from svr_online.replay.replay_setup import ReplaySetup
from svr_online.service.playback import Playback


def serve_playback(
    setup: ReplaySetup,
    speed: float,
    config: Path | None,
    zone: str | None,
    host: str | None,
    port: int | None,
) -> None:
    """Serve the live page and the metrics at `speed` times real time, until SIGINT."""
    loaded = load_config(config) if config else Config()
    name = loaded.get_zone(zone)[0] if config else "replay"
    with create_playback(setup, speed, name).open_service(
        override_http_settings(loaded.http, host, port)
    ) as service:
        service.run()


def create_playback(setup: ReplaySetup, speed: float, name: str) -> Playback:
    readings = groupby(chain.from_iterable(batch_readings(setup.series)), key=itemgetter(1))
    rows = ((timestamp, [(signal, value) for signal, _, value in row]) for timestamp, row in readings)
    return Playback(
        name, setup.settings, setup.timezone, rows, speed, plans=extract_plans(setup.settings, setup.series)
    )
