"""The steps that the heat balance is fitted to."""

from collections.abc import Sequence

import numpy as np

from svr_online.heat.balance import HeatSeries
from svr_online.stateful import Stateful
from svr_online.times import DAY

DAY_COUNT = 14


class TrainingSet(Stateful):
    """Up to two weeks of steps, with the heater in its signal's own unit. A row of NaN marks a gap.

    Up to half of it is the last days with a healthy, switching heater, so that they outlast a summer.
    """

    state_fields = ("table", "length")

    def __init__(self, step: int) -> None:
        self.table = np.full((DAY_COUNT * round(DAY / step), len(HeatSeries._fields)), np.nan, np.float32)
        self.length = 0

    def get_series(self, step_count: int | None = None) -> HeatSeries:
        """Return a copy of the last `step_count` steps, or of all."""
        start = max(self.length - step_count, 0) if step_count else 0
        return HeatSeries(*self.table[start : self.length].T.astype(float, order="C"))

    def append(self, row: Sequence[float] | float) -> None:
        """Append `row`, which has a value for each field of `HeatSeries`."""
        if self.length == len(self.table):
            self._evict_day()
        self.table[self.length] = row
        self.length += 1

    def exclude_last(self, step_count: int) -> None:
        """Exclude the last `step_count` steps from every later fit."""
        HeatSeries(*self.table[max(self.length - step_count, 0) : self.length].T).is_healthy[:] = 0

    def keep_last(self, step_count: int) -> None:
        """Delete all but the last `step_count` steps."""
        rows = self.table[max(self.length - step_count, 0) : self.length]
        self.table[: len(rows)], self.length = rows, len(rows)

    def _evict_day(self) -> None:
        days = self.table.reshape(DAY_COUNT, -1, self.table.shape[1])
        series = HeatSeries(*days.T)
        heater = np.where(series.is_healthy == 1, series.heater, np.nan)
        heated = np.flatnonzero(np.fmax.reduce(heater) > np.fmin.reduce(heater))
        evicted = min(set(range(DAY_COUNT)) - set(heated[-DAY_COUNT // 2 :].tolist()))
        days[evicted:-1] = days[evicted + 1 :]
        if evicted:
            days[evicted, 0] = np.nan
        self.length -= days.shape[1]
