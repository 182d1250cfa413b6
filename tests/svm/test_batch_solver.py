"""The batch solver's methods: in isolation, and combined on problems large enough to need them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online import SVC, OnlineSVR
from svr_online.svm.batch_solver import BatchSolver
from svr_online.svm.dual import DualProblem
from svr_online.svm.gram_operators import DenseGram, LowRankGram
from svr_online.svm.kernels import RBF, Linear, Polynomial
from svr_online.svm.losses import LOSSES, make_loss
from svr_online.svm.low_rank import compute_low_rank_features
from svr_online.svm.newton import run_semismooth_newton
from svr_online.svm.projected_gradient import run_projected_gradient
from svr_online.svm.subproblem import Subproblem
from tests.svm.problems import SEEDS, compute_primal_objective, make_noisy_sine

pytestmark = pytest.mark.filterwarnings("error")


def solve_and_compute_violation(method, kernel, gram, X, y, loss, fit_intercept, tol):
    """Run `method` from β = 0, and return the KKT violation as computed independently by the dual problem."""
    dual, slots = DualProblem(kernel(X, X), 1, loss, fit_intercept), np.arange(len(X))
    dual.set_targets(0, slots, y, np.linspace(0.2, 3, len(X)))
    problem = Subproblem(dual, 0, slots, gram, dual.intercept[0])
    _, is_optimal = method(problem, tol, 1000)
    assert is_optimal
    if fit_intercept:
        assert abs(problem.coef.sum()) <= 1e-10 * np.abs(problem.coef).sum()
    dual.set_coefficients(0, slots, problem.coef)
    return dual.combine_violations(*(violations.max() for violations in dual.compute_violations(0)))


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=10)
@given(SEEDS, st.sampled_from([0.01, 1, 1000]), st.booleans(), st.booleans())
def test_semismooth_newton_solves_singular_problem(loss, seed, C, fit_intercept, is_low_rank):
    X, y = make_noisy_sine(120, feature_count=4, seed=seed)
    gram = LowRankGram(X) if is_low_rank else DenseGram(Linear(), X)
    dual_loss = make_loss(loss, C, 0.1)
    assert (
        solve_and_compute_violation(
            run_semismooth_newton, Linear(), gram, X, y, dual_loss, fit_intercept, 1e-4
        )
        <= 1e-4
    )


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_projected_gradient_solves_well_conditioned_problem(loss, fit_intercept):
    X, y = make_noisy_sine(300, feature_count=20)
    kernel, dual_loss = RBF(gamma=0.3), make_loss(loss, 10, 0.1)
    gram = DenseGram(kernel, X)
    assert (
        solve_and_compute_violation(
            run_projected_gradient, kernel, gram, X, y, dual_loss, fit_intercept, 1e-3
        )
        <= 1e-3
    )


def test_low_rank_features_reproduce_gram_matrix_including_outliers():
    X, _ = make_noisy_sine(1000, feature_count=4)
    X[1:, 3] = 0  # a random sample is unlikely to contain the only row with this feature
    kernel = Polynomial(degree=2)
    features = compute_low_rank_features(kernel, X, sample_size=50, max_error=1e-9)
    assert features.shape == (1000, 11)
    np.testing.assert_allclose(features @ features.T, kernel(X, X), atol=1e-6)


def test_full_rank_gram_matrix_has_no_low_rank_features():
    X, _ = make_noisy_sine(1000, feature_count=20)
    assert compute_low_rank_features(RBF(), X, sample_size=50, max_error=1e-6) is None


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("C", [0.1, 100])
def test_gradient_and_newton_methods_close_duality_gap_without_fallback(kernel, C, monkeypatch):
    monkeypatch.delattr(BatchSolver, "_run_active_set")
    X, y = make_noisy_sine(900, feature_count=3)
    X[:100] = X[100:200]
    weights = np.arange(len(X)) % 3
    model = OnlineSVR(kernel=kernel, coef0=1, C=C, epsilon=0.3, tol=1e-5).fit(X, y, weights)
    coef, support_vectors = model.dual_coef_[0], model.support_vectors_
    squared_norm = coef @ model.kernel_(support_vectors, support_vectors) @ coef
    dual_objective = y[model.support_] @ coef - squared_norm / 2 - model.epsilon * np.abs(coef).sum()
    assert (np.abs(coef) <= C * weights[model.support_]).all()
    assert coef.sum() == pytest.approx(0, abs=1e-8 * C)
    assert compute_primal_objective(model, X, y, weights) == pytest.approx(dual_objective, rel=1e-4)


def test_linear_fit_on_many_rows_needs_few_iterations():
    X, y = make_noisy_sine(20_000, feature_count=5)
    assert SVC(kernel="linear").fit(X, y > 1).n_iter_ < 100


def test_falls_back_to_active_set_when_newton_system_is_singular(monkeypatch):
    def raise_singular_matrix(*_):
        raise np.linalg.LinAlgError

    X, y = make_noisy_sine(150)
    model = OnlineSVR(C=100, tol=1e-6)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(DenseGram, "solve_newton_system", raise_singular_matrix)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-5, 1e-9, 1e-30])
def test_negligible_kernel_gives_median_of_targets(scale):
    X, y = make_noisy_sine(200)
    model = OnlineSVR(kernel="linear", loss="least_modulus", tol=1e-6).fit(scale * X, y)
    assert model.dual_coef_.sum() == pytest.approx(0, abs=1e-7)
    assert model.intercept_[0] == pytest.approx(np.median(y), abs=1e-5)
