"""The devices that feed one signal. There should be one, but a wildcard can match several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from svr_online.service.clocks.ordering import Timeline
from svr_online.service.readings import Reading

MAX_SENDERS = 16
# A sender expires when it has been absent for both of these. An outage of all senders expires none.
MIN_ABSENT_COUNT = 10  # readings from the others
MIN_ABSENT_SECONDS = 75 * 60  # longer than an hourly sensor's interval
GAP_FACTOR = 3  # times the sender's longest absence so far

_STORED_KEYS = ("value", "timestamp", "first_index", "last_index", "max_gap")


@dataclass
class Sender:
    """One device's latest value. Its indices count the signal's readings from all devices."""

    value: float = 0.0
    timestamp: float = 0
    """The zone's time at its latest reading."""
    first_index: int | None = None
    """None until its first live reading, and after it has expired."""
    last_index: int = 0
    max_gap: int = 0
    timeline: Timeline = field(default_factory=Timeline)

    def has_expired(self, index: int, now: float) -> bool:
        max_absent_count = max(MIN_ABSENT_COUNT, GAP_FACTOR * self.max_gap)
        return index - self.last_index > max_absent_count and abs(now - self.timestamp) > MIN_ABSENT_SECONDS


class Senders:
    """Orders each device's readings, detects devices that interleave, and merges their values.

    A device that is renamed or replaced follows its predecessor, and so does not interleave with it.
    """

    def __init__(self, select_value: Callable[[list[float]], float]) -> None:
        """`select_value` picks one of the conflicting senders' values, given in order of first reading."""
        self._select_value = select_value
        self._senders: dict[str, Sender] = {}
        self._index = 0
        self.conflicting_names: list[str] = []

    def process_readings(
        self, readings: Sequence[Reading], now: float
    ) -> Iterator[tuple[Reading, str | None]]:
        """Yield each of one message's `readings`, with the reason why it is not its device's newest, or None.

        While senders conflict, a reading has the selected value in place of its own.
        """
        last_readings = {reading.device: reading for reading in readings}
        for _, group in groupby(readings, lambda reading: reading.timestamp):
            results = [
                (reading, self._classify_reading(reading, last_readings[reading.device])) for reading in group
            ]
            if live_readings := [
                reading for reading, rejection in results if not (rejection or reading.retained)
            ]:
                self._record_readings(live_readings, now)
            values = [self._senders[name].value for name in self.conflicting_names if name in self._senders]
            for reading, rejection in results:
                yield reading._replace(value=self._select_value(values)) if values else reading, rejection

    def export_rows(self) -> list[list[Any]]:
        """Return the state as JSON rows, one for each sender. Only the end of each history is included."""
        return [
            [name, *(getattr(sender, key) for key in _STORED_KEYS), sender.timeline.history[-1:]]
            for name, sender in self._senders.items()
        ]

    def import_row(self, row: Sequence[Any]) -> None:
        name, *values, history = row
        timeline = Timeline([(timestamp, value) for timestamp, value in history])
        self._senders[name] = Sender(**dict(zip(_STORED_KEYS, values, strict=True)), timeline=timeline)
        self._index = max(self._index, self._senders[name].last_index)
        self._update_conflicts()

    def _classify_reading(self, reading: Reading, last_reading: Reading) -> str | None:
        sender = self._get_sender(reading.device)
        if reading.timestamp is None:
            return None
        point = reading.timestamp, reading.value
        return sender.timeline.add_point(point, reading.arrived, is_last_in_message=reading is last_reading)

    def _get_sender(self, name: str) -> Sender:
        if name not in self._senders:
            if len(self._senders) >= MAX_SENDERS:
                del self._senders[min(self._senders, key=lambda name: self._senders[name].last_index)]
            self._senders[name] = Sender()
        return self._senders[name]

    def _record_readings(self, readings: list[Reading], now: float) -> None:
        self._index += 1
        for reading in readings:
            sender = self._get_sender(reading.device)
            if sender.last_index:
                sender.max_gap = max(sender.max_gap, self._index - sender.last_index)
            sender.first_index = sender.first_index or self._index
            sender.value, sender.timestamp, sender.last_index = reading.value, now, self._index
        for sender in self._senders.values():
            if sender.has_expired(self._index, now):
                sender.first_index = None
        self._update_conflicts()

    def _update_conflicts(self) -> None:
        spans = sorted(
            (sender.first_index, sender.last_index, name)
            for name, sender in self._senders.items()
            if sender.first_index
        )
        self.conflicting_names = [
            name
            for first, last, name in spans
            if any(other_name != name and start <= last and first <= end for start, end, other_name in spans)
        ]
