"""The selection of the readings between steps that the fault detector assesses."""

import math

from svr_online.faults.fault_detector import Diagnosis, FaultDetector
from svr_online.faults.heater_classifier import HeaterCondition
from svr_online.sample import Sample
from svr_online.signals.grid import Grid, Measurement
from svr_online.stateful import Stateful

MAX_CONSTANT_SECONDS = 150  # a reading that is constant for longer may be from a stuck sensor
MIN_INTERVAL_SECONDS = 50  # the classifier is trained on a reading a minute


class ReadingCheck(Stateful):
    """Has the detector assess each reading, because a house can lose degrees within one step.

    The result holds until the step closes. It is the zone's state, since the learner's follows from samples.
    """

    state_fields = (
        "value",
        "changed_at",
        "read_at",
        "reference_time",
        "checked_at",
        "has_shortfall",
        "is_urgent",
    )

    def __init__(self, heater_name: str | None) -> None:
        """`heater_name` is the name of the signal with the role `heater`, if there is one."""
        self._heater_name = heater_name
        self.value = math.nan
        self.changed_at = self.read_at = self.checked_at = 0
        self.reference_time = 0
        """The timestamp of the reading in the latest sample, or 0 if it has none."""
        self.has_shortfall = self.is_urgent = False

    def close_step(self, sample: Sample) -> None:
        self.has_shortfall = self.is_urgent = False
        self.reference_time = self.read_at if sample.measured and self.value == sample.target else 0

    def check_reading(self, reading: Measurement, grid: Grid, detector: FaultDetector) -> bool:
        """Assess `reading` if it is due, and return whether the result has changed."""
        if reading.is_suspect or not self._heater_name:
            return False
        self.changed_at = self.changed_at if reading.value == self.value else reading.time
        self.value, self.read_at = reading.value, reading.time
        integral = grid.get_partial_duty_cycle(self._heater_name, reading.time)
        if (
            integral is None
            or not self._is_check_due(grid)
            or detector.history.sample.time != grid.closed_until
        ):
            return False
        self.checked_at, previous = reading.time, (self.has_shortfall, self.is_urgent)
        signal_mean = integral * grid.step / (reading.time - grid.closed_until)
        seconds = min(max(reading.time - self.reference_time, MIN_INTERVAL_SECONDS), grid.step)
        assessment = detector.assess_reading(reading.value, signal_mean, seconds)
        if assessment.condition in (HeaterCondition.DEAD, HeaterCondition.WEAK):
            self.has_shortfall, self.is_urgent = True, self.is_urgent or assessment.is_urgent
        return (self.has_shortfall, self.is_urgent) != previous

    def get_diagnosis(self, detector: FaultDetector) -> Diagnosis:
        return detector.get_diagnosis(has_shortfall=self.has_shortfall, is_urgent=self.is_urgent)

    def _is_check_due(self, grid: Grid) -> bool:
        """Return whether the latest reading is to be assessed.

        One at the step's end is left to the step. So is one that is reported on change, because its
        quantisation error is largest at that moment.
        """
        return (
            self.reference_time > 0
            and self.read_at - self.changed_at <= MAX_CONSTANT_SECONDS
            and not grid.target.reporting_interval.reports_on_change
            and grid.closed_until < self.read_at < grid.closed_until + grid.step
            and abs(self.read_at - max(self.checked_at, self.reference_time)) >= MIN_INTERVAL_SECONDS
        )
