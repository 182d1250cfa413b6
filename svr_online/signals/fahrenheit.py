"""Detection of a thermometer that sends another unit than the one it is read in."""

import math

from svr_online.signals.air_guard import AirGuard
from svr_online.signals.signal_status import Fault
from svr_online.stateful import Snapshot, Stateful
from svr_online.temperature import (
    MAX_NIGHT_LOW,
    MAX_SOLAR_HEAT,
    MAX_TYPICAL_AIR,
    PLAUSIBLE_JUMP,
    LimitPair,
    Unit,
    get_max_change,
    to_celsius,
)
from svr_online.times import DAY, HOUR

MAX_AIR_LIMIT = 50.0  # °C; a higher limit is meant for a pipe or a sauna, or is itself in °F
MAX_SOLAR_HEAT_SECONDS = 10 * HOUR  # for which the sun can hold a house above `MAX_TYPICAL_AIR`
MIN_READING_COUNT = 12  # before a jump can be compared with the range seen so far
# A change of unit is a jump that air cannot make, to a value that matches the conversion. All in °C.
MIN_JUMP_TO_FAHRENHEIT = 25.0  # less can be a freezer's defrost cycle
MIN_JUMP_TO_CELSIUS = 15.0
MIN_JUMP_PER_HOUR = 5.0  # added to both for the time between the two readings
MAX_REQUIRED_JUMP = 40.0  # to a value above `MAX_SOLAR_HEAT`, after any interval
MAX_CONVERSION_ERROR = 12.0
SWITCH_COOLDOWN_SECONDS = 3 * HOUR  # a signal that switches back and forth has two sources instead


class FahrenheitCheck(Stateful):
    """Detects readings in °F that are taken as °C, and decides whether they are converted.

    There are two kinds of evidence. A *switch* is a reading that equals the previous one in the other unit.
    The *range check* applies only to a target with no configured unit: a house in °C cools every night, so
    a hot afternoon is not suspect, but a sensor that has never read cool is, and so is a whole warm day.
    """

    state_fields = (
        *("since", "is_certain", "has_been_cool", "warm_since", "previous"),
        *("hot_since", "evidence_timestamp", "switch_direction", "reverted_at", "configuration"),
    )

    since: int | None
    """When the fault began."""
    is_certain: bool
    """Whether the range check has ruled out real heat."""
    has_been_cool: bool
    warm_since: int | None
    hot_since: int | None
    evidence_timestamp: int
    """Of the last reading that failed the range check."""
    switch_direction: int

    def __init__(self, unit: Unit | None, limits: LimitPair, *, is_inside: bool) -> None:
        """`unit` is the signal's configured unit, and `limits` are the grower's low and high limit in °C."""
        low, high = limits
        self._unit = unit
        self._has_limit = limits != (None, None)
        self._has_air_limits = (low or 0) < MAX_NIGHT_LOW and (high or 0) <= MAX_AIR_LIMIT
        self._checks_range = is_inside and not unit
        self.configuration = f"{unit} {self._has_air_limits}"
        """The settings under which the evidence was collected."""
        self.previous = math.nan
        """The last reading, unconverted."""
        self.reverted_at = 0
        self._clear_evidence(has_been_cool=False)

    @property
    def fault(self) -> Fault | None:
        if self.switch_direction:
            return Fault.FAHRENHEIT if self.switch_direction > 0 else Fault.CELSIUS
        return Fault.FAHRENHEIT if self._checks_range and self.since is not None else None

    @property
    def is_converted(self) -> bool:
        """Whether readings are converted from °F. Without a switch, that is done only to protect a limit."""
        is_proven_by_range = self._checks_range and self.is_certain and self._has_limit
        return self._has_air_limits and (self.switch_direction > 0 or is_proven_by_range)

    def update(self, timestamp: int, value: float, interval: float, guard: AirGuard) -> None:
        """Process the unconverted `value`, read `interval` seconds after the previous reading."""
        previous, self.previous = self.previous, value
        reverse_pair = (value, previous) if self.fault is Fault.CELSIUS else (previous, value)
        if self.fault and _is_conversion(*reverse_pair, interval):
            self._revert(timestamp)
        elif not self.switch_direction:
            # A fire passes through the values in between, and a switch does not.
            if abs(previous - guard.value) <= PLAUSIBLE_JUMP:
                self.switch_direction = self._detect_switch(timestamp, value, interval, guard)
            if self.switch_direction:
                self.since = timestamp
            elif self._checks_range:
                self._check_range(timestamp, value)

    def restart(self) -> None:
        """Restart the durations after a gap, in which the house may have cooled."""
        self.warm_since = self.hot_since = None

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        """Discard evidence that was collected under another unit or other kinds of limit."""
        if snapshot["configuration"] == self.configuration:
            super().restore_snapshot(snapshot)

    def _detect_switch(self, timestamp: int, value: float, interval: float, guard: AirGuard) -> int:
        """Return +1 if `value` is the last accepted one in °F, −1 if it is the reverse, and otherwise 0."""
        jump = value - guard.value
        excess = abs(jump) - MIN_JUMP_PER_HOUR * interval / HOUR
        if abs(jump) < MIN_JUMP_TO_CELSIUS or guard.count < MIN_READING_COUNT or self.fault:
            return 0
        is_cooling_down = 0 <= timestamp - self.reverted_at < SWITCH_COOLDOWN_SECONDS
        if is_cooling_down or (self._unit and not self._has_air_limits):
            return 0
        if value > guard.high:
            if value >= MAX_SOLAR_HEAT and jump >= MAX_REQUIRED_JUMP:
                return int(_is_conversion(value, guard.value, math.inf))
            return int(excess >= MIN_JUMP_TO_FAHRENHEIT and _is_conversion(value, guard.value, interval))
        is_drop = self._unit == "F" and value < guard.low and excess >= MIN_JUMP_TO_CELSIUS
        return -int(is_drop and _is_conversion(guard.value, value, interval))

    def _check_range(self, timestamp: int, value: float) -> None:
        is_hot = value >= MAX_TYPICAL_AIR
        self.hot_since = (self.hot_since or timestamp) if is_hot else None
        self.warm_since = (self.warm_since or timestamp) if value > MAX_NIGHT_LOW else None
        if self.warm_since is None:
            # In °F this is a frost, so one cool reading must not end the fault.
            if self.since is None or (not self.is_certain and timestamp - self.evidence_timestamp >= DAY):
                self._clear_evidence(has_been_cool=True)
            return
        has_missed_night = timestamp - self.warm_since >= DAY
        if has_missed_night or (is_hot and not self.has_been_cool):
            self.since, self.evidence_timestamp = self.since or timestamp, timestamp
            hot_seconds = timestamp - (self.hot_since or timestamp)
            is_beyond_sun = value >= MAX_SOLAR_HEAT or hot_seconds >= MAX_SOLAR_HEAT_SECONDS
            self.is_certain |= is_beyond_sun or (is_hot and has_missed_night)

    def _revert(self, timestamp: int) -> None:
        self.reverted_at = timestamp
        self._clear_evidence(has_been_cool=True)

    def _clear_evidence(self, *, has_been_cool: bool) -> None:
        self.since = None
        self.is_certain = False
        self.has_been_cool = has_been_cool
        self.warm_since = None
        self.hot_since = None
        self.evidence_timestamp = 0
        self.switch_direction = 0


def _is_conversion(fahrenheit: float, celsius: float, interval: float) -> bool:
    """Return whether two far-apart readings, `interval` seconds apart, are one temperature in two units."""
    tolerance = min(get_max_change(interval), MAX_CONVERSION_ERROR)
    return (
        fahrenheit - celsius >= MIN_JUMP_TO_CELSIUS
        and abs(to_celsius(fahrenheit, "F") - celsius) <= tolerance
    )
