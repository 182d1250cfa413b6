"""Delivery of the outbox to one URL, with retries."""

import asyncio
import logging
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from urllib.parse import urlencode

from pydantic import SecretStr

from svr_online.backoff import get_backoff_seconds
from svr_online.config.notify_settings import NotifySettings
from svr_online.notifications.messages import OK, Audience, Message
from svr_online.service.notify.allowance import DailyAllowance
from svr_online.service.notify.outbox import Outbox, QueuedMessage
from svr_online.service.notify.sender import Result, Sender
from svr_online.times import HOUR

MIN_RETRY_SECONDS = 2
MAX_RETRY_SECONDS = 120
RETRY_FACTOR = 1.3
MAX_RETRY_AFTER_SECONDS = HOUR  # a service's wrong header must not stop the messages for longer
LATE_SECONDS = 300
_ALLOWANCE_SPENT = "ntfy.sh's daily allowance is nearly used up, so only the most urgent ones are sent"

log = logging.getLogger(__name__)


@dataclass
class DeliveryContext:
    """What the deliveries to all URLs share."""

    outbox: Outbox
    allowance: DailyAllowance
    timezone: tzinfo
    link: str | None
    """The live page's URL as a phone reaches it."""
    get_wall_time: Callable[[], float]
    save_state: Callable[[], Awaitable[object]]
    on_failure: Callable[[], None]


class Delivery:
    """The attempts and retries for one URL. Each URL has its own, so one that hangs delays no other."""

    def __init__(self, name: str, url: SecretStr, audience: Audience) -> None:
        """`name` stands for the secret `url` in messages."""
        self.name, self.audience, self._sender = name, audience, Sender(url)
        self.receiver = self._sender.fingerprint
        self.error_message: str | None = None
        self.is_failing = False
        """Whether a retry has failed too, or none is allowed."""
        self.service = Result()
        """The result of checking the URL."""
        self.checked = asyncio.Event()
        """Set once the URL has been found valid."""
        self.wakeup = asyncio.Event()
        """Set it when the outbox has a new message. That also ends the wait for a retry."""
        self._failure_count = 0

    async def run(self, context: DeliveryContext) -> None:
        """Deliver until cancelled."""
        while True:
            self.wakeup.clear()
            async with self._sender:
                result = await self._deliver_pending(context)
            if not result.error_message:
                await self.wakeup.wait()
                continue
            self._record_failure(result, context)
            await asyncio.sleep(
                max(min(result.retry_after_seconds, MAX_RETRY_AFTER_SECONDS), MIN_RETRY_SECONDS)
            )
            delay = get_backoff_seconds(
                self._failure_count, MIN_RETRY_SECONDS, MAX_RETRY_SECONDS, RETRY_FACTOR
            )
            with suppress(TimeoutError):
                async with asyncio.timeout(delay - MIN_RETRY_SECONDS):
                    await self.wakeup.wait()

    async def _deliver_pending(self, context: DeliveryContext) -> Result:
        """Return the first failure that calls for a retry, or a success once nothing is pending."""
        if not self.checked.is_set():
            self.service = await self._sender.check_url()
            if self.service.error_message:
                return self.service
            self.checked.set()
            self._record_success()
        while item := self._get_next(context):
            await (
                context.save_state()
            )  # the token must outlive a kill, and a kill repeats at most one message
            result = await self._send_item(item, context)
            if result.is_permanent:
                self._record_failure(result, context)
            elif result.error_message:
                return result
            else:
                log.info("Sent to notify %s: %r.", self.name, item.message.title)
                self._record_success()
                context.outbox.record_receipts(item, self.audience, context.get_wall_time())
                context.allowance.record_send(context.get_wall_time(), self.service.public_topic_count)
            context.outbox.mark_settled(item, self.receiver, is_delivered=not result.error_message)
            await context.save_state()
        return Result(_ALLOWANCE_SPENT if context.outbox.get_next(self.receiver) else None)

    def _get_next(self, context: DeliveryContext) -> QueuedMessage | None:
        now, cost = context.get_wall_time(), self.service.public_topic_count
        context.outbox.drop_superseded(self.receiver, now, is_failing=bool(self.error_message))
        min_level = context.allowance.get_min_level(now, cost) if cost else OK
        return context.outbox.get_next(self.receiver, min_level=min_level) if min_level else None

    async def _send_item(self, item: QueuedMessage, context: DeliveryContext) -> Result:
        message, text = item.message, item.message.text
        if context.get_wall_time() - item.queued_time >= LATE_SECONDS:
            text = (
                f"Delayed since {datetime.fromtimestamp(item.queued_time, context.timezone):%a %H:%M}. {text}"
            )
        zone = get_only_zone(message)
        return await self._sender.send_message(
            message.level,
            message.title,
            text,
            link=build_link(context.link, zone, message.token) if context.link else "",
            token=message.token or "",
            command=f"svr-online acknowledge {shlex.quote(zone or 'all')}",
        )

    def _record_success(self) -> None:
        self.error_message, self.is_failing, self._failure_count = None, False, 0

    def _record_failure(self, result: Result, context: DeliveryContext) -> None:
        self._failure_count += 1
        self.is_failing = self._failure_count > 1 or result.is_permanent or bool(result.retry_after_seconds)
        self.error_message = f"Messages to notify {self.name} do not get through: {result.error_message}."
        log.error("%s", self.error_message)
        context.on_failure()


def create_deliveries(settings: NotifySettings) -> list[Delivery]:
    """Return a delivery for each URL. Raises `UserError` if `settings.urls_file` is unusable."""
    return [
        *(Delivery(*item, Audience.PRIMARY) for item in settings.load_primary_urls().items()),
        *(Delivery(*item, Audience.BACKUP) for item in settings.load_backup_urls().items()),
    ]


def get_only_zone(message: Message) -> str | None:
    """Return the zone that `message` is about, or None if it is about several or the whole site."""
    zones = {zone for zone, _ in message.subjects}
    return zones.pop() or None if len(zones) == 1 else None


def build_link(page_url: str, zone: str | None, token: str | None) -> str:
    """Return the page's URL for a message. A browser sends no fragment, so the token reaches no log.

    >>> build_link("http://pi.local:9754/", "house 1", "abc")
    'http://pi.local:9754/#zone=house+1&token=abc'
    """
    fragment = urlencode({name: value for name, value in (("zone", zone), ("token", token)) if value})
    return f"{page_url.rstrip('/')}/#{fragment}".removesuffix("#")
