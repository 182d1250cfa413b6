import json

import pytest

from svr_online.service.mqtt.payloads import decode_payload
from svr_online.service.mqtt.sensors import find_sensors
from tests.service.test_payloads import read_input


def find_classified_sensors(topic, payload, kinds=("temperature", "switch")):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return [
        sensor for sensor in find_sensors(topic, decode_payload(text.encode()), None) if sensor.kind in kinds
    ]


@pytest.mark.parametrize(
    ("topic", "payload", "kind", "value"),
    [
        (
            "zigbee2mqtt/a",
            {"temperature": 10, "device_temperature": 30, "battery_low": False},
            "temperature",
            10,
        ),
        ("zigbee2mqtt/a", {"local_temperature": 10, "current_heating_setpoint": 16}, "temperature", 10),
        ("shellies/ht/sensor/temperature", "10", "temperature", 10),
        ("plus/status/temperature:0", {"id": 0, "tC": 10, "tF": 50}, "temperature", 10),
        ("ecowitt/a", "PASSKEY=ABC&tempinf=50&humidityin=60", "temperature", 10),
        ("rtl_433/pi/events", {"model": "Acurite", "channel": "A", "temperature_F": 50}, "temperature", 10),
        ("stat/heater/POWER", "ON", "switch", 1),
        ("plus/status/switch:0", {"id": 0, "output": True, "apower": 0}, "switch", 1),
        ("house/relay", "1", "switch", 1),
        ("esp/climate/house/action/state", "heating", "switch", 1),
        ("ha/climate/house/hvac_action", '"idle"', "switch", 0),
        ("zigbee2mqtt/a", {"system_mode": "off", "running_state": "heat"}, "switch", 1),
    ],
)
def test_discovered_sensor_has_settings_that_read_its_value(topic, payload, kind, value):
    (sensor,) = find_classified_sensors(topic, payload)
    assert (sensor.kind, sensor.value) == (kind, value)
    assert read_input(payload, **sensor.settings | {"topic": "a/b"}) == value


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("ha/climate/heater/state", "heat"),
        ("ha/climate/heater/state", "off"),
        ("ha/climate/heater/temperature", "16"),
        ("esp/climate/heater/mode/state", "heat"),
        ("esp/climate/heater/target_temperature/state", "16"),
        ("cmnd/heater/POWER", "ON"),
        ("zigbee2mqtt/heater/set", {"state": "ON"}),
        ("shellies/heater/online", "true"),
        ("house/temperature", "nan"),
        ("house/\x1b[2J/temperature", "5"),
    ],
)
def test_modes_set_points_and_commands_are_not_discovered(topic, payload):
    assert find_classified_sensors(topic, payload) == []


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("zigbee2mqtt/a", {"humidity": 60, "humidity_calibration": 1, "absolute_humidity": 9}),
        ("tele/a/SENSOR", {"AM2301": {"Temperature": 10, "Humidity": 60, "DewPoint": 3}}),
        ("plus/events/rpc", {"params": {"humidity:0": {"id": 0, "rh": 60}}}),
        ("esp/sensor/house_humidity/state", "60"),
        ("temp-probe/humidity", "60 %"),
    ],
)
def test_relative_humidity_is_discovered(topic, payload):
    assert [sensor.value for sensor in find_classified_sensors(topic, payload, ["humidity"])] == [60]
