"""Samples from a log without the guards, for a target that is not an air temperature."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from svr_online.arrays import Floats
from svr_online.config.zone_settings import ZoneSettings
from svr_online.logs import Series
from svr_online.sample import Sample

MAX_HOLD_INTERVALS = 3  # reporting intervals without a reading of the target, after which a gap starts


def resample_series(settings: ZoneSettings, series: Mapping[str, Series]) -> Iterator[Sample]:
    """Yield one sample per step, in which each signal has its last reading (a zero-order hold).

    A held target is neither learned nor scored. A gap in the target yields one sample in which it is NaN.
    """
    step, target = settings.step, series[settings.target]
    inputs = [series[name] for name in settings.inputs]
    planned_inputs = [series[name] for name in settings.known_ahead]
    lead_seconds = np.array(settings.horizons.plan_seconds)
    max_hold_steps = MAX_HOLD_INTERVALS * math.ceil(target.interval / step)
    measured_times = np.unique(target.stamps + -target.stamps % step).tolist()
    for start, end in pairwise([*measured_times, measured_times[-1] + step]):
        for age_steps, time in enumerate(range(start, end, step)[: max_hold_steps + 2]):
            values = [float(_get_held_values(column, time)) for column in inputs]
            yield Sample(
                time,
                float(_get_held_values(target, time)) if age_steps <= max_hold_steps else math.nan,
                values,
                values,
                measured=age_steps == 0,
                trusted=age_steps == 0,
                planned=[_get_held_values(column, time + lead_seconds).tolist() for column in planned_inputs],
            )


def _get_held_values(series: Series, timestamps: ArrayLike) -> Floats:
    """Return the last value of `series` at or before each of `timestamps`, or NaN before the first."""
    indices = np.searchsorted(series.stamps, timestamps, side="right") - 1
    return np.where(indices >= 0, series.values[indices], np.nan)
