"""Solver optimality, checked against the paper, cvxopt, scikit-learn and a refit."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from svr_online import OnlineSVR
from svr_online.svm import machine, working_set
from svr_online.svm.dual import DualProblem
from svr_online.svm.losses import LOSSES, make_loss
from svr_online.svm.qp import solve_dual_qp
from svr_online.svm.working_set import select_working_set
from tests.svm.problems import DEFINITE_KERNELS, SEEDS, compute_primal_objective, make_noisy_sine

pytestmark = pytest.mark.filterwarnings("error")

PAPER_X = np.array([1.0, 3.0, 4.0, 5.6, 7.8, 10.2, 11.0, 11.5, 12.7])[:, None]
PAPER_Y = [-1.6, -1.8, -1.0, 1.2, 2.2, 6.8, 10.0, 10.0, 10.0]
PAPER_COEF = [-0.2736, 0.9791, -2.0000, 1.8688, -1.2098, 0.1766, 2.0000, -2.0000, 0.2637]


def solve_with_cvxopt(model, X, y, weights=1.0):
    dual = DualProblem(
        model.kernel_(X, X), 1, make_loss(model.loss, model.C, model.epsilon), model.fit_intercept
    )
    dual.set_targets(0, np.arange(len(X)), y, weights)
    return solve_dual_qp(dual, 0)


@pytest.mark.parametrize("solver", ["active_set", "qp"])
def test_coefficients_match_published_table(solver):
    model = OnlineSVR(kernel="poly", degree=6, gamma=1, coef0=1, C=2, fit_intercept=False, solver=solver)
    np.testing.assert_allclose(model.fit(PAPER_X, PAPER_Y).dual_coef_, [PAPER_COEF], atol=1e-4, rtol=0)
    np.testing.assert_allclose(solve_with_cvxopt(model, PAPER_X, PAPER_Y), PAPER_COEF, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kernel", DEFINITE_KERNELS, ids=str)
@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=10)
@given(SEEDS, st.integers(1, 40), st.sampled_from([0.05, 1, 50]), st.booleans())
def test_solution_matches_cvxopt(loss, kernel, seed, row_count, C, fit_intercept):
    X, y = make_noisy_sine(row_count, seed=seed)
    X[-1] = X[0]
    weights = np.random.default_rng(seed).uniform(0.2, 3, row_count)
    model = OnlineSVR(kernel=kernel, loss=loss, C=C, fit_intercept=fit_intercept, tol=1e-6).fit(X, y, weights)
    coef, gram = solve_with_cvxopt(model, X, y, weights), model.kernel_(X, X)
    np.testing.assert_allclose(model.predict(X) - model.intercept_, gram @ coef, atol=1e-3)

    # The duality gap is zero only if the intercept and the loss's dual terms are also correct.
    dual_loss = make_loss(loss, C, model.epsilon)
    penalty = dual_loss.epsilon * np.abs(coef).sum() + dual_loss.ridge * np.sum(coef**2 / weights) / 2
    dual_objective = y @ coef - coef @ gram @ coef / 2 - penalty
    assert compute_primal_objective(model, X, y, weights) == pytest.approx(dual_objective, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_qp_solution_needs_no_refinement(loss):
    X, y = make_noisy_sine(40)
    reference = OnlineSVR(loss=loss, solver="qp").fit(X, y)
    model = OnlineSVR(loss=loss).fit(X, y)
    assert reference.n_iter_ == 0
    np.testing.assert_array_equal(reference.support_, model.support_)
    np.testing.assert_allclose(reference.predict(X), model.predict(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@settings(max_examples=10)
@given(SEEDS, st.sampled_from(["auto", "scale", 0.3]))
def test_predictions_match_scikit_learn(kernel, seed, gamma):
    X, y = make_noisy_sine(80, seed=seed)
    parameters = {"kernel": kernel, "gamma": gamma, "C": 3, "tol": 1e-6}
    model, reference = OnlineSVR(**parameters).fit(X[:60], y[:60]), SVR(**parameters).fit(X[:60], y[:60])
    np.testing.assert_allclose(model.predict(X), reference.predict(X), atol=5e-3)


@pytest.mark.parametrize("max_cached_slots", [machine.MAX_CACHED_SLOTS, 20], ids=["cached", "matrix-free"])
@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=15)
@given(SEEDS, st.sampled_from(DEFINITE_KERNELS), st.booleans(), st.lists(st.integers(-6, 12), max_size=12))
def test_incremental_updates_equal_refit(loss, max_cached_slots, seed, kernel, fit_intercept, size_changes):
    X, y = make_noisy_sine(30, seed=seed)
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.2, 3, len(X))
    model = OnlineSVR(kernel=kernel, loss=loss, C=5, fit_intercept=fit_intercept, tol=1e-6)
    active_indices = np.arange(5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "MAX_CACHED_SLOTS", max_cached_slots)
        model.fit(X[active_indices], y[active_indices], weights[active_indices])
        for size_change in size_changes:
            if size_change > 0:
                added_indices = rng.integers(len(X), size=size_change)
                model.partial_fit(X[added_indices], y[added_indices], weights[added_indices])
                active_indices = np.append(active_indices, added_indices)
            else:
                removed_indices = rng.permutation(len(active_indices))[
                    : min(-size_change, len(active_indices) - 1)
                ]
                model.forget(removed_indices)
                active_indices = np.delete(active_indices, removed_indices)
    refitted = clone(model).fit(X[active_indices], y[active_indices], weights[active_indices])
    np.testing.assert_array_equal(model.X_fit_, X[active_indices])
    np.testing.assert_allclose(model.predict(X), refitted.predict(X), atol=1e-3)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_decomposition_reaches_same_optimum(loss, fit_intercept, monkeypatch):
    X, y = make_noisy_sine(200)
    y = np.column_stack([y, -2 * y])
    model = OnlineSVR(loss=loss, fit_intercept=fit_intercept, tol=1e-4)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(working_set, "MAX_UNDECOMPOSED_SIZE", 0)
    monkeypatch.setattr(working_set, "EXTRA_SLOTS", 16)
    monkeypatch.setattr(working_set, "MAX_WORKING_SET_SIZE", 96)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=3e-3)


def test_large_fit_does_not_allocate_full_gram_matrix():
    X, y = make_noisy_sine(5000)
    tracemalloc.start()
    OnlineSVR(epsilon=0.4).fit(X, y).predict(X)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 5000**2 * 8 / 10


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_forgetting_outlier_removes_its_rounding_error():
    X, y = make_noisy_sine(30)
    model = OnlineSVR(kernel="poly", coef0=1, loss="least_squares").fit(X, y)
    expected = model.predict(X)
    model.partial_fit([[3.0, -2.0]], [1e16]).forget(-1)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-3)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "huber", "least_modulus"])
@settings(max_examples=10)
@given(SEEDS, st.booleans())
def test_solver_terminates_with_indefinite_kernel(loss, seed, fit_intercept):
    X, y = make_noisy_sine(50, seed=seed)
    model = OnlineSVR(kernel="sigmoid", gamma=2, coef0=-1, loss=loss, C=10, fit_intercept=fit_intercept)
    assert np.isfinite(model.fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:]).predict(X)).all()


@pytest.mark.parametrize("max_cached_slots", [machine.MAX_CACHED_SLOTS, 0], ids=["cached", "matrix-free"])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_unbounded_problem_raises(fit_intercept, max_cached_slots, monkeypatch):
    monkeypatch.setattr(machine, "MAX_CACHED_SLOTS", max_cached_slots)
    with pytest.raises(ValueError, match="grew without limit"):
        OnlineSVR(kernel="sigmoid", gamma=2, loss="least_squares", C=10, fit_intercept=fit_intercept).fit(
            *make_noisy_sine(50)
        )


def test_reaching_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        OnlineSVR(max_iter=3).fit(*make_noisy_sine(50))


def test_excessive_rounding_error_warns():
    X, y = make_noisy_sine(50)
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        OnlineSVR(kernel="poly", max_iter=2000).fit(1000 + X, y)


def test_working_set_has_every_large_violator_once_they_are_few():
    residuals = np.random.default_rng(1).normal(0, 0.001, 10_000)
    residuals[::20] = np.resize([1, -1], 500)
    slots, _ = select_working_set(residuals, -residuals, free_slots=np.arange(10_000), seed=0)
    assert set(range(0, 10_000, 20)) < set(slots) < set(range(10_000))


def test_working_set_is_unbiased_sample_when_free_coefficients_exceed_its_size():
    residuals = np.random.default_rng(1).exponential(size=10_000) - 1
    slots, _ = select_working_set(residuals, -residuals, free_slots=np.arange(10_000), seed=0)
    assert len(slots) < 10_000
    assert abs(residuals[slots].mean()) < 0.1
