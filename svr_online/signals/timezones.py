"""Time zone lookup, and formatting of timestamps in a time zone."""

from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tzlocal import get_localzone

from svr_online.errors import UserError


class AssumedTimezone(ZoneInfo):
    """The machine's time zone, used because none is configured. The house may be in another one."""


def find_timezone(name: str | None) -> ZoneInfo:
    """Return the zone called `name`, or the machine's when there is no name."""
    try:
        return ZoneInfo(name) if name else _load_local_timezone()
    except ZoneInfoNotFoundError, ValueError, OSError:
        subject = repr(name) if name else "of this machine"
        raise UserError(
            f"The time zone {subject} is unknown. Give a name such as Europe/Amsterdam or UTC."
        ) from None


def _load_local_timezone() -> ZoneInfo:
    local_timezone = get_localzone()
    try:
        return AssumedTimezone(local_timezone.key)
    except ZoneInfoNotFoundError:  # an unnamed copy of a zone file, which the user has chosen
        return local_timezone


def format_iso_timestamp(timestamp: float, timezone: tzinfo) -> str:
    """Format `timestamp` (Unix seconds) as ISO 8601, with the UTC offset of `timezone`."""
    return datetime.fromtimestamp(timestamp, timezone).isoformat()
