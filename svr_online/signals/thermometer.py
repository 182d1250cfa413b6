"""The channel of a thermometer in the house, whose readings are compared with the limits."""

import math
from collections.abc import Mapping

from svr_online.signals.air_channel import AirChannel
from svr_online.signals.guard import DUPLICATE_WINDOW_SECONDS, SUSPECT_REJECTIONS, Rejection
from svr_online.signals.reporting_interval import INITIAL_TIMEOUT_SECONDS
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import Fault, SignalStatus
from svr_online.temperature import LimitPair
from svr_online.times import WEEK


class Thermometer(AirChannel):
    """An air channel that also selects the readings for the limits, and the steps for the learner."""

    state_fields = (*AirChannel.state_fields, "suspect_timestamp", "was_faulty", "last_compared_value")
    is_inside = True

    def __init__(self, settings: SignalSettings, step: int, limits: LimitPair) -> None:
        super().__init__(settings, step, limits)
        self.suspect_timestamp = 0
        self.was_faulty = False
        self.last_compared_value = math.nan

    @property
    def is_held_value_trusted(self) -> bool:
        """Whether the held value may be learned, because the sensor would report any change."""
        return self.reporting_interval.reports_on_change and not math.isnan(self.value)

    def is_read_in_step(self, step_end: int) -> bool:
        """Return whether a reading was accepted in the step that has just closed at `step_end`."""
        return step_end - self.step < self.accepted_at <= step_end

    def admit_reading(self, timestamp: int, rejection: Rejection | None) -> bool:
        """Return whether the limits must see the last reading: it may be real, and is no duplicate."""
        if rejection:
            if (
                rejection not in SUSPECT_REJECTIONS
                or abs(timestamp - self.suspect_timestamp) <= DUPLICATE_WINDOW_SECONDS
            ):
                return False
            self.suspect_timestamp = timestamp
        self.last_compared_value = self.corrected_value
        return True

    def count_invalid_steps(self, step_end: int) -> int:
        """Return how many steps before `step_end` a new fault invalidates. Call it once for each step."""
        invalid_since, self.invalid_since = self.invalid_since or step_end, None
        is_new, self.was_faulty = self.fault and not self.was_faulty, self.fault is not None
        if is_new:
            self.fahrenheit.restart()
            if self.fault == Fault.FROZEN:
                invalid_since = self.guard.flat_since
            elif self.reporting_interval.reports_on_change:
                invalid_since = self.timestamp
        return min(max(step_end - invalid_since, 0), WEEK) // self.step

    def get_status(self, now: float) -> SignalStatus:
        status = super().get_status(now)
        heeded_value = status.last_value if math.isnan(self.last_compared_value) else self.last_compared_value
        return status._replace(last_compared_value=heeded_value)


def find_last_lost(statuses: Mapping[str, SignalStatus], now: float) -> str | None:
    """Return the thermometer whose loss has left none of `statuses` working at `now`, or None."""
    lost_times = {
        name: status.faulty_since
        for name, status in statuses.items()
        if status.fault and status.is_urgent and math.isnan(status.value)
    }
    if not lost_times:
        return None
    # A sensor that reports on change holds its value for hours, also when it has died with the others.
    heard_since = min(max(lost_times.values()), now - INITIAL_TIMEOUT_SECONDS)
    has_working = any(
        not math.isnan(status.value) and (status.last_timestamp or 0) >= heard_since
        for status in statuses.values()
    )
    return None if has_working else max(lost_times, key=lost_times.__getitem__)
