import logging
import re
import socket
import threading
from contextlib import ExitStack, closing
from datetime import UTC
from pathlib import Path

import pytest

from svr_online.config.site import Http
from svr_online.errors import UserError
from svr_online.learner import Learner
from svr_online.service import logger
from svr_online.service import scheduler as scheduler_module
from svr_online.service.readings import ClockReading, Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.store import Store
from svr_online.service.web import server
from svr_online.service.zone_status import State
from tests.cli.commands import run_cli
from tests.service.house import (
    YEAR,
    build_zone_config,
    build_zone_settings,
    replay_forecasts,
    simulate_readings,
)
from tests.service.test_daemon import assert_published, publish_readings
from tests.support.daemon import HttpClient, run_daemon_thread, write_config
from tests.support.ports import find_free_port, wait_until

ROWS = simulate_readings(70)


def test_blocked_or_failing_zone_does_not_delay_other_zones(broker, tmp_path, monkeypatch):
    release_event, original_learn = threading.Event(), Learner.learn

    def learn_with_faults(learner, sample):
        assert learner.loop.regression.m != 1, "a fault in the code"
        if learner.loop.regression.m == 2:
            release_event.wait()
        return original_learn(learner, sample)

    monkeypatch.setattr(Learner, "learn", learn_with_faults)
    monkeypatch.setattr(scheduler_module, "MAX_TOTAL_QUEUE_LENGTH", 3 * len(ROWS))
    monkeypatch.setattr(scheduler_module, "MIN_QUEUE_LENGTH", 0)
    zones = {
        "failing": build_zone_config(model={"warm_up": 1}),
        "slow": build_zone_config(model={"warm_up": 2}),
    }
    config, client = (
        write_config(tmp_path, broker.port, zones | {"house": build_zone_config()}),
        broker.create_client(),
    )
    with run_daemon_thread(config) as (_, web), ExitStack() as stack:
        stack.callback(release_event.set)
        web.wait_until_ready()
        publish_readings(client, ROWS)
        assert_published(client, replay_forecasts(ROWS))
        assert web.get_metric("zone_failures_total", zone="failing") == 1
        assert (web.get("/healthz")[0], web.get("/readyz")[0]) == (200, 503)
        publish_readings(client, ROWS * 2)
        wait_until(lambda: web.get_metric("readings_dropped_total", zone="slow", reason="queue_full"))
        monkeypatch.setattr(scheduler_module, "STALL_TIMEOUT_SECONDS", 0.9)
        wait_until(lambda: "'slow' is stuck" in web.get("/healthz")[1])


def test_failed_zone_recovers_from_stored_state(state_path, monkeypatch):
    def process_rows(rows, monotonic_seconds):
        now = ClockReading(0, monotonic_seconds)
        return runner.process_batch(
            [Reading(signal, value, timestamp, now) for signal, timestamp, value in rows], now
        ).status

    with closing(Store(state_path)) as store:
        runner = ZoneRunner("house", build_zone_settings(), UTC, store, YEAR)
        process_rows([], 0)
        process_rows(ROWS[:150], 0)
        with monkeypatch.context() as patch:
            patch.setattr(Learner, "learn", None)
            failed_status = process_rows(ROWS[150:153], 0)
        assert (failed_status.state, failed_status.forecast) == (State.FAILED, None)
        process_rows([], 10)
        while runner.is_recovering:
            process_rows([], 10)
        assert process_rows(ROWS[150:], 10).forecast.values.tolist() == replay_forecasts(ROWS)[ROWS[-1][1]]


def test_every_metric_is_documented(broker, tmp_path):
    zone = build_zone_config(limits={"low": 30, "high": 40})
    zone["signals"]["heater"]["dead_time"] = "5min"
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": zone})) as (_, web):
        web.wait_until_ready()
        client = broker.create_client()
        for payload in ("?", "[" * 99):
            client.publish("house/outside", payload)
        publish_readings(
            client, rows := simulate_readings(700)
        )  # enough data to score a night and to fit the heater model
        wait_until(lambda: web.get_metric("forecast_timestamp_seconds") == rows[-1][1])
        run_cli("silence", "house", "1h", "--config", tmp_path / "config.yaml")
        exported_names = re.findall(r"^# TYPE svr_online_(\w+)", web.get("/metrics")[1], re.MULTILINE)
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    assert sorted([*exported_names, "weather_working"]) == sorted(
        re.findall(r"^\| `svr_online_(\w+)`", page, re.MULTILINE)
    )


def test_log_rate_limit_suppresses_and_counts_repeats(monkeypatch):
    rate_limit = logger.RateLimitFilter()
    records = [logging.makeLogRecord({"msg": text, "levelno": logging.ERROR}) for text in "aaaba"]
    assert [rate_limit.filter(record) for record in records[:4]] == [True, False, False, True]
    monkeypatch.setattr(logger, "SUPPRESSION_SECONDS", 0)
    assert rate_limit.filter(records[4])
    assert records[4].getMessage() == "a (2 more like this were not shown.)"


def test_server_survives_idle_clients_and_route_errors(monkeypatch):
    monkeypatch.setattr(server._Handler, "timeout", 1)
    http = Http(port=find_free_port())
    routes = {
        "/echo": lambda query: server.build_json_response(query),
        "/broken": lambda query: query["none"],
    }
    with server.serve_http(http, routes, {}), ExitStack() as stack:
        address, web = (http.host, http.port), HttpClient(http.port)
        idle_clients = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(40)]
        assert [client.recv(1) for client in idle_clients] == [b""] * 40
        assert web.get("/echo?zone=S%C3%BCd") == (200, '{"zone": "S\\u00fcd"}\n')
        assert (web.get("/broken")[0], web.get("/<b>")) == (500, (404, "There is /echo, /broken.\n"))
        with pytest.raises(UserError, match="Cannot listen"), server.serve_http(http, routes, {}):
            pass
