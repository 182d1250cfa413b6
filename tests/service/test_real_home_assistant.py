"""The daemon's devices and the manual's automation, in a real Home Assistant. It boots only twice."""

import json
import re
from pathlib import Path

import pytest
import yaml

from svr_online.service.mqtt import entities
from svr_online.service.mqtt import home_assistant as discovery
from tests.service.house import SIGNAL_NAMES, build_zone_config, simulate_readings
from tests.service.test_daemon import publish_readings
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.home_assistant import needs_home_assistant, run_home_assistant
from tests.support.ntfy import Webhook
from tests.support.ports import wait_until

MANUAL_PAGE = (Path(__file__).parents[2] / "docs/home-assistant.md").read_text()
COLD_ZONE = build_zone_config(
    [*SIGNAL_NAMES, "corner", "humidity"], limits={"low": {"07:00": 31, "19:00": 30}, "high": 40}
)
COLD_ZONE["signals"]["corner"]["role"] = "thermometer"
ZONES = {
    "cold": COLD_ZONE,
    "normal": build_zone_config(horizon="24h"),
}
SENSOR_WATCH, FROST_WATCH = ("sensor", "watch"), ("too_cold", "watch")
FROST_WARNING, FROST_CRITICAL = ("too_cold", "warning"), ("too_cold", "critical")
SERVICE_DOWN_TEXT = "The forecast service is not running, so no alert will come."

pytestmark = needs_home_assistant


def build_automation(zone):
    """Return the manual's automation, triggered every second, with its timeout in `timeout.<zone>`."""
    text = re.findall(r"```yaml\n(.*?)```", MANUAL_PAGE, re.DOTALL)[0].replace("house1", zone)
    text = text.replace('minutes: "*"', 'seconds: "*"')
    text = text.replace("minutes=5", f"minutes=states('timeout.{zone}') | int(5)")
    return yaml.safe_load(text) | {"id": zone}


def simulate_whole_house(step_count):
    """Return `simulate_readings`, with a corner that is 2 °C colder and a humidity of about 60%."""
    rows = []
    for name, timestamp, value in simulate_readings(step_count):
        if name == "temperature":
            rows += [("corner", timestamp, round(value - 2, 2)), ("humidity", timestamp, 60 + len(rows) % 3)]
        rows.append((name, timestamp, value))
    return rows


def get_notifications(hass, zone):
    """Return the (text, is_critical) of each notification for `zone` so far."""
    return [
        (notification["message"], notification["data"]["push"]["interruption-level"] == "critical")
        for notification in hass.send_request("get_notifications")
        if notification["title"] == zone
    ]


def publish_state(hass, client, zone, *alerts, **changes):
    """Republish the last summary with `alerts` and `changes` until it is rendered. Return all entities."""
    alert_objects = [{"kind": kind, "level": level, "text": f"{kind} {level}."} for kind, level in alerts]
    summary = client.get_json_payloads(f"{zone}/summary")[-1] | {
        "alerts": alert_objects,
        "level": alerts[0][1] if alerts else "ok",
    }
    expected = " ".join(alert["text"] for alert in alert_objects)

    def get_entities_if_rendered():
        client.publish(f"svr-online/{zone}/state", json.dumps(summary | changes), wait=True)
        states = hass.send_request("get_entities")
        return states[f"sensor.{zone}_alert"].get("text") == expected and states

    return wait_until(get_entities_if_rendered)


def test_entities_and_automation_track_alerts_across_restarts_and_a_power_cut(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "REPEAT_SECONDS", 0.5)
    monkeypatch.setattr(entities, "EXPIRY_SECONDS", 3)
    client, automations = broker.create_client(), [build_automation(zone) for zone in ZONES]
    webhook = Webhook()
    config = write_config(
        tmp_path, broker.port, ZONES, mqtt={"commands": True}, notify={"urls": [webhook.url]}
    )

    with webhook, run_home_assistant(tmp_path, broker.port, automations) as hass:
        with run_daemon_thread(config) as (_, web):
            web.wait_until_ready()
            wait_until(lambda: hass.get_state("sensor.cold_alert") == "ok")
            publish_readings(client, rows := simulate_whole_house(70))
            assert_forecast_entities(hass, client)
            assert_whole_house_entities(hass, {name: value for name, _, value in rows})
            wait_until(lambda: hass.get_state("text.cold_last_notified") == "too_cold:critical")
            assert_button_acknowledges_alert(hass, web, webhook)
        wait_until(lambda: hass.get_state("sensor.cold_alert") == "unavailable")
        with run_daemon_thread(config):
            wait_until(lambda: hass.get_state("sensor.cold_alert") == "critical")
        wait_until(lambda: client.get_payloads("/status")[-1] == "offline")
        client.publish(
            "svr-online/svr-online-cold/status", "online", retain=True
        )  # stale, as after a power cut
        assert_automation_notifications(hass, client)
        assert_extreme_and_heater_entities(hass, client)
        wait_until(
            lambda: (
                hass.get_state("sensor.normal_alert") == hass.get_state("sensor.cold_alert") == "unavailable"
            )
        )
        assert [is_critical for _, is_critical in get_notifications(hass, "cold")] == [True]

    with run_home_assistant(tmp_path, broker.port, automations) as hass:
        wait_until(lambda: hass.get_state("text.normal_last_notified") == "ok")
        assert (
            hass.get_state("sensor.normal_alert")
            == hass.get_state("binary_sensor.normal_too_cold")
            == "unavailable"
        )
        hass.send_request("set_state", entity_id="timeout.normal", state="0")
        publish_state(hass, client, "cold", FROST_CRITICAL)
        wait_until(lambda: hass.get_state("text.normal_last_notified") == "down")
        publish_state(hass, client, "cold")
        wait_until(lambda: hass.get_state("text.cold_last_notified") == "ok")
        assert (get_notifications(hass, "normal"), get_notifications(hass, "cold")) == (
            [(SERVICE_DOWN_TEXT, True)],
            [("All is well again.", False)],
        )

        with run_daemon_thread(write_config(tmp_path, broker.port, {"normal": ZONES["normal"]})):
            wait_until(lambda: hass.get_state("sensor.cold_alert") is None)
            wait_until(lambda: hass.get_state("sensor.normal_alert") == "ok")
            wait_until(lambda: hass.get_state("button.normal_end_silence") is None)

    log = (tmp_path / "home-assistant.log").read_text()
    assert not re.findall(
        r"^\w+:homeassistant\.\S*(?:mqtt|template|automation|db_schema|sensor).*", log, re.M
    )


def assert_forecast_entities(hass, client):
    def has_latest_forecast():
        summary, state = client.get_json_payloads("cold/summary")[-1], hass.get_state("sensor.cold_forecast")
        return "05:45:00" in (summary["time"] or "") and state == str(summary["forecast"])

    wait_until(has_latest_forecast)
    wait_until(lambda: hass.get_state("binary_sensor.cold_too_cold") == "on")
    wait_until(lambda: hass.get_state("sensor.cold_minutes_to_low_limit") == "0")
    wait_until(lambda: len(hass.get_entity("sensor.cold_forecast").get("points", ())) == 12)
    points = wait_until(lambda: hass.get_entity("sensor.normal_forecast").get("points"))
    assert points[-1]["minutes"] == pytest.approx(24 * 60)
    assert len(json.dumps(points)) < 16_000
    names = [name.partition(".cold_")[2] for name in hass.send_request("get_entities") if ".cold_" in name]
    assert [name for name in names if f"_{name}`" not in MANUAL_PAGE] == []


def assert_whole_house_entities(hass, last_values):
    readings = {name: last_values[name] for name in ("temperature", "corner")}
    wait_until(lambda: hass.get_entity("sensor.cold_coldest_thermometer").get("readings") == readings)
    wait_until(lambda: hass.get_state("sensor.cold_coldest_thermometer") == str(readings["corner"]))
    values = {
        name: float(hass.get_state(f"sensor.cold_{name}"))
        for name in ("low_limit", "dew_point", "vapour_pressure_deficit", "humidity_forecast")
    }
    # At about 60%, the dew point is 7 to 8 °C below the air, and the deficit 40% of the saturation pressure.
    assert values == {
        "low_limit": 30,
        "dew_point": pytest.approx(readings["temperature"] - 7.5, abs=1),
        "vapour_pressure_deficit": pytest.approx(0.7, abs=0.2),
        "humidity_forecast": pytest.approx(60, abs=15),
    }


def assert_button_acknowledges_alert(hass, web, webhook):
    def is_acknowledged():
        zones = json.loads(web.get("/api/zones")[1])["zones"]
        return any(alert["acknowledged"] for zone in zones for alert in zone["alerts"])

    wait_until(lambda: any("Too cold" in text for text in webhook.message_texts))
    assert not is_acknowledged()
    assert hass.get_state("sensor.cold_acknowledged") == "unknown"
    assert web.get_metric("alert_acknowledged", kind="too_cold") == 0
    hass.send_request("press_button", entity_id="button.cold_acknowledge")
    wait_until(is_acknowledged)
    wait_until(lambda: hass.get_state("sensor.cold_acknowledged").startswith("2026-03-01T05:"))
    assert web.get_metric("alert_acknowledged", kind="too_cold") == 1
    assert hass.get_state("sensor.cold_alert") == "critical"


def assert_extreme_and_heater_entities(hass, client):
    iso_time = "2026-03-02T05:30:00+00:00"
    states = publish_state(
        hass,
        client,
        "cold",
        FROST_CRITICAL,
        tonight={"low": 1.5, "time": iso_time, "lower": 0.2, "upper": 2.9, "chance": 0.874},
        today={"high": 21.0, "time": iso_time, "lower": None, "upper": None, "chance": 0.0},
        minutes_without_heat=130,
        humidity={"dew_point": None, "deficit_kpa": 0.1, "hours_tonight": 9, "forecast": None},
        thermometers={"temperature": None, "corner": None},
        heater={"health": 0.5, "holds_limit": False, "reason": None},
    )
    expected = {
        "sensor.cold_low_tonight": {"state": "1.5", "time": iso_time, "lower": 0.2, "upper": 2.9},
        "sensor.cold_chance_of_low_limit_tonight": {"state": "87"},
        "sensor.cold_high_today": {"state": "21.0", "lower": None},
        "sensor.cold_chance_of_high_limit_today": {"state": "0"},
        "sensor.cold_minutes_without_heat": {"state": "130"},
        "sensor.cold_humid_hours_tonight": {"state": "9"},
        "sensor.cold_dew_point": {"state": "unknown"},
        "sensor.cold_coldest_thermometer": {"state": "unknown"},
        "binary_sensor.cold_too_humid": {"state": "off"},
        "sensor.cold_heater_health": {"state": "50"},
        "binary_sensor.cold_heater_too_weak": {"state": "on"},
    }
    assert {
        name: {key: states[name][key] for key in attributes} for name, attributes in expected.items()
    } == expected


def assert_automation_notifications(hass, client):
    for alerts, silenced_until, is_critical in [
        ([SENSOR_WATCH], None, False),
        ([SENSOR_WATCH, FROST_WATCH], None, False),
        ([FROST_WARNING], None, True),
        ([FROST_WARNING, SENSOR_WATCH], "2030-01-01T00:00:00+00:00", None),
        ([FROST_CRITICAL], "2030-01-01T00:00:00+00:00", True),
        ([FROST_WARNING], None, False),
        ([], None, False),
    ]:
        previous_notifications = get_notifications(hass, "normal")
        publish_state(hass, client, "normal", *alerts, silenced_until=silenced_until)
        if is_critical is not None:
            text = " ".join(f"{kind} {level}." for kind, level in alerts) or "All is well again."
            wait_until(lambda: get_notifications(hass, "normal") != previous_notifications)  # noqa: B023
            assert get_notifications(hass, "normal") == [*previous_notifications, (text, is_critical)]
    assert len(get_notifications(hass, "normal")) == 6
