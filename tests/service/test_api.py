"""The JSON API and its Host header check."""

import json
import re
from dataclasses import replace
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path

import pytest

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.config.site import Http
from svr_online.pages.assets import get_plotly_path
from svr_online.service.summary import serialise_summary
from svr_online.service.web import server
from tests.service.house import (
    START,
    RunnerHarness,
    build_zone_config,
    build_zone_settings,
    is_forecast,
    open_stored_harness,
    replay_forecasts,
    simulate_readings,
)
from tests.service.site import ROWS, SPECIAL_CHARACTER_NAME, TOKYO, has_processed_all_rows, open_site
from tests.service.test_daemon import publish_readings
from tests.support.daemon import HttpClient, run_daemon_thread, run_service_thread, write_config
from tests.support.ports import find_free_port, wait_until

TEMPERATURES = {timestamp: value for signal, timestamp, value in ROWS if signal == "temperature"}


@pytest.fixture(scope="module")
def web():
    with open_site() as service, run_service_thread(service) as client:
        wait_until(lambda: has_processed_all_rows(service))
        yield client


def get_json(web, path):
    return json.loads(web.get(path)[1])


def index_by_timestamp(history, values):
    timestamps = (datetime.fromisoformat(time).timestamp() for time in history["times"])
    return {
        timestamp: value for timestamp, value in zip(timestamps, values, strict=True) if value is not None
    }


def send_request(web, path, **headers):
    connection = HTTPConnection("127.0.0.1", web.port, timeout=30)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response, response.read()


def test_zones_are_sorted_by_severity_and_omit_stale_values(web):
    zones = get_json(web, "/api/zones")["zones"]
    keys = ("name", "level", "state")
    assert [tuple(zone[key] for key in keys) for zone in zones] == [
        (SPECIAL_CHARACTER_NAME, "critical", "forecasting"),
        ("dead", "warning", "waiting"),
        ("healthy", "ok", "forecasting"),
        ("new", "ok", "warming_up"),
        ("unheard", "ok", "waiting"),
    ]
    assert [zone["temperature"] is not None for zone in zones] == [True, False, True, True, False]
    assert [zone["forecast"] is not None for zone in zones] == [True, False, True, False, False]
    assert zones[0]["time"] == "2026-03-01T18:55:00+09:00"


def test_past_forecasts_are_indexed_by_target_timestamp(web):
    zone = get_json(web, "/api/zone?name=healthy")
    history = zone["history"]
    assert index_by_timestamp(history, history["measured"]) == TEMPERATURES
    rows = [(SPECIAL_CHARACTER_NAME if signal == "heater" else signal, *rest) for signal, *rest in ROWS]
    replay_values = replay_forecasts(
        rows, build_zone_settings(("temperature", "outside", SPECIAL_CHARACTER_NAME)), TOKYO
    )
    for past_forecasts, lead in zip(history["earlier"], (3, 12), strict=True):
        served_values = index_by_timestamp(history, past_forecasts["forecast"])
        assert (past_forecasts["minutes"], len(served_values) > 20) == (5 * lead, True)
        assert served_values == pytest.approx(
            {timestamp: replay_values[timestamp - 300 * lead][lead - 1] for timestamp in served_values},
            abs=1e-3,
        )
    assert len(get_json(web, "/api/zone?name=healthy&hours=1")["history"]["times"]) == 13


def test_silent_sensor_leaves_history_gap_with_warning_level(web):
    zone = get_json(web, "/api/zone?name=dead")
    history = zone["history"]
    assert (zone["points"], zone["signals"][0]["fault"]) == ([], "silent")
    assert sum(history["held"]) == 3
    assert set(zip(map(type, history["measured"]), history["levels"], strict=True)) == {
        (float, "ok"),
        (type(None), "ok"),
        (type(None), "warning"),
    }


def test_remaining_warm_up_count_decrements_per_sample():
    harness, remaining_counts = RunnerHarness(), []
    for start_index in range(0, 150, 3):
        harness.send_readings(ROWS[start_index : start_index + 3])
        if harness.status.state == "warming_up":
            remaining_counts.append(harness.status.model.remaining_warm_up_count)
    assert remaining_counts == list(range(len(remaining_counts), 0, -1))
    assert (len(remaining_counts) > 12, harness.status.state) == (True, "forecasting")


def test_first_reading_gives_the_true_end_of_the_warm_up():
    harness = RunnerHarness(build_zone_settings(clock="arrival"), wall=START + 10)
    harness.send_in_real_time(ROWS[:3])
    harness.advance_clocks(1)
    first_status = harness.status
    assert (first_status.state, "forecasts begin at" in first_status.description) == ("waiting", True)
    harness.send_in_real_time(ROWS)
    ready_forecasts = (event.forecast for event in harness.events if is_forecast(event))
    assert first_status.warm_up_end == next(item.issued for item in ready_forecasts if item.ready.all())


def test_minutes_to_limit_are_null_without_forecast():
    status = RunnerHarness(build_zone_settings(limits={"low": 8})).status
    status = replace(status, alerts=(Alert(Kind.TOO_COLD, Level.WARNING, "t", limit=8, minutes=35),))
    summary = serialise_summary(status)
    assert (summary["level"], summary["minutes_to_low"]) == ("warning", None)
    assert "35" not in summary["alerts"][0]["text"]


@pytest.mark.parametrize(
    ("query", "status"),
    [("", 404), ("name=other", 404), *((f"name=new&hours={hours}", 400) for hours in ("x", "nan", -1, 169))],
)
def test_invalid_query_returns_error_status_and_message(web, query, status):
    code, text = web.get(f"/api/zone?{query}")
    assert (code, list(json.loads(text))) == (status, ["error"])


def test_every_json_key_is_documented(web):
    page = (Path(__file__).parents[2] / "docs/live-page.md").read_text()
    zone = get_json(web, "/api/zone?name=healthy")
    model, history = zone["model"], zone["history"]
    keys = {*zone, *model, *model["horizons"][0], *zone["signals"][0], *history, *history["earlier"][0]}
    assert keys <= set(re.findall(r"`(\w+)`", page))


def test_stored_history_is_served_and_broker_error_is_reported(broker, tmp_path, state_path):
    with open_stored_harness(state_path) as harness:
        harness.send_readings(ROWS, batch_size=30)
    broker.stop()
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": build_zone_config()})) as (_, web):
        history = get_json(web, "/api/zone?name=house")["history"]
        assert index_by_timestamp(history, history["measured"]) == TEMPERATURES
        assert "broker" in get_json(web, "/api/zones")["problems"][0]


def test_plotly_is_served_complete_with_cache_headers(web):
    response, body = send_request(web, "/static/plotly.js")
    assert body == get_plotly_path().read_bytes()
    assert "immutable" in response.headers["Cache-Control"]
    assert "script-src 'self';" in send_request(web, "/")[0].headers["Content-Security-Policy"]


def test_unknown_host_header_is_rejected():
    settings = Http(port=find_free_port(), names=["Pi.example.org"])
    allowed_hosts = ("localhost:1", "127.0.0.1", "[::1]:1", "pi", "pi.local.", "PI.example.org:1")
    rejected_hosts = ("example.org", "pi.local.example.org", "127.0.0.1.example.org", "[")
    with server.serve_http(settings, {"/": lambda query: server.Response(b"data")}, {}):
        responses = {
            host: send_request(HttpClient(settings.port), "/", Host=host)
            for host in allowed_hosts + rejected_hosts
        }
    assert {host for host, (_, body) in responses.items() if body == b"data"} == set(allowed_hosts)
    assert all(
        responses[host][0].status == 403 and b"http.names" in responses[host][1] for host in rejected_hosts
    )


def test_missing_payload_field_is_named_in_description(broker, tmp_path):
    with run_daemon_thread(write_config(tmp_path, broker.port, {"house": build_zone_config()})) as (_, web):
        web.wait_until_ready()
        broker.create_client().publish("house/temperature", '{"celsius": 12.5}')
        wait_until(
            lambda: "`field` is not in the payload" in get_json(web, "/api/zones")["zones"][0]["description"]
        )
        assert "celsius" in get_json(web, "/api/zones")["zones"][0]["description"]


def test_what_if_increases_with_duty_cycle_and_matches_minutes_without_heat(broker, tmp_path):
    rows = simulate_readings(2 * 288 + 12)
    zones = {"house": build_zone_config(limits={"low": 12}), "unheated": build_zone_config(["temperature"])}
    with run_daemon_thread(write_config(tmp_path, broker.port, zones)) as (_, web):
        web.wait_until_ready()
        publish_readings(broker.create_client(), rows)
        wait_until(lambda: web.get_metric("forecast_timestamp_seconds", zone="house") == rows[-1][1])
        off, half, full = (
            get_json(web, f"/api/what-if?name=house&heater={duty_cycle}") for duty_cycle in (0, 0.52, 1)
        )
        house = get_json(web, "/api/zone?name=house")
        assert web.get_metric("time_without_heat_seconds") == 60 * house["minutes_without_heat"]
        error_responses = [
            web.get(f"/api/what-if?{query}") for query in ("name=unheated&heater=0", "name=house&heater=2")
        ]
    assert (half["heater"], half["points"][-1]["minutes"]) == (0.5, 360)
    assert off["points"][-1]["forecast"] < half["points"][-1]["forecast"] < full["points"][-1]["forecast"]
    minutes_to_limit = next(point["minutes"] for point in off["points"] if point["forecast"] <= 12)
    assert (house["minutes_without_heat"], house["heater"]["holds_limit"]) == (minutes_to_limit, True)
    assert [status for status, _ in error_responses] == [409, 400]
    assert "no input has the role" in error_responses[0][1]
