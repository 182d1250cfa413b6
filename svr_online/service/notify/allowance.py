"""ntfy.sh's limit of 250 messages a day from one IP address, beyond which it refuses and then bans."""

from dataclasses import dataclass, field

from svr_online.alerts.alert import Level
from svr_online.notifications.messages import OK
from svr_online.times import DAY

DAILY_LIMITS: dict[str, int] = {OK: 100, Level.WARNING: 170, Level.CRITICAL: 240}
"""The count at which each level stops. The last 10 are for the phone's replies and for test messages."""


@dataclass
class DailyAllowance:
    """The times of the messages that all receivers together have sent through ntfy.sh in the last day."""

    send_times: list[float] = field(default_factory=list)

    def get_min_level(self, now: float, message_count: int) -> str | None:
        """Return the lowest level that may use `message_count` more messages, or None if none may."""
        self.send_times = [time for time in self.send_times if abs(now - time) < DAY]
        total = len(self.send_times) + message_count
        return next((level for level, limit in DAILY_LIMITS.items() if total <= limit), None)

    def record_send(self, now: float, message_count: int) -> None:
        self.send_times += [now] * message_count
