"""An inverse factorisation of a principal submatrix of the Gram matrix, updated in O(size²) per slot."""

import math

import numpy as np
from numpy.typing import NDArray

from svr_online.arrays import Floats, Indices
from svr_online.svm.tolerance import MACHINE_EPSILON

APPEND_BLOCK_SIZE = 64  # an eigendecomposition of this size is still cheap


class InverseFactor:
    """A square matrix `root` with root · rootᵀ = (K + diag ρ)⁻¹ on `slots`, with one row per slot.

    The square root loses half as many digits as the explicit inverse. A singular matrix is regularised with a
    ridge of the order of the machine epsilon.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.slots: Indices = np.empty(0, np.intp)
        self.root: Floats = np.empty((0, 0))

    def set_slots(self, slots: Indices, gram: Floats, ridge: Floats) -> None:
        """Update the factorisation to exactly `slots`. The resulting order is in `self.slots`."""
        missing_mask = np.zeros(len(gram), bool)
        missing_mask[slots] = True
        self.retain_slots(missing_mask[self.slots])
        missing_mask[self.slots] = False
        self._append_slots(missing_mask.nonzero()[0], gram, ridge)

    def retain_slots(self, retained_mask: NDArray[np.bool]) -> None:
        """Remove the slots where `retained_mask` is false."""
        root = self.root
        for row in (~retained_mask).nonzero()[0]:
            # A Householder reflection maps the row onto the last column, which is then deleted.
            reflector = root[row].copy()
            reflector[-1] += math.copysign(math.sqrt(reflector @ reflector), reflector[-1])
            scaled_reflector = reflector[None, :-1] * (-2 / (reflector @ reflector))
            update = np.dot((root @ reflector)[:, None], scaled_reflector)
            root = np.add(update, root[:, :-1], out=update)
        if root is not self.root:
            self.slots, self.root = self.slots[retained_mask], root[retained_mask]

    def _append_slots(self, new_slots: Indices, gram: Floats, ridge: Floats) -> None:
        if not len(new_slots):
            return
        old_size, slots = len(self.slots), np.concatenate([self.slots, new_slots])
        root = np.zeros((len(slots), len(slots)))
        root[:old_size, :old_size] = self.root
        for start in range(old_size, len(slots), APPEND_BLOCK_SIZE):
            end = start + APPEND_BLOCK_SIZE
            rows = gram.take(slots[start:end], axis=0).take(slots[:end], axis=1)
            diagonal_block = rows[:, start:] + np.diag(ridge[slots[start:end]])
            projection = rows[:, :start] @ root[:start, :start]
            # Scaling to a unit diagonal preserves the precision of small rows next to much larger ones.
            magnitudes = np.abs(diagonal_block.diagonal())
            scale = np.where(magnitudes > 0, magnitudes, 1.0)[:, None] ** -0.5
            schur_complement = diagonal_block - projection @ projection.T
            eigenvalues, eigenvectors = np.linalg.eigh(schur_complement * scale * scale.T)
            root_block = scale * eigenvectors / np.sqrt(np.abs(eigenvalues) + len(slots) * MACHINE_EPSILON)
            root[start:end, start:end] = root_block
            root[:start, start:end] = root[:start, :start] @ (projection.T @ -root_block)
        self.slots, self.root = slots, root
