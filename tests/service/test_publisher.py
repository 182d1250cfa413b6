import json
from contextlib import closing
from datetime import UTC
from types import SimpleNamespace

from svr_online.alerts.alert import Kind
from svr_online.service import runner
from svr_online.service.mqtt.publisher import Publisher
from svr_online.service.readings import ClockReading
from svr_online.service.state.store import Store
from tests.service.house import START, YEAR, build_zone_settings, open_stored_harness, simulate_readings

TRAINING_ROWS = simulate_readings(4 * 288)


def collect_messages_after_restart(state, settings, now):
    messages = []
    publisher = Publisher(SimpleNamespace(publish=messages.append))
    with closing(Store(state)) as store:
        restarted_runner = runner.ZoneRunner("house", settings, UTC, store, YEAR)
        while restarted_runner.is_recovering:
            publisher(restarted_runner.process_batch([], now))
        publisher(restarted_runner.process_batch([], now))
    return lambda topic_suffix: [
        json.loads(message.payload) for message in messages if message.topic.endswith(topic_suffix)
    ]


def test_learned_alert_stays_published_during_recovery(state_path, monkeypatch):
    _, last_timestamp, temperature = TRAINING_ROWS[-3]
    with open_stored_harness(state_path, clean_stop=False) as harness:
        harness.send_readings(TRAINING_ROWS, batch_size=3 * 280)
        harness.send_readings(
            [
                ("temperature", last_timestamp + 300 * index, temperature - 0.9 * index)
                for index in range(1, 13)
            ]
        )
        harness.advance_clocks(4)
        assert Kind.COLDER_THAN_EXPECTED in [alert.kind for alert in harness.status.alerts]
    monkeypatch.setattr(runner, "RECOVERY_SLICE_SECONDS", 0)
    (alerts,) = collect_messages_after_restart(state_path, build_zone_settings(), harness.now)("/alerts")
    assert [alert["kind"] for alert in alerts] == [alert.kind for alert in harness.status.alerts]


def test_stale_forecast_is_withdrawn_after_a_reboot(state_path):
    settings = build_zone_settings(clock="arrival")
    with open_stored_harness(state_path, settings, wall=START) as harness:
        harness.send_in_real_time(TRAINING_ROWS[:30])
        assert harness.status.forecast
    forecasts = collect_messages_after_restart(
        state_path, settings, ClockReading(harness.now.wall + 7200, 5)
    )("/forecast")
    assert [forecast["points"] for forecast in forecasts] == [[]]
