"""`clock: payload`: time follows the target's own timestamps, at any date and any speed."""

import math
from collections import deque
from collections.abc import Sequence

from svr_online.service.clocks.clock import DeviceClock
from svr_online.service.clocks.leader import LeaderSelector
from svr_online.service.clocks.ordering import (
    HISTORY_SIZE,
    LATE,
    MAX_BACKLOG_SECONDS,
    MIN_CONFIRMATION_COUNT,
    REPEATED,
    ClockResetDetector,
    Point,
    find_chain,
)
from svr_online.service.readings import ClockReading, Reading
from svr_online.stateful import Snapshot
from svr_online.times import HOUR
from svr_online.zone import Zone

# In monotonic seconds:
GRACE_SECONDS = 3  # for the inputs to catch up with the target, and for a timestamp to be confirmed
DELIVERY_SECONDS = 10  # for the target's next reading, before time is extrapolated
PENDING_TIMEOUT_SECONDS = 600  # for time to reach a reading whose timestamp is ahead

# In seconds of the payloads' timestamps:
MAX_SKEW_SECONDS = HOUR  # an input this far behind the target still gives its latest value
MAX_BATCH_PERIOD_SECONDS = 3 * HOUR  # bounds the delay in detecting the silence of a sensor that batches

MAX_PENDING = 20_000
MAX_UNCONFIRMED = 20


class PayloadClock(DeviceClock):
    """A clock that only the target's live timestamps advance, so that no other device's clock can.

    While the target is silent, another thermometer may take its place as the `leader`. Inputs can delay it by
    `GRACE_SECONDS`. Between readings it is extrapolated with the monotonic clock, so that silence is
    detected. Readings are pending here until time is near them, so that a jump loses none.
    """

    state_fields = (
        *DeviceClock.state_fields,
        "leader",
        "newest_timestamp",
        "newest_arrival",
        "timestamp_residuals",
        "unconfirmed_points",
        "accepted_points",
    )

    def __init__(self, zone: Zone) -> None:
        super().__init__(zone)
        self._leader_selector = LeaderSelector(zone)
        self.newest_timestamp: int | None = None
        """The leader's last accepted timestamp."""
        self.newest_arrival: float | None = None
        """When it arrived, by the machine's clock."""
        self.timestamp_residuals = [0.0, 0.0]
        """The last two timestamps minus their estimates: zero when live, one interval at full speed."""
        self.unconfirmed_points: list[Point] = []
        """The leader's points since the last accepted one, sorted. They await confirmation."""
        self.accepted_points: list[Point] = []
        """The leader's last accepted points."""
        self._step = zone.settings.step
        self._anchor: float | None = None
        """The monotonic time at which `newest_timestamp` arrived."""
        self._offsets: deque[float] = deque(maxlen=HISTORY_SIZE)
        """For each accepted point, its timestamp minus its monotonic arrival time."""
        self._first_timestamp: int | None = None
        """The first timestamp accepted since the daemon started."""
        self._early_points: dict[Point, float] = {}
        """Points that an older, accepted one has overtaken, each with its monotonic deadline."""
        self._confirmation_deadline = math.inf
        self._reset_detector = ClockResetDetector()
        self._batch_period = 0
        self._pending: list[Reading] = []
        self._grace_deadlines: deque[tuple[float, int]] = deque()
        self._input_timestamps = dict.fromkeys(self._get_timestamped_inputs(), 0)
        self._submitted_timestamps: dict[str, int] = {}

    def set_zone(self, zone: Zone) -> None:
        super().set_zone(zone)
        self._step = zone.settings.step
        self._leader_selector.set_zone(zone)
        self._pending = [reading for reading in self._pending if reading.signal in zone.settings.signals]
        self._input_timestamps = {
            name: self._input_timestamps.get(name, 0) for name in self._get_timestamped_inputs()
        }

    def _get_timestamped_inputs(self) -> list[str]:
        return [
            name
            for name, signal in self.zone.settings.signals.items()
            if name != self._target and signal.time_field and not signal.known_ahead
        ]

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        super().restore_snapshot(snapshot)
        self.accepted_points = [(timestamp, value) for timestamp, value in self.accepted_points]
        self.unconfirmed_points = sorted(
            (timestamp, value) for timestamp, value in self.unconfirmed_points if timestamp > self._watermark
        )

    @property
    def leader(self) -> str:
        """The thermometer whose timestamps advance the clock."""
        return self._leader_selector.leader

    @leader.setter
    def leader(self, name: str) -> None:
        self._leader_selector.set_leader(name)

    @property
    def has_pending_readings(self) -> bool:
        return bool(self._pending or self._grace_deadlines or self.unconfirmed_points)

    def get_lag_seconds(self, now: ClockReading) -> int:
        """After a restart, time resumes where it stopped, so that the broker's backlog is not late."""
        if self._first_timestamp or not (self.time and self.newest_timestamp and self.newest_arrival):
            return 0
        return max(math.floor(self.newest_timestamp + now.wall - self.newest_arrival) - self.time, 0)

    @property
    def _watermark(self) -> float:
        return -math.inf if self.newest_timestamp is None else self.newest_timestamp

    @property
    def _tolerance(self) -> float:
        """The seconds by which a timestamp may differ from its estimate."""
        return 2 * max(self._step, min(self.timestamp_residuals))

    @property
    def _may_jump(self) -> bool:
        return bool(self.unconfirmed_points or self._reset_detector.run)

    def _process_readings(self, readings: Sequence[Reading]) -> None:
        arrived, points = readings[0].arrived, []
        estimate = self._estimate_time(arrived)
        results = self._merge_senders(readings, estimate or readings[-1].timestamp or 0)
        if self._leader_selector.process_reading(readings[-1], estimate):
            self.unconfirmed_points, self._early_points = [], {}
        for reading in self._drop_repeats(reading for reading, _ in results):
            if reading.timestamp is None:
                if estimate is not None and not reading.retained:
                    reading = reading._replace(timestamp=max(math.floor(estimate), self.time or 0) + 1)
                self._pending.append(reading)
            elif reading.signal == self.leader and not reading.retained:
                points.append((reading.timestamp, reading.value))
            else:
                if reading.signal in self._input_timestamps:
                    self._input_timestamps[reading.signal] = reading.timestamp
                self._pending.append(reading)
        if points:
            self._process_leader(points, arrived)

    def _estimate_time(self, now: ClockReading) -> float | None:
        """Extrapolate `newest_timestamp` to `now`. Return None before the leader's first reading."""
        if self.newest_timestamp is None and self.zone.has_begun:
            self.newest_timestamp = int(self.zone.closed_until)
        if self._anchor is None:
            self._anchor = now.monotonic
        return None if self.newest_timestamp is None else self.newest_timestamp + now.monotonic - self._anchor

    def _process_leader(self, points: list[Point], now: ClockReading) -> None:
        """Process the leader's sorted `points` from one message."""
        new_points = []
        for point in points:
            if (
                point in self.accepted_points
                or point in self.unconfirmed_points
                or point in self._early_points
            ):
                self.rejections[self.leader, REPEATED] += 1
            elif point[0] > self._watermark:
                new_points.append(point)
            elif point[0] == self._watermark:
                self._pending.append(Reading(self.leader, point[1], point[0], now))
            else:
                self.rejections[self.leader, LATE] += 1
                if point is points[-1]:
                    self._detect_reset(point, now)
        if new_points:
            # Time waits one period for the next batch, whose oldest reading would otherwise be late.
            first, previous, last = new_points[0][0], new_points[-2:][0][0], new_points[-1][0]
            self._batch_period = min(last - first + last - previous, MAX_BATCH_PERIOD_SECONDS)
            self._confirm_points(new_points, now)

    def _detect_reset(self, point: Point, now: ClockReading) -> None:
        newest = int(self._watermark)
        self._release_pending(newest)  # before readings from the two sides of a reset can mix
        if points := self._reset_detector.update(point, now, self.accepted_points or [(newest, math.nan)]):
            self.unconfirmed_points, self._early_points = points, {}
            self._rewind_to(points[0][0] - 1)
            self._accept_until(points[-1][0], now)

    def _confirm_points(self, points: list[Point], now: ClockReading) -> None:
        """Accept `points` if the estimated time, the machine's clock or enough other points agree."""
        # A delayed reading makes the estimate lag, so the least delayed recent one is a reference too.
        undelayed = now.monotonic + max(self._offsets) if self._offsets else None
        references = [time for time in (self._estimate_time(now), undelayed, now.wall) if time is not None]
        plausible_timestamps = [
            timestamp
            for timestamp, _ in points
            if any(abs(timestamp - time) <= self._tolerance for time in references)
        ]
        self.unconfirmed_points = sorted(dict([*self.unconfirmed_points, *points]).items())
        self._confirmation_deadline = now.monotonic + GRACE_SECONDS
        if plausible_timestamps:
            self._accept_until(find_chain(points, plausible_timestamps[-1])[-1], now)
        elif len(chain := find_chain(self.unconfirmed_points, points[-1][0])) >= MIN_CONFIRMATION_COUNT:
            if (
                self.unconfirmed_points[0][0] <= self.zone.closed_until
            ):  # a backlog: its steps were closed as silence
                self._rewind_to(self.unconfirmed_points[0][0] - 1)
            self._accept_until(chain[-1], now)
        elif len(self.unconfirmed_points) > MAX_UNCONFIRMED:
            self.rejections[self.leader, "wild_time"] += len(self.unconfirmed_points) - 1
            self.unconfirmed_points = points[-1:]

    def _rewind_to(self, timestamp: int) -> None:
        self._grace_deadlines.clear()
        self._offsets.clear()
        self._submitted_timestamps.clear()
        self.accepted_points, self.newest_timestamp = [], timestamp
        self._jump_to(timestamp)

    def _accept_until(self, end: int, now: ClockReading) -> None:
        """Accept the unconfirmed points up to the timestamp `end`, and those that follow on from it."""
        deadlines = self._early_points | dict.fromkeys(
            self.unconfirmed_points, now.monotonic + PENDING_TIMEOUT_SECONDS
        )
        oldest = end - MAX_BACKLOG_SECONDS if self.newest_timestamp is None else self.newest_timestamp
        self.unconfirmed_points, self._early_points = [], {}
        self._reset_detector.clear()
        for point in sorted(deadlines):
            if oldest < point[0] <= max(end, self._watermark + self._tolerance):
                self._accept_point(point, now)
            elif point[0] > end and len(self._early_points) < MAX_UNCONFIRMED:
                self._early_points[point] = deadlines[point]
            else:
                self.rejections[self.leader, "wild_time"] += 1

    def _accept_point(self, point: Point, now: ClockReading) -> None:
        (timestamp, value), estimate = point, self._estimate_time(now)
        self.timestamp_residuals = [
            self.timestamp_residuals[1],
            0.0 if estimate is None else timestamp - estimate,
        ]
        self.newest_timestamp, self.newest_arrival, self._anchor = timestamp, now.wall, now.monotonic
        self.accepted_points = [*self.accepted_points, point][-HISTORY_SIZE:]
        self._offsets.append(timestamp - now.monotonic)
        self._first_timestamp = self._first_timestamp or timestamp
        self._pending.append(Reading(self.leader, value, timestamp, now))
        self._grace_deadlines.append((now.monotonic + GRACE_SECONDS, timestamp))

    def _advance_time(self, now: ClockReading, final: bool) -> None:
        is_overdue = bool(self.unconfirmed_points) and now.monotonic >= self._confirmation_deadline
        if (
            is_overdue
            and self.newest_timestamp is None
            and self._is_past_limit(self.unconfirmed_points[-1][1])
        ):
            self._accept_until(
                self.unconfirmed_points[-1][0], now
            )  # an alert needs a time, and there is no other yet
            final = True
        estimate = self._estimate_time(now)
        if estimate is not None and self.newest_timestamp is not None:
            candidates = [min([self.newest_timestamp, *self._input_timestamps.values()])]
            while self._grace_deadlines and self._grace_deadlines[0][0] <= now.monotonic:
                candidates.append(self._grace_deadlines.popleft()[1])
            if (extrapolated := estimate - DELIVERY_SECONDS - self._batch_period) > self.newest_timestamp:
                candidates.append(math.floor(extrapolated))
            if final or len(self._pending) > MAX_PENDING // 2:
                candidates.append(self.newest_timestamp - 1)
            # Time does not begin before the leader's first timestamp, whatever an input's clock says.
            if self.zone.has_begun or max(candidates) >= (self._first_timestamp or math.inf):
                self._release_pending(max(*candidates, self.time or 0, int(max(self.zone.closed_until, 0))))
            if is_overdue and self.unconfirmed_points and self.zone.has_begun:
                self._submit_unconfirmed()
        self._expire_pending(now)

    def _submit_unconfirmed(self) -> None:
        """Submit the newest unconfirmed value at the zone's time: only its timestamp is suspect."""
        self._confirmation_deadline = math.inf
        timestamp = int(max(self.zone.closed_until + 1, self._watermark))
        self.zone.add_reading(self.leader, timestamp, self.unconfirmed_points[-1][1])
        self._advance_zone(timestamp)

    def _release_pending(self, time: int) -> None:
        """Submit the pending readings up to one step after `time`, and advance the zone to `time`."""
        closed_until = self.zone.closed_until
        if closed_until == -math.inf:
            closed_until = (self._first_timestamp or time) - MAX_BACKLOG_SECONDS
        readings, self._pending, end = self._pending, [], time
        for reading in readings:
            signal, value, timestamp, *_ = reading
            if timestamp is None:
                if reading.retained:
                    self._submit_retained(reading, time + 1)
                else:
                    self.zone.add_reading(signal, time + 1, value)
            elif timestamp > time + self._step or (
                timestamp <= closed_until and self._may_jump and signal != self.leader
            ):
                self._pending.append(reading)
            elif self._is_superseded(signal, timestamp):
                self.rejections[signal, LATE] += 1
            elif timestamp > closed_until:
                self._submit_value(signal, timestamp, timestamp, value)
            elif reading.retained:
                self._submit_retained(reading, time + 1)
            else:
                self.rejections[signal, LATE] += 1
                if self._is_latest_value(reading, closed_until - timestamp):
                    self._submit_value(signal, timestamp, int(closed_until) + 1, value)
                    end = max(end, int(closed_until) + 1) if signal == self.leader else end
        self._advance_zone(end)

    def _is_superseded(self, signal: str, timestamp: int) -> bool:
        """Return whether the zone has processed a newer reading, or will before one at `timestamp`."""
        submitted = self._submitted_timestamps.get(signal, 0)
        return timestamp < submitted and (
            submitted <= (self.time or 0) or timestamp <= self.zone.closed_until
        )

    def _is_latest_value(self, reading: Reading, delay_seconds: float) -> bool:
        """Return whether `reading`, whose step closed `delay_seconds` after it, counts for the open step."""
        if reading.signal != self.leader:
            return delay_seconds < MAX_SKEW_SECONDS
        return bool(self.accepted_points) and not self._is_ended_excursion(
            self.leader, reading.value, self.accepted_points[-1][1]
        )

    def _submit_value(self, signal: str, timestamp: int, zone_timestamp: int, value: float) -> None:
        self._submitted_timestamps[signal] = max(timestamp, self._submitted_timestamps.get(signal, 0))
        self.zone.add_reading(signal, zone_timestamp, value)

    def _expire_pending(self, now: ClockReading) -> None:
        """Drop the readings that time has not reached by their timeout, unless a jump may still do so."""
        for point in [point for point, deadline in self._early_points.items() if deadline < now.monotonic]:
            del self._early_points[point]
            self.rejections[self.leader, "wild_time"] += 1
        expired = []
        if not self._may_jump:
            oldest = now.monotonic - PENDING_TIMEOUT_SECONDS - self._batch_period
            expired = [reading for reading in self._pending if reading.arrived.monotonic < oldest]
            self._pending = [reading for reading in self._pending if reading.arrived.monotonic >= oldest]
        if len(self._pending) > MAX_PENDING:
            expired += self._pending[: -MAX_PENDING // 2]
            del self._pending[: -MAX_PENDING // 2]
        self.rejections.update((reading.signal, "too_early") for reading in expired)
