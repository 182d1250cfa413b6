"""The daemon's memory, writes, restart, latency and throughput, against Mosquitto on Linux.

Every feature is enabled: weather over HTTPS, notifications, the heartbeat, Home Assistant, commands,
a heater, three thermometers and the humidity.
"""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import paho.mqtt.client as paho

from benchmarks.soak import SIGNALS, Row, build_zone_config, generate_rows
from svr_online.config import Config, ZoneSettings
from svr_online.sample import Sample
from svr_online.service.state.samples import SampleLayout, StoredSample
from svr_online.service.state.store import Store
from svr_online.service.web.page import build_page_routes
from svr_online.zone import Zone
from tests.support.broker import Broker
from tests.support.daemon import HttpClient, run_daemon_process, write_config
from tests.support.ntfy import Webhook
from tests.support.open_meteo import run_open_meteo_mock
from tests.support.ports import wait_until

STORED_STEPS = 6000  # enough to fill the budget
STEPS_PER_DAY = 288
DAY_COUNT = 2
CONCURRENT_CLIENT_COUNT = 4  # they send requests in parallel before peak memory is read
LIMITS = {"low": 15.8, "high": 35}  # close to the set point, so that alerts are raised
VIEWS = {
    "overview": ["/api/zones"],
    "a zone's last 6 h": ["/api/zones", "/api/zone?name=house&hours=6"],
    "a zone's last week": ["/api/zones", "/api/zone?name=house&hours=168"],
    "what-if": ["/api/what-if?name=house&heater=0"],
}
type ResultRows = Iterator[tuple[str, str]]


class Environment(NamedTuple):
    """The state file and the servers that the daemon under test uses."""

    state_path: Path
    broker: Broker
    webhook: Webhook
    start_daemon: Callable[[list[str]], AbstractContextManager[tuple[subprocess.Popen[bytes], HttpClient]]]
    """Runs a daemon with the named zones, and sends it SIGKILL on exit."""


def run_benchmark(zone_count: int = 100, message_rate: int = 2000, duration_seconds: int = 40) -> ResultRows:
    source = generate_rows()
    history = list(islice(source, STORED_STEPS))
    with (
        tempfile.TemporaryDirectory() as directory,
        _create_environment(Path(directory), history[-1][0]) as environment,
    ):
        yield from measure_first_start(environment, history)
        yield from measure_one_zone(environment, source)
        yield from measure_many_zones(
            environment, next(source)[0], zone_count, message_rate, duration_seconds
        )


def measure_first_start(environment: Environment, history: list[Row]) -> ResultRows:
    """Measure peak memory while the daemon fetches past weather, which `history` lacks, and relearns."""
    _store_samples(environment.state_path, history)
    with environment.start_daemon(["house"]) as (child, web):
        wait_until(
            lambda: "with the past values" in environment.state_path.with_name("daemon.log").read_text()
        )
        while web.get("/readyz")[0] != 200:
            time.sleep(0.5)
        _time_requests(web, *VIEWS["a zone's last week"])
        yield f"One zone that relearns {len(history):,} samples: peak memory", _format_peak_memory(child)
        child.terminate()
        child.wait()


def measure_one_zone(environment: Environment, source: Iterator[Row]) -> ResultRows:
    """Publish `DAY_COUNT` days less one step, step by step, so that SIGKILL leaves the longest journal."""
    client = environment.broker.create_client()
    with environment.start_daemon(["house"]) as (child, web):
        web.wait_until_ready()
        initial_bytes, latencies, scrape_durations = _read_proc_field(child.pid, "io", "write_bytes"), [], []
        for timestamp, values in islice(source, DAY_COUNT * STEPS_PER_DAY - 1):
            time.sleep(0.01)
            client.messages.clear()
            for name, value in values.items():
                client.publish(f"house/{name}", {"time": timestamp, "value": value})
            start_time = time.perf_counter()
            # The first readings are buffered until their timestamps agree, and produce no forecast.
            while (elapsed_seconds := time.perf_counter() - start_time) < 1:
                if any(json.loads(text)["points"] for text in client.get_payloads("/forecast")):
                    latencies.append(elapsed_seconds)
                    break
                time.sleep(0.001)
            scrape_durations.append(_time_requests(web, "/metrics"))
        bytes_per_day = (_read_proc_field(child.pid, "io", "write_bytes") - initial_bytes) / DAY_COUNT
        view_durations, vector_count = _time_views(web), web.get_metric("support_vectors")
        yield (
            f"One zone, 12 signals, {vector_count:,.0f} support vectors: peak memory",
            _format_peak_memory(child),
        )
    yield (
        "One zone: messages and heartbeats",
        f"{len(environment.webhook.messages)} and {len(environment.webhook.requested_paths)}",
    )
    yield "One zone: written to disk", f"{bytes_per_day / 1e6:.1f} MB a day"
    yield (
        f"From a step's readings to its published forecast, {len(latencies)} times",
        _format_durations(latencies),
    )
    yield "/metrics with 1 zone", _format_durations(scrape_durations)
    yield from (
        (f"Live page's API with 1 zone, {label}", _format_durations(durations))
        for label, durations in view_durations.items()
    )
    start_time = time.perf_counter()
    with environment.start_daemon(["house"]) as (child, web):
        web.wait_until_ready()
        yield (
            "Ready after kill -9, with a day of samples to learn again",
            f"{time.perf_counter() - start_time:.2f} s, "
            f"of which {_read_cpu_seconds(child.pid):.2f} s on a core",
        )
        child.terminate()
        child.wait()


def measure_many_zones(
    environment: Environment, start_timestamp: int, zone_count: int, message_rate: int, duration_seconds: int
) -> ResultRows:
    """Measure under load. Signals report every 10 s of payload time, so zones refit together every ~18 s."""
    zones = ["house", *(f"house{number}" for number in range(1, zone_count))]
    _copy_learner(environment.state_path, zones[0], zones[1:])
    source = generate_rows(datetime.fromtimestamp(start_timestamp, UTC), interval=10)
    start_time = time.perf_counter()
    with environment.start_daemon(zones) as (child, web), ThreadPoolExecutor() as pool:
        while web.get("/readyz")[0] != 200:
            time.sleep(0.2)
        yield f"{zone_count} zones: ready", f"{time.perf_counter() - start_time:.1f} s"
        initial_refit_count, initial_cpu_seconds = (
            web.get_metric("refits_total"),
            _read_cpu_seconds(child.pid),
        )
        publish_future = pool.submit(
            _publish_rows, environment.broker.port, zones, source, message_rate, duration_seconds
        )
        scrape_durations, view_durations = [], defaultdict(list)
        while not publish_future.done():
            for label, paths in VIEWS.items():
                view_durations[label].append(_time_requests(web, *paths))
            scrape_durations.append(_time_requests(web, "/metrics"))
            time.sleep(0.25)
        cpu_load = (_read_cpu_seconds(child.pid) - initial_cpu_seconds) / duration_seconds
        sent_count, elapsed_seconds = publish_future.result()
        lost_count = (
            sent_count - _wait_for_received_count(web) + (web.get_metric("readings_dropped_total") or 0)
        )
        yield (
            f"{zone_count} zones at {sent_count / elapsed_seconds:,.0f} messages a second",
            f"{lost_count:.0f} of {sent_count:,} dropped, "
            f"{web.get_metric('refits_total') - initial_refit_count:.0f} refits, "
            f"{cpu_load:.0%} of a core, {_format_peak_memory(child)}",
        )
        yield f"/metrics with {zone_count} zones meanwhile", _format_durations(scrape_durations)
        for label, durations in view_durations.items():
            yield f"Live page's API with {zone_count} zones meanwhile, {label}", _format_durations(durations)


@contextmanager
def _create_environment(directory: Path, now: int) -> Iterator[Environment]:
    with (
        Broker(directory, "allow_anonymous true\nset_tcp_nodelay true") as broker,
        Webhook() as webhook,
        run_open_meteo_mock(now) as weather,
    ):
        environment_variables = os.environ | {"SSL_CERT_FILE": str(weather.enable_tls(directory))}
        feature_settings = {
            "weather": {"latitude": 52, "longitude": 4, "url": weather.url},
            "notify": {"urls": [webhook.url], "heartbeat": f"http://127.0.0.1:{webhook.port}/alive"},
            "home_assistant": {"discovery": True},
            "mqtt": {"commands": True},
        }

        def start_daemon(
            names: list[str],
        ) -> AbstractContextManager[tuple[subprocess.Popen[bytes], HttpClient]]:
            zones = {name: build_zone_config(name, clock="payload") | {"limits": LIMITS} for name in names}
            return run_daemon_process(
                write_config(directory, broker.port, zones, **feature_settings), env=environment_variables
            )

        yield Environment(directory / "state.db", broker, webhook, start_daemon)


def _store_samples(state_path: Path, history: list[Row]) -> None:
    zone, samples = Zone(ZoneSettings.model_validate(build_zone_config()), UTC), []
    for timestamp, values in history:
        for name, value in values.items():
            zone.add_reading(name, timestamp, value)
        samples += [item for item in zone.grid.advance(timestamp) if isinstance(item, Sample)]
    with closing(Store(state_path)) as store:
        layout = SampleLayout.from_zone(zone)
        store.replace_samples("house", [StoredSample(layout, sample) for sample in samples])


def _copy_learner(state_path: Path, zone: str, target_zones: list[str]) -> None:
    with closing(Store(state_path)) as store:
        for name in target_zones:
            store.save_zone(
                name, [], store.load_snapshot(zone), store.load_checkpoint(zone)[1], Config().retention
            )


def _time_views(web: HttpClient) -> dict[str, list[float]]:
    """Request the live page's routes, and return the response times of durations view in seconds."""
    _time_requests(web, *build_page_routes())
    view_durations = {
        label: [_time_requests(web, *paths) for _ in range(20)] for label, paths in VIEWS.items()
    }
    with ThreadPoolExecutor(CONCURRENT_CLIENT_COUNT) as pool:
        list(pool.map(lambda _: _time_requests(web, *VIEWS["a zone's last week"]), range(40)))
    return view_durations


def _publish_rows(
    port: int, zones: list[str], source: Iterator[Row], message_rate: int, duration_seconds: int
) -> tuple[int, float]:
    """Publish `message_rate` messages a second, and return the message count and the elapsed seconds."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port, keepalive=0)
    client.loop()
    sent_count, start_time = 0, time.monotonic()
    for timestamp, values in islice(source, message_rate * duration_seconds // len(zones) // len(SIGNALS)):
        for zone in zones:
            time.sleep(max(start_time + sent_count / message_rate - time.monotonic(), 0))
            for name, value in values.items():
                client.publish(f"{zone}/{name}", json.dumps({"time": timestamp, "value": value}))
                sent_count += 1
    elapsed_seconds = time.monotonic() - start_time
    client.disconnect()
    return sent_count, elapsed_seconds


def _wait_for_received_count(web: HttpClient) -> float:
    """Return the daemon's count of received messages, once it has stopped increasing."""
    previous_count = None
    while (received_count := web.get_metric("mqtt_messages_received_total")) != previous_count:
        previous_count = received_count
        time.sleep(2)
    return received_count


def _time_requests(web: HttpClient, *paths: str) -> float:
    start_time = time.perf_counter()
    for path in paths:
        if (status := web.get(path)[0]) != 200:
            raise RuntimeError(f"GET {path} returned status {status}, expected 200.")
    return time.perf_counter() - start_time


def _format_durations(durations: list[float]) -> str:
    return f"median {1000 * statistics.median(durations):.1f} ms, slowest {1000 * max(durations):.0f} ms"


def _read_proc_field(pid: int, file: str, field: str) -> int:
    return int(re.findall(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)[0])


def _format_peak_memory(child: subprocess.Popen[bytes]) -> str:
    return f"{_read_proc_field(child.pid, 'status', 'VmHWM') / 1024:,.1f} MiB"


def _read_cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100
