"""Connections and clocks, against Mosquitto."""

import json
import re
import shutil
import subprocess

import pytest

from tests.service.house import START, build_zone_config, replay_forecasts, simulate_readings
from tests.service.test_daemon import assert_published, publish_readings
from tests.support.broker import Broker, needs_mosquitto
from tests.support.daemon import FakeClock, run_daemon_thread, write_config
from tests.support.ports import wait_until

pytestmark = needs_mosquitto

BARE_VALUE_ZONE = {
    "target": "temperature",
    "horizon": "10min",
    "model": {"warm_up": 2, "budget": 20},
    "signals": {
        "temperature": {"topic": "house/temperature"},
        "heater": {"topic": "house/heater"},
        "plan": {"topic": "house/plan", "known_ahead": True},
    },
}


class HouseHarness:
    """Publishes temperatures, and advances the machine's clock to the end of each step."""

    def __init__(self, service, web, clock, client):
        self.service, self.web, self.clock, self.client = service, web, clock, client

    @property
    def status(self):
        return self.service.scheduler.statuses["house"]

    def send_steps(self, *values):
        for value in values:
            self.send_value(value)
            self.wait(300)

    def send_value(self, value):
        received_count = self.web.get_metric("mqtt_messages_received_total")
        self.client.publish("house/temperature", str(value))
        wait_until(lambda: self.web.get_metric("mqtt_messages_received_total") > received_count)

    def wait(self, seconds):
        self.clock.advance_time(seconds)
        wait_until(lambda: self.status.time == int(self.clock().wall))


def test_daemon_connects_after_a_late_broker_start_and_a_restart(broker, tmp_path):
    broker.stop()
    rows = simulate_readings(20)
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": build_zone_config()})) as (_, web):
        wait_until(lambda: "No connection" in web.get("/readyz")[1])
        for row_chunk in (rows[:30], rows[30:]):
            wait_until(lambda: web.get_metric("mqtt_connected") == 0)
            assert (web.get("/readyz")[0], web.get("/healthz")[0]) == (503, 200)
            broker.start()
            web.wait_until_ready()
            client = broker.create_client()
            publish_readings(client, row_chunk)
            wait_until(lambda: web.get_metric("forecast_timestamp_seconds") == row_chunk[-1][1])  # noqa: B023
            assert (client.get_payloads("/status"), client.get_json_payloads("/alerts")) == (["online"], [[]])
            broker.stop()


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_broker_queues_timestamped_readings_during_a_daemon_restart(broker, tmp_path, version):
    config = write_config(tmp_path, broker.port, {"house": build_zone_config()}, mqtt={"version": version})
    rows, client = simulate_readings(60), broker.create_client()
    with run_daemon_thread(config) as (_, web):
        web.wait_until_ready()
        publish_readings(client, rows[:90])
        assert_published(client, replay_forecasts(rows[:90]))
    publish_readings(client, rows[90:])
    client.publish("other", "", wait=True)
    with run_daemon_thread(config):
        assert_published(client, replay_forecasts(rows))


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_refused_login_is_reported_without_the_password(tmp_path, monkeypatch, caplog, version):
    password_path = tmp_path / "users"
    subprocess.run(["mosquitto_passwd", "-b", "-c", password_path, "grower", "right pass"], check=True)
    (tmp_path / "password").write_text("right pass\n")
    monkeypatch.setenv("SVR_ONLINE_MQTT_PASSWORD", "wrong-pass")
    login = {"username": "grower", "version": version}
    with Broker(tmp_path, f"password_file {password_path}") as broker:
        with run_daemon_thread(
            write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE}, mqtt=login)
        ) as (
            _,
            web,
        ):
            wait_until(lambda: "refused the login" in caplog.text)
            assert "wrong-pass" not in caplog.text + web.get("/readyz")[1] + web.get("/metrics")[1]
        login["password_file"] = "password"
        with run_daemon_thread(
            write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE}, mqtt=login)
        ) as (
            _,
            web,
        ):
            web.wait_until_ready()


@pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL is not installed")
@pytest.mark.parametrize(
    ("name", "tls", "is_accepted"),
    [("localhost", {"ca_file": "ca"}, True), ("other", {"ca_file": "ca"}, False), ("localhost", True, False)],
    ids=["trusted", "another name", "unknown issuer"],
)
def test_certificates_from_the_mosquitto_manual_are_verified(tmp_path, name, tls, is_accepted):
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 -extensions v3_ca {new_key} -keyout ca-key -out ca -subj /CN=authority",
        f"req -new {new_key} -keyout key -out request -subj /CN={name}",
        "x509 -req -in request -CA ca -CAkey ca-key -CAcreateserial -out cert",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True)
    settings = f"allow_anonymous true\ncertfile {tmp_path}/cert\nkeyfile {tmp_path}/key"
    with Broker(tmp_path, settings) as broker:
        config = write_config(
            tmp_path, broker.port, {"house": BARE_VALUE_ZONE}, mqtt={"host": "localhost", "tls": tls}
        )
        with run_daemon_thread(config) as (_, web):
            expected_text = '"ok": true' if is_accepted else "certificate is not trusted"
            wait_until(lambda: expected_text in web.get("/readyz")[1])


@pytest.mark.parametrize(
    ("is_running", "mqtt", "expected_text"),
    [(False, {}, "No broker is running there"), (True, {"tls": True}, "mqtt.tls and mqtt.port")],
)
def test_connection_error_names_the_cause_without_error_codes(
    broker, tmp_path, is_running, mqtt, expected_text
):
    if not is_running:
        broker.stop()
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE}, mqtt=mqtt)) as (
        _,
        web,
    ):
        wait_until(lambda: "No connection" in web.get("/readyz")[1])
        error_message = json.loads(web.get("/readyz")[1])["problems"][-1]
    assert expected_text in error_message
    assert not re.search(r"\[|errno|_ssl", error_message, re.IGNORECASE)


def test_retained_messages_seed_inputs_and_silence_withdraws_the_forecast(broker, tmp_path):
    clock, client = FakeClock(START + 0.99), broker.create_client()
    client.publish("house/temperature", "3", retain=True)
    client.publish("house/heater", "ON", retain=True)
    client.publish(
        "house/plan", [{"time": START, "value": 16}, {"time": START + 600, "value": 19}], retain=True
    )
    config = write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE | {"limits": {"low": 5}}})
    with run_daemon_thread(config, clock) as (service, web):
        house, updates = HouseHarness(service, web, clock, client), []
        service.scheduler.outputs.append(updates.append)
        wait_until(lambda: web.get_metric("readings_rejected_total", reason="retained") == 1)
        wait_until(lambda: web.get_metric("mqtt_messages_received_total") == 3)
        house.wait(300)
        assert (house.status.forecast, house.status.alerts, house.status.signals["heater"].value) == (
            None,
            (),
            1,
        )
        assert [event for update in updates for event in update.events][-1].sample.planned[0][1:3] == [19, 19]
        house.send_value(20.5)
        house.send_steps(20.5)
        points = wait_until(
            lambda: [
                point for forecast in client.get_json_payloads("/forecast") for point in forecast["points"]
            ]
        )
        assert points[0]["forecast"] == 20.5
        house.wait(2 * 3600)
        wait_until(lambda: client.get_json_payloads("/forecast")[-1]["points"] == [])
        wait_until(
            lambda: [alert["cause"] for alert in client.get_json_payloads("/alerts")[-1]] == ["silent"]
        )
        wait_until(lambda: web.get_metric("signal_age_seconds", signal="temperature") > 7200)
        assert (web.get_metric("measured_celsius"), web.get_metric("forecast_celsius")) == (None, None)


def test_forecasts_resume_without_learning_after_clock_jumps_and_a_reboot(broker, tmp_path):
    config, client = write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE}), broker.create_client()

    def assert_forecasts_without_refit(house, value):
        refit_count = house.status.model.refit_count
        house.send_steps(value)
        assert house.status.forecast.issued == house.clock().wall // 300 * 300
        assert house.status.forecast.ready.all()
        assert house.status.model.refit_count == refit_count

    clock = FakeClock(START + 10.99)
    with run_daemon_thread(config, clock) as (service, web):
        web.wait_until_ready()
        house = HouseHarness(service, web, clock, client)
        house.send_steps(15.1, 15.4, 15.2, 15.6, 15.3, 15.8)
        assert house.status.model.refit_count
        for seconds, value in ((-3600, 15.5), (600, 15.9)):
            clock.shift_wall_clock(seconds)
            assert_forecasts_without_refit(house, value)
    # The machine boots with the time at which it lost power, and later finds that three hours have passed.
    clock = FakeClock(clock().wall)
    with run_daemon_thread(config, clock) as (service, web):
        web.wait_until_ready()
        house = HouseHarness(service, web, clock, client)
        assert_forecasts_without_refit(house, 15.0)
        clock.shift_wall_clock(3 * 3600)
        assert_forecasts_without_refit(house, 15.2)
        assert house.status.clock_jump_count == 2


def test_batch_two_devices_and_low_battery_raise_their_alerts(broker, tmp_path, caplog):
    signals = {
        "temperature": {"topic": "house/+", "field": ["*", "t"], "time_field": ["*", "at"]},
        "humidity": {"topic": "zigbee2mqtt/#", "field": "humidity"},
    }
    config = write_config(
        tmp_path, broker.port, {"house": BARE_VALUE_ZONE | {"signals": signals, "limits": {"low": 2}}}
    )
    client = broker.create_client()

    def has_alert(kind, cause):
        return (kind, cause) in [
            (alert["kind"], alert["cause"]) for alert in client.get_json_payloads("/alerts")[-1]
        ]

    with run_daemon_thread(config) as (service, web):
        web.wait_until_ready()
        wait_until(lambda: client.get_json_payloads("/alerts"))
        client.publish("house/a", [{"at": START - 300 * age, "t": 1.5 * age - 0.5} for age in (2, 0, 3, 1)])
        wait_until(lambda: has_alert("too_cold", None))
        client.publish("house/set", [{"at": START + 100, "t": 16}])
        client.publish("zigbee2mqtt/a", {"battery": 4})
        wait_until(lambda: has_alert("sensor", "low_battery"))
        wait_until(lambda: service.scheduler.statuses["house"].signals["temperature"].value == -0.5)
        client.publish("house/b", [{"at": START + 200, "t": 19}])
        client.publish("house/a", [{"at": START + 300, "t": -0.6}])
        wait_until(lambda: has_alert("sensor", "two_sources") and has_alert("too_cold", None))
    assert "'house/a' and 'house/b'" in caplog.text


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_two_daemons_with_one_client_id_both_warn(broker, tmp_path, caplog, version):
    (other_directory := tmp_path / "other").mkdir()
    mqtt = {"client_id": "shared", "version": version}
    config = write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE}, mqtt=mqtt)
    other_config = write_config(other_directory, broker.port, {"tunnel": BARE_VALUE_ZONE}, mqtt=mqtt)
    with run_daemon_thread(config) as (_, web):
        with run_daemon_thread(other_config) as (_, other_web):
            wait_until(
                lambda: all("client id 'shared'" in api.get("/healthz")[1] for api in (web, other_web))
            )
        assert "client id 'shared'" in json.loads(web.get("/healthz")[1])["warnings"][0]
    assert "Another svr-online" in caplog.text


def test_restarts_of_daemon_and_broker_are_not_a_duplicate_client_id(broker, tmp_path):
    config = write_config(tmp_path, broker.port, {"house": BARE_VALUE_ZONE})
    for _ in range(2):
        client = broker.create_client()
        token_count = len([topic for topic in broker.get_retained_topics() if topic.endswith("/session")])
        with run_daemon_thread(config) as (_, web):
            wait_until(lambda: len(client.get_payloads("/session")) > token_count)  # noqa: B023
            broker.stop()
            broker.start()
            client = broker.create_client()
            wait_until(lambda: client.get_payloads("/session"))  # noqa: B023
            assert json.loads(web.get("/healthz")[1])["warnings"] == []
