"""The humidity in the daemon's outputs."""

import json
import re
from pathlib import Path

import pytest

from svr_online.config import Config
from svr_online.humidity import compute_deficit_kpa, compute_dew_point
from svr_online.service.mqtt.devices import build_device_config
from svr_online.service.notify.evening import build_summary
from svr_online.service.summary import serialise_summary
from svr_online.times import HOUR
from tests.service.house import (
    START,
    RunnerHarness,
    build_zone_config,
    build_zone_settings,
    open_stored_harness,
)
from tests.service.test_daemon import publish_readings
from tests.service.test_home_assistant import render_entities, render_template
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import wait_until

SIGNAL_NAMES = ("temperature", "humidity")
SETTINGS = build_zone_settings(SIGNAL_NAMES, step="15min")


def build_readings(humidity, hours=20):
    return [
        (name, START + 900 * index, value + index % 3 / 10)
        for index in range(4 * hours + 1)
        for name, value in zip(SIGNAL_NAMES, (15.0, humidity), strict=True)
    ]


def test_mqtt_api_home_assistant_and_metrics_agree(broker, tmp_path):
    client, zones = broker.create_client("#"), {"house": build_zone_config(SIGNAL_NAMES, step="15min")}
    with run_daemon_thread(write_config(tmp_path, broker.port, zones)) as (_, web):
        web.wait_until_ready()
        publish_readings(client, build_readings(97))
        wait_until(
            lambda: any(
                "T20:00:00" in (state["time"] or "") for state in client.get_json_payloads("house/state")
            ),
            timeout=15,
        )
        entities, metrics_text = render_entities(client), web.get("/metrics")[1]
        zone = json.loads(web.get("/api/zone?name=house")[1])
        humid_seconds = web.get_metric("tonight_humid_seconds")

    humidity, point = zone["humidity"], zone["points"][-1]
    assert humidity == client.get_json_payloads("house/summary")[-1]["humidity"]
    assert point == client.get_json_payloads("house/forecast")[-1]["points"][-1]
    assert point["humidity_lower"] < point["humidity"] < point["humidity_upper"] <= 100
    assert humidity == {
        "value": 97.2,
        "dew_point": round(compute_dew_point(15.2, 97.2), 3),
        "deficit_kpa": round(compute_deficit_kpa(15.2, 97.2), 3),
        "hours_tonight": pytest.approx(humid_seconds / HOUR, abs=0.001),
        "forecast": pytest.approx(point["humidity"], abs=0.001),
    }
    entity_names = ("dew_point", "vapour_pressure_deficit", "humid_hours_tonight", "humidity_forecast")
    assert [entities[name]["state"] for name in entity_names] == list(humidity.values())[1:]
    assert (entities["too_humid"]["state"], entities["alert"]["state"]) == ("ON", "watch")

    page = (Path(__file__).parents[2] / "docs/humidity.md").read_text()
    exported_names = re.findall(r"^# TYPE (\w*(?:humid|dew|vapour)\w*)", metrics_text, re.MULTILINE)
    assert sorted(exported_names) == sorted(re.findall(r"^\| `(svr_online_\w+)`", page, re.MULTILINE))


@pytest.mark.parametrize(
    ("humidity", "expected"),
    [
        (50, "The humidity is 50%, and the dew point 4.9 °C. Humid hours tonight: none expected."),
        (97, "The humidity is 97%, and the dew point 14.8 °C. Too humid tonight: expect about"),
    ],
)
def test_evening_summary_gives_the_humid_hours(humidity, expected):
    harness = RunnerHarness(SETTINGS)
    harness.send_readings(build_readings(humidity, hours=17))
    assert expected in build_summary([harness.status], [], START).text


def test_summary_has_no_figures_for_a_fraction_and_none_without_the_role():
    harness = RunnerHarness(SETTINGS)
    harness.send_readings(build_readings(0.7, hours=2))
    assert set(serialise_summary(harness.status)["humidity"].values()) == {None}
    assert serialise_summary(RunnerHarness().status)["humidity"] is None


def test_restart_keeps_the_alert_and_the_forecast(tmp_path):
    readings, uninterrupted = build_readings(97), RunnerHarness(SETTINGS)
    uninterrupted.send_readings(readings)
    for rows in (readings[:-10], readings[-10:]):
        with open_stored_harness(tmp_path / "state.db", SETTINGS) as harness:
            harness.send_readings(rows)
    assert [alert.kind for alert in harness.status.alerts] == ["too_humid"]
    assert harness.status.alerts == uninterrupted.status.alerts
    assert harness.status.humidity == uninterrupted.status.humidity


@pytest.mark.parametrize("point_count", [66, 67, 108, 133, 2880])
def test_curve_with_humidity_fits_the_recorder_limit(point_count):
    point = {"time": "2026-05-06T19:50:00+02:00", "ready": False, "minutes": 1439.5}
    point |= dict.fromkeys(("forecast", "lower", "upper"), -0.0001234567)
    point |= dict.fromkeys(("humidity", "humidity_lower", "humidity_upper"), 1.234567)
    config = Config(zones={"house": build_zone_config(SIGNAL_NAMES)})
    template = build_device_config("house", config, "status")["components"]["forecast"][
        "json_attributes_template"
    ]
    attributes = json.loads(render_template(template, value_json={"points": [point] * point_count}))
    assert len(json.dumps(attributes, separators=(",", ":"))) < 16_000
