"""Immutable kernel functions, evaluated between all rows of one matrix and all rows of another.

A `gamma` of None means 1 / n_features. Results have the floating-point dtype of the inputs.

>>> kernel = 0.5 + 2 * Linear()
>>> kernel(np.array([[1.0, 2.0]]), np.array([[3.0, 4.0], [0.0, 0.0]]))
array([[22.5,  0.5]])
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import cast

import numpy as np

from svr_online.arrays import Floats, split_into_blocks
from svr_online.svm.checks import check_number, check_positive, check_positive_integer

# A diagonal is read from square blocks of this size, which trades unused entries against call overhead.
DIAGONAL_BLOCK_SIZE = 32
# A B-spline of higher degree suffers catastrophic cancellation in the alternating sum.
MAX_SPLINE_DEGREE = 15
# exp is several times slower near underflow, where most values of a narrow kernel lie. e⁻⁵⁰⁰ is 7e-218.
MIN_EXPONENT = -500.0


class Kernel(ABC):
    """A kernel function k(a, b). Kernels support `+` and `*`, with other kernels and with numbers."""

    @abstractmethod
    def __call__(self, A: Floats, B: Floats) -> Floats:
        """Return the matrix of k(a, b) over the rows of `A` and `B`, with shape (len(A), len(B))."""

    @property
    def is_semidefinite(self) -> bool:
        """Whether every Gram matrix is positive semi-definite, which makes the dual problem convex."""
        return True

    def compute_diagonal(self, A: Floats) -> Floats:
        """Return k(a, a) for each row of `A`."""
        blocks = np.array_split(A, 1 + len(A) // DIAGONAL_BLOCK_SIZE)
        return np.concatenate([self(block, block).diagonal() for block in blocks])

    def __add__(self, other: Kernel | float) -> Kernel:
        return Sum((self, other if isinstance(other, Kernel) else Constant(other)))

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Product((self, other if isinstance(other, Kernel) else Constant(other)))

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True)
class Constant(Kernel):
    """A constant kernel: an offset in a sum, a weight in a product."""

    value: float = 1.0

    def __post_init__(self) -> None:
        check_number("a constant kernel", self.value, minimum=0)

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return np.full((len(A), len(B)), self.value, np.result_type(A, B, np.float32))


@dataclass(frozen=True)
class Linear(Kernel):
    """The linear kernel, a·b."""

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return cast(Floats, A @ B.T)

    def compute_diagonal(self, A: Floats) -> Floats:
        return np.asarray(np.vecdot(A, A))


@dataclass(frozen=True, kw_only=True)
class _GammaKernel(Kernel):
    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            check_positive("gamma", self.gamma)

    def _resolve_gamma(self, A: Floats) -> float:
        return 1 / int(A.shape[1]) if self.gamma is None else float(self.gamma)


@dataclass(frozen=True, kw_only=True)
class Polynomial(_GammaKernel):
    """The polynomial kernel, (γ a·b + coef0) ** degree."""

    degree: int = 3
    coef0: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive_integer("degree", self.degree)
        check_number("coef0", self.coef0)

    @property
    def is_semidefinite(self) -> bool:
        return self.coef0 >= 0

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return self._transform_products(self._resolve_gamma(A) * A @ B.T)

    def compute_diagonal(self, A: Floats) -> Floats:
        return self._transform_products(self._resolve_gamma(A) * np.vecdot(A, A))

    def _transform_products(self, base: Floats) -> Floats:
        base += float(self.coef0)
        # float32, which the daemon uses, keeps `**` so that a stored model resumes bit for bit.
        return (
            _compute_integer_power(base, int(self.degree))
            if base.dtype == np.float64
            else base ** int(self.degree)
        )


def _compute_integer_power(base: Floats, exponent: int) -> Floats:
    """Return `base ** exponent` by repeated squaring. NumPy's `**` can be 100 times slower if base < 0."""
    if exponent == 1:
        return base
    result = np.square(_compute_integer_power(base, exponent // 2))
    if exponent % 2:
        result *= base
    return result


@dataclass(frozen=True, kw_only=True)
class Sigmoid(_GammaKernel):
    """The sigmoid or multilayer perceptron kernel, tanh(γ a·b + coef0)."""

    coef0: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("coef0", self.coef0)

    @property
    def is_semidefinite(self) -> bool:
        return False

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return cast(Floats, np.tanh(self._resolve_gamma(A) * A @ B.T + float(self.coef0)))


@dataclass(frozen=True, kw_only=True)
class RBF(_GammaKernel):
    """The Gaussian radial basis function kernel, exp(−γ ‖a − b‖²)."""

    def __call__(self, A: Floats, B: Floats) -> Floats:
        # −‖a − b‖² = (2a, −‖a‖², −1)·(b, 1, ‖b‖²) is one matrix product. The rows are centred first, to avoid
        # catastrophic cancellation far from the origin.
        left, right = (np.ones((len(X), X.shape[1] + 2), np.result_type(A, B, np.float32)) for X in (A, B))
        for X, augmented, norm_column in (A, left, -2), (B, right, -1):
            centred = np.subtract(X, B[0] if len(B) else 0, out=augmented[:, :-2])
            augmented[:, norm_column] = np.einsum("ij,ij->i", centred, centred)
        gamma = self._resolve_gamma(A)
        max_squared_distance = 2 * (left[:, -2].max(initial=0) + right[:, -1].max(initial=0))
        left[:, :-2] *= -2
        left *= -gamma
        exponent = left @ right.T
        if -gamma * max_squared_distance < MIN_EXPONENT:
            np.maximum(exponent, MIN_EXPONENT, out=exponent)
        np.exp(exponent, out=exponent)
        return cast(Floats, exponent)

    def compute_diagonal(self, A: Floats) -> Floats:
        return np.ones(len(A), np.result_type(A, np.float32))


@dataclass(frozen=True, kw_only=True)
class _FeaturewiseKernel(_GammaKernel):
    """A kernel of the per-feature distances |aⱼ − bⱼ|, which cannot be written as a matrix product."""

    @abstractmethod
    def _transform_distances(self, distances: Floats, gamma: float) -> Floats: ...

    def __call__(self, A: Floats, B: Floats) -> Floats:
        result = np.empty((len(A), len(B)), np.result_type(A, B, np.float32))
        for rows in split_into_blocks(len(A), B.size):
            distances = np.subtract(A[rows, None], B, dtype=result.dtype)
            result[rows] = self._transform_distances(np.abs(distances, out=distances), self._resolve_gamma(A))
        return result


@dataclass(frozen=True, kw_only=True)
class Laplacian(_FeaturewiseKernel):
    """The Laplacian kernel, exp(−γ Σ|aⱼ − bⱼ|)."""

    def _transform_distances(self, distances: Floats, gamma: float) -> Floats:
        return cast(Floats, np.exp(distances @ np.full(distances.shape[-1], -gamma, distances.dtype)))


@dataclass(frozen=True, kw_only=True)
class Fourier(_FeaturewiseKernel):
    """The kernel of Fourier series of period 2π / γ up to harmonic N = `degree`, in each feature.

    The product over features of sin((N + ½) d) / ((2N + 1) sin(d / 2)), with d = γ (aⱼ − bⱼ).
    """

    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive_integer("degree", self.degree)

    def _transform_distances(self, distances: Floats, gamma: float) -> Floats:
        cycles = distances * (gamma / math.tau)
        cycles -= np.rint(cycles)  # reduce to [−½, ½], where the divisor is nonzero
        factors: Floats = np.sinc((2 * int(self.degree) + 1) * cycles) / np.sinc(cycles)
        return np.asarray(factors.prod(axis=-1))


@dataclass(frozen=True, kw_only=True)
class BSpline(_FeaturewiseKernel):
    """The B-spline kernel: Π B(γ (aⱼ − bⱼ)) / B(0), with B the centred B-spline of odd `degree`."""

    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        # Even degrees are not positive definite.
        if check_positive_integer("degree", self.degree) not in range(1, MAX_SPLINE_DEGREE + 1, 2):
            raise ValueError(
                f"a B-spline's degree must be odd and at most {MAX_SPLINE_DEGREE}, not {self.degree}"
            )

    def _evaluate_spline(self, x: Floats) -> Floats:
        degree = int(self.degree)
        radius = (degree + 1) // 2
        total = np.zeros_like(x)
        for knot in range(radius):
            total += (-1) ** knot * math.comb(degree + 1, knot) * np.maximum(radius - knot - x, 0) ** degree
        return total

    def _transform_distances(self, distances: Floats, gamma: float) -> Floats:
        factors: Floats = self._evaluate_spline(gamma * distances) / self._evaluate_spline(
            np.zeros(1, distances.dtype)
        )
        return np.asarray(factors.prod(axis=-1))


@dataclass(frozen=True)
class _CompositeKernel(Kernel):
    parts: tuple[Kernel, ...]

    @property
    def is_semidefinite(self) -> bool:
        return all(part.is_semidefinite for part in self.parts)


class Sum(_CompositeKernel):
    """The sum of several kernels."""

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return reduce(np.add, (part(A, B) for part in self.parts))


class Product(_CompositeKernel):
    """The product of several kernels."""

    def __call__(self, A: Floats, B: Floats) -> Floats:
        return reduce(np.multiply, (part(A, B) for part in self.parts))


@dataclass(frozen=True)
class Custom(Kernel):
    """A user-defined `function(A, B) -> matrix`, which is assumed to be positive semi-definite."""

    function: Callable[[Floats, Floats], Floats]

    def __call__(self, A: Floats, B: Floats) -> Floats:
        matrix = np.array(self.function(A, B), np.result_type(A, B, np.float32))
        if matrix.shape != (len(A), len(B)):
            raise ValueError(
                f"a kernel function must return a row for each row of A and a column for each row of B: "
                f"shape {(len(A), len(B))}, not {matrix.shape}"
            )
        return matrix
