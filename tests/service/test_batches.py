"""Batched, duplicated and delayed readings, under both clocks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.alerts.alert import Change
from svr_online.service.mqtt.signal_reader import MAX_BATCH_SIZE
from tests.service.devices import Devices, create_point, create_settings
from tests.service.house import START, YEAR, RunnerHarness, open_stored_harness

CLOCKS = pytest.mark.parametrize("clock", ["arrival", "payload"])
BATCH_FIELDS = {"field": ["*", "t"], "time_field": ["*", "at"]}
FALLING_POINTS = [create_point(index, value) for index, value in enumerate([4.0, 2.5, 1.0, -0.5])]


def create_devices(clock, wall=START, **signal):
    return Devices(RunnerHarness(create_settings(clock, **signal), wall=wall))


@CLOCKS
@pytest.mark.parametrize(
    ("payload", "field", "time_field"),
    [
        (FALLING_POINTS, ["*", "t"], ["*", "at"]),
        ({"log": FALLING_POINTS[::-1], "at": START}, ["log", "*", "t"], "at"),
        ({key: [point[key] for point in FALLING_POINTS] for key in ("t", "at")}, ["t", "*"], ["at", "*"]),
        ({f"r{index}": FALLING_POINTS[index] for index in (2, 3, 0, 1)}, ["r*", "t"], ["r*", "at"]),
        ([*FALLING_POINTS, {"t": "nan", "at": START + 950}, {"t": 9}], ["*", "t"], ["*", "at"]),
    ],
)
def test_newest_reading_of_a_batch_raises_the_alert(clock, payload, field, time_field):
    devices = create_devices(clock, field=field, time_field=time_field)
    devices.publish(payload, wait_seconds=4)
    assert (devices.value, devices.alerts) == (-0.5, {"too_cold"})


def test_batch_size_is_limited():
    devices = create_devices("arrival", **BATCH_FIELDS)
    points = [create_point(index, 10 + index / 1000, 1) for index in range(MAX_BATCH_SIZE + 1)]
    devices.publish(points[:-1], wait_seconds=4)
    devices.publish(points, wait_seconds=4)
    assert (devices.value, devices.errors) == (points[-2]["t"], ["too_large"])


def test_each_reading_is_converted_by_its_own_unit():
    devices = create_devices("payload", unit="F", **BATCH_FIELDS)
    units_and_values = [("°F", 50), ("°C", 9), ("K", 281.15)]
    points = [
        create_point(index, value) | {"unit": unit} for index, (unit, value) in enumerate(units_and_values)
    ]
    devices.publish(points, wait_seconds=4)
    assert [event.sample.target for event in devices.harness.events] == [10, 9, 8]


def test_excursion_that_ended_within_a_batch_raises_no_alert_on_arrival():
    devices = create_devices("arrival", **BATCH_FIELDS)
    devices.publish([create_point(index, value) for index, value in enumerate([3, 1, 4])], wait_seconds=4)
    assert (devices.value, devices.count_events("too_cold")) == (4, 0)


@pytest.mark.parametrize("batch_size", [2, 12])
def test_regular_batches_are_learned_without_a_clock_jump(batch_size):
    devices = create_devices("payload", wall=START + 300 * (batch_size - 1), **BATCH_FIELDS)
    points = [create_point(index, 15 + index % 7 / 10) for index in range(48)]
    for start in range(0, len(points), batch_size):
        devices.publish(points[start : start + batch_size])
        for _ in range(batch_size):
            devices.harness.advance_clocks(302)
    samples = [event.sample for event in devices.harness.events if hasattr(event, "sample")]
    assert [sample.target for sample in samples if sample.measured] == [point["t"] for point in points]
    assert (devices.harness.status.clock_jump_count, devices.count_events("sensor")) == (0, 0)


def test_punctual_reading_after_delayed_ones_is_not_replaced_by_an_older_one():
    devices = create_devices("payload", wall=START + YEAR, **BATCH_FIELDS)
    points = [create_point(index, 10 + index / 10) for index in range(9)]
    devices.publish(points[:3], wait_seconds=800)
    for index, wait_seconds in ((3, 800), (4, 200), (8, 10), (5, 4)):
        devices.publish([points[index]], wait_seconds=wait_seconds)
    assert devices.value == points[8]["t"]


def test_punctual_batch_after_a_delayed_one_is_accepted_whole():
    devices = create_devices("payload", wall=START + YEAR, **BATCH_FIELDS)
    points = [create_point(index, 4 - index / 2, 900) for index in range(6)]
    devices.publish(points[:3], wait_seconds=900)
    devices.publish(points[3:], wait_seconds=4)
    assert (devices.value, devices.alerts) == (1.5, {"too_cold"})


@CLOCKS
@pytest.mark.parametrize(("newest_value", "backlog_value"), [(1.0, 5.0), (5.0, 1.0)])
@pytest.mark.parametrize("age_seconds", [3600, 86400])
def test_backlog_neither_raises_nor_ends_an_alert(clock, newest_value, backlog_value, age_seconds):
    devices = create_devices(clock)
    for index in range(8):
        devices.publish_live(newest_value + index / 100)
        for offset in range(3):
            timestamp = START - age_seconds + 60 * (3 * index + offset)
            devices.publish({"t": backlog_value, "at": timestamp}, wait_seconds=2)
        assert devices.value == newest_value + index / 100
    assert ("too_cold" in devices.alerts) == (newest_value < 2)
    assert (devices.count_events("too_cold", Change.ENDED), devices.harness.status.clock_jump_count) == (0, 0)


@CLOCKS
def test_older_reading_is_rejected_after_a_restart(state_path, clock):
    with open_stored_harness(state_path, create_settings(clock), wall=START) as harness:
        Devices(harness).publish_live(5.0, wait_seconds=4)
    with open_stored_harness(
        state_path, create_settings(clock), wall=harness.now.wall, monotonic=harness.now.monotonic
    ) as harness:
        devices = Devices(harness)
        devices.publish_live(1.0, offset_seconds=-600, wait_seconds=4)
        assert (devices.value, devices.alerts) == (5.0, set())


@CLOCKS
@pytest.mark.parametrize("delay_seconds", [30, 500, 1500])
def test_delayed_newest_reading_raises_its_alert(clock, delay_seconds):
    devices = create_devices(clock)
    for value in (3.0, 2.9, 2.8):
        devices.publish_live(value)
    devices.harness.advance_clocks(delay_seconds)
    devices.publish_live(1.5, offset_seconds=-delay_seconds, wait_seconds=4)
    assert (devices.value, devices.alerts) == (1.5, {"too_cold"})


@CLOCKS
def test_first_reading_raises_its_alert_whatever_its_timestamp(clock):
    devices = create_devices(clock, wall=START + YEAR)
    devices.publish(create_point(0, 1.5), wait_seconds=4)
    assert devices.alerts == {"too_cold"}


@CLOCKS
@pytest.mark.parametrize(
    ("offset_seconds", "message_count"), [(-3600, 3), (-86400, 3), (1000 - START, 3), (-7350, 12), (YEAR, 1)]
)
def test_device_clock_that_is_set_does_not_hide_a_frost(clock, offset_seconds, message_count):
    devices = create_devices(clock)
    for index in range(30):
        devices.publish_live(3 + index / 100)
    for index in range(message_count):
        devices.publish_live(1.5 - index / 100, offset_seconds=offset_seconds)
    assert "too_cold" in devices.alerts


@CLOCKS
def test_one_future_timestamp_does_not_block_later_readings(clock):
    devices = create_devices(clock)
    devices.publish_live(3.0)
    devices.publish_live(3.1, offset_seconds=86400)
    devices.publish_live(1.5, wait_seconds=4)
    assert (devices.value, devices.alerts) == (1.5, {"too_cold"})


@st.composite
def draw_streams(draw):
    """Return a series of points, and its messages after duplication, delay and batching."""
    changes = draw(st.lists(st.integers(-10, 10), min_size=3, max_size=24))
    interval_seconds = draw(st.sampled_from([60, 130, 300]))
    points = [
        create_point(index, round(2.55 + sum(changes[: index + 1]) / 10, 2), interval_seconds)
        for index in range(len(changes))
    ]
    indices = [*range(len(points)), *draw(st.lists(st.integers(0, len(points) - 1), max_size=10))]
    max_delay = draw(st.sampled_from([0, 3, 30]))
    arrivals = sorted((index + draw(st.integers(0, max_delay)), index) for index in indices)
    messages = []
    for _, index in arrivals:
        if not messages or draw(st.booleans()):
            messages.append([])
        messages[-1].insert(draw(st.integers(0, len(messages[-1]))), points[index])
    return points, messages


@CLOCKS
@settings(max_examples=60, deadline=None, derandomize=True)
@given(draw_streams(), st.sampled_from([START, START + YEAR]))
def test_duplicates_batches_and_delays_keep_the_newest_value_and_the_clock(clock, stream, wall):
    points, messages = stream
    ordered, disordered = (create_devices(clock, wall, max_jump=50, **BATCH_FIELDS) for _ in range(2))
    for devices, payloads in ((ordered, [[point] for point in points]), (disordered, messages)):
        for payload in payloads:
            devices.publish(payload)
        devices.harness.advance_clocks(4)
    assert disordered.value == ordered.value == points[-1]["t"]
    assert disordered.harness.status.time == ordered.harness.status.time
    assert disordered.harness.status.clock_jump_count == 0
    assert "too_cold" in disordered.alerts or points[-1]["t"] > 2
