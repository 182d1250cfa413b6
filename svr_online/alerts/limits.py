"""Detection of `too_cold` and `too_hot`, from readings and from the probability of reaching a limit."""

import math
from collections.abc import Mapping
from datetime import tzinfo

from svr_online.alerts.alert import UNCONFIRMED, Alert, Kind, Level
from svr_online.alerts.limit_risk import LimitAssessment, assess_forecast
from svr_online.forecast.distribution import Direction
from svr_online.forecast.periods import PeriodForecast
from svr_online.history import History
from svr_online.sample import Sample
from svr_online.signals.grid import Measurement
from svr_online.signals.limit_schedule import LimitSchedule
from svr_online.signals.thermometer import Thermometer
from svr_online.signals.thermometer_offsets import ThermometerOffsets
from svr_online.stateful import Snapshot, Stateful
from svr_online.temperature import NEAR_LIMIT

NONE, WATCH, WARNING, CRITICAL = range(4)
LEVELS = {level.severity: level for level in Level}
HYSTERESIS = 0.3  # °C; a temperature that oscillates around the limit is one alert
CLEAR_DELAY_SECONDS = 20 * 60

LIMIT_REACHED = LimitAssessment(CRITICAL, minutes=0)


class ThermometerState(Stateful):
    """What a `LimitDetector` knows of one thermometer."""

    state_fields = ("latest", "changed_at", "shift", "is_suspect", "past_since")

    def __init__(self) -> None:
        self.latest = math.nan
        """The last accepted reading."""
        self.changed_at = 0
        self.shift = 0.0
        """The mean change of the other thermometers since that reading."""
        self.is_suspect = False
        """Whether the last reading was past the limit, but suspect."""
        self.past_since: int | None = None
        """When it reached the limit, unless it has been `HYSTERESIS` clear of it since."""

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        super().restore_snapshot(snapshot)
        self.latest = math.nan if snapshot["latest"] is None else snapshot["latest"]


class LimitDetector(Stateful):
    """Compares all thermometers of a zone, and their forecasts, with one limit. Readings need no model.

    The level rises immediately. It falls only after measured values have not justified it for
    `CLEAR_DELAY_SECONDS`.
    """

    state_fields = (
        "limit",
        "severity",
        "chance",
        "minutes",
        "earliest",
        "until",
        "clear_since",
        "risk_since",
        "read_at",
    )

    def __init__(
        self,
        kind: Kind,
        schedule: LimitSchedule | None,
        delay: int,
        thermometers: Mapping[str, Thermometer],
        timezone: tzinfo,
    ) -> None:
        """`delay` is the seconds for which the limit may be passed. The target is first in `thermometers`."""
        self.kind, self._schedule, self._delay, self._timezone = kind, schedule, delay, timezone
        self.direction = Direction.HIGH if kind is Kind.TOO_HOT else Direction.LOW
        self._thermometers, self._states = thermometers, {name: ThermometerState() for name in thermometers}
        self.severity, self.chance, self.minutes, self.earliest, self.until = LimitAssessment()
        self._target = self.signal = next(iter(thermometers))
        """The thermometer that is furthest past the limit, or will reach it first."""
        self.limit = schedule.entries[0][1] if schedule else None
        """The value that `signal` has reached, or will reach."""
        self.clear_since: int | None = None
        self.risk_since: int | None = None
        """Since when the forecast has justified a `warning`."""
        self.read_at = 0
        """The timestamp of the last reading."""

    @property
    def alert(self) -> Alert | None:
        if self.severity:
            level = LEVELS[self.severity]
            alert = Alert(self.kind, level, self.signal, None, self.limit, self.minutes, self.chance)
            alert = alert._replace(earliest=self.earliest, until=self.until)
        elif not self._delay and self._states[self.signal].is_suspect:
            alert = Alert(self.kind, Level.WATCH, self.signal, UNCONFIRMED, self.limit)
        else:
            return None
        if len(self._thermometers) == 1:
            return alert
        thermometer, is_suspect = self._thermometers[self.signal], self._states[self.signal].is_suspect
        return alert._replace(
            temperature=thermometer.last_compared_value if is_suspect else thermometer.value
        )

    def check_reading(self, reading: Measurement) -> bool:
        """Compare `reading` with the limit in force, and return whether the alert may have changed.

        A suspect reading counts only if the previous one was also suspect and past the limit.
        """
        state, value, self.read_at = self._states[reading.signal], reading.value, reading.time
        if reading.other_value is not None and self.direction * (reading.other_value - value) > 0:
            value = reading.other_value
        if not reading.is_suspect:
            self._record_value(state, reading.time, value)
        if not self._schedule:
            return False
        limit, was_suspect = self._schedule.get_value(reading.time, self._timezone), state.is_suspect
        is_reached = self._is_reached(value, limit)
        state.is_suspect = is_reached and reading.is_suspect
        if state.is_suspect and not self.severity:
            self.signal, self.limit = reading.signal, limit
        if is_reached:
            self._record_crossing(reading, limit, is_confirmed=was_suspect or not reading.is_suspect)
        elif not reading.is_suspect and not self._is_reached(value, limit, HYSTERESIS):
            state.past_since = None
        is_quoted = len(self._states) > 1 and self.severity > NONE and reading.signal == self.signal
        return is_reached or was_suspect or is_quoted

    def check_step(
        self,
        sample: Sample,
        forecast: PeriodForecast | None,
        offsets: ThermometerOffsets | None,
        history: History | None,
    ) -> None:
        """Update the level at the end of a step.

        `offsets` and `history` are None without a learner.
        """
        if not self._schedule:
            return
        limit = self._schedule.get_value(sample.time, self._timezone)
        if self._check_held_values(sample.time, limit):
            return
        assessment, signal, expected_limit = LimitAssessment(), self.signal, limit
        if forecast and offsets and history:
            assessment = assess_forecast(forecast, self._schedule, self._delay, history, self.severity)
            timestamp = assessment.earliest or sample.time
            signal = max(
                offsets.names, key=lambda name: self.direction * offsets.forecast_offset(name, timestamp)
            )
            expected_limit = self._schedule.get_value(timestamp, self._timezone)
        # A defrost begins like a failure, so a warning too must outlast the delay.
        is_at_risk = assessment.severity == WARNING
        self.risk_since = min(self.risk_since or sample.time, sample.time) if is_at_risk else None
        if self.risk_since and self.severity < WARNING and sample.time - self.risk_since < self._delay:
            return
        if assessment.severity < self.severity:
            # The alert remains active, but the forecast that raised it is obsolete.
            self.chance = self.earliest = self.until = None
            self.minutes = 0 if self.severity == CRITICAL else None
            # Readings can end a critical alert, but only a forecast can end the others.
            if sample.after_jump or (not offsets and self.severity < CRITICAL):
                self.clear_since = None
                return
            if not self._confirm_clear(sample.time, limit):
                return
        if assessment.severity or self.severity:
            self._apply_assessment(assessment, signal, expected_limit)

    def get_snapshot(self) -> Snapshot:
        """Return the state, without the target's name, so that renaming the target continues its alert."""
        states = {name: state.get_snapshot() for name, state in self._states.items()}
        signal = None if self.signal == self._target else self.signal
        return super().get_snapshot() | states.pop(self._target) | {"signal": signal, "thermometers": states}

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        """Restore `snapshot`. After an edit of the limit or the thermometers, compare the last readings."""
        for name, state in self._states.items():
            state.restore_snapshot(snapshot["thermometers"].get(name, snapshot))
        signal, limit, schedule = snapshot["signal"] or self._target, snapshot["limit"], self._schedule
        if signal in self._states and limit is not None and schedule and schedule.contains_value(limit):
            super().restore_snapshot(snapshot)
            self.signal = signal
            return
        for name, state in self._states.items():
            if len(self._states) == 1 or self._is_live(name):
                self.check_reading(Measurement(name, snapshot["read_at"], state.latest))
            else:
                state.past_since, state.is_suspect = None, False

    def _record_value(self, state: ThermometerState, timestamp: int, value: float) -> None:
        change = value - state.latest
        if self.severity == CRITICAL and not math.isnan(change):
            live_names = set(filter(self._is_live, self._states))
            for name, other in self._states.items():
                other.shift += change / max(len(live_names - {name}), 1)
        state.latest, state.shift, state.changed_at = value, 0.0, timestamp if change else state.changed_at

    def _record_crossing(self, reading: Measurement, limit: float, *, is_confirmed: bool) -> None:
        """Record that `reading` is past `limit`, which is `critical` once it has been so for the delay."""
        state, leader = self._states[reading.signal], self._states[self.signal]
        state.past_since = min(state.past_since or reading.time, reading.time)  # the clock may be set back
        if not is_confirmed or reading.time - state.past_since < self._delay:
            return
        is_led = (
            self.severity == CRITICAL
            and self._is_live(self.signal)
            and self._is_reached(leader.latest, limit)
            and self._is_reached(leader.latest, reading.value)
        )
        self._apply_assessment(LIMIT_REACHED, self.signal if is_led else reading.signal, limit)

    def _check_held_values(self, timestamp: int, limit: float) -> bool:
        """Compare the last values with `limit`, which may have moved. Return whether it is `critical`."""
        past_names = []
        for name, state in self._states.items():
            thermometer = self._thermometers[name]
            # A sensor that reports on change sends nothing when the limit moves, or the delay runs out.
            if thermometer.is_held_value_trusted and self._is_reached(state.latest, limit):
                self._record_crossing(Measurement(name, timestamp, state.latest), limit, is_confirmed=True)
            # A thermometer that was lost past the limit is assumed to follow the others.
            estimate = state.latest + state.shift if state.past_since else math.nan
            if state.is_suspect or self._is_reached(
                state.latest if self._is_live(name) else estimate, limit, HYSTERESIS
            ):
                past_names.append(name)
            else:
                state.past_since = None
        if self.severity < CRITICAL or not past_names:
            return False
        self._apply_assessment(
            LIMIT_REACHED, self.signal if self.signal in past_names else past_names[0], limit
        )
        return True

    def _confirm_clear(self, timestamp: int, limit: float) -> bool:
        """Return whether new readings have not justified the level for long enough to lower it."""
        names = [self.signal] if self._is_live(self.signal) else list(filter(self._is_live, self._states))
        if not names:
            self.clear_since = None
        if not any(self._thermometers[name].is_read_in_step(timestamp) for name in names):
            return False
        self.clear_since = self.clear_since or timestamp
        has_lasted = timestamp - self.clear_since >= CLEAR_DELAY_SECONDS
        if self.severity == CRITICAL:
            is_limit_relaxed = self.limit is not None and not self._is_reached(self.limit, limit)
            return has_lasted or is_limit_relaxed
        # A probe stuck near the limit also lowers the probability, so its value must have changed.
        states = [self._states[name] for name in names]
        return has_lasted and not all(
            state.changed_at < self.clear_since and self._is_reached(state.latest, limit, NEAR_LIMIT)
            for state in states
        )

    def _is_live(self, name: str) -> bool:
        return not math.isnan(self._thermometers[name].value)

    def _is_reached(self, value: float, limit: float, margin: float = 0.0) -> bool:
        return self.direction * (value - limit) >= -margin

    def _apply_assessment(self, assessment: LimitAssessment, signal: str, limit: float) -> None:
        self.severity, self.chance, self.minutes, self.earliest, self.until = assessment
        self.signal, self.limit, self.clear_since = signal, limit, None
