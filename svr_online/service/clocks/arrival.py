"""`clock: arrival`: a reading's timestamp is its arrival time, by this machine's clock."""

import math
from collections.abc import Sequence

from svr_online.service.clocks.clock import DeviceClock
from svr_online.service.clocks.ordering import LATE
from svr_online.service.readings import ClockReading, Reading
from svr_online.zone import Zone

MIN_JUMP_SECONDS = 30  # a smaller correction only makes one step slightly longer or shorter


class ArrivalClock(DeviceClock):
    """Timestamps each message with its arrival time, and detects when the machine's clock is set.

    Payload timestamps only order a device's readings, and space those of a batch.

    Wall time minus monotonic time is the boot time. It changes only when the clock is set, or at the next
    boot, after which the clock may be stale. In both cases the elapsed time is unknown.
    """

    state_fields = (*DeviceClock.state_fields, "boot_time")

    def __init__(self, zone: Zone) -> None:
        super().__init__(zone)
        self.boot_time: float | None = None
        """The machine's boot time, in Unix seconds."""
        self._submitted_timestamps: dict[str, int] = {}

    def _process_readings(self, readings: Sequence[Reading]) -> None:
        arrived = readings[0].arrived
        self._detect_jump(arrived)
        # The whole second after the arrival, because the one before it may have closed a step.
        now = max(math.floor(arrived.wall), self.time or 0) + 1
        new_readings = []
        for reading, rejection in self._merge_senders(readings, now):
            if rejection:
                self.rejections[reading.signal, rejection] += 1
            else:
                new_readings.append(reading)
        for reading in new_readings:
            self._submit_reading(reading, new_readings[-1], now)

    def _submit_reading(self, reading: Reading, newest: Reading, now: int) -> None:
        """Pass `reading` to the zone. `newest` is the last of its message, and is timestamped `now`."""
        signal, closed_until = reading.signal, self.zone.closed_until
        if reading.timestamp != newest.timestamp and self._is_ended_excursion(
            signal, reading.value, newest.value
        ):
            self.rejections[signal, LATE] += 1
        elif not reading.retained:
            # Closed steps cannot change, but the guard needs the whole sequence to accept its last value.
            earliest = max(closed_until + 1, self._submitted_timestamps.get(signal, 0))
            age = (newest.timestamp or 0) - (reading.timestamp or 0)
            self._submitted_timestamps[signal] = timestamp = int(min(max(now - age, earliest), now))
            self.zone.add_reading(signal, timestamp, reading.value)
        elif (
            reading.timestamp
            and max(closed_until, now - now % self.zone.settings.step) < reading.timestamp <= now
        ):
            self.zone.add_reading(signal, reading.timestamp, reading.value)
        else:
            self._submit_retained(reading, now)

    def _advance_time(self, now: ClockReading, final: bool) -> None:
        self._detect_jump(now)
        self._advance_zone(math.floor(now.wall))

    def _detect_jump(self, now: ClockReading) -> None:
        boot_time = now.wall - now.monotonic
        if self.zone.has_begun and (
            self.boot_time is None or abs(boot_time - self.boot_time) >= MIN_JUMP_SECONDS
        ):
            self._jump_to(math.floor(now.wall))
        self.boot_time = boot_time
