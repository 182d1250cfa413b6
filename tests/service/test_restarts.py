"""Restarts do not change a zone's output, and later steps do not mutate a published status."""

import logging
import pickle
import random
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

import pytest

from simulators import simulate
from svr_online.alerts.alert import AlertEvent, Kind
from svr_online.config.weather import add_weather_signal
from svr_online.service.clocks.clock import Clock
from svr_online.service.readings import Accept, ClockReading, Reading, Schedule, Tick
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.store import Store
from tests.service.house import YEAR, build_zone_settings

STEP, DAY = 900, 96
NOW = ClockReading(0, 0)
SETTINGS = add_weather_signal(
    build_zone_settings(step="15min", limits={"low": 13, "high": 24}, model={"budget": 30})
)


@pytest.fixture(scope="module")
def batches():
    """One batch per step, with a temperature drop, an input outage, a target outage and an `Accept`."""
    rows = list(islice(simulate(datetime(2026, 1, 10, tzinfo=UTC), interval=STEP), 9 * DAY))
    weather = [(row.time, round(row.readings["outside"])) for row in rows[::4]]
    all_batches = []
    for index, row in enumerate(rows[: 8 * DAY]):
        day, timestamp = index / DAY, round(row.time)
        values = {name: row.readings[name] for name in ("temperature", "outside", "heater")}
        values["temperature"] -= min(max(day - 6, 0) * 40, 6)
        values.pop("outside" if 2 < day < 2.2 else "temperature" if 3 < day < 3.2 else "", None)
        items = [Reading(name, value, timestamp, NOW) for name, value in values.items()]
        items += [Schedule("weather", weather[index // 4 :][:40], NOW)] * (index % 4 == 0)
        all_batches.append([*items, *[Accept(NOW)] * (day == 7.25), Tick(timestamp, NOW)])
    return all_batches


def run_batches(state, batches, stops=()):
    """Return each update with its pickled status. `stops` maps batch indices to whether the stop is clean."""
    updates, runner = [], None
    with closing(Store(state)) as store:
        for index, items in enumerate(batches):
            runner = runner or ZoneRunner("house", SETTINGS, UTC, store, YEAR, Clock)
            update = runner.process_batch(items, NOW, final=index in stops and stops[index])
            updates.append((update, pickle.dumps(update.status)))
            runner = None if index in stops else runner
    return updates


@pytest.fixture(scope="module")
def uninterrupted_updates(batches, tmp_path_factory):
    return run_batches(tmp_path_factory.mktemp("unbroken") / "state.db", batches)


def format_outputs(update):
    model = update.status.model
    events = [item if isinstance(item, AlertEvent) else (item.sample, item.periods) for item in update.events]
    forecast = model.forecast and [item.tolist() for item in (model.forecast.values, model.forecast.lower)]
    return repr(
        [events, update.status.alerts, forecast, update.status.tonight, model.heater.minutes_without_heat]
    )


def test_stops_and_kills_change_no_forecast_or_alert(state_path, batches, uninterrupted_updates, caplog):
    caplog.set_level(logging.INFO)
    rng = random.Random(0)
    alert_indices = [index for index, (update, _) in enumerate(uninterrupted_updates) if update.alert_events]
    stops = {index: rng.random() < 0.8 for index in [*rng.sample(range(len(batches)), 8), *alert_indices]}
    interrupted_updates = run_batches(state_path, batches, stops)
    assert not caplog.messages
    for (update, _), (expected, _) in zip(interrupted_updates, uninterrupted_updates, strict=True):
        assert format_outputs(update) == format_outputs(expected)
    alert_kinds = {event.alert.kind for update, _ in interrupted_updates for event in update.alert_events}
    assert alert_kinds >= {Kind.SENSOR, Kind.TOO_COLD, Kind.COLDER_THAN_EXPECTED}


def test_published_status_is_never_mutated(uninterrupted_updates):
    assert any(update.status.heater.reason is None for update, _ in uninterrupted_updates)
    for update, pickled_status in uninterrupted_updates[::40]:
        assert repr(update.status) == repr(pickle.loads(pickled_status))
