"""One signal's path from readings to the grid: validation, zero-order hold and a switch's duty cycle."""

import math
from typing import ClassVar

from svr_online.signals.air_guard import AirGuard
from svr_online.signals.guard import IMPOSSIBLE_REJECTIONS, Guard, Rejection
from svr_online.signals.reporting_interval import MIN_TIMEOUT_SECONDS, ReportingInterval
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import Fault, SignalStatus
from svr_online.stateful import Stateful
from svr_online.temperature import MAX_REPEAT_DIFFERENCE
from svr_online.times import DAY, HOUR

MAX_AIR_TIMEOUT_SECONDS = 12 * HOUR + 45 * 60  # exceeds a 12-hour heartbeat, and detects a fault within 13
MAX_TIMEOUT_SECONDS = 2 * DAY  # solar radiation or a set point can be constant for longer than a night


class Channel(Stateful):
    """One signal's latest accepted value, and whether its sensor has failed."""

    state_fields: ClassVar[tuple[str, ...]] = (
        "guard",
        "reporting_interval",
        "value",
        "timestamp",
        "received_at",
        "has_new_reading",
        "is_switch",
        "seconds_on",
        "impossible_since",
        "fault",
        "faulty_since",
        "accepted_at",
        "source_faults",
        "newest_timestamp",
        "newest_value",
    )

    def __init__(self, settings: SignalSettings, step: int, *, is_air: bool) -> None:
        self.settings = settings
        self.step = step
        self.reporting_interval = ReportingInterval(
            step, MAX_AIR_TIMEOUT_SECONDS if is_air else MAX_TIMEOUT_SECONDS
        )
        self.guard = AirGuard(settings, self.reporting_interval) if is_air else Guard(settings)
        self.repeat_tolerance = MAX_REPEAT_DIFFERENCE if is_air else 0.0
        self.value = math.nan
        """The last accepted value, or NaN once it has expired."""
        self.timestamp = 0
        """Its timestamp or, after a restart of the grid, the time from which the timeout runs."""
        self.received_at: int | None = None
        """The timestamp of the last reading, accepted or not."""
        self.has_new_reading = False
        """Whether a reading has been accepted in the open step."""
        self.is_switch = not is_air
        """True until a value other than 0 or 1 is accepted."""
        self.seconds_on = 0.0
        self.impossible_since: int | None = None
        """The timestamp of the first impossible reading since the last accepted one."""
        self.fault: str | None = None
        """The `Fault` that has invalidated the value, if any."""
        self.faulty_since = 0
        self.accepted_at = 0
        """The timestamp of the last accepted reading, which a restart of the grid does not change."""
        self.newest_timestamp, self.newest_value = 0, math.nan
        """The newest reading that was accepted or suspect, as it was sent. The grid drops older ones."""
        self.source_faults: list[str] = []
        """The `Fault`s that the transport has reported for this signal's device."""

    def process_reading(self, timestamp: int, value: float, step_end: int) -> Rejection | None:
        """Validate and store a reading of the step that ends at `step_end`. Return its rejection, or None."""
        guard = self.guard
        if self.fault and self.fault != Fault.FROZEN:
            guard.restart(timestamp)
        previous, interval = guard.value, timestamp - (self.received_at or self.timestamp)
        self.received_at = timestamp
        if self.fault == Fault.FROZEN and value == previous:
            return Rejection.FROZEN
        if rejection := guard.validate_reading(timestamp, value, interval):
            self._record_rejection(rejection, timestamp)
            return rejection
        if not self.has_new_reading and guard.count > 1:
            self.reporting_interval.record_interval(
                timestamp - self.timestamp, is_repeat=abs(value - previous) <= self.repeat_tolerance
            )
        if self.is_switch:
            self.is_switch = value in (0, 1)
            self.seconds_on += (value - self.value) * (step_end - timestamp)
        self.value, self.timestamp, self.has_new_reading = value, timestamp, True
        self.accepted_at = timestamp
        self.fault = self.impossible_since = None
        return None

    def close_step(self, step_end: int) -> float:
        """Close the open step. Return a switch's duty cycle in it, or any other signal's value."""
        if not self.has_new_reading and not self.fault and self._has_expired(step_end):
            self._set_fault(Fault.SILENT if self.impossible_since is None else Fault.IMPOSSIBLE, step_end)
        self.has_new_reading = False
        if not self.is_switch:
            return self.value
        duty_cycle, self.seconds_on = self.seconds_on / self.step, self.value * self.step
        return self.value if math.isnan(duty_cycle) else duty_cycle

    def get_partial_duty_cycle(self, timestamp: int, step_end: int) -> float | None:
        """Return a switch's on-time in the open step until `timestamp`, in steps. None for other signals."""
        seconds = self.seconds_on - self.value * (step_end - timestamp)
        return seconds / self.step if self.is_switch and not math.isnan(seconds) else None

    def restart(self, now: int) -> None:
        """Restart the timeout at `now`. Only a switch keeps its value across a gap of unknown length."""
        self.timestamp, self.has_new_reading, self.impossible_since = now, False, None
        self.newest_timestamp = 0
        self.guard.restart(now)
        self.seconds_on = self.value * self.step
        if not self.is_switch:
            self.value = math.nan

    @property
    def last_timestamp(self) -> int | None:
        """That of the last accepted reading, or None if there has been none."""
        return (self.accepted_at or self.timestamp) if self.guard.count else None

    def get_status(self, now: float) -> SignalStatus:
        has_reading, last_timestamp = self.guard.count > 0, self.last_timestamp
        # A restart of the grid moves `timestamp`, which is the earlier one only if the clock was set back.
        age = math.nan if last_timestamp is None else max(now - min(last_timestamp, self.timestamp), 0)
        fault = Fault(self.fault) if self.fault else None
        is_overdue = fault is not None or (
            not self.is_switch and age > self.reporting_interval.max_expected_interval
        )
        return SignalStatus(
            self.value,
            age,
            fault,
            self.faulty_since,
            is_overdue,
            has_reading,
            last_timestamp,
            self.guard.value,
        )

    @property
    def is_idle(self) -> bool:
        """Whether the state will stay constant until the next reading."""
        return self.fault is not None or self._is_latched()

    def _is_latched(self) -> bool:
        return self.is_switch and self.guard.count > 0 and not self.settings.max_age

    def _has_expired(self, now: int) -> bool:
        """Return whether the last accepted value has timed out at `now`."""
        age, guard, intervals = now - self.timestamp, self.guard, self.reporting_interval
        if self.settings.max_age:
            return age > self.settings.max_age
        if self._is_latched():
            return False
        if not intervals.has_long_gaps:
            return age > intervals.timeout
        if self.impossible_since is not None:
            return now - self.impossible_since >= MIN_TIMEOUT_SECONDS
        if isinstance(guard, AirGuard):
            if age > intervals.max_interval and guard.is_change_expected(self.timestamp, now):
                return True
            if guard.may_stay_flat and not intervals.has_heartbeat:
                return age > intervals.max_timeout
        return age > intervals.timeout

    def _record_rejection(self, rejection: Rejection, timestamp: int) -> None:
        if rejection is Rejection.FROZEN:
            self._set_fault(Fault.FROZEN, timestamp)
        elif rejection in IMPOSSIBLE_REJECTIONS:
            self.impossible_since = self.impossible_since or timestamp
            if self.fault == Fault.SILENT:
                self._set_fault(Fault.IMPOSSIBLE, timestamp)

    def _set_fault(self, fault: Fault, timestamp: int) -> None:
        if not self.fault:
            self.faulty_since = timestamp
        self.value, self.has_new_reading, self.fault = math.nan, False, fault.value
