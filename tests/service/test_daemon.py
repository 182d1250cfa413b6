"""The daemon as a process, against a real broker."""

import os
import resource
import signal
import socket
import subprocess
import sys
from datetime import datetime

import pytest

from tests.service.house import START, build_zone_config, replay_forecasts, simulate_readings
from tests.support.broker import Broker
from tests.support.daemon import CLI_COMMAND, run_daemon_process, write_config
from tests.support.ports import wait_until
from tests.support.prometheus import needs_prometheus, run_prometheus

ROWS = simulate_readings(70)


def publish_readings(client, rows):
    for name, timestamp, value in rows:
        client.publish(f"house/{name}", {"time": timestamp, "value": value})


def get_published_forecasts(client):
    return {
        datetime.fromisoformat(message["issued"]).timestamp(): [
            point["forecast"] for point in message["points"]
        ]
        for message in client.get_json_payloads("house/forecast")
    }


def assert_published(client, expected):
    wait_until(lambda: max(expected) in get_published_forecasts(client))
    assert get_published_forecasts(client) == {
        issued: pytest.approx(values, rel=1e-6) for issued, values in expected.items()
    }


def test_per_signal_topics_with_off_grid_timestamps_match_replay(broker, tmp_path):
    log, client = simulate_readings(900, offsets=(17, 95, -40), interval=130), broker.create_client()
    with run_daemon_process(write_config(tmp_path, broker.port, {"house": build_zone_config()})) as (_, web):
        web.wait_until_ready()
        publish_readings(client, log)
        assert_published(client, replay_forecasts(log))
    first, *_, last = client.get_json_payloads("house/forecast")
    assert first["unit"] == "°C"
    assert first["points"][0] == {
        "time": "2026-03-01T00:10:00+00:00",
        "minutes": 5,
        "forecast": first["points"][-1]["forecast"],
        "lower": None,
        "upper": None,
        "ready": False,
    }
    assert all(point["lower"] < point["forecast"] < point["upper"] for point in last["points"])


def test_kill_during_alert_preserves_forecasts_and_alert(broker, tmp_path):
    config = write_config(tmp_path, broker.port, {"house": build_zone_config(limits={"low": 30})})
    client = broker.create_client()
    for part in (ROWS[:150], ROWS[150:]):
        with run_daemon_process(config) as (_, web):
            web.wait_until_ready()
            publish_readings(client, part)
            wait_until(lambda: part[-1][1] in get_published_forecasts(client))  # noqa: B023
            wait_until(lambda: web.get_metric("alert_level", kind="too_cold") == 3)
        wait_until(lambda: client.get_payloads("svr-online-house/status")[-1] == "offline")
    assert_published(client, replay_forecasts(ROWS))
    alert = {"kind": "too_cold", "level": "critical", "since": "2026-03-01T00:00:00+00:00", "minutes": 0}
    alert_messages = client.get_json_payloads("house/alerts")
    assert len(alert_messages) >= 2
    assert all(published_alert.items() >= alert.items() for (published_alert,) in alert_messages[1:])


@pytest.mark.skipif(sys.platform != "linux", reason="systemd and /proc are Linux's")
def test_lifecycle_under_systemd_from_ready_to_sigterm(broker, tmp_path):
    config, client = (
        write_config(tmp_path, broker.port, {"house": build_zone_config()}),
        broker.create_client(),
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0svr-online-test-{broker.port}")
        systemd.settimeout(30)
        variables = {"NOTIFY_SOCKET": f"@svr-online-test-{broker.port}", "WATCHDOG_USEC": "3000000"}
        with run_daemon_process(config, env=os.environ | variables | {"PYTHONPROFILEIMPORTTIME": "1"}) as (
            child,
            web,
        ):
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            web.wait_until_ready()
            second_daemon = subprocess.run(
                [*CLI_COMMAND, "run", "--config", config], capture_output=True, text=True
            )
            assert (second_daemon.returncode, "in use by another" in second_daemon.stderr) == (1, True)
            for payload in (b"\xff\0", "[" * 9999, "x" * 300_000, *["PASSKEY=secret&t=1"] * 200):
                client.publish("house/temperature", payload)
            publish_readings(client, ROWS)
            assert_published(client, replay_forecasts(ROWS))
            assert web.get_metric("readings_dropped_total") == 2
            assert web.get_metric("readings_rejected_total", reason="no_field") == 201
            child.send_signal(signal.SIGTERM)
            assert child.wait(30) == 0
    wait_until(lambda: client.get_payloads("/status") == ["online", "offline"])
    log = (tmp_path / "daemon.log").read_text()
    assert log.count("is not in the payload") == 1
    assert not any(word in log for word in ("secret&", "=secret", "Traceback"))
    imported = {line.split("|")[-1].strip() for line in log.splitlines() if line.startswith("import time")}
    assert "numpy" in imported
    assert not imported & {"sklearn", "pandas", "scipy", "cvxopt", "rich"}


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_full_disk_keeps_forecasting_and_loses_no_samples(broker, tmp_path):
    config, client = (
        write_config(tmp_path, broker.port, {"house": build_zone_config()}),
        broker.create_client(),
    )
    with run_daemon_process(config) as (child, web):
        web.wait_until_ready()
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (8000, resource.RLIM_INFINITY))
        publish_readings(client, ROWS[:150])
        assert_published(client, replay_forecasts(ROWS[:150]))
        assert web.get_metric("state_writable") == 0
        assert "Cannot save" in web.get("/healthz")[1]
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        publish_readings(client, ROWS[150:])
        assert_published(client, replay_forecasts(ROWS))
        assert web.get_metric("state_writable") == 1
        exported = subprocess.run(
            [*CLI_COMMAND, "export", "--config", config], capture_output=True, text=True
        )
        assert len(exported.stdout.splitlines()) == 1 + 70


@needs_prometheus
def test_promtool_and_prometheus_accept_metrics(broker, tmp_path):
    zone = build_zone_config(limits={"low": 30})
    zone["signals"]['odd "name"\\ PM2.5'] = zone["signals"]["outside"] | {"dead_time": "10min"}
    config = write_config(tmp_path, broker.port, {"house": zone, "Süd 2": build_zone_config()})
    with run_daemon_process(config) as (_, web), run_prometheus(tmp_path, web.port) as query:
        web.wait_until_ready()
        absent_metrics = (
            "forecast_celsius",
            "measured_celsius",
            "mae_celsius",
            "tolerance_celsius",
            "signal_age_seconds",
        )
        assert [web.get_metric(name) for name in absent_metrics] == [None] * len(absent_metrics)
        publish_readings(broker.create_client(), ROWS)
        wait_until(lambda: web.get_metric("forecast_timestamp_seconds") == 2 * (START + 69 * 300))
        check = subprocess.run(["promtool", "check", "metrics"], input=web.get("/metrics")[1], text=True)
        assert check.returncode == 0
        expected = replay_forecasts(ROWS)[START + 69 * 300][-1]
        wait_until(
            lambda: query(f'svr_online_forecast_celsius{{zone="Süd 2",horizon="60m"}} == {expected!r}')
        )
        (dead_time,) = query('svr_online_dead_time_seconds{signal=~"odd.*"}')
        assert (dead_time["metric"]["signal"], dead_time["value"][1]) == ('odd "name"\\ PM2.5', "600")


def test_daemon_works_with_amqtt_broker(tmp_path):
    with Broker(tmp_path, mosquitto=None) as broker:
        config, client = (
            write_config(tmp_path, broker.port, {"house": build_zone_config()}),
            broker.create_client(),
        )
        with run_daemon_process(config) as (_, web):
            web.wait_until_ready()
            publish_readings(client, ROWS)
            assert_published(client, replay_forecasts(ROWS))
