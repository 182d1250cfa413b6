"""The house's wall clock, inferred from its daily cycle where no time zone is configured."""

import cmath
import math
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats, compute_quantile
from svr_online.forecast.distribution import Direction, Window
from svr_online.history import GRID_SECONDS, TARGET, History
from svr_online.signals.timezones import AssumedTimezone
from svr_online.stateful import Stateful
from svr_online.times import EVENING_HOUR, HOUR, MORNING_HOUR

DAY_HOURS = 24
MAX_DAY_COUNT = 7
MAX_MISSING_HOURS = 4  # in a day that is used
SOLAR_PEAK_HOUR = 14  # of a house that the sun warms, on a correct wall clock
MAX_PEAK_ERROR_HOURS = 3.0  # before an inferred offset is revised
MAX_OUTSIDE_LAG_HOURS = 5.0  # between the inside and the outside peak, if the sun causes both
# Weather can mimic a daily cycle for a day or two, so the second term, divided by the days, is added.
MIN_AMPLITUDE, SINGLE_DAY_AMPLITUDE = 1.0, 2.5  # °C
MIN_COHERENCE = 0.7
# Lamps and set points give a plateau, or steep edges that are the same on each day. The sun does not.
MAX_SOLAR_PEAK_HOURS = 9  # in the top quarter of the range
MIN_TIMER_SLOPE = 0.3  # of the range, in an hour
MAX_TIMER_VARIATION = 0.05

_HARMONIC = np.exp(2j * np.pi * np.arange(1, DAY_HOURS + 1) / DAY_HOURS)


class DailyCycle(NamedTuple):
    """A temperature's mean course over the day."""

    peak_hour: float
    """The phase of the first harmonic, as an hour of the day."""
    profile: Floats
    """The detrended temperature in °C, hour by hour."""
    variation: float
    """The median absolute deviation of the days' amplitudes, relative to their median."""

    @property
    def has_solar_shape(self) -> bool:
        profile = (self.profile - self.profile.min()) / np.ptp(self.profile)
        max_slope = float(np.abs(profile - np.roll(profile, 1)).max())
        is_timer = max_slope > MIN_TIMER_SLOPE and self.variation < MAX_TIMER_VARIATION
        return int(np.count_nonzero(profile > 0.75)) <= MAX_SOLAR_PEAK_HOURS and not is_timer


class HouseClock(Stateful):
    """The configured time zone, or the machine's, shifted so that the house is warmest by day."""

    state_fields = ("offset_hours",)

    def __init__(self, timezone: tzinfo, outside_signal: int | None) -> None:
        self._timezone, self._signals = timezone, [TARGET, *filter(None, [outside_signal])]
        self.offset_hours = 0
        """How far the house is ahead of `timezone`. It is 0 unless it is warmest in that zone's night."""

    def get_period(self, direction: Direction, timestamp: float) -> Window:
        """Return the present or else the next night for a low, or daytime for a high."""
        start_hour, end_hour = (MORNING_HOUR, EVENING_HOUR)[::direction]
        offset_seconds = self.offset_hours * HOUR
        now = datetime.fromtimestamp(int(timestamp) + offset_seconds, self._timezone)
        end = now.replace(hour=end_hour, minute=0, second=0) + timedelta(days=now.hour >= end_hour)
        start = end - timedelta(hours=(end_hour - start_hour) % DAY_HOURS)
        return Window(start.timestamp() - offset_seconds, end.timestamp() - offset_seconds)

    def update(self, history: History) -> None:
        """Once an hour, revise the offset from the daily cycle in `history`."""
        if not isinstance(self._timezone, AssumedTimezone):
            self.offset_hours = 0
            return
        if history.local_time % HOUR >= history.step:
            return
        hourly = history.get_days(self._signals)[:, :, :: -HOUR // GRID_SECONDS].reshape(
            len(self._signals), -1
        )
        cycles = [_fit_daily_cycle(series[::-1], history.grid_time / HOUR) for series in hourly]
        if (inside := cycles[0]) and _is_solar(inside, *cycles[1:]):
            offset = _wrap_hours(SOLAR_PEAK_HOUR - inside.peak_hour)
            if abs(_wrap_hours(offset - self.offset_hours)) > MAX_PEAK_ERROR_HOURS:
                self.offset_hours = 0 if MORNING_HOUR <= inside.peak_hour < EVENING_HOUR else round(offset)


def _is_solar(inside: DailyCycle, outside: DailyCycle | None = None) -> bool:
    """Return whether the cycle `inside` is clearly due to the sun."""
    if outside:
        return abs(_wrap_hours(inside.peak_hour - outside.peak_hour)) <= MAX_OUTSIDE_LAG_HOURS
    return inside.has_solar_shape


def _fit_daily_cycle(temperatures: Floats, hour: float) -> DailyCycle | None:
    """Return the cycle of hourly `temperatures` that end at `hour`, or None if it is weak or irregular."""
    recent = temperatures[-MAX_DAY_COUNT * DAY_HOURS - 1 :]
    finite_mask = np.isfinite(recent)
    day_mask = (~finite_mask[1:]).reshape(-1, DAY_HOURS).sum(axis=1) <= MAX_MISSING_HOURS
    # A day is detrended by its end points, so they must lie within the measured span.
    day_mask &= np.logical_or.accumulate(finite_mask)[:-1:DAY_HOURS]
    if not day_mask.any():
        return None
    filled = np.interp(np.arange(len(recent)), np.flatnonzero(finite_mask), recent[finite_mask])
    changes = np.diff(filled).reshape(-1, DAY_HOURS)[day_mask]
    days = (changes - changes.mean(axis=1, keepdims=True)).cumsum(axis=1)
    harmonics = days @ _HARMONIC / (DAY_HOURS / 2)
    harmonic, amplitudes = complex(harmonics.mean()), np.abs(harmonics)
    min_amplitude = MIN_AMPLITUDE + SINGLE_DAY_AMPLITUDE / len(days)
    if abs(harmonic) < max(min_amplitude, MIN_COHERENCE * float(amplitudes.mean())):
        return None
    peak_hour = (hour + cmath.phase(harmonic) / math.tau * DAY_HOURS) % DAY_HOURS
    median_amplitude = max(compute_quantile(amplitudes), MIN_AMPLITUDE)
    variation = compute_quantile(np.abs(amplitudes - compute_quantile(amplitudes))) / median_amplitude
    return DailyCycle(peak_hour, days.mean(axis=0), variation)


def _wrap_hours(hours: float) -> float:
    """Return the equivalent of `hours` from −12 up to 12."""
    return (hours + DAY_HOURS / 2) % DAY_HOURS - DAY_HOURS / 2
