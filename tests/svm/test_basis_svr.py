import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online import BasisSVR, OnlineSVR
from svr_online.svm.losses import LOSSES
from tests.svm.problems import SEEDS, compute_primal_objective, make_noisy_sine

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0.1, 10, 100)[:, None]
Y = (3 + X - 1.5 * np.sin(X)).ravel()
BASIS = [lambda x: x, np.exp, np.sin, np.cos, np.sqrt, lambda x: x**1.5, lambda x: 1]


@pytest.mark.parametrize(
    ("epsilon", "objective", "weights"),
    [(0.1, 1.32156, [0.6362, -1.4520, 2.9912]), (0.001, 1.61152, [0.9838, -1.5016, 2.9943])],
)
def test_objective_and_weights_match_reference_values(epsilon, objective, weights):
    model = BasisSVR(BASIS, C=10, epsilon=epsilon).fit(X, Y)
    assert model.objective_ == pytest.approx(objective, abs=1e-5)
    assert [model.coef_[0], model.weights_["sin"], model.intercept_] == pytest.approx(weights, abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=10)
@given(SEEDS, st.integers(1, 30), st.booleans())
def test_primal_solution_equals_dual_solution(loss, seed, row_count, fit_intercept):
    rows, y = make_noisy_sine(row_count, 3, seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, row_count)
    parameters = {"loss": loss, "C": 2, "fit_intercept": fit_intercept}
    primal = BasisSVR(**parameters).fit(rows, y, weights)
    dual = OnlineSVR(kernel="linear", tol=1e-7, **parameters).fit(rows, y, weights)
    np.testing.assert_allclose(primal.coef_, dual.coef_[0], atol=1e-3)
    assert primal.objective_ == pytest.approx(compute_primal_objective(dual, rows, y, weights), abs=1e-5)


def test_weights_are_keyed_by_unique_function_names():
    assert list(BasisSVR([np.sin, np.sin, lambda x: x]).fit(X, Y).weights_) == ["sin", "f1", "f2"]
    assert list(BasisSVR({"root": np.sqrt}).fit(X, Y).weights_) == ["root"]
    assert list(BasisSVR().fit(X, Y).weights_) == ["x0"]


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        ([np.log], "'log' gave NaN"),
        ([np.transpose], "one value a row"),
        ([], "list of functions"),
        (np.sin, "list of functions"),
        (["sin"], "list of functions"),
    ],
)
def test_invalid_basis_raises_and_leaves_model_unchanged(basis, message):
    model = BasisSVR(BASIS).fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(basis=basis).fit(X - 5, Y)
    np.testing.assert_array_equal(model.predict(X), expected)
