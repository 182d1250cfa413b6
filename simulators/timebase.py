"""Time units, the default tick, and the daily and annual phase of a local time."""

from datetime import date, datetime

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR

DEFAULT_TICK = MINUTE
"""The default period of the weather model and of the controller, in seconds."""

_DECEMBER_SOLSTICE = date(2000, 12, 21).toordinal()


def get_hour_of_day(local_time: datetime) -> float:
    return local_time.hour + local_time.minute / 60


def is_in_daily_window(hour: float, start: float, hours: float) -> bool:
    """Return whether `hour` is in the window of `hours` from `start`, which may wrap past midnight."""
    return (hour - start) % 24 < hours


def compute_years_since_solstice(local_time: datetime) -> float:
    """Return the annual phase of `local_time` in years, which is an integer at each December solstice."""
    return (local_time.toordinal() + get_hour_of_day(local_time) / 24 - _DECEMBER_SOLSTICE) / 365.2425
