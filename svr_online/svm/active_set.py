"""The active-set method, which reaches the optimum quickly after a few samples are added or removed.

Between 0 and a bound the objective is quadratic, so one Newton step minimises it for any condition number of
the Gram matrix. The method only has to identify the set of free coefficients.
"""

import math

import numpy as np

from svr_online.arrays import Floats, Indices, find_largest_indices
from svr_online.svm.descent import run_coordinate_descent
from svr_online.svm.dual import MAX_RESIDUAL, MIN_RESIDUAL, RESIDUAL, DualProblem
from svr_online.svm.factor import InverseFactor
from svr_online.svm.tolerance import FINE_TOLERANCE_FACTOR, Tolerance

# Fixed coefficients freed per iteration and direction. If more were, most would return to their bounds.
MAX_ENTERING_SLOTS = 4
# Coordinate descent and the active-set method alternate, with this iteration limit for each phase.
PHASE_ITERATIONS_PER_SLOT = 2


def solve_by_active_set(
    dual: DualProblem,
    output: int,
    tolerance: Tolerance,
    max_iter: int,
    factor: InverseFactor,
    is_near_optimum: bool,
) -> int:
    """Alternate coordinate descent and the active-set method on a cached Gram matrix.

    If `is_near_optimum`, start with the active-set method. Return the count of updates and Newton steps.
    """
    iteration_count, phase_limit = 0, PHASE_ITERATIONS_PER_SLOT * len(dual.gram)
    while iteration_count < max_iter and tolerance.compute_max_violation(dual, output) > tolerance.tol:
        phase_tolerance = tolerance
        if iteration_count or not is_near_optimum:
            factor.reset()
            # After the cost of a new factorisation, a tighter tolerance is almost free.
            phase_tolerance = Tolerance(FINE_TOLERANCE_FACTOR * tolerance.tol, tolerance.rounding_bound)
            max_updates = min(phase_limit, max_iter - iteration_count)
            iteration_count += run_coordinate_descent(dual.select_output(output), tolerance.tol, max_updates)
        max_steps = min(phase_limit, max_iter - iteration_count)
        # A count of at least 1 terminates the loop even if rounding error prevents all progress.
        iteration_count += max(1, _iterate_active_set(dual, output, phase_tolerance, max_steps, factor))
    return iteration_count


def _iterate_active_set(
    dual: DualProblem, output: int, tolerance: Tolerance, max_steps: int, factor: InverseFactor
) -> int:
    """Iterate until `output` is optimal or the objective stops decreasing. Return the Newton step count."""
    step_count = 0
    up_violations, down_violations = tolerance.compute_violations(dual, output)
    while step_count < max_steps:
        free_indices, intercept = find_free_slots(dual, output)
        up_violations, down_violations = up_violations - intercept, down_violations + intercept
        # A fixed coefficient enters only if its violation exceeds the free ones', so those converge first.
        free_violations = np.maximum(up_violations[free_indices], down_violations[free_indices])
        threshold = free_violations.max(initial=tolerance.tol / 2)
        entering_up = _select_entering_slots(up_violations, threshold)
        entering_down = _select_entering_slots(down_violations, threshold)
        slots = np.concatenate([free_indices, entering_up, entering_down])
        newton_step_count, has_improved = _minimise_on_slots(dual, output, slots, intercept, factor)
        step_count += newton_step_count
        up_violations, down_violations = tolerance.compute_violations(dual, output)
        if (
            not has_improved
            or dual.combine_violations(up_violations.max(), down_violations.max()) <= tolerance.tol
        ):
            break
    return step_count


def find_free_slots(dual: DualProblem, output: int) -> tuple[Indices, float]:
    """Return the slots of the free coefficients of `output`, and the intercept that they imply."""
    max_residual = dual.state[MAX_RESIDUAL, output]
    free_indices = (dual.state[MIN_RESIDUAL, output] == max_residual).nonzero()[0]
    if dual.fit_intercept and len(free_indices):
        intercepts = dual.state[RESIDUAL, output][free_indices] - max_residual[free_indices]
        return free_indices, intercepts.sum() / len(free_indices)
    return free_indices, dual.select_output(output).intercept[0]


def _select_entering_slots(violations: Floats, threshold: float) -> Indices:
    slots = (violations > threshold).nonzero()[0]
    return slots[find_largest_indices(violations[slots], MAX_ENTERING_SLOTS)]


def _minimise_on_slots(
    dual: DualProblem, output: int, slots: Indices, intercept: float, factor: InverseFactor
) -> tuple[int, bool]:
    """Minimise over `slots`. Return the step count, and whether the objective decreased."""
    _, coef, residual, ridge, lower, upper, min_residual, max_residual = dual.state[:, output]
    factor.set_slots(slots, dual.gram, ridge)
    slots = factor.slots
    initial_coef = coef[slots]
    initial_residual = residual[slots] - intercept
    slot_max_residual = max_residual[slots]
    # Each coefficient keeps its sign, so its optimal residual is on the ε-tube's boundary of that sign.
    target_residual = np.where(initial_residual > slot_max_residual, slot_max_residual, min_residual[slots])
    box_lower = np.where(target_residual > 0, 0.0, lower[slots])
    box_upper = np.where(target_residual < 0, 0.0, upper[slots])
    negative_gradient = initial_residual - target_residual
    new_coef, step_count = _minimise_in_box(
        factor.root, negative_gradient, initial_coef, box_lower, box_upper, dual.fit_intercept
    )
    dual.set_coefficients(output, slots, new_coef)
    mean_residual = (initial_residual + residual[slots] - intercept) / 2
    has_improved = bool((new_coef - initial_coef) @ (mean_residual - target_residual) > 0)
    if not has_improved:  # rounding error or an indefinite kernel increased the objective
        dual.set_coefficients(output, slots, initial_coef)
    return step_count, has_improved


def _minimise_in_box(
    inverse_factor: Floats,
    negative_gradient: Floats,
    initial_coef: Floats,
    lower: Floats,
    upper: Floats,
    preserve_sum: bool,
) -> tuple[Floats, int]:
    """Step towards the quadratic's minimum, fix the first coefficient that reaches a bound, and repeat.

    In the basis of `inverse_factor` the Hessian is the identity, so the constrained Newton step is
    `negative_gradient` minus its projection on the constraint normals. Return the coefficients and the step
    count.
    """
    size = len(initial_coef)
    whitened_step: Floats = negative_gradient @ inverse_factor
    coef, free_mask = initial_coef.copy(), np.ones(size)
    normals, constraint_count = np.empty((size + 1, size)), 0
    constraint: Floats | None = inverse_factor.sum(axis=0) if preserve_sum else None
    step_count = 0
    while constraint_count + (constraint is not None) < size:
        step_count += 1
        if constraint is not None:
            normal = _orthogonalise(normals[:constraint_count], constraint)
            normals[constraint_count] = normal / math.sqrt(normal @ normal)
            constraint_count += 1
            whitened_step = _orthogonalise(normals[:constraint_count], whitened_step)
        direction = inverse_factor @ whitened_step
        direction *= free_mask
        if preserve_sum:
            direction -= direction @ free_mask / (size + 1 - constraint_count) * free_mask
        bounds = np.where(direction > 0, upper, lower)
        max_lengths = np.divide(bounds - coef, direction, out=np.full(size, np.inf), where=direction != 0)
        blocking_index = max_lengths.argmin()
        step_length = min(max_lengths[blocking_index], 1.0)
        coef += step_length * direction
        if step_length == 1.0:
            break
        coef[blocking_index] = bounds[blocking_index]
        free_mask[blocking_index] = 0
        constraint = inverse_factor[blocking_index]
        whitened_step *= 1 - step_length
    return np.minimum(np.maximum(coef, lower), upper), step_count


def _orthogonalise(normals: Floats, vector: Floats) -> Floats:
    """Apply Gram–Schmidt to `vector` twice, because the first pass may suffer catastrophic cancellation."""
    for _ in range(2):
        vector = vector - (normals @ vector).dot(normals)
    return vector
