"""The queue of messages that have not yet reached every receiver."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from svr_online.alerts.alert import Level
from svr_online.notifications.messages import LEVEL_RANKS, OK, Audience, Message

STALE_SECONDS = 30 * 60  # after a shorter outage, every message is still delivered


@dataclass(eq=False)
class QueuedMessage:
    """A message with its delivery state."""

    message: Message
    queued_time: float
    """Unix seconds on the machine's clock."""
    settled_receivers: set[str] = field(default_factory=set)
    """Those that have had it, or no longer need it."""
    is_delivered: bool = False
    """Whether any receiver has had it."""


class Receipt(NamedTuple):
    """The last delivery to one audience of an alert's message about one subject."""

    subject: tuple[str, str]
    audience: Audience
    time: int
    """Unix seconds on the zone's clock."""


@dataclass
class Outbox:
    """Messages in the order of their creation. A receiver is identified by its URL's fingerprint."""

    pending: list[QueuedMessage] = field(default_factory=list)
    receivers: dict[str, Audience] = field(default_factory=dict)
    receipts: list[Receipt] = field(default_factory=list)

    def set_receivers(self, receivers: Mapping[str, Audience]) -> None:
        """Replace the receivers. A new one gets what is pending, so that correcting a URL loses nothing."""
        self.receivers = dict(receivers)
        self._remove_settled()

    def add_message(self, message: Message, queued_time: float) -> None:
        self.pending.append(QueuedMessage(message, queued_time))
        self._remove_settled()

    def get_next(self, receiver: str, *, min_level: str = "ok") -> QueuedMessage | None:
        """Return the most urgent message for `receiver` at `min_level` or above.

        An earlier message about the same subject is returned first, so that the last word is the true one.
        """
        pending = self._get_pending(receiver)
        selected = max(pending, key=lambda item: LEVEL_RANKS[item.message.level], default=None)
        if not selected or LEVEL_RANKS[selected.message.level] < LEVEL_RANKS[min_level]:
            return None
        for earlier in reversed(pending[: pending.index(selected)]):
            if not set(earlier.message.subjects).isdisjoint(selected.message.subjects):
                selected = earlier
        return selected

    def mark_settled(self, item: QueuedMessage, receiver: str, *, is_delivered: bool) -> None:
        item.settled_receivers.add(receiver)
        item.is_delivered |= is_delivered
        self._remove_settled()

    def record_receipts(self, item: QueuedMessage, audience: Audience, now: float) -> None:
        """Record that a receiver of `audience` has accepted `item` at `now`, on the machine's clock."""
        message = item.message
        if message.level != OK:
            time = message.time + round(now - item.queued_time)
            receipts = [*self.receipts, *(Receipt(subject, audience, time) for subject in message.subjects)]
            self.receipts = list(
                {(receipt.subject, receipt.audience): receipt for receipt in receipts}.values()
            )

    def get_receipt_time(self, subjects: Collection[tuple[str, str]], audience: Audience) -> int | None:
        """Return when `audience` last accepted a message about any of `subjects`."""
        matches = (item for item in self.receipts if item.subject in subjects and item.audience is audience)
        return max((receipt.time for receipt in matches), default=None)

    def retain_receipts(self, subjects: Collection[tuple[str, str]]) -> None:
        """Delete the receipts of all but `subjects`."""
        self.receipts = [receipt for receipt in self.receipts if receipt.subject in subjects]

    def drop_superseded(self, receiver: str, now: float, *, is_failing: bool = False) -> None:
        """Settle the stale messages for `receiver` that later ones replace.

        Only a later `critical` replaces a `critical`, since the crop may be harmed though the alert is over.
        """
        pending = self._get_pending(receiver)
        later_subjects: set[tuple[str, str]] = set()
        later_critical_subjects: set[tuple[str, str]] = set()
        for item in reversed(pending):
            message, is_critical = item.message, item.message.level == Level.CRITICAL
            # A zone's clock can run ahead of the machine's, as when a logger uploads a day at once.
            age = max(now - item.queued_time, pending[-1].message.time - message.time if is_failing else 0)
            replacements = later_critical_subjects if is_critical else later_subjects
            if age >= STALE_SECONDS and replacements.issuperset(message.subjects):
                item.settled_receivers.add(receiver)
            later_subjects.update(message.subjects)
            if is_critical:
                later_critical_subjects.update(message.subjects)
        self._remove_settled()

    def redirect_undelivered(self) -> set[tuple[str, str]]:
        """Address the undelivered waking messages to the backup receivers too, and return their subjects.

        Later messages on those subjects follow them.
        """
        subjects: set[tuple[str, str]] = set()
        for item in self.pending:
            message = item.message
            is_lost = message.is_waking and not item.is_delivered
            if Audience.BACKUP not in message.audience and (
                is_lost or not subjects.isdisjoint(message.subjects)
            ):
                message.audience |= Audience.BACKUP
                subjects.update(message.subjects)
        return subjects

    def _get_pending(self, receiver: str) -> list[QueuedMessage]:
        return [item for item in self.pending if self._is_pending(item, receiver)]

    def _is_pending(self, item: QueuedMessage, receiver: str) -> bool:
        return self.receivers[receiver] in item.message.audience and receiver not in item.settled_receivers

    def _remove_settled(self) -> None:
        self.pending = [
            item
            for item in self.pending
            if any(self._is_pending(item, receiver) for receiver in self.receivers)
        ]
