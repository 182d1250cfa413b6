"""A small simulated house, and a harness that runs it through a `ZoneRunner`."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from itertools import islice

import numpy as np

from simulators import simulate
from svr_online.config import ZoneSettings
from svr_online.learner import Step
from svr_online.logs import Series
from svr_online.replay.log_feed import feed_zone
from svr_online.service.readings import ClockReading, Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.store import Store
from svr_online.zone import Zone

START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())
SIGNAL_NAMES = ("temperature", "outside", "heater")
YEAR = 365 * 86400


def build_zone_config(names=SIGNAL_NAMES, **overrides):
    signals = {name: {"topic": f"house/{name}", "field": "value", "time_field": "time"} for name in names}
    return {
        "target": "temperature",
        "clock": "payload",
        "model": {"budget": 60},
        "signals": signals,
    } | overrides


def build_zone_settings(names=SIGNAL_NAMES, **overrides):
    return ZoneSettings.model_validate(build_zone_config(names, **overrides))


@cache
def simulate_readings(step_count, offsets=(0, 0, 0), interval=300):
    """Return (signal, timestamp, value) tuples in timestamp order."""
    rows = islice(simulate(datetime.fromtimestamp(START, UTC), interval=interval), step_count)
    unsorted_readings = (
        (name, round(row.time) + offset, row.readings[name])
        for row in rows
        for name, offset in zip(SIGNAL_NAMES, offsets, strict=True)
    )
    return tuple(sorted(unsorted_readings, key=lambda reading: reading[1]))


def collect_forecasts(events):
    return {event.forecast.issued: event.forecast.values.tolist() for event in events if is_forecast(event)}


def is_forecast(event):
    return isinstance(event, Step) and event.forecast is not None


def replay_forecasts(rows, settings=None, timezone=UTC):
    """Return the forecasts that a replay of `rows` issues, up to the target's last timestamp."""
    series = {}
    for name in {reading[0] for reading in rows}:
        _, timestamps, values = zip(*(row for row in rows if row[0] == name), strict=True)
        series[name] = Series(name, np.array(timestamps), np.array(values, float))
    all_forecasts = collect_forecasts(feed_zone(Zone(settings or build_zone_settings(), timezone), series))
    return {
        issued: values
        for issued, values in all_forecasts.items()
        if issued <= series["temperature"].stamps[-1]
    }


class RunnerHarness:
    """A `ZoneRunner` with wall and monotonic clocks that the test controls."""

    def __init__(
        self, settings=None, store=None, *, wall=START + YEAR, monotonic=50.0, retention=YEAR, timezone=UTC
    ):
        self.runner = ZoneRunner("house", settings or build_zone_settings(), timezone, store, retention)
        self.now = ClockReading(wall, monotonic)
        self.events = []
        while self.runner.is_recovering:
            self.process_batch()

    def process_batch(self, items=(), **options):
        update = self.runner.process_batch(items, self.now, **options)
        self.events += update.events
        self.status = update.status
        assert not self.status.failure_count

    def send_readings(self, rows, *, retained=False, batch_size=1):
        items = [Reading(signal, value, timestamp, self.now, retained) for signal, timestamp, value in rows]
        for start in range(0, len(items), batch_size):
            self.process_batch(items[start : start + batch_size])

    def advance_clocks(self, seconds):
        self.now = ClockReading(self.now.wall + seconds, self.now.monotonic + seconds)
        self.process_batch()

    def send_in_real_time(self, rows):
        """Send `rows`, and advance the clocks by the intervals between their timestamps."""
        previous_timestamp = rows[0][1]
        for reading in rows:
            self.now = ClockReading(*(clock + reading[1] - previous_timestamp for clock in self.now))
            previous_timestamp = reading[1]
            self.send_readings([reading])

    @property
    def forecasts(self):
        return collect_forecasts(self.events)


@contextmanager
def open_stored_harness(path, settings=None, *, clean_stop=True, **options):
    with closing(Store(path)) as store:
        harness = RunnerHarness(settings, store, **options)
        yield harness
        if clean_stop:
            harness.process_batch(final=True)
