"""Which inputs act on the output, and after how many steps."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from svr_online.arrays import Floats
from svr_online.forecast.loop.response.evidence import MIN_RIDGE
from svr_online.forecast.running import TINY

MAX_SIGNIFICANCE_LOSS = 4.0


class LagEstimate(NamedTuple):
    """The steps after which an input first affects the output."""

    lag: int
    significance: float
    """The fall in the squared error that the input brings, in units of the noise variance."""


def estimate_lag(changes: Floats, filtered: Floats, covariates: Floats, weights: Floats) -> LagEstimate:
    """Find the lag at which an input explains the most of `changes` beyond what `covariates` do.

    `filtered` is the input as (step, filter), and is longer than the other arguments by the maximum lag.
    Several filters are fitted at each lag, so the best lag is where the response starts, whatever its shape.
    """
    weighted = covariates * weights[:, None]
    inverse = np.linalg.inv(weighted.T @ covariates + MIN_RIDGE * len(changes) * np.eye(covariates.shape[1]))
    residuals = changes - covariates @ (inverse @ (weighted.T @ changes))
    signals = filtered.T[::2].copy()  # every second filter finds the same lags as all of them
    # Axes: lag, filter, covariate.
    windows = sliding_window_view(signals, len(changes), axis=1)[:, ::-1].swapaxes(0, 1)
    # A stack of small products, since one large product would copy every window.
    products = windows @ np.column_stack([weighted, weights * residuals])
    overlaps, moments = products[..., :-1], products[..., -1:]
    grams = np.array(
        [[np.correlate(first * second, weights)[::-1] for first in signals] for second in signals]
    ).T
    grams = grams - overlaps @ inverse @ overlaps.mT + MIN_RIDGE * len(changes) * np.eye(len(signals))
    coefficients = np.linalg.solve(grams, moments)
    gains = (coefficients * moments).sum(axis=(1, 2))
    lag = 1 + int(gains[1:].argmax())
    # A controller that reacts within the step also relates the two at lag 0, but with the opposite sign.
    if gains[0] > gains[lag] and coefficients[0, 0, 0] * moments[lag, 0, 0] > 0:
        lag = 0
    residual_freedom = max(np.count_nonzero(weights) - covariates.shape[1] - len(signals), 1)
    significances = gains * residual_freedom / (max(weights @ residuals**2 - gains[lag], 0) + TINY)
    # The filters can imitate a longer delay, so an earlier lag must be clearly better than the next one.
    best = significances[lag]
    while lag + 1 < len(gains) and significances[lag + 1] > best - MAX_SIGNIFICANCE_LOSS:
        lag += 1
    return LagEstimate(lag, float(best))


def compute_squared_error(targets: Floats, features: Floats, weights: Floats) -> float:
    """Return the weighted sum of the squared residuals of a least-squares fit."""
    weighted = features * weights[:, None]
    gram = weighted.T @ features + MIN_RIDGE * len(targets) * np.eye(features.shape[1])
    return float(weights @ (targets - features @ np.linalg.solve(gram, weighted.T @ targets)) ** 2)
