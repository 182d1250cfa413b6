"""The off and full-power levels of the heater's signal, estimated from its readings."""

import math
from typing import NamedTuple, Self

import numpy as np

from svr_online.arrays import Floats, compute_quantile
from svr_online.heat.balance import HeatSeries

DEADBAND = 0.02  # duty cycle below which the signal is noise around the off level
LEVEL_TOLERANCE = 0.15  # of the peak; it bounds both a standby draw and the noise at full power
MAX_DUTY_CYCLE = 2.2  # allows for a second stage that has not run yet; a higher reading is an outlier
MAX_PEAK_RATIO = 3.0  # between the highest daily peak and the next, for both to be the same heater's


class HeaterLevels(NamedTuple):
    """The linear map from the signal's own unit to a duty cycle. The default fits a switch.

    >>> HeaterLevels(off=0.5, full=2000.5, tolerance=0.1).compute_duty_cycle(np.array([0.7, 1000.5, 1950]))
    array([0. , 0.5, 1. ])
    """

    off: float = 0.0
    full: float = 1.0
    tolerance: float = 0.0
    """The noise around `full`, as a duty cycle."""
    is_staged: bool = True
    """Whether the signal jumps between fixed levels, as opposed to modulating."""
    is_polled: bool = False
    """Whether it is only read at the end of each step. It has then changed, on average, in the middle."""

    @property
    def span(self) -> float:
        return self.full - self.off

    @property
    def max_value(self) -> float:
        """The highest value that still means full power."""
        return self.full + LEVEL_TOLERANCE * self.span

    def compute_duty_cycle(self, values: Floats) -> Floats:
        """Return the duty cycles of measured `values`, denoised at both levels. Outliers are NaN."""
        duty_cycles = (values - self.off) / self.span
        duty_cycles[duty_cycles < DEADBAND] = 0
        duty_cycles[np.abs(duty_cycles - 1) <= self.tolerance] = 1
        duty_cycles[duty_cycles > MAX_DUTY_CYCLE] = np.nan
        return duty_cycles

    def convert_series(self, raw: HeatSeries) -> HeatSeries:
        """Return `raw` with its `heater` and `demand` converted from the signal's unit to duty cycles."""
        means = (raw.heater + raw.demand) / 2 if self.is_polled else raw.heater
        heater, demand = self.compute_duty_cycle(np.array([means, raw.demand]))
        return raw._replace(heater=heater, demand=demand)

    def estimate(self, means: Floats, readings: Floats, steps_per_day: int) -> Self:
        """Return the levels of a signal's step `means` and last `readings`, or `self` if all are zero."""
        peak = _estimate_peak(readings, steps_per_day)
        if not peak > 0:
            return self
        resting = readings[readings < LEVEL_TOLERANCE * peak]
        off = _estimate_off_level(resting, peak)
        running = readings[(readings > off + DEADBAND * peak) & (readings <= MAX_DUTY_CYCLE * peak)]
        is_staged = bool(len(resting) and compute_quantile(running, 0.1) > 2 * LEVEL_TOLERANCE * peak)
        distances = np.minimum(np.abs(means - readings)[1:], np.abs(means[1:] - readings[:-1]))
        is_polled = not (distances > LEVEL_TOLERANCE * peak).any()
        full, noise = peak, 0.0
        if is_staged and len(near_peak := running[np.abs(running - peak) <= LEVEL_TOLERANCE * peak]):
            full = compute_quantile(near_peak)
            noise = 5 * compute_quantile(np.abs(near_peak - full))  # 3.4 standard deviations
        elif not off and (peak <= 1 or 10 < peak <= 100):
            full = 1.0 if peak <= 1 else 100.0  # a valve's fraction or percentage, if never fully open
        return type(self)(off, full, min(noise / (full - off), LEVEL_TOLERANCE), is_staged, is_polled)


def _estimate_peak(readings: Floats, steps_per_day: int) -> float:
    """Return the highest level that was sustained twice, or NaN. A past day far above the rest is ignored."""
    sustained = np.nan_to_num(np.minimum(readings[1:], readings[:-1]))
    if len(sustained) <= 1:
        return math.nan
    days = np.array_split(sustained, max(len(sustained) // steps_per_day, 1))
    peaks = np.array([np.sort(day)[-2] for day in days])
    is_heated = np.array([day.min() for day in days]) < LEVEL_TOLERANCE * peaks
    highest = int(peaks.argmax())
    next_peak = float(np.delete(peaks * is_heated, highest).max(initial=0))
    is_outlier = highest < len(days) - 1 and 0 < next_peak < peaks[highest] / MAX_PEAK_RATIO
    return next_peak if is_outlier else float(peaks[highest])


def _estimate_off_level(resting: Floats, peak: float) -> float:
    """Return the standby level if the `resting` readings cluster there, and otherwise 0."""
    low, median = (compute_quantile(resting, level) if len(resting) else 0.0 for level in (0.1, 0.5))
    return median if median - low < DEADBAND * peak else 0.0
