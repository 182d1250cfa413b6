"""Support vector regression on user-defined basis functions."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from svr_online.arrays import Floats
from svr_online.svm.checks import check_boolean
from svr_online.svm.estimators.base import check_sample_weight, rollback_on_error
from svr_online.svm.losses import make_loss
from svr_online.svm.primal import solve_primal_qp

type BasisFunction = Callable[[Floats], ArrayLike]


class BasisSVR(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Support vector regression on basis functions, f(x) = Σ wⱼ fⱼ(x) + w₀. It needs the `qp` extra.

    The solution has minimum norm, so even noiseless data gives the true weights only as `epsilon` nears 0.
    After Kornienko's worked example of SVM regression, MachineLearning.ru, 2010.

    Parameters
    ----------
    basis : functions, or a mapping from names to them; by default the features themselves.
        Each takes X, of shape (rows, features), and returns a value for each row, or a constant.
    loss, C, epsilon, fit_intercept : as in `OnlineSVR`.

    Attributes
    ----------
    coef_, intercept_ : w, in the order of `basis`, and w₀.
    weights_ : w, keyed by function name.
    objective_ : ½‖w‖² plus the losses, at the optimum.

    Examples
    --------
    >>> x = np.linspace(0, 6, 20)[:, None]
    >>> model = BasisSVR({"x": lambda x: x, "sin x": np.sin}, C=10, epsilon=0)
    >>> weights = model.fit(x, (2 * x - np.sin(x)).ravel()).weights_
    >>> {name: round(weight, 3) for name, weight in weights.items()}
    {'x': 2.0, 'sin x': -1.0}
    """

    def __init__(
        self,
        basis: Sequence[BasisFunction] | Mapping[str, BasisFunction] | None = None,
        *,
        loss: str = "epsilon_insensitive",
        C: float = 1.0,
        epsilon: float = 0.1,
        fit_intercept: bool = True,
    ) -> None:
        self.basis = basis
        self.loss = loss
        self.C = C
        self.epsilon = epsilon
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        with rollback_on_error(self):
            loss = make_loss(self.loss, self.C, self.epsilon)
            fit_intercept = check_boolean("fit_intercept", self.fit_intercept)
            rows, targets = validate_data(self, X, y, dtype=np.float64)
            targets = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
            weights = check_sample_weight(sample_weight, len(rows))
            positive_mask = weights > 0
            self._functions = None if self.basis is None else _name_basis_functions(self.basis)
            self.coef_, self.intercept_, self.objective_, has_converged = solve_primal_qp(
                self._compute_features(rows[positive_mask]),
                targets[positive_mask],
                weights[positive_mask],
                loss,
                fit_intercept,
            )
            names = self._functions or getattr(
                self, "feature_names_in_", [f"x{i}" for i in range(rows.shape[1])]
            )
            self.weights_ = dict(zip(names, self.coef_.tolist(), strict=True))
            if not has_converged:
                message = "cvxopt stopped short of the optimum; scale the features and targets, or lower C"
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        features = self._compute_features(validate_data(self, X, dtype=np.float64, reset=False))
        return np.asarray(features @ self.coef_ + self.intercept_)

    def _compute_features(self, X: Floats) -> Floats:
        if self._functions is None:
            return X
        features = np.empty((len(X), len(self._functions)))
        for column, (name, function) in zip(features.T, self._functions.items(), strict=True):
            with np.errstate(all="ignore"):
                values = np.asarray(function(X), np.float64)
            if values.shape not in ((), (len(X),), (len(X), 1)):
                raise ValueError(
                    f"basis function {name!r} must give one value a row, not shape {values.shape}"
                )
            if not np.isfinite(values).all():
                raise ValueError(f"basis function {name!r} gave NaN or infinity; keep X inside its domain")
            column[:] = values.ravel()
        return features


def _name_basis_functions(basis: object) -> dict[str, BasisFunction]:
    functions: dict[str, BasisFunction] = {}
    if isinstance(basis, Mapping):
        functions.update(basis)
    elif isinstance(basis, Sequence):
        for index, function in enumerate(basis):
            name = getattr(function, "__name__", "")
            functions[name if name.isidentifier() and name not in functions else f"f{index}"] = function
    if not functions or not all(map(callable, functions.values())):
        raise ValueError("basis must be a list of functions, or a mapping from names to functions")
    return functions
