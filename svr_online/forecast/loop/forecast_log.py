"""The loop's recent forecasts, which are stored until their measurements have been learned."""

from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.horizons import Horizons
from svr_online.stateful import Stateful


class ForecastRecord(NamedTuple):
    """A forecast and its components. The last axis of each field is the fitted horizons."""

    values: Floats
    lower: Floats
    upper: Floats
    prior: Floats
    prior_width: Floats
    """Of the prior's 90% interval."""
    kernel: Floats
    mean_correction: Floats
    """The kernel regression's mean difference from the prior, up to each horizon."""
    blend: Floats
    response: Floats
    """NaN where the response model was not simulated."""
    origin: Floats
    """The value that the kernel regression's target is relative to."""
    slot: Floats
    """The index of the feature vector in the support set."""


class ForecastLog(Stateful):
    """A ring buffer of one `ForecastRecord` per step. A step without a forecast reads as NaN."""

    state_fields = ("records", "step_index")

    def __init__(self, horizons: Horizons, retention_steps: int) -> None:
        """A record stays readable for `retention_steps` after its last horizon is due."""
        shape = horizons.n + retention_steps + 1, len(ForecastRecord._fields), len(horizons)
        self.records = np.full(shape, np.nan)
        self.step_index = 0
        self._leads, self._columns = horizons.leads, np.arange(len(horizons))

    def advance(self, step_index: int) -> None:
        """Move on to `step_index`, and clear the records that it and any skipped steps overwrite."""
        for index in range(max(self.step_index, step_index - len(self.records)), step_index):
            self.records[(index + 1) % len(self.records)] = np.nan
        self.step_index = step_index

    def append(self, record: ForecastRecord) -> None:
        """Store the forecast that is issued at `step_index`."""
        self.records[self.step_index % len(self.records)] = record

    def get_issued(self, steps_ago: int) -> ForecastRecord:
        """Return the forecast that was issued `steps_ago`."""
        return ForecastRecord(*self.records[(self.step_index - steps_ago) % len(self.records)])

    def get_due_values(self) -> Floats:
        """Return each horizon's forecast for `step_index`."""
        return self.records[(self.step_index - self._leads) % len(self.records), 0, self._columns]

    def get_due(self, step_count: int) -> ForecastRecord:
        """Return the forecasts for the last `step_count` steps, with each field as (step, horizon)."""
        issue_steps = np.arange(self.step_index + 1 - step_count, self.step_index + 1)[:, None] - self._leads
        due = self.records[issue_steps % len(self.records), :, self._columns]
        return ForecastRecord(*due.transpose(2, 0, 1))
