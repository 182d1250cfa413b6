import math

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn import svm
from sklearn.datasets import make_moons

from svr_online import SVC
from tests.svm.problems import DEFINITE_KERNELS, SEEDS

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@settings(max_examples=10)
@given(SEEDS)
def test_decision_function_matches_scikit_learn(kernel, seed):
    X, y = make_moons(60, noise=0.3, random_state=seed)
    model, reference = (
        estimator_class(kernel=kernel, C=3, tol=1e-6).fit(X, y) for estimator_class in (SVC, svm.SVC)
    )
    np.testing.assert_allclose(model.decision_function(X), reference.decision_function(X), atol=5e-3)


@pytest.mark.parametrize("kernel", DEFINITE_KERNELS, ids=str)
def test_decision_function_matches_cvxopt(kernel):
    X, y = make_moons(60, noise=0.3, random_state=0)
    model, reference = SVC(kernel=kernel).fit(X, y), SVC(kernel=kernel, solver="qp").fit(X, y)
    assert reference.n_iter_ == 0
    np.testing.assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(("scale", "solver"), [(1e-4, "active_set"), (1e4, "active_set"), (1, "qp")])
def test_hard_margin_is_half_the_class_distance(scale, solver):
    X = scale * np.array([[-3, 1], [0, 0], [3, 4], [9, 5]])
    model = SVC(kernel="linear", C=math.inf, solver=solver).fit(X, ["a", "a", "b", "b"])
    assert model.margin_ == pytest.approx(2.5 * scale)
    assert model.support_.tolist() == [1, 2]
    assert model.predict(X).tolist() == ["a", "a", "b", "b"]


@pytest.mark.parametrize("solver", ["active_set", "qp"])
@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [("linear", *make_moons(60, random_state=0)), ("rbf", [[0, 0], [1, 1], [1, 1]], [0, 0, 1])],
)
def test_hard_margin_with_overlap_raises_and_leaves_model_unchanged(kernel, X, y, solver):
    model = SVC(kernel=kernel, C=math.inf, solver=solver).fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match="classes overlap"):
        model.fit(X, y)
    assert model.predict([[0], [1]]).tolist() == ["a", "b"]


def test_rbf_kernel_separates_linearly_inseparable_classes():
    X, y = make_moons(60, random_state=0)
    margins = SVC(C=math.inf).fit(X, y).decision_function(X) * (2 * y - 1)
    assert margins.min() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("y", "message"), [([0, 1, 2], "OneVsRestClassifier"), ([1, 1, 1], "one class")])
def test_non_binary_labels_are_rejected(y, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit([[0], [1], [2]], y)
