"""The dual problem on a working set, as used by the projected gradient and Newton methods."""

import math

import numpy as np
from numpy.typing import NDArray

from svr_online.arrays import Floats, Indices
from svr_online.svm.dual import DualProblem
from svr_online.svm.gram_operators import GramOperator

# The minimum curvature, relative to the mean. A row near the origin would have an unbounded step.
MIN_RELATIVE_CURVATURE = 0.5
# The target and maximum error of Σβ, relative to Σ|β|. If the kernel values are tiny relative to the targets,
# the intercept has too little precision for either.
SUM_TOLERANCE, MAX_SUM_ERROR = 1e-13, 1e-10
# The intercept search typically takes two or three iterations. After the first count it also bisects.
NEWTON_SHIFT_ITERATIONS, MAX_SHIFT_ITERATIONS = 6, 100
BRACKET_GROWTH_FACTOR = 4
# A step this many times shorter than the exact coordinate step hardly changes the other residuals.
SMALL_STEP_DAMPING = 100.0


class Subproblem:
    """The problem of one output on `slots`, with all other coefficients constant.

    It operates on copies of the state. `coef` is always within its bounds, and `residual` is its residual
    minus the intercept. `delta` is the total change in `coef`, and `gram_delta` is K · delta.
    """

    def __init__(
        self, dual: DualProblem, output: int, slots: Indices, gram: GramOperator, intercept: float
    ) -> None:
        state = dual.state[:, output].take(slots, axis=1)
        target, self.coef, residual, self.ridge, self.lower, self.upper, _, _ = state
        self.residual = residual - intercept
        self.gram = gram
        self.epsilon, self.fit_intercept = dual.loss.epsilon, dual.fit_intercept
        self._has_ridge = bool(dual.loss.ridge)
        self._ones = np.ones(len(slots))
        self._required_sum = self.compute_sum(self.coef)
        self._initial_state = self.coef, self.residual
        self.delta: Floats = np.zeros(len(slots))
        self.gram_delta: Floats = np.zeros(len(slots))
        self.target_scale = self.compute_sum(abs(target - self.compute_sum(target) / len(slots))) / len(slots)
        curvature = dual.get_gram_diagonal()[slots] + self.ridge
        self.mean_curvature = self.compute_sum(curvature) / len(slots) or 1.0
        self.curvature = np.maximum(curvature, MIN_RELATIVE_CURVATURE * self.mean_curvature)

    @property
    def has_improved(self) -> bool:
        """Whether the objective has decreased and Σβ is preserved to within `MAX_SUM_ERROR`."""
        sum_error = abs(self.compute_sum_error(self.coef)) if self.fit_intercept else 0.0
        return (
            sum_error <= MAX_SUM_ERROR * self.compute_sum(abs(self.coef))
            and self.compute_objective_decrease(self.coef, self.residual) > 0
        )

    def compute_sum(self, values: Floats) -> float:
        """Return the sum of `values` as a dot product, which has a third of the overhead of `sum()`."""
        return float(values.dot(self._ones))

    def compute_sum_error(self, coef: Floats) -> float:
        """Return the sum of `coef` minus the sum that the equality constraint requires."""
        return self.compute_sum(coef) - self._required_sum

    def multiply_approximately(self, delta: Floats) -> Floats:
        """Return (K + diag ρ) · `delta`, the decrease in the residuals, to at least six digits."""
        product = self.gram.multiply_approximately(delta)
        if self._has_ridge:
            product += self.ridge * delta
        return product

    def get_free_mask(self, coef: Floats) -> NDArray[np.bool]:
        free_mask: NDArray[np.bool] = coef > self.lower
        free_mask &= coef < self.upper
        if self.epsilon:
            free_mask &= coef != 0
        return free_mask

    def apply_proximal_map(self, linear_term: Floats, quadratic_term: Floats) -> Floats:
        """Return each β within its bounds that minimises ½ quadratic_term β² − linear_term β + ε|β|."""
        if self.epsilon:
            linear_term = linear_term - np.minimum(np.maximum(linear_term, -self.epsilon), self.epsilon)
        coef: Floats = linear_term / quadratic_term
        np.maximum(coef, self.lower, out=coef)
        np.minimum(coef, self.upper, out=coef)
        return coef

    def solve_for_intercept_shift(
        self, linear_term: Floats, quadratic_term: Floats, sum_tolerance: float = 0.0
    ) -> tuple[Floats, float]:
        """Find the shift of `linear_term` at which the proximal map preserves Σβ to within `sum_tolerance`.

        Return the coefficients and the shift. The root finder is Newton's method, safeguarded by bisection.
        """
        shift, min_shift, max_shift, bracket_step = 0.0, -math.inf, math.inf, 0.0
        coef = self.apply_proximal_map(linear_term, quadratic_term)
        for iteration in range(MAX_SHIFT_ITERATIONS if self.fit_intercept else 0):
            sum_error = self.compute_sum_error(coef)
            if abs(sum_error) <= (sum_tolerance or SUM_TOLERANCE * self.compute_sum(abs(coef))):
                break
            min_shift, max_shift = (shift, max_shift) if sum_error > 0 else (min_shift, shift)
            if slope := self.compute_sum(self.get_free_mask(coef) / quadratic_term):
                shift += sum_error / slope
            else:
                # No coefficient is free at this shift, so expand the bracket geometrically.
                bracket_step *= BRACKET_GROWTH_FACTOR
                bracket_step = bracket_step or abs(sum_error) / self.compute_sum(1 / quadratic_term)
                shift += math.copysign(bracket_step, sum_error)
            is_bisection_due = iteration > NEWTON_SHIFT_ITERATIONS and iteration % 2
            if max_shift - min_shift < math.inf and (is_bisection_due or not min_shift < shift < max_shift):
                shift = (min_shift + max_shift) / 2
                if shift in (min_shift, max_shift):
                    break
            coef = self.apply_proximal_map(linear_term - shift, quadratic_term)
        return coef, shift

    def accept_iterate(self, coef: Floats, residual: Floats) -> None:
        """Adopt `coef`, whose residual is `residual`, after a short proximal step that restores Σβ."""
        quadratic_term = SMALL_STEP_DAMPING * self.curvature
        self.coef, shift = self.solve_for_intercept_shift(residual + quadratic_term * coef, quadratic_term)
        initial_coef, initial_residual = self._initial_state
        self.delta = self.coef - initial_coef
        self.gram_delta = self.gram.multiply(self.delta)
        self.residual = initial_residual - self.gram_delta - self.ridge * self.delta
        # The mean difference between the recomputed residual and `residual` is the change in the intercept.
        self.residual -= shift + self.compute_sum(self.residual - residual) / len(coef)

    def compute_objective_decrease(self, coef: Floats, residual: Floats) -> float:
        """Return the decrease in the objective from the initial point to `coef`, with its `residual`."""
        initial_coef, initial_residual = self._initial_state
        decrease = float((coef - initial_coef).dot(initial_residual + residual)) / 2
        if self.epsilon:
            decrease -= self.epsilon * self.compute_sum(abs(coef) - abs(initial_coef))
        return decrease
