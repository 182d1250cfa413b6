"""Explicit features for a low-rank Gram matrix, as produced by smooth kernels in few dimensions.

Fine and Scheinberg, "Efficient SVM training using low-rank kernel representations", JMLR 2, 2001.
"""

import numpy as np
from scipy.linalg import lapack  # type: ignore[import-untyped]

from svr_online.arrays import Floats, Indices, find_largest_indices, split_into_blocks
from svr_online.svm.kernels import Kernel, Linear

# The rank is estimated from a sample of the rows. The sample must be small relative to the row count, because
# its cost is wasted if the rank is not low.
MIN_ROWS_PER_SAMPLED_ROW = 5
# A sample whose rank exceeds this fraction of its size counts as full rank.
FULL_RANK_FRACTION = 0.8
MAX_FEATURE_ELEMENTS = 2**22  # 32 MiB, of which a solve makes two copies


def compute_low_rank_features(
    kernel: Kernel, rows: Floats, sample_size: int, max_error: float
) -> Floats | None:
    """Return a tall F such that F Fᵀ is the Gram matrix of `rows` to about `max_error`, or None."""
    if isinstance(kernel, Linear):
        return rows if 2 * rows.shape[1] <= len(rows) else None
    if MIN_ROWS_PER_SAMPLED_ROW * sample_size > len(rows):
        return None
    max_rank = int(min(FULL_RANK_FRACTION * sample_size, MAX_FEATURE_ELEMENTS / len(rows)))
    sample_indices = np.random.default_rng(0).choice(len(rows), sample_size, replace=False)
    features = _compute_additional_features(
        kernel, rows, np.empty((len(rows), 0)), sample_indices, max_error, max_rank
    )
    if not features.size:
        return None
    # A random sample misses outliers, so a second pass uses the rows with the largest approximation error.
    outlier_indices = find_largest_indices(
        kernel.compute_diagonal(rows) - np.vecdot(features, features), sample_size
    )
    return np.hstack(
        [features, _compute_additional_features(kernel, rows, features, outlier_indices, max_error, max_rank)]
    )


def _compute_additional_features(
    kernel: Kernel, rows: Floats, features: Floats, sample_indices: Indices, max_error: float, max_rank: int
) -> Floats:
    """Return pivoted Cholesky columns for the part of the sample's Gram matrix that `features` omits.

    Return no columns if the total would exceed `max_rank`.
    """
    schur_complement = (
        kernel(rows[sample_indices], rows[sample_indices])
        - features[sample_indices] @ features[sample_indices].T
    )
    if not schur_complement.diagonal().max() > max_error:  # LAPACK always accepts the first pivot
        return features[:, :0]
    factor, permutation, rank, _ = lapack.dpstrf(schur_complement.T, tol=max_error, lower=True)
    if not 0 < rank <= max_rank - features.shape[1]:
        return features[:, :0]
    pivots = sample_indices[permutation[:rank] - 1]
    inverse, _ = lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)
    new_features = np.empty((len(rows), rank))
    for block in split_into_blocks(len(rows), rank):
        residual_block = kernel(rows[block], rows[pivots]) - features[block] @ features[pivots].T
        new_features[block] = residual_block @ inverse.T
    return new_features
