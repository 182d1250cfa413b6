"""Who has been notified of a zone's alerts, and whether they have answered, for the outputs."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from svr_online.notifications.messages import OK, Audience, Message
from svr_online.notifications.zone_policy import ZonePolicy
from svr_online.service.notify.outbox import Outbox


class NotificationStatus(NamedTuple):
    """The state of a zone's waking incidents or, if it has none, of its others.

    Times are Unix seconds on the zone's clock, or None if there is none.
    """

    has_receivers: bool
    primary_time: int | None = None
    """When a primary receiver last accepted a message about them."""
    backup_time: int | None = None
    is_pending: bool = False
    """Whether there is a message about them that no receiver has accepted yet."""
    is_ringing: bool = False
    """Whether a waking message awaits an acknowledgement."""
    escalation_time: int | None = None
    """When the backup receivers are due to be notified."""
    acknowledged_time: int | None = None

    @classmethod
    def from_policy(cls, policy: ZonePolicy, outbox: Outbox, unbatched: Iterable[Message]) -> Self:
        """`unbatched` are the messages that have not yet entered `outbox`."""
        if not outbox.receivers:
            return cls(has_receivers=False)
        standing = [incident for incident in policy.state.incidents.values() if incident.severity]
        incidents = [incident for incident in standing if incident.is_waking] or standing
        subjects = {(policy.name, incident.condition.key) for incident in incidents}
        states = [incident.notified for incident in incidents]
        undelivered = [*unbatched, *(item.message for item in outbox.pending if not item.is_delivered)]
        escalation_times = [
            state.escalation_time
            for state in states
            if state.escalation_time
            and not state.is_escalated
            and Audience.BACKUP in outbox.receivers.values()
        ]
        acknowledged_times = [state.acknowledged_time for state in states if state.acknowledged_time]
        offset = policy.state.clock_offset
        return cls(
            has_receivers=True,
            primary_time=outbox.get_receipt_time(subjects, Audience.PRIMARY),
            backup_time=outbox.get_receipt_time(subjects, Audience.BACKUP),
            is_pending=any(item.level != OK and subjects & set(item.subjects) for item in undelivered),
            is_ringing=any(incident.is_waking and incident.notified.page_id for incident in incidents),
            escalation_time=min(escalation_times) - offset if escalation_times else None,
            acknowledged_time=max(acknowledged_times) - offset if acknowledged_times else None,
        )
