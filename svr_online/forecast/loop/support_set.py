"""The support set: a fixed number of slots, with one Gram matrix that every horizon shares."""

import numpy as np

from svr_online.arrays import Floats, Indices
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.settings import ModelSettings
from svr_online.stateful import Snapshot, Stateful
from svr_online.svm.descent import run_coordinate_descent
from svr_online.svm.dual import COEF, LOWER, MAX_RESIDUAL, MIN_RESIDUAL, UPPER, DualProblem
from svr_online.svm.kernel_config import make_kernel
from svr_online.times import DAY

# A refit starts from the last solution and the next one continues it, so more effort gains no accuracy.
SOLVER_TOLERANCE = 0.05
UPDATES_PER_SAMPLE = 2
BASE_UPDATES = 3
MAX_CANDIDATE_COUNT = 288
MIN_SPACING_SECONDS = 5 * 60  # closer samples would displace the earlier days from a full budget
DECAY_SECONDS = 10 * DAY
THINNED_SPACING_SECONDS = 15 * 60
SPACING_BONUS = 1.2  # on the logarithm of a sample's utility, so that thinning leaves evenly spaced samples


def compute_greenhouse_kernel(rows: Floats, hours: Floats, index: int) -> Floats:
    """Return the default kernel between `rows[index]` and all `rows`, which were sampled at `hours`.

    It is (0.2 linear + 0.7 Laplacian)(1 + 2 D) + 0.25 D, with D = exp(−hours apart on the clock / 3). The
    linear part extrapolates the physics, the Laplacian fits the controller's corners, and D lets both differ
    between dawn and noon.
    """
    row, feature_count = rows[index], rows.shape[1]
    gamma = np.full(feature_count, 4 / feature_count, rows.dtype)
    # |a − b| = 2 max(a, b) − a − b, which takes half the time of a subtraction and an absolute value.
    sums = rows @ gamma
    laplacian = np.exp(sums + sums[index] - np.maximum(rows, row) @ (2 * gamma))
    similarity: Floats = rows @ (row * (0.2 / feature_count)) + 0.7 * laplacian
    hours_apart = np.abs(hours - hours[index])
    similarity += np.exp(np.minimum(hours_apart, 24 - hours_apart) * (-1 / 3)) * (2 * similarity + 0.25)
    return similarity


class SupportSet(Stateful):
    """The training samples of the kernel regression, within a budget.

    Each step's feature vector takes a free slot as a candidate. It becomes a member when the first horizon
    labels it, and if that exceeds the budget, the members with the least utility are evicted.
    """

    state_fields = (
        *("rows", "hours", "step_indices", "expiry_steps", "member_mask", "coefficient_sizes"),
        *("solution", "noise_factor"),
    )

    def __init__(
        self, settings: ModelSettings, horizons: Horizons, feature_count: int, lifetime: int
    ) -> None:
        """A candidate can be labelled for `lifetime` steps."""
        self._settings, self._lifetime = settings, lifetime
        self._kernel = None if settings.kernel == "greenhouse" else make_kernel(settings.kernel)
        self._stride = -(-lifetime // MAX_CANDIDATE_COUNT)
        self._stride_when_full = max(self._stride, horizons.steps(MIN_SPACING_SECONDS))
        self._decay_steps = horizons.steps(DECAY_SECONDS)
        self._thinned_stride = horizons.steps(THINNED_SPACING_SECONDS)
        slot_count = settings.budget + lifetime // self._stride + 2
        self.rows = np.zeros((slot_count, feature_count), np.float32)
        self.hours = np.zeros(slot_count, np.float32)
        self.step_indices = np.zeros(slot_count, int)
        """The step at which each slot was written, or 0 if it never was."""
        self.expiry_steps = np.zeros(slot_count, int)
        """The last step at which each slot can be labelled, or 0 if it cannot be."""
        self.member_mask = np.zeros(slot_count, bool)
        self.coefficient_sizes = np.zeros(slot_count, np.float32)
        """Σ|β| over the horizons."""
        self.noise_factor = 1.0
        """The noise level over the baseline, for which the automatic C and ε are set."""
        gram = np.zeros((slot_count, slot_count), np.float32)
        self.dual = DualProblem(gram, len(horizons), settings.build_loss(), settings.predict == "level")
        self.solution = self.dual.state

    @property
    def support_vector_count(self) -> int:
        return int(np.count_nonzero(self.coefficient_sizes))

    @property
    def capacity(self) -> float:
        """The C with which samples are added."""
        return self._settings.get_capacity(self.noise_factor)

    @property
    def epsilon(self) -> float:
        """The ε in force, in units of each horizon's scale."""
        return self._settings.get_epsilon(self.noise_factor)

    def set_noise_factor(self, noise_factor: float) -> None:
        """Set the automatic C for the samples that are added from now on, and the automatic ε for all."""
        self.noise_factor, self.dual.loss = noise_factor, self._settings.build_loss(noise_factor)
        state = self.solution
        state[MIN_RESIDUAL], state[MAX_RESIDUAL] = self.dual.get_residual_bounds(*state[[COEF, LOWER, UPPER]])

    def add_candidate(self, row: Floats, hour: float, step_index: int) -> tuple[int, Floats]:
        """Store `row` as an unlabelled sample, and return its slot index and each horizon's prediction."""
        slot = int((self.member_mask | (self.expiry_steps >= step_index)).argmin())
        self.rows[slot], self.hours[slot], self.step_indices[slot] = row, hour, step_index
        is_full = np.count_nonzero(self.member_mask) >= self._settings.budget
        is_skipped = step_index % (self._stride_when_full if is_full else self._stride)
        self.expiry_steps[slot] = 0 if is_skipped else step_index + self._lifetime
        self._write_gram(slot)
        return slot, self.dual.activate_slot(slot)

    def add_labels(self, outputs: Indices, slots: Indices, step_indices: Indices, targets: Floats) -> bool:
        """Label the candidates of `step_indices` still in `slots`, and refit. Return whether any was."""
        valid_mask = (self.step_indices[slots] == step_indices) & (self.expiry_steps[slots] > 0)
        if not (label_count := int(np.count_nonzero(valid_mask))):
            return False
        slots = slots[valid_mask]
        self.dual.set_targets(outputs[valid_mask], slots, targets[valid_mask])
        self.member_mask[slots] = True
        if (excess := np.count_nonzero(self.member_mask) - self._settings.budget) > 0:
            self._remove(self._compute_utilities().argpartition(excess)[:excess])
        self._refit(-(-label_count // len(self.dual.coef)))
        return True

    def remove_since(self, step_index: int) -> None:
        """Remove the samples from `step_index` on, and refit."""
        if len(slots := np.flatnonzero((self.step_indices >= step_index) & (self.expiry_steps > 0))):
            self._remove(slots)
            self._refit(len(slots))

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        super().restore_snapshot(snapshot)
        self.dual.loss = self._settings.build_loss(self.noise_factor)
        # In the original order, each entry comes from the same arithmetic as it did then.
        for slot in np.argsort(self.step_indices)[np.count_nonzero(self.step_indices == 0) :].tolist():
            self._write_gram(slot)

    def _write_gram(self, slot: int) -> None:
        if self._kernel is None:
            values = compute_greenhouse_kernel(self.rows, self.hours, slot)
        else:
            values = self._kernel(self.rows, self.rows[None, slot].copy())[:, 0]
        self.dual.gram[slot] = self.dual.gram[:, slot] = values

    def _refit(self, sample_count: int) -> None:
        run_coordinate_descent(self.dual, SOLVER_TOLERANCE, BASE_UPDATES + UPDATES_PER_SAMPLE * sample_count)
        np.abs(self.dual.coef).sum(axis=0, out=self.coefficient_sizes)

    def _compute_utilities(self) -> Floats:
        """Return each slot's utility, which is low for a member that is old or has small coefficients."""
        now = self.step_indices.max()
        utilities: Floats = np.log(self.coefficient_sizes + 0.02 * self.capacity * len(self.dual.coef))
        utilities += (self.step_indices - now) / self._decay_steps
        utilities += SPACING_BONUS * (self.step_indices % self._thinned_stride == 0)
        utilities[self.expiry_steps > now] += 1e6  # it still awaits labels
        utilities[~self.member_mask] = np.inf
        return utilities

    def _remove(self, slots: Indices) -> None:
        for slot in slots.tolist():
            self.dual.clear_slot(slot)
        self.member_mask[slots], self.expiry_steps[slots] = False, 0
