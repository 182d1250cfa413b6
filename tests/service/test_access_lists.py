"""A broker whose access list denies the service's topics."""

import json
from pathlib import Path

import pytest

from svr_online.errors import UserError
from svr_online.service.mqtt import access, delivery_check
from svr_online.service.mqtt import broker as connection
from tests.cli.commands import run_cli
from tests.service.house import build_zone_config
from tests.support.broker import Broker, needs_mosquitto
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import wait_until

ZONES = {"house": build_zone_config()}
PLUGIN = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)

pytestmark = needs_mosquitto


@pytest.fixture(autouse=True)
def _short_timeouts(monkeypatch):
    monkeypatch.setattr(access, "ECHO_SECONDS", 0.2)
    monkeypatch.setattr(delivery_check, "BATCH_SECONDS", 0.05)
    monkeypatch.setattr(delivery_check, "RETRY_SECONDS", 0.2)


def create_restricted_broker(directory, *rules):
    (directory / "acl").write_text("".join(f"topic {rule}\n" for rule in rules))
    return Broker(directory, f"allow_anonymous true\nacl_file {directory}/acl")


def assert_denial_is_reported(config, web, expected_text):
    wait_until(lambda: expected_text in web.get("/readyz")[1])
    assert (web.get("/readyz")[0], web.get("/healthz")[0], web.get_metric("mqtt_connected")) == (503, 200, 0)
    with pytest.raises(UserError, match=expected_text):
        run_cli("check", "--config", config, "--listen", "--for", "1s")


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_denied_publish_is_reported_until_the_access_list_is_corrected(tmp_path, version):
    with create_restricted_broker(tmp_path, "read #") as broker:
        config = write_config(tmp_path, broker.port, ZONES, mqtt={"version": version})
        with run_daemon_thread(config) as (_, web):
            assert_denial_is_reported(config, web, "does not let this service publish on svr-online/")
            client = broker.create_client()
            (tmp_path / "acl").write_text("topic #\n")
            broker.reload_config()
            web.wait_until_ready()
            wait_until(lambda: client.get_payloads("house/alerts") and client.get_payloads("/status"))


def test_only_the_denied_topic_is_reported_without_read_access(tmp_path):
    rules = "read house/#", "write svr-online/#", "deny svr-online/house/alerts"
    with create_restricted_broker(tmp_path, *rules) as broker:
        config = write_config(tmp_path, broker.port, ZONES)
        with run_daemon_thread(config) as (_, web):
            wait_until(lambda: "publish on svr-online/house/alerts, so" in web.get("/readyz")[1])
        assert "Listening" in run_cli("check", "--config", config, "--listen", "--for", "1s")


@pytest.mark.skipif(not PLUGIN, reason="Mosquitto's dynamic security plugin is not installed")
def test_denied_subscription_is_reported(tmp_path):
    rule = {"acltype": "subscribePattern", "topic": "house/temperature", "allow": False}
    security = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": True},
        "roles": [{"rolename": "guest", "acls": [rule]}],
        "groups": [{"groupname": "guests", "roles": [{"rolename": "guest"}]}],
        "anonymousGroup": "guests",
    }
    (tmp_path / "security.json").write_text(json.dumps(security))
    settings = f"allow_anonymous true\nplugin {PLUGIN}\nplugin_opt_config_file {tmp_path}/security.json"
    with Broker(tmp_path, settings) as broker:
        config = write_config(tmp_path, broker.port, ZONES)
        with run_daemon_thread(config) as (_, web):
            assert_denial_is_reported(config, web, "does not let this service read house/temperature, so")


def test_access_list_that_silently_drops_all_readings_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_TIMEOUT_SECONDS", 0)
    with (
        create_restricted_broker(tmp_path, "svr-online/#", "write house/#") as broker,
        run_daemon_thread(write_config(tmp_path, broker.port, ZONES)) as (_, web),
    ):
        wait_until(lambda: "access list" in web.get("/healthz")[1])
        (tmp_path / "acl").write_text("topic #\n")
        broker.reload_config()
        client = broker.create_client()
        wait_until(lambda: client.publish("house/heater", "1") or "access list" not in web.get("/healthz")[1])
