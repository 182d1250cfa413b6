import copy
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from svr_online import OnlineSVR
from svr_online.svm.losses import LOSSES
from tests.svm.problems import make_noisy_sine

pytestmark = pytest.mark.filterwarnings("error")
X, Y = make_noisy_sine(60)


def assert_matches_refit(model):
    refitted = clone(model).fit(model.X_fit_, model.y_fit_, model.sample_weight_)
    np.testing.assert_allclose(model.predict(X), refitted.predict(X), atol=5e-3)


def test_public_attributes_reproduce_predictions():
    model = OnlineSVR(kernel=lambda A, B: (A @ B.T + 1) ** 2).fit(X, Y)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    expected = model.dual_coef_ @ (model.support_vectors_ @ X.T + 1) ** 2 + model.intercept_
    np.testing.assert_allclose(model.predict(X), expected[0])
    assert not hasattr(model, "coef_")


def test_multi_output_equals_independent_models():
    targets = np.column_stack([Y, X[:, 0] ** 2])
    model = OnlineSVR(tol=1e-6).fit(X[:50], targets[:50]).partial_fit(X[50:], targets[50:]).forget(0)
    expected = [OnlineSVR(tol=1e-6).fit(X[1:], column[1:]).predict(X) for column in targets.T]
    np.testing.assert_allclose(model.predict(X).T, expected, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_integer_sample_weight_equals_repeated_rows(loss):
    repeats = np.arange(len(X)) % 3
    weighted = OnlineSVR(loss=loss).fit(X, Y, repeats)
    repeated = OnlineSVR(loss=loss).fit(X.repeat(repeats, axis=0), Y.repeat(repeats))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-4)
    np.testing.assert_array_equal(weighted.y_fit_, Y)


@pytest.mark.parametrize("solver", ["active_set", "qp"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rows", [X[:1], X, np.zeros((9, 2))], ids=["one row", "many", "duplicates"])
def test_constant_target_is_predicted(rows, loss, solver):
    model = OnlineSVR(loss=loss, solver=solver, gamma="scale").fit(rows, np.full(len(rows), 7))
    np.testing.assert_allclose(model.predict(X), 7, atol=1e-3)


@pytest.mark.parametrize("batch_size", [1, 7, 60])
def test_budget_limits_row_count(batch_size):
    model = OnlineSVR(budget=15)
    for start in range(0, len(X), batch_size):
        model.partial_fit(X[start : start + batch_size], Y[start : start + batch_size])
        assert len(model.X_fit_) == min(15, start + batch_size)
    assert_matches_refit(model)


def test_budget_evicts_non_support_vectors_then_oldest_rows():
    rows = np.arange(5.0)[:, None]
    sparse_model = OnlineSVR(kernel="linear", C=100, budget=4).fit(rows, rows[:, 0])
    assert sparse_model.X_fit_[:, 0].tolist() == [0, 2, 3, 4]
    dense_model = OnlineSVR(loss="least_squares", budget=4).fit(rows, rows[:, 0] ** 2)
    assert dense_model.X_fit_[:, 0].tolist() == [1, 2, 3, 4]


def test_forget_accepts_indices_or_mask():
    model = OnlineSVR().fit(X, Y).forget([0, 0, -1]).forget([])
    model.forget(model.y_fit_ > 1.5)
    np.testing.assert_array_equal(model.y_fit_, Y[1:-1][Y[1:-1] <= 1.5])


@pytest.mark.parametrize("gamma", ["auto", "scale"])
def test_forgetting_all_rows_resets_model(gamma):
    model = OnlineSVR(gamma=gamma).fit(X, Y).forget(range(len(X)))
    assert not model.predict(X).any()
    assert_matches_refit(copy.deepcopy(model).partial_fit(X[:5], Y[:5]))
    assert_matches_refit(model.partial_fit(X[:5], Y[:5]))


def test_updates_apply_changed_parameters_and_scaled_gamma():
    model = OnlineSVR(gamma="scale").fit(X[:30], Y[:30])
    assert_matches_refit(model.partial_fit(3 * X[30:], Y[30:]))
    assert_matches_refit(model.set_params(C=20, kernel="laplacian").forget(0))


def test_pickle_is_small_and_supports_further_updates():
    pickled = pickle.dumps(OnlineSVR().fit(*make_noisy_sine(400)))
    assert len(pickled) < 50_000
    assert_matches_refit(pickle.loads(pickled).partial_fit(X, Y).forget(0))


def test_fit_copies_input_arrays():
    rows, targets = X.copy(), Y.copy()
    model = OnlineSVR().fit(rows, targets)
    rows[:] = targets[:] = 0
    np.testing.assert_array_equal(model.forget(0).X_fit_, X[1:])


def test_partial_fit_validates_feature_names():
    frame = pd.DataFrame(X, columns=["sun", "wind"])
    with pytest.raises(ValueError, match="feature names"):
        OnlineSVR().fit(frame, Y).partial_fit(frame[["wind", "sun"]], Y)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda model: model.fit(np.full((2, 5), 1e200), [1, 2]), "kernel gave NaN or infinity"),
        (lambda model: model.fit(np.ones((2, 5)), [1, 2], [0, 0]), "weight is zero"),
        (lambda model: model.partial_fit(X * 1e200, Y), "kernel gave NaN or infinity"),
        (lambda model: model.partial_fit(X * np.nan, Y), "NaN"),
        (lambda model: model.partial_fit(X, Y + np.inf), "infinity"),
        (lambda model: model.partial_fit(X[:1], [None]), "NaN"),
        (lambda model: model.partial_fit(X[:, :1], Y), "expecting 2 features"),
        (lambda model: model.partial_fit(X, Y[1:]), "inconsistent numbers"),
        (lambda model: model.partial_fit(X, X), "2 outputs"),
        (lambda model: model.partial_fit(X, Y, -np.ones(len(X))), "not negative"),
        (lambda model: model.forget([0, 60]), "outside the 60 rows"),
        (lambda model: model.forget([0.5]), "must be integers"),
        (lambda model: model.forget([True, False]), "mask of the 60 rows"),
    ],
)
def test_invalid_input_raises_and_leaves_model_unchanged(invalid_call, message):
    model = OnlineSVR(kernel="poly").fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=message):
        invalid_call(model)
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(model.forget(0).X_fit_, X[1:])
    assert_matches_refit(model)


@pytest.mark.parametrize(
    "parameters",
    [
        {"C": 0},
        {"C": np.inf},
        {"epsilon": -1},
        {"epsilon": 0, "loss": "huber"},
        {"loss": "hinge"},
        {"kernel": "gauss"},
        {"kernel": lambda A, B: A},
        {"gamma": "wide"},
        {"budget": 0},
        {"solver": "newton"},
        {"solver": "qp", "kernel": "sigmoid"},
        {"tol": 0},
        {"max_iter": 0.5},
        {"fit_intercept": "no"},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_invalid_parameter_raises_and_leaves_model_unchanged(parameters):
    model = OnlineSVR().fit(X, Y)
    expected = model.predict(X)
    for fit_method in (model.partial_fit, model.fit):
        model.set_params(**parameters)
        with pytest.raises(ValueError, match=next(iter(parameters))):
            fit_method(X[:9], Y[:9])
        np.testing.assert_array_equal(model.predict(X), expected)
    assert len(model.set_params(**OnlineSVR().get_params()).forget(0).X_fit_) == len(X) - 1


def test_forget_requires_fitted_model():
    with pytest.raises(NotFittedError):
        OnlineSVR().forget(0)


def test_missing_cvxopt_error_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[qp\]'"):
        OnlineSVR(solver="qp").fit(X, Y)


def test_qp_solver_rejects_too_many_rows():
    with pytest.raises(ValueError, match="at most 2,400 rows"):
        OnlineSVR(solver="qp").fit(*make_noisy_sine(2500))
