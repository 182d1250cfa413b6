"""The baseline range of a house's temperature at each time of day."""

import math
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats
from svr_online.stateful import Stateful
from svr_online.times import DAY

DAY_COUNT, MIN_DAY_COUNT = 10, 2
SLOT_COUNT = 48  # in a day
RECENT_SLOT_COUNT = 5  # the house follows the outside temperature with a lag of up to this
PADDING_SLOTS = 3  # on either side, so that the dispersion is measured over a cycle of a slow thermostat
# An hour's excess over the daily minimum may be solar gain, so this fraction of it is added to the margin.
SOLAR_MARGIN_FRACTION = 0.18


class Bound(NamedTuple):
    """The parameters of one end of the range, which set how far a healthy house may exceed it."""

    position: int
    """0 for the lower bound, and 1 for the upper."""
    slot_offsets: range
    """The slots, relative to the current one, that count as the same time of day."""
    min_margin: float
    dispersion_factor: float
    """The margin in multiples of the distance from the most extreme day to the median day."""
    warm_up_days: float
    """A short history underestimates the extremes, so the margin grows by this over the day count."""


LOWER = Bound(0, slot_offsets=range(2), min_margin=0.55, dispersion_factor=1.6, warm_up_days=6.0)
UPPER = Bound(1, slot_offsets=range(-4, 5), min_margin=3.0, dispersion_factor=2.0, warm_up_days=0.0)


class BaselineRange(Stateful):
    """The minimum and maximum temperature in each half hour of the wall clock, over ten healthy days.

    Each slot has its own ten days, so a slot that is excluded as faulty evicts no healthy one. Its extremes
    are the inside's −minimum and maximum, and then the outside's, so the most extreme is always the largest.
    """

    state_fields = ("daily_extremes", "pending_slots", "slot", "open_extremes", "thresholds", "daily_range")

    def __init__(self) -> None:
        self.daily_extremes = np.empty((SLOT_COUNT, DAY_COUNT, 4), np.float32)
        """The latest day first."""
        self.pending_slots = np.empty((SLOT_COUNT // 2, 5))
        """The last slots' extremes and numbers. The delay keeps a slow fall from lowering the range."""
        self.thresholds = np.empty((2, 3, SLOT_COUNT))
        """For each bound: its extreme, its margin, and the outside's extreme."""
        self.slot = 0
        self.clear()

    def clear(self) -> None:
        for table in self.daily_extremes, self.pending_slots, self.thresholds:
            table.fill(np.nan)
        self.open_extremes = [math.nan] * 4
        self.daily_range = [math.nan] * 2
        """The baseline's minimum and maximum at any time of day."""

    def record_temperatures(self, wall_clock_seconds: int, inside: float, outside: float) -> None:
        if (slot := wall_clock_seconds * SLOT_COUNT // DAY) != self.slot:
            self._close_slot()
            if abs(slot - self.slot) > DAY_COUNT * SLOT_COUNT:  # the baseline is from another season
                self.clear()
            if 4 * slot // SLOT_COUNT != 4 * self.slot // SLOT_COUNT:  # well within the pending time
                coldest, warmest = np.fmax.reduce(self.daily_extremes[..., :2], axis=(0, 1)).tolist()
                self.daily_range = [-coldest, warmest]
                self.thresholds[:] = self._compute_thresholds(LOWER), self._compute_thresholds(UPPER)
            self.slot = slot
        pairs = zip(self.open_extremes, (-inside, inside, -outside, outside), strict=True)
        self.open_extremes = [old if old >= new or math.isnan(new) else new for old, new in pairs]

    def get_margin(self, bound: Bound) -> float:
        """Return how far, in °C, a healthy house may exceed `bound`."""
        return self.thresholds.item(bound.position, 1, self.slot % SLOT_COUNT)

    def compute_excess(self, bound: Bound, temperature: float) -> float:
        """Return how far `temperature` exceeds `bound` in this slot, or NaN without a baseline.

        From a positive excess, the outside temperature's excess over its own baseline is subtracted.
        """
        index, slot = bound.position, self.slot % SLOT_COUNT
        excess = (temperature if index else -temperature) - self.thresholds.item(index, 0, slot)
        if not excess > 0:
            return excess
        recent = np.append(self.pending_slots[-RECENT_SLOT_COUNT:, 2 + index], self.open_extremes[2 + index])
        return excess - float(np.fmax.reduce(recent - self.thresholds[index, 2, slot], initial=0))

    def compute_drop(self, temperature: float) -> float:
        """Return how far `temperature` is below the recent minimum before the last half hour, or 0."""
        return float(np.fmax(-np.fmax.reduce(self.pending_slots[-RECENT_SLOT_COUNT:-1, 0]) - temperature, 0))

    def discard_recent(self, seconds: float) -> None:
        """Exclude the inside temperatures of the last `seconds` from the baseline."""
        self.pending_slots[-math.ceil(seconds * SLOT_COUNT / DAY) :, :2] = np.nan
        self.open_extremes[:2] = math.nan, math.nan

    def _close_slot(self) -> None:
        *extremes, slot = self.pending_slots[0].tolist()
        if not math.isnan(extremes[0]):
            days = self.daily_extremes[int(slot) % SLOT_COUNT]
            days[1:], days[0] = days[:-1], extremes
        self.pending_slots[:-1] = self.pending_slots[1:]
        self.pending_slots[-1], self.open_extremes = (*self.open_extremes, self.slot), [math.nan] * 4

    def _compute_thresholds(self, bound: Bound) -> tuple[Floats, Floats, Floats]:
        extremes, offsets = self.daily_extremes[..., bound.position :: 2], bound.slot_offsets
        by_day = np.fmax.reduce(gather_slots(extremes, offsets), axis=1)
        inside, outside = np.fmax.reduce(by_day, axis=1).T
        day_counts = np.isfinite(by_day[..., 0]).sum(axis=1)
        padded_offsets = range(offsets.start - PADDING_SLOTS, offsets.stop + PADDING_SLOTS)
        padded = -np.sort(-np.fmax.reduce(gather_slots(extremes[..., 0], padded_offsets), axis=1))
        dispersion = padded[:, 0] - padded[np.arange(SLOT_COUNT), np.isfinite(padded).sum(axis=1) // 2]
        if bound is LOWER:
            min_margin = bound.min_margin + SOLAR_MARGIN_FRACTION * (-inside - self.daily_range[0])
        else:  # a tightly controlled room needs no more margin than the range that it holds for a whole slot
            warmest_minimum = -np.fmin.reduce(self.daily_extremes[..., 0], axis=None)
            min_margin = min(bound.min_margin, LOWER.min_margin + warmest_minimum - self.daily_range[0])
        margin = np.maximum(min_margin, bound.dispersion_factor * dispersion)
        margin *= 1 + bound.warm_up_days / day_counts.clip(min=1)
        return np.where(day_counts < MIN_DAY_COUNT, np.nan, inside), margin, outside


def gather_slots(values: Floats, offsets: range) -> Floats:
    """Return (slot, offset, …): the `values` of the slots at `offsets` from each slot."""
    return values.take(np.add.outer(np.arange(SLOT_COUNT), offsets), axis=0, mode="wrap")
