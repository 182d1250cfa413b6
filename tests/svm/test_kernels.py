import numpy as np
import pytest
from hypothesis import given
from scipy.interpolate import BSpline
from sklearn.metrics import pairwise_kernels

from svr_online.svm.kernel_config import make_kernel
from svr_online.svm.kernels import RBF, Laplacian, Linear
from tests.svm.problems import DEFINITE_KERNELS, SEEDS, make_noisy_sine

A, B = make_noisy_sine(7, 3, seed=1)[0], make_noisy_sine(40, 3, seed=2)[0]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("linear", {}),
        ("poly", {"degree": 4, "gamma": 0.7, "coef0": 2}),
        ("rbf", {}),
        ("rbf", {"gamma": 2}),
        ("laplacian", {}),
        ("sigmoid", {"gamma": 0.3, "coef0": -1}),
    ],
)
def test_kernel_matches_scikit_learn(name, parameters):
    kernel = make_kernel({"name": name, **parameters})
    np.testing.assert_allclose(kernel(A, B), pairwise_kernels(A, B, name, **parameters))


def test_narrow_rbf_kernel_differs_from_scikit_learn_only_near_underflow():
    expected = pairwise_kernels(A, B, "rbf", gamma=100)
    assert expected.min() == 0 < expected.max()
    np.testing.assert_allclose(RBF(gamma=100)(A, B), expected, atol=1e-200)


def test_fourier_kernel_equals_its_series_including_period_multiples():
    x = np.array([0, 0.4, 2, np.pi, 5 * np.pi])[:, None]
    series = sum(np.cos(harmonic * 2 * (x - x.T)) for harmonic in range(-3, 4)) / 7
    np.testing.assert_allclose(make_kernel({"name": "fourier", "gamma": 2})(x, x), series, atol=1e-12)


@pytest.mark.parametrize("degree", [1, 3, 15])
def test_bspline_matches_scipy(degree):
    spline = BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, extrapolate=False)
    expected = np.nan_to_num(spline(A[:, None] - B) / spline(0)).prod(axis=-1)
    kernel = make_kernel({"name": "bspline", "degree": degree, "gamma": 1})
    np.testing.assert_allclose(kernel(A, B), expected, atol=1e-12)


@pytest.mark.parametrize("config", DEFINITE_KERNELS, ids=str)
@given(SEEDS)
def test_gram_matrix_is_positive_semidefinite(config, seed):
    kernel, X = make_kernel(config), make_noisy_sine(40, seed=seed)[0]
    gram = kernel(X, X)
    assert kernel.is_semidefinite
    assert np.linalg.eigvalsh(gram).min() > -1e-9
    np.testing.assert_allclose(kernel.compute_diagonal(X), gram.diagonal())


@pytest.mark.parametrize("config", [*DEFINITE_KERNELS, "sigmoid"], ids=str)
def test_kernel_preserves_float32_dtype(config):
    kernel = make_kernel(config, gamma=np.float64(0.5))
    float32_values = kernel(A.astype(np.float32), B.astype(np.float32))
    assert float32_values.dtype == np.float32
    np.testing.assert_allclose(float32_values, kernel(A, B), atol=1e-4)


def test_indefinite_term_makes_kernel_indefinite():
    assert not make_kernel({"sum": ["rbf", "sigmoid"]}).is_semidefinite
    assert not make_kernel({"name": "poly", "coef0": -1}).is_semidefinite


def test_rbf_keeps_precision_far_from_origin():
    np.testing.assert_allclose(RBF()(A + 1e9, B + 1e9), RBF()(A, B), atol=1e-6)


def test_operators_and_config_build_the_same_kernel():
    expected = 0.1 + Linear()(A, B) + 2 * RBF()(A, B) * Laplacian()(A, B)
    config = {"sum": [0.1, "linear", {"product": [2, "rbf", "laplacian"]}]}
    np.testing.assert_allclose((0.1 + Linear() + 2 * RBF() * Laplacian())(A, B), expected)
    np.testing.assert_allclose(make_kernel(config)(A, B), expected)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("gauss", "unknown kernel 'gauss'; choose from linear"),
        ({"name": "rbf", "degree": 2}, "no parameter 'degree'; it takes gamma"),
        ({"name": "rbf", "gamma": 0}, "gamma must be above 0"),
        ({"name": "rbf", "gamma": "wide"}, "gamma must be a finite number"),
        ({"name": "poly", "degree": 2.5}, "degree must be a whole number"),
        ({"name": "bspline", "degree": 2}, "must be odd"),
        ({"sum": [-1, "rbf"]}, "at least 0"),
        ({"sum": []}, "a kernel is a name"),
        ({"sum": ["rbf"], "gamma": 1}, "a kernel is a name"),
        (None, "a kernel is a name"),
    ],
)
def test_invalid_config_raises_specific_error(config, message):
    with pytest.raises(ValueError, match=message):
        make_kernel(config)


def test_self_referential_config_is_rejected():
    config = {"sum": []}
    config["sum"].append(config)
    with pytest.raises(ValueError, match="at most 100 parts"):
        make_kernel(config)
