"""The items that a source enqueues for a zone."""

import time
from datetime import tzinfo
from typing import NamedTuple

from svr_online.config.zone_settings import ZoneSettings
from svr_online.signals.signal_status import Fault


class ClockReading(NamedTuple):
    """The machine's wall clock and monotonic clock, read together."""

    wall: float
    """Unix seconds."""
    monotonic: float
    """Monotonic seconds, which setting the wall clock does not change."""


def read_clocks() -> ClockReading:
    return ClockReading(time.time(), time.monotonic())


class Reading(NamedTuple):
    """One value of one signal, in °C if it is a temperature."""

    signal: str
    value: float
    timestamp: int | None
    """The timestamp in the payload, in Unix seconds, or None if there is none."""
    arrived: ClockReading
    retained: bool = False
    device: str = ""
    """The sender's identity: its ids in the payload, or else its topic."""
    has_unit: bool = False
    """Whether the source gave `value` a unit of temperature."""


class Batch(NamedTuple):
    """Several readings of one signal from one message, in ascending order of timestamp."""

    readings: list[Reading]
    arrived: ClockReading


class Schedule(NamedTuple):
    """A plan for an input that is known ahead, as (timestamp, value) pairs."""

    signal: str
    points: list[tuple[float, float]]
    arrived: ClockReading


class PastPlan(NamedTuple):
    """An input's past (timestamp, value) pairs, for samples that were stored before the zone had it."""

    signal: str
    points: list[tuple[float, float]]
    arrived: ClockReading


class SourceFault(NamedTuple):
    """A report that the device of `signal` has `fault`, or no longer has it."""

    signal: str
    fault: Fault
    is_present: bool
    arrived: ClockReading


class Tick(NamedTuple):
    """A watermark from a source with its own clock: it has sent every reading up to `timestamp`."""

    timestamp: int
    arrived: ClockReading


class Accept(NamedTuple):
    """The `accept` command: the house's present behaviour becomes the baseline."""

    arrived: ClockReading


class Reconfiguration(NamedTuple):
    """A zone's new settings. The items before it were read with the old ones, so it begins a batch."""

    settings: ZoneSettings
    timezone: tzinfo
    retention_seconds: int
    arrived: ClockReading


type ClockItem = Reading | Batch | Schedule | SourceFault | Tick | Accept
type Item = ClockItem | PastPlan | Reconfiguration
