"""The paper's m, n and Δ, and the loop as a stage of the forecast."""

import numpy as np
import pytest

from svr_online.forecast.interface import FaultState
from svr_online.history import TARGET, Reason
from tests.forecast.loop_harness import LoopHarness
from tests.support.zones import T0, run_zone, simulate_series


def train_harness(**settings):
    harness, random = LoopHarness(**{"warm_up": 20, "tolerance": 0.5} | settings), np.random.default_rng(0)
    for value in random.choice([19.0, 21.0], 60):
        harness.learn(value)
    return harness


def learn_error(harness, error):
    """Learn a measurement that differs from its forecast by `error`, and return whether that refitted."""
    return harness.learn(harness.model.curves[0, 0] + error)


@pytest.mark.parametrize("budget", [10, 1000])
def test_errors_below_the_tolerance_leave_the_model_unchanged(budget):
    harness = train_harness(budget=budget)
    coefficients, refit_count = harness.support.dual.coef.copy(), harness.regression.refit_count
    assert not any(learn_error(harness, error) for error in [0.499, -0.499, 0.0] * 20)
    assert np.array_equal(harness.support.dual.coef, coefficients)
    assert harness.regression.refit_count == refit_count


@pytest.mark.parametrize("error", [0.5, -0.5])
def test_error_equal_to_the_tolerance_refits(error):
    harness = train_harness()
    coefficients, member_count = harness.support.dual.coef.copy(), harness.support.member_mask.sum()
    assert learn_error(harness, error)
    assert harness.support.member_mask.sum() == member_count + 1
    assert not np.array_equal(harness.support.dual.coef, coefficients)


def test_refit_under_automatic_tolerance_adds_the_skipped_samples():
    harness = train_harness(tolerance=None)
    learn_error(harness, 50.0)
    member_count = harness.support.member_mask.sum()
    assert not any(learn_error(harness, 0.1) for _ in range(5))
    assert harness.support.member_mask.sum() == member_count
    assert learn_error(harness, 50.0)
    assert harness.support.member_mask.sum() == member_count + 6


def test_block_check_runs_once_in_n_steps():
    harness = train_harness(step_count=4, check="block")
    assert [learn_error(harness, 5.0) for _ in range(12)] == [False, False, True, False] * 3


def test_base_forecast_stands_during_the_warm_up():
    harness = LoopHarness(step_count=3)
    harness.learn(20.0, prior=25.0)
    assert harness.forecast().tolist() == [[24] * 3, [25] * 3, [26] * 3]


def test_forecast_without_the_prior_is_independent_of_the_base():
    forecasts = []
    for prior in (0.0, 50.0):
        harness = LoopHarness(step_count=3, prior=False)
        for value in np.sin(np.arange(60) / 3):
            harness.learn(value, prior=prior)
        forecasts.append(harness.forecast())
    assert forecasts[0] == pytest.approx(forecasts[1])


def test_samples_that_the_history_marks_invalid_are_unlearned():
    harness = train_harness(step_count=3, tolerance=0)
    harness.history.append(harness.history.sample._replace(time=61 * 300))
    harness.history.mark_invalid(TARGET, 50, 62, Reason.HOUSE)
    harness.regression.learn_one(harness.history, harness.model.log)
    for _ in range(5):
        harness.learn(20.0)
    step_indices = harness.support.step_indices[harness.support.member_mask]
    assert sorted(step_indices) == [*range(1, 47), *range(62, 66)]


@pytest.mark.parametrize("fault_state", [FaultState.FAILED, FaultState.TOO_WARM])
def test_forecast_of_a_fault_is_not_reverted_to_the_baseline(fault_state):
    harness = LoopHarness(step_count=3)
    for value in np.random.default_rng(0).normal(20, 0.3, 300):
        harness.learn(value)
    prior = 20 + 3 * fault_state.direction
    harness.learn(20 + fault_state.direction, prior=prior)
    assert (fault_state.direction * (harness.forecast()[1] - prior) < -0.5).all()
    assert harness.forecast(fault_state=fault_state)[1] == pytest.approx(prior)


@pytest.mark.parametrize(("targets", "expected"), [([8, 8], 8), ([15, 11, 8], 2)], ids=["jump", "fall"])
def test_jump_is_held_and_a_fall_is_continued_during_a_fault(targets, expected):
    harness = train_harness(step=1200, step_count=3)
    for target in [20, 20, 20, *targets]:
        harness.learn(target, prior=2.0)
    assert harness.forecast(fault_state=FaultState.FAILED)[1] == pytest.approx(expected)


def test_horizon_forecasts_no_change_until_it_has_had_m_samples():
    _, steps, _ = run_zone(simulate_series(days=0.2), horizon="15min", model={"warm_up": 10})
    assert [int(step.forecast.ready.sum()) for step in steps[8:14]] == [0, 0, 1, 2, 3, 3]
    for step in steps:
        pending_mask = ~step.forecast.ready
        assert (step.forecast.values[pending_mask] == step.sample.target).all()
        assert np.isnan(step.forecast.lower[pending_mask]).all()


@pytest.mark.parametrize(
    ("step", "interval"), [(1, 1), (5, 5), (7, 7), (15, 15), (30, 30), (60, 60), (1, 5), (5, 15), (5, 60)]
)
def test_forecasts_begin_within_four_hours(step, interval):
    _, steps, _ = run_zone(simulate_series(days=0.25, interval=60 * interval), step=f"{step}min")
    first = next(step for step in steps if step.forecast.ready.all())
    assert first.sample.time - T0 <= 4 * 3600


def test_cached_residuals_match_the_coefficients_after_many_evictions():
    zone, _, _ = run_zone(simulate_series(days=4), model={"budget": 100})
    support = zone.learner.loop.regression.support
    target, coef, residual = support.solution[:3]
    active_mask = support.member_mask
    assert active_mask.sum() == 100
    assert not coef[:, ~active_mask].any()
    assert np.allclose(
        (target - coef @ support.dual.gram)[:, active_mask], residual[:, active_mask], atol=1e-3
    )
