"""A replay's humidity: its readings, and each night's humid hours."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats, Mask
from svr_online.forecast.distribution import Direction, Window
from svr_online.forecast.house_clock import HouseClock
from svr_online.forecast.periods import MIN_MEASURED_FRACTION
from svr_online.humid_nights import HumidNights
from svr_online.learner import Step
from svr_online.logs import Series
from svr_online.quantity import HUMIDITY
from svr_online.times import DAY, HOUR


class HumidHours(NamedTuple):
    """One night's hours, each None if it is unknown. The fields are keys of `replay --json`."""

    humid_hours: float | None
    """As forecast when the night began."""
    measured_humid_hours: float | None


class HumidityRecorder:
    """Collects the humidity of a replay's steps, and scores the humid hours."""

    def __init__(self, nights: HumidNights, series: Series, step_seconds: int, clock: HouseClock) -> None:
        """`series` is the log's column for `nights.signal`."""
        self.nights, self._series, self._step_seconds = nights, series, step_seconds
        self._clock = clock
        self._timestamps: list[int] = []
        self._values: list[float] = []
        self._forecasts: dict[int, tuple[Window, float | None]] = {}
        """Each night and its expected hours, by the timestamp of the issue."""

    def record_step(self, step: Step) -> None:
        timestamp = step.sample.time
        self._timestamps.append(timestamp)
        self._values.append(step.sample.inputs[self.nights.input_index])
        if any((record.direction, record.issued) == (Direction.LOW, timestamp) for record in step.periods):
            night, distribution = self._clock.get_period(Direction.LOW, timestamp), step.humidity_distribution
            hours = round(self.nights.compute_hours_ahead(distribution, night), 2) if distribution else None
            self._forecasts[timestamp] = night, hours

    def get_values(self, steps: list[Step]) -> tuple[Floats, Mask]:
        """Return the humidity at `steps`, and whether each had a reading and does not merely hold one."""
        values = np.array([step.sample.inputs[self.nights.input_index] for step in steps])
        step_ends = np.array([step.sample.time for step in steps])
        first, stop = np.searchsorted(
            self._series.stamps, (step_ends - self._step_seconds, step_ends), "right"
        )
        return HUMIDITY.mask_readings(values), first < stop

    def get_hours(self, issued: int) -> HumidHours:
        """Return the hours of the night whose low was forecast at `issued` (Unix seconds)."""
        night, hours = self._forecasts[issued]
        return HumidHours(hours, self._measure_hours(night))

    def score_hours(self) -> dict[str, float] | None:
        """Return the errors of the humid hours and of persistence, or None without two consecutive nights."""
        forecast, measured = np.array([*map(self.get_hours, self._forecasts)], float).reshape(-1, 2).T
        errors = np.abs([forecast[1:] - measured[1:], np.diff(measured)])
        scored_mask = np.isfinite(errors).all(axis=0) & (np.diff(list(self._forecasts)) < 1.5 * DAY)
        if not scored_mask.any():
            return None
        mae, last_night_mae = errors[:, scored_mask].mean(axis=1).tolist()
        return {"scored": int(scored_mask.sum()), "mae": mae, "last_night_mae": last_night_mae}

    def _measure_hours(self, night: Window) -> float | None:
        first, stop = (bisect_right(self._timestamps, timestamp) for timestamp in night)
        values, duration = HUMIDITY.mask_readings(np.array(self._values[first:stop])), night.end - night.start
        measured_seconds = np.isfinite(values).sum() * self._step_seconds
        if self._timestamps[-1] < night.end or measured_seconds < MIN_MEASURED_FRACTION * duration:
            return None
        return round(self.nights.compute_humid_fraction(values) * duration / HOUR, 2)
