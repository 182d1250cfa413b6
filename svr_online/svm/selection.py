"""Model selection: by cross-validation, by a bound on the VC dimension, or by a heuristic."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from svr_online.arrays import Floats, Indices
from svr_online.svm.checks import check_positive_integer
from svr_online.svm.estimators import SVC, OnlineSVR
from svr_online.svm.kernels import Kernel
from svr_online.svm.losses import Loss
from svr_online.svm.machine import Formulation, SupportVectorMachine
from svr_online.svm.matrix_free import compute_squared_norms, evaluate_expansion

# The minimum enclosing ball's tolerance, relative to max k(x, x). It is just above rounding error.
ENCLOSING_BALL_TOLERANCE = 1e-11
# From Cherkassky and Ma: the neighbour count for noise estimation, and the multiple of σ in C and ε.
NOISE_NEIGHBOURS, SIGMA_MULTIPLE = 3, 3


@dataclass(frozen=True)
class Bootstrap:
    """A scikit-learn splitter that trains on rows sampled with replacement, and tests on the out-of-bag rows.

    It assumes independent rows, so it does not suit a time series.

    >>> next(Bootstrap().split(np.zeros((5, 1))))
    (array([4, 3, 2, 1, 1]), array([0]))
    """

    n_splits: int = 20
    random_state: int | None = 0

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return check_positive_integer("n_splits", self.n_splits)

    def split(
        self, X: ArrayLike, y: object = None, groups: object = None
    ) -> Iterator[tuple[Indices, Indices]]:
        row_count = np.shape(X)[0]
        if row_count < 2:
            raise ValueError("the bootstrap needs at least 2 rows")
        rng = np.random.default_rng(self.random_state)
        for _ in range(self.get_n_splits()):
            test_indices = np.empty(0, np.intp)
            while not len(test_indices):
                train_indices = rng.integers(row_count, size=(row_count,), dtype=np.intp)
                test_indices = np.setdiff1d(np.arange(row_count), train_indices)
            yield train_indices, test_indices


def choose(
    model: Any,
    grid: Mapping[str, Sequence[object]] | Sequence[Mapping[str, Sequence[object]]],
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: str = "series",
    gap: int = 0,
) -> GridSearchCV:
    """Search `grid` for the lowest validation error (MAE), or highest accuracy, and refit on all rows.

    With `method="series"` the test rows always follow the training rows, with `gap` rows between them: set
    `gap` to the forecast horizon of `y` in steps. "folds" and "bootstrap" assume independent rows.

    >>> X = np.linspace(0, 1, 30)[:, None]
    >>> choose(OnlineSVR(C=100), {"kernel": ["rbf", "linear"]}, X, 9 * X[:, 0]).best_params_
    {'kernel': 'linear'}
    """
    fold_class, scoring = (
        (StratifiedKFold, "accuracy") if is_classifier(model) else (KFold, "neg_mean_absolute_error")
    )
    splitters = {
        "series": TimeSeriesSplit(gap=gap),
        "folds": fold_class(shuffle=True, random_state=0),
        "bootstrap": Bootstrap(),
    }
    if method not in splitters:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(splitters)}")
    return GridSearchCV(model, grid, cv=splitters[method], scoring=scoring).fit(X, y)


def radius_margin_bound(model: OnlineSVR | SVC, X: ArrayLike) -> float:
    """Return R²‖w‖², a bound on the VC dimension of `model` fitted on `X`. Among equal fits, lower is better.

    R is the radius of the minimum enclosing ball of `X` in feature space. For several outputs, return the
    maximum.

    >>> X = [[0], [4], [6]]
    >>> round(radius_margin_bound(SVC(kernel="linear", C=math.inf).fit(X, [0, 0, 1]), X), 3)
    9.0
    """
    check_is_fitted(model)
    if not model.kernel_.is_semidefinite:
        raise ValueError("the bound needs a feature space, which only a positive semi-definite kernel has")
    rows = validate_data(model, X, dtype=np.float64, reset=False)
    squared_norm = compute_squared_norms(model.kernel_, model.support_vectors_, model.dual_coef_).max()
    return _compute_squared_radius(model.kernel_, rows) * float(squared_norm)


def _compute_squared_radius(kernel: Kernel, X: Floats) -> float:
    """Return the squared radius of the minimum enclosing ball of `X` in feature space.

    Its centre is Σβᵢφ(xᵢ), where β ≥ 0 sums to 1 and minimises ½βᵀKβ − ½Σβᵢ Kᵢᵢ. This is an instance of the
    dual problem, because the solver preserves the initial Σβ.
    """
    diagonal = kernel.compute_diagonal(X)
    kernel_scale = float(diagonal.max()) or 1.0
    targets = diagonal / 2 + kernel_scale  # positive targets give β ≥ 0; the intercept absorbs the offset
    formulation = Formulation(
        kernel, Loss(epsilon=0.0, ridge=0.0, bound=1.0, one_sided=True), fit_intercept=True
    )
    machine = SupportVectorMachine(formulation, X, targets[None], np.ones(len(X)))
    machine.dual.set_coefficients(0, machine.active_slots[:1], np.ones(1))
    machine.solve(ENCLOSING_BALL_TOLERANCE * kernel_scale)
    coef = machine.coef[0]
    centre_products = evaluate_expansion(kernel, X[coef > 0], coef[coef > 0], X)
    # The maximum distance over the rows is an upper bound even if the centre is inexact.
    return max(0.0, float((diagonal - 2 * centre_products).max() + coef @ centre_products))


def suggest_parameters(X: ArrayLike, y: ArrayLike) -> dict[str, float]:
    """Return `C` and `epsilon` for a kernel with k(x, x) ≈ 1, such as RBF, without a validation set.

    C is three standard deviations of `y`, and ε is 3σ √(ln n / n). The noise σ is estimated from the errors
    of k-nearest-neighbour regression, so `X` should be standardised. See Cherkassky and Ma, "Practical
    selection of SVM parameters and noise estimation for SVM regression".

    Their C is max|ȳ ± 3σ|, so that one coefficient can span the range of y. Here the intercept supplies ȳ,
    and the optimum is invariant to a shift of y. Their rule is therefore applied to centred y, which gives
    the same C in °C as in kelvin. For a model without an intercept, add |ȳ|.

    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 200)
    >>> {name: round(value, 1) for name, value in suggest_parameters(X, y).items()}
    {'C': 2.3, 'epsilon': 0.1}
    """
    rows, targets = check_X_y(X, y, y_numeric=True, ensure_min_samples=2)
    row_count = len(rows)
    neighbour_count = min(NOISE_NEIGHBOURS, row_count - 1)
    errors = targets - KNeighborsRegressor(neighbour_count).fit(rows, targets).predict(None)
    # Each error includes the variance of the neighbours' mean.
    noise_std = math.sqrt(np.mean(errors**2) / (1 + 1 / neighbour_count))
    C = SIGMA_MULTIPLE * float(targets.std()) if np.ptp(targets) else 1.0
    return {"C": C, "epsilon": SIGMA_MULTIPLE * noise_std * math.sqrt(math.log(row_count) / row_count)}
