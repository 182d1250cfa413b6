"""How often the phone wakes the grower, and the latency of delivery. It needs Mosquitto and ntfy."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.replays import WINTER, convert_to_log, replay_with_outcomes, simulate_observations
from simulators import Fault, FaultKind
from svr_online.notifications.messages import Message
from tests.support.broker import Broker
from tests.support.daemon import run_daemon_process, write_config
from tests.support.ntfy import press_button, run_ntfy_server
from tests.support.ports import wait_until

MONTH_COUNT, FAILURE_COUNT, FROST_COUNT = 6, 20, 10
type Rows = Iterator[tuple[str, str]]


def run_benchmark() -> Rows:
    yield from measure_healthy_months()
    yield from measure_heater_failures()
    yield from measure_latency()


def measure_healthy_months() -> Rows:
    """Replay 30 days at even intervals over the year, with limits that the house keeps."""
    months = [_simulate_messages(30, 365 * seed // MONTH_COUNT, seed, low=8) for seed in range(MONTH_COUNT)]
    waking_counts = [sum(message.is_waking for message in month) for month in months]
    yield (
        f"Messages that wake, in each of {MONTH_COUNT} healthy simulated months",
        ", ".join(map(str, waking_counts)),
    )
    yield "All messages in those months", ", ".join(str(len(month)) for month in months)


def measure_heater_failures() -> Rows:
    """The limit is 4 °C below the night's set point, so that the house reaches it within about an hour."""
    counts = []
    for seed in range(FAILURE_COUNT):
        minutes = int(np.random.default_rng(seed).integers(-120, 240))
        onset = WINTER + timedelta(days=seed + 4, minutes=minutes)
        messages = _simulate_messages(
            4.5, seed, seed, low=12, faults=[Fault(FaultKind.HEATER_FAILURE, onset)]
        )
        times = [message.time for message in messages if message.time >= onset.timestamp()]
        counts.append(sum(timestamp <= times[0] + 3600 for timestamp in times))
    yield (
        f"Messages within an hour of the first, in {FAILURE_COUNT} heater failures",
        f"median {statistics.median(counts):g}, from {min(counts)} to {max(counts)}",
    )


def measure_latency() -> Rows:
    """Time a reading past the limit to its message on ntfy, and the button to its acknowledgement."""
    latencies = zip(*(_time_frost(1)[:2] for _ in range(FROST_COUNT)), strict=True)
    titles = (
        "From a reading past the limit to its message on ntfy",
        "From the button to the acknowledgement",
    )
    for title, seconds in zip(titles, latencies, strict=True):
        yield title, f"median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s"
    delivery_seconds, _, message_count = _time_frost(100)
    yield (
        "A frost in 100 zones at once",
        f"{message_count} message(s), the first after {delivery_seconds:.1f} s",
    )


def _time_frost(zone_count: int) -> tuple[float, float, int]:
    """Return the seconds to the first message and to its acknowledgement, and the waking message count."""
    zones = {
        name: {"target": "air", "signals": {"air": {"topic": name}}, "limits": {"low": 2}}
        for name in (f"house{index}" for index in range(zone_count))
    }
    with (
        tempfile.TemporaryDirectory() as path,
        Broker(directory := Path(path)) as broker,
        run_ntfy_server(directory) as server,
    ):
        client = broker.create_client("unused")
        config = write_config(directory, broker.port, zones, notify={"urls": [server.url]})
        with run_daemon_process(config) as (_, web):
            web.wait_until_ready()
            time.sleep(2)  # the child process of the start-up has ended by then, so a new one is needed
            start_time = time.perf_counter()
            for zone in zones:
                client.publish(zone, "1.5")
            message = wait_until(server.get_messages)[0]
            delivery_time = time.perf_counter()
            press_button(message["actions"][0])
            wait_until(lambda: _has_acknowledged_alert(web.get("/api/zones")[1]))
            acknowledgement_time = time.perf_counter()
            wait_until(lambda: web.get_metric("notify_messages_waiting") == 0)
            waking_count = sum("actions" in message for message in server.get_messages())
    return delivery_time - start_time, acknowledgement_time - delivery_time, waking_count


def _has_acknowledged_alert(body: str) -> bool:
    return any(alert["acknowledged"] for zone in json.loads(body)["zones"] for alert in zone["alerts"])


def _simulate_messages(
    days: float, first_day: int, seed: int, low: float, **options: object
) -> list[Message]:
    observations = simulate_observations(days, WINTER + timedelta(days=first_day), seed=seed, **options)
    return replay_with_outcomes(convert_to_log(observations), low=low, high=35)[0].messages
