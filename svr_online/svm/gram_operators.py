"""Matrix-vector products and Newton systems for a dense or low-rank Gram matrix."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

import numpy as np
from scipy.linalg import blas, lapack  # type: ignore[import-untyped]
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from svr_online.arrays import Floats, Indices, split_into_blocks
from svr_online.svm.kernels import Kernel
from svr_online.svm.matrix_free import check_finite

# Added to float32 kernel values, because some processors are very slow on subnormal numbers.
SUBNORMAL_GUARD = 1e-20
_BLAS = ThreadpoolController().select(user_api="blas")


def limit_blas_threads() -> AbstractContextManager[object]:
    """Limit BLAS to one thread. The pools of NumPy and SciPy contend when calls alternate between them."""
    limit: AbstractContextManager[object] = _BLAS.limit(limits=1)
    return limit


class GramOperator(ABC):
    """A positive semi-definite Gram matrix K, stored for fast products and linear solves."""

    @abstractmethod
    def multiply(self, vector: Floats) -> Floats:
        """Return K · `vector`."""

    def multiply_approximately(self, vector: Floats) -> Floats:
        """Return K · `vector`, accurate to at least six digits."""
        return self.multiply(vector)

    @abstractmethod
    def solve_newton_system(
        self, vector: Floats, gram_product: Floats, offset: float, slots: Indices, ridge: Floats
    ) -> Floats:
        """Solve (K + offset + diag ridge) x = gram_product on `slots`, which must be in ascending order.

        `gram_product` is (K + offset) · `vector`, so x is the regularised best approximation of `vector` on
        `slots`. Raise `LinAlgError` if the matrix is numerically singular.
        """


class DenseGram(GramOperator):
    """The Gram matrix of `rows`. Only the lower triangle is computed and read."""

    def __init__(self, kernel: Kernel, rows: Floats) -> None:
        # Both matrices use one allocation. With two, malloc releases their pages after each fit.
        element_count = len(rows) ** 2
        buffer = np.empty(3 * element_count, np.float32)
        self._lower = buffer[: 2 * element_count].view(np.float64).reshape(len(rows), -1)
        # A product is bound by memory bandwidth, so a float32 copy is at least twice as fast.
        self._lower_float32 = buffer[2 * element_count :].reshape(len(rows), -1)
        # Half-height blocks compute fewer entries above the diagonal.
        for block in split_into_blocks(len(rows), 2 * len(rows)):
            self._lower[block, : block.stop] = values = kernel(rows[block], rows[: block.stop])
            np.add(values, SUBNORMAL_GUARD, out=self._lower_float32[block, : block.stop])
        check_finite(self.multiply(np.ones(len(rows))))

    def multiply(self, vector: Floats) -> Floats:
        product: Floats = blas.dsymv(1.0, self._lower.T, vector)
        return product

    def multiply_approximately(self, vector: Floats) -> Floats:
        product: Floats = blas.ssymv(1.0, self._lower_float32.T, vector).astype(np.float64)
        return product

    def solve_newton_system(
        self, vector: Floats, gram_product: Floats, offset: float, slots: Indices, ridge: Floats
    ) -> Floats:
        matrix = np.empty((len(slots), len(slots)))
        for block in split_into_blocks(len(slots), len(self._lower)):
            entries = self._lower.take(slots[block], axis=0).take(slots[: block.stop], axis=1)
            np.add(entries, offset, out=matrix[block, : block.stop])
        return _solve_cholesky(matrix, ridge, gram_product[slots])


class LowRankGram(GramOperator):
    """The Gram matrix F Fᵀ of `features` F, which has far fewer columns than rows."""

    def __init__(self, features: Floats) -> None:
        self._features = features

    def multiply(self, vector: Floats) -> Floats:
        product: Floats = self._features.dot(vector.dot(self._features))
        return product

    def solve_newton_system(
        self, vector: Floats, gram_product: Floats, offset: float, slots: Indices, ridge: Floats
    ) -> Floats:
        # The offset is equivalent to an additional constant feature.
        features = np.empty((len(slots), self._features.shape[1] + 1))
        features[:, :-1], features[:, -1] = self._features.take(slots, axis=0), offset**0.5
        if len(slots) <= features.shape[1]:
            return _solve_cholesky(features @ features.T, ridge, gram_product[slots])
        # (F Fᵀ + I)⁻¹ F = F (Fᵀ F + I)⁻¹ has one unknown per feature, and is more stable than Woodbury's
        # form.
        scale = ridge**-0.5
        features *= scale[:, None]
        weights = np.append(vector.dot(self._features), offset**0.5 * vector.sum())
        return np.asarray(scale * features.dot(_solve_cholesky(features.T @ features, 1.0, weights)))


def _solve_cholesky(lower: Floats, ridge: Floats | float, right_hand_side: Floats) -> Floats:
    """Solve (A + diag ridge) x = right_hand_side, overwriting `lower`, the lower triangle of symmetric A."""
    lower.ravel()[:: len(lower) + 1] += ridge
    solution: Floats
    _, solution, info = lapack.dposv(lower.T, right_hand_side, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return solution
