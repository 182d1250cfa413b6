"""A replay's time series, downsampled and delta-encoded for the report. A NaN marks the start of a gap."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svr_online.arrays import Floats
from svr_online.forecast.horizons import Horizons
from svr_online.logs.log import Integers
from svr_online.replay.outcomes import Outcomes

SELECTABLE_MINUTES = (15, 30, 60, 180, 360, 720)
BUCKET_SIZES = (1, 4, 6, 8, 12, *(2**power for power in range(4, 32)))  # in steps


class OutcomeRecorder:
    """Stores the outcomes at the fitted horizons nearest to `SELECTABLE_MINUTES`, and at the longest."""

    def __init__(self, horizons: Horizons) -> None:
        nearest_indices = {horizons.nearest(60 * minutes) for minutes in SELECTABLE_MINUTES}
        self._horizon_indices = sorted(nearest_indices | {len(horizons) - 1})
        self.leads = horizons.leads[self._horizon_indices]
        self.step = horizons.step
        self._blocks: list[Outcomes] = []

    def record_block(self, block: Outcomes) -> None:
        tolerance = block.tolerance[:, self._horizon_indices]
        self._blocks.append(block.select_horizons(self.leads)._replace(tolerance=tolerance))

    def concatenate_blocks(self) -> Outcomes:
        return Outcomes(*map(np.concatenate, zip(*self._blocks, strict=True)))


class Readings(NamedTuple):
    """A thermometer's readings, with a NaN in each gap."""

    times: Integers
    values: Floats

    @classmethod
    def insert_gaps(cls, timestamps: Integers, values: Floats, gap_starts: Sequence[int]) -> Readings:
        """Return the readings with a NaN just after each of `gap_starts`."""
        indices = np.searchsorted(timestamps, gap_starts, side="right")
        return cls(np.insert(timestamps, indices, np.add(gap_starts, 1)), np.insert(values, indices, np.nan))

    def encode_extremes(self, bucket_seconds: int, decimals: int) -> dict[str, Any]:
        rows = find_bucket_extremes(self.times, self.values, bucket_seconds)
        return {
            "times": encode_deltas(self.times[rows]),
            "values": encode_deltas(self.values[rows], decimals),
        }


def build_timeline(
    readings: Sequence[Readings],
    outcomes: Outcomes,
    leads: NDArray[np.intp],
    step: int,
    max_bytes: int,
    decimals: int,
) -> dict[str, Any]:
    """Return the encoded `readings`, and columns with one row per step, with forecasts at their valid times.

    `leads` are the horizons of `outcomes` in steps of `step` seconds. The bucket size is the smallest whose
    JSON fits in `max_bytes`. Each bucket keeps its minimum and its maximum, so that no frost is lost.
    Temperatures are rounded to `decimals`.
    """
    humidity = outcomes.select_humidity() if outcomes.humidity.size else None
    for bucket_size in BUCKET_SIZES:
        bucket_seconds = bucket_size * step
        rows = _select_rows(outcomes, bucket_seconds)
        tolerances = np.where(np.isfinite(outcomes.target[rows, None]), outcomes.tolerance[rows], np.nan)
        timeline = _encode_samples(outcomes, rows, leads, step, decimals) | {
            "bucket_size": bucket_size,
            "step": step,
            "readings": [series.encode_extremes(bucket_seconds, decimals) for series in readings],
            "is_measured": encode_deltas(outcomes.is_measured[rows]),
            "refitted": encode_deltas(outcomes.refitted[rows]),
            "support_vectors": encode_deltas(outcomes.support_vector_counts[rows]),
            "tolerances": [encode_deltas(column, decimals + 1) for column in tolerances.T],
            "humidity": humidity
            and _encode_samples(humidity, _select_rows(humidity, bucket_seconds), leads, step, 0),
        }
        if len(json.dumps(timeline, separators=(",", ":"))) <= max_bytes:
            break
    return timeline


def _select_rows(outcomes: Outcomes, bucket_seconds: int) -> NDArray[np.intp]:
    """Return the rows of each bucket's extremes, and the first row of each gap."""
    finite_mask = np.isfinite(outcomes.target)
    rows = np.flatnonzero(finite_mask | np.append(False, finite_mask[:-1]))
    return rows[find_bucket_extremes(outcomes.times[rows], outcomes.target[rows], bucket_seconds)]


def _encode_samples(
    outcomes: Outcomes, rows: NDArray[np.intp], leads: NDArray[np.intp], step: int, decimals: int
) -> dict[str, Any]:
    return {
        "steps": encode_deltas(outcomes.times[rows] / step),
        "target": encode_deltas(outcomes.target[rows], decimals),
        "horizons": [
            _encode_horizon(outcomes, rows, column, lead * step, decimals)
            for column, lead in enumerate(leads)
        ],
    }


def _encode_horizon(
    outcomes: Outcomes, rows: NDArray[np.intp], column: int, lead_seconds: int, decimals: int
) -> dict[str, Any]:
    """Encode the forecasts in `column` of `outcomes` whose valid times are those of `rows`."""
    issue_times = outcomes.times[rows] - lead_seconds
    issue_rows = np.searchsorted(outcomes.times, issue_times)
    finite_mask = np.isfinite(outcomes.target[rows])
    ready_mask = (
        finite_mask
        & (outcomes.times[issue_rows] == issue_times)
        & np.isfinite(outcomes.lower[issue_rows, column])
    )
    forecast, lower, upper = (
        np.where(ready_mask, table[issue_rows, column], np.nan)
        for table in (outcomes.forecast, outcomes.lower, outcomes.upper)
    )
    return {
        "forecast": encode_deltas(forecast, decimals),
        "lower_width": encode_deltas(forecast - lower, decimals),
        "upper_width": encode_deltas(upper - forecast, decimals),
    }


def find_bucket_extremes(times: Integers, values: Floats, bucket_seconds: int) -> NDArray[np.intp]:
    """Return the sorted indices of each bucket's minimum and maximum, and of every NaN."""
    if not len(values):
        return np.empty(0, np.intp)
    nan_mask = np.isnan(values)
    start_mask = np.append(True, (np.diff(-times // bucket_seconds) != 0) | nan_mask[1:] | nan_mask[:-1])
    order = np.lexsort((values, start_mask.cumsum()))
    return np.sort(order[start_mask | np.append(start_mask[1:], True)])


def encode_deltas(values: NDArray[Any], decimals: int = 0) -> dict[str, Any]:
    """Round `values` to `decimals`, and return their differences as integers, which are short in JSON.

    >>> encode_deltas(np.array([20.1, 20.3, np.nan, 20.2]), decimals=1)
    {'decimals': 1, 'deltas': [201, 2, None, -1]}
    """
    finite_mask = np.isfinite(values)
    integers = np.rint(values[finite_mask].astype(float) * 10**decimals).astype(np.int64)
    deltas = np.full(len(values), None)
    deltas[finite_mask] = np.diff(integers, prepend=0)
    return {"decimals": decimals, "deltas": deltas.tolist()}
