"""The delay of a `critical` behind a flood of messages, against Mosquitto."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.broker import Broker, encode_publish, open_raw_connection
from tests.support.daemon import run_daemon_process, write_config
from tests.support.ports import wait_until

MESSAGE_COUNT = 500_000
SIGNALS = {name: {"topic": name, "field": "temperature"} for name in ("air", "outside")}
ZONES = {"house": {"target": "air", "limits": {"low": 5}, "signals": SIGNALS}}


def run_benchmark() -> Iterator[tuple[str, str]]:
    for label, topic in (("an input's", "outside"), ("the thermometer's own", "air")):
        seconds = measure_alert_delay(topic)
        yield (
            f"From a cold reading to its `critical`, behind {MESSAGE_COUNT:,} messages on {label} topic",
            f"{seconds:.1f} s",
        )


def measure_alert_delay(flooded_topic: str) -> float:
    """Return the seconds from the start of a flood that ends with a cold reading, to its alert."""
    payloads = (
        f'{{"temperature": {6 + index % 97 / 100}, "count": {index}}}' for index in range(MESSAGE_COUNT)
    )
    flood = b"".join(encode_publish(flooded_topic, payload) for payload in payloads)
    with (
        tempfile.TemporaryDirectory() as directory,
        Broker(Path(directory)) as broker,
        run_daemon_process(write_config(Path(directory), broker.port, ZONES)) as (_, web),
        open_raw_connection(broker.port) as connection,
    ):
        client = broker.create_client()
        web.wait_until_ready()
        start_time = time.perf_counter()
        connection.sendall(flood + encode_publish("air", '{"temperature": 4.5}'))
        wait_until(lambda: any("critical" in text for text in client.get_payloads("/alerts")), timeout=300)
        return time.perf_counter() - start_time
