"""The daemon's commands, sent through a broker."""

import logging
from contextlib import contextmanager

import pytest

from tests.service.house import build_zone_config
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import wait_until

SILENCE_TOPIC, ACCEPT_TOPIC = "svr-online/house/silence", "svr-online/house/accept"


@pytest.fixture(autouse=True)
def info_logging(caplog):
    caplog.set_level(logging.INFO)


def get_responses(caplog):
    """Return the responses that the commands have logged so far."""
    return [record.getMessage() for record in caplog.records if record.name == "svr_online.service.commands"]


@contextmanager
def run_subscribed_daemon(broker, directory, **mqtt):
    """Run the daemon, and yield a client once the daemon has subscribed to all its topics."""
    client = broker.create_client("#")
    with run_daemon_thread(write_config(directory, broker.port, {"house": build_zone_config()}, mqtt=mqtt)):
        wait_until(lambda: client.get_payloads("/config"))
        yield client


def test_commands_run_in_order_and_invalid_ones_are_rejected(broker, tmp_path, caplog):
    with run_subscribed_daemon(broker, tmp_path, commands=True) as client:
        for payload in ("2h", "13h", "soon", b"\xff", "1" * 1000, "off"):
            client.publish(SILENCE_TOPIC, payload)
        client.publish("svr-online/other/accept", "PRESS")
        client.publish(ACCEPT_TOPIC, "PRESS")
        client.publish("svr-online/house/acknowledge", "PRESS")
        wait_until(lambda: len(get_responses(caplog)) == 4)
    expected_phrases = ("silenced until", "not silenced", "as normal", "Nothing is ringing")
    for expected_phrase, response in zip(expected_phrases, get_responses(caplog), strict=True):
        assert expected_phrase in response
    assert "at most 12h" in caplog.text


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_retained_command_is_ignored_and_deleted(broker, tmp_path, caplog, version):
    broker.create_client().publish(SILENCE_TOPIC, "2h", retain=True)
    with run_subscribed_daemon(broker, tmp_path, commands=True, version=version) as client:
        client.publish(ACCEPT_TOPIC, "PRESS", retain=True)
        wait_until(lambda: "" in client.get_payloads(ACCEPT_TOPIC))
        client.publish(SILENCE_TOPIC, "2h")
        wait_until(lambda: get_responses(caplog))
    assert ["silenced until" in response for response in get_responses(caplog)] == [True]
    assert not broker.get_retained_topics() & {SILENCE_TOPIC, ACCEPT_TOPIC}


def test_commands_are_disabled_by_default(broker, tmp_path, caplog):
    zones = {"house": build_zone_config(signals={"temperature": {"topic": "#", "time_field": "time"}})}
    client = broker.create_client("#")
    with run_daemon_thread(write_config(tmp_path, broker.port, zones)) as (_, web):
        wait_until(lambda: client.get_payloads("/config"))
        client.publish(SILENCE_TOPIC, "2h")
        client.publish("later", "20")
        wait_until(lambda: web.get_metric("mqtt_messages_received_total"))
    assert get_responses(caplog) == []
