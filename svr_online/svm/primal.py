"""Regression on explicit features, as the primal quadratic programme in cvxopt:

    minimise    ½‖w‖² + Σ weightᵢ (uᵢ² / 2ρ + bound · ξᵢ)
    subject to  |w·xᵢ + w₀ − yᵢ − uᵢ| ≤ ε + ξᵢ,  ξᵢ ≥ 0.

u is omitted if the loss has no ridge, and ξ if its bound is infinite.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse  # type: ignore[import-untyped]

from svr_online.arrays import Floats
from svr_online.svm.losses import Loss
from svr_online.svm.qp import import_cvxopt, solve_qp

# cvxopt's status is "unknown" even just outside its very tight tolerances, so this error is accepted.
MAX_RELATIVE_ERROR = 1e-5


def solve_primal_qp(
    features: Floats, y: Floats, weights: Floats, loss: Loss, fit_intercept: bool
) -> tuple[Floats, float, float, bool]:
    """Return w, w₀, the objective value, and whether the solver converged."""
    row_count, feature_count = features.shape
    # An affine change of variables leaves the problem unchanged, and equilibrates columns like eˣ and e⁻ˣ.
    feature_offset, y_offset = (
        (features.mean(axis=0), float(y.mean())) if fit_intercept else (np.zeros(feature_count), 0.0)
    )
    scale = np.maximum(np.abs(features - feature_offset).max(axis=0), 1.0)
    design = np.column_stack([(features - feature_offset) / scale, np.ones((row_count, int(fit_intercept)))])
    penalties = np.pad(scale**-2.0, (0, int(fit_intercept)))
    P, q, G, h = _build_qp_matrices(design, penalties, y - y_offset, weights, loss)
    solution = solve_qp(
        P, q, G, h, kktsolver=partial(_factorise_kkt_system, _convert_to_scipy(P), _convert_to_scipy(G))
    )

    variables, objective = np.ravel(solution["x"]), float(solution["primal objective"])
    coef = variables[:feature_count] / scale
    intercept = float(y_offset + variables[feature_count] - feature_offset @ coef) if fit_intercept else 0.0
    relative_error = max(
        solution["gap"] / max(1.0, objective),
        solution["primal infeasibility"],
        solution["dual infeasibility"] / max(1.0, *solution["z"]),
    )
    return coef, intercept, objective, bool(relative_error < MAX_RELATIVE_ERROR)


def _build_qp_matrices(
    design: Floats, penalties: Floats, y: Floats, weights: Floats, loss: Loss
) -> tuple[Any, ...]:
    """Return cvxopt's P, q, G and h for the variables w, u and ξ. The constraints are the tube and ξ ≥ 0."""
    cvxopt = import_cvxopt()
    zeros, identity = np.zeros(len(y)), cvxopt.spdiag([1.0] * len(y))
    quadratic_terms, linear_terms = [penalties], [np.zeros_like(penalties)]
    columns = [[cvxopt.matrix(design), cvxopt.matrix(-design)]]
    constraint_bounds = [loss.epsilon + y, loss.epsilon - y]
    if loss.ridge:
        quadratic_terms.append(weights / loss.ridge)
        linear_terms.append(zeros)
        columns.append([-identity, identity])
    if np.isfinite(loss.bound):
        quadratic_terms.append(zeros)
        linear_terms.append(weights * loss.bound)
        columns = [[*column, cvxopt.spmatrix([], [], [], column[0].size)] for column in columns]
        columns.append([-identity] * 3)
        constraint_bounds.append(zeros)
    diagonal, q, h = (
        cvxopt.matrix(np.concatenate(segments))
        for segments in (quadratic_terms, linear_terms, constraint_bounds)
    )
    return cvxopt.spdiag(diagonal), q, cvxopt.sparse(columns), h


def _factorise_kkt_system(P: Any, G: Any, scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
    """Factorise P + GᵀD²G, and return its solver. cvxopt's sparse product is quadratic in the row count."""
    cvxopt = import_cvxopt()
    D = np.ravel(scaling["di"])
    scaled = sparse.diags_array(D) @ G
    upper = sparse.triu(P + scaled.T @ scaled)
    kkt_matrix = cvxopt.spmatrix(upper.data, upper.row.astype(int), upper.col.astype(int))
    factors = cvxopt.cholmod.symbolic(kkt_matrix, uplo="U")
    cvxopt.cholmod.numeric(kkt_matrix, factors)

    def solve_in_place(x: Any, _: Any, z: Any) -> None:
        x += cvxopt.matrix(scaled.T @ (D * np.ravel(z)))
        cvxopt.cholmod.solve(factors, x)
        z[:] = cvxopt.matrix(scaled @ np.ravel(x) - D * np.ravel(z))

    return solve_in_place


def _convert_to_scipy(matrix: Any) -> Any:
    return sparse.csr_array((np.ravel(matrix.V), (np.ravel(matrix.I), np.ravel(matrix.J))), matrix.size)
