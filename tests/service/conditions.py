"""A service with a fixed clock, and one zone for each state that the live page can show."""

import math
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from svr_online.config import Config, ZoneSettings
from svr_online.config.site import Http
from svr_online.service.clocks.clock import Clock
from svr_online.service.notify.notifier import Notifier
from svr_online.service.readings import ClockReading, Reading, Tick
from svr_online.service.runner import ZoneRunner
from svr_online.service.scheduler import Scheduler
from svr_online.service.service import Service
from svr_online.service.state.store import Store
from tests.service.site import SPECIAL_CHARACTER_NAME
from tests.support.daemon import FakeClock, run_service_thread
from tests.support.ports import find_free_port, wait_until

ROME = ZoneInfo("Europe/Rome")
DST_END = int(datetime(2026, 10, 25, 3, tzinfo=ROME).timestamp())
NOW = int(datetime(2026, 10, 26, 20, tzinfo=ROME).timestamp())
STEP, HOUR, DAY = 900, 3600, 86400
SOIL = "soil_temperature_under_the_north_bench"
DIP_START = NOW - 13 * HOUR
DIP_READINGS = [
    (DIP_START + 60 * (1 + index), value) for index, value in enumerate([6, 4, 2, 0.4, 2.5, 4.5, 6.5])
]
"""They all lie between two steps."""
WRONG_FIELD = "they have no field “temp”; they have “temperature”"


def compute_temperature(timestamp, mean):
    """Return a sinusoid with an amplitude of 5 °C around `mean`, with its maximum at 16:00."""
    hour = (timestamp - NOW) / HOUR + 20
    return round(mean + 5 * math.cos(2 * math.pi * (hour - 16) / 24) + 0.2 * math.sin(timestamp), 1)


def generate_readings(mean, duration=timedelta(days=3), *, end=NOW, final_values=()):
    """Return (timestamp, temperature) at every step. `final_values` replaces the last temperatures."""
    timestamps = range(NOW - int(duration.total_seconds()), end + 1, STEP)
    values = [compute_temperature(timestamp, mean) for timestamp in timestamps]
    return list(zip(timestamps, values[: len(values) - len(final_values)] + list(final_values), strict=True))


def generate_house_readings(duration):
    """Return readings by signal name: a corner that is 3 °C colder than the air, and the humidity."""
    return [
        (timestamp, {"air": air, "corner": round(air - 3, 1), "humidity": round(128 - 2.5 * air), SOIL: 2})
        for timestamp, air in generate_readings(18, duration)
    ]


def build_zones():
    """Return each zone's readings and additional settings, by name."""
    short_duration = timedelta(hours=20)
    low = {"limits": {"low": 8}}
    house = {
        "signals": {"air": {}, "corner": {"role": "thermometer"}, "humidity": {}, SOIL: {}},
        "limits": {"low": {"07:00": "46F", "19:00": "40F"}, "high": "95F"},
    }
    falling_readings = generate_readings(8, timedelta(days=3), final_values=[10.6, 10, 9.4, 8.8, 8.3])
    return {
        "whole house": (generate_house_readings(timedelta(days=3)), house),
        "dip": (sorted([*generate_readings(12, short_duration), *DIP_READINGS]), {"limits": {"low": 5}}),
        "falling": (falling_readings, {"limits": {"low": 6.5}}),
        "silenced": (generate_readings(8, short_duration), {"limits": {"low": 6}}),
        "hot": (
            generate_readings(24, short_duration, final_values=[28, 30, 32, 33.5]),
            {"limits": {"high": 32}},
        ),
        "warm tomorrow": (generate_readings(18), {"limits": {"low": 8, "high": 23.3}}),
        "paused": ([], {"enabled": False}),
        "recovered": (generate_readings(12, short_duration, final_values=[12, 10, 8.5, 7.5, 9.5, 12]), low),
        "freezing": (generate_readings(12, short_duration, final_values=[12, 10, 8, 6, 4, 2, 0.5, -1]), low),
        "calm": (generate_readings(18), {"limits": {"low": 8, "high": 32}}),
        "cool": (generate_readings(18, timedelta(days=5), final_values=[20, 18.5, 17, 16, 15.4, 15]), low),
        "frost": (generate_readings(4, timedelta(days=9)), {"limits": {"low": 0}}),
        "fahrenheit": (generate_readings(18), low | {"display_unit": "F"}),
        "overdue": (generate_readings(18, short_duration, end=NOW - 2 * STEP), low),
        "lost": (generate_readings(18, short_duration, end=NOW - 8 * HOUR), low),
        "new": (generate_readings(18, timedelta(0)), low),
        "young": (generate_readings(18, short_duration), low),
        "wrong field": ([], low),
        SPECIAL_CHARACTER_NAME: (generate_readings(18, short_duration), {}),
    }


def build_readings(value, timestamp, arrived):
    """`value` is that of "air", or a dict by signal name. The payloads of `SOIL` state their unit."""
    values = value if isinstance(value, dict) else {"air": value}
    return [Reading(name, values[name], timestamp, arrived, has_unit=name == SOIL) for name in values]


def create_runner(store, name, readings, settings, now=NOW + 30):
    """Return a runner that has processed `readings`, with a restart from `store` before the last."""
    settings = {"target": "air", "step": "15min", "signals": {"air": {}}, "model": {"budget": 40}} | settings
    for batch in (readings[:-1], readings[-1:]):
        runner = ZoneRunner(name, ZoneSettings.model_validate(settings), ROME, store, 30 * DAY, Clock)
        clock_reading = ClockReading(0, 0)
        while runner.is_recovering:
            runner.process_batch([], clock_reading)
        items = [
            item
            for timestamp, value in batch
            for item in (*build_readings(value, timestamp, clock_reading), Tick(timestamp, clock_reading))
        ]
        runner.process_batch(items, clock_reading, final=True)
    runner.process_batch([Tick(now, clock_reading)], clock_reading)
    return runner


@contextmanager
def serve_zones(directory, zones=None, port=None, hook=None):
    """Serve `zones`, or else `build_zones()`, and yield the live page's URL. Messages go to the `Webhook`."""

    async def wait_until_stopped(scheduler):
        if "wrong field" in scheduler.statuses:
            scheduler.record_rejection("wrong field", "air", "no_field", WRONG_FIELD)
            scheduler.enqueue_item("wrong field", Tick(NOW + 60, ClockReading(0, 0)))
        await scheduler.stopping.wait()

    with closing(Store(directory / "state.db")) as store:
        runners = [create_runner(store, name, *zone) for name, zone in (zones or build_zones()).items()]
        scheduler = Scheduler(runners, FakeClock(NOW + 30))
        scheduler.max_idle_seconds = 2
        notify = {"urls": [hook.url], "link": "http://pi.local"} if hook else {}
        config = Config(zones={runner.name: runner.settings for runner in runners}, notify=notify)
        notifier = Notifier(config, ROME, store, scheduler.statuses, scheduler.read_clocks, lambda: None)
        if "silenced" in scheduler.statuses:
            notifier.set_silence("silenced", 2 * HOUR)
        scheduler.preprocess_update = notifier.process_update
        service = Service(scheduler, wait_until_stopped, Http(port=port or find_free_port()), store)
        service.contexts.append(notifier.run(service.health.is_ready))
        with run_service_thread(service) as web:
            wait_until(lambda: zones or scheduler.statuses["wrong field"].payload_errors)
            wait_until(lambda: all(map(is_settled, scheduler.statuses.copy().values())))
            yield f"http://127.0.0.1:{web.port}/"


def is_settled(status):
    return status.notifications and not status.notifications.is_pending
