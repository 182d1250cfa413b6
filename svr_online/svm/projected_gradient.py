"""The projected gradient method, which solves a well-conditioned subproblem in a few dozen matrix products.

The step lengths alternate between the two Barzilai–Borwein rules, as in Bonettini, Zanella and Zanni, "A
scaled gradient projection method for constrained image deblurring", Inverse Problems 25, 2009.
"""

import math
from collections import deque

import numpy as np

from svr_online.arrays import Floats
from svr_online.svm.subproblem import Subproblem

# A step is the gradient divided by the curvature and by a damping factor, which starts conservatively.
INITIAL_DAMPING = 10.0
# If the ratio of the two step lengths is below a threshold, the paper's rule takes the shortest recent step
# and lowers the threshold. Otherwise it takes the longer step and raises the threshold.
INITIAL_RATIO_THRESHOLD, RATIO_THRESHOLD_FACTOR, STEP_HISTORY_LENGTH = 0.5, 1.1, 3
# If m coefficients change, Newton's method costs about as much as 10 + (m / 50)² gradient steps.
NEWTON_BASE_COST, NEWTON_COST_SCALE = 10, 50
# Intermediate iterates may violate Σβ by this fraction of the last step, which saves a shift iteration.
RELATIVE_SUM_TOLERANCE = 0.1


def run_projected_gradient(problem: Subproblem, tol: float, max_steps: int) -> tuple[int, bool]:
    """Step until the violation is at most `tol`, or until Newton's method would have been cheaper.

    Return the step count, at most `max_steps`, and whether `problem` is optimal.
    """
    coef, residual, curvature = problem.coef, problem.residual, problem.curvature
    step_rule = _BarzilaiBorweinRule(problem)
    best_iterate, max_decrease = (coef, residual), 0.0
    step_count, sum_tolerance, is_optimal = 0, 0.0, False
    while step_count < max_steps:
        step_count += 1
        quadratic_term = step_rule.damping * curvature
        new_coef, shift = problem.solve_for_intercept_shift(
            residual + quadratic_term * coef, quadratic_term, sum_tolerance
        )
        delta = new_coef - coef
        gram_delta = problem.multiply_approximately(delta)
        coef, residual = new_coef, residual - gram_delta
        residual -= shift
        proximal_term, changed_count = quadratic_term * delta, np.count_nonzero(delta)
        # proximal_term − gram_delta bounds the KKT violation at `new_coef`. The first test is cheaper.
        is_optimal = (
            proximal_term.dot(proximal_term) <= changed_count * tol**2
            and _compute_violation_bound(proximal_term - gram_delta, problem) <= tol
        )
        decrease = problem.compute_objective_decrease(coef, residual)
        if is_optimal or decrease > max_decrease:  # the method is non-monotone
            best_iterate, max_decrease = (coef, residual), decrease
        newton_cost = NEWTON_BASE_COST + (changed_count / NEWTON_COST_SCALE) ** 2
        if is_optimal or step_count > newton_cost or not step_rule.update_damping(delta, gram_delta):
            break
        sum_tolerance = RELATIVE_SUM_TOLERANCE * math.sqrt(delta.dot(delta))
    problem.accept_iterate(*best_iterate)
    return step_count, bool(is_optimal)


def _compute_violation_bound(errors: Floats, problem: Subproblem) -> float:
    return float(errors.max() - errors.min() if problem.fit_intercept else abs(errors).max())


class _BarzilaiBorweinRule:
    """Computes each step's `damping` from the curvature along the previous step."""

    def __init__(self, problem: Subproblem) -> None:
        self.damping = INITIAL_DAMPING
        self._problem = problem
        self._ratio_threshold = INITIAL_RATIO_THRESHOLD
        self._recent_dampings: deque[float] = deque(maxlen=STEP_HISTORY_LENGTH)

    def update_damping(self, delta: Floats, gram_delta: Floats) -> bool:
        """Update `damping` after the step `delta`. Return False if the curvature along it is not positive."""
        problem = self._problem
        step_curvature = float(delta.dot(gram_delta))
        if not step_curvature > 0:
            return False
        # Use only the changed coefficients, and only the part of `gram_delta` that no intercept absorbs.
        weights = (delta != 0) / problem.curvature
        weighted_product = gram_delta * weights
        squared_norm = float(weighted_product.dot(gram_delta))
        if problem.fit_intercept:
            squared_norm -= problem.compute_sum(weighted_product) ** 2 / problem.compute_sum(weights)
        long_step_damping = step_curvature / float(delta.dot(problem.curvature * delta))
        short_step_damping = squared_norm / step_curvature
        self._recent_dampings.append(short_step_damping)
        if long_step_damping < self._ratio_threshold * short_step_damping:
            self.damping = max(self._recent_dampings)
            self._ratio_threshold /= RATIO_THRESHOLD_FACTOR
        else:
            self.damping = long_step_damping
            self._ratio_threshold *= RATIO_THRESHOLD_FACTOR
        return True
