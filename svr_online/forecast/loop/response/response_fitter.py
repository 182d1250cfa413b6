"""Fitting the response model: the inputs and their lags, the coefficients, and the rows that still apply."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats, Indices, compute_quantile
from svr_online.forecast.loop.response.basis import (
    compute_terms,
    delay_signal,
    get_term_groups,
    iterate_filtered,
)
from svr_online.forecast.loop.response.dynamics import Dynamics
from svr_online.forecast.loop.response.evidence import LinearFit, fit_robustly
from svr_online.forecast.loop.response.lags import LagEstimate, compute_squared_error, estimate_lag
from svr_online.forecast.running import TINY

MIN_SIGNIFICANCE = 40.0  # an unrelated input seldom passes 20 at its best lag
MAX_INPUT_COUNT = 8
MAX_FEEDBACK_FRACTION = 0.05
"""Of the variance of an input's changes, which the output and the planned inputs may explain."""
MAX_TRANSIENT_ROWS = 96
MIN_SEGMENT_ROWS = 60
CLIPPING_QUANTILE = 0.97
MAX_ERROR_RATIO, MAX_DRIFTED_ERROR_RATIO = 0.35, 0.65
"""Older rows are discarded if that lowers the squared error on the newer ones to this fraction. The second
applies once the forecasts' errors have also risen."""

type Lags = Mapping[int, int]
"""A lag in steps for each column index."""


class Fit(NamedTuple):
    """A model that was fitted on the rows from `start` on."""

    dynamics: Dynamics
    regression: LinearFit
    start: int
    estimates: dict[int, LagEstimate]
    """For each column index of an input with a significant effect, also if `dynamics` does not use it."""


class ResponseFitter:
    """Fits `Dynamics` to one history."""

    def __init__(
        self, rows: Floats, weights: Floats, planned_columns: Sequence[int], fixed_lags: Lags, max_lag: int
    ) -> None:
        """`rows` is (step, column) with the output in column 0, and `weights` has an entry per step."""
        self._weights, self._planned_columns, self._fixed_lags = weights, planned_columns, fixed_lags
        self._max_lag = max([min(max_lag, len(rows) // 3), *fixed_lags.values()])
        self._minima, self._ranges = rows.min(axis=0), np.ptp(rows, axis=0)
        self._ranges[0] = self._ranges[0] or 1.0
        self._signals = (rows - self._minima) / (self._ranges + TINY)
        self._changes = np.diff(self._signals, axis=0, prepend=self._signals[:1])
        padded = np.pad(self._signals, ((self._max_lag, 0), (0, 0)), "edge")
        self._filtered = np.concatenate(list(iterate_filtered(padded)))
        columns = [column for column in range(1, rows.shape[1]) if self._ranges[column]]
        self._feedback_columns = [
            column for column in columns if column not in planned_columns and self._has_feedback(column)
        ]
        self._candidates = [column for column in columns if column not in self._feedback_columns]

    def fit(
        self, start: int, previous_lags: Lags, *, has_drifted: bool = False, is_idle: bool = False
    ) -> Fit:
        """Fit on the rows from `start` on, or from a later row at which the plant has changed.

        `previous_lags` stand for the other inputs while each input's lag is estimated. If `is_idle`, the
        model is not in use, and no change point is searched for.
        """
        fit = self._fit_from(start, previous_lags)
        rows = start + np.flatnonzero(fit.regression.weights[start:])
        if is_idle or len(rows) < 3 * MIN_SEGMENT_ROWS:
            return fit
        if not (split := _find_change_point(fit.regression.residuals, rows)):
            return fit
        recent = self._fit_from(split, previous_lags)
        # The clipping ignores one jump of the output, which a fit on few rows could absorb.
        squares = fit.regression.residuals[split:] ** 2
        clipped = np.minimum(squares, compute_quantile(squares, CLIPPING_QUANTILE))
        error = np.average(clipped, weights=recent.regression.weights[split:])
        # Rows in which an input is constant are easy to fit, and say nothing of its effect.
        keeps_inputs = set(recent.dynamics.columns) >= set(fit.dynamics.columns)
        max_ratio = MAX_DRIFTED_ERROR_RATIO if has_drifted else MAX_ERROR_RATIO
        return recent if keeps_inputs and recent.regression.expected_error < max_ratio * error else fit

    def _fit_from(self, start: int, previous_lags: Lags) -> Fit:
        estimates = self._estimate_lags(start, previous_lags)
        ranked = sorted(
            estimates.keys() - self._feedback_columns,
            key=lambda column: (column not in self._planned_columns, -estimates[column].significance),
        )
        lags = {0: 1} | {column: estimates[column].lag for column in ranked[:MAX_INPUT_COUNT]}
        columns = list(lags)
        signals = np.column_stack(
            [delay_signal(self._signals[:, column], lags[column]) for column in columns]
        )
        groups = get_term_groups(len(columns))
        # In the first rows the filters still hold values from before `start`, which follow other rules.
        weights = self._weights.copy()
        weights[:start] = 0
        weights[np.flatnonzero(weights)[: min(np.count_nonzero(weights) // 6, MAX_TRANSIENT_ROWS)]] = 0
        optional_mask = np.arange(groups[-1] + 1) >= len(columns)
        regression = fit_robustly(compute_terms(signals), self._changes[:, 0], weights, groups, optional_mask)
        dynamics = Dynamics(
            columns,
            list(lags.values()),
            self._minima[columns].tolist(),
            self._ranges[columns].tolist(),
            regression.coefficients.T.tolist(),
            regression.intercept,
        )
        return Fit(dynamics, regression, start, estimates)

    def _estimate_lags(self, start: int, previous_lags: Lags) -> dict[int, LagEstimate]:
        """Estimate each input's lag with the others as covariates, and return the significant estimates.

        The inputs under feedback come last, since as covariates they would mask the inputs that drive them.
        """
        lags = {
            column: min(lag, self._max_lag)
            for column, lag in {0: 1, **previous_lags}.items()
            if column in (0, *self._candidates)
        }
        estimates = {}
        for column in self._candidates + self._feedback_columns:
            lags.pop(column, None)
            estimate = estimate_lag(
                self._changes[start:, 0],
                self._filtered[start:, :, column],
                self._stack_covariates(lags, start),
                self._weights[start:],
            )
            if estimate.significance > MIN_SIGNIFICANCE:
                lags[column] = self._fixed_lags.get(column, estimate.lag)
                estimates[column] = estimate._replace(lag=lags[column])
        return estimates

    def _has_feedback(self, column: int) -> bool:
        """Whether the output or a planned input drives this input, by Granger's test.

        A simulation holds an input without a plan at its last value, which is wrong for such an input.
        Left out, it becomes part of the plant, as a thermostat's heater is for a plan of its set point.
        """
        alone, jointly = (
            compute_squared_error(
                self._changes[:, column], self._stack_covariates(dict.fromkeys(columns, 1), 0), self._weights
            )
            for columns in ([column], [column, 0, *self._planned_columns])
        )
        return jointly < (1 - MAX_FEEDBACK_FRACTION) * alone

    def _stack_covariates(self, lags: Lags, start: int) -> Floats:
        """Return the filtered columns at `lags` and a constant, for the rows from `start` on."""
        first, end = self._max_lag + start, len(self._filtered)
        lagged = [self._filtered[first - lag : end - lag, :, column] for column, lag in lags.items()]
        return np.hstack([*lagged, np.ones((end - first, 1))])


def _find_change_point(residuals: Floats, rows: Indices) -> int:
    """Return which of `rows` most likely begins a new mean size of `residuals`, or 0 if it is too recent."""
    sizes = np.abs(residuals[rows])
    counts = np.arange(MIN_SEGMENT_ROWS // 4, len(rows) - MIN_SEGMENT_ROWS)
    sums = np.cumsum(sizes)[counts - 1]
    segments = (counts, sums), (len(rows) - counts, np.maximum(sizes.sum() - sums, 0))
    best = np.sum([count * np.log(total / count + TINY) for count, total in segments], axis=0).argmin()
    return int(rows[counts[best]]) if best < len(counts) - 1 else 0
