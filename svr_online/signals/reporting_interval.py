"""A signal's reporting interval, and the timeout of its last value that follows from it."""

import math

from svr_online.stateful import Stateful
from svr_online.times import WEEK

MIN_TIMEOUT_SECONDS = 15 * 60
INITIAL_TIMEOUT_SECONDS = 90 * 60  # long enough to observe an hourly sensor's interval
MIN_HEARTBEAT_SECONDS = 25 * 60  # half an hour, less jitter
MIN_INTERVAL_COUNT = 6  # before the statistics are used
WINDOW_COUNT = 500  # intervals
PRIOR_INTERVAL_COUNT = 20  # pseudo-count of even intervals for a new sensor
UNEVEN_RATIO = 1.5  # of two consecutive intervals, halfway to the ratio that one lost message causes
IRREGULAR_FRACTION = 0.1  # of intervals that are uneven
ERRATIC_FRACTION = 0.3  # of intervals that are uneven; more than ordinary message loss causes
REPEAT_FRACTION = 0.02  # of readings that repeat the previous value at the nominal interval
LOSS_PER_UNEVENNESS = 0.6  # a lost message makes two intervals uneven, and a run of them fewer each
MIN_LOSS_COUNT = 3  # consecutive lost messages that are tolerated from any sensor
FALSE_TIMEOUT_PROBABILITY = 1e-6  # per message: once in ten years at a five-minute interval
MAX_OVERRUN_COUNT = 1.5  # exceeded by two within a week, after the older one's decay


class ReportingInterval(Stateful):
    """Online statistics of the intervals between a sensor's readings, in seconds.

    A sensor either reports periodically and loses some messages, or reports on change. An interval shorter
    than `step` is counted as `step`.
    """

    state_fields = (
        "count",
        "latest",
        "previous",
        "min_interval",
        "max_interval",
        "unevenness",
        "repetition",
        "heartbeat",
        "overruns",
    )

    def __init__(self, step: int, max_timeout: int) -> None:
        self.step = step
        self.max_timeout = max(max_timeout, 2 * step)
        self.count = 0
        self.latest = self.previous = 0
        self.min_interval, self.max_interval = math.inf, 0.0
        self.unevenness = 0.0
        self.repetition = 0.0
        self.heartbeat = 0
        """The last interval that ended with an unchanged value."""
        self.overruns = 0.0
        """A decaying count of the intervals that were too long to be caused by message loss."""

    def record_interval(self, interval: int, *, is_repeat: bool) -> None:
        """Update the statistics. `is_repeat` is whether the reading that ended `interval` was unchanged."""
        interval = max(interval, self.step)
        previous = self.latest or interval
        is_uneven = interval > UNEVEN_RATIO * previous or previous > UNEVEN_RATIO * interval
        decay = 0.5 ** (interval / WEEK)
        self.overruns *= decay
        if is_uneven and self.count and interval > self._compute_loss_timeout():
            self.overruns += 1
        self.count += 1
        self.previous, self.latest = previous, interval
        self.max_interval = max(interval, self.max_interval * decay)
        self.min_interval = interval if interval * decay < self.min_interval else self.min_interval / decay
        if is_repeat:
            self.heartbeat = interval
        is_periodic_repeat = is_repeat and (
            interval < MIN_TIMEOUT_SECONDS or interval < UNEVEN_RATIO * self.min_interval
        )
        weight = 1 / (WINDOW_COUNT if self.count > WINDOW_COUNT else self.count + PRIOR_INTERVAL_COUNT)
        self.unevenness += (is_uneven - self.unevenness) * weight
        self.repetition += (is_periodic_repeat - self.repetition) * weight

    def is_heartbeat(self, interval: float) -> bool:
        """Return whether a reading after `interval` seconds is a keep-alive rather than a periodic report."""
        return interval > max(MIN_HEARTBEAT_SECONDS, UNEVEN_RATIO * self.min_interval)

    @property
    def is_regular(self) -> bool:
        return self.count >= MIN_INTERVAL_COUNT and self.unevenness <= IRREGULAR_FRACTION

    @property
    def reports_on_change(self) -> bool:
        """Whether the sensor reports on change. A periodic one that loses messages also sends repeats."""
        is_irregular = self.unevenness > IRREGULAR_FRACTION or self.overruns > MAX_OVERRUN_COUNT
        return is_irregular and self.repetition < REPEAT_FRACTION

    @property
    def has_long_gaps(self) -> bool:
        """Whether long intervals are normal for this sensor."""
        return self.reports_on_change or (
            self.unevenness > ERRATIC_FRACTION and self.overruns > MAX_OVERRUN_COUNT
        )

    @property
    def has_heartbeat(self) -> bool:
        """Whether keep-alive messages bound its longest intervals, allowing for message loss."""
        return MIN_LOSS_COUNT * self.heartbeat > self.max_interval

    @property
    def max_expected_interval(self) -> float:
        """The number of seconds after which the next reading is overdue."""
        if self.count < MIN_INTERVAL_COUNT:
            return self.timeout
        return self.max_interval if self.has_long_gaps else UNEVEN_RATIO * self._get_nominal_interval()

    @property
    def timeout(self) -> float:
        """The number of seconds after which the last value expires."""
        if self.count < MIN_INTERVAL_COUNT:
            timeout: float = max(INITIAL_TIMEOUT_SECONDS, 2 * self.step, 2 * self.latest)
        elif self.has_long_gaps:
            timeout = max(
                INITIAL_TIMEOUT_SECONDS, 2 * self.max_interval, MIN_LOSS_COUNT * self._get_nominal_interval()
            )
        else:
            timeout = self._compute_loss_timeout()
        return min(timeout, self.max_timeout)

    def _get_nominal_interval(self) -> int:
        """Return the shorter of the last two intervals, so that one outage does not count."""
        return min(self.latest, self.previous)

    def _compute_loss_timeout(self) -> int:
        """Return the seconds that cover the longest likely run of lost messages at the observed loss rate."""
        loss_rate = max(LOSS_PER_UNEVENNESS * self.unevenness, FALSE_TIMEOUT_PROBABILITY)
        loss_count = max(MIN_LOSS_COUNT, int(math.log(FALSE_TIMEOUT_PROBABILITY, loss_rate)))
        return max(MIN_TIMEOUT_SECONDS, loss_count * self._get_nominal_interval())
