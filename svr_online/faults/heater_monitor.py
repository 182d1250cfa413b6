"""The heater's condition, from the classifier's probabilities and the heat that has been delivered."""

import math
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats
from svr_online.faults.heater_classifier import HeaterCondition, compute_probabilities
from svr_online.faults.heater_features import (
    FULL_DUTY_CYCLE,
    Channel,
    HealthyProfile,
    compute_channels,
    compute_open_channels,
    update_averages,
)
from svr_online.heat.heat_model import HeatModel
from svr_online.history import History, Reason
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

# These are set by the rate of false alerts in simulated houses.
SUSPICION_ODDS, FAULT_ODDS = 12.0, 45.0  # of a fault against health
MIN_ODDS_AGAINST_STUCK = 20.0  # of too little heat against a stuck signal, to confirm the fault
RECOVERED_FRACTION = 0.8  # of the heat due
MEMORY_SECONDS = 30 * 60  # at full power, over which the delivered fraction is averaged


class Assessment(NamedTuple):
    """What the classifier makes of one reading."""

    condition: HeaterCondition = HeaterCondition.HEALTHY
    is_confirmed: bool = False
    is_urgent: bool = False
    """Whether the heater is dead, or so weak that full power leaves the house below its set point."""


class HeaterMonitor(Stateful):
    """Classifies each step, and latches a fault until the heat is back.

    An unconfirmed fault is suspected for an hour. A signal that has seemed stuck for an hour is invalid until
    it leaves full power, or the house becomes cold.
    """

    state_fields = (
        *("profile", "fit_count", "averages", "heat_sums", "condition", "is_confirmed", "is_urgent"),
        *("recovery_temperature", "suspect_steps", "stuck_steps", "on_steps", "pinned_steps"),
        *("is_saturated", "can_detect_no_start"),
    )

    condition: HeaterCondition
    is_confirmed: bool
    is_urgent: bool

    def __init__(self, heat: HeatModel) -> None:
        self.heat = heat
        self.profile = HealthyProfile()
        self.fit_count = heat.fit_count
        self.averages = np.zeros(self.profile.means.shape[1:])
        self.heat_sums = [0.0, 0.0]
        """The heat delivered and the heat due in °C, with exponential forgetting."""
        self.stuck_steps = self.on_steps = self.pinned_steps = 0
        """The last counts the steps for which the demand has stayed at zero, or at full power."""
        self.is_saturated = False
        """Whether full power is demanded, with the house below its set point."""
        self.can_detect_no_start = True
        self._clear_fault()

    @property
    def is_signal_stuck(self) -> bool:
        return self.stuck_steps * self.heat.balance.step >= HOUR

    @property
    def is_active(self) -> bool:
        """Whether the classifier has a healthy day to compare with, and a valid signal."""
        return self.profile.is_fitted and not self.is_signal_stuck

    @property
    def delivered_fraction(self) -> float | None:
        """Heat delivered over heat due, while the heater last ran. None if that is unknown."""
        if not self.heat.balance.is_significant or self.is_signal_stuck:
            return None
        if self.condition == HeaterCondition.NO_START and self.is_confirmed:
            return 0.0
        delivered, due = self.heat_sums
        return max(delivered / due, 0) if due else 1.0

    @property
    def is_unheated(self) -> bool:
        """Whether the house needs heat, and gets next to none."""
        is_needed = self.is_saturated or self.condition != HeaterCondition.WEAK
        return self.is_urgent and is_needed and (self.delivered_fraction or 0) < 1 - RECOVERED_FRACTION

    @property
    def minutes_on(self) -> float | None:
        """The time for which the heater has been on, or None if its fault is that it has not come on."""
        return (
            None
            if self.condition == HeaterCondition.NO_START
            else self.on_steps * self.heat.balance.step / 60
        )

    def update(self, history: History, *, is_cold: bool) -> None:
        """Process the latest step. `is_cold` says that the house is colder than on its healthy nights."""
        heat, sample = self.heat, history.sample
        if sample.accepted:
            if self.is_confirmed or not self.can_detect_no_start:
                heat.reset()
            self._clear_fault()
        if self.fit_count != heat.fit_count:
            self.fit_count, self.can_detect_no_start = heat.fit_count, True
            self.averages[:] = self.profile.fit(heat.balance, heat.levels, heat.get_training_series())
        if sample.faulty_steps:
            self.averages[:] = self.profile.means[int(2 * history.hour)]
        series = heat.read_series(history)
        channels = self.profile.add_derived_channels(
            compute_channels(heat.balance, series)[-1], self.averages
        )
        self.averages[:] = update_averages(
            self.averages, channels, history.step * (1 + history.skipped_steps)
        )
        duty_cycle, demand = series.heater.item(-1), series.demand.item(-1)
        self.on_steps = self.on_steps + 1 if duty_cycle > 0 else 0
        is_pinned = duty_cycle == demand == 0 or min(duty_cycle, demand) >= FULL_DUTY_CYCLE
        self.pinned_steps = (
            self.pinned_steps + 1
            if is_pinned and abs(demand - series.demand.item(-2)) < FULL_DUTY_CYCLE
            else 0
        )
        self._sum_heat(channels, int(history.hour))
        self.is_saturated = self._is_saturated(sample.target, demand, history.hour)
        if is_cold or not demand >= FULL_DUTY_CYCLE:
            self.stuck_steps = 0
        if self.condition:
            self._check_recovery(history, duty_cycle)
        # A constant reading says more about the sensor than about the heater.
        has_changed = abs(series.temperature.item(-1) - series.temperature.item(-2)) > 0
        if self.is_signal_stuck:
            history.mark_invalid(
                heat.heater_signal, history.step_index, history.step_index + 1, Reason.SENSOR
            )
        elif self.is_active and sample.trusted and has_changed and demand >= 0:
            assessment = self._classify(self.averages, sample.target, demand, history.step, history.hour)
            if is_cold and assessment.condition in (HeaterCondition.DEAD, HeaterCondition.NO_START):
                assessment = Assessment(assessment.condition, is_confirmed=True, is_urgent=True)
            self._apply_assessment(assessment, history)
        fraction = self.delivered_fraction if self.is_confirmed else None
        heat.output_fraction = 1.0 if fraction is None else min(fraction, RECOVERED_FRACTION)
        heat.is_signal_valid = not self.is_signal_stuck

    def assess_reading(
        self, history: History, temperature: float, signal_mean: float, seconds: float
    ) -> Assessment:
        """Classify a reading that is `seconds` later than the latest step's. No state changes.

        `signal_mean` is the mean of the heater's signal since that step, in its own unit.
        """
        heat = self.heat
        duty_cycle = heat.levels.compute_duty_cycle(np.array([signal_mean])).item()
        is_heating = duty_cycle + self.averages.item(Channel.DUTY_CYCLE, 3) > 0.05
        if self.is_urgent or not self.is_active or not is_heating:
            return Assessment()
        series, elapsed = heat.read_series(history), seconds / history.step
        channels = compute_open_channels(heat.balance, series, temperature, duty_cycle, elapsed)[-1]
        if channels[Channel.RESIDUAL] >= 0:
            return Assessment()
        averages = update_averages(
            self.averages, self.profile.add_derived_channels(channels, self.averages), seconds
        )
        return self._classify(averages, temperature, duty_cycle, seconds, history.hour)

    def _classify(
        self, averages: Floats, temperature: float, demand: float, seconds: float, hour: float
    ) -> Assessment:
        if self.profile.is_unremarkable(averages, temperature, hour):
            return Assessment()
        features = self.profile.compute_features(
            averages, np.array([temperature, demand, seconds / 60]), hour
        )
        healthy, dead, weak, no_start, stuck = compute_probabilities(features).tolist()
        if no_start > SUSPICION_ODDS * healthy and self.can_detect_no_start and not demand:
            is_confirmed = no_start > FAULT_ODDS * healthy
            return Assessment(HeaterCondition.NO_START, is_confirmed, is_confirmed)
        if stuck > max(healthy, 3 * (dead + weak)):
            return Assessment(HeaterCondition.SIGNAL_STUCK)
        if dead + weak / 2 < SUSPICION_ODDS * healthy:  # a weak heater loses heat at half the rate
            return Assessment()
        is_confirmed = dead + weak > max(FAULT_ODDS * healthy, MIN_ODDS_AGAINST_STUCK * stuck)
        is_dead = dead > 2 * weak
        is_confirmed &= is_dead or not self.stuck_steps  # on average, a stuck signal is a weak heater's
        is_urgent = is_confirmed and (is_dead or self._is_saturated(temperature, demand, hour))
        return Assessment(HeaterCondition.DEAD if is_dead else HeaterCondition.WEAK, is_confirmed, is_urgent)

    def _is_saturated(self, temperature: float, demand: float, hour: float) -> bool:
        return demand >= FULL_DUTY_CYCLE and not temperature >= self.profile.get_set_point(hour)

    def _apply_assessment(self, assessment: Assessment, history: History) -> None:
        temperature, balance = history.sample.target, self.heat.balance
        if self.is_confirmed:
            self.is_urgent |= assessment.is_urgent or self.is_saturated
        elif assessment.condition is HeaterCondition.SIGNAL_STUCK:
            self.stuck_steps += 1
            self._clear_fault()
        elif assessment.condition:
            self.condition, self.is_confirmed, self.is_urgent = assessment
            self.suspect_steps = HOUR // history.step
            self.recovery_temperature = max(temperature + 1, self.profile.get_minimum(history.hour))
            if assessment.is_confirmed:
                self.stuck_steps, due = 0, balance.gain * MEMORY_SECONDS / balance.step / 2
                self.heat_sums = [due / 2 * (assessment.condition is HeaterCondition.WEAK), due]

    def _sum_heat(self, channels: Floats, hour: int) -> None:
        """Add a step to `heat_sums`. It counts for less at an hour when unmeasured sun may mask a loss."""
        balance = self.heat.balance
        residual, due = (channels[: Channel.CHANGE] * (balance.step / HOUR)).tolist()
        if due > balance.gain / 20 and not self.stuck_steps:
            weight, free_heat = balance.certainties[hour], balance.hourly_table.item(0, hour)
            decay = math.exp(-weight * due / balance.gain * balance.step / MEMORY_SECONDS)
            delivered_sum, due_sum = self.heat_sums
            self.heat_sums = [
                decay * delivered_sum + weight * (due + residual - free_heat),
                decay * due_sum + weight * due,
            ]

    def _check_recovery(self, history: History, duty_cycle: float) -> None:
        self.suspect_steps -= 1
        fraction, is_warm = self.delivered_fraction, history.sample.target >= self.recovery_temperature
        if self.condition == HeaterCondition.NO_START:
            # A heater that starts late may have a lower set point, which the next fit will show.
            self.can_detect_no_start = not duty_cycle > 0
            has_recovered = is_warm or duty_cycle > 0
        elif fraction is None or not self.is_confirmed:
            has_recovered = is_warm
        else:
            has_recovered = fraction >= RECOVERED_FRACTION or (
                not self.on_steps and self.pinned_steps * history.step > DAY
            )
        if has_recovered and self.is_confirmed:
            self.averages[[Channel.RESIDUAL, Channel.INNOVATION, Channel.CORRELATION]] = 0
        if has_recovered or not (self.is_confirmed or self.suspect_steps > 0):
            self._clear_fault()

    def _clear_fault(self) -> None:
        self.condition, self.is_confirmed, self.is_urgent = Assessment()
        self.recovery_temperature, self.suspect_steps = math.nan, 0
