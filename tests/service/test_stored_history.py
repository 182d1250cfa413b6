"""The API's history of forecasts and alerts, including after a restart."""

import pytest

from svr_online.service.web.history_json import serialise_history
from tests.service.house import START, build_zone_settings, open_stored_harness

SETTINGS = build_zone_settings(["temperature"], limits={"low": 8})
HOUR = 3600
# Four hours each: mild, below the limit, mild.
VALUES = [level + index % 5 / 10 for level in (9, 7, 9) for index in range(48)]
ROWS = [("temperature", START + 300 * index, value) for index, value in enumerate(VALUES)]


def load_history(harness, hours=24, offset_hours=0):
    return serialise_history(harness.runner.journal.store, harness.status, hours * HOUR, offset_hours * HOUR)


@pytest.mark.parametrize("clean_stop", [True, False])
def test_restart_preserves_past_forecasts_and_alerts(state_path, clean_stop):
    with open_stored_harness(state_path, SETTINGS, clean_stop=clean_stop) as harness:
        harness.send_readings(ROWS, batch_size=20)
        original_history = load_history(harness)
    with open_stored_harness(state_path, SETTINGS) as harness:
        assert load_history(harness) == original_history
    assert original_history["measured"] == VALUES
    assert sum(value is not None for value in original_history["earlier"][-1]["forecast"]) > 48
    (crossing_episode,) = (
        episode
        for episode in original_history["alerts"]
        if episode["kind"] == "too_cold" and episode["crossings"]
    )
    assert (crossing_episode["reached"], crossing_episode["text"]) == (
        original_history["times"][48],
        "Too cold: it is 7 °C, and the limit is 8 °C.",
    )
    assert set(original_history["levels"][48:96]) == {"critical"}
    assert "critical" not in original_history["levels"][:48] + original_history["levels"][102:]


def test_window_includes_alert_that_spans_it(state_path):
    with open_stored_harness(state_path, SETTINGS) as harness:
        harness.send_readings(ROWS, batch_size=20)
        full_history, window_history = load_history(harness), load_history(harness, hours=1, offset_hours=5)
    assert window_history["times"] == full_history["times"][-73:-60]
    assert window_history["levels"] == ["critical"] * 13
    assert [episode for episode in full_history["alerts"] if episode["crossings"]] == window_history["alerts"]


def test_backward_clock_jump_overwrites_earlier_readings(state_path):
    repeated_rows = [(name, timestamp, value + 1) for name, timestamp, value in ROWS[10:20]]
    with open_stored_harness(state_path, SETTINGS) as harness:
        harness.send_readings(ROWS[:40])
        harness.send_in_real_time(repeated_rows)
        assert load_history(harness)["measured"] == VALUES[:10] + [value for _, _, value in repeated_rows]
