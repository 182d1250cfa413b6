"""A zone with a cold corner and a limit by time of day, through its stored state and its outputs."""

import io
import json
from contextlib import closing
from datetime import UTC

import pytest

from svr_online.config import Config, ZoneSettings
from svr_online.service.mqtt.entities import build_components
from svr_online.service.state.csv_export import export_csv
from svr_online.service.state.store import Store
from svr_online.service.summary import serialise_summary
from svr_online.service.web.metrics import Metrics
from svr_online.service.zone_status import Update
from tests.service.house import START, RunnerHarness, build_zone_config, open_stored_harness

CONFIG = build_zone_config(["temperature", "corner"], limits={"low": {"07:00": 4, "19:00": 2}})
CONFIG["signals"]["corner"]["role"] = "thermometer"
SETTINGS = ZoneSettings.model_validate(CONFIG)
MIDNIGHT = START - START % 86400
ROWS = [
    (name, MIDNIGHT + 300 * step, round(value - step / 50 + step % 3 / 10, 2))
    for step in range(1, 100)
    for name, value in (("temperature", 14), ("corner", 11))
    if name == "corner" or step < 80
]


@pytest.fixture(scope="module")
def harness():
    harness = RunnerHarness(SETTINGS)
    harness.send_in_real_time(ROWS)
    return harness


def test_forecast_lives_on_without_the_target(harness):
    summary = json.loads(json.dumps(serialise_summary(harness.status), allow_nan=False))
    assert summary["thermometers"] == {"temperature": None, "corner": pytest.approx(9.2, abs=0.25)}
    assert (summary["state"], summary["level"]) == ("forecasting", "watch")
    assert harness.status.forecast.values[0] == pytest.approx(12.1, abs=0.5)
    assert summary["limits"] == {"low": 4, "high": None}


def test_metrics_have_each_thermometer_and_the_limit_in_force(harness):
    metrics = Metrics(list)
    metrics(Update(harness.status))
    text = metrics.handle_scrape({}).body.decode()
    assert 'svr_online_limit_celsius{limit="low",zone="house"} 4.0' in text
    assert 'svr_online_thermometer_celsius{signal="corner",zone="house"} 9.' in text
    assert 'svr_online_alert_level{kind="too_cold",signal="corner",zone="house"} 0.0' in text


def test_home_assistant_has_a_sensor_only_for_a_limit_that_changes():
    components = build_components("house", Config.model_validate({"zones": {"house": CONFIG}}))
    assert components.keys() & {"low_limit", "high_limit"} == {"low_limit"}


def test_crash_changes_no_forecast_and_the_export_has_only_measurements(harness, tmp_path):
    with open_stored_harness(tmp_path / "state.db", SETTINGS, clean_stop=False) as first:
        first.send_in_real_time(ROWS[:100])
    with open_stored_harness(tmp_path / "state.db", SETTINGS) as second:
        second.send_in_real_time(ROWS[96:])
    assert second.status.forecast.values.tolist() == harness.status.forecast.values.tolist()
    with closing(Store(tmp_path / "state.db")) as store:
        export_csv(store, "house", {}, UTC, file := io.StringIO())
    header, *_, last_row = file.getvalue().splitlines()
    assert (header, last_row.split(",")[1:]) == ("time,temperature,corner", ["", "9.24"])
