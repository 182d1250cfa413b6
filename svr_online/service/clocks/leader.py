"""Selects the thermometer whose timestamps advance a payload clock."""

from svr_online.service.readings import Reading
from svr_online.signals.signal_status import Fault
from svr_online.zone import Zone


class LeaderSelector:
    """The target leads. Another thermometer takes over while the leader is silent and time has stalled."""

    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self.leader = zone.settings.target
        self._unanswered_since: dict[str, int] = {}
        """For each other thermometer, its first timestamp since the leader's last message."""

    def set_zone(self, zone: Zone) -> None:
        self._zone = zone
        self.set_leader(self.leader)

    def set_leader(self, name: str) -> None:
        """Let `name` lead, or the target if `name` is not one of the zone's thermometers."""
        self.leader = name if name in self._zone.grid.thermometers else self._zone.settings.target

    def process_reading(self, reading: Reading, estimate: float | None) -> bool:
        """Return whether `reading` changes the leader. `estimate` is the clock's extrapolated time."""
        signal, timestamp = reading.signal, reading.timestamp
        if timestamp is None or reading.retained or signal not in self._zone.grid.thermometers:
            return False
        if signal not in (self._zone.settings.target, self.leader):
            unanswered_seconds = timestamp - self._unanswered_since.setdefault(signal, timestamp)
            # A timestamp ahead of the machine's clock shows a wrong device clock, and not a stall.
            has_stalled = (estimate or 0) < timestamp - self._zone.settings.step <= reading.arrived.wall
            if not (has_stalled and self._is_leader_silent(unanswered_seconds)):
                return False
        previous_leader, self.leader = self.leader, signal
        self._unanswered_since.clear()
        return signal != previous_leader

    def _is_leader_silent(self, unanswered_seconds: int) -> bool:
        channel = self._zone.grid.thermometers[self.leader]
        return channel.fault == Fault.SILENT or unanswered_seconds > channel.reporting_interval.timeout
