"""The reference solver: the dual problem as a quadratic programme, for cvxopt's interior-point method."""

from typing import Any

import numpy as np

from svr_online.arrays import Floats
from svr_online.svm.dual import DualProblem

# The tolerances are tight, because the other solvers are tested against this one.
CVXOPT_OPTIONS = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "refinement": 1}


def solve_dual_qp(dual: DualProblem, output: int) -> Floats:
    """Return the optimal coefficients of `output`, for every slot.

    Each coefficient is split as β = α − α* with α, α* ≥ 0, which makes |β| linear.
    """
    cvxopt = import_cvxopt()
    target, _, _, ridge, lower, upper, _, _ = dual.state[:, output]
    bounds = np.concatenate([upper, -lower])
    variable_indices = np.flatnonzero(bounds)
    coef = np.zeros(len(target))
    if not len(variable_indices):
        return coef
    slots = variable_indices % len(target)
    signs = np.where(variable_indices < len(target), 1.0, -1.0)
    bounds = bounds[variable_indices]
    bounded_indices = np.flatnonzero(np.isfinite(bounds))
    identity = cvxopt.spdiag([1.0] * len(variable_indices))
    hessian = dual.gram[np.ix_(slots, slots)] * np.outer(signs, signs) + np.diag(ridge[slots])
    equality_constraint = (cvxopt.matrix(signs).T, cvxopt.matrix(0.0)) if dual.fit_intercept else ()
    solution = solve_qp(
        cvxopt.matrix(hessian),
        cvxopt.matrix(dual.loss.epsilon - signs * target[slots]),
        cvxopt.sparse([-identity, identity[bounded_indices.tolist(), :]]),
        cvxopt.matrix(np.concatenate([np.zeros(len(variable_indices)), bounds[bounded_indices]])),
        *equality_constraint,
    )
    # An interior point never reaches a bound. A bound is active where its multiplier exceeds its slack.
    magnitudes, multipliers = np.ravel(solution["x"]), np.ravel(solution["z"])
    curvature = hessian.diagonal()
    magnitudes = np.where(magnitudes * curvature < multipliers[: len(variable_indices)], 0, magnitudes)
    at_bound_indices = bounded_indices[
        (bounds - magnitudes)[bounded_indices] * curvature[bounded_indices]
        < multipliers[len(variable_indices) :]
    ]
    magnitudes[at_bound_indices] = bounds[at_bound_indices]
    np.add.at(coef, slots, signs * np.clip(magnitudes, 0, bounds))
    return coef


def solve_qp(*qp_matrices: object, kktsolver: object = None) -> dict[str, Any]:
    try:
        return dict(import_cvxopt().solvers.qp(*qp_matrices, kktsolver=kktsolver, options=CVXOPT_OPTIONS))
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"cvxopt failed ({error}); scale the features and targets, or lower C") from error


def import_cvxopt() -> Any:
    try:
        import cvxopt
    except ImportError as error:
        raise ImportError(
            "this needs cvxopt, from the extra svr-online[qp]: in the clone, run pip install '.[qp]'"
        ) from error
    return cvxopt
