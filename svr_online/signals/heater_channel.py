"""The channel of the input that has the role `heater`, in any unit."""

import math

from svr_online.signals.channel import Channel
from svr_online.signals.guard import Guard, Rejection
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import SignalStatus

MAX_PEAK_RATIO = 1.5  # a reading further above the peak, or half as far below zero, needs confirmation
MAX_STANDBY_FRACTION = 0.15  # of the peak
MIN_PERIODIC_COUNT = 3  # readings in one idle period, which a device that reports on change does not send


class _HeaterGuard(Guard):
    """A guard without the default checks that depend on the unit. A heater may jump or rest anywhere."""

    def _is_error_code(self, value: float) -> bool:
        return False

    def _get_jump_threshold(self, span: float) -> float:
        return math.inf

    def _is_frozen(self, flat: int, silence: float) -> bool:
        return False


class HeaterChannel(Channel):
    """Averages the heater's signal over each step, rejects outliers, and holds a value reported on change."""

    state_fields = (
        *Channel.state_fields,
        *("integral", "peak", "suspect_value", "suspect_timestamp", "idle_count", "previous_idle_count"),
    )

    def __init__(self, settings: SignalSettings, step: int, *, is_air: bool) -> None:
        super().__init__(settings, step, is_air=is_air)
        self.guard = _HeaterGuard(settings)
        self.integral = math.nan
        """Of the signal over the open step, in unit × seconds, if the current value holds until its end."""
        self.peak = 0.0
        """The highest value that two consecutive readings have reached, or that lasted for a step."""
        self.suspect_value = math.nan
        """The latest reading, if it is an unconfirmed outlier."""
        self.suspect_timestamp = 0
        self.idle_count = self.previous_idle_count = 0
        """The number of readings in the current idle period, and in the one before it."""

    def process_reading(self, timestamp: int, value: float, step_end: int) -> Rejection | None:
        if self._is_outlier(value) and not self._is_confirmation(timestamp, value):
            self.suspect_value, self.suspect_timestamp = value, timestamp
            return Rejection.JUMP
        return self._accept_reading(timestamp, value, step_end)

    def close_step(self, step_end: int) -> float:
        """End the open step, and return the signal's time-weighted mean over it."""
        if not math.isnan(self.suspect_value) and step_end - self.suspect_timestamp > self.step:
            # A device that reports on change sends no second reading, so an uncontradicted value is real.
            self._accept_reading(step_end, self.suspect_value, step_end)
        if step_end - self.timestamp > self.step:
            self.peak = max(self.peak, self.value)
        super().close_step(step_end)
        mean, self.integral = self.integral / self.step, self.value * self.step
        return self.value if math.isnan(mean + self.value) else mean

    def get_partial_duty_cycle(self, timestamp: int, step_end: int) -> float | None:
        """Return the signal's integral from the start of the open step to `timestamp`, in unit × steps."""
        integral = self.integral - self.value * (step_end - timestamp)
        return None if math.isnan(integral) else integral / self.step

    def restart(self, now: int) -> None:
        value = self.value
        super().restart(now)
        if self._is_latched():
            self.value = value
        self.integral, self.suspect_value = self.value * self.step, math.nan

    def get_status(self, now: float) -> SignalStatus:
        status = super().get_status(now)
        return status._replace(is_overdue=False) if self._is_latched() and not status.fault else status

    def _accept_reading(self, timestamp: int, value: float, step_end: int) -> Rejection | None:
        previous_value, self.suspect_value = self.value, math.nan
        if rejection := super().process_reading(timestamp, value, step_end):
            return rejection
        self.integral += (value - previous_value) * min(step_end - timestamp, self.step)
        self.peak = max(self.peak, min(previous_value, value))
        is_constant = abs(value - previous_value) <= abs(previous_value) / 2
        if value <= MAX_STANDBY_FRACTION * self.peak or (is_constant and not self._has_switched()):
            # A jump within the standby range may be a report on change in a new unit, as kW after W.
            self.idle_count += is_constant or not self.idle_count
        elif self.idle_count:
            self.idle_count, self.previous_idle_count = 0, self.idle_count
        return None

    def _has_switched(self) -> bool:
        """Return whether both an off level and an on level have been seen."""
        return max(self.guard.low, 0) < MAX_STANDBY_FRACTION * self.peak

    def _is_outlier(self, value: float) -> bool:
        is_possible = self.guard.min_valid_value <= value <= self.guard.max_valid_value
        is_plausible = (1 - MAX_PEAK_RATIO) * self.peak <= value <= MAX_PEAK_RATIO * self.peak
        return is_possible and not is_plausible and self._has_switched()

    def _is_confirmation(self, timestamp: int, value: float) -> bool:
        """Return whether the previous reading was an outlier on the same side, and not a copy of this one."""
        return value * self.suspect_value > 0 and timestamp > self.suspect_timestamp + 1

    def _is_latched(self) -> bool:
        is_periodic = max(self.idle_count, self.previous_idle_count) >= MIN_PERIODIC_COUNT
        return (self.is_switch or not is_periodic) and self.guard.count > 0 and not self.settings.max_age
