"""The dual problem of every kernel model in this package. With f(x) = Σ βᵢ k(xᵢ, x) + b:

    minimise    ½ βᵀ(K + diag ρ)β − yᵀβ + ε Σ|βᵢ|
    subject to  lowerᵢ ≤ βᵢ ≤ upperᵢ,  and Σβᵢ = 0 if b is fitted.

With the residual r = y − (K + diag ρ)β, the KKT conditions hold when every rᵢ − b lies between a minimum and
a maximum residual that depend only on βᵢ. The excess over the maximum is the up violation, which is the
negative gradient for increasing βᵢ. The deficit below the minimum is the down violation.

A coefficient is free if it is strictly inside its bounds and, where ε > 0, nonzero. Otherwise it is fixed.
"""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svr_online.arrays import Floats, Indices
from svr_online.svm.losses import Loss

TARGET, COEF, RESIDUAL, RIDGE, LOWER, UPPER, MIN_RESIDUAL, MAX_RESIDUAL = range(8)
# A nonzero sum is removed by scaling coefficients whose total is this multiple of it. None of them then
# reaches 0, where it would leave the free set and have to be added again.
SUM_CORRECTION_FACTOR = 3


class DualProblem:
    """The dual problem of several outputs over one Gram matrix, whose slots are reused in place.

    The caller owns `gram` and must keep it finite. The life cycle of a slot is: write its row and column of
    `gram`, activate it, set its target for each output when that is available, and clear it before it is
    written again. Both bounds of a coefficient are 0 until its target is set.

    All mutable data is in `state`, which has shape (8, outputs, slots) and the dtype of `gram`. After
    `dual.state[...] = saved`, the solver continues bit for bit.

    >>> from svr_online.svm.descent import run_coordinate_descent
    >>> dual = DualProblem(np.eye(2), output_count=1, loss=Loss(epsilon=0.5, ridge=0, bound=2))
    >>> dual.set_targets(0, [0, 1], [1.5, -9.0])
    >>> run_coordinate_descent(dual, tol=1e-6, max_updates=10), dual.coef
    (2, array([[ 1., -2.]]))
    """

    def __init__(self, gram: Floats, output_count: int, loss: Loss, fit_intercept: bool = False) -> None:
        self.gram = gram
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.state: Floats = np.zeros((8, output_count, len(gram)), gram.dtype)
        self.state[MIN_RESIDUAL], self.state[MAX_RESIDUAL] = -np.inf, np.inf

    @property
    def coef(self) -> Floats:
        """β, of shape (outputs, slots)."""
        return self.state[COEF, ...]

    @property
    def intercept(self) -> Floats:
        """b for each output: the midpoint of the interval that the KKT conditions allow."""
        if not self.fit_intercept:
            return np.zeros(len(self.coef), self.state.dtype)
        max_violations = np.array([violations.max(axis=1) for violations in self.compute_violations()])
        min_intercept, negated_max_intercept = np.where(max_violations == -np.inf, 0, max_violations)
        return np.asarray((min_intercept - negated_max_intercept) / 2)

    def activate_slot(self, slot: int) -> Floats:
        """Initialise the residuals of a cleared `slot` from its new Gram row, and return its predictions."""
        expansion: Floats = self.coef @ self.gram[slot]
        self.state[RESIDUAL, :, slot] = -expansion
        return np.asarray(expansion + self.intercept)

    def multiply_gram(self, slots: Indices, weights: Floats) -> Floats:
        """Return `weights @ gram[slots]`."""
        return np.asarray(np.dot(weights, self.gram.take(slots, axis=0)))

    def select_output(self, output: int) -> DualProblem:
        """Return the problem of one `output`, as a view that shares `state`."""
        view = copy(self)
        view.state = self.state[:, output : output + 1]
        return view

    def get_gram_diagonal(self) -> Floats:
        return self.gram.diagonal()

    def set_targets(
        self, outputs: ArrayLike, slots: ArrayLike, targets: ArrayLike, weights: Floats | float = 1.0
    ) -> None:
        """Set `targets` at unlabelled (`outputs`, `slots`) pairs. `weights` are positive and multiply C."""
        index: Any = (outputs, slots)
        target, _, residual, ridge, lower, upper, _, _ = self.state
        target[index] = targets
        residual[index] += target[index]
        ridge[index] = np.divide(self.loss.ridge, weights)
        bound = np.multiply(self.loss.bound, weights)
        lower[index], upper[index] = -bound, bound
        if self.loss.one_sided:
            lower[index] = np.where(target[index] > 0, 0, -bound)
            upper[index] = np.where(target[index] > 0, bound, 0)
        self.state[MIN_RESIDUAL][index], self.state[MAX_RESIDUAL][index] = self.get_residual_bounds(
            0.0, lower[index], upper[index]
        )

    def clear_slot(self, slot: int) -> None:
        """Remove `slot` from every output's problem, and keep the other coefficients feasible."""
        slot_state = self.state[:, :, slot]
        was_support_vector = slot_state[COEF].any()
        if was_support_vector:
            self.state[RESIDUAL] += self.multiply_gram(np.array([slot]), slot_state[COEF, :, None])
        slot_state[:] = 0
        slot_state[MIN_RESIDUAL], slot_state[MAX_RESIDUAL] = -np.inf, np.inf
        if was_support_vector and self.fit_intercept:
            for output in range(len(self.coef)):
                self.restore_zero_sum(output)

    def set_coefficients(
        self, output: int, slots: Indices, values: Floats, gram_product: Floats | None = None
    ) -> None:
        """Set the coefficients of `output` at `slots` to `values`, and update the residuals and their bounds.

        `gram_product` is the Gram matrix times the change in the coefficients, if it is already computed.
        """
        _, coef, residual, ridge, lower, upper, min_residual, max_residual = self.state[:, output]
        delta = values - coef[slots]
        coef[slots] = values
        residual -= self.multiply_gram(slots, delta) if gram_product is None else gram_product
        residual[slots] -= ridge[slots] * delta
        min_residual[slots], max_residual[slots] = self.get_residual_bounds(
            values, lower[slots], upper[slots]
        )

    def get_residual_bounds(
        self, coef: Floats | float, lower: Floats, upper: Floats
    ) -> tuple[Floats, Floats]:
        """Return the minimum and maximum residual at which `coef` satisfies the KKT conditions."""
        epsilon = self.loss.epsilon
        # Both sums convert a signed zero to +0, so that a zero coefficient has the interval [−ε, ε].
        min_residual = np.where(coef > lower, -np.copysign(epsilon, 0.0 - coef), -np.inf)
        max_residual = np.where(coef < upper, np.copysign(epsilon, 0.0 + coef), np.inf)
        return min_residual, max_residual

    def compute_violations(self, output: int | slice = slice(None)) -> tuple[Floats, Floats]:
        """Return each coefficient's up and down violation, or −∞ where a bound blocks that direction."""
        residual = self.state[RESIDUAL, output]
        return residual - self.state[MAX_RESIDUAL, output], self.state[MIN_RESIDUAL, output] - residual

    def combine_violations(self, max_up: float | np.floating, max_down: float | np.floating) -> float:
        """Return LIBSVM's stopping criterion from an output's maximum violations. It is ≤ 0 at the optimum.

        With an intercept the zero-sum constraint moves coefficients in pairs, so the two violations add.
        """
        return float(max_up + max_down) if self.fit_intercept else max(float(max_up), float(max_down))

    def restore_zero_sum(self, output: int) -> None:
        """Restore Σβ = 0 by shrinking coefficients with the sign of the sum, in order of increasing cost."""
        coef = self.coef[output]
        coef_sum = coef.sum()
        sign = np.sign(coef_sum)
        candidate_slots = np.flatnonzero(sign * coef > 0)
        costs = sign * self.state[RESIDUAL, output, candidate_slots]
        candidate_slots = candidate_slots[np.argsort(costs, kind="stable")]
        if len(candidate_slots):
            slot_count = 1 + np.searchsorted(
                np.cumsum(coef[candidate_slots] / coef_sum), SUM_CORRECTION_FACTOR
            )
            slots = candidate_slots[:slot_count]
            self.set_coefficients(output, slots, coef[slots] * max(0, 1 - coef_sum / coef[slots].sum()))
