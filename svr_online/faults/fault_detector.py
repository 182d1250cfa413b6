"""The one decision on whether the house is healthy, from its baseline range and its heater."""

from typing import NamedTuple

from svr_online.faults.heater_monitor import Assessment, HeaterMonitor
from svr_online.faults.range_monitor import RangeMonitor
from svr_online.forecast.interface import FaultState
from svr_online.heat.heat_model import MAX_TRANSIENT_SECONDS, HeatModel
from svr_online.history import TARGET, History, Reason
from svr_online.stateful import Stateful
from svr_online.times import HOUR

MIN_TREND = 0.1  # °C from the half-hour moving average, which is a rate of 0.2 °C an hour


class Diagnosis(NamedTuple):
    """The detector's result. The forecasters are given `state`, and the alerts follow from the rest."""

    state: FaultState = FaultState.HEALTHY
    direction: int = 0
    """−1 or +1 while the house is colder or warmer than expected."""
    is_urgent: bool = False
    is_heater_fault: bool = False
    heater_minutes: float | None = None
    """How long the faulty heater has been on, or None if its fault is that it has not come on."""
    is_signal_stuck: bool = False


class FaultDetector(Stateful):
    """Decides the `FaultState` at each step, and marks a transient fault invalid once it has passed.

    An alert lasts as long as its fault. `FAILED` and `TOO_WARM` make the forecast continue a movement, so
    they last only while that movement does.
    """

    state_fields = ("range", "heater", "direction", "onset_index", "is_urgent", "is_exceptional")

    def __init__(self, history: History, outside_index: int | None, heat: HeatModel | None) -> None:
        """`outside_index` is the index of the input with the role `outside`, if there is one."""
        self.history = history
        self.range = RangeMonitor(outside_index)
        self.heater = HeaterMonitor(heat) if heat else None
        self.direction = 0
        self.onset_index = 0
        """The step at which `direction` last changed."""
        self.is_urgent = False
        """Whether the fault is neither a cool day nor a set point that the heater holds."""
        self.is_exceptional = False
        """Whether it has also taken the house beyond its daily range, so that it must not be learned."""

    def update(self) -> FaultState:
        """Process the history's latest step, before any model learns it."""
        history, monitor, heater = self.history, self.range, self.heater
        monitor.update(history, is_heater_monitored=bool(heater and heater.is_active))
        if heater:
            heater.update(history, is_cold=monitor.is_severe)
        has_heater_failed = bool(heater and heater.is_urgent)
        if has_heater_failed or monitor.is_cold:
            monitor.baseline.discard_recent(HOUR)
        direction = -1 if has_heater_failed else monitor.direction or -monitor.is_latched
        if direction != self.direction:
            if self.is_exceptional and self._age < MAX_TRANSIENT_SECONDS and not history.sample.accepted:
                start = self.onset_index - HOUR // history.step  # allows for the detection delay
                history.mark_invalid(TARGET, start, history.step_index, Reason.HOUSE)
            self.direction, self.onset_index = direction, history.step_index
            self.is_urgent = self.is_exceptional = False
        if direction > 0:
            self.is_urgent = True
            self.is_exceptional |= monitor.smoothed > monitor.baseline.daily_range[1]
        elif direction:
            is_severe = monitor.is_severe or monitor.is_latched
            if heater and heater.is_active:  # it may hold a lower set point, unless its demand is pinned
                is_severe = monitor.is_cold and min(self._age, heater.pinned_steps * history.step) >= HOUR
            self.is_urgent |= has_heater_failed or is_severe
            self.is_exceptional |= self.is_urgent and monitor.is_severe
        return self.get_diagnosis().state

    def assess_reading(self, temperature: float, signal_mean: float, seconds: float) -> Assessment:
        """Classify a reading between steps, as `HeaterMonitor.assess_reading` does. No state changes."""
        if not self.heater:
            return Assessment()
        return self.heater.assess_reading(self.history, temperature, signal_mean, seconds)

    def get_diagnosis(self, *, has_shortfall: bool = False, is_urgent: bool = False) -> Diagnosis:
        """Return the result at the latest step, combined with what readings since then have shown."""
        heater, direction = self.heater, self.direction
        if heater and direction <= 0 and (heater.condition or has_shortfall):
            state = FaultState.WEAK if heater.is_confirmed else FaultState.SUSPECTED
            if is_urgent or (heater.is_unheated and self.range.trend < MIN_TREND):
                state = FaultState.FAILED
            return Diagnosis(state, -1, is_urgent or self.is_urgent, True, heater.minutes_on)
        is_stuck = bool(heater and heater.is_signal_stuck)
        if not direction:
            return Diagnosis(is_signal_stuck=is_stuck)
        state, is_moving = FaultState.SUSPECTED, self.range.direction * self.range.trend > MIN_TREND
        if is_moving and self._age < MAX_TRANSIENT_SECONDS:
            if direction > 0:
                state = FaultState.TOO_WARM
            elif not (heater and heater.is_active):
                state = FaultState.FAILED
        return Diagnosis(state, direction, self.is_urgent, is_signal_stuck=is_stuck)

    @property
    def _age(self) -> int:
        """The seconds since `onset_index`."""
        return (self.history.step_index - self.onset_index) * self.history.step
