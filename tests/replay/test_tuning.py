from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from svr_online.cli import app
from svr_online.errors import UserError
from svr_online.forecast.settings import ModelSettings
from svr_online.logs import Log
from svr_online.replay.replay_setup import ReplayOptions, build_setup
from svr_online.replay.tuning import tune_model
from tests.support.zones import START, simulate_series, write_csv


@pytest.fixture(scope="module")
def log():
    return simulate_series(days=8, interval=3600, start=START.replace(month=5))


def run_tuning(log):
    return tune_model(
        build_setup(Log(log, UTC), UTC, ReplayOptions("temperature")),
        job_count=1,
        report_progress=lambda fraction: None,
    )


def test_poor_settings_yield_a_different_model_section(log, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        "zones: {a: {target: temperature, step: 1h, "
        "model: {C: 0.002, prior: false}, signals: {temperature: {}}}}"
    )
    arguments = ["tune", str(write_csv(tmp_path / "log.csv", log)), "--config", str(config), "--jobs", "2"]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert ModelSettings(**yaml.safe_load(output)["model"]) != ModelSettings(C=0.002, prior=False)
    assert "with your settings" in output


def test_search_is_independent_of_holdout_period(log):
    first = run_tuning(log)
    noise = np.random.default_rng(0).normal(0, 1, len(log["temperature"].values))
    perturbed = log["temperature"].values + noise * (log["temperature"].stamps >= first.holdout_start)
    second = run_tuning(log | {"temperature": replace(log["temperature"], values=perturbed)})
    assert second.model == first.model
    assert second.baseline_error > 1.2 * first.baseline_error


def test_short_log_raises_user_error():
    with pytest.raises(UserError, match="at least 4 days"):
        run_tuning(simulate_series(days=2))
