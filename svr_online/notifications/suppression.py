"""Stage 3, suppression: silences, and the budget that keeps an incident to a dozen messages a day."""

from dataclasses import dataclass, field
from typing import NamedTuple

from svr_online.notifications.triggers import Trigger
from svr_online.times import DAY, HOUR

MAX_DAILY_MESSAGES = 12
RESERVATION_SECONDS = 4 * HOUR
"""The budget always keeps one message for each such period ahead, so that repeats never stop."""

_UNLIMITED = (Trigger.ALARM, Trigger.FIRST_WARNING)
_HEADROOM = {
    Trigger.ESCALATED_SEVERITY: 0,
    Trigger.ESSENTIAL_REPEAT: 0,
    # After an all-clear, there must be room to say that the alert is back, and to repeat that.
    Trigger.ALL_CLEAR: 2,
    Trigger.WATCH: 2,
    Trigger.REPEAT: 3,
}
"""How many messages each trigger must leave for more urgent ones. Triggers that are absent always pass."""


class Silence(NamedTuple):
    """An interval of the machine's clock, in Unix seconds, in which a zone sends only alarms."""

    since: int
    until: int

    def is_active(self, now: float) -> bool:
        """Setting the clock back to before `since` ends the silence, which would otherwise be longer."""
        return self.since <= now < self.until


@dataclass
class MessageBudget:
    """The times of the last day's messages about one kind of alert in one zone."""

    all_times: list[int] = field(default_factory=list)
    limited_times: list[int] = field(default_factory=list)
    """Without the messages that the budget does not cover."""

    def has_capacity(self, trigger: Trigger, now: int) -> bool:
        if (headroom := _HEADROOM.get(trigger)) is None:
            return True
        # An ordinary repeat adds nothing to a recent message, whatever triggered that.
        times = self.all_times if trigger is Trigger.REPEAT else self.limited_times
        return all(
            sum(time > now + ahead - DAY for time in times) + ahead // RESERVATION_SECONDS
            < MAX_DAILY_MESSAGES - headroom
            for ahead in range(0, DAY, RESERVATION_SECONDS)
        )

    def record_message(self, trigger: Trigger, now: int) -> None:
        self.all_times = [*(time for time in self.all_times if time > now - DAY), now]
        if trigger not in _UNLIMITED:
            self.limited_times = [*(time for time in self.limited_times if time > now - DAY), now]


def is_suppressed(trigger: Trigger, budget: MessageBudget, now: int, *, is_silenced: bool) -> bool:
    """Return whether a message must wait. Nothing suppresses an alarm."""
    return trigger is not Trigger.ALARM and (is_silenced or not budget.has_capacity(trigger, now))
