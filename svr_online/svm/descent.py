"""Greedy coordinate descent and sequential minimal optimisation (SMO), warm-started from the current β."""

import numpy as np

from svr_online.svm.dual import RESIDUAL, DualProblem

# LIBSVM's τ: it replaces a zero or negative curvature, so that the step ends at a bound.
MIN_CURVATURE = 1e-12


def run_coordinate_descent(dual: DualProblem, tol: float, max_updates: int) -> int:
    """Update each output until its KKT violation is at most `tol`, at most `max_updates` times.

    Return the maximum update count over the outputs. A later call resumes from the current coefficients.
    """
    if dual.fit_intercept:
        return max(_update_pairs(dual, output, tol, max_updates) for output in range(len(dual.coef)))
    return _update_coordinates(dual, tol, max_updates)


def _update_coordinates(dual: DualProblem, tol: float, max_updates: int) -> int:
    """Minimise exactly along the most violating coordinate, vectorised over the outputs."""
    _, coef, residual, ridge, lower, upper, min_residual, max_residual = dual.state.reshape(8, -1)
    residual_matrix = dual.state[RESIDUAL]
    output_offsets = np.arange(0, residual_matrix.size, residual_matrix.shape[1])
    epsilon = dual.loss.epsilon
    for update_count in range(max_updates):
        up_violations, down_violations = dual.compute_violations()
        violations = np.maximum(up_violations, down_violations, out=up_violations)
        slots = violations.argmax(axis=1)
        indices = output_offsets + slots  # into the flattened (outputs, slots) arrays
        if violations.take(indices).max() <= tol:
            return update_count
        gram_rows = dual.gram.take(slots, axis=0)
        old_coef = coef[indices]
        slot_ridge = ridge[indices]
        slot_lower = lower[indices]
        slot_upper = upper[indices]
        curvature = np.maximum(gram_rows.take(indices) + slot_ridge, MIN_CURVATURE)
        residual_at_zero = residual[indices] + curvature * old_coef
        soft_thresholded = residual_at_zero - np.minimum(np.maximum(residual_at_zero, -epsilon), epsilon)
        new_coef = np.minimum(np.maximum(soft_thresholded / curvature, slot_lower), slot_upper)
        delta = new_coef - old_coef
        gram_rows *= delta[:, None]
        residual_matrix -= gram_rows
        if dual.loss.ridge:
            residual[indices] -= slot_ridge * delta
        coef[indices] = new_coef
        min_residual[indices], max_residual[indices] = dual.get_residual_bounds(
            new_coef, slot_lower, slot_upper
        )
    return max_updates


def _update_pairs(dual: DualProblem, output: int, tol: float, max_updates: int) -> int:
    """Run SMO: increase the most violating coefficient, and decrease the one with the best second-order gain.

    Fan, Chen and Lin, "Working set selection using second order information for training
    support vector machines", JMLR 6, 2005.
    """
    _, coef, residual, ridge, lower, upper, min_residual, max_residual = dual.state[:, output]
    diagonal = dual.get_gram_diagonal() + ridge
    epsilon = dual.loss.epsilon
    for update_count in range(max_updates):
        up_violations, down_violations = dual.compute_violations(output)
        i = up_violations.argmax()
        if dual.combine_violations(up_violations[i], down_violations[down_violations.argmax()]) <= tol:
            return update_count
        gram_row = dual.gram[i]
        curvature = np.maximum(diagonal + diagonal[i] - gram_row - gram_row, MIN_CURVATURE)
        down_violations += up_violations[i]
        j = (down_violations / np.sqrt(curvature)).argmax()
        # The gradient is discontinuous at 0, so a step ends there as it does at a bound.
        upper_i = 0.0 if coef[i] < 0 and epsilon else upper[i]
        lower_j = 0.0 if coef[j] > 0 and epsilon else lower[j]
        max_step_i, max_step_j = upper_i - coef[i], coef[j] - lower_j
        step = min(down_violations[j] / curvature[j], max_step_i, max_step_j)
        coef[i] = upper_i if step == max_step_i else coef[i] + step
        coef[j] = lower_j if step == max_step_j else coef[j] - step
        residual -= step * (gram_row - dual.gram[j])
        residual[i] -= step * ridge[i]
        residual[j] += step * ridge[j]
        pair = np.array([i, j])
        min_residual[pair], max_residual[pair] = dual.get_residual_bounds(
            coef[pair], lower[pair], upper[pair]
        )
    return max_updates
