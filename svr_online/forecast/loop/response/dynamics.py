"""A fitted response model, and its simulation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.loop.response.basis import (
    FILTER_LENGTH,
    IMPULSE_RESPONSES,
    MAX_NONLINEAR_SIGNALS,
    POLES,
    SEGMENT_COUNT,
    compute_terms,
)

EDGES = np.arange(-1, SEGMENT_COUNT + 2) / SEGMENT_COUNT
"""Of the hinges' segments, and of one more segment beyond each end of the observed range."""
MAX_EXCURSION = 3.0  # in observed ranges; it keeps an unstable fit finite


@dataclass(frozen=True)
class Dynamics:
    """y(t+1) − y(t) = intercept + Σ weights · filters(terms(y(t), u₁(t+1−lag₁), u₂(t+1−lag₂), …)).

    The fields are plain lists, so that a snapshot can hold them.
    """

    columns: list[int]
    """The history's columns that the model reads: the output's, which is 0, and then the inputs'."""
    lags: list[int]
    """For each of `columns`, the steps from a value to the first output that it affects."""
    minima: list[float]
    ranges: list[float]
    """For each of `columns`, of the values in the training data."""
    weights: list[list[float]]
    """By term and filter."""
    intercept: float

    @property
    def lag_by_column(self) -> dict[int, int]:
        return dict(zip(self.columns, self.lags, strict=True))

    def get_observed_range(self, column: int) -> tuple[float, float]:
        """Return the minimum and the maximum of `column` in the training data."""
        index = self.columns.index(column)
        return self.minima[index], self.minima[index] + self.ranges[index]

    def simulate(self, past: Floats, future: Floats) -> Floats:
        """Return the output at each row of `future`, which follows `past`. Both are (step, column).

        The output column of `future` is not read. Row k of `future` affects only the outputs from k on.
        """
        series = np.concatenate([past[-FILTER_LENGTH - max(self.lags) :], future])[:, self.columns]
        series = (series - self.minima) / self.ranges
        series[np.isnan(series)] = 0.5  # an input that has long been missing
        present = len(series) - len(future)
        rows = np.arange(present - FILTER_LENGTH, len(series))[:, None] - self.lags
        signals = series[np.maximum(rows, 0), np.arange(len(self.columns))]
        # The output's own terms are added step by step, relative to the middle of its range.
        signals[FILTER_LENGTH:, 0] = 0.5
        drives = compute_terms(signals) @ self._weight_matrix
        states = (drives[:FILTER_LENGTH] * IMPULSE_RESPONSES[::-1]).sum(axis=0)
        at_minimum, per_input = self._output_tables
        inputs = np.minimum(np.maximum(signals[FILTER_LENGTH:, 1:MAX_NONLINEAR_SIGNALS], 0), 1)
        tables = (at_minimum + inputs @ per_input).reshape(len(future), -1, len(POLES))
        tables += (drives[FILTER_LENGTH:] * (1 - POLES))[:, None]
        outputs = self._iterate(float(series[present - 1, 0]), states.tolist(), tables)
        return self.minima[0] + self.ranges[0] * np.array(outputs)

    def simulate_monotonic(self, past: Floats, future: Floats, column: int) -> Floats:
        """Like `simulate`, but a lower input in `column` never gives a higher output, as with a heater.

        The input acts through the non-negative part of its impulse response over its observed range.
        """
        if column not in self.columns:
            return self.simulate(past, future)
        minimum, maximum = self.get_observed_range(column)
        is_input = np.arange(future.shape[1]) == column
        low, high = (self.simulate(past, np.where(is_input, value, future)) for value in (minimum, maximum))
        impulse_response = np.diff(np.maximum.accumulate([0, *(high - low)])) / (maximum - minimum)
        effects: Floats = np.convolve(np.nan_to_num(future[:, column] - minimum), impulse_response)
        return np.asarray(low + effects[: len(future)])

    def _iterate(self, output: float, states: list[float], tables: Floats) -> list[float]:
        """Advance the filters' `states` and the scaled `output`, and return the output after each step.

        `tables` (step, edge, filter) holds the filters' inputs for an output at each of `EDGES`. With five
        filters, Python's floats are several times faster than NumPy's arrays.
        """
        poles, outputs = POLES.tolist(), []
        minimum, maximum = min(output, 0) - MAX_EXCURSION, max(output, 1) + MAX_EXCURSION
        for table in tables:
            position = output * SEGMENT_COUNT + 1
            edge = min(max(int(position), 0), SEGMENT_COUNT + 1)
            fraction = position - edge
            states = [
                pole * state + left + fraction * (right - left)
                for pole, state, left, right in zip(
                    poles, states, *table[edge : edge + 2].tolist(), strict=True
                )
            ]
            output = min(max(output + self.intercept + sum(states), minimum), maximum)
            outputs.append(output)
        return outputs

    @cached_property
    def _weight_matrix(self) -> Floats:
        return np.array(self.weights)

    @cached_property
    def _output_tables(self) -> tuple[Floats, Floats]:
        """The output's terms at `EDGES`, which are linear in the inputs: the offset, and a row per input."""
        tables = []
        for inputs in np.eye(len(self.columns))[:MAX_NONLINEAR_SIGNALS]:
            signals = np.tile(inputs, (len(EDGES) + 1, 1))
            signals[:, 0] = [0.5, *EDGES]
            drives = compute_terms(signals) @ self._weight_matrix * (1 - POLES)
            tables.append((drives[1:] - drives[0]).ravel())
        return tables[0], np.array(tables)[1:] - tables[0]
