"""The order of a device's readings: new, repeated, late, or after a reset of its clock."""

from collections.abc import Sequence

from svr_online.service.readings import ClockReading
from svr_online.times import DAY, HOUR

HISTORY_SIZE = 100
MIN_CONFIRMATION_COUNT = 3
MAX_CONFIRMATION_COUNT = 12
MAX_INTERVAL_SECONDS = 6 * HOUR
MAX_BACKLOG_SECONDS = 30 * DAY
MAX_JITTER_SECONDS = 30
RATE_TOLERANCE = 0.1
MAX_LEAD_SECONDS = 1800  # of a correct device clock over the machine's; a wrong time zone is off by more

REPEATED, LATE = "repeated", "late"

type Point = tuple[int, float]
"""A reading's (timestamp, value)."""


def find_chain(points: Sequence[Point], member: int) -> list[int]:
    """Return the timestamps of the sorted `points` that follow on from each other around timestamp `member`.

    A chain has no gap above `MAX_INTERVAL_SECONDS`.

    >>> find_chain([(50_000, 2), (90_000, 2), (90_300, 2), (90_600, 2), (900_000, 2)], 90_300)
    [90000, 90300, 90600]
    """
    chain: list[int] = []
    for timestamp, _ in points:
        if chain and timestamp - chain[-1] > MAX_INTERVAL_SECONDS:
            if timestamp > member:
                break
            chain = []
        chain.append(timestamp)
    return chain


class ClockResetDetector:
    """Distinguishes a device clock that was set back from a backlog of delayed readings.

    Both give a run of ascending timestamps below the newest. There are two kinds of evidence for a reset:
    the run advances at the rate of the machine's clock, and it does not fit a gap in the history.
    Both together confirm it after `MIN_CONFIRMATION_COUNT` messages, and either after the maximum.
    """

    def __init__(self) -> None:
        self.run: list[tuple[Point, float]] = []
        """The points since the last new reading, each with its monotonic arrival time."""

    def update(self, point: Point, arrived: ClockReading, history: Sequence[Point]) -> list[Point]:
        """Add a message's newest `point`, which precedes `history[-1]`. Return the run if it is a reset."""
        if self.run and not 0 < point[0] - self.run[-1][0][0] <= MAX_INTERVAL_SECONDS:
            self.clear()
        self.run = [*self.run, (point, arrived.monotonic)][-MAX_CONFIRMATION_COUNT:]
        if len(self.run) < MIN_CONFIRMATION_COUNT:
            return []
        evidence = self._is_real_time(), not self._is_in_gap(history)
        if not (all(evidence) or (any(evidence) and len(self.run) == MAX_CONFIRMATION_COUNT)):
            return []
        points = [point for point, _ in self.run]
        self.clear()
        return points

    def clear(self) -> None:
        self.run = []

    def _is_real_time(self) -> bool:
        (first, first_arrival), (last, last_arrival) = self.run[0], self.run[-1]
        device_seconds, machine_seconds = last[0] - first[0], last_arrival - first_arrival
        return abs(device_seconds - machine_seconds) < RATE_TOLERANCE * device_seconds + 1

    def _is_in_gap(self, history: Sequence[Point]) -> bool:
        """Return whether the run is within or just before `history`, at times that have no reading yet."""
        timestamps = [timestamp for (timestamp, _), _ in self.run]
        if timestamps[-1] < max(history[0][0] - MAX_INTERVAL_SECONDS, history[-1][0] - MAX_BACKLOG_SECONDS):
            return False
        tolerance = min((timestamps[-1] - timestamps[-2]) / 4, MAX_JITTER_SECONDS)
        return not all(
            any(abs(timestamp - earlier) < tolerance for earlier, _ in history) for timestamp in timestamps
        )


class Timeline:
    """One device's recent readings, in ascending order of timestamp. Its clock may have any offset."""

    def __init__(self, history: Sequence[Point] = ()) -> None:
        self.history = list(history)
        self._reset_detector = ClockResetDetector()

    def add_point(self, point: Point, arrived: ClockReading, *, is_last_in_message: bool) -> str | None:
        """Return why `point` is rejected, `REPEATED` or `LATE`, or None if it is now the newest."""
        if self.history and point[0] < self.history[-1][0]:
            if point in self.history:
                return REPEATED
            if not (is_last_in_message and self._is_clock_reset(point, arrived)):
                return LATE
            self.history = []
        elif self.history[-1:] == [point]:
            return REPEATED
        self._reset_detector.clear()
        self.history = [*self.history, point][-HISTORY_SIZE:]
        return None

    def _is_clock_reset(self, point: Point, arrived: ClockReading) -> bool:
        timestamp, newest = point[0], self.history[-1][0]
        is_corrected = (
            newest > arrived.wall + MAX_LEAD_SECONDS and abs(timestamp - arrived.wall) <= MAX_JITTER_SECONDS
        )
        return (
            is_corrected
            or newest - timestamp > MAX_BACKLOG_SECONDS
            or bool(self._reset_detector.update(point, arrived, self.history))
        )
