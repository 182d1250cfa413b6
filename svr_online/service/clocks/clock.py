"""The base clock, for a source with its own time, and the base of the clocks for live devices."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar

from svr_online.service.clocks.ordering import REPEATED
from svr_online.service.clocks.senders import Senders
from svr_online.service.readings import (
    Accept,
    Batch,
    ClockItem,
    ClockReading,
    Reading,
    Schedule,
    SourceFault,
    Tick,
)
from svr_online.signals.signal_status import Fault
from svr_online.stateful import Stateful
from svr_online.zone import Event, Zone

log = logging.getLogger(__name__)


class Clock(Stateful):
    """A zone's source of time. This class accepts every timestamp, and advances only at a `Tick`."""

    state_fields: ClassVar[tuple[str, ...]] = ()

    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self.time: int | None = None
        """The timestamp to which the zone was last advanced."""
        self.rejections: Counter[tuple[str, str]] = Counter()
        self.jump_count = 0
        self._events: list[Event] = []
        self._previous_points: dict[str, tuple[int, float]] = {}

    @property
    def has_pending_readings(self) -> bool:
        """Whether the clock holds readings that the mere passing of time may release."""
        return False

    def get_lag_seconds(self, now: ClockReading) -> int:
        """Return the seconds that have passed by `now` and that `time` does not include."""
        return 0

    def set_zone(self, zone: Zone) -> None:
        """Continue with `zone`, which succeeds the present one and may have other settings."""
        self.zone = zone

    def process_items(
        self, items: Iterable[ClockItem], now: ClockReading, *, final: bool = False
    ) -> list[Event]:
        """Process `items`, advance the zone to `now`, and return its events. `final` marks the last call."""
        for item in items:
            match item:
                case Reading():
                    self._process_readings([item])
                case Batch():
                    self._process_readings(item.readings)
                case Schedule():
                    self.zone.revise_plan(item.signal, item.points)
                case SourceFault():
                    self.zone.report_source_fault(item.signal, item.fault, item.is_present)
                case Tick():
                    self._advance_zone(item.timestamp)
                case Accept():
                    self.zone.accept_baseline()
        self._advance_time(now, final)
        events, self._events = self._events, []
        return events

    def _process_readings(self, readings: Sequence[Reading]) -> None:
        """Process the readings of one signal from one message, in ascending order of timestamp."""
        for reading in self._drop_repeats(readings):
            if reading.timestamp is not None:
                self.zone.add_reading(reading.signal, reading.timestamp, reading.value)

    def _advance_time(self, now: ClockReading, final: bool) -> None:
        """Do nothing: in this class only a `Tick` advances the zone."""

    def _drop_repeats(self, readings: Iterable[Reading]) -> list[Reading]:
        """Return `readings` without those that have the timestamp and value of their predecessor."""
        distinct_readings = []
        for reading in readings:
            if reading.timestamp is not None:
                if self._previous_points.get(reading.signal) == (reading.timestamp, reading.value):
                    self.rejections[reading.signal, REPEATED] += 1
                    continue
                self._previous_points[reading.signal] = reading.timestamp, reading.value
            distinct_readings.append(reading)
        return distinct_readings

    def _advance_zone(self, timestamp: int) -> None:
        self.time = timestamp if self.time is None else max(timestamp, self.time)
        self._events += self.zone.advance(self.time)

    def _jump_to(self, timestamp: int) -> None:
        self.zone.handle_clock_step(timestamp)
        self.time = timestamp
        self.jump_count += 1


class DeviceClock(Clock):
    """A clock for live devices, whose messages may be retained, out of order, or from several senders."""

    state_fields: ClassVar[tuple[str, ...]] = ("sender_rows",)

    def __init__(self, zone: Zone) -> None:
        super().__init__(zone)
        self._target = zone.settings.target
        self._senders = {name: self._create_senders(name) for name in zone.settings.signals}
        self._reported_conflicts: dict[str, list[str]] = {}

    def set_zone(self, zone: Zone) -> None:
        previous_signals = self.zone.settings.signals if zone.settings.target == self._target else {}
        super().set_zone(zone)
        self._target, self._reported_conflicts = zone.settings.target, {}
        # A signal with other settings may read another device, whose timestamps are unrelated.
        self._senders = {
            name: self._senders[name] if signal == previous_signals.get(name) else self._create_senders(name)
            for name, signal in zone.settings.signals.items()
        }

    def _create_senders(self, signal: str) -> Senders:
        is_thermometer = signal in self.zone.grid.thermometers
        return Senders(partial(self._select_value, signal) if is_thermometer else itemgetter(0))

    @property
    def sender_rows(self) -> list[list[Any]]:
        return [[signal, *row] for signal, senders in self._senders.items() for row in senders.export_rows()]

    @sender_rows.setter
    def sender_rows(self, rows: list[list[Any]]) -> None:
        for signal, *row in rows:
            if signal in self._senders:
                self._senders[signal].import_row(row)

    def _merge_senders(self, readings: Sequence[Reading], now: float) -> list[tuple[Reading, str | None]]:
        """Return the results of `Senders.process_readings`, and report changed conflicts to the zone."""
        signal = readings[0].signal
        results = list(self._senders[signal].process_readings(readings, now))
        names = self._senders[signal].conflicting_names
        if names != self._reported_conflicts.get(signal):
            self._reported_conflicts[signal] = names
            self.zone.report_source_fault(signal, Fault.TWO_SOURCES, bool(names))
            if names:
                log.warning(
                    "Signal %r is fed by several devices: %s. Choose one with `topic` or `where`.",
                    signal,
                    " and ".join(map(repr, names)),
                )
        return results

    def _select_value(self, thermometer: str, values: list[float]) -> float:
        """Return the value that the limits must see: one that is past a limit, or else the coldest.

        With only a high limit it is the warmest. A value that cannot be real must not mask the others.
        """
        limits = self.zone.settings.limits
        lowest, highest = self.zone.settings.signals[thermometer].get_valid_range(is_air=True)
        values = [value for value in values if lowest <= value <= highest] or values
        ranked_values = sorted(values, reverse=limits.low is None and limits.high is not None)
        return max(ranked_values, key=self._is_past_limit)

    def _is_past_limit(self, value: float) -> bool:
        low, high = self.zone.settings.limits.get_values(self.time or 0, self.zone.timezone)
        return (low is not None and value <= low) or (high is not None and value >= high)

    def _is_ended_excursion(self, signal: str, value: float, newest_value: float) -> bool:
        """Return whether `value` would raise an alert that the newer `newest_value` has already refuted."""
        is_excursion = signal in self.zone.grid.thermometers and self._is_past_limit(value)
        return is_excursion and not self._is_past_limit(newest_value)

    def _submit_retained(self, reading: Reading, now: int) -> None:
        """Seed an input with a value of unknown age. It is no measurement, but a switch holds its state."""
        if reading.timestamp is None or reading.value in (0, 1):
            self.zone.seed_value(reading.signal, now, reading.value)
        if reading.timestamp is not None or reading.signal in self.zone.grid.thermometers:
            self.rejections[reading.signal, "retained"] += 1
