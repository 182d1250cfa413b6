"""The forecast's accuracy on simulated houses, at any temperature and any step."""

from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest

from svr_online.logs import Log
from svr_online.replay.engine import run_replay
from svr_online.replay.replay_setup import ReplayOptions, build_setup
from tests.support.zones import START, build_series, compute_step_mae, run_zone, simulate_series

SPRING = START.replace(month=4)


@pytest.fixture(scope="module")
def log():
    return simulate_series(days=8, start=SPRING, seed=2)


@pytest.fixture(scope="module")
def baseline_steps(log):
    return run_zone(log)[1]


def compute_scores(log, **options):
    return run_replay(build_setup(Log(log, UTC), UTC, ReplayOptions("temperature", **options))).horizons


def test_every_horizon_beats_no_change_with_a_band_that_covers(log):
    for score in compute_scores(log):
        assert score.mae < 0.8 * score.no_change_mae
        assert 0.86 < score.coverage < 0.94


@pytest.mark.parametrize(("step", "horizon", "minutes"), [("15min", "24h", 900), ("1h", "6h", 360)])
def test_far_and_interpolated_horizons_beat_no_change(log, step, horizon, minutes):
    score = next(
        score for score in compute_scores(log, step=step, horizon=horizon) if score.minutes == minutes
    )
    assert score.mae < 0.7 * score.no_change_mae


def test_the_band_is_narrower_on_calm_nights_than_on_bright_days():
    sun = np.maximum(-np.cos(np.arange(288 * 6) * 2 * np.pi / 288), 0)
    clouds = np.random.default_rng(0).normal(0, 0.1 + sun)
    _, steps, _ = run_zone({"temperature": build_series("temperature", 16 + 8 * sun + clouds)})
    widths = np.array([step.forecast.upper[-1] - step.forecast.lower[-1] for step in steps[576:]]).reshape(
        4, 24, 12
    )
    assert widths[:, 0:3].mean() < 0.3 * widths[:, 10:14].mean()


def rescale_target(log, scale, offset):
    return log | {
        "temperature": replace(log["temperature"], values=log["temperature"].values * scale + offset)
    }


def test_error_is_nearly_proportional_to_the_scale_of_the_target(log, baseline_steps):
    assert compute_step_mae(run_zone(rescale_target(log, 1.8, 32))[1]) / 1.8 == pytest.approx(
        compute_step_mae(baseline_steps), rel=0.03
    )


def test_loop_without_the_prior_is_invariant_to_offset_and_scale(log):
    """The prior is not, because the temperature indicates the kind of house."""
    baseline, scaled = (
        compute_step_mae(run_zone(variant, model={"prior": False})[1])
        for variant in (log, rescale_target(log, 1e-3, -45))
    )
    assert scaled / 1e-3 == pytest.approx(baseline, rel=0.02)


def test_irrelevant_inputs_add_little_error(log, baseline_steps):
    random, start = np.random.default_rng(0), int(SPRING.timestamp())
    noise = {
        f"noise {n}": build_series("noise", random.normal(size=len(baseline_steps)), start=start)
        for n in range(10)
    }
    assert compute_step_mae(run_zone(log | noise)[1]) < 1.03 * compute_step_mae(baseline_steps)


def test_large_step_in_a_constant_input_adds_little_error(log, baseline_steps):
    lamp = build_series(
        "lamp", np.where(np.arange(len(baseline_steps)) < 2000, 0, 1e6), start=int(SPRING.timestamp())
    )
    assert compute_step_mae(run_zone(log | {"lamp": lamp})[1][2000:]) < 1.1 * compute_step_mae(
        baseline_steps[2000:]
    )


def test_error_recovers_within_days_from_new_set_points():
    random, hours = np.random.default_rng(0), np.arange(96 * 20) / 4 % 24
    noise = random.normal(0, 0.15, len(hours))
    old, new = 16 + 4.0 * (abs(hours - 13) < 6) + noise, 19 + 3.0 * (abs(hours - 11) < 7) + noise
    changed = np.where(np.arange(len(hours)) < 96 * 14, old, new)
    changed_steps, reference_steps = (
        run_zone({"temperature": build_series("t", values, 900)}, step="15min")[1][96 * 17 :]
        for values in (changed, new)
    )
    assert compute_step_mae(changed_steps) < 1.5 * compute_step_mae(reference_steps)


def test_a_plan_is_used_only_where_the_input_is_marked_as_known_ahead():
    random = np.random.default_rng(0)
    set_point = np.repeat(random.uniform(16, 22, 60), 24)
    temperature = np.convolve(set_point, np.ones(3) / 3)[2:-2] + random.normal(0, 0.05, len(set_point) - 2)
    log = {
        "temperature": build_series("temperature", temperature, start=600),
        "set point": build_series("set point", set_point, start=0),
    }
    unplanned, planned = compute_scores(log)[-1], compute_scores(log, known_ahead=["set point"])[-1]
    assert unplanned.mae > 0.9 * unplanned.no_change_mae
    assert planned.mae < 0.6 * unplanned.mae
