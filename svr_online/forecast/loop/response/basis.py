"""The response model's features: static functions of the signals, each passed through a bank of filters."""

from collections.abc import Iterator

import numpy as np

from svr_online.arrays import Floats, Indices

POLES = np.array([0.0, 0.4, 0.7, 0.87, 0.96])
"""Of the exponential filters. Their combinations represent any linear plant up to fifth order."""
FILTER_LENGTH = 256
"""The steps after which the slowest filter's impulse response is negligible."""
IMPULSE_RESPONSES = (1 - POLES) * POLES ** np.arange(FILTER_LENGTH)[:, None]
BLOCK_LENGTH = 64
SEGMENT_COUNT = 10
KNOTS = np.arange(1, SEGMENT_COUNT) / SEGMENT_COUNT
MAX_NONLINEAR_SIGNALS = 3
"""The output and the two most significant inputs get non-linear terms, which bounds the cost of a fit."""


def iterate_filtered(signals: Floats) -> Iterator[Floats]:
    """Yield the exponential moving averages of `signals` (step, signal) in blocks of (step, filter, signal).

    Each signal is taken to have been constant before its first row.
    """
    steps, states = np.arange(BLOCK_LENGTH), signals[:1]
    # A lower triangular Toeplitz matrix for each filter, as (output step, filter, input step).
    matrices = np.tril(IMPULSE_RESPONSES.T[:, steps[:, None] - steps]).swapaxes(0, 1).copy()
    decays = (POLES ** (steps[:, None] + 1))[..., None]
    for start in range(0, len(signals), BLOCK_LENGTH):
        length = len(block := signals[start : start + BLOCK_LENGTH])
        filtered = (matrices[:length, :, :length].reshape(-1, length) @ block).reshape(length, len(POLES), -1)
        filtered += decays[:length] * states
        states = filtered[-1].copy()
        yield filtered


def delay_signal(signal: Floats, lag: int) -> Floats:
    """Return `signal` shifted `lag` steps later, padded with its first value."""
    return np.concatenate([np.full(lag, signal[0]), signal])[: len(signal)]


def compute_terms(signals: Floats) -> Floats:
    """Return the static terms (step, term) of `signals` (step, signal), which are scaled to [0, 1].

    The output is the first signal. The terms are the signals and their hinges; each input times the output
    and every second hinge, for a gain that depends on the operating point; and the product of two inputs.
    """
    inside = np.minimum(np.maximum(signals[:, :MAX_NONLINEAR_SIGNALS], 0), 1)
    hinges = np.minimum(inside[..., None] * (1 - KNOTS), (1 - inside[..., None]) * KNOTS)
    output, inputs = inside[:, :1] - 0.5, inside[:, 1:] - 0.5
    gains = inputs[..., None] * np.concatenate([output, hinges[:, 0, 1::2]], axis=1)[:, None]
    blocks = signals, hinges, gains, inputs[:, :-1] * inputs[:, 1:]
    return np.concatenate([block.reshape(len(signals), -1) for block in blocks], axis=1)


def get_term_groups(signal_count: int) -> Indices:
    """Return a group index for each term of `compute_terms`. Hinges share a group."""
    input_count = min(signal_count, MAX_NONLINEAR_SIGNALS) - 1
    sizes = [1] * signal_count + [len(KNOTS)] * (1 + input_count)
    sizes += [1, len(KNOTS) // 2] * input_count + [1] * (input_count - 1)
    return np.repeat(np.arange(len(sizes)), sizes)
