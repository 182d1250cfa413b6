"""`svr-online replay` on a first-order plant with dead time, whose output is not an air temperature."""

import json
import re
from datetime import UTC

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.errors import UserError
from svr_online.logs import Log, Series
from svr_online.replay.replay_setup import ReplayOptions, build_setup
from svr_online.replay.resampling import resample_series
from tests.cli.commands import run_cli
from tests.support.browser import Chart, launch_chromium, open_page

START, ROW_COUNT, DEAD_TIME_STEPS = 1_767_225_600, 500, 4
GREENHOUSE_TERMS = re.compile(r"°|night|frost|temperature|phone|limit|wake|alert", re.IGNORECASE)


def write_plant_log(directory, offset, gain, step_seconds=1, input_name="valve"):
    """Write a log whose column `level` ranges from `offset` to `offset + gain`, and return its path."""
    random = np.random.default_rng(0)
    valve = np.repeat(random.random(ROW_COUNT), random.integers(5, 25, ROW_COUNT))[:ROW_COUNT]
    response = pd.Series(valve).shift(DEAD_TIME_STEPS).bfill().ewm(alpha=0.25, adjust=False).mean()
    level = offset + gain * (response + random.normal(0, 0.005, ROW_COUNT))
    times = pd.to_datetime(START + step_seconds * np.arange(ROW_COUNT), unit="s", utc=True)
    path = directory / "plant.csv"
    pd.DataFrame({"time": times, "level": level, input_name: valve}).to_csv(path, index=False)
    return path


def replay_plant(path, *arguments):
    return run_cli("replay", path, "--target", "level", "--timezone", "UTC", *arguments)


def create_setup(values, timestamps=None, **options):
    timestamps = START + 60 * (np.arange(len(values)) if timestamps is None else np.array(timestamps))
    log = Log({"level": Series("level", timestamps, np.array(values, float))}, UTC)
    return build_setup(log, UTC, ReplayOptions("level", **options))


@pytest.mark.parametrize(("offset", "gain"), [(0, 0.01), (20_000, 70_000), (40, 60)])
def test_output_of_any_scale_is_forecast_unconverted_at_the_logs_step(tmp_path, offset, gain):
    path, csv_path = write_plant_log(tmp_path, offset, gain), tmp_path / "forecasts.csv"
    options = ("--quantity", "other", "--known-ahead", "valve", "--forecasts", csv_path, "--json")
    summary = json.loads(replay_plant(path, *options))
    assert (summary["quantity"], summary["unit"], summary["samples"]) == ("other", None, ROW_COUNT)
    assert not any(summary[key] for key in ("rejected", "alerts", "nights", "messages"))
    assert summary["refit_fraction"] == summary["refits"] / ROW_COUNT > 0
    score = summary["horizons"][-1]
    assert score["minutes"] == 12 / 60
    assert score["mae"] < 0.2 * score["no_change_mae"]
    measured = pd.read_csv(csv_path).groupby("issued").measured.first().dropna()
    np.testing.assert_allclose(measured, pd.read_csv(path).level[1:], rtol=1e-6)


def test_summary_and_report_use_the_outputs_scale_and_no_greenhouse_terms(tmp_path):
    path, report_path = write_plant_log(tmp_path, 0, 0.01, input_name="heater"), tmp_path / "report.html"
    text = replay_plant(path, "--known-ahead", "heater", "--report", report_path)
    assert re.search(r"12 s +0\.000\d+ +0\.00\d+", text)
    assert not GREENHOUSE_TERMS.search(text)
    with launch_chromium() as browser, open_page(browser, report_path.as_uri()) as page:
        assert "12 s ahead, the forecast was off by 0.000" in page.inner_text("#accuracy")
        assert not GREENHOUSE_TERMS.search(page.inner_text("main"))
        plotted = list(Chart(page).get_values("Measured").values())
    assert plotted == pytest.approx(pd.read_csv(path).level.tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("values", "options", "expected_unit"),
    [
        ([0.001, 0.004, 0.009], {}, None),
        ([20_000, 50_000, 90_000], {}, None),
        ([-500, -300, -200], {}, None),
        ([55, 60, 70], {}, "F"),
        ([55, 60, 70], {"quantity": "other"}, None),
        ([20, 20, 20], {}, "C"),
        ([-127] * 9 + [12, 13, 14], {}, "C"),
        ([0.001, 0.004, 0.009], {"low": 0}, "C"),
        ([0.001, 0.004, 0.009], {"quantity": "air"}, "C"),
    ],
)
def test_quantity_defaults_to_air_unless_the_values_rule_it_out(values, options, expected_unit):
    setup = create_setup(values, **options)
    assert (setup.unit if setup.is_air_temperature else None) == expected_unit


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--low", 0), "--low is for an air temperature"),
        (("--unit", "F"), "--unit is for an air temperature"),
        (("--role", "heater=valve"), "--role is for an air temperature"),
        (("--speed", 10), "--speed plays an air temperature only"),
        (("--step", "5"), "--step: '5' is not a duration"),
        (("--step", "1min"), r"too short to learn from.* in a row are needed\.$"),
    ],
)
def test_invalid_options_raise_user_error(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        replay_plant(write_plant_log(tmp_path, 0, 1), "--quantity", "other", *arguments)


@given(st.sets(st.integers(0, 200), min_size=2), st.sampled_from([1, 2, 5]))
def test_samples_hold_the_last_reading_and_never_a_later_one(minutes, step_minutes):
    minutes = sorted(minutes)
    setup = create_setup(minutes, minutes, quantity="other", step=f"{step_minutes}min")
    samples = list(resample_series(setup.settings, setup.series))
    for sample in samples:
        now = (sample.time - START) // 60
        last_minute = max(minute for minute in minutes if minute <= now)
        assert sample.measured == sample.trusted == (now - last_minute < step_minutes)
        assert sample.target == last_minute or (np.isnan(sample.target) and not sample.measured)
    assert sum(sample.measured for sample in samples) == len({-minute // step_minutes for minute in minutes})


def test_long_gap_yields_one_missing_sample():
    setup = create_setup([1, 2, 3, 4], [0, 1, 2, 10**6], quantity="other")
    targets = [sample.target for sample in resample_series(setup.settings, setup.series)]
    np.testing.assert_array_equal(targets, [1, 2, 3, 3, 3, 3, np.nan, 4])
