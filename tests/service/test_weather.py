"""The weather feed in the daemon, against a mock Open-Meteo server."""

import asyncio
import csv
import json
import math
from contextlib import closing
from types import SimpleNamespace

import pytest

from svr_online.config import load_config
from svr_online.config.weather import KEY_VARIABLE, Weather, add_weather_signal, get_fetched_signal_name
from svr_online.service.readings import ClockReading, PastPlan, Schedule
from svr_online.service.state.backfill import is_signal_missing
from svr_online.service.state.sample_conversion import adapt_samples
from svr_online.service.state.store import Store
from svr_online.service.weather import weather_feed
from svr_online.service.zone_status import State
from svr_online.zone import Zone
from tests.cli.commands import run_cli
from tests.cli.test_history import write_log
from tests.service.house import (
    START,
    build_zone_config,
    build_zone_settings,
    open_stored_harness,
    replay_forecasts,
    simulate_readings,
)
from tests.service.test_daemon import assert_published, publish_readings
from tests.support.daemon import FakeClock, run_daemon_thread, write_config
from tests.support.open_meteo import DAY_SECONDS, compute_mock_temperature, run_open_meteo_mock
from tests.support.ports import find_free_port, wait_until

ROWS = simulate_readings(120)
# `prime` stores no duty cycle, so the split is at a step in which the heater does not switch.
SPLIT_INDEX = next(index for index in range(3 * 80, len(ROWS), 3) if ROWS[index - 1][2] == ROWS[index + 2][2])
POINTS = [
    (timestamp, compute_mock_temperature(timestamp))
    for timestamp in range(START - DAY_SECONDS, START + 4 * DAY_SECONDS, 3600)
]
LOCATION = {"latitude": 52.1, "longitude": 4.3}
SETTINGS = add_weather_signal(build_zone_settings())


@pytest.fixture
def server():
    with run_open_meteo_mock(START) as server:
        yield server


def write_weather_config(directory, port, server, zone=None):
    return write_config(
        directory, port, {"house": zone or build_zone_config()}, weather=LOCATION | {"url": server.url}
    )


def replay_with_weather(since=0):
    rows = [*ROWS, *(("weather", timestamp, value) for timestamp, value in POINTS if timestamp >= START)]
    return {issued: values for issued, values in replay_forecasts(rows, SETTINGS).items() if issued >= since}


def load_stored_weather(state):
    with closing(Store(state, read_only=True)) as store:
        return [
            stored.sample.inputs[-1]
            for stored in store.load_samples("house")
            if "weather" in stored.layout.signals
        ]


def get_warnings(web):
    status, body = web.get("/healthz")
    assert status == 200
    return " ".join(json.loads(body)["warnings"])


def test_zones_without_weather_topic_get_fetched_signal(tmp_path):
    def build_config_with_signal(name, **signal):
        return build_zone_config(signals=build_zone_config()["signals"] | {name: signal})

    zones = {
        "plain": build_zone_config(),
        "own": build_config_with_signal("met", topic="met", role="weather"),
        "station": build_config_with_signal("weather", topic="station"),
        "named": build_config_with_signal("met", role="weather", column="Forecast"),
    }
    config = load_config(write_config(tmp_path, find_free_port(), zones, weather=LOCATION))
    config.require_sources()
    assert list(map(get_fetched_signal_name, config.zones.values())) == [
        "weather",
        None,
        "weather_forecast",
        "met",
    ]
    assert not any(
        map(
            get_fetched_signal_name,
            load_config(write_config(tmp_path, 1, {"a": build_zone_config()})).zones.values(),
        )
    )


def test_live_forecasts_match_replay_and_export_includes_weather(broker, tmp_path, server, state_path):
    config, client = write_weather_config(tmp_path, broker.port, server), broker.create_client()
    with run_daemon_thread(config, lambda: ClockReading(START, 100.0)) as (service, web):
        web.wait_until_ready()
        wait_until(lambda: service.connections.weather._store.load_record("weather"))
        publish_readings(client, ROWS)
        assert_published(client, replay_with_weather())
        assert json.loads(web.get("/api/zones")[1])["credit"]["url"] == "https://open-meteo.com/"
    rows = list(csv.DictReader(run_cli("export", "--config", config).splitlines()))
    assert [float(row["weather"]) for row in rows[::12]] == [value for _, value in POINTS[24:34]]
    assert replay_with_weather() != replay_forecasts(ROWS)


@pytest.mark.parametrize("source", ["daemon", "prime"])
def test_history_is_backfilled_once(broker, tmp_path, server, state_path, source):
    config, client = write_weather_config(tmp_path, broker.port, server), broker.create_client()
    if source == "daemon":
        with open_stored_harness(state_path) as harness:
            harness.send_readings(ROWS[:SPLIT_INDEX], batch_size=30)
    else:
        run_cli("prime", write_log(tmp_path / "log.csv", ROWS[:SPLIT_INDEX]), "--config", config)
    with run_daemon_thread(config, lambda: ClockReading(START, 100.0)) as (_, web):
        wait_until(lambda: len(load_stored_weather(state_path)) == SPLIT_INDEX // 3)
        web.wait_until_ready()
        publish_readings(client, ROWS[SPLIT_INDEX:])
        # A zone that has run before also publishes the forecast of its last step.
        assert_published(client, replay_with_weather(since=ROWS[SPLIT_INDEX - (source == "daemon")][1]))
    with run_daemon_thread(config):
        wait_until(lambda: len(server.queries) == 2)
    assert [query.get("past_days") for query in server.queries] == ["92", None]


def test_cached_forecast_survives_restart_until_it_expires(
    broker, tmp_path, server, state_path, monkeypatch, caplog
):
    monkeypatch.setenv(KEY_VARIABLE, "s3cret")
    monkeypatch.setattr(weather_feed, "INITIAL_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(weather_feed, "POLL_INTERVAL_SECONDS", 0.05)
    clock = FakeClock(START + 1)
    with run_daemon_thread(write_weather_config(tmp_path, broker.port, server), clock) as (service, _):
        wait_until(lambda: service.connections.weather._store.load_record("weather"))
    server.response_override = lambda handler: handler.write_response(500, {"reason": handler.path})
    with run_daemon_thread(
        write_weather_config(
            tmp_path, broker.port, server, build_zone_config(["temperature"], clock="arrival")
        ),
        clock,
    ) as (
        service,
        web,
    ):
        wait_until(lambda: "used while it lasts" in get_warnings(web))
        web.wait_until_ready()
        clock.advance_time(300)
        wait_until(lambda: load_stored_weather(state_path))
        assert load_stored_weather(state_path)[0] == pytest.approx(compute_mock_temperature(START), abs=0.2)
        clock.shift_wall_clock(5 * DAY_SECONDS)
        wait_until(lambda: "go on without" in get_warnings(web))
        assert "s3cret" not in get_warnings(web) + caplog.text
        server.now, server.response_override = START + 5 * DAY_SECONDS, None
        wait_until(lambda: "weather" not in get_warnings(web))


def test_blocked_weather_request_delays_neither_zones_nor_shutdown(broker, tmp_path, server):
    server.response_override, client = lambda _: server.shutdown_requested.wait(), broker.create_client()
    with run_daemon_thread(write_weather_config(tmp_path, broker.port, server)) as (service, web):
        web.wait_until_ready()
        publish_readings(client, ROWS)
        assert_published(client, replay_forecasts(ROWS, SETTINGS))
    assert (len(server.queries), service.connections.weather.error_message) == (1, None)


def test_failures_back_off_to_one_hour_and_other_location_cache_is_ignored(server, state_path, monkeypatch):
    delays, items = [], []

    async def record_sleep(seconds):
        delays.append(seconds)
        server.response_override = (
            None if len(delays) == 10 else lambda handler: handler.write_response(429, b"")
        )
        if len(delays) == 12:
            raise asyncio.CancelledError

    monkeypatch.setattr(asyncio, "sleep", record_sleep)
    server.response_override = lambda handler: handler.write_response(429, b"")
    scheduler = SimpleNamespace(enqueue_item=lambda _, item: items.append(item), read_clocks=FakeClock(START))
    with closing(Store(state_path)) as store:
        store.save_records({"weather": {"place": {"latitude": "0.00"}, "points": [[START, 99]]}})
        weather = weather_feed.WeatherFeed(Weather(**LOCATION, url=server.url), {"a": SETTINGS}, store)
        with pytest.raises(asyncio.CancelledError):
            asyncio.run(weather.run(scheduler))
    assert delays == [15, 30, 60, 120, 240, 480, 960, 1920, 3600, 3600, 3600, 15]
    assert [type(item) for item in items if item.points] == [Schedule, PastPlan]
    assert [len(item.points) for item in items if item.points] == [4 * 24, 96 * 24]


def test_crash_recovery_uses_weather_forecasts_as_issued(state_path, tmp_path):
    def run_hours(harness, start_hour, end_hour):
        for hour in range(start_hour, end_hour):
            harness.process_batch(
                [
                    Schedule(
                        "weather", [(timestamp, value - hour % 3) for timestamp, value in POINTS], harness.now
                    )
                ]
            )
            harness.send_readings(ROWS[36 * hour : 36 * hour + 36], batch_size=36)

    with open_stored_harness(tmp_path / "other.db", SETTINGS) as uninterrupted_harness:
        run_hours(uninterrupted_harness, 0, 10)
    with open_stored_harness(state_path, SETTINGS, clean_stop=False) as harness:
        run_hours(harness, 0, 7)
    with open_stored_harness(state_path, SETTINGS) as harness:
        harness.process_batch([PastPlan("weather", POINTS, harness.now)])
        assert harness.status.state is not State.RECOVERING
        run_hours(harness, 7, 10)
    assert len(harness.forecasts) == 36
    assert harness.forecasts.items() <= uninterrupted_harness.forecasts.items()


def test_interrupted_backfill_resumes_at_next_startup(state_path, monkeypatch):
    with open_stored_harness(state_path) as harness:
        harness.send_readings(ROWS[:SPLIT_INDEX], batch_size=30)
    with monkeypatch.context() as patch, open_stored_harness(state_path, SETTINGS) as harness:
        patch.setattr("svr_online.service.state.sample_rows.SAMPLES_PER_READ", 10)
        patch.setattr("svr_online.service.runner.RECOVERY_SLICE_SECONDS", -1)
        harness.process_batch([PastPlan("weather", POINTS, harness.now)])
    assert 0 < len(load_stored_weather(state_path)) < SPLIT_INDEX // 3
    with open_stored_harness(state_path, SETTINGS) as harness:
        assert is_signal_missing(harness.runner.journal.store, "house", "weather")
        harness.process_batch(
            [Schedule("weather", POINTS, harness.now), PastPlan("weather", POINTS, harness.now)]
        )
        while harness.runner.is_recovering:
            harness.process_batch()
        harness.send_readings(ROWS[SPLIT_INDEX:], batch_size=30)
    assert harness.forecasts == replay_with_weather(since=ROWS[SPLIT_INDEX][1])


@pytest.mark.parametrize("change", [{"step": "15min"}, {"step": "1min"}, {"horizon": "6h"}], ids=str)
def test_stored_plans_survive_step_and_horizon_changes(state_path, change):
    with open_stored_harness(state_path, SETTINGS) as harness:
        harness.process_batch([Schedule("weather", POINTS, harness.now)])
        harness.send_readings(ROWS[:90], batch_size=30)
        zone = Zone(add_weather_signal(build_zone_settings(**change)), harness.runner.timezone)
        samples = list(adapt_samples(harness.runner.journal.store.load_samples("house"), zone))
    leads = zone.settings.horizons.plan_seconds
    assert len(samples) > 8
    for sample in samples:
        expected = [compute_mock_temperature(sample.time + lead) for lead in leads[:-1]]
        assert sample.planned[0][:-1] == pytest.approx(expected, abs=0.2)
        assert not math.isnan(sample.inputs[-1])


def test_replay_ignores_columns_not_named_weather(tmp_path, server):
    log = write_log(tmp_path / "log.csv", ROWS, ["temperature", "weather station", "heater"])
    zone = build_zone_config(["temperature", "heater"])
    output_without_weather = run_cli(
        "replay", log, "--config", write_config(tmp_path, find_free_port(), {"house": zone})
    )
    assert (
        run_cli("replay", log, "--config", write_weather_config(tmp_path, find_free_port(), server, zone))
        == output_without_weather
    )
    assert server.queries == []
