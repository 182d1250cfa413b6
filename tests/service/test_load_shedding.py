"""A flood on one topic, and the splitting of the stream on which its shedding depends."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.service.mqtt.load_shedding import PacketSplitter
from tests.service.house import START, build_zone_config
from tests.support.broker import Broker, encode_publish, needs_mosquitto, open_raw_connection
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import wait_until

PING_RESPONSE = b"\xd0\0"
FLOOD_SIZE = 20_000


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.text(max_size=5), st.sampled_from([0, 1, 125, 126, 127, 20_000]))), st.data())
def test_packets_are_split_alike_wherever_the_chunks_end(messages, data):
    expected = []
    for topic, payload_size in messages:
        expected += [(topic.encode(), encode_publish(topic, payload_size * "0")), (None, PING_RESPONSE)]
    stream, splitter = b"".join(packet for _, packet in expected), PacketSplitter()
    offsets = sorted([0, len(stream), *data.draw(st.lists(st.integers(0, len(stream))))])
    chunks = (stream[start:end] for start, end in pairwise(offsets))
    assert [item for chunk in chunks for item in splitter.split_chunk(chunk)] == expected


def test_malformed_length_is_a_connection_error():
    with pytest.raises(ConnectionError):
        list(PacketSplitter().split_chunk(b"\x30\xff\xff\xff\xff"))


def send_flood(broker, web, packets):
    """Send `packets` at once, wait until each has been read or skipped, and return the number skipped."""
    web.wait_until_ready()
    names = ("mqtt_messages_received_total", "mqtt_messages_skipped_total")
    with open_raw_connection(broker.port) as connection:
        connection.sendall(b"".join(packets))
        wait_until(lambda: sum(map(web.get_metric, names)) == len(packets))
    return web.get_metric("mqtt_messages_skipped_total")


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path, "allow_anonymous true\nmax_queued_messages 0") as broker:
        yield broker


@needs_mosquitto
def test_flood_loses_neither_another_topic_nor_its_own_newest_message(broker, tmp_path, caplog):
    signals = {name: {"topic": name} for name in ("air", "wind")}
    zones = {"house": {"target": "air", "limits": {"low": 5}, "signals": signals}}
    packets = [encode_publish("wind", str(index / FLOOD_SIZE)) for index in range(FLOOD_SIZE + 1)]
    packets.insert(FLOOD_SIZE // 2, encode_publish("air", "4.5"))
    with run_daemon_thread(write_config(tmp_path, broker.port, zones)) as (_, web):
        assert send_flood(broker, web, packets) > 0
        wait_until(lambda: web.get_metric("alert_level", kind="too_cold") == 3)
        wait_until(lambda: web.get_metric("input_value", signal="wind") == 1)
    assert "'wind' come faster than they can be read" in caplog.text


@needs_mosquitto
@pytest.mark.parametrize("interval", [1, 0], ids=["distinct", "repeated"])
def test_only_repeats_are_shed_from_timestamped_history(broker, tmp_path, interval):
    payloads = (
        json.dumps({"time": START + interval * index, "value": 9}) for index in range(FLOOD_SIZE // 4)
    )
    packets = [encode_publish("house/temperature", payload) for payload in payloads]
    config = write_config(tmp_path, broker.port, {"house": build_zone_config(["temperature"])})
    with run_daemon_thread(config) as (_, web):
        assert (send_flood(broker, web, packets) > 0) == (interval == 0)
