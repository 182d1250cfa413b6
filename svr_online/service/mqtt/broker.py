"""The daemon's broker connection, with automatic reconnection and a queue of outgoing messages."""

import asyncio
import logging
import random
import time
from collections import Counter, deque
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress

import aiomqtt

from svr_online.backoff import get_backoff_seconds
from svr_online.config.topics import OWN_PREFIX
from svr_online.service.mqtt.access import RETRY_SECONDS, AccessDenials, subscribe_topics
from svr_online.service.mqtt.client_id import DuplicateClientCheck
from svr_online.service.mqtt.connector import Connector, Receiver, wait_for_disconnect
from svr_online.service.mqtt.handler import Message, TopicHandler
from svr_online.service.mqtt.load_shedding import LoadShedder

INITIAL_RECONNECT_SECONDS, MAX_RECONNECT_SECONDS = 0.5, 30.0
MAX_UNSENT_MESSAGES = 10_000
MAX_HANDLER_DISCONNECTS = 3  # consecutive, during a handler's `begin`; fewer could be network faults
SUBSCRIBE_TIMEOUT_SECONDS = 5
SILENCE_TIMEOUT_SECONDS = 900  # most sensors have reported by then

log = logging.getLogger(__name__)


class BrokerConnection:
    """A connection that reconnects whenever it is lost. Any thread may read its properties."""

    def __init__(self, connector: Connector, client_id: str) -> None:
        self.connector = connector
        self.client_id = client_id
        self.status_topic = f"{OWN_PREFIX}{client_id}/status"
        self.connection_count = self.received_count = self.dropped_count = self.shed_count = 0
        self._duplicate_check = DuplicateClientCheck(client_id)
        self.handlers: list[TopicHandler] = [self._duplicate_check]
        self.access_denials = AccessDenials()
        self.retained_messages: dict[str, Message] = {}
        """The last retained message that was published on each topic."""
        self._error_message: str | None = f"Not yet connected to the broker at {connector.address}."
        self._listening_since = 0.0
        self._handler_disconnects: Counter[TopicHandler] = Counter()
        self._topics: dict[str, bool] = {}
        self._receiver: Receiver = lambda *_: None
        self._subscribed_topics: set[str] = set()
        """The filters that the broker's session may hold."""
        self._pending_topics: set[str] = set()
        """The filters to subscribe to on the present connection."""
        self._reconfigured, self._subscribed = asyncio.Event(), asyncio.Event()
        self._unsent: deque[Message] | None = None
        self._send_requested = asyncio.Event()

    @property
    def is_connected(self) -> bool:
        return self._error_message is None

    @property
    def error_message(self) -> str | None:
        """The error message for growers while readings cannot be received or alerts published."""
        return self._error_message or self.access_denials.format_error()

    @property
    def warnings(self) -> list[str]:
        """The lasting conditions that lose readings although the connection works."""
        return self._duplicate_check.warnings + self._get_silence_warnings()

    def _get_silence_warnings(self) -> list[str]:
        """Mosquitto's `acl_file` grants any subscription and drops the messages, so only silence shows."""
        if (
            self.error_message
            or self.received_count
            or not self._topics
            or time.monotonic() - self._listening_since < SILENCE_TIMEOUT_SECONDS
        ):
            return []
        return [
            "The broker has passed on no message from any sensor. If they are sending, check their topics, "
            "and that the broker's access list lets this service read them."
        ]

    def set_subscriptions(
        self, topics: Mapping[str, bool], receiver: Receiver, changed_topics: Iterable[str] = ()
    ) -> None:
        """Replace the `topics`, and the `receiver` of their messages, without reconnecting.

        Each topic maps to whether the broker should queue its messages while the daemon is stopped.
        `changed_topics` are subscribed to again, which makes the broker resend their retained messages.
        """
        if not self._topics:
            self._listening_since = time.monotonic()
        self._pending_topics |= {*changed_topics, *(topics.keys() - self._topics.keys())}
        self._topics, self._receiver = dict(topics), receiver
        self._subscribed.clear()
        self._reconfigured.set()

    def set_handlers(self, handlers: Sequence[TopicHandler]) -> None:
        """Replace the handlers, and start the new ones without reconnecting."""
        self.handlers = [self._duplicate_check, *handlers]
        self._reconfigured.set()

    async def wait_until_subscribed(self) -> None:
        """Wait until the broker has confirmed the subscriptions, if it is connected and answers in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SUBSCRIBE_TIMEOUT_SECONDS if self.is_connected else 0):
                await self._subscribed.wait()

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def publish(self, message: Message) -> None:
        """Enqueue `message` if connected. Each topic's last retained one is resent on every connection."""
        if message.retain and message.payload:
            self.retained_messages[message.topic] = message
        elif message.retain:  # an empty message deletes the retained one
            self.retained_messages.pop(message.topic, None)
        if self._unsent is not None:
            self.dropped_count += len(self._unsent) == MAX_UNSENT_MESSAGES
            self._unsent.append(message)
            self._send_requested.set()
        for handler in self.handlers:
            handler.on_publish(message)

    async def run(self, stopping: asyncio.Event) -> None:
        """Connect and reconnect, with exponential backoff, until `stopping` is set."""
        attempt_count = 1
        while not stopping.is_set():
            started_at = time.monotonic()
            try:
                await self._connect(stopping)
            except (aiomqtt.MqttError, ValueError) as error:  # ValueError: an invalid host name
                self._error_message = self.connector.format_error(error)
                log.error("%s", self._error_message)
                was_stable = time.monotonic() - started_at > MAX_RECONNECT_SECONDS
                attempt_count = 1 if was_stable else attempt_count + 1
                delay = get_backoff_seconds(attempt_count, INITIAL_RECONNECT_SECONDS, MAX_RECONNECT_SECONDS)
                await _run_until_first_completed(
                    stopping.wait(), asyncio.sleep(delay * random.uniform(0.5, 1))
                )

    async def _connect(self, stopping: asyncio.Event) -> None:
        offline = Message(self.status_topic, "offline", qos=1, retain=True)
        keep_session = any(self._topics.values())
        client = self.connector.create_client(
            self.client_id, self._dispatch_message, aiomqtt.Will(*offline), keep_session=keep_session
        )
        LoadShedder(client, self._is_queued_topic, self._record_shed_messages)
        async with client:
            try:
                # A backlog arrives before the SUBACK, and its forecasts must not be lost.
                self._unsent = deque(self.retained_messages.values(), MAX_UNSENT_MESSAGES)
                self._pending_topics = set(self._topics)
                await self._update_subscriptions(client)
                self._error_message, self._listening_since = None, time.monotonic()
                self.connection_count += 1
                self.publish(offline._replace(payload="online"))
                log.info("Connected to the broker at %s as %s.", self.connector.address, self.client_id)
                await _run_until_first_completed(
                    wait_for_disconnect(client),
                    self._send_messages(client),
                    self._follow_configuration(client),
                    stopping.wait(),
                )
                await self._request_backlog(client)
            finally:
                # The will is not sent after a clean disconnect, which also follows an exception.
                self.retained_messages.pop(self.status_topic, None)
                self._unsent = None
                with suppress(aiomqtt.MqttError):
                    await client.publish(*offline, timeout=2)
        if any(self._topics.values()) and not keep_session:  # only a new connection can make a session last
            async with self.connector.create_client(self.client_id, keep_session=True) as client:
                await self._request_backlog(client)

    async def _request_backlog(self, client: aiomqtt.Client) -> None:
        """Only at shutdown: QoS 1 makes the broker queue messages, but also drop part of a long burst."""
        if subscriptions := [(topic, 1) for topic, is_queued in self._topics.items() if is_queued]:
            await client.subscribe(subscriptions)

    async def _send_messages(self, client: aiomqtt.Client) -> None:
        while await self._send_requested.wait():
            while self._unsent:
                await client.publish(*self._unsent.popleft())
            self._send_requested.clear()

    async def _follow_configuration(self, client: aiomqtt.Client) -> None:
        """Run the handlers, and after each change update the subscriptions and start the handlers again."""
        while True:
            await _run_until_first_completed(
                self._reconfigured.wait(), self._retry_subscriptions(client), self._run_handlers(client)
            )
            self._handler_disconnects.clear()
            await self._update_subscriptions(client)

    async def _update_subscriptions(self, client: aiomqtt.Client) -> None:
        """Subscribe before unsubscribing, so that no message is lost between two filters that match it."""
        self._reconfigured.clear()
        denied_topics = self.access_denials.unreadable_topics
        topics = [topic for topic in self._topics if topic in self._pending_topics or topic in denied_topics]
        self._pending_topics = set()
        self._subscribed_topics.update(topics)
        self.access_denials.update(unreadable_topics=await subscribe_topics(client, topics))
        if removed_topics := self._subscribed_topics - self._topics.keys():
            await client.unsubscribe(list(removed_topics))
            self._subscribed_topics -= removed_topics
        if not self._pending_topics:
            self._subscribed.set()

    async def _retry_subscriptions(self, client: aiomqtt.Client) -> None:
        """Resubscribe to denied topics, so that a corrected access list takes effect without a restart."""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            self.access_denials.update(
                unreadable_topics=await subscribe_topics(client, self.access_denials.unreadable_topics)
            )

    async def _run_handlers(self, client: aiomqtt.Client) -> None:
        """Some brokers disconnect on a denied topic. A sequential start identifies the handler."""
        started_handlers = []
        for handler in self.handlers:
            if self._handler_disconnects[handler] >= MAX_HANDLER_DISCONNECTS:
                log.warning(
                    "The broker hangs up on its topics, so %s is off until a restart. "
                    "Check the broker's access list.",
                    handler.description,
                )
                continue
            self._handler_disconnects[handler] += 1
            await handler.begin(client)
            self._handler_disconnects[handler] = 0
            started_handlers.append(handler)
        await _run_until_first_completed(
            asyncio.Event().wait(), *(handler.run(client) for handler in started_handlers)
        )

    def _is_queued_topic(self, topic: str) -> bool:
        return any(
            is_queued and aiomqtt.Topic(topic).matches(name) for name, is_queued in self._topics.items()
        )

    def _record_shed_messages(self, topic: str, count: int) -> None:
        self.shed_count += count
        log.warning("Messages on %r come faster than they can be read, so older ones are skipped.", topic)

    def _dispatch_message(self, topic: str, payload: bytes, retained: bool) -> None:
        try:
            handled_flags = [handler.on_message(topic, payload, retained) for handler in self.handlers]
            if not any(handled_flags) and not topic.startswith(OWN_PREFIX):
                self.received_count += 1
                self._receiver(topic, payload, retained)
        except Exception:
            log.exception("A message could not be handled.")


async def _run_until_first_completed(*coroutines: Coroutine[None, None, object]) -> None:
    """Run `coroutines` until one completes, cancel the others, and raise its exception if it has one."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        completed_tasks, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for error in [task.exception() for task in completed_tasks]:
        if error:
            raise error
