"""What a replay counts, sets aside and lists, on logs that begin, end or dip awkwardly."""

import json
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from typer.testing import CliRunner

from svr_online.cli import app
from tests.support.zones import DAY, T0

HOUR = 3600


def replay_readings(directory, values, *options, start=T0, interval=900, **columns):
    """Return the JSON summary and the report's text. A NaN is an empty cell."""
    times = (
        datetime.fromtimestamp(start + interval * index, UTC).isoformat() for index in range(len(values))
    )
    rows = [("time", "air", *columns), *zip(times, np.round(values, 2), *columns.values(), strict=True)]
    path, report_path = directory / "log.csv", directory / "report.html"
    path.write_text("\n".join(",".join(map(str, row)) for row in rows).replace("nan", ""))
    arguments = ["replay", path, "--target", "air", "--timezone", "UTC", "--json", "--report", report_path]
    result = CliRunner().invoke(app, [*map(str, (*arguments, *options))], catch_exceptions=False)
    html = re.search("<main>.*</main>", report_path.read_text("utf-8"), re.DOTALL)[0]
    return json.loads(result.stdout), " ".join(re.sub("<.*?>", " ", html).split())


def compute_cycle(hours, interval=900, start_hour=0):
    """Return a daily cycle from 4 °C at 03:00 to 14 °C."""
    times = start_hour + np.arange(0, hours, interval / HOUR)
    return 9 - 5 * np.cos(2 * np.pi * (times - 3) / 24)


def get_timeline(incident):
    return [(item["event"], item["time"][11:16], item["temperature"]) for item in incident["timeline"]]


def test_33_hours_past_the_limit_are_two_nights_and_no_miss(tmp_path):
    summary, text = replay_readings(
        tmp_path, compute_cycle(33, start_hour=12), "--low", 20, start=T0 + 12 * HOUR
    )
    low = summary["limits"]["low"]
    assert (len(low["reached"]), low["judged"], low["days"]) == (1, 0, 2)
    assert [(incident["outcome"], get_timeline(incident)[-1]) for incident in low["incidents"]] == [
        ("set_aside", ("lowest", "03:00", 4))
    ]
    assert "as the log began" in low["incidents"][0]["note"]
    assert summary["alerts"][0]["timeline"] == low["incidents"][0]["timeline"]
    assert "°C was guessed" in text


def test_crossing_after_a_long_gap_is_set_aside_and_has_no_notice(tmp_path):
    values = compute_cycle(36 * 24)
    values[(2 * 24 + 1) * 4 : (35 * 24 + 3) * 4] = np.nan  # from just before one crossing into another
    summary, _ = replay_readings(tmp_path, values, "--low", 4.2, "--unit", "C")
    incident = next(item for item in reversed(summary["limits"]["low"]["incidents"]) if item["reached"])
    assert (incident["outcome"], incident["notice_minutes"]) == ("set_aside", None)
    assert get_timeline(incident)[0] == ("reached", "03:00", 4)
    assert "after a gap of 33 days" in incident["note"]


@pytest.mark.parametrize(("dead_value", "has_input"), [(-127, False), (np.nan, False), (np.nan, True)])
def test_sensor_that_is_dead_at_the_end_is_a_gap(tmp_path, dead_value, has_input):
    values = compute_cycle(5 * 24)
    values[2 * 96 :] = dead_value
    columns = {"outside": np.round(compute_cycle(5 * 24) - 3, 2)} if has_input else {}
    _, text = replay_readings(tmp_path, values, "--unit", "C", **columns)
    assert "missing for 3 days out of 5 days, in 1 gap. The last usable reading was on 11 Jan 2026." in text
    assert "No limits were set" in text
    assert "guessed" not in text


def test_dip_between_steps_is_the_extreme_of_the_incident_the_alert_and_the_night(tmp_path):
    values, index = compute_cycle(36, interval=60), (DAY + 3 * HOUR) // 60 + 1
    values[index : index + 3] = 1.9, 0.4, 1.5
    summary, _ = replay_readings(tmp_path, values, "--low", 2, "--step", "15min", interval=60)
    (incident,) = (item for item in summary["limits"]["low"]["incidents"] if item["reached"])
    assert get_timeline(incident)[-3:] == [
        ("reached", "03:01", 1.9),
        ("lowest", "03:02", 0.4),
        ("cleared", "03:04", 4),
    ]
    assert ("lowest", "03:02", 0.4) in get_timeline(
        next(alert for alert in summary["alerts"] if alert["reached"])
    )
    assert summary["nights"][0]["measured"] == 0.4


def test_sudden_dip_counts_once_the_next_reading_confirms_it_and_a_spike_does_not(tmp_path):
    values = compute_cycle(60)
    values[24 * 4 + 60] = -15  # at 15:00 on the second day
    values[48 * 4 + 44 : 48 * 4 + 47] = -12, -11, -10.5  # from 11:00 on the third
    summary, _ = replay_readings(tmp_path, values, "--low", 2)
    (incident,) = (item for item in summary["limits"]["low"]["incidents"] if item["reached"])
    assert summary["rejected"]["air"]["jump"] >= 2
    assert incident["outcome"] == "missed"
    assert {("reached", "11:00", -12), ("lowest", "11:00", -12)} <= set(get_timeline(incident))


def test_thermometer_that_switches_to_fahrenheit_is_counted_in_celsius(tmp_path):
    values = compute_cycle(5 * 24) + 10
    values[2 * 96 :] = 1.8 * values[2 * 96 :] + 32
    summary, _ = replay_readings(tmp_path, values, "--high", 35, "--unit", "C")
    assert summary["days"][-1]["measured"] == pytest.approx(24, abs=0.01)
    assert not any(time >= "2026-01-14" for time in summary["limits"]["high"]["reached"])


def test_frozen_sensor_is_a_gap(tmp_path):
    values = compute_cycle(6 * 24)
    values[2 * 96 :] = values[2 * 96]
    _, text = replay_readings(tmp_path, values, "--unit", "C")
    assert "in 1 gap. The last usable reading was on 12 Jan 2026." in text


def test_incident_names_the_thermometer_and_begins_after_the_delay(tmp_path):
    values = compute_cycle(36)
    options = ("--low", 2, "--delay", "30min", "--role", "thermometer=corner")
    summary, _ = replay_readings(tmp_path, values, *options, corner=np.round(values - 2.5, 2))
    incident = [item for item in summary["limits"]["low"]["incidents"] if item["reached"]][-1]
    milestones = {item["event"]: (item["time"][11:16], item["thermometer"]) for item in incident["timeline"]}
    # The corner is at or below 2 °C from 01:30 to 04:30.
    assert [milestones[event] for event in ("reached", "lowest", "cleared")] == [
        (time, "corner") for time in ("02:00", "03:00", "04:45")
    ]
