import csv
import json
from datetime import UTC, datetime

import numpy as np
import pytest

from svr_online.errors import UserError
from svr_online.logs import Log
from svr_online.replay.engine import run_replay
from svr_online.replay.replay_setup import ReplayOptions, build_setup
from tests.cli.commands import run_cli
from tests.support.zones import T0, build_series, run_zone, write_csv

STEP = 1800
HOURS = np.arange(4 * 48) * STEP / 3600
DAYLIGHT = np.sin(np.pi * (HOURS % 24 - 6) / 12).clip(0)
TEMPERATURE = 12 + 10 * DAYLIGHT + np.random.default_rng(0).normal(0, 0.2, len(HOURS))
HUMIDITY = (96 - 40 * DAYLIGHT + np.random.default_rng(1).normal(0, 1, len(HOURS))).round(1)


def build_log(humidity=HUMIDITY, name="humidity"):
    return {
        "temperature": build_series("temperature", TEMPERATURE, STEP),
        name: build_series(name, humidity, STEP),
    }


def replay_log(tmp_path, log, *options):
    path = write_csv(tmp_path / "log.csv", log)
    return run_cli("replay", path, "--target", "temperature", "--unit", "C", "--timezone", "UTC", *options)


def test_replay_scores_the_humidity_and_advises_once_on_a_run_of_humid_nights(tmp_path):
    path = tmp_path / "forecasts.csv"
    summary = json.loads(replay_log(tmp_path, build_log(), "--json", "--forecasts", path))
    *_, night, unfinished_night = summary["nights"]
    expected_hours = (HUMIDITY[(HOURS > 66) & (HOURS <= 80)] >= 90).sum() / 2
    assert (night["measured_humid_hours"], unfinished_night["measured_humid_hours"]) == (expected_hours, None)
    assert night["humid_hours"] == pytest.approx(expected_hours, abs=2.5)
    score = summary["humidity"]["horizons"][-1]
    assert score["mae"] < score["no_change_mae"]
    ((kind, level, text),) = [
        (message["kind"], message["level"], message["text"]) for message in summary["messages"]
    ]
    assert (kind, level, summary["wake_ups"]) == ("too_humid", "watch", 0)
    assert "Too humid tonight: expect about" in text

    row = list(csv.DictReader(path.read_text().splitlines()))[-49]
    valid_time = datetime.fromisoformat(row["issued"]).timestamp() + 60 * int(row["minutes"])
    assert float(row["humidity_measured"]) == HUMIDITY[int(valid_time - T0) // STEP]
    assert 0 < float(row["humidity_lower"]) < float(row["humidity"]) < float(row["humidity_upper"]) <= 100


def test_limit_option_changes_the_hours_and_the_text_reports_them(tmp_path):
    text = " ".join(
        replay_log(tmp_path, build_log(name="rh"), "--role", "humidity=rh", "--humidity-limit", 100).split()
    )
    assert "1 h ahead, the humidity was off by" in text
    assert "the forecast time at 100% or more" in text
    assert "too humid" not in text
    with pytest.raises(UserError, match="a humidity limit needs a signal"):
        replay_log(tmp_path, build_log(name="rh"), "--humidity-limit", 85)


@pytest.mark.parametrize("scale", [0.01, 10])
def test_signal_in_another_unit_is_only_an_input(scale):
    _, steps, events = run_zone(build_log(scale * HUMIDITY), step="30min")
    _, expected_steps, _ = run_zone(build_log(scale * HUMIDITY, name="plain"), step="30min")
    assert not events
    assert not any(step.humidity_distribution for step in steps)
    assert steps[-1].forecast.values.tolist() == expected_steps[-1].forecast.values.tolist()


def test_dead_hygrometer_ends_the_alert_without_an_all_clear():
    log = Log(build_log(np.where(HOURS < 70, HUMIDITY, np.nan)), UTC)
    result = run_replay(build_setup(log, UTC, ReplayOptions("temperature")))
    assert [(episode.kind, bool(episode.end_timestamp)) for episode in result.episodes] == [
        ("too_humid", True),
        ("sensor", False),
    ]
    assert [(message.kind, message.level) for message in result.messages] == [
        ("too_humid", "watch"),
        ("sensor", "watch"),
    ]
