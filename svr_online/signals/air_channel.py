"""The channel of an air temperature, which also checks the unit and the number of sources."""

import math
from typing import ClassVar

from svr_online.signals.air_guard import AirGuard
from svr_online.signals.channel import Channel
from svr_online.signals.fahrenheit import FahrenheitCheck
from svr_online.signals.guard import Rejection
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import Fault, SignalStatus
from svr_online.signals.sources import SourceTracker
from svr_online.temperature import NO_LIMITS, LimitPair, to_celsius


class AirChannel(Channel):
    """A channel that corrects each reading for a wrong unit or a second source before its guard sees it."""

    state_fields: ClassVar[tuple[str, ...]] = (
        *Channel.state_fields,
        *("fahrenheit", "sources", "is_converted", "invalid_since", "is_urgent"),
    )
    is_inside: ClassVar[bool] = False
    guard: AirGuard

    def __init__(self, settings: SignalSettings, step: int, limits: LimitPair = NO_LIMITS) -> None:
        super().__init__(settings, step, is_air=True)
        self.guard.limits = limits
        self.fahrenheit = FahrenheitCheck(settings.unit, limits, is_inside=self.is_inside)
        self.sources = SourceTracker()
        self.is_converted = False
        """Whether the guard's state is in converted readings."""
        self.invalid_since: int | None = None
        """The start of accepted readings that have since turned out to be wrong."""
        self.is_urgent = True
        """False while `fault` is `FROZEN`, and may be only a steady house."""
        self.corrected_value = math.nan
        """The last reading, as it was passed to the guard."""
        self.other_value: float | None = None
        """With several sources, the latest value of the one at the opposite extreme."""

    def process_reading(self, timestamp: int, value: float, step_end: int) -> Rejection | None:
        self.other_value = None
        is_ordinary = self.guard.is_ordinary(value)
        if is_ordinary and self.sources.since is None:
            self._check_unit(timestamp, value)
        if self.fahrenheit.is_converted:
            value = to_celsius(value, "F")
            is_ordinary = self.guard.is_ordinary(value)
        self.corrected_value = self._select_source(timestamp, value) if is_ordinary else value
        return super().process_reading(timestamp, self.corrected_value, step_end)

    def close_step(self, step_end: int) -> float:
        if self.fault and not self.is_urgent:
            has_stopped = (
                step_end - max(self.newest_timestamp, self.timestamp) > self.reporting_interval.timeout
            )
            self.is_urgent = has_stopped or self.guard.is_freeze_urgent(step_end)
        return super().close_step(step_end)

    @property
    def is_idle(self) -> bool:
        return super().is_idle and self.is_urgent

    def get_status(self, now: float) -> SignalStatus:
        status = super().get_status(now)
        if status.fault:
            return status._replace(is_urgent=self.is_urgent)
        if self.sources.since is not None:
            return status._replace(
                fault=Fault.TWO_SOURCES, faulty_since=self.sources.since, is_urgent=self.sources.is_wide
            )
        if fault := self.fahrenheit.fault:
            return status._replace(fault=fault, faulty_since=self.fahrenheit.since or 0)
        return status

    def _set_fault(self, fault: Fault, timestamp: int) -> None:
        self.is_urgent = fault is not Fault.FROZEN or self.guard.is_freeze_urgent(timestamp)
        super()._set_fault(fault, timestamp)

    def _check_unit(self, timestamp: int, value: float) -> None:
        check = self.fahrenheit
        check.update(timestamp, value, timestamp - (self.received_at or self.timestamp), self.guard)
        if check.is_converted and not self.is_converted and not check.switch_direction and self.guard.count:
            # The earlier readings were in °F too, so everything learned from them is invalid.
            self.invalid_since = min(check.since or timestamp, check.warm_since or timestamp)
            self.guard.restore_snapshot(AirGuard(self.settings, self.reporting_interval).get_snapshot())
        self.is_converted = check.is_converted

    def _select_source(self, timestamp: int, value: float) -> float:
        """With several sources, return the coldest one's value, or the warmest if only heat has a limit."""
        self.sources.update(timestamp, value)
        if self.sources.since is None:
            return value
        if self.sources.since == timestamp:
            self.invalid_since = self.sources.onset
        low, high = self.guard.limits
        value, self.other_value = sorted(self.sources.extremes, reverse=low is None and high is not None)
        return value
