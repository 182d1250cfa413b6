import math
from datetime import UTC

import numpy as np
import pytest

from svr_online.cli.play import create_playback
from svr_online.config.site import Http
from svr_online.logs import Log, Series
from svr_online.replay.replay_setup import ReplayOptions, build_setup
from tests.service.house import replay_forecasts, simulate_readings
from tests.support.daemon import run_service_thread
from tests.support.ports import find_free_port, wait_until


@pytest.mark.parametrize("speed", [50_000, math.inf])
def test_fahrenheit_log_is_played_back_in_celsius(speed):
    rows = [reading for reading in simulate_readings(70) if reading[0] == "temperature"]
    _, timestamps, values = map(np.array, zip(*rows, strict=True))
    series = {"temperature": Series("temperature", timestamps, values * 1.8 + 32, "F")}
    setup = build_setup(Log(series, UTC), UTC, ReplayOptions("temperature", low=41))
    with (
        create_playback(setup, speed, "log").open_service(Http(port=find_free_port())) as service,
        run_service_thread(service) as web,
    ):
        wait_until(lambda: web.get_metric("forecast_timestamp_seconds") == timestamps[-1])
        expected = replay_forecasts(rows, setup.settings)[timestamps[-1]][-1]
        assert (web.get_metric("forecast_celsius", horizon="60m"), web.get_metric("limit_celsius")) == (
            expected,
            5,
        )
