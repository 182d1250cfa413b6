"""Detection, from the values alone, of several thermometers that feed one signal."""

import math

from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

MIN_SEPARATION = 2.0  # °C; closer sources are one track, and cannot hide much
MAX_TRACK_COUNT = 4
MIN_TRACK_SECONDS, MAX_TRACK_SECONDS = (
    30 * 60,
    130 * 60,
)  # the timeout of a track; hourly sensors may lose one
MISSED_READING_COUNT = 3  # after which a track times out
RESOLUTION = 0.1  # °C, added to each residual
# The CUSUM, in bits. The jumps of a gusty house score less than zero on average.
DRIFT, MAX_INCREMENT, THRESHOLD = 3.0, 2.0, 12.0
MIN_SCORE = -24.0  # negative, so that one regular spell among irregular jumps is not enough
# A house that cycles every two readings also jumps back, but seldom by much, and not for long.
FULL_WEIGHT_JUMP = 8.0  # °C; the maximum increment of a smaller jump shrinks with its square
WIDE_SEPARATION = 4.0  # °C
RECOVERY_SECONDS = 3 * HOUR


class SourceTracker(Stateful):
    """Assigns each reading to the nearest of a few tracks, and detects interleaved sources.

    One thermometer that jumps lands anywhere. Interleaved ones keep jumping back to where they were.
    So each jump adds log2(jump / residual to its track) − `DRIFT` to a CUSUM, which detects the fault.
    """

    state_fields = ("tracks", "score", "onset", "since", "expires_at", "revisit_seconds", "is_wide")

    def __init__(self) -> None:
        self.tracks: list[list[float]] = []
        """The last [value, timestamp] of each track, the most recently updated one first."""
        self.score = 0.0
        self.onset = 0
        """When `score` last rose above zero."""
        self.since: int | None = None
        """When several sources were detected, or None if there is one."""
        self.is_wide = False
        """Whether the tracks have been more than `WIDE_SEPARATION` apart since `onset`."""
        self.expires_at = 0
        self.revisit_seconds = 0.0
        """A decaying maximum of the interval between two readings of one track."""

    @property
    def extremes(self) -> tuple[float, float]:
        """The latest value of the coldest track, and that of the warmest."""
        return min(self.tracks)[0], max(self.tracks)[0]

    def update(self, timestamp: int, value: float) -> None:
        tracks = self.tracks
        if len(tracks) == 1 and self.since is None and abs(value - tracks[0][0]) <= MIN_SEPARATION:
            self.tracks = [[value, timestamp]]  # the usual case, which needs no search
            return
        timeout = self._get_timeout()
        tracks = [track for track in tracks if abs(timestamp - track[1]) <= timeout]
        if len(tracks) < 2:
            self.score = 0.0
        if tracks:
            nearest = min(tracks, key=lambda track: abs(track[0] - value))
            jump, residual = abs(value - tracks[0][0]), abs(value - nearest[0])
            if jump > MIN_SEPARATION:
                self._score_jump(timestamp, jump, residual, timestamp - nearest[1])
            if residual <= MIN_SEPARATION:
                tracks.remove(nearest)
        self.tracks = [[value, timestamp], *tracks[: MAX_TRACK_COUNT - 1]]
        if self.since is not None and not 0 <= self.expires_at - timestamp <= DAY:
            self.since, self.score = None, 0.0

    def _get_timeout(self) -> float:
        if self.since is None:
            return MAX_TRACK_SECONDS
        return min(max(MISSED_READING_COUNT * self.revisit_seconds, MIN_TRACK_SECONDS), MAX_TRACK_SECONDS)

    def _score_jump(self, timestamp: int, jump: float, residual: float, track_age: float) -> None:
        weight = min(jump / FULL_WEIGHT_JUMP, 1) ** 2
        increment = min(math.log2(jump / (residual + RESOLUTION)) - DRIFT, weight * MAX_INCREMENT)
        if self.score <= 0 and self.since is None:
            self.onset, self.is_wide = timestamp, False
        self.score = min(max(self.score + increment, MIN_SCORE), THRESHOLD)
        if increment <= 0:
            return
        self.is_wide |= jump > WIDE_SEPARATION
        self.revisit_seconds = max(track_age, 0.9 * self.revisit_seconds)
        # Tracks that have converged will separate again within the daily cycle.
        self.expires_at = timestamp + (RECOVERY_SECONDS if jump > WIDE_SEPARATION else DAY)
        if self.score >= THRESHOLD:
            self.since = self.since or timestamp
