"""Reloading the configuration of a running daemon."""

import json
import signal
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from svr_online.errors import UserError
from svr_online.service.state.store import Store
from tests.cli.commands import run_cli
from tests.service.house import build_zone_config, simulate_readings
from tests.service.notify.test_notifier import Site, build_zones, get_titles
from tests.service.test_daemon import publish_readings
from tests.support.broker import Broker, needs_mosquitto
from tests.support.daemon import run_daemon_process, run_daemon_thread, write_config
from tests.support.ntfy import Webhook
from tests.support.open_meteo import run_open_meteo_mock
from tests.support.ports import find_free_port, wait_until

FROST_TITLE = "house0 1.5 °C: too cold"


@contextmanager
def edit_config(path):
    config = json.loads(path.read_text())
    yield config
    path.write_text(json.dumps(config))


def reload_config(path):
    return run_cli("reload", "--config", path).removeprefix(f"Reloaded {path}.").strip()


def get_zones(web):
    return {zone["name"]: zone for zone in json.loads(web.get("/api/zones")[1])["zones"]}


def get_warnings(web):
    return json.loads(web.get("/readyz")[1])["warnings"]


def load_samples(state_path, zone):
    with closing(Store(state_path, read_only=True)) as store:
        return [stored.sample for stored in store.load_samples(zone)]


@needs_mosquitto
def test_no_reading_or_message_is_lost_or_doubled_under_a_stream(broker, tmp_path, state_path):
    """`control` reads the same topics and never changes, so it shows what the other zones must have."""
    rows, client, is_reloaded = simulate_readings(150), broker.create_client(), threading.Event()
    zone = build_zone_config(limits={"low": 40})

    def publish_stream():
        for index, row in enumerate(rows):
            if index == len(rows) - 30:
                is_reloaded.wait(60)
            publish_readings(client, [row])
            time.sleep(0 if is_reloaded.is_set() else 0.02)

    with Webhook() as phone:
        zones = {"control": zone | {"limits": {}}, "limit": zone, "signal": zone | {"limits": {}}}
        path = write_config(tmp_path, broker.port, zones, notify={"urls": [phone.url]})
        with run_daemon_thread(path) as (service, web):
            web.wait_until_ready()
            (publisher := threading.Thread(target=publish_stream)).start()
            wait_until(lambda: len(client.get_payloads("control/forecast")) > 20)
            with edit_config(path) as config:
                config["zones"]["added"] = zones["control"]
                config["zones"]["limit"]["limits"]["low"] = 41
                del config["zones"]["signal"]["signals"]["outside"]
            assert reload_config(path) == "Added: added. Changed: limit, signal."
            is_reloaded.set()
            publisher.join()
            statuses = service.scheduler.statuses
            wait_until(lambda: all(status.time == rows[-1][1] for status in statuses.values()))
            wait_until(lambda: not service.connections.notifier.pending_count)
            assert web.get_metric("mqtt_messages_received_total") == len(rows)
            assert web.get_metric("mqtt_connections_total") == 1
            assert not any(status.rejections for status in statuses.values())
            assert list(statuses["signal"].signals) == ["temperature", "heater"]

    samples = {name: load_samples(state_path, name) for name in statuses}
    points = {name: [(sample.time, sample.target) for sample in samples[name]] for name in samples}
    assert points["limit"] == points["signal"] == points["control"]
    assert [time for time, _ in points["control"]] == sorted({row[1] for row in rows})
    added_points = points["added"][1:]  # it may have joined in the middle of a step
    assert added_points == points["control"][-max(len(added_points), 9) :]
    assert client.get_payloads("limit/forecast") == client.get_payloads("control/forecast")
    with closing(Store(state_path, read_only=True)) as store:
        changes = Counter(record["change"] for _, record in store.load_alerts("limit"))
    assert (changes["began"], changes["ended"]) == (1, 0)
    assert [alert.limit for alert in statuses["limit"].alerts] == [41]
    assert phone.messages
    assert all("too cold" in title for title in get_titles(phone))
    assert len(set(phone.message_texts)) == len(phone.messages)


def test_acknowledgement_and_silence_survive_and_a_stricter_limit_rings_at_once(broker, tmp_path):
    with Webhook() as phone, Site(tmp_path, broker, [phone.url], zone_count=2).run_daemon() as site:
        with edit_config(site.config) as config:
            config["zones"]["house1"]["limits"]["low"] = -5
        reload_config(site.config)
        site.publish_reading(1.5)
        wait_until(lambda: phone.messages)
        site.run_command("acknowledge", "house0")
        site.run_command("silence", "house1", "2h")
        wait_until(lambda: len(phone.messages) == 2)
        with edit_config(site.config) as config:
            config["zones"]["house0"]["limits"]["high"] = 30
            config["zones"]["house1"]["limits"]["low"] = 2
        reload_config(site.config)
        wait_until(lambda: len(phone.messages) == 3)
        zones = get_zones(site.web)
    assert get_titles(phone)[::2] == [FROST_TITLE, "house1 1.5 °C: too cold"]
    assert zones["house0"]["alerts"][0]["acknowledged"]
    assert zones["house1"]["silenced_until"]


def test_message_in_flight_is_sent_once_and_a_new_url_gets_it(broker, tmp_path):
    with Webhook() as phone, Webhook() as second_phone:
        phone.responses_enabled.clear()
        with Site(tmp_path, broker, [phone.url]).run_daemon() as site:
            site.publish_reading(1.5)
            wait_until(lambda: phone.messages)
            with edit_config(site.config) as config:
                config["notify"] = {"urls": [second_phone.url, phone.url], "link": "http://pi.example.org"}
            reload_config(site.config)
            phone.responses_enabled.set()
            wait_until(lambda: not site.notifier.pending_count)
            assert site.web.post("/api/acknowledge", "{}", Host="pi.example.org")[0] == 400
    assert get_titles(phone) == get_titles(second_phone) == [FROST_TITLE]
    assert "pi.example.org" in second_phone.message_texts[0]


def test_first_url_is_told_of_a_standing_alert(broker, tmp_path):
    with Webhook() as phone, Site(tmp_path, broker, []).run_daemon() as site:
        site.publish_reading(1.5)
        wait_until(lambda: not site.notifier.pending_count)
        with edit_config(site.config) as config:
            config["notify"]["urls"] = [phone.url]
        reload_config(site.config)
        assert wait_until(lambda: get_titles(phone)) == [FROST_TITLE]


@pytest.mark.parametrize(
    ("section", "value", "cause"),
    [
        ("retention", "soon", "line 1: retention: 'soon' is not a duration"),
        ("zones", {}, "has no zone"),
        ("zones", {"a": {"target": "air", "signals": {"air": {}}}}, "needs the `topic`"),
        ("notify", {"urls": ["nothing://secret"]}, "notify, URL 1"),
        ("notify", {"urls_file": "missing"}, "Cannot read the file"),
    ],
)
def test_bad_file_is_refused_and_the_old_one_stays(broker, tmp_path, section, value, cause):
    with Site(tmp_path, broker, []).run_daemon() as site:
        valid_text = site.config.read_text()
        with edit_config(site.config) as config:
            config["zones"]["house0"]["limits"]["low"] = -5
            config[section] = value
        with pytest.raises(UserError, match=f"(?s)old one stays in force.*{cause}"):
            reload_config(site.config)
        site.publish_reading(1.5)
        assert get_zones(site.web)["house0"]["level"] == "critical"
        assert site.run_command("acknowledge", "house0").startswith("Acknowledged")
        assert "not reloaded" in get_warnings(site.web)[0]
        site.config.write_text(valid_text)
        assert (reload_config(site.config), get_warnings(site.web)) == ("", [])


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [
        ("zones: [", "state.db"),
        ("state: other.db\nzones: 1", "other.db"),
        ("state: other.db\nzones: [", None),
    ],
)
def test_commands_find_the_daemon_of_an_invalid_file_without_guessing(tmp_path, text, expected_name):
    (path := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(
        UserError, match=f"running with .*/{expected_name}" if expected_name else "not valid YAML"
    ):
        reload_config(path)


def test_settings_that_need_a_restart_are_named_and_the_rest_apply(broker, tmp_path):
    with Site(tmp_path, broker, []).run_daemon() as site:
        with edit_config(site.config) as config:
            config["mqtt"]["port"], config["http"]["port"] = find_free_port(), find_free_port()
            config["timezone"] = "Asia/Tokyo"
        expected = "A restart is needed to apply mqtt.port, http.port."
        assert reload_config(site.config) == f"Changed: house0. {expected}"
        assert reload_config(site.config) == expected
        site.publish_reading(5)
        assert get_warnings(site.web) == [expected]
        assert get_zones(site.web)["house0"]["time"].endswith("+09:00")


def test_removed_zone_leaves_the_broker_the_api_and_the_metrics(broker, tmp_path):
    with Site(tmp_path, broker, [], zone_count=2).run_daemon() as site:
        site.publish_reading(1.5)
        with edit_config(site.config) as config:
            del config["zones"]["house1"]
        assert reload_config(site.config) == "Removed: house1."
        wait_until(lambda: not any("house1" in topic for topic in broker.get_retained_topics()))
        assert "house1" not in site.web.get("/metrics")[1] + site.web.get("/api/zones")[1]
        site.client.publish("house1/air", "7", wait=True)
        site.publish_reading(8)
        assert site.web.get_metric("mqtt_messages_received_total") == 3


def test_added_zone_gets_the_retained_message_of_a_shared_topic(broker, tmp_path):
    zones = build_zones(2)
    for zone in zones.values():
        zone["signals"]["heater"] = {"topic": "heater"}
    broker.create_client().publish("heater", "on", retain=True)
    path = write_config(tmp_path, broker.port, {"house0": zones["house0"]})
    with run_daemon_thread(path) as (_, web):
        wait_until(lambda: web.get_metric("input_value", zone="house0"))
        with edit_config(path) as config:
            config["zones"] = zones
        reload_config(path)
        wait_until(lambda: web.get_metric("input_value", zone="house1"))


def test_weather_is_switched_on_and_off(broker, tmp_path):
    path = write_config(tmp_path, broker.port, build_zones(1))
    with run_open_meteo_mock(int(time.time())) as server, run_daemon_thread(path) as (_, web):
        web.wait_until_ready()
        with edit_config(path) as config:
            config["weather"] = {"latitude": 52, "longitude": 4, "url": server.url}
        reload_config(path)
        wait_until(lambda: web.get_metric("input_value", signal="weather") is not None)
        with edit_config(path) as config:
            del config["weather"]
        reload_config(path)
        assert "weather" not in web.get("/metrics")[1]


@needs_mosquitto
def test_broker_keeps_a_backlog_for_a_payload_clock_that_a_reload_added(tmp_path):
    with Broker(tmp_path) as broker:
        path = write_config(tmp_path, broker.port, build_zones(1))
        with run_daemon_thread(path) as (_, web):
            web.wait_until_ready()
            with edit_config(path) as config:
                config["zones"]["house"] = build_zone_config()
            reload_config(path)
        broker.create_client().publish("house/temperature", {"time": 1_800_000_000, "value": 5}, wait=True)
        with run_daemon_thread(path) as (_, web):
            wait_until(lambda: web.get_metric("mqtt_messages_received_total") == 1)


def test_pause_ends_alerts_without_an_all_clear_and_resuming_starts_clean(broker, tmp_path, state_path):
    with Webhook() as phone:
        site = Site(tmp_path, broker, [phone.url])
        with site.run_daemon():
            site.publish_reading(1.5)
            site.advance_clock(300)
            wait_until(lambda: phone.messages and not site.notifier.pending_count)
            with edit_config(site.config) as config:
                config["zones"]["house0"]["enabled"] = False
            assert reload_config(site.config) == "Paused: house0."
            wait_until(lambda: site.client.get_json_payloads("house0/state")[-1]["state"] == "paused")
            assert site.client.get_json_payloads("house0/alerts")[-1] == []
            assert site.client.get_json_payloads("house0/forecast")[-1]["points"] == []
            assert "homeassistant/device/svr_online_house0/config" in broker.get_retained_topics()
            assert site.web.get_metric("zone_state", state="paused") == 1
            assert site.web.get_metric("alert_level") == 0
            assert site.web.get("/api/zone?name=house0")[0] == 200
        site.clock.advance_time(90 * 86400)
        with site.run_daemon():
            assert get_warnings(site.web) == []
            with edit_config(site.config) as config:
                config["zones"]["house0"]["enabled"] = True
            assert reload_config(site.config) == "Resumed: house0."
            site.advance_clock(60)
            assert get_zones(site.web)["house0"]["alerts"] == []
            site.publish_reading(1.2)
            wait_until(lambda: phone.messages[1:])
    assert get_titles(phone) == [FROST_TITLE, "house0 1.2 °C: too cold"]
    assert [sample.target for sample in load_samples(state_path, "house0")] == [1.5]


def test_sighup_reloads_and_a_bad_file_does_not_stop_the_daemon(broker, tmp_path):
    path = write_config(tmp_path, broker.port, build_zones(1))
    with run_daemon_process(path) as (child, web):
        valid_text = path.read_text()
        path.write_text("zones: [")
        child.send_signal(signal.SIGHUP)
        wait_until(lambda: "not valid YAML" in (tmp_path / "daemon.log").read_text())
        path.write_text(json.dumps(json.loads(valid_text) | {"zones": build_zones(2)}))
        child.send_signal(signal.SIGHUP)
        wait_until(lambda: len(get_zones(web)) == 2)
        child.terminate()
        assert child.wait() == 0
