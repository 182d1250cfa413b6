"""Stage 5, batching: zones with the same news at the same time share one message."""

from collections.abc import Iterable
from dataclasses import replace

from svr_online.notifications.messages import Message


def batch_messages(messages: Iterable[Message]) -> list[Message]:
    """Merge `messages` that differ only in their zone. Each zone's messages keep their order."""
    batches: list[Message] = []
    next_index: dict[str, int] = {}
    for message in messages:
        start = max(next_index.get(zone, 0) for zone in message.texts)
        candidates = (index for index in range(start, len(batches)) if _can_merge(batches[index], message))
        if (index := next(candidates, None)) is None:
            index = len(batches)
            batches.append(message)
        else:
            batches[index] = _merge_messages(batches[index], message)
        next_index |= dict.fromkeys(message.texts, index + 1)
    return batches


def _can_merge(first: Message, second: Message) -> bool:
    return all(getattr(first, name) == getattr(second, name) for name in ("level", "headline", "audience"))


def _merge_messages(first: Message, second: Message) -> Message:
    return replace(
        first,
        texts=first.texts | second.texts,
        labels=first.labels + second.labels,
        subjects=first.subjects + second.subjects,
        page_ids=first.page_ids + second.page_ids,
    )
