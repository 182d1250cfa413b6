"""The daemon's discovery and state messages, rendered with Jinja as Home Assistant would render them."""

import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from svr_online.config import Config
from svr_online.service.mqtt import broker as connection
from svr_online.service.mqtt.devices import build_device_config, build_device_id
from tests.service.house import build_zone_config, replay_forecasts, simulate_readings
from tests.service.test_daemon import assert_published, publish_readings
from tests.support.broker import Broker, needs_mosquitto
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import wait_until

ROWS = simulate_readings(70)
CONFIG_TOPIC = "homeassistant/device/svr_online_house/config"


def render_template(template, **variables):
    return ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string(template).render(variables)


def render_entities(client, zone="house"):
    """Return the rendered state and attributes of component sensor of `zone`, keyed by entity name."""
    latest_payloads = {message.topic: message.payload.decode() for message in list(client.messages)}
    device_config = json.loads(latest_payloads[f"homeassistant/device/{build_device_id(zone)}/config"])
    assert (latest_payloads[device_config["availability_topic"]], device_config["device"]["name"]) == (
        "online",
        zone,
    )
    entities = {}
    for component in device_config["components"].values():
        if not component["platform"].endswith("sensor"):
            continue
        assert component["expire_after"] <= 300
        state = render_template(
            component["value_template"], value_json=json.loads(latest_payloads[device_config["state_topic"]])
        )
        if "unit_of_measurement" in component:
            state = None if state == "None" else float(state)
        elif "options" in component or component["platform"] == "binary_sensor":
            assert state in component.get("options", ("ON", "OFF", "None"))
        attributes = {}
        if payload := latest_payloads.get(component.get("json_attributes_topic")):
            attributes = json.loads(
                render_template(component["json_attributes_template"], value_json=json.loads(payload))
            )
        entities[component["name"].lower().replace(" ", "_")] = {"state": state, "attributes": attributes}
    return entities


def test_entities_reflect_the_zone_state(broker, tmp_path):
    client, special_name = broker.create_client("#"), "Süd {{ 2 }}"
    zones = {"house": build_zone_config(limits={"low": 30}), special_name: build_zone_config()}
    with run_daemon_thread(write_config(tmp_path, broker.port, zones)):
        wait_until(lambda: all(client.get_payloads(f"{zone}/state") for zone in zones))
        wait_until(lambda: len(client.get_payloads("/config")) == 2)
        initial = render_entities(client)
        publish_readings(client, ROWS)
        wait_until(lambda: all("05:45:00" in client.get_payloads(f"{zone}/state")[-1] for zone in zones))
        assert_published(client, expected := replay_forecasts(ROWS))
        alerting, normal = render_entities(client), render_entities(client, special_name)
    wait_until(lambda: client.get_payloads("svr-online-house/status")[-1] == "offline")

    states = {name: [entities[name]["state"] for entities in (initial, alerting, normal)] for name in normal}
    assert states["forecast"] == [None, *[pytest.approx(expected[max(expected)][-1], abs=1e-3)] * 2]
    assert states["minutes_to_low_limit"] == [None, 0, None]
    assert states["alert"] == ["ok", "critical", "ok"]
    assert (states["too_cold"], states["too_hot"]) == (["OFF", "ON", "OFF"], ["OFF"] * 3)
    assert states["forecast_error"][1] > 0
    assert len(alerting["forecast"]["attributes"]["points"]) == 12
    assert [entities["alert"]["attributes"]["active"] for entities in (alerting, normal)] == [
        "too_cold:critical",
        "ok",
    ]
    ids = [
        component["unique_id"]
        for config in client.get_json_payloads("/config")
        for component in config["components"].values()
    ]
    assert len(set(ids)) == len(ids)
    assert not [topic for topic in broker.get_retained_topics() if topic.endswith("/state")]


@given(st.integers(0, 2880))
@example(108)
@example(109)
def test_curve_of_any_length_fits_the_recorder_limit_and_keeps_its_last_point(point_count):
    longest_point = {"time": "2026-05-06T19:50:00+02:00", "forecast": -0.0001234567, "lower": -0.0001234567}
    points = [
        longest_point | {"upper": -0.0001234567, "ready": False, "minutes": index + 0.5}
        for index in range(point_count)
    ]
    template = build_device_config("house", Config(zones={"house": build_zone_config()}), "status")[
        "components"
    ]["forecast"]["json_attributes_template"]
    rendered_points = json.loads(render_template(template, value_json={"points": points}))["points"]
    assert len(json.dumps(rendered_points, separators=(",", ":"))) < 16_000
    assert rendered_points[-1:] == points[-1:]
    assert rendered_points == points or point_count > 108


def test_zone_has_only_the_entities_that_its_settings_enable():
    config = Config(
        zones={
            "minimal": build_zone_config(["temperature"]),
            "full": build_zone_config(limits={"low": 2, "high": 30}),
        }
    )
    minimal, full = (build_device_config(zone, config, "status")["components"] for zone in config.zones)
    heater_keys = {"minutes_without_heat", "heater_health", "heater_too_weak"}
    assert full.keys() - minimal.keys() == {"tonight_chance", "today", "today_chance", *heater_keys}
    assert "button" not in {component["platform"] for component in full.values()}


def test_birth_message_during_discovery_republishes_every_device(broker, tmp_path):
    client, zones = (
        broker.create_client("homeassistant/#"),
        {f"house{index}": build_zone_config() for index in range(20)},
    )
    client.set_first_message_callback(lambda: client.publish("homeassistant/status", "online"))
    with run_daemon_thread(write_config(tmp_path, broker.port, zones)):
        wait_until(lambda: len(client.get_payloads("/config")) == 2 * len(zones))


def test_orphaned_device_is_deleted_and_another_daemons_device_is_kept(broker, tmp_path):
    client = broker.create_client("#")
    orphan_topic, foreign_topic = (
        f"homeassistant/device/svr_online_{name}/config" for name in ("old", "other")
    )
    client.publish(foreign_topic, {"availability_topic": "svr-online/another/status"}, retain=True)
    client.publish(orphan_topic, {"availability_topic": "svr-online/svr-online-house/status"}, retain=True)
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": build_zone_config()})):
        wait_until(lambda: "" in client.get_payloads(orphan_topic))
    assert {topic for topic in broker.get_retained_topics() if topic.endswith("/config")} == {
        CONFIG_TOPIC,
        foreign_topic,
    }


@pytest.mark.parametrize(
    ("settings", "expected_topics"),
    [({"discovery": False}, set()), ({"prefix": "my/ha/"}, {"my/ha/device/svr_online_house/config"})],
)
def test_discovery_can_be_disabled_or_use_another_prefix(broker, tmp_path, settings, expected_topics):
    client = broker.create_client("#")
    with run_daemon_thread(
        write_config(tmp_path, broker.port, {"house": build_zone_config()}, home_assistant=settings)
    ):
        wait_until(
            lambda: (
                client.get_payloads("/status") and len(client.get_payloads("/config")) == len(expected_topics)
            )
        )
    wait_until(lambda: "offline" in client.get_payloads("/status"))
    assert {
        message.topic for message in client.messages if not message.topic.startswith("svr-online/")
    } == expected_topics


@needs_mosquitto
@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_forecasts_are_published_when_the_access_list_denies_discovery(tmp_path, version):
    (tmp_path / "acl").write_text("topic house/#\ntopic svr-online/#\n")
    with Broker(tmp_path, f"allow_anonymous true\nacl_file {tmp_path}/acl") as broker:
        config = write_config(
            tmp_path, broker.port, {"house": build_zone_config()}, mqtt={"version": version}
        )
        client = broker.create_client()
        with run_daemon_thread(config) as (_, web):
            web.wait_until_ready()
            publish_readings(client, ROWS[:30])
            assert_published(client, replay_forecasts(ROWS[:30]))
            assert client.get_payloads("/status") == ["online"]


@needs_mosquitto
def test_discovery_is_disabled_when_it_makes_the_broker_disconnect(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(connection, "INITIAL_RECONNECT_SECONDS", 0.01)
    with Broker(tmp_path, "allow_anonymous true\nmax_packet_size 3500") as broker:
        client = broker.create_client()
        with run_daemon_thread(write_config(tmp_path, broker.port, {"house": build_zone_config()})):
            wait_until(lambda: "discovery is off" in caplog.text)
            publish_readings(client, ROWS[:30])
            assert_published(client, replay_forecasts(ROWS[:30]))


@given(st.sets(st.text("aA_- 2d0ü😀", min_size=1, max_size=4)))
def test_device_ids_are_unique_and_valid_in_a_discovery_topic(names):
    ids = set(map(build_device_id, names))
    assert len(ids) == len(names)
    assert all(re.fullmatch("[a-zA-Z0-9_-]+", identifier) for identifier in ids)
