"""One service with a zone in each state that the API reports."""

from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from svr_online.config.site import Http
from svr_online.service.clocks.clock import Clock
from svr_online.service.readings import ClockReading, Reading, Tick
from svr_online.service.runner import ZoneRunner
from svr_online.service.scheduler import Scheduler
from svr_online.service.service import Service
from svr_online.service.state.store import Store
from tests.service.house import YEAR, build_zone_settings, simulate_readings
from tests.support.ports import find_free_port

SPECIAL_CHARACTER_NAME = '<img src=x onerror="alert(1)"> & Süd'
TOKYO = ZoneInfo("Asia/Tokyo")
ROWS = simulate_readings(120)


def create_runner(store, name, rows, **settings):
    """Return a runner and its items. Its heater signal is named with HTML and non-ASCII characters."""
    signals = {"temperature": {}, "outside": {}, SPECIAL_CHARACTER_NAME: {}}
    runner = ZoneRunner(name, build_zone_settings(signals=signals, **settings), TOKYO, store, YEAR, Clock)
    now, items = ClockReading(0, 0), []
    for signal, timestamp, value in rows:
        items.append(Reading(signal if signal in signals else SPECIAL_CHARACTER_NAME, value, timestamp, now))
        items += [Tick(timestamp, now)] * (signal == "heater")
    return runner, items


@contextmanager
def open_site(port=None):
    with TemporaryDirectory() as directory, closing(Store(Path(directory, "state.db"))) as store:
        yield _build_service(store, port)


def _build_service(store, port):
    truncated_rows = [row for row in ROWS if row[0] != "temperature" or row[1] < ROWS[-45][1]]
    zones = [
        create_runner(store, "healthy", ROWS, limits={"low": -20}),
        create_runner(store, "new", ROWS[:18]),
        create_runner(store, "unheard", []),
        create_runner(store, "dead", truncated_rows),
        create_runner(store, SPECIAL_CHARACTER_NAME, ROWS, limits={"low": 40}),
    ]

    async def enqueue_items(scheduler):
        for runner, items in zones:
            for item in items:
                scheduler.enqueue_item(runner.name, item)
        await scheduler.stopping.wait()

    return Service(
        Scheduler(runner for runner, _ in zones), enqueue_items, Http(port=port or find_free_port()), store
    )


def has_processed_all_rows(service):
    statuses = service.scheduler.statuses
    last_rows = {"healthy": ROWS[-1], "new": ROWS[17], "dead": ROWS[-1], SPECIAL_CHARACTER_NAME: ROWS[-1]}
    return all(statuses[name].time == row[1] for name, row in last_rows.items())
