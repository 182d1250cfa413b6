"""A zone's one history: what every model and the fault detector learn from, with one fault mask."""

import math
from datetime import tzinfo
from enum import IntFlag
from typing import Any

import numpy as np

from svr_online.arrays import Floats, Indices, Mask
from svr_online.sample import Sample
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR, WEEK, convert_to_local_seconds

TARGET = 0
"""The target's signal index. Input i has the index i + 1."""
STEP_CAPACITY = 2048
DAY_COUNT = 11
GRID_SECONDS = 300
MAX_INTERPOLATED_SECONDS = HOUR + GRID_SECONDS  # covers the longest step, and a sensor that reports hourly


class Reason(IntFlag):
    """Why a value is not to be learned."""

    HELD = 1
    """It only repeats a slow sensor's last reading."""
    SENSOR = 2
    HOUSE = 4
    """It is a true reading of a house that had a fault."""


class History(Stateful):
    """The samples at two resolutions: the last steps one by one, and the last days on the wall clock.

    >>> from datetime import UTC
    >>> history = History(step=300, timezone=UTC, input_count=0)
    >>> for timestamp, value in (300, 9.0), (600, 85.0), (1200, 8.0):
    ...     history.append(Sample(timestamp, value, [], []))
    >>> history.mark_invalid(TARGET, 2, 3, Reason.SENSOR)
    >>> history.get_steps(4)[:, TARGET].tolist()
    [9.0, nan, nan, 8.0]
    """

    state_fields = (
        *("rows", "reasons", "step_index", "skipped_steps", "sample_fields", "invalid_since"),
        *("grid", "grid_end", "grid_time", "local_time", "held_cell_count"),
    )

    def __init__(self, step: int, timezone: tzinfo, input_count: int) -> None:
        self.step, self.timezone, self.signal_count = step, timezone, 1 + input_count
        self.rows = np.full((STEP_CAPACITY, 1 + 2 * input_count), np.nan)
        """A ring of the target, the inputs' step means, and then the inputs' last values."""
        self.reasons = np.zeros(self.rows.shape, np.uint8)
        self.step_index = 0
        """The latest sample's. It only rises, whatever the clock does."""
        self.skipped_steps = 0
        """The steps without a sample before the latest one. After a clock step it exceeds any horizon."""
        self.invalid_since: int | None = None
        """The first step whose target has been marked invalid since the latest sample was appended."""
        self.sample = Sample(0, math.nan, [math.nan] * input_count, [math.nan] * input_count, False, False)
        self.local_time = 0
        """The latest sample's time in seconds on the wall clock."""
        self._cell_seconds = 60 if step % GRID_SECONDS else GRID_SECONDS
        self._cell_count = DAY_COUNT * DAY // self._cell_seconds
        # The spare day lets the window slide, so that the cells are moved once a day and not at each step.
        self.grid = np.full(
            (self.signal_count, self._cell_count + DAY // self._cell_seconds), np.nan, np.float32
        )
        self.grid_end = self._cell_count
        self.grid_time = 0
        """The local time of the grid's last cell, which holds the target's latest reading."""
        self.held_cell_count = 0
        """The last cells, whose target is only a slow sensor's held value."""

    @property
    def hour(self) -> float:
        """The latest sample's hour of the day on the wall clock."""
        return self.local_time % DAY / HOUR

    @property
    def sample_fields(self) -> list[Any]:
        """`sample` for the snapshot, or an empty list before the first."""
        return list(self.sample) if self.step_index else []

    @sample_fields.setter
    def sample_fields(self, fields: list[Any]) -> None:
        if fields:
            self.sample = Sample._make(fields)

    def append(self, sample: Sample) -> None:
        """Append `sample`, and mark the preceding steps that it reports as faulty."""
        elapsed_steps = (sample.time - self.sample.time) // self.step if self.step_index else 1
        if sample.after_jump or elapsed_steps < 1:
            elapsed_steps = 2 * DAY // self.step + 1
        # A longer gap ages the models no further, since it may only be a wrong clock.
        elapsed_steps = min(elapsed_steps, WEEK // self.step)
        self.invalid_since = None
        if sample.faulty_steps:
            stop = self.step_index + 1
            self.mark_invalid(TARGET, stop - sample.faulty_steps, stop, Reason.SENSOR)
        self.step_index, self.skipped_steps = self.step_index + elapsed_steps, elapsed_steps - 1
        if self.skipped_steps:
            self.rows[self._get_ring_indices(self.step_index - self.skipped_steps, self.step_index)] = np.nan
        index = self.step_index % STEP_CAPACITY
        self.rows[index] = sample.target, *sample.step_means, *sample.inputs
        self.reasons[index] = 0
        self.reasons[index, TARGET] = 0 if sample.trusted else Reason.HELD
        self.sample, self.local_time = sample, convert_to_local_seconds(sample.time, self.timezone)
        if not math.isnan(sample.target) and (sample.trusted or not self._is_repeat(sample.target)):
            elapsed_cells = self._append_cell(self.rows[index, : self.signal_count])
            if sample.trusted and self.held_cell_count:
                self._interpolate_target(self.held_cell_count + elapsed_cells)
            self.held_cell_count = 0 if sample.trusted else self.held_cell_count + elapsed_cells

    def get_steps(self, count: int, *, stop: int | None = None, allowed: int = 0) -> Floats:
        """Return `count` rows up to the step `stop` (exclusive), by default the last ones, oldest first.

        A value is NaN if it is missing or no longer stored, or is invalid for a `Reason` not in `allowed`.
        """
        stop = self.step_index + 1 if stop is None else stop
        indices = np.arange(stop - count, stop) % STEP_CAPACITY
        rows = self.rows.take(indices, axis=0)
        invalid_mask: Mask = self.reasons.take(indices, axis=0) & (0xFF ^ int(allowed)) != 0
        rows[invalid_mask] = np.nan
        rows[: max(self.step_index + 1 - STEP_CAPACITY - (stop - count), 0)] = np.nan
        return rows

    def get_days(self, signals: list[int]) -> Floats:
        """Return (signal, day, `GRID_SECONDS` of the day), the latest day first, ending at `grid_time`.

        Invalid values are NaN. A short gap is interpolated once the reading after it has arrived.
        """
        stride = GRID_SECONDS // self._cell_seconds
        cells = self.grid[signals, self.grid_end - self._cell_count + stride - 1 : self.grid_end : stride]
        return cells.reshape(len(signals), DAY_COUNT, -1)[:, ::-1]

    def mark_invalid(self, signal: int, start: int, stop: int, reason: Reason) -> None:
        """Exclude `signal` from learning in the steps from `start` up to `stop`."""
        columns = [signal] if signal == TARGET else [signal, signal + self.signal_count - 1]
        self.reasons[np.ix_(self._get_ring_indices(start, stop), columns)] |= reason.value
        first_cell, last_cell = (
            (self.local_time - (self.step_index - index) * self.step) // self._cell_seconds
            - self.grid_time // self._cell_seconds
            + self.grid_end
            for index in (start - 1, stop - 1)
        )
        self.grid[signal, max(first_cell, 0) : max(last_cell, 0)] = np.nan
        if signal == TARGET:
            self.invalid_since = start if self.invalid_since is None else min(start, self.invalid_since)

    def _get_ring_indices(self, start: int, stop: int) -> Indices:
        return np.arange(max(start, self.step_index + 1 - STEP_CAPACITY), stop) % STEP_CAPACITY

    def _is_repeat(self, value: float) -> bool:
        """Whether a held `value` repeats the last cell. Appended, it would look like a calm house."""
        is_recent = 0 < self.local_time - self.grid_time < MAX_INTERPOLATED_SECONDS
        return is_recent and self.grid[TARGET, self.grid_end - 1] == np.float32(value)

    def _interpolate_target(self, cell_count: int) -> None:
        """Replace the target's held values by a line to the last cell from that of `cell_count` cells ago."""
        if 0 < cell_count < self._cell_count:
            cells = self.grid[TARGET, self.grid_end - 1 - cell_count : self.grid_end]
            np.copyto(cells, np.linspace(cells[0], cells[-1], len(cells)), where=np.isfinite(cells))

    def _append_cell(self, values: Floats) -> int:
        """Write `values` to the cell of `local_time`, and return the cells that have elapsed."""
        elapsed_cells = self.local_time // self._cell_seconds - self.grid_time // self._cell_seconds
        end, self.grid_time = self.grid_end + elapsed_cells, self.local_time
        if not self._cell_count <= end <= self.grid.shape[1]:
            sources = np.arange(end - self._cell_count, end - self._cell_count + self.grid.shape[1])
            self.grid[:] = self.grid.take(sources, axis=1, mode="clip")
            self.grid[:, (sources < 0) | (sources >= self.grid_end)] = np.nan
            end = self._cell_count
        self.grid_end = end
        self.grid[:, end - 1] = values
        if elapsed_cells < 0:  # the clock was put back
            self.grid[:, end:] = np.nan
        elif 1 < elapsed_cells <= MAX_INTERPOLATED_SECONDS // self._cell_seconds:
            before = self.grid[:, end - elapsed_cells - 1, None]
            fractions = np.arange(1, elapsed_cells) / elapsed_cells
            self.grid[:, end - elapsed_cells : end - 1] = before + (values[:, None] - before) * fractions
        return elapsed_cells
