"""A semismooth Newton augmented Lagrangian method, which needs a few dozen steps for any conditioning of K.

The subproblem gets a proximal term ½ Σ dampingᵢ (βᵢ − centreᵢ)². The proximal problem has a smooth primal in
an unconstrained iterate w. The proximal map of the residuals of w gives coefficients β(w), and the proximal
problem is solved where K (β(w) − w) = 0. When that holds approximately, the centre moves to β(w) and the
damping decreases. The intercept has a proximal term too, which adds a constant to the kernel.

Li, Sun and Toh, "A highly efficient semismooth Newton augmented Lagrangian method for solving Lasso
problems", SIAM Journal on Optimization 28, 2018.
"""

import numpy as np

from svr_online.arrays import Floats, Indices
from svr_online.svm.subproblem import SMALL_STEP_DAMPING, Subproblem
from svr_online.svm.tolerance import MACHINE_EPSILON

MAX_STEPS = 200  # several times the typical count, unless rounding error prevents convergence
# Damping is relative to the curvature. Below the minimum, rounding error dominates the Cholesky factor.
INITIAL_DAMPING, MIN_DAMPING = 0.1, 1e-12
# The damping is divided by this factor. A larger one gives each proximal problem a poor warm start.
DAMPING_DECAY_FACTOR = 4.0
# A proximal problem has converged when its error is within this multiple of the proximal term.
INNER_TOLERANCE_FACTOR = 8.0
# The constant added to the kernel, relative to the mean curvature. A large one speeds up the intercept.
KERNEL_OFFSET = 10.0
# The line search ends when the slope is this fraction of its initial value, or at the iteration limit.
SLOPE_TOLERANCE, MAX_LINE_SEARCH_ITERATIONS = 0.1, 20


def run_semismooth_newton(problem: Subproblem, tol: float, max_steps: int) -> tuple[int, bool]:
    """Step until the violation is at most `tol`. Return the step count, and whether `problem` is optimal."""
    proximal_problem = _ProximalProblem(problem)
    step_count, is_optimal = 0, False
    try:
        while not is_optimal and step_count < min(max_steps, MAX_STEPS):
            step_count += 1
            violation_bound = proximal_problem.take_step(is_first_step=step_count == 1)
            is_optimal = violation_bound <= tol / 2
            coef_norm = problem.compute_sum(abs(proximal_problem.coef))
            if violation_bound <= MACHINE_EPSILON * problem.mean_curvature * coef_norm:
                break  # only rounding error remains
    except np.linalg.LinAlgError:
        pass
    problem.accept_iterate(proximal_problem.coef, proximal_problem.compute_residual())
    return step_count, is_optimal


class _ProximalProblem:
    """The proximal problem at the primal iterate w, which is `_primal`.

    `coef` is β(w), the proximal map of `_linear_term` = y − K w − b + damping · centre. `_error` is β(w) − w,
    `_gram_error` is K · error, and `_proximal_gradient` is damping · (β(w) − centre).
    """

    coef: Floats
    _linear_term: Floats
    _error: Floats
    _gram_error: Floats
    _proximal_gradient: Floats

    def __init__(self, problem: Subproblem) -> None:
        self._problem = problem
        self._relative_damping = _compute_initial_damping(problem)
        self._offset = (
            KERNEL_OFFSET * problem.mean_curvature * max(1, self._relative_damping) * problem.fit_intercept
        )
        self._damping = self._relative_damping * problem.curvature
        self._quadratic_term = problem.ridge + self._damping
        self.coef = self._centre = self._primal = problem.coef
        self._linear_term = problem.residual + self._quadratic_term * self.coef
        self._error = self._gram_error = self._proximal_gradient = np.zeros(len(self.coef))

    def compute_residual(self) -> Floats:
        """Return the residual of `coef`, minus the intercept."""
        diagonal_terms: Floats = self._damping * self._centre + self._problem.ridge * self.coef
        return self._linear_term - diagonal_terms - self._gram_error

    def take_step(self, is_first_step: bool) -> float:
        """Take one Newton step, and return an upper bound on the KKT violation of `coef`."""
        problem = self._problem
        free_slots = problem.get_free_mask(self.coef).nonzero()[0]
        proximal_term = self._proximal_gradient.dot(self.coef - self._centre)
        if is_first_step or self._error.dot(self._gram_error) <= INNER_TOLERANCE_FACTOR * proximal_term:
            if not is_first_step:
                self._update_centre()
            self._take_predictor_step(free_slots)
        else:
            self._run_line_search(*self._compute_newton_direction(free_slots))
        self._error = self.coef - self._primal
        self._gram_error = self._multiply_with_offset(self._error)
        self._proximal_gradient = self._damping * (self.coef - self._centre)
        # Restoring Σβ will also change the residuals.
        sum_correction = (
            abs(problem.compute_sum_error(self.coef)) * problem.mean_curvature * problem.fit_intercept
        )
        return float(abs(self._proximal_gradient - self._gram_error).max()) + sum_correction

    def _multiply_with_offset(self, vector: Floats) -> Floats:
        product = self._problem.gram.multiply(vector)
        product += self._offset * self._problem.compute_sum(vector)
        return product

    def _update_centre(self) -> None:
        problem = self._problem
        sum_error = problem.compute_sum_error(self._primal)
        self._linear_term -= self._damping * self._centre + self._offset * sum_error
        self._relative_damping = max(self._relative_damping / DAMPING_DECAY_FACTOR, MIN_DAMPING)
        self._damping, self._centre = self._relative_damping * problem.curvature, self.coef
        self._quadratic_term = problem.ridge + self._damping
        self._linear_term += self._damping * self._centre

    def _take_predictor_step(self, free_slots: Indices) -> None:
        """Move to the solution of a new proximal problem, assuming that `free_slots` does not change."""
        thresholds = np.copysign(self._problem.epsilon, self.coef[free_slots])
        free_coef = (self._linear_term[free_slots] - thresholds) / self._quadratic_term[free_slots]
        self._error[free_slots] = free_coef - self._primal[free_slots]
        self._gram_error = self._multiply_with_offset(self._error)
        direction, gram_delta = self._compute_newton_direction(free_slots)
        self._primal, self._linear_term = self._primal + direction, self._linear_term - gram_delta
        self.coef = self._problem.apply_proximal_map(self._linear_term, self._quadratic_term)

    def _compute_newton_direction(self, free_slots: Indices) -> tuple[Floats, Floats]:
        """Return the Newton direction for w, and the decrease in `_linear_term` along it."""
        if not len(free_slots):
            return self._error, self._gram_error
        correction = np.zeros(len(self._error))
        correction[free_slots] = self._problem.gram.solve_newton_system(
            self._error, self._gram_error, self._offset, free_slots, self._quadratic_term[free_slots]
        )
        return self._error - correction, self._gram_error - self._multiply_with_offset(correction)

    def _run_line_search(self, direction: Floats, gram_delta: Floats) -> None:
        """Take the full step along `direction`, or find a zero of the primal's slope by regula falsi."""
        initial_slope = -float(self._error.dot(gram_delta))
        low, low_slope, high, high_slope, step_length = 0.0, initial_slope, 1.0, 0.0, 1.0
        for iteration in range(MAX_LINE_SEARCH_ITERATIONS):
            primal = self._primal + step_length * direction
            linear_term = self._linear_term - step_length * gram_delta
            self.coef = self._problem.apply_proximal_map(linear_term, self._quadratic_term)
            slope = float(gram_delta.dot(primal - self.coef))
            if (
                initial_slope >= 0
                or abs(slope) <= -SLOPE_TOLERANCE * initial_slope
                or (slope < 0 and not iteration)
            ):
                break
            # Halving the slope at the other endpoint keeps it from stagnating, as in the Illinois algorithm.
            if slope > 0:
                high, high_slope, low_slope = step_length, slope, low_slope / 2 if iteration else low_slope
            else:
                low, low_slope, high_slope = step_length, slope, high_slope / 2
            step_length = low + (high - low) * low_slope / (low_slope - high_slope)
        self._primal, self._linear_term = primal, linear_term


def _compute_initial_damping(problem: Subproblem) -> float:
    """Return a relative damping that decreases with the distance from the optimum.

    It is at least large enough that the mean gradient moves no coefficient past the mean bound.
    """
    quadratic_term = SMALL_STEP_DAMPING * problem.curvature
    next_coef = problem.apply_proximal_map(problem.residual + quadratic_term * problem.coef, quadratic_term)
    gradients = quadratic_term * (next_coef - problem.coef)
    mean_gradient = problem.compute_sum(abs(gradients)) / max(1, int(np.count_nonzero(gradients)))
    mean_bound = problem.compute_sum(np.maximum(problem.upper, -problem.lower)) / len(gradients)
    relative_distance = mean_gradient / problem.target_scale if mean_gradient < problem.target_scale else 1.0
    return max(
        mean_gradient / (mean_bound * problem.mean_curvature),
        INITIAL_DAMPING * relative_distance,
        MIN_DAMPING,
    )
