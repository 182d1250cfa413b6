"""Compatibility with state files that earlier releases wrote from simulated houses.

Release 0.1.0 wrote format-1*.sqlite, and 0.2.0 wrote format-2.sqlite. Never regenerate them.
"""

import hashlib
import json
import shutil
from contextlib import closing
from datetime import UTC
from pathlib import Path

import numpy as np
import pytest

from svr_online.alerts.alert import Kind, Level
from svr_online.codec import decode_snapshot, encode_snapshot
from svr_online.service.readings import ClockReading, Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.migration import migrate_snapshot
from svr_online.service.state.store import Store
from svr_online.service.zone_status import State
from tests.cli.commands import run_cli
from tests.service.house import START, YEAR, build_zone_config, build_zone_settings
from tests.support.daemon import FakeClock, run_daemon_thread, write_config
from tests.support.ports import wait_until

FORMAT_1_PATH = Path(__file__).with_name("format-1.sqlite")
SMALL_MODEL = {"model": {"budget": 20}, "horizon": "30min"}
PLANNED_SIGNALS = {"setpoint": {"known_ahead": True, "topic": "house/plan"}}
ZONES = {
    "house": build_zone_settings(**SMALL_MODEL, limits={"low": 8}),
    "planned": build_zone_settings(**SMALL_MODEL, signals=build_zone_config()["signals"] | PLANNED_SIGNALS),
    "shed": build_zone_settings(["temperature"], model={"budget": 20}, step="10min", horizon="1h"),
}
# Each zone's sample count and digest, as release 0.1.0 read them from the file.
EXPECTED_DIGESTS = {
    "house": (120, "65152f2ec04d8309"),
    "planned": (120, "9f10b091de4d4704"),
    "shed": (60, "4b798d67f414ab1d"),
}
COLD_SINCE = 1772355600
NOW = ClockReading(START + YEAR, 50.0)


@pytest.fixture
def store(state_path):
    shutil.copy(FORMAT_1_PATH, state_path)
    with closing(Store(state_path)) as store:
        yield store


def compute_digest(store, zone):
    numbers = [
        [
            sample.time,
            sample.target,
            *sample.inputs,
            *sample.step_means,
            *(value for plan in sample.planned for value in plan),
        ]
        for sample in (stored.sample for stored in store.load_samples(zone))
    ]
    return len(numbers), hashlib.sha256(json.dumps(numbers).encode()).hexdigest()[:16]


def recover_zone(store, zone):
    runner = ZoneRunner(zone, ZONES[zone], UTC, store, YEAR)
    while runner.is_recovering:
        runner.process_batch([], NOW)
    return runner


def send_steps(runner, values):
    """Send `values` for three more steps, and return the zone's status."""
    step, last_timestamp = (
        runner.settings.step,
        list(runner.journal.store.load_samples(runner.name))[-1].sample.time,
    )
    timestamps = range(last_timestamp + step, last_timestamp + 4 * step, step)
    readings = [
        Reading(name, value, timestamp, NOW) for timestamp in timestamps for name, value in values.items()
    ]
    return runner.process_batch(readings, NOW).status


def test_format_1_samples_are_unchanged_after_recovery(store):
    for zone in ZONES:
        recover_zone(store, zone)
    assert {zone: compute_digest(store, zone) for zone in store.list_zones()} == EXPECTED_DIGESTS


def test_format_1_limit_alert_keeps_its_timestamp(store):
    runner = recover_zone(store, "house")
    for status in runner.get_status(), send_steps(runner, {"temperature": 5.7, "outside": 4.9, "heater": 1}):
        cold_alerts = [(alert.level, alert.since) for alert in status.alerts if alert.kind is Kind.TOO_COLD]
        assert cold_alerts == [(Level.CRITICAL, COLD_SINCE)]


@pytest.mark.parametrize(("zone", "temperature"), [("house", 5.7), ("planned", 19.0), ("shed", 19.0)])
def test_format_1_forecasts_resume_without_warm_up(store, zone, temperature):
    inputs = {} if zone == "shed" else {"outside": 4.9, "heater": 1}
    status = send_steps(recover_zone(store, zone), {"temperature": temperature} | inputs)
    assert (status.state, status.failure_count) == (State.FORECASTING, 0)
    assert status.forecast.issued > START + 119 * 300
    assert np.abs(status.forecast.values[0] - temperature) < 2


def test_format_1_plan_is_restored(store):
    send_steps(recover_zone(store, "planned"), {"temperature": 19.0, "outside": 4.9, "heater": 1})
    last_stored = list(store.load_samples("planned"))[-1]
    assert last_stored.sample.time > START + 120 * 300
    assert last_stored.sample.inputs[last_stored.layout.signals.index("setpoint") - 1] == 15


@pytest.mark.parametrize(
    ("zone", "reading", "kind", "since"),
    [
        ("warm", 25.5, Kind.WARMER_THAN_EXPECTED, 1772697600),
        ("frozen", 16.13, Kind.SENSOR, 1772693096),
        ("dead", None, Kind.SENSOR, 1772696700),
    ],
)
def test_format_1_drift_and_sensor_alerts_stay_active(state_path, zone, reading, kind, since):
    shutil.copy(FORMAT_1_PATH.with_name("format-1-alerts.sqlite"), state_path)
    settings = build_zone_settings(["air"], target="air", clock="arrival", step="15min", horizon="30min")
    now = ClockReading(1772701195, 1772701195)  # just before the next step ends
    with closing(Store(state_path)) as store:
        runner = ZoneRunner(zone, settings, UTC, store, YEAR)
        statuses = [runner.process_batch([Reading("air", reading, None, now)] if reading else [], now).status]
        while runner.is_recovering:
            statuses.append(runner.process_batch([], now).status)
        statuses.append(runner.process_batch([], ClockReading(now.wall + 6, now.monotonic + 6)).status)
    for status in statuses:
        assert (kind, since) in [(alert.kind, alert.since) for alert in status.alerts]


def test_accept_permanently_ends_format_1_drift_alert(broker, tmp_path, state_path):
    shutil.copy(FORMAT_1_PATH.with_name("format-1-alerts.sqlite"), state_path)
    zone = {"target": "air", "step": "15min", "horizon": "30min", "signals": {"air": {"topic": "air"}}}
    config = write_config(tmp_path, broker.port, {"warm": zone | {"model": {"budget": 20}}})
    client, clock = broker.create_client(), FakeClock()
    clock.now = ClockReading(1772700400, 1772700400)

    def step_and_get_alert_kinds(service):
        received_count, previous_timestamp = (
            service.connections.broker.received_count,
            service.scheduler.statuses["warm"].time,
        )
        client.publish("air", 25.5 + clock.now.wall % 7 / 100)
        wait_until(lambda: service.connections.broker.received_count > received_count)
        clock.advance_time(900)
        wait_until(lambda: service.scheduler.statuses["warm"].time > previous_timestamp)
        return [alert.kind for alert in service.scheduler.statuses["warm"].alerts]

    with run_daemon_thread(config, clock) as (service, web):
        web.wait_until_ready()
        assert step_and_get_alert_kinds(service) == [Kind.WARMER_THAN_EXPECTED]
        run_cli("accept", "warm", "--config", config)
        wait_until(lambda: client.get_json_payloads("warm/alerts")[-1] == [])
    with run_daemon_thread(config, clock) as (service, web):
        web.wait_until_ready()
        assert [step_and_get_alert_kinds(service) for _ in range(3)] == [[], [], []]


@pytest.fixture(params=["arrival", "payload"])
def format_2_runner(request, state_path):
    """A zone named after its clock, below its low limit, with `outside` silent and a reading pending."""
    shutil.copy(FORMAT_1_PATH.with_name("format-2.sqlite"), state_path)
    settings = build_zone_settings(
        clock=request.param,
        horizon="15min",
        model={"budget": 20},
        limits={"low": 30, "high": 40},
        signals=build_zone_config()["signals"] | PLANNED_SIGNALS,
    )
    with closing(Store(state_path)) as store:
        yield ZoneRunner(request.param, settings, UTC, store, YEAR)


def flatten_snapshot(value, key_path=""):
    """Map the key path of each scalar in `value` to its repr, so that NaN compares equal."""
    if not isinstance(value, dict | list):
        return {key_path: repr(value)}
    scalars = {}
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        scalars |= flatten_snapshot(child, f"{key_path}/{key}")
    return scalars


def test_format_2_snapshot_is_restored_with_every_stored_value(format_2_runner):
    runner = format_2_runner
    stored = decode_snapshot(runner.journal.store.load_snapshot(runner.name))
    migrated = migrate_snapshot(stored, runner.settings.limits, lambda: None)
    assert len(flatten_snapshot(migrated)) == len(flatten_snapshot(stored)) > 250
    for retired_field in ("usual_age", "was_read"):  # the heater's check no longer has them
        del migrated["zone"]["heater"][retired_field]
    restored = decode_snapshot(
        encode_snapshot({"zone": runner.zone.get_snapshot(), "clock": runner.clock.get_snapshot()})
    )
    expected, actual = (
        flatten_snapshot([snapshot["zone"], snapshot["clock"]]) for snapshot in (migrated, restored)
    )
    assert {key_path: actual.get(key_path) for key_path in expected} == expected


def test_format_2_alerts_keep_their_timestamps_and_pending_reading_is_stored(format_2_runner):
    runner = format_2_runner
    # The arrival clock rounds the first reading's timestamp up to the next second.
    cold_since = START + (18 if runner.name == "arrival" else 17)
    pending_timestamp = START + 47 * 300 + 17
    statuses = [runner.get_status()]
    for seconds in (0, 300, 310):  # the payload clock waits a few seconds for the inputs
        now = ClockReading(pending_timestamp + seconds, 14150 + seconds)
        readings = [Reading("temperature", 16.3, now.wall, now)] if seconds == 300 else []
        statuses.append(runner.process_batch(readings, now).status)
    for status in statuses:
        assert [
            (alert.kind, alert.level, alert.signal, alert.began, alert.since) for alert in status.alerts
        ] == [
            (Kind.TOO_COLD, Level.CRITICAL, "temperature", cold_since, cold_since),
            (Kind.SENSOR, Level.WATCH, "outside", START + 23 * 300, START + 23 * 300),
        ]
    samples = [stored.sample for stored in runner.journal.store.load_samples(runner.name)]
    assert (len(samples), samples[-1].target, samples[-1].measured) == (48, 16.6, True)


def test_format_2_forecasts_resume_without_warm_up(format_2_runner):
    timestamp = START + 48 * 300 + 17
    for seconds in (0, 300, 310):
        now = ClockReading(timestamp + seconds, 14450 + seconds)
        readings = [Reading("temperature", 16.3, now.wall, now)] if seconds < 310 else []
        status = format_2_runner.process_batch(readings, now).status
    assert (status.state, status.failure_count) == (State.FORECASTING, 0)
    assert abs(status.forecast.values[0] - 16.3) < 2
