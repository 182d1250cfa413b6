"""The future values of a known-ahead input, such as a set point schedule or a weather forecast."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from svr_online.sample import Role
from svr_online.signals.reporting_interval import INITIAL_TIMEOUT_SECONDS, ReportingInterval
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import Fault, SignalStatus
from svr_online.stateful import Stateful
from svr_online.times import DAY, WEEK


class Plan(Stateful):
    """An input's future values, and the health of the feed that sends them.

    A value is held until the next one, for at most `max_age` seconds. A weather forecast is instead
    interpolated linearly, and is NaN after its last point.
    """

    state_fields = ("times", "values", "reporting_interval", "revised_at", "silent_since")

    def __init__(self, settings: SignalSettings, step: int) -> None:
        self.max_age = settings.max_age or DAY
        self.lowest, self.highest = settings.get_valid_range()
        self.is_interpolated = settings.role is Role.WEATHER
        self.is_averaged = settings.role is Role.HEATER
        self.times: list[int] = []
        self.values: list[float] = []
        self.reporting_interval = ReportingInterval(step, max_timeout=WEEK)
        self.revised_at: int | None = None
        self.silent_since: int | None = None

    def revise(self, points: Iterable[tuple[float, float]], now: float) -> None:
        """Replace the plan from the first of `points` on, and drop the points that are obsolete at `now`."""
        revision = {
            round(time): value
            for time, value in points
            if math.isfinite(time) and self.lowest <= value <= self.highest
        }
        times = sorted(revision)
        if not times:
            return
        end = bisect_left(self.times, times[0])
        retained = slice(max(bisect_right(self.times, now, hi=end) - 1, 0), end)
        self.times = self.times[retained] + times
        self.values = self.values[retained] + [revision[time] for time in times]
        if math.isfinite(now):
            if self.revised_at is not None and now > self.revised_at:
                self.reporting_interval.record_interval(int(now) - self.revised_at, is_repeat=True)
            self.revised_at = int(now)

    def get_value_at(self, time: int) -> float:
        return self.get_values_ahead(time, (0,))[0]

    def get_values_ahead(self, now: int, leads: Sequence[int]) -> list[float]:
        """Return the value at each of `leads` seconds after `now`, or NaN where the plan has none.

        For a heater, each value is the mean from its lead time to the next.
        """
        times, values, planned_values = self.times, self.values, []
        for lead in leads:
            next_index = bisect_right(times, time := now + lead)
            if not next_index or (age := time - times[next_index - 1]) > self.max_age:
                planned_values.append(math.nan)
            elif not (self.is_interpolated and age):
                planned_values.append(float(values[next_index - 1]))
            elif (
                next_index < len(times)
                and (span := times[next_index] - times[next_index - 1]) <= self.max_age
            ):
                value = values[next_index - 1] + (values[next_index] - values[next_index - 1]) * age / span
                # Hundredths are finer than any forecast, and are stored in a quarter of the space.
                planned_values.append(round(100 * value) / 100)
            else:
                planned_values.append(math.nan)
        if self.is_averaged:
            for index, (lead, next_lead) in enumerate(pairwise(leads)):
                planned_values[index] = self._compute_mean(now + lead, now + next_lead, planned_values[index])
        return planned_values

    def _compute_mean(self, start: int, end: int, start_value: float) -> float:
        """Return the mean from `start` to `end`, which accounts for the heater switching in between."""
        change_indices = range(bisect_right(self.times, start), bisect_left(self.times, end))
        mean = start_value
        for index in change_indices:
            jump = self.values[index] - self.values[index - 1]
            mean += jump * (end - self.times[index]) / (end - start)
        return round(mean, 4)

    def update_silence(self, now: int, *, is_exhausted: bool) -> None:
        """Mark the feed as silent if its plan `is_exhausted`, or if its regular updates have timed out."""
        has_stopped = (
            self.revised_at is not None
            and self.reporting_interval.is_regular
            and now - self.revised_at > max(self.reporting_interval.timeout, INITIAL_TIMEOUT_SECONDS)
        )
        self.silent_since = (self.silent_since or now) if is_exhausted or has_stopped else None

    def get_status(self, now: int) -> SignalStatus:
        age = math.nan if self.revised_at is None else max(now - self.revised_at, 0)
        fault = None if self.silent_since is None else Fault.SILENT
        return SignalStatus(
            self.get_value_at(now),
            age,
            fault,
            self.silent_since or 0,
            bool(fault),
            bool(self.times),
            self.revised_at,
        )

    def restart(self, now: int) -> None:
        """Restart the timeout at `now`, so that a gap in the grid does not count as silence."""
        if self.times:
            self.revised_at = now
