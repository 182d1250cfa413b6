"""The detection of a temperature outside its baseline range. It needs only the thermometer."""

import math

from svr_online.faults.baseline_range import LOWER, UPPER, BaselineRange, Bound
from svr_online.history import History
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

SMOOTHING_SECONDS = 8 * 60  # filters out the transient from an opened door
# In °C. Beyond the minimum excess, a recent drop of up to the maximum is added to the excess.
MIN_EXCESS, MAX_DROP = 0.4, 1.7
SEVERE_DEFICIT = 1.5  # °C below the daily minimum, at which one unsmoothed reading makes a drop urgent
LATCH_SECONDS = DAY + 3 * HOUR


class RangeMonitor(Stateful):
    """Compares the smoothed temperature with its `BaselineRange`, with hysteresis.

    A new daily minimum enters the baseline only if the grower accepts it, so its alert persists or recurs
    each night. A temperature that is only low for the time of day, or high, enters it from the next day on.
    """

    state_fields = (
        *("baseline", "timestamp", "temperature", "changed_at", "smoothed", "lagging", "exceeded_margins"),
        *("is_dropping", "is_cold", "cold_at", "latched_until"),
    )

    cold_at: int

    def __init__(self, outside_index: int | None) -> None:
        """`outside_index` is the index of the input with the role `outside`, if there is one."""
        self._outside_index = outside_index
        self.baseline = BaselineRange()
        self.timestamp = self.changed_at = 0
        """Of the latest trusted temperature, and of the latest change in it."""
        self.temperature = self.smoothed = self.lagging = math.nan
        """The latest one, and its moving averages over minutes and over half an hour."""
        self._clear_excursion()

    @property
    def direction(self) -> int:
        """−1 or +1 while the temperature is below or above the range, and otherwise 0."""
        return -1 if self.exceeded_margins[0] or self.is_dropping else int(self.exceeded_margins[1] > 0)

    @property
    def trend(self) -> float:
        return self.temperature - self.lagging

    @property
    def is_latched(self) -> bool:
        """Whether the house has been cold on two days. Sun brings an unheated house back into its range."""
        return 0 < self.latched_until - self.timestamp <= LATCH_SECONDS

    @property
    def is_severe(self) -> bool:
        """Whether the house is colder than on any of its healthy nights."""
        is_far_below = self.temperature < self.baseline.daily_range[0] - SEVERE_DEFICIT
        return self.is_cold or (
            is_far_below and self.baseline.compute_excess(LOWER, self.temperature) > SEVERE_DEFICIT
        )

    def update(self, history: History, *, is_heater_monitored: bool) -> None:
        """Process the latest step. With `is_heater_monitored`, only a new daily minimum counts as cold."""
        sample, baseline = history.sample, self.baseline
        if sample.accepted:
            baseline.clear()
            self._clear_excursion()
        if sample.faulty_steps:
            baseline.discard_recent(sample.faulty_steps * history.step)
        if not sample.trusted:
            return
        self._record_sample(history)
        # A reading that is constant for longer indicates a stuck sensor.
        is_changing = self.timestamp - self.changed_at <= HOUR / 2
        is_new_minimum = self.smoothed < baseline.daily_range[0]
        deficit = self._check_bound(LOWER, is_changing and (is_new_minimum or not is_heater_monitored))
        self._check_bound(UPPER, is_changing)
        if not deficit > 0:
            self.is_dropping = False
        elif deficit > MIN_EXCESS and is_changing and not is_heater_monitored:
            drop = min(baseline.compute_drop(self.smoothed), MAX_DROP)
            self.is_dropping |= deficit + drop > baseline.get_margin(LOWER)
        if not self.exceeded_margins[0]:
            self.is_cold = False
        elif is_new_minimum and not self.is_cold:
            if DAY / 2 < self.timestamp - self.cold_at < 2 * DAY or self.is_latched:
                self.latched_until = self.timestamp + LATCH_SECONDS
            self.is_cold, self.cold_at = True, self.timestamp

    def _clear_excursion(self) -> None:
        self.exceeded_margins = [0.0, 0.0]
        """For each bound, the margin that was exceeded, or 0 while the temperature is within the range."""
        self.is_dropping = False
        """Whether the temperature has dropped out of the range, possibly by less than the margin."""
        self.is_cold = False
        """Whether it has exceeded the margin and gone below the daily minimum, and has not recovered."""
        self.cold_at = self.latched_until = 0

    def _record_sample(self, history: History) -> None:
        timestamp, temperature = history.sample.time, history.sample.target
        if math.isnan(self.temperature):
            self.smoothed = self.lagging = temperature
        if temperature != self.temperature:
            self.temperature, self.changed_at = temperature, timestamp
        decay = math.exp(-abs(timestamp - self.timestamp) / SMOOTHING_SECONDS)
        self.timestamp, self.smoothed = timestamp, temperature + decay * (self.smoothed - temperature)
        self.lagging = temperature + decay**0.25 * (self.lagging - temperature)
        outside = math.nan if self._outside_index is None else history.sample.inputs[self._outside_index]
        self.baseline.record_temperatures(history.local_time, self.smoothed, outside)

    def _check_bound(self, bound: Bound, can_begin: bool) -> float:
        """Return the excess over `bound`, which is exceeded at its whole margin and recovered at half."""
        index, excess = bound.position, self.baseline.compute_excess(bound, self.smoothed)
        if self.exceeded_margins[index]:
            if not excess > self.exceeded_margins[index] / 2:
                self.exceeded_margins[index] = 0.0
        elif can_begin and excess > (margin := self.baseline.get_margin(bound)):
            self.exceeded_margins[index] = margin
        return excess
