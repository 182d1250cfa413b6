"""Incremental and decremental support vector regression."""

from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from svr_online.arrays import Floats, Indices
from svr_online.svm.checks import check_boolean, check_positive_integer
from svr_online.svm.estimators.base import (
    KernelEstimator,
    check_sample_weight,
    is_finite_float_array,
    rollback_on_error,
)
from svr_online.svm.losses import make_loss
from svr_online.svm.machine import Formulation, SupportVectorMachine


class OnlineSVR(MultiOutputMixin, RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Support vector regression that stays optimal for its training set as rows are added and removed.

    The optimum is guaranteed, within `tol`, for positive semi-definite kernels. See Wang, Fang, Gao and
    Ma, "Support vector machines regression on-line modelling and its application", Control and Decision 18,
    2003.

    Parameters
    ----------
    kernel : a name, a mapping, a `Kernel` or a function; see `make_kernel`.
    degree, gamma, coef0 : for the named kernels that take them. `gamma` may be "auto", 1 / features, or
        "scale", which also divides by the variance of `X_fit_`, so that every change is a full refit.
    loss : "epsilon_insensitive", "squared_epsilon_insensitive", "huber", "least_squares" or "least_modulus".
    C : the weight of the loss relative to the regulariser ½‖w‖².
    epsilon : the half-width of the ε-tube, or the Huber threshold.
    budget : the maximum row count. Non-support vectors are evicted first, then the oldest rows.
    solver : "active_set", or "qp" for cvxopt.
    tol, max_iter : the stopping criteria. The default `max_iter` grows with the row count.

    Attributes
    ----------
    X_fit_, y_fit_, sample_weight_ : the current training set, oldest row first.
    support_, support_vectors_ : the indices and rows with a nonzero coefficient.
    dual_coef_, intercept_ : of shapes (outputs, support vectors) and (outputs,).

    Examples
    --------
    >>> model = OnlineSVR(kernel="linear", C=100, epsilon=0).fit([[0], [1]], [7, 3])
    >>> model.partial_fit([[2]], [5]).forget([0]).predict([[3]]).round(3)
    array([7.])
    """

    def __init__(
        self,
        *,
        kernel: object = "rbf",
        degree: int = 3,
        gamma: float | str | None = "auto",
        coef0: float = 0.0,
        loss: str = "epsilon_insensitive",
        C: float = 1.0,
        epsilon: float = 0.1,
        fit_intercept: bool = True,
        budget: int | None = None,
        solver: str = "active_set",
        tol: float = 1e-3,
        max_iter: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.loss = loss
        self.C = C
        self.epsilon = epsilon
        self.fit_intercept = fit_intercept
        self.budget = budget
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Replace the training set with `X` and `y`, and solve. `y` may have one column per output."""
        with rollback_on_error(self):
            rows, targets = self._check_samples(X, y, reset=True)
            weights = check_sample_weight(sample_weight, len(rows))
            self._output_shape = targets.shape[1:]
            self._add_samples(None, rows, _transpose_targets(targets), weights)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Append `X` and `y` to the training set, and solve incrementally."""
        if not hasattr(self, "X_fit_"):
            return self.fit(X, y, sample_weight)
        rows, targets = self._check_samples(X, y, reset=False)
        weights = check_sample_weight(sample_weight, len(rows), allow_all_zero=True)
        if targets[0].size != len(self.intercept_):
            raise ValueError(f"y has {targets[0].size} outputs, but the model has {len(self.intercept_)}")
        machine = self.__dict__.pop("_machine", None)
        with rollback_on_error(self):
            self._add_samples(machine or self._rebuild_machine(), rows, _transpose_targets(targets), weights)
        return self

    def forget(self, indices: ArrayLike) -> Self:
        """Remove the rows of `X_fit_` at `indices`, which may be a mask. Later rows are renumbered."""
        check_is_fitted(self)
        row_indices = _check_row_indices(indices, len(self.X_fit_))
        machine = self.__dict__.pop("_machine", None)
        with rollback_on_error(self):
            machine = machine or self._rebuild_machine()
            machine.remove_samples(row_indices)
            self._store_machine(self._solve_or_refit(machine))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return self._compute_decision_values(X).reshape(-1, *self._output_shape)

    def __getstate__(self) -> dict[str, Any]:
        # `_machine` is large, mutable, and can be rebuilt from the training set.
        return {name: value for name, value in super().__getstate__().items() if name != "_machine"}

    def _check_samples(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Floats, Floats]:
        # scikit-learn's checks take a tenth of an update's time, and are redundant for finite float64 arrays.
        if (
            not reset
            and is_finite_float_array(X)
            and is_finite_float_array(y)
            and not hasattr(self, "feature_names_in_")
            and X.shape == (len(X), self.n_features_in_)
            and y.shape == (len(X), *self._output_shape)
        ):
            return X, y
        rows, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, reset=reset)
        if targets.dtype != np.float64:
            targets = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
        return rows, targets

    def _build_formulation(self, X: Floats, weights: Floats) -> Formulation:
        loss = make_loss(self.loss, self.C, self.epsilon)
        return Formulation(
            self._build_kernel(X, weights), loss, check_boolean("fit_intercept", self.fit_intercept)
        )

    def _rebuild_machine(self) -> SupportVectorMachine:
        formulation = self._build_formulation(self.X_fit_, self.sample_weight_)
        return SupportVectorMachine(
            formulation, self.X_fit_, _transpose_targets(self.y_fit_), self.sample_weight_
        )

    def _add_samples(
        self, machine: SupportVectorMachine | None, X: Floats, targets: Floats, weights: Floats
    ) -> None:
        """Add the rows in batches of `budget`, so that the time is linear in the row count."""
        budget = None if self.budget is None else check_positive_integer("budget", self.budget)
        for start in range(0, len(X), budget or len(X)):
            batch = slice(start, start + (budget or len(X)))
            samples = X[batch], targets[:, batch], weights[batch]
            if machine is None:
                machine = SupportVectorMachine(self._build_formulation(X[batch], weights[batch]), *samples)
            else:
                machine.add_samples(*samples)
            machine = self._solve_or_refit(machine)
            if budget and len(machine.active_slots) > budget:
                machine.remove_samples(_select_evicted_rows(machine.coef, budget))
                machine = self._solve_or_refit(machine)
        assert machine is not None
        self._store_machine(machine)

    def _solve_or_refit(self, machine: SupportVectorMachine) -> SupportVectorMachine:
        """Solve `machine`, or a new one if the hyperparameters or the `gamma` from "scale" have changed."""
        X, targets, weights = machine.get_samples()
        formulation = self._build_formulation(X, weights)
        if formulation != machine.formulation:
            machine = SupportVectorMachine(formulation, X, targets, weights)
        self._solve_dual(machine)
        return machine

    def _store_machine(self, machine: SupportVectorMachine) -> None:
        self.X_fit_, targets, self.sample_weight_ = machine.get_samples()
        self.y_fit_ = targets.T.reshape(len(self.X_fit_), *self._output_shape)
        self._set_fitted_attributes(machine, self.X_fit_)
        # An update removes `_machine` until it succeeds, so a partially updated one is never reused.
        self._machine = machine


def _transpose_targets(y: Floats) -> Floats:
    return np.atleast_2d(y.T)


def _select_evicted_rows(coef: Floats, budget: int) -> Indices:
    """Return the indices of the rows over `budget`: non-support vectors first, then the oldest."""
    return np.argsort(coef.any(axis=0), kind="stable")[:-budget]


def _check_row_indices(indices: ArrayLike, row_count: int) -> Indices:
    selection = np.atleast_1d(indices)
    if selection.dtype == bool and selection.shape == (row_count,):
        return cast(Indices, selection.nonzero()[0])
    if selection.size and (selection.ndim > 1 or selection.dtype.kind not in "iu"):
        raise ValueError(f"indices must be integers, or a mask of the {row_count} rows of X_fit_")
    if ((selection < -row_count) | (selection >= row_count)).any():
        raise ValueError(f"indices has a value outside the {row_count} rows of X_fit_")
    return np.unique(selection.astype(np.intp) % row_count)
