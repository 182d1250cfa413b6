"""Kernel expansions in bounded memory, and the dual problem without a stored Gram matrix."""

import numpy as np

from svr_online.arrays import Floats, Indices
from svr_online.svm.dual import DualProblem
from svr_online.svm.kernels import Kernel, Linear
from svr_online.svm.losses import Loss

# A tile of 2 MiB fits in the cache. It is square, to minimise the preprocessing of rows per entry.
TILE_SIZE = 512


def evaluate_expansion(kernel: Kernel, centres: Floats, weights: Floats, X: Floats) -> Floats:
    """Return `weights @ kernel(centres, X)`, computed tile by tile."""
    if isinstance(kernel, Linear):
        return np.asarray(weights @ centres @ X.T)
    result = np.zeros((*weights.shape[:-1], len(X)))
    for column_start in range(0, len(X), TILE_SIZE):
        columns = slice(column_start, column_start + TILE_SIZE)
        tile_height = TILE_SIZE**2 // len(X[columns])
        for row_start in range(0, len(centres), tile_height):
            rows = slice(row_start, row_start + tile_height)
            result[..., columns] += weights[..., rows] @ kernel(centres[rows], X[columns])
    return result


def compute_squared_norms(kernel: Kernel, centres: Floats, coef: Floats) -> Floats:
    """Return ‖w‖² = βᵀKβ for each output, that is, for each row of `coef`."""
    return np.asarray((coef * evaluate_expansion(kernel, centres, coef, centres)).sum(axis=1))


def check_finite(kernel_values: Floats) -> Floats:
    if not np.isfinite(kernel_values).all():
        raise ValueError("the kernel gave NaN or infinity; scale the features, or lower gamma or degree")
    return kernel_values


class MatrixFreeDual(DualProblem):
    """The dual problem with kernel values computed on demand from `rows`, which has one row per slot."""

    def __init__(
        self, kernel: Kernel, rows: Floats, output_count: int, loss: Loss, fit_intercept: bool
    ) -> None:
        super().__init__(np.empty((len(rows), 0)), output_count, loss, fit_intercept)
        self.kernel = kernel
        self.rows = rows
        self.gram_diagonal = check_finite(kernel.compute_diagonal(rows))

    def multiply_gram(self, slots: Indices, weights: Floats) -> Floats:
        return evaluate_expansion(self.kernel, self.rows[slots], weights, self.rows)

    def get_gram_diagonal(self) -> Floats:
        return self.gram_diagonal


def restrict_to_slots(dual: DualProblem, output: int, slots: Indices, gram: Floats) -> DualProblem:
    """Return the problem of `output` on `slots`, whose Gram matrix is `gram`, with all other β constant."""
    restricted = DualProblem(gram, 1, dual.loss, dual.fit_intercept)
    restricted.state[:, 0] = dual.state[:, output, slots]
    target, coef, residual, ridge, *_ = restricted.state[:, 0]
    target[:] = residual + gram @ coef + ridge * coef
    return restricted
