"""Several devices on one signal, commands under a wildcard, and low batteries."""

import pytest

from svr_online.alerts.alert import Change
from tests.service.devices import Devices, create_settings
from tests.service.house import START, RunnerHarness, open_stored_harness

CLOCKS = pytest.mark.parametrize("clock", ["arrival", "payload"])
RTL_433 = {"model": "Nexus-TH", "channel": 1}


def create_devices(clock="arrival", **options):
    return Devices(RunnerHarness(create_settings(clock, **options), wall=START))


def publish_frost_and_room(devices, round_count, *, room_count=1, room_offset_seconds=0):
    """Publish a house in frost every five minutes, and a warm room `room_count` times in between."""
    interval_seconds = 300 // (room_count + 1)
    for index in range(round_count):
        devices.publish_live(1.5 - index / 50, "house/a", wait_seconds=interval_seconds)
        for _ in range(room_count):
            devices.publish_live(
                19, "house/b", offset_seconds=room_offset_seconds, wait_seconds=interval_seconds
            )


@CLOCKS
@pytest.mark.parametrize(("room_count", "room_offset_seconds"), [(1, 0), (1, -3600), (1, 86400), (14, 0)])
def test_two_devices_are_named_and_the_frost_alert_is_kept(clock, room_count, room_offset_seconds, caplog):
    devices = create_devices(clock)
    publish_frost_and_room(devices, 24, room_count=room_count, room_offset_seconds=room_offset_seconds)
    assert devices.alerts == {"too_cold", "two_sources"}
    assert (devices.count_events("too_cold"), devices.count_events("two_sources")) == (1, 1)
    assert "'house/a' and 'house/b'" in caplog.text


@pytest.mark.parametrize(
    ("limits", "values", "expected"),
    [({"high": 35}, (30, 19), 30), ({"low": 2, "high": 35}, (36, 19), 36), ({"low": 2}, (19, -127), 19)],
)
def test_value_nearest_to_an_alert_is_selected(limits, values, expected):
    devices = create_devices(limits=limits)
    for topic, value in [*zip(("house/a", "house/b"), values, strict=True)] * 3:
        devices.publish_live(value, topic)
    assert devices.value == expected


def test_devices_on_one_topic_are_distinguished_by_id():
    devices = create_devices()
    for device_id in (5, 9, 5):
        devices.publish_live(10, id=device_id, **RTL_433)
    assert devices.alerts == {"two_sources"}


def test_two_probes_in_one_message_conflict():
    devices = create_devices(field=["DS18B20*", "Temperature"])
    probes = {"DS18B20-1": {"Id": "A", "Temperature": 19}, "DS18B20-2": {"Id": "B", "Temperature": 1}}
    devices.publish(probes | {"at": START}, wait_seconds=4)
    assert devices.alerts == {"too_cold", "two_sources"}


@pytest.mark.parametrize(
    ("topics", "fields"),
    [(("rtl_433/a/events", "rtl_433/b/events"), RTL_433), (("stat/plug/RESULT", "tele/plug/STATE"), {})],
)
def test_one_device_on_two_topics_is_no_conflict(topics, fields):
    devices = create_devices(topic="#")
    for topic in topics * 3:
        devices.publish_live(10, topic, **fields)
    assert (devices.value, devices.count_events("two_sources")) == (10, 0)


@CLOCKS
def test_renamed_device_is_no_conflict(clock):
    devices = create_devices(clock)
    for index in range(60):
        devices.publish_live(10 + index / 10, "house/b" if 10 <= index < 40 else "house/a")
        devices.publish({"t": 10}, "house/removed", retained=True)
    assert (devices.value, devices.count_events("sensor")) == (15.9, 0)


def test_conflict_survives_a_restart_and_ends_when_a_device_is_removed(state_path):
    with open_stored_harness(state_path, create_settings(), wall=START) as harness:
        publish_frost_and_room(Devices(harness), 4)
    with open_stored_harness(
        state_path, create_settings(), wall=harness.now.wall, monotonic=harness.now.monotonic
    ) as harness:
        devices = Devices(harness)
        devices.publish_live(19, "house/b")
        assert (devices.value, devices.alerts) == (1.44, {"too_cold", "two_sources"})
        for index in range(20):
            devices.publish_live(1.4 - index / 100)
        assert (devices.alerts, devices.count_events("two_sources")) == ({"too_cold"}, 0)


@pytest.mark.parametrize(
    ("topic_filter", "topic", "is_read"),
    [
        ("zigbee2mqtt/heater/#", "zigbee2mqtt/heater/set", False),
        ("zigbee2mqtt/#", "zigbee2mqtt/heater/set/state", False),
        ("+/heater/POWER", "cmnd/heater/POWER", False),
        ("shellies/+/relay/#", "shellies/heater/relay/0/command", False),
        ("zigbee2mqtt/+", "zigbee2mqtt/settee", True),
        ("zigbee2mqtt/+/set", "zigbee2mqtt/heater/set", True),
    ],
)
def test_wildcard_does_not_match_a_command(topic_filter, topic, is_read):
    devices = create_devices(topic=topic_filter)
    devices.publish_live(10, topic)
    assert (devices.value == 10) == is_read


@pytest.mark.parametrize(
    ("payload", "is_low"),
    [
        ({"battery": 9}, True),
        ({"battery": 4.5, "t": 10}, True),
        ({"battery_low": True, "battery": 100}, True),
        ({"battery_ok": 0}, True),
        ({"battery": 25, "battery_low": False, "battery_ok": 1}, False),
        ({"battery": 3.05}, False),
        ({"battery": None, "battery_ok": "soon", "battery_low": [1]}, False),
    ],
)
def test_battery_fields_raise_a_quiet_alert(payload, is_low):
    devices = create_devices(inputs={"humidity": {"topic": "house/#", "field": "h"}})
    devices.publish_live(10)
    devices.publish(payload, wait_seconds=4)
    alerts = [(alert.cause, alert.level, alert.signal) for alert in devices.harness.status.alerts]
    assert alerts == [("low_battery", "watch", "temperature")] * is_low


def test_battery_of_another_device_is_ignored():
    devices = create_devices(where={"id": "5"})
    devices.publish_live(10, id=9, battery_ok=0)
    assert not devices.alerts


@pytest.mark.parametrize(
    ("name", "fluctuating_values", "new_value", "recovery_hours"),
    [("battery", (14, 18, 12, 45), 100, 1), ("battery_ok", (0, 1, 1, 1), 1, 25)],
)
def test_fluctuating_battery_is_reported_once_across_restarts(
    state_path, name, fluctuating_values, new_value, recovery_hours
):
    clocks, began_count = {"wall": START}, 0
    for values in (fluctuating_values, fluctuating_values[::-1], [new_value] * recovery_hours):
        with open_stored_harness(state_path, create_settings(), **clocks) as harness:
            devices = Devices(harness)
            for index, value in enumerate(values):
                devices.publish_live(10 + index / 10, wait_seconds=3600, **{name: value})
            began_count += devices.count_events("low_battery")
        clocks = {"wall": harness.now.wall, "monotonic": harness.now.monotonic}
    assert (began_count, devices.count_events("low_battery", Change.ENDED), devices.alerts) == (1, 1, set())
