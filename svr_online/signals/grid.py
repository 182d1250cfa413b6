"""Resampling of irregular readings to one sample for each step."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from svr_online.sample import Role, Sample
from svr_online.signals.air_channel import AirChannel
from svr_online.signals.channel import Channel
from svr_online.signals.guard import SUSPECT_REJECTIONS, Rejection
from svr_online.signals.heater_channel import HeaterChannel
from svr_online.signals.plan import Plan
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import SignalStatus
from svr_online.signals.thermometer import Thermometer, find_last_lost
from svr_online.stateful import Stateful
from svr_online.temperature import NO_LIMITS, LimitPair

MAX_PENDING_COUNT = 50_000
MAX_TIMESTAMP = 250_000_000_000  # the year 9892: a day's horizon and any time zone still fit in a datetime
_TIMESTAMP_KEY = itemgetter(0)


class Measurement(NamedTuple):
    """A reading of a thermometer that may be real."""

    signal: str
    time: int
    value: float
    is_suspect: bool = False
    """Whether the reading is suspect. It is then not learned, but is still compared with the limits."""
    other_value: float | None = None
    """With several sources, the latest value of the one at the opposite extreme from `value`."""


def _create_channel(settings: SignalSettings, step: int, limits: LimitPair) -> Channel:
    if settings.role is Role.THERMOMETER:
        return Thermometer(settings, step, limits)
    if settings.is_outside_air:
        return AirChannel(settings, step)
    channel_class = HeaterChannel if settings.role is Role.HEATER else Channel
    return channel_class(settings, step, is_air=False)


class Grid(Stateful):
    """The time grid of a zone, which resamples its signals' readings to one sample for each step.

    Readings are pending until `advance` reaches them, and are then processed in timestamp order. So the
    samples depend only on the readings: not on their batching, or on the arrival order of two signals. The
    first signal is the target.
    """

    state_fields = ("channels", "plans", "pending_readings", "step_end", "after_jump", "idle", "accepted")

    def __init__(
        self,
        signals: Mapping[str, SignalSettings],
        step: int,
        leads: Sequence[int],
        limits: LimitPair = NO_LIMITS,
    ) -> None:
        """`step` is in seconds. `leads` are the lead times in seconds at which samples include the plans."""
        self.step = step
        self.leads = leads
        self.names = list(signals)
        self.signal_indices = {name: index for index, name in enumerate(signals)}
        target, *inputs = signals.values()
        self.target = Thermometer(target, step, limits)
        self.channels = (self.target, *(_create_channel(settings, step, limits) for settings in inputs))
        self.thermometers = {
            name: channel
            for name, channel in zip(signals, self.channels, strict=True)
            if isinstance(channel, Thermometer)
        }
        self.plans_by_signal = {
            name: Plan(signal, step) for name, signal in signals.items() if signal.known_ahead
        }
        self.plans = tuple(self.plans_by_signal.values())
        self.pending_readings: list[tuple[int, int, float]] = []
        self.step_end: int | None = None
        """The end of the open step, or None before the first call of `advance` or `handle_clock_step`."""
        self.after_jump = False
        self.idle = False
        self.accepted = False
        self.rejections: Counter[tuple[str, Rejection]] = Counter()
        self.on_rejection: Callable[[str, Rejection, int], None] | None = None
        """A callback with the signal, the reason and the timestamp of each reading that a guard rejects."""

    @property
    def closed_until(self) -> float:
        return -math.inf if self.step_end is None else self.step_end - self.step

    def add_reading(self, signal: str, timestamp: float, value: float) -> None:
        """Queue a reading, unless `timestamp` is invalid or in a closed step."""
        if not 0 <= timestamp < MAX_TIMESTAMP:
            self.rejections[signal, Rejection.TOO_EARLY if timestamp > 0 else Rejection.LATE] += 1
        elif (timestamp := round(timestamp)) <= self.closed_until:
            self.rejections[signal, Rejection.LATE] += 1
        else:
            self.pending_readings.append((timestamp, self.signal_indices[signal], value))
            if len(self.pending_readings) > MAX_PENDING_COUNT:
                self._drop_latest_pending()

    def seed_value(self, signal: str, timestamp: float, value: float) -> None:
        """Queue a value of unknown age, such as a retained message, if it is a new value of an input."""
        channel = self.channels[self.signal_indices[signal]]
        if signal not in self.thermometers and value not in (channel.guard.value, channel.newest_value):
            self.add_reading(signal, timestamp, value)

    def revise_plan(self, signal: str, points: Iterable[tuple[float, float]]) -> None:
        """Revise the plan of the known-ahead input `signal` with (timestamp, value) `points`."""
        self.plans_by_signal[signal].revise(points, self.closed_until)

    def set_limits(self, limits: LimitPair) -> None:
        """Set the limits in force. Near one, a thermometer's guard needs less evidence of a fault."""
        for thermometer in self.thermometers.values():
            thermometer.guard.limits = limits

    def accept_baseline(self) -> None:
        """Flag in the next sample that the grower has accepted the current behaviour as the baseline."""
        self.accepted, self.idle = True, False

    def advance(self, now: float) -> Iterator[Measurement | Sample]:
        """Process the pending readings up to `now`, and close every step that ends by then."""
        self.pending_readings.sort(key=_TIMESTAMP_KEY)
        if self.step_end is None:
            self._restart_at(
                min(math.floor(now), self.pending_readings[0][0])
                if self.pending_readings
                else math.floor(now)
            )
        due_count = bisect_right(self.pending_readings, now, key=_TIMESTAMP_KEY)
        readings, self.pending_readings = self.pending_readings[:due_count], self.pending_readings[due_count:]
        step_end = self._get_step_end(self.closed_until + 1)
        for timestamp, index, value in readings:
            if timestamp > step_end:
                yield from self._close_steps_before(timestamp)
                step_end = self._get_step_end(timestamp)
            if measurement := self._process_reading(index, timestamp, value, step_end):
                yield measurement
        yield from self._close_steps_before(math.floor(now) + 1)

    def handle_clock_step(self, now: float) -> None:
        """Discard the open step and the pending readings, and restart at `now`."""
        self.pending_readings = []
        self.after_jump = True
        self._restart_at(math.floor(now))

    def get_status(self, signal: str, now: float | None = None) -> SignalStatus:
        """Return the status of `signal`, with its age at `now`, or by default at the last sample."""
        now = self.closed_until if now is None else now
        status = self.channels[self.signal_indices[signal]].get_status(now)
        if signal in self.plans_by_signal and math.isnan(status.value) and math.isfinite(now):
            return self.plans_by_signal[signal].get_status(int(now))
        return status

    def get_last_timestamps(self) -> dict[str, int | None]:
        """Return the `last_timestamp` of each signal's status. Only a plan's needs the whole status."""
        return {
            name: (self.get_status(name) if name in self.plans_by_signal else channel).last_timestamp
            for name, channel in zip(self.names, self.channels, strict=True)
        }

    def get_partial_duty_cycle(self, signal: str, timestamp: int) -> float | None:
        """Return a switch's on-time in the open step until `timestamp`, in steps. None for other signals."""
        return self.channels[self.signal_indices[signal]].get_partial_duty_cycle(
            timestamp, self._get_step_end(timestamp)
        )

    def get_faulty_signals(self) -> Iterator[tuple[str, SignalStatus]]:
        """Yield the name and status of each faulty signal, except those in the last thermometer's outage.

        The loss of a thermometer is urgent only if it was the last one, and an input's fault never is.
        """
        statuses = {name: self.get_status(name) for name in self.thermometers}
        last_lost = find_last_lost(statuses, self.closed_until)
        for name, channel in zip(self.names, self.channels, strict=True):
            if name not in statuses and (channel.fault or isinstance(channel, AirChannel)):
                statuses[name] = self.get_status(name)._replace(is_urgent=False)
        outage = statuses[last_lost] if last_lost else None
        for name, status in statuses.items():
            is_shared = outage and status.fault == outage.fault and status.faulty_since >= outage.faulty_since
            if name == last_lost:
                yield name, status
            elif status.fault and not is_shared:
                yield name, status._replace(is_urgent=status.is_urgent and not math.isnan(status.value))

    def _process_reading(self, index: int, timestamp: int, value: float, step_end: int) -> Measurement | None:
        name, channel = self.names[index], self.channels[index]
        if timestamp < channel.newest_timestamp:
            self.rejections[name, Rejection.LATE] += 1
            return None
        if (timestamp, value) == (channel.newest_timestamp, channel.newest_value):
            return None
        self.idle = False
        if rejection := channel.process_reading(timestamp, value, step_end):
            self.rejections[name, rejection] += 1
            if self.on_rejection:
                self.on_rejection(name, rejection, timestamp)
        if rejection is None or rejection in SUSPECT_REJECTIONS:
            channel.newest_timestamp, channel.newest_value = timestamp, value
        if isinstance(channel, Thermometer) and channel.admit_reading(timestamp, rejection):
            return Measurement(
                name, timestamp, channel.last_compared_value, bool(rejection), channel.other_value
            )
        return None

    def _restart_at(self, now: int) -> None:
        self.step_end, self.idle = self._get_step_end(now), False
        for channel in self.channels:
            channel.restart(now)
        for plan in self.plans:
            plan.restart(now)

    def _get_step_end(self, timestamp: float) -> int:
        return int(-(-timestamp // self.step) * self.step)

    def _close_steps_before(self, timestamp: int) -> Iterator[Sample]:
        while self.step_end is not None and self.step_end < timestamp:
            if self.idle:
                # Once every signal has timed out, all samples are equal, so they are skipped.
                self.step_end = self._get_step_end(timestamp)
            else:
                yield self._close_step(self.step_end)

    def _close_step(self, step_end: int) -> Sample:
        is_measured = self.target.has_new_reading
        step_means = [channel.close_step(step_end) for channel in self.channels]
        values = [channel.value for channel in self.channels]
        for name, plan in self.plans_by_signal.items():
            index, planned = self.signal_indices[name], plan.get_value_at(step_end)
            if math.isnan(values[index]) or (plan.is_interpolated and not math.isnan(planned)):
                values[index] = step_means[index] = planned
            plan.update_silence(
                step_end, is_exhausted=math.isnan(planned) and self.channels[index].fault is not None
            )
        faulty_steps, *_ = [channel.count_invalid_steps(step_end) for channel in self.thermometers.values()]
        sample = Sample(
            step_end,
            values[0],
            values[1:],
            step_means[1:],
            is_measured,
            is_measured or self.target.is_held_value_trusted,
            [plan.get_values_ahead(step_end, self.leads) for plan in self.plans],
            faulty_steps,
            self.after_jump,
            self.accepted,
        )
        self.step_end, self.after_jump, self.accepted = step_end + self.step, False, False
        self.idle = not is_measured and all(channel.is_idle for channel in self.channels)
        return sample

    def _drop_latest_pending(self) -> None:
        self.pending_readings.sort(key=_TIMESTAMP_KEY)
        retained_count = MAX_PENDING_COUNT * 9 // 10
        self.rejections.update(
            (self.names[index], Rejection.TOO_EARLY) for _, index, _ in self.pending_readings[retained_count:]
        )
        del self.pending_readings[retained_count:]
