"""Tonight's humid hours, and the alert `too_humid`. Both are read from the humidity's distribution."""

import math
from collections.abc import Sequence

import numpy as np

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.arrays import Floats
from svr_online.config.zone_settings import ZoneSettings
from svr_online.forecast.distribution import Direction, ForecastDistribution, Window
from svr_online.history import GRID_SECONDS, Reason
from svr_online.humidity import DEFAULT_HUMIDITY_LIMIT
from svr_online.learner import Learner
from svr_online.quantity import HUMIDITY
from svr_online.sample import Role
from svr_online.times import HOUR, MORNING_HOUR

ALERT_HOURS = 6.0  # the humidity half of the Hutton criteria for blight
CLEAR_HOURS = 3.0  # below `ALERT_HOURS` by more than the forecast's mean error
ADVICE_HOUR = 15  # local time: late enough to know the day, and early enough to ventilate
MIN_HISTORY_SECONDS = 6 * HOUR  # advice from a new zone's first readings would often be withdrawn
REVIEW_SECONDS = 15 * 60  # advice is not urgent, so shorter steps skip the computation
MAX_GAP_SECONDS = 2 * HOUR  # without a valid reading, after which the alert ends


class HumidNights:
    """A zone's hours from 18:00 to 08:00 with the humidity at `limit` or above. It has no state."""

    def __init__(self, settings: ZoneSettings) -> None:
        """`settings` must have a signal with the role `humidity`."""
        self.signal = settings.roles[Role.HUMIDITY]
        self.input_index = settings.inputs.index(self.signal)
        self.limit = settings.limits.humidity or DEFAULT_HUMIDITY_LIMIT

    def compute_humid_fraction(self, values: Floats) -> float:
        """Return the fraction of the valid `values` that reach the limit, or NaN if none is valid."""
        values = HUMIDITY.mask_readings(values)
        valid_count = np.count_nonzero(np.isfinite(values))
        return np.count_nonzero(values >= self.limit) / valid_count if valid_count else math.nan

    def compute_hours_ahead(self, distribution: ForecastDistribution, night: Window) -> float:
        """Return the expected humid hours in the rest of `night`: the sum of each step's probability."""
        start, end = max(night.start - distribution.issued, 0), night.end - distribution.issued
        lead_seconds = np.arange(end, start, -max(distribution.step, GRID_SECONDS))
        probabilities = distribution.get_probabilities(Direction.HIGH, self.limit, lead_seconds)
        return float(probabilities.mean() * (end - start) / HOUR)

    def compute_hours_tonight(self, learner: Learner) -> float | None:
        """Return the measured plus the expected humid hours, or None without a forecast of the humidity."""
        if not (distribution := learner.humidity_distribution):
            return None
        night = learner.clock.get_period(Direction.LOW, distribution.issued)
        hours = self.compute_hours_ahead(distribution, night)
        if (elapsed_seconds := distribution.issued - night.start) > 0:
            hours += self._compute_recent_fraction(learner, elapsed_seconds) * elapsed_seconds / HOUR
        return hours

    def get_alert(self, learner: Learner | None, active_alerts: Sequence[Alert]) -> Alert | None:
        """Return `too_humid` if it is due. Without a `learner`, one in `active_alerts` remains.

        The alert lasts from one humid night to the next, so a run of them causes one notification. It is
        always a `watch`, because the hours are too uncertain to wake anyone.
        """
        active = next((alert for alert in active_alerts if alert.kind is Kind.TOO_HUMID), None)
        if not learner or learner.history.local_time % REVIEW_SECONDS >= learner.history.step:
            return active
        if not (active or _is_advice_time(learner)):
            return None
        if (hours := self.compute_hours_tonight(learner)) is None:
            return None if math.isnan(self._compute_recent_fraction(learner, MAX_GAP_SECONDS)) else active
        if hours < (CLEAR_HOURS if active else ALERT_HOURS):
            return None
        return Alert(Kind.TOO_HUMID, Level.WATCH, self.signal, limit=self.limit, hours=round(hours))

    def _compute_recent_fraction(self, learner: Learner, seconds: float) -> float:
        rows = learner.history.get_steps(math.ceil(seconds / learner.history.step), allowed=Reason.HOUSE)
        return self.compute_humid_fraction(rows[:, 1 + self.input_index])


def create_humid_nights(settings: ZoneSettings) -> HumidNights | None:
    """Return the zone's `HumidNights`, or None if no signal has the role `humidity`."""
    return HumidNights(settings) if Role.HUMIDITY in settings.roles else None


def _is_advice_time(learner: Learner) -> bool:
    """Return whether the alert may begin: from `ADVICE_HOUR`, while `ALERT_HOURS` of the night remain."""
    history = learner.history
    hour = (history.hour + learner.clock.offset_hours) % 24
    has_history = history.step_index * history.step >= MIN_HISTORY_SECONDS
    return has_history and not MORNING_HOUR - ALERT_HOURS <= hour < ADVICE_HOUR
