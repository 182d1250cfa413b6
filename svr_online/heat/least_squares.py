"""Least squares with non-negative coefficients."""

import numpy as np

from svr_online.arrays import Floats

RIDGE = 1e-9  # keeps the normal equations solvable when a column is constant or repeats another


def solve_nonnegative_least_squares(rows: Floats, targets: Floats) -> Floats:
    """Return the x ≥ 0 that minimises ‖rows · x − targets‖, by Lawson and Hanson's active set method.

    >>> solve_nonnegative_least_squares(np.eye(2), np.array([3.0, -1.0])).round(6)
    array([3., 0.])
    """
    gram, moments = rows.T @ rows, rows.T @ targets
    norms = np.sqrt(gram.diagonal()) + RIDGE
    gram, moments = gram / np.outer(norms, norms) + RIDGE * np.eye(len(norms)), moments / norms
    solution, free_mask = np.zeros(len(norms)), np.zeros(len(norms), bool)
    for _ in range(3 * len(norms)):  # exact arithmetic needs no limit, but rounding can cycle
        descent = np.where(free_mask, 0, moments - gram @ solution)
        if descent.max() <= RIDGE * np.abs(moments).max():
            break
        free_mask[descent.argmax()] = True
        while True:
            candidate = np.zeros(len(norms))
            candidate[free_mask] = np.linalg.solve(gram[free_mask][:, free_mask], moments[free_mask])
            blocked = np.flatnonzero(candidate < 0)
            if not len(blocked):
                break
            step_sizes = solution[blocked] / (solution[blocked] - candidate[blocked])
            solution = np.maximum(solution + step_sizes.min() * (candidate - solution), 0)
            free_mask[blocked[step_sizes.argmin()]] = False
        solution = candidate
    coefficients: Floats = solution / norms
    return coefficients
