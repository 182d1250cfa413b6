"""Least-squares support vector regression in the primal, with each C set by the noise level.

    minimise  ½ Σ_g ‖w_g‖² / C_g + ½ Σᵢ weightᵢ rᵢ²

C_g is the variance of the coefficients in group g over the variance of the noise. Both are estimated by
maximising the marginal likelihood (MacKay, "Bayesian interpolation", Neural Computation 4, 1992), which
also removes the optional groups that explain nothing.
"""

from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats, Indices, Mask, compute_quantile
from svr_online.forecast.loop.response.basis import POLES, iterate_filtered
from svr_online.forecast.running import TINY

ITERATION_COUNT = 6
# A ridge is 1/C. These are per row, for features that are scaled to about [0, 1].
INITIAL_RIDGE, INITIAL_OPTIONAL_RIDGE = 1e-6, 1e-3
MIN_RIDGE, MAX_RIDGE = 1e-9, 1e3
MIN_DEGREES_OF_FREEDOM = 0.05
"""An optional group that uses fewer is removed."""
OUTLIER_FACTOR = 1.5  # times the 90th percentile of the residuals, which is 2.5 standard deviations
MIN_OUTLIER_FRACTION = 0.3  # of the squared error


class LinearFit(NamedTuple):
    """The result of `fit_by_evidence`."""

    coefficients: Floats
    """As (filter, term)."""
    intercept: float
    residuals: Floats
    expected_error: float
    """The mean squared error on new rows, by generalised cross-validation."""
    weights: Floats
    """Of the rows."""


def fit_robustly(
    terms: Floats, targets: Floats, weights: Floats, groups: Indices, optional_mask: Mask
) -> LinearFit:
    """Call `fit_by_evidence`, and again with lower weights if outliers dominate the error."""
    fit = fit_by_evidence(terms, targets, weights, groups, optional_mask)
    sizes = np.abs(fit.residuals)
    threshold = OUTLIER_FACTOR * compute_quantile(sizes[weights > 0], 0.9) + TINY
    robust_weights = weights * (threshold / np.maximum(sizes, threshold)) ** 4
    if robust_weights @ sizes**2 > (1 - MIN_OUTLIER_FRACTION) * (weights @ sizes**2):
        return fit
    return fit_by_evidence(terms, targets, robust_weights, groups, optional_mask)


def fit_by_evidence(
    terms: Floats, targets: Floats, weights: Floats, groups: Indices, optional_mask: Mask
) -> LinearFit:
    """Regress `targets` on the filtered `terms` (row, term), with a weight for each row.

    `groups` holds each term's group index, and `optional_mask` marks the groups that may be removed.
    """
    row_count, groups = np.count_nonzero(weights), np.tile(groups, len(POLES))
    means, gram = _compute_moments(terms, targets, weights * (row_count / weights.sum()))
    moments, total_squares = gram[-1], gram[-1, -1]
    ridges = row_count * np.where(optional_mask, INITIAL_OPTIONAL_RIDGE, INITIAL_RIDGE)
    for _ in range(ITERATION_COUNT):
        active = np.flatnonzero(np.isfinite(ridges[groups]))
        ridge = ridges[groups[active]]
        covariance = np.linalg.inv(gram[np.ix_(active, active)] + np.diag(ridge))
        solution = covariance @ moments[active]
        freedom = np.bincount(groups[active], 1 - ridge * covariance.diagonal(), len(ridges))
        norms = np.bincount(groups[active], solution * solution, len(ridges))
        residual_freedom = max(row_count - 1 - freedom.sum(), 1)
        residual_squares = max(total_squares - solution @ (moments[active] + ridge * solution), 0)
        noise_variance = residual_squares / residual_freedom
        ridges = noise_variance * freedom / (norms + TINY)
        ridges = ridges.clip(MIN_RIDGE * row_count, MAX_RIDGE * row_count)
        ridges[optional_mask & (freedom < MIN_DEGREES_OF_FREEDOM)] = np.inf
    coefficients = np.bincount(active, solution, len(groups)).reshape(len(POLES), -1)
    intercept = float(means[-1] - means[active] @ solution)
    # The filters are linear, so each one is applied to its own weighted sum of the terms.
    outputs = [block.trace(axis1=1, axis2=2) for block in iterate_filtered(terms @ coefficients.T)]
    residuals = targets - intercept - np.concatenate(outputs)
    return LinearFit(
        coefficients, intercept, residuals, noise_variance * row_count / residual_freedom, weights
    )


def _compute_moments(terms: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted means and the centred Gram matrix of the filtered `terms` and then `targets`.

    They are accumulated by blocks, since all the filtered rows would take megabytes.
    """
    size, stop = len(POLES) * terms.shape[1] + 1, 0
    sums, gram = np.zeros(size), np.zeros((size, size))
    for block in iterate_filtered(terms):
        start, stop = stop, stop + len(block)
        if not (roots := np.sqrt(weights[start:stop])).any():
            continue
        design = np.column_stack([block.reshape(len(block), -1), targets[start:stop]]) * roots[:, None]
        sums += roots @ design
        gram += design.T @ design
    means = sums / weights.sum()
    return means, gram - np.outer(means, sums)
