"""The batch solver: working set decomposition, with gradient and Newton steps on each working set."""

from dataclasses import dataclass

import numpy as np

from svr_online.arrays import Floats, Indices
from svr_online.svm.active_set import find_free_slots, solve_by_active_set
from svr_online.svm.descent import run_coordinate_descent
from svr_online.svm.dual import LOWER, UPPER, DualProblem
from svr_online.svm.factor import InverseFactor
from svr_online.svm.gram_operators import DenseGram, LowRankGram
from svr_online.svm.kernels import Kernel, Linear
from svr_online.svm.low_rank import compute_low_rank_features
from svr_online.svm.matrix_free import check_finite, evaluate_expansion, restrict_to_slots
from svr_online.svm.newton import run_semismooth_newton
from svr_online.svm.projected_gradient import run_projected_gradient
from svr_online.svm.subproblem import Subproblem
from svr_online.svm.tolerance import FINE_TOLERANCE_FACTOR, Tolerance
from svr_online.svm.working_set import select_working_set

# A subproblem's tolerance is slightly below `tol`, so that the full problem does not narrowly fail it.
SUBPROBLEM_TOLERANCE_FACTOR = 0.9
# Up to this row count, a tighter tolerance is almost free.
MAX_FINE_TOLERANCE_ROWS = 128
# The rank is estimated at the start, and from a larger sample once there are many support vectors, since
# features are faster only if they are far fewer. Each pair is (support vector count, sample size).
RANK_ESTIMATES = ((0, 128), (1024, 512))
# A kernel approximation error changes a residual by up to that error times each coefficient. The low-rank
# features keep that product below this fraction of `tol`.
KERNEL_ERROR_FRACTION = 0.01
# Iteration limits per slot of a working set. The active-set method needs a new factorisation for each working
# set, so coordinate descent gets a long first phase.
DESCENT_UPDATES_PER_SLOT, ACTIVE_SET_STEPS_PER_SLOT = 6, 10


@dataclass
class BatchSolver:
    """The solver for one `output` of `dual`. `rows` has the feature vector of each slot."""

    dual: DualProblem
    output: int
    kernel: Kernel
    rows: Floats
    tolerance: Tolerance
    max_iter: int
    iteration_count: int = 0

    def solve(self, is_near_optimum: bool) -> int:
        """Solve working sets until all slots satisfy the KKT conditions, and return the iteration count.

        If `is_near_optimum`, use the active-set method, which is then faster unless the kernel is linear.
        """
        dual, output = self.dual, self.output
        use_batch_methods = self.kernel.is_semidefinite and (
            not is_near_optimum or isinstance(self.kernel, Linear)
        )
        pending_estimates = list(RANK_ESTIMATES)
        while self._remaining_iterations > 0:
            up_violations, down_violations = self.tolerance.compute_violations(dual, output)
            violation = dual.combine_violations(up_violations.max(), down_violations.max())
            if not violation > self.tolerance.tol:
                break
            free_indices, intercept = find_free_slots(dual, output)
            is_estimate_due = (
                use_batch_methods
                and pending_estimates
                and np.count_nonzero(dual.coef[output]) >= pending_estimates[0][0]
            )
            if is_estimate_due and self._try_low_rank_solve(pending_estimates.pop(0)[1], intercept):
                pending_estimates.clear()
                continue
            slots, reduction_factor = select_working_set(
                up_violations - intercept,
                down_violations + intercept,
                free_indices,
                seed=self.iteration_count,
            )
            tol = max(self._subproblem_tol, violation / reduction_factor)
            # These methods fail because of rounding error, so they would also fail on the next working set.
            use_batch_methods = use_batch_methods and self._run_batch_methods(slots, intercept, tol)
            if not use_batch_methods:
                self._run_active_set(slots, max(tol, SUBPROBLEM_TOLERANCE_FACTOR * self.tolerance.tol))
        return self.iteration_count

    @property
    def _remaining_iterations(self) -> int:
        return self.max_iter - self.iteration_count

    @property
    def _subproblem_tol(self) -> float:
        is_small = len(self.rows) <= MAX_FINE_TOLERANCE_ROWS
        return self.tolerance.tol * (FINE_TOLERANCE_FACTOR if is_small else SUBPROBLEM_TOLERANCE_FACTOR)

    def _try_low_rank_solve(self, sample_size: int, intercept: float) -> bool:
        """Solve for all slots at once if the Gram matrix has low rank, and return whether it has."""
        dual, output = self.dual, self.output
        max_kernel_error = KERNEL_ERROR_FRACTION * self.tolerance.tol / dual.loss.bound
        features = compute_low_rank_features(self.kernel, self.rows, sample_size, max_kernel_error)
        if features is None:
            return False
        slots = (dual.state[LOWER, output] < dual.state[UPPER, output]).nonzero()[0]
        problem = Subproblem(dual, output, slots, LowRankGram(features.take(slots, axis=0)), intercept)
        step_count, _ = run_semismooth_newton(problem, self._subproblem_tol, self._remaining_iterations)
        self.iteration_count += step_count
        if problem.has_improved:
            self._apply_coefficients(slots, problem.coef)
        return True

    def _run_batch_methods(self, slots: Indices, intercept: float, tol: float) -> bool:
        """Run projected gradient steps on `slots`, then Newton steps if needed. Return True if optimal."""
        gram = DenseGram(self.kernel, self.rows[slots])
        problem = Subproblem(self.dual, self.output, slots, gram, intercept)
        for method in run_projected_gradient, run_semismooth_newton:
            step_count, is_optimal = method(problem, tol, self._remaining_iterations)
            self.iteration_count += step_count
            if is_optimal:
                break
        if not problem.has_improved:
            return False
        # The subproblem has the product for its own slots, so evaluate the kernel only for the others.
        changed_indices = problem.delta.nonzero()[0]
        outside_mask = np.ones(len(self.rows), bool)
        outside_mask[slots] = False
        gram_delta = np.empty(len(self.rows))
        gram_delta[slots] = problem.gram_delta
        changed_slots = slots[changed_indices]
        gram_delta[outside_mask] = evaluate_expansion(
            self.kernel, self.rows[changed_slots], problem.delta[changed_indices], self.rows[outside_mask]
        )
        self.dual.set_coefficients(
            self.output, changed_slots, problem.coef[changed_indices], check_finite(gram_delta)
        )
        return is_optimal

    def _run_active_set(self, slots: Indices, tol: float) -> None:
        """Run coordinate descent and the active-set method, which accept an indefinite or singular K."""
        rows = self.rows[slots]
        restricted = restrict_to_slots(self.dual, self.output, slots, check_finite(self.kernel(rows, rows)))
        max_updates = min(DESCENT_UPDATES_PER_SLOT * len(slots), self._remaining_iterations)
        self.iteration_count += run_coordinate_descent(restricted, tol, max_updates)
        max_iter = min(ACTIVE_SET_STEPS_PER_SLOT * len(slots), self._remaining_iterations)
        tolerance = Tolerance(tol, self.tolerance.rounding_bound)
        step_count = solve_by_active_set(
            restricted, 0, tolerance, max_iter, InverseFactor(), is_near_optimum=False
        )
        # A count of at least 1 terminates the loop even if rounding error prevents all progress.
        self.iteration_count += max(1, step_count)
        self._apply_coefficients(slots, restricted.coef[0])

    def _apply_coefficients(self, slots: Indices, values: Floats) -> None:
        changed_mask = values != self.dual.coef[self.output, slots]
        self.dual.set_coefficients(self.output, slots[changed_mask], values[changed_mask])
