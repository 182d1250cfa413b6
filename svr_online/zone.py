"""One target temperature with its inputs: guard ► grid ► learner ► alerts."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, tzinfo

from svr_online.alerts.active import ActiveAlerts
from svr_online.alerts.alert import Alert, AlertEvent, Kind, Level
from svr_online.alerts.fault_alerts import generate_fault_alerts, select_learned_alerts
from svr_online.alerts.limits import LimitDetector
from svr_online.config.zone_settings import ZoneSettings
from svr_online.faults.reading_check import ReadingCheck
from svr_online.humid_nights import create_humid_nights
from svr_online.learner import Learner, Step
from svr_online.sample import Role, Sample
from svr_online.signals.grid import Grid, Measurement
from svr_online.signals.signal_status import Fault, SignalStatus
from svr_online.stateful import Snapshot, Stateful

type Event = Step | AlertEvent


def create_zone_grid(settings: ZoneSettings) -> Grid:
    """Return a grid with the limits of an arbitrary time. A zone then keeps them up to date."""
    signals = {name: settings.signals[name] for name in settings.sample_signals}
    return Grid(signals, settings.step, settings.horizons.plan_seconds, settings.limits.get_values(0, UTC))


def group_by_signal(rejections: Mapping[tuple[str, str], int]) -> dict[str, dict[str, int]]:
    """Convert counts keyed by (signal, reason) to nested dicts, keyed by signal and then by reason."""
    nested: dict[str, dict[str, int]] = {}
    for (signal, reason), count in sorted(rejections.items()):
        nested.setdefault(signal, {})[reason] = count
    return nested


class Zone(Stateful):
    """One house or compartment, which converts readings in °C to forecasts and alerts.

    It is synchronous, and has no clock and no I/O, so the same readings give the same events. Its own
    snapshot is small enough to store at every step. The learner's is large, and is stored separately.
    """

    state_fields = ("grid", "limits", "heater", "active")

    def __init__(self, settings: ZoneSettings, timezone: tzinfo, *, with_learner: bool = True) -> None:
        self.settings, self.timezone = settings, timezone
        self.grid = create_zone_grid(settings)
        self.learner = Learner(settings, timezone) if with_learner else None
        """None while it is relearned or has failed. The guards and the limits work without it."""
        self.on_failure: Callable[[], None] | None = None
        """A callback for an exception in the learner, after which the zone continues without one."""
        self.on_review: Callable[[int, float, bool], None] | None = None
        """A callback with the timestamp, the temperature and `is_step_end` of each alert evaluation."""
        limits = settings.limits
        self.limits = (
            LimitDetector(Kind.TOO_COLD, limits.low_schedule, limits.delay, self.grid.thermometers, timezone),
            LimitDetector(Kind.TOO_HOT, limits.high_schedule, limits.delay, self.grid.thermometers, timezone),
        )
        self._heater_name = settings.roles.get(Role.HEATER)
        self.heater = ReadingCheck(self._heater_name)
        self.humid_nights = create_humid_nights(settings)
        self.active = ActiveAlerts(len(self.grid.thermometers))
        self._is_evaluation_due = False

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return self.active.alerts

    @property
    def rejections(self) -> Counter[tuple[str, str]]:
        """The count of rejected readings, by signal and reason."""
        return Counter({(name, str(reason)): count for (name, reason), count in self.grid.rejections.items()})

    @property
    def has_begun(self) -> bool:
        """Whether `advance` or `handle_clock_step` has ever been called."""
        return self.grid.step_end is not None

    @property
    def closed_until(self) -> float:
        """The end of the last closed step. A reading's timestamp must be later."""
        return self.grid.closed_until

    @property
    def has_jumped(self) -> bool:
        """Whether the clock has been set since the last step."""
        return self.grid.after_jump

    def get_signal_statuses(self, now: float | None) -> dict[str, SignalStatus]:
        return {name: self.grid.get_status(name, now) for name in self.grid.names}

    def add_reading(self, signal: str, timestamp: float, value: float) -> None:
        """Queue a reading in °C. It has no effect until `advance` reaches `timestamp`."""
        self.grid.add_reading(signal, timestamp, value)

    def seed_value(self, signal: str, timestamp: float, value: float) -> None:
        """Queue a value of unknown age, such as a retained message, if it is a new value of an input."""
        self.grid.seed_value(signal, timestamp, value)

    def revise_plan(self, signal: str, points: Iterable[tuple[float, float]]) -> None:
        """Revise the plan of the known-ahead input `signal` with (timestamp, value) `points`."""
        self.grid.revise_plan(signal, points)

    def accept_baseline(self) -> None:
        """Accept the house's current behaviour as the baseline, at the grower's request."""
        self.grid.accept_baseline()
        self._is_evaluation_due = True

    def report_source_fault(self, signal: str, fault: Fault, is_present: bool) -> None:
        """Set or clear a `fault` that the transport has observed in the device behind `signal`.

        It is a `sensor` alert from the next `advance` until it is cleared. Readings are still used.
        """
        channel = self.grid.channels[self.grid.signal_indices[signal]]
        if is_present != (fault in channel.source_faults):
            channel.source_faults = sorted({*channel.source_faults} ^ {fault.value})
            self._is_evaluation_due = True

    def handle_clock_step(self, now: float) -> None:
        """Restart at `now` after a clock step in either direction. Nothing is learned or scored across it."""
        self.grid.handle_clock_step(now)

    def advance(self, now: float) -> list[Event]:
        """Process the readings and close every step up to `now` (Unix seconds), and return the events."""
        events: list[Event] = []
        for item in self.grid.advance(now):
            if isinstance(item, Sample):
                events.append(self._learn_sample(item))
                self.heater.close_step(item)
                self._check_limits(item)
                events += self._evaluate_alerts(item.time, item.target, is_step_end=True)
                continue
            if sum(limit.check_reading(item) for limit in self.limits) + self._check_heater(item):
                is_target = item.signal == self.settings.target
                events += self._evaluate_alerts(
                    item.time, item.value if is_target else self.grid.target.value
                )
            self.active.record_reading(item)
        if self._is_evaluation_due:
            events += self._evaluate_alerts(math.floor(now), self.grid.get_status(self.settings.target).value)
        return events

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        """Restore `snapshot`. The settings may have changed, so the next `advance` evaluates the alerts."""
        super().restore_snapshot(snapshot)
        self._update_guard_limits()
        self._is_evaluation_due = True

    def _learn_sample(self, sample: Sample) -> Step:
        return self._call_learner(lambda learner: learner.learn(sample)) or Step(sample)

    def _check_limits(self, sample: Sample) -> None:
        learner = self.learner
        offsets, history = (learner.offsets, learner.history) if learner else (None, None)
        for limit in self.limits:
            forecast = (
                learner.get_period_forecast(limit.direction) if learner and limit.limit is not None else None
            )
            limit.check_step(sample, forecast, offsets, history)
        self._update_guard_limits()

    def _update_guard_limits(self) -> None:
        self.grid.set_limits(self.settings.limits.get_values(max(self.closed_until, 0), self.timezone))

    def _check_heater(self, reading: Measurement) -> bool:
        def check_reading(learner: Learner) -> bool:
            if has_changed := self.heater.check_reading(reading, self.grid, learner.detector):
                learner.revise_forecast(self.heater.get_diagnosis(learner.detector).state)
            return has_changed

        return reading.signal == self.settings.target and bool(self._call_learner(check_reading))

    def _call_learner[Result](self, function: Callable[[Learner], Result]) -> Result | None:
        try:
            return function(self.learner) if self.learner else None
        except Exception:
            if not self.on_failure:
                raise
            self.learner = None
            self.on_failure()
            return None

    def _evaluate_alerts(
        self, timestamp: int, temperature: float, *, is_step_end: bool = False
    ) -> list[AlertEvent]:
        self._is_evaluation_due = False
        events = self.active.update(timestamp, self._detect_alerts(), temperature)
        if self.on_review:
            self.on_review(timestamp, temperature, is_step_end)
        return events

    def _detect_learned_alerts(self) -> Iterator[Alert]:
        target, learner = self.settings.target, self.learner
        if not learner:
            yield from select_learned_alerts(self.alerts, is_accepted=self.grid.accepted)
            return
        if not self.grid.accepted:
            diagnosis = self.heater.get_diagnosis(learner.detector)
            yield from generate_fault_alerts(diagnosis, target, self._heater_name)
        if learner.clock.offset_hours:
            yield Alert(Kind.SENSOR, Level.WATCH, target, Fault.TIMEZONE)
        if not learner.weather_check.is_trusted:
            yield Alert(
                Kind.SENSOR, Level.WATCH, self.settings.roles[Role.WEATHER], Fault.IMPLAUSIBLE_FORECAST
            )

    def _detect_alerts(self) -> Iterator[Alert]:
        yield from filter(None, (limit.alert for limit in self.limits))
        for name, signal in self.grid.get_faulty_signals():
            level = Level.WARNING if signal.is_urgent else Level.WATCH
            yield Alert(Kind.SENSOR, level, name, signal.fault, began=signal.faulty_since)
        yield from self._detect_learned_alerts()
        if self.humid_nights and (advice := self.humid_nights.get_alert(self.learner, self.alerts)):
            yield advice
        for name, channel in zip(self.grid.names, self.grid.channels, strict=True):
            for fault in channel.source_faults:
                is_urgent = name in self.grid.thermometers and fault != Fault.LOW_BATTERY
                yield Alert(Kind.SENSOR, Level.WARNING if is_urgent else Level.WATCH, name, fault)
        # Without a learner, nothing can end a divergence.
        standing_names = (alert.signal for alert in self.alerts if alert.cause == Fault.DIVERGED)
        for name in self.learner.offsets.diverged_names if self.learner else standing_names:
            yield Alert(Kind.SENSOR, Level.WATCH, name, Fault.DIVERGED)
