"""Benchmark `fit` against scikit-learn's, on scikit-learn's data sets and generators.

Both use standardised data, tol = 0.001, one thread, and γ = 1 / n_features or, if narrow, 100 times that. The
runs are interleaved, and each estimator's minimum CPU time is used.
A ratio above 1 means that svr-online is faster.
"""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn import datasets, svm
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.timing import measure_cpu_seconds
from svr_online import SVC, OnlineSVR
from svr_online.arrays import Floats

type Samples = tuple[Floats, Floats]
# A case is repeated until either limit is reached.
MAX_REPEATS, MAX_SECONDS = 15, 1.0

PARAMETER_SETS: dict[str, dict[str, Any]] = {
    "RBF, C = 1": {"kernel": "rbf", "C": 1},
    "RBF, C = 100": {"kernel": "rbf", "C": 100},
    "narrow RBF": {"kernel": "rbf", "C": 10, "gamma": 100},
    "linear": {"kernel": "linear", "C": 1},
    "cubic": {"kernel": "poly", "coef0": 1, "C": 1},
}


def _load_digit_parity() -> Samples:
    X, digit = datasets.load_digits(return_X_y=True)
    return X, digit % 2


REGRESSIONS: dict[str, Callable[[], Samples]] = {
    "diabetes": partial(datasets.load_diabetes, return_X_y=True),
    "make_friedman1": partial(datasets.make_friedman1, 3000, noise=1, random_state=0),
    "make_friedman3": partial(datasets.make_friedman3, 1200, noise=0.1, random_state=0),
    "make_regression": partial(datasets.make_regression, 700, 40, noise=30, random_state=0),
}
CLASSIFICATIONS: dict[str, Callable[[], Samples]] = {
    "breast cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "digits, odd against even": _load_digit_parity,
    "make_classification": partial(datasets.make_classification, 5000, random_state=0),
    "make_moons": partial(datasets.make_moons, 4000, noise=0.25, random_state=0),
    "make_gaussian_quantiles": partial(
        datasets.make_gaussian_quantiles, n_samples=2500, n_features=8, n_classes=2, random_state=0
    ),
}


def run_benchmark() -> Iterator[tuple[str, str]]:
    """Yield (label, measured value) rows."""
    ratios: list[float] = []
    with threadpool_limits(1):
        for estimator_class, reference_class, loaders in (
            (OnlineSVR, svm.SVR, REGRESSIONS),
            (SVC, svm.SVC, CLASSIFICATIONS),
        ):
            for name, load_samples in loaders.items():
                X, y = load_samples()
                X, y = scale(X), scale(y) if estimator_class is OnlineSVR else y
                case_ratios = {
                    label: _measure_speed_ratio(
                        estimator_class(**parameters), reference_class(**parameters), X, y
                    )
                    for label, parameters in _scale_gammas(X.shape[1]).items()
                }
                ratios += case_ratios.values()
                formatted_ratios = "; ".join(f"{label}: {ratio:.2f}" for label, ratio in case_ratios.items())
                yield f"{estimator_class.__name__}, {name} ({len(X):,} rows)", formatted_ratios
    yield "geometric mean, and the least", f"{geometric_mean(ratios):.2f}, {min(ratios):.2f}"
    blas_kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    yield "BLAS kernel", ", ".join(sorted(blas_kernels)) or "unknown"


def _scale_gammas(feature_count: int) -> dict[str, dict[str, Any]]:
    return {
        label: parameters | {"gamma": parameters.get("gamma", 1) / feature_count}
        for label, parameters in PARAMETER_SETS.items()
    }


def _measure_speed_ratio(estimator: Any, reference: Any, X: Floats, y: Floats) -> float:
    durations: list[list[float]] = []
    while len(durations) < MAX_REPEATS and np.sum(durations) < MAX_SECONDS:
        durations.append([measure_cpu_seconds(partial(model.fit, X, y)) for model in (estimator, reference)])
    min_seconds, min_reference_seconds = np.min(durations, axis=0)
    return float(min_reference_seconds / min_seconds)
