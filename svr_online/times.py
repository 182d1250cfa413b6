"""Time constants, local time conversion, and the formatting of durations for users."""

from datetime import datetime, tzinfo

# In seconds.
HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY

MORNING_HOUR, EVENING_HOUR = 8, 18
"""The local hours at which the night ends and begins."""


def convert_to_local_seconds(timestamp: int, timezone: tzinfo) -> int:
    """Return `timestamp` (Unix seconds) plus the UTC offset of `timezone` at that time."""
    offset = datetime.fromtimestamp(timestamp, timezone).utcoffset()
    return timestamp + (int(offset.total_seconds()) if offset else 0)


def format_span(minutes: float) -> str:
    """Format `minutes` as hours and minutes, omitting a zero component.

    >>> format_span(35), format_span(120), format_span(510)
    ('35 min', '2 h', '8 h 30 min')
    """
    hours, remaining_minutes = divmod(round(minutes), 60)
    hour_parts = [f"{hours} h"] * (hours > 0)
    return " ".join(hour_parts + [f"{remaining_minutes} min"] * (remaining_minutes > 0 or hours == 0))


def format_age(seconds: float) -> str:
    """Format the age of a reading.

    >>> format_age(30), format_age(5400), format_age(5 * DAY)
    ('just now', '1 h 30 min ago', '5 days ago')
    """
    if seconds >= 2 * DAY:
        return f"{round(seconds / DAY)} days ago"
    return "just now" if seconds < 60 else f"{format_span(seconds // 60)} ago"
