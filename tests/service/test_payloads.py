import json
import math
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.config import ZoneSettings, load_config
from svr_online.service.mqtt.payloads import MAX_PAYLOAD_BYTES, PayloadError
from svr_online.service.mqtt.router import Router
from svr_online.service.readings import ClockReading, Reading, SourceFault

AMSTERDAM = ZoneInfo("Europe/Amsterdam")
TIMESTAMP = int(datetime(2026, 5, 6, 17, 45, 49, tzinfo=UTC).timestamp())
NOW = ClockReading(TIMESTAMP + 5, 0)
DEVICES = load_config(Path(__file__).parents[2] / "config/devices.yaml")


def create_router(clock="arrival", **signal):
    zone = {"target": "t", "clock": clock, "signals": {"t": {"topic": "a/b"} | signal}}
    return Router({"house": ZoneSettings.model_validate(zone)}, AMSTERDAM)


def route_payload(router, payload, topic="a/b"):
    payload = json.dumps(payload) if isinstance(payload, dict | list) else payload
    data = payload.encode() if isinstance(payload, str) else payload
    return [
        result.outcome
        for result in router.route(topic, data, NOW, False)
        if not isinstance(result.outcome, SourceFault)
    ]


def read_target(payload, **signal):
    (outcome,) = route_payload(create_router(**signal), payload)
    return outcome.reason if isinstance(outcome, PayloadError) else outcome.value


@pytest.mark.parametrize(
    ("topic", "payload", "signal", "timestamp"),
    [
        ("boiler/sensor/pipe/state", "21.4", "pipe", None),
        ("zigbee2mqtt/house1", {"humidity": 21.4, "last_seen": TIMESTAMP * 1000}, "humidity", TIMESTAMP),
        (
            "zigbee2mqtt/house1",
            {"humidity": 21.4, "last_seen": "2026-05-06T17:45:49.2Z"},
            "humidity",
            TIMESTAMP,
        ),
        ("zigbee2mqtt/house1", {"humidity": 21.4}, "humidity", None),
        (
            "tele/house1/SENSOR",
            {
                "Time": "2026-05-06T19:45:49",
                "DS18B20-1": {"Id": "0316A2794B1C", "Temperature": 21.4},
                "TempUnit": "C",
            },
            "temperature",
            TIMESTAMP,
        ),
        (
            "shelly-bench/events/rpc",
            {"params": {"ts": TIMESTAMP + 0.28, "temperature:0": {"tC": 21.4}}},
            "bench",
            TIMESTAMP,
        ),
        (
            "v3/farm@ttn/devices/soil1/up",
            {
                "received_at": "2026-05-06T17:45:49.123456789Z",
                "uplink_message": {"decoded_payload": {"temperature": 21.4}},
            },
            "soil",
            TIMESTAMP,
        ),
        (
            "application/7/device/a84041000181c061/event/up",
            {"time": "2026-05-06T18:45:49.1+01:00", "object": {"TempC_SHT": 21.4}},
            "far_end",
            TIMESTAMP,
        ),
        (
            "rtl_433/pi/events",
            {
                "time": "2026-05-06 19:45:49",
                "model": "Nexus-TH",
                "id": 5,
                "channel": 2,
                "temperature_C": 21.4,
            },
            "shed",
            TIMESTAMP,
        ),
        ("ecowitt/garden", "PASSKEY=ABC&dateutc=2026-05-06%2017%3A45%3A49&tempf=70.52", "outside", TIMESTAMP),
        ("ecowitt/garden", "PASSKEY=ABC&dateutc=2026-05-06+17:45:49&tempf=70.52", "outside", TIMESTAMP),
    ],
)
def test_example_config_reads_each_device_family(topic, payload, signal, timestamp):
    (reading,) = route_payload(Router(DEVICES.zones, AMSTERDAM), payload, topic)
    assert reading[:3] == (signal, 21.4, timestamp)


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        *((word, 1) for word in ("ON", "true", " on\n", '"ON"', "open")),
        *((word, 0) for word in ("off", "False", "0\0")),
        *((word, "not_a_number") for word in ("nan", "None", "unavailable", "unknown", "", "inf", "1e999")),
        *((text, "unreadable") for text in ("warm", '{"t": 2', b"\xff\xfe")),
        ("-3.5", -3.5),
        ('{"t": 2}', "no_field"),
        pytest.param("1" * (MAX_PAYLOAD_BYTES + 1), "too_large", id="large"),
        pytest.param("[" * 100_000, "too_deep", id="deep"),
    ],
)
def test_bare_payload_gives_a_value_or_a_rejection_reason(payload, expected):
    assert read_target(payload) == expected


@pytest.mark.parametrize("word", ["nan", "NaN", "-nan", "inf", "null", "ovf", ""])
def test_bare_nan_invalidates_only_its_own_field(word):
    payload = f'{{"t": {word}, "a nan": 60, "on": true}}'
    assert [read_target(payload, field=key) for key in ("t", "a nan", "on")] == ["not_a_number", 60, 1]


def test_any_key_can_be_addressed():
    payload = {"PM2.5": 7, "PM2": {"5": 8}, "list": [1, {"x*": 9}], "text": "[" * 99}
    assert [read_target(payload, field=path) for path in ("PM2.5", ["PM2", "5"], ["list", "1", "x*"])] == [
        7,
        8,
        9,
    ]


def test_configured_unit_is_converted_to_celsius():
    assert (read_target("185", unit="°f"), read_target("300", unit="K"), read_target("on", unit="F")) == (
        85,
        26.85,
        1,
    )


@pytest.mark.parametrize(
    ("payload", "signal", "expected"),
    [
        *((text, {}, 4.5) for text in ("4.5 °C", "4.5℃", "4,5", "4,500", "40.1 °F", "4.5;70;0", "+4.5°")),
        ("−4,5 ºC", {"unit": "F"}, -4.5),
        ({"svalue": "4.5;70;0"}, {"field": ["svalue", "1"]}, 70),
        ("850", {"scale": 0.1}, 85),
        ("410", {"scale": 0.1, "unit": "F"}, 5),
        ("on", {"scale": 0.1}, 1),
        *((word, {}, 1) for word in ("heat", "heating", "opening")),
        *((word, {}, 0) for word in ("idle", "cooling", "fan", "closing")),
        *((text, {}, "unreadable") for text in ("60 %", "0x1F", "20;00;Radio Temp;", "12:30", "1_0")),
    ],
)
def test_device_number_formats_and_state_words_are_parsed(payload, signal, expected):
    assert read_target(payload, **signal) == expected


def read_input(payload, **signal):
    zone = {"target": "t", "signals": {"t": {}, "x": {"topic": "a/b"} | signal}}
    (outcome,) = route_payload(Router({"house": ZoneSettings.model_validate(zone)}, AMSTERDAM), payload)
    return outcome.reason if isinstance(outcome, PayloadError) else outcome[1]


def test_identifier_is_not_parsed_as_a_number_with_a_unit():
    assert [read_input(text) for text in ("0316A2794B1C", "0x1F", "7 W/m2")] == [
        "unreadable",
        "unreadable",
        7,
    ]


def test_ambiguous_comma_is_rejected():
    assert [read_input(text) for text in ("1,234", "1,234.5 lx", "1.234")] == ["unreadable", 1234.5, 1.234]


@pytest.mark.parametrize(
    ("payload", "field", "unit", "expected"),
    [
        ({"A": {"Temperature": 50}, "TempUnit": "C"}, ["A", "Temperature"], "F", 50),
        ({"A": {"Temperature1": 50}, "TempUnit": "F"}, ["A", "Temp*"], "C", 10),
        ({"SNS": {"A": {"OBJTMP": [50]}, "TempUnit": "F"}}, ["SNS", "A", "OBJTMP", "0"], None, 10),
        ({"A": {"Humidity": 50}, "TempUnit": "F"}, ["A", "Humidity"], None, 50),
        ({"state": "50", "attributes": {"unit_of_measurement": "°F"}}, "state", None, 10),
        ({"tmp": {"value": 50, "units": "F", "tC": 10}}, ["tmp", "value"], None, 10),
        ({"tmp": {"value": 50, "units": "F", "tC": 10}}, ["tmp", "tC"], None, 10),
        ({"temperature": 10, "temperature_unit": "fahrenheit"}, "temperature", None, 10),
        ({"temperature_F": 50}, "temperature_F", None, 10),
        ({"N": 1, "P": 2, "K": 50}, "K", None, 50),
    ],
)
def test_declared_unit_applies_only_to_temperatures(payload, field, unit, expected):
    assert read_input(payload, field=field, unit=unit) == expected


FORECAST = [
    {"condition": "fog", "datetime": "2026-05-06T17:45:49+00:00", "temperature": 50, "humidity": 90},
    {"condition": "fog", "datetime": "2026-05-06T18:45:49+00:00", "temperature": 41, "humidity": 95},
]
OPEN_METEO = {
    "utc_offset_seconds": -14400,
    "hourly_units": {"time": "iso8601", "temperature_2m": "°F", "cloud_cover": "%"},
    "hourly": {
        "time": ["2026-05-06T13:45:49", "2026-05-06T14:45:49", "2026-05-06T15:45:49"],
        "temperature_2m": [50, 41, None],
        "cloud_cover": [90, 95, None],
    },
}


@pytest.mark.parametrize(
    ("payload", "signal", "expected"),
    [
        (FORECAST, {}, (50, 41)),
        ({"weather.home": {"forecast": FORECAST}}, {"unit": "F"}, (10, 5)),
        ({"temperature_unit": "°F", "forecast": FORECAST}, {"field": "forecast"}, (10, 5)),
        ({"temperature_unit": "°F", "forecast": FORECAST}, {"field": ["forecast", "humidity"]}, (90, 95)),
        (OPEN_METEO, {}, (10, 5)),
        (OPEN_METEO, {"field": "hourly", "unit": "C"}, (10, 5)),
        (OPEN_METEO, {"field": ["hourly", "cloud_cover"]}, (90, 95)),
        ({"time": [TIMESTAMP, TIMESTAMP + 3600], "temperature_2m": [100, 50]}, {"scale": 0.1}, (10, 5)),
    ],
)
def test_home_assistant_and_open_meteo_forecasts_are_parsed_as_plans(payload, signal, expected):
    assert read_input(payload, known_ahead=True, **signal) == [
        (TIMESTAMP, expected[0]),
        (TIMESTAMP + 3600, expected[1]),
    ]


def test_daily_forecast_is_rejected():
    days = [{"datetime": f"2026-05-0{day}T12:00:00Z", "temperature": 15, "templow": -2} for day in (6, 7)]
    assert read_input(days, known_ahead=True) == "unreadable"


def test_renumbered_probe_is_matched_by_id():
    signal = {"field": ["DS18B20*", "Temperature"], "where": {"Id": "B"}}
    first, second = {"Id": "A", "Temperature": 10}, {"Id": "B", "Temperature": 20}
    assert read_target({"DS18B20-1": first, "DS18B20-2": second}, **signal) == 20
    assert read_target({"DS18B20": second}, **signal) == 20
    assert read_target({"DS18B20": first}, **signal) == "other_device"
    assert read_target({"device": {"id": 5}, "t": 1}, field="t", where={"device": {"id": "5"}}) == 1


def test_missing_field_error_lists_keys_without_values():
    (error,) = route_payload(create_router(field="t"), {"PASSKEY": "secret", "probe": {"T": 1}})
    assert '"PASSKEY", ["probe", "T"]' in str(error)
    assert "secret" not in str(error)


def test_local_timestamps_stay_monotonic_across_the_dst_fold():
    router = create_router(field="t", time_field="at")
    times = ["01:40", "02:00", "02:20", "02:40", "02:00", "02:20", "02:40", "03:00"]
    timestamps = [route_payload(router, {"t": 1, "at": f"2026-10-25T{time}"})[0].timestamp for time in times]
    assert timestamps == list(range(timestamps[0], timestamps[0] + 8 * 1200, 1200))


def test_only_the_payload_clock_requires_a_timestamp():
    payload = {"t": 1, "at": "1970-01-01T00:00:09"}
    assert read_target(payload, field="t", time_field="at") == 1
    assert read_target(payload, field="t", time_field="at", clock="payload") == "no_time"
    assert read_target(payload, field="t", time_field="at", clock="payload", timezone="UTC") == 1


def test_plan_skips_null_values_and_requires_timestamps():
    router, topic = Router(DEVICES.zones, AMSTERDAM), "climate/house1/schedule"
    (plan,) = route_payload(
        router, [{"time": "2026-05-06T19:45:49", "value": 16}, {"time": 9, "value": None}], topic
    )
    assert plan.points == [(TIMESTAMP, 16)]
    assert route_payload(router, [16, 18], topic)[0].reason == "unreadable"


def test_wildcard_excludes_the_services_own_topics():
    assert len(route_payload(create_router(topic="#"), "1", "any/thing")) == 1
    assert route_payload(create_router(topic="#"), "1", "svr-online/house/forecast") == []


KEYS = st.sampled_from(
    ["time", "value", "humidity", "last_seen", "params", "ts", "Time", "DS18B20", "Id", "hourly"]
)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.datetimes().map(str),
    lambda child_strategy: st.lists(child_strategy, max_size=3) | st.dictionaries(KEYS, child_strategy),
    max_leaves=8,
)


@settings(max_examples=200)
@given(st.binary() | st.text('{}[]":,\\=&%nai1.e- ').map(str.encode) | DOCUMENTS.map(json.dumps))
def test_arbitrary_bytes_give_a_finite_reading_or_a_payload_error(payload):
    router = Router(DEVICES.zones, AMSTERDAM)
    for topic in router.readers:
        (outcome,) = route_payload(router, payload, topic.replace("+", "x"))
        assert not isinstance(outcome, Reading) or math.isfinite(outcome.value)
