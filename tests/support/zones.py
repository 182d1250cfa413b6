"""Zone construction, synthetic logs, and accessors for a zone's events."""

from datetime import UTC, datetime
from itertools import islice

import numpy as np

from simulators import simulate
from svr_online.alerts.alert import AlertEvent
from svr_online.config import ZoneSettings
from svr_online.learner import Step
from svr_online.logs import Series
from svr_online.replay.log_feed import feed_zone
from svr_online.zone import Zone

START = datetime(2026, 1, 10, tzinfo=UTC)
T0 = int(START.timestamp())
DAY = 86400


def create_test_zone(inputs=(), timezone=UTC, **settings):
    signals = {name: {} for name in ("temperature", *inputs)} | settings.pop("signals", {})
    return Zone(ZoneSettings(target="temperature", signals=signals, **settings), timezone)


def build_series(name, values, interval=300, start=T0):
    """Return a `Series` of `values` at `interval` seconds from `start`. NaN values are omitted."""
    values = np.asarray(values, float)
    timestamps = start + interval * np.arange(len(values))
    return Series(name, timestamps[np.isfinite(values)], values[np.isfinite(values)])


def simulate_series(days, interval=300, start=START, **options):
    observations = list(islice(simulate(start, interval=interval, **options), round(days * DAY / interval)))
    return {
        name: build_series(
            name,
            [observation.readings.get(name, np.nan) for observation in observations],
            interval,
            int(start.timestamp()),
        )
        for name in observations[0].readings
    }


def run_zone(log, **settings):
    """Feed `log` to a new zone, and return the zone, its steps and its alert events."""
    zone = create_test_zone([name for name in log if name != "temperature"], **settings)
    events = list(feed_zone(zone, log))
    return zone, filter_by_type(Step, events), filter_by_type(AlertEvent, events)


def filter_by_type(event_type, events):
    return [event for event in events if isinstance(event, event_type)]


def get_forecast_bytes(steps):
    """Return the bytes of each forecast and its interval, keyed by the issue timestamp."""
    return {
        step.sample.time: np.array([step.forecast.values, step.forecast.lower, step.forecast.upper]).tobytes()
        for step in steps
        if step.forecast
    }


def compute_step_mae(steps, horizon=-1):
    return np.nanmean([abs(step.outcome.errors[horizon]) for step in steps])


def write_csv(path, log):
    """Write `log`, whose series have the same timestamps, to `path` as a wide table."""
    times = [
        datetime.fromtimestamp(timestamp, UTC).isoformat() for timestamp in log["temperature"].stamps.tolist()
    ]
    columns = zip(times, *(column.values.tolist() for column in log.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [("time", *log), *columns]) + "\n")
    return path
