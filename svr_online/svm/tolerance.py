"""The stopping criterion, with an allowance for rounding error."""

from dataclasses import dataclass

import numpy as np

from svr_online.arrays import Floats, Indices
from svr_online.svm.dual import TARGET, DualProblem

MACHINE_EPSILON = float(np.finfo(np.float64).eps)
# `tol` is multiplied by this factor where three more digits are almost free.
FINE_TOLERANCE_FACTOR = 1e-3
# Rounding error is ignored below this fraction of `tol`.
NEGLIGIBLE_ROUNDING_FRACTION = 0.01


@dataclass(frozen=True)
class Tolerance:
    """The tolerance `tol` on the KKT violation, and a bound on the rounding error of the cached residuals."""

    tol: float
    rounding_bound: float = 0.0

    @property
    def is_rounding_significant(self) -> bool:
        return self.rounding_bound > NEGLIGIBLE_ROUNDING_FRACTION * self.tol

    def compute_violations(self, dual: DualProblem, output: int) -> tuple[Floats, Floats]:
        """Return the up and down violations of `output`.

        If rounding error is significant, recompute the residuals first, and subtract that error from the
        violations.
        """
        if not self.is_rounding_significant:
            return dual.compute_violations(output)
        target, coef, residual, ridge, *_ = dual.state[:, output]
        support_slots = np.flatnonzero(coef)
        residual[:] = target - ridge * coef - dual.multiply_gram(support_slots, coef[support_slots])
        up_violations, down_violations = dual.compute_violations(output)
        rounding_errors = estimate_rounding_errors(dual, output)
        return up_violations - rounding_errors, down_violations - rounding_errors

    def compute_max_violation(self, dual: DualProblem, output: int) -> float:
        up_violations, down_violations = self.compute_violations(dual, output)
        return dual.combine_violations(up_violations.max(), down_violations.max())


def estimate_rounding_errors(dual: DualProblem, output: int) -> Floats:
    """Return each recomputed residual's error: machine epsilon × (|y| + |K||β|), with |Kᵢⱼ| ≤ √(Kᵢᵢ Kⱼⱼ)."""
    norms = np.sqrt(np.abs(dual.get_gram_diagonal()))
    magnitudes: Floats = np.abs(dual.state[TARGET, output]) + norms * (norms @ np.abs(dual.coef[output]))
    return MACHINE_EPSILON * magnitudes


def compute_rounding_bound(dual: DualProblem, slots: Indices, total_weight: float) -> float:
    """Return a residual's rounding error if every coefficient at `slots` had its maximum magnitude."""
    max_target = float(np.abs(dual.state[TARGET]).max())
    max_coef = min(dual.loss.bound, max_target / dual.loss.ridge) if dual.loss.ridge else dual.loss.bound
    max_kernel_value = float(np.abs(dual.get_gram_diagonal()[slots]).max(initial=0))
    return MACHINE_EPSILON * (max_target + max_kernel_value * max_coef * total_weight)
