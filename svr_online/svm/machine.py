"""A mutable training set with its dual problem, and the choice between incremental and batch solving."""

from dataclasses import dataclass

import numpy as np

from svr_online.arrays import Floats, Indices, split_into_blocks
from svr_online.svm.active_set import solve_by_active_set
from svr_online.svm.batch_solver import BatchSolver
from svr_online.svm.dual import RESIDUAL, TARGET, DualProblem
from svr_online.svm.factor import InverseFactor
from svr_online.svm.gram_operators import limit_blas_threads
from svr_online.svm.kernels import Kernel
from svr_online.svm.losses import Loss
from svr_online.svm.matrix_free import MatrixFreeDual, check_finite, evaluate_expansion
from svr_online.svm.tolerance import Tolerance, compute_rounding_bound

MAX_CACHED_SLOTS = 2560  # a Gram matrix of 50 MiB
# Spare slots amortise the cost of reallocation when rows are added.
ROWS_PER_SPARE_SLOT, MIN_SPARE_SLOTS = 16, 8
# Up to this many added or removed rows, the active-set method is faster than the batch solver.
MAX_INCREMENTAL_CHANGES = 32
# It is also faster up to this fraction of a large problem's rows, but without updating the factors.
MAX_WARM_START_FRACTION = 0.02
# The problem is rebuilt when its accumulated rounding bound exceeds the current one by this factor.
STALE_ROUNDING_FACTOR = 1e4
# The default `max_iter`: a constant plus a term per row. Only an ill-conditioned problem approaches it.
BASE_ITERATIONS, ITERATIONS_PER_ROW = 100_000, 100


@dataclass(frozen=True)
class Formulation:
    """The hyperparameters that define the dual problem: kernel, loss and intercept."""

    kernel: Kernel
    loss: Loss
    fit_intercept: bool


class SupportVectorMachine:
    """Training samples, each in one slot of a dual problem, and the solvers for that problem.

    `active_slots` lists the occupied slots, oldest sample first. The Gram matrix is computed lazily, at the
    first incremental solve, and cached if it has at most `MAX_CACHED_SLOTS` rows.
    """

    active_slots: Indices
    dual: DualProblem
    _change_count: int  # rows added or removed since the last solve

    def __init__(self, formulation: Formulation, X: Floats, targets: Floats, weights: Floats) -> None:
        """`targets` has shape (outputs, rows), here and in `add_samples`."""
        self.formulation = formulation
        self._initialise_problem(X, targets, weights)

    @property
    def coef(self) -> Floats:
        return self.dual.coef.take(self.active_slots, axis=1)

    def get_samples(self) -> tuple[Floats, Floats, Floats]:
        """Return copies of the active rows, targets and weights."""
        targets = self.dual.state[TARGET].take(self.active_slots, axis=1)
        return self._rows.take(self.active_slots, axis=0), targets, self._weights[self.active_slots]

    def add_samples(self, X: Floats, targets: Floats, weights: Floats) -> None:
        row_count = len(self.active_slots) + len(X)
        if not len(self._rows) // 4 <= row_count <= len(self._rows):
            self._resize_storage(row_count, padding_row=X[:1])
        vacant_mask = np.ones(len(self._rows), bool)
        vacant_mask[self.active_slots] = False
        slots = vacant_mask.nonzero()[0][: len(X)]
        self._rows[slots], self._weights[slots] = X, weights
        dual, kernel = self.dual, self.formulation.kernel
        if isinstance(dual, MatrixFreeDual):
            dual.gram_diagonal[slots] = check_finite(kernel.compute_diagonal(X))
            expansion = evaluate_expansion(kernel, self._rows, dual.coef, X)
            dual.state[RESIDUAL][:, slots] = -check_finite(expansion)
        else:
            dual.gram[slots] = rows = check_finite(kernel(X, self._rows))
            dual.gram[:, slots] = rows.T
            dual.state[RESIDUAL][:, slots] = -dual.coef @ rows.T
        self.active_slots = np.concatenate([self.active_slots, slots])
        self._set_targets(slots, targets, weights)
        self._record_changes(slots)

    def remove_samples(self, indices: Indices) -> None:
        """Remove the samples at `indices` into `active_slots`."""
        self.cache_gram()
        for slot in self.active_slots[indices]:
            self.dual.clear_slot(slot)
        self._record_changes(self.active_slots[indices])
        self.active_slots = np.delete(self.active_slots, indices)
        # The rounding error of a removed outlier remains in the residuals.
        if self._rounding_bound > STALE_ROUNDING_FACTOR * self._compute_rounding_bound():
            self._initialise_problem(*self.get_samples())

    def get_tolerance(self, tol: float) -> Tolerance:
        return Tolerance(tol, self._rounding_bound)

    def solve(self, tol: float, max_iter: int | None = None) -> int:
        """Solve every output to the tolerance `tol`, and return the maximum iteration count."""
        max_iter = max_iter or BASE_ITERATIONS + ITERATIONS_PER_ROW * len(self.active_slots)
        change_count, self._change_count = self._change_count, 0
        is_incremental = change_count <= MAX_INCREMENTAL_CHANGES
        kernel, tolerance = self.formulation.kernel, self.get_tolerance(tol)
        if (is_incremental or not kernel.is_semidefinite) and self.cache_gram():
            return self._run_active_set(tolerance, max_iter, is_incremental)
        is_near_optimum = change_count <= MAX_WARM_START_FRACTION * len(self.active_slots)
        with limit_blas_threads():
            return max(
                BatchSolver(self.dual, output, kernel, self._rows, tolerance, max_iter).solve(is_near_optimum)
                for output in range(len(self._factors))
            )

    def cache_gram(self) -> bool:
        """Compute and cache the Gram matrix if it is small enough. Return whether it is cached."""
        rows, matrix_free = self._rows, self.dual
        if isinstance(matrix_free, MatrixFreeDual) and len(rows) <= MAX_CACHED_SLOTS:
            gram = np.empty((len(rows), len(rows)))
            for block in split_into_blocks(len(rows), len(rows)):
                gram[block] = check_finite(matrix_free.kernel(rows[block], rows))
            self.dual = DualProblem(gram, len(matrix_free.coef), matrix_free.loss, matrix_free.fit_intercept)
            self.dual.state = matrix_free.state
        return not isinstance(self.dual, MatrixFreeDual)

    def _run_active_set(self, tolerance: Tolerance, max_iter: int, is_incremental: bool) -> int:
        iteration_count, remaining_elements = 0, MAX_CACHED_SLOTS**2
        for output, factor in enumerate(self._factors):
            # A small problem without a factor may be unsolved. A larger one was solved before these changes.
            is_near_optimum = bool(len(factor.slots)) or (
                is_incremental and len(self.active_slots) > MAX_INCREMENTAL_CHANGES
            )
            iteration_count = max(
                iteration_count,
                solve_by_active_set(self.dual, output, tolerance, max_iter, factor, is_near_optimum),
            )
            remaining_elements -= factor.root.size
            if remaining_elements < 0:  # all factors together may use as much memory as one Gram matrix
                factor.reset()
        return iteration_count

    def _record_changes(self, changed_slots: Indices) -> None:
        """Remove `changed_slots` from the factors, or reset them after many changes, which is faster."""
        self._change_count += len(changed_slots)
        unchanged_mask = np.ones(len(self._rows), bool)
        unchanged_mask[changed_slots] = False
        for factor in self._factors:
            if self._change_count > MAX_INCREMENTAL_CHANGES:
                factor.reset()
            factor.retain_slots(unchanged_mask[factor.slots])

    def _initialise_problem(self, X: Floats, targets: Floats, weights: Floats) -> None:
        self.active_slots = np.arange(len(X))
        self._rounding_bound, self._change_count = 0.0, len(X)
        self._allocate_slots(X, weights, len(targets), row_count=len(X))
        self._set_targets(self.active_slots, targets, weights)

    def _compute_rounding_bound(self) -> float:
        total_weight = float(self._weights[self.active_slots].sum())
        return compute_rounding_bound(self.dual, self.active_slots, total_weight)

    def _set_targets(self, slots: Indices, targets: Floats, weights: Floats) -> None:
        positive_mask = weights > 0
        outputs = np.arange(len(targets))[:, None]
        self.dual.set_targets(
            outputs, slots[positive_mask], targets[:, positive_mask], weights[positive_mask]
        )
        self.dual.state[TARGET][:, slots] = targets  # rows of weight 0 keep their targets too
        self._rounding_bound = max(self._rounding_bound, self._compute_rounding_bound())

    def _resize_storage(self, row_count: int, padding_row: Floats) -> None:
        state = self.dual.state[:, :, self.active_slots]
        X, _, weights = self.get_samples()
        self._allocate_slots(np.concatenate([X, padding_row]), weights, state.shape[1], row_count)
        self.active_slots = np.arange(len(X))
        self.dual.state[:, :, self.active_slots] = state

    def _allocate_slots(self, X: Floats, weights: Floats, output_count: int, row_count: int) -> None:
        """Allocate an unlabelled problem for `row_count` rows plus spare slots, with X in the first slots."""
        slot_count = row_count + row_count // ROWS_PER_SPARE_SLOT + MIN_SPARE_SLOTS
        # Spare slots are padded with copies of real rows, because a kernel may be undefined at 0.
        self._rows = rows = np.resize(X, (slot_count, X.shape[1]))
        self._weights = np.concatenate([weights, np.zeros(slot_count - len(weights))])
        self._factors = [InverseFactor() for _ in range(output_count)]
        formulation = self.formulation
        self.dual = MatrixFreeDual(
            formulation.kernel, rows, output_count, formulation.loss, formulation.fit_intercept
        )
