"""The base class of the kernel estimators, and the input validation and rollback of all estimators."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from svr_online.arrays import Floats
from svr_online.svm.checks import check_positive, check_positive_integer
from svr_online.svm.dual import TARGET
from svr_online.svm.kernel_config import make_kernel
from svr_online.svm.kernels import Kernel, Linear
from svr_online.svm.machine import SupportVectorMachine
from svr_online.svm.matrix_free import check_finite, evaluate_expansion
from svr_online.svm.qp import solve_dual_qp
from svr_online.svm.tolerance import estimate_rounding_errors

# Rounding error above `tol` is reported only if it also exceeds this fraction of max |y|.
MAX_RELATIVE_ROUNDING_ERROR = 0.002


class KernelEstimator(BaseEstimator):  # type: ignore[misc]
    """The base class of `OnlineSVR` and `SVC`: kernel construction, solving and the decision function."""

    kernel: object
    degree: int
    gamma: float | str | None
    coef0: float
    solver: str
    tol: float
    max_iter: int | None

    @property
    def coef_(self) -> Floats:
        """The primal weights, of shape (outputs, features). Only available with the linear kernel."""
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available with the linear kernel")
        return np.asarray(self.dual_coef_ @ self.support_vectors_)

    def _build_kernel(self, X: Floats, weights: Floats) -> Kernel:
        gamma = None if self.gamma == "auto" else self.gamma
        if gamma == "scale":
            normalised_weights = weights / weights.sum()
            variance = normalised_weights @ ((X - normalised_weights @ X.mean(axis=1)) ** 2).mean(axis=1)
            gamma = float(1 / (X.shape[1] * variance)) if variance > 0 and np.ptp(X) else 1.0
        return make_kernel(self.kernel, gamma=gamma, degree=self.degree, coef0=self.coef0)

    def _solve_dual(self, machine: SupportVectorMachine) -> None:
        tol = check_positive("tol", self.tol)
        max_iter = None if self.max_iter in (None, -1) else check_positive_integer("max_iter", self.max_iter)
        if self.solver == "qp":
            _solve_by_qp(machine)
        elif self.solver != "active_set":
            raise ValueError(f"unknown solver {self.solver!r}; choose active_set or qp")
        # After cvxopt this only verifies the KKT conditions, unless rounding error left a violation above
        # `tol`.
        self.n_iter_ = machine.solve(tol, max_iter)

    def _set_fitted_attributes(self, machine: SupportVectorMachine, X: Floats) -> None:
        """Set the fitted attributes from `machine`, whose active rows are `X`."""
        _check_convergence(machine, self.tol)
        coef = machine.coef
        self.kernel_ = machine.formulation.kernel
        self.support_ = np.flatnonzero(coef.any(axis=0))
        self.support_vectors_ = X.take(self.support_, axis=0)
        self.dual_coef_ = coef.take(self.support_, axis=1)
        self.intercept_ = machine.dual.intercept

    def _compute_decision_values(self, X: ArrayLike) -> Floats:
        """Return f(x) for each row of `X`, with shape (rows, outputs)."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        with np.errstate(all="ignore"):
            if isinstance(self.kernel_, Linear):
                return np.asarray(rows @ self.coef_.T + self.intercept_)
            expansion = evaluate_expansion(self.kernel_, self.support_vectors_, self.dual_coef_, rows)
        return check_finite(expansion).T + self.intercept_


def _solve_by_qp(machine: SupportVectorMachine) -> None:
    if not machine.formulation.kernel.is_semidefinite:
        raise ValueError("solver='qp' needs a positive semi-definite kernel; use the default solver")
    if not machine.cache_gram():
        raise ValueError("solver='qp' takes at most 2,400 rows; use the default solver")
    dual = machine.dual
    for output in range(len(dual.coef)):
        dual.set_coefficients(output, machine.active_slots, solve_dual_qp(dual, output)[machine.active_slots])
        if dual.fit_intercept:
            dual.restore_zero_sum(output)


def _check_convergence(machine: SupportVectorMachine, tol: float) -> None:
    """Raise `ValueError` if the solver diverged, and warn if it did not reach `tol`."""
    dual, tolerance = machine.dual, machine.get_tolerance(tol)
    for output, targets in enumerate(dual.state[TARGET]):
        violation = tolerance.compute_max_violation(dual, output)
        rounding_error = estimate_rounding_errors(dual, output).max()
        has_excessive_rounding = not rounding_error <= max(
            tol, MAX_RELATIVE_ROUNDING_ERROR * np.abs(targets).max()
        )
        if np.isnan(violation) or (has_excessive_rounding and not machine.formulation.kernel.is_semidefinite):
            raise ValueError(
                "the coefficients grew without limit, as they can when the kernel is not positive definite; "
                "lower C or gamma, or use the epsilon_insensitive, huber or least_modulus loss"
            )
        if has_excessive_rounding:
            message = (
                f"rounding may move the predictions by {rounding_error:.2g}; scale the features, or lower C"
            )
        elif violation > tol:
            message = (
                f"the solver stopped at max_iter, {violation:.2g} from the optimum with tol={tol:g}; "
                "scale the features, lower C or raise max_iter"
            )
        else:
            continue
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


@contextmanager
def rollback_on_error(estimator: object) -> Iterator[None]:
    """Restore the attributes of `estimator` if the block raises or is interrupted."""
    saved_attributes = vars(estimator).copy()
    try:
        # Explicit checks report overflow with its cause, so NumPy's warnings are suppressed.
        with np.errstate(all="ignore"):
            yield
    except BaseException:
        estimator.__dict__ = saved_attributes
        raise


def is_finite_float_array(values: object) -> TypeGuard[Floats]:
    """Return whether `values` is a non-empty, finite float64 array, which can skip scikit-learn's checks."""
    if type(values) is not np.ndarray or values.dtype != np.float64:
        return False
    return bool(values.ndim and values.size and np.isfinite(values).all())


def check_sample_weight(
    sample_weight: ArrayLike | None, row_count: int, allow_all_zero: bool = False
) -> Floats:
    """Return `sample_weight` as `row_count` finite, non-negative weights. None means all ones."""
    if sample_weight is None:
        return np.ones(row_count)
    weights = np.array(sample_weight, np.float64)
    if weights.shape not in ((), (row_count,)):
        raise ValueError(f"sample_weight must have shape {(row_count,)}, not {weights.shape}")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative")
    if not (weights.any() or allow_all_zero):
        raise ValueError("every sample weight is zero, so there is nothing to learn from")
    return np.full(row_count, weights)
