"""Soak test: memory, step time and state size of one zone over years of simulated readings."""

import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from simulators import House, Hygrometer, simulate
from svr_online.config import Config, ZoneSettings
from svr_online.service.readings import ClockReading, Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.store import Store
from svr_online.service.web.metrics import Metrics

STEPS_PER_BATCH = 6
THERMOMETERS = ("corner", "door")
PROBES = (*THERMOMETERS, "probe1", "probe2", "probe3")
SIGNALS = ("temperature", "outside", "radiation", "wind", "heater", "vent", "humidity", *PROBES)

type Row = tuple[int, dict[str, float]]


def generate_rows(start: datetime = datetime(2026, 1, 1, tzinfo=UTC), interval: int = 300) -> Iterator[Row]:
    """Yield a row every `interval` seconds, with the simulator's seven signals and five further probes."""
    rng = random.Random(0)
    for observation in simulate(start, interval=interval, house=House(hygrometer=Hygrometer())):
        probes = {name: round(observation.mass_temperature + rng.gauss(0, 0.3), 1) for name in PROBES}
        yield round(observation.time), observation.readings | probes


def build_zone_config(name: str = "house", **overrides: str) -> dict[str, object]:
    signals = {
        signal: {"topic": f"{name}/{signal}", "field": "value", "time_field": "time"} for signal in SIGNALS
    }
    for thermometer in THERMOMETERS:
        signals[thermometer]["role"] = "thermometer"
    return {"target": "temperature", "limits": {"low": 8, "high": 35}, "signals": signals} | overrides


def start_runner(store: Store, zone: dict[str, object]) -> ZoneRunner:
    runner = ZoneRunner("house", ZoneSettings.model_validate(zone), UTC, store, Config().retention)
    while runner.is_recovering:
        runner.process_batch([], ClockReading(0, 0))
    return runner


def convert_to_readings(rows: list[Row]) -> list[Reading]:
    """Return the readings in `rows`, observation arriving one second before its timestamp."""
    return [
        Reading(name, value, timestamp, ClockReading(timestamp - 1, timestamp - 1))
        for timestamp, values in rows
        for name, value in values.items()
    ]


def run_benchmark(days: int = 730, report_count: int = 8) -> Iterator[tuple[str, str]]:
    source, metrics, batch_count = (
        generate_rows(),
        Metrics(list),
        days * 288 // report_count // STEPS_PER_BATCH,
    )
    with tempfile.TemporaryDirectory() as directory, closing(Store(Path(directory, "state.db"))) as store:
        runner = start_runner(store, build_zone_config())
        for report_number in range(1, report_count + 1):
            cpu_seconds = 0.0
            for _ in range(batch_count):
                readings = convert_to_readings(list(islice(source, STEPS_PER_BATCH)))
                now, start_time = readings[-1].arrived.wall + 1, time.process_time()
                metrics(update := runner.process_batch(readings, ClockReading(now, now)))
                cpu_seconds += time.process_time() - start_time
            resident_bytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
            state_bytes = sum(path.stat().st_size for path in Path(directory).iterdir())
            yield (
                f"Soak, day {days * report_number // report_count}",
                f"{resident_bytes / 2**20:.1f} MiB, "
                f"{1000 * cpu_seconds / batch_count / STEPS_PER_BATCH:.2f} ms a step, "
                f"{state_bytes / 1e6:.1f} MB of state, "
                f"{update.status.failure_count} failures, {update.status.state}",
            )
