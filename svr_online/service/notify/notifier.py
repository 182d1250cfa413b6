"""Runs the notification policy in the daemon, and stores and delivers its messages."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import partial

from svr_online.alerts.alert import Alert, AlertEvent, Change
from svr_online.config import Config
from svr_online.config.notify_settings import NotifySettings
from svr_online.errors import UserError
from svr_online.notifications.messages import Audience, Message
from svr_online.notifications.policy import LinkFailure, NotificationPolicy
from svr_online.notifications.suppression import Silence
from svr_online.service.notification_status import NotificationStatus
from svr_online.service.notify.delivery import Delivery, DeliveryContext, create_deliveries
from svr_online.service.notify.evening import build_summary, is_summary_due
from svr_online.service.notify.heartbeat import Heartbeat
from svr_online.service.notify.replies import ReplyListener
from svr_online.service.notify.stored_state import dump_records, load_state
from svr_online.service.readings import ClockReading
from svr_online.service.state.store import AlertRecord, Store
from svr_online.service.state.stored_history import build_alert_record
from svr_online.service.zone_status import Update, ZoneStatus

BATCH_SECONDS = 1.5  # every zone has processed the same step by then
TICK_SECONDS = 60  # the resolution of `notify.evening`
SAVE_RETRY_SECONDS = 5
CONNECTED_SAVE_SECONDS = 30 * 60  # each save is a write to the disk
MIN_ABSENCE_SECONDS = 45 * 60
CATCH_UP_SECONDS = 60

log = logging.getLogger(__name__)


class Notifier:
    """The policy with its storage, its deliveries and its reply topics.

    Any thread may read `warnings` and `pending_count`. The rest belongs to the event loop.
    """

    def __init__(
        self,
        config: Config,
        timezone: tzinfo,
        store: Store,
        statuses: Mapping[str, ZoneStatus],
        read_clocks: Callable[[], ClockReading],
        get_link_error: Callable[[], str | None],
    ) -> None:
        """`statuses` is kept current by the scheduler. `get_link_error` says why no readings can arrive."""
        self._store = store
        self._statuses, self._read_clocks, self._get_link_error = statuses, read_clocks, get_link_error
        self._deliveries: list[Delivery] = []
        self._listeners: dict[Delivery, ReplyListener] = {}
        self._heartbeat: Heartbeat | None = None
        self._state = state = load_state(store, statuses)
        self._context = DeliveryContext(
            state.outbox,
            state.allowance,
            timezone,
            config.notify.link,
            lambda: read_clocks().wall,
            self.save_state,
            self._redirect_to_backups,
        )
        self.policy = NotificationPolicy(config.zones, timezone, state.policy)
        self._start_time = datetime.fromtimestamp(read_clocks().wall, timezone)
        self._link_failed_at: float | None = None
        self._catch_up_until = 0.0
        self._has_backlog = False
        self._unsaved_acknowledgements: list[tuple[str, AlertRecord]] = []
        self._writer = ThreadPoolExecutor(1, "notify")  # with one thread, saves keep their order
        self._changed = asyncio.Event()
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._task_group: asyncio.TaskGroup | None = None
        self.on_batch_start: Callable[[], None] = lambda: None
        """A callback that has the idle zones report, so that those with the same news share a message."""
        self._is_ready: Callable[[], bool] = lambda: False
        self.configure(config.notify, timezone, create_deliveries(config.notify))

    def configure(self, settings: NotifySettings, timezone: tzinfo, deliveries: Iterable[Delivery]) -> None:
        """Apply `settings` with their `deliveries`. A send to a URL that remains is not interrupted."""
        self._evening, self._context.timezone, self._context.link = settings.evening, timezone, settings.link
        previous_deliveries = {delivery.receiver: delivery for delivery in self._deliveries}
        self._deliveries = []
        for new_delivery in deliveries:
            delivery = previous_deliveries.get(new_delivery.receiver, new_delivery)
            delivery.name, delivery.audience = new_delivery.name, new_delivery.audience
            self._deliveries.append(delivery)
        self._listeners = {
            item: self._listeners.get(item) or ReplyListener(item) for item in self._deliveries
        }
        if not self._heartbeat or self._heartbeat.url != settings.heartbeat:
            self._heartbeat = Heartbeat(settings.heartbeat) if settings.heartbeat else None
        outbox = self._state.outbox
        if self._deliveries and not outbox.receivers:  # nobody has been told of the standing alerts
            for zone in self._state.policy.zones.values():
                zone.incidents.clear()
                zone.budgets.clear()
        outbox.set_receivers({delivery.receiver: delivery.audience for delivery in self._deliveries})
        if self._task_group:
            self._update_tasks(self._task_group)
            self._changed.set()
            for delivery in self._deliveries:
                delivery.wakeup.set()

    @property
    def warnings(self) -> list[str]:
        parts = (*self._deliveries, *self._listeners.values(), self._heartbeat)
        return [part.error_message for part in parts if part and part.error_message]

    @property
    def pending_count(self) -> int:
        """The number of messages that have yet to reach all of their receivers."""
        return len(self._state.outbox.pending) + len(self._state.policy.unbatched)

    def get_silence_end(self, zone: str) -> int | None:
        silence = self._state.policy.zones[zone].silence
        return silence.until if silence and silence.is_active(self._read_clocks().wall) else None

    def set_silence(self, zone: str, seconds: int) -> None:
        """Replace the silence of `zone` with one of `seconds`. 0 ends it."""
        now = int(self._read_clocks().wall)
        self.policy.zones[zone].set_silence(Silence(now, now + seconds))

    def acknowledge_token(self, token: str) -> list[str]:
        """Acknowledge what `token` was issued for, and return the names of those zones."""
        if zones := self.policy.acknowledge_token(token):
            log.info("Acknowledged from a message: %s.", ", ".join(map(repr, zones)))
            self._changed.set()
        return zones

    def process_update(self, update: Update) -> Update:
        """Pass `update.reports` to the policy, and return `update` with the policy's state."""
        name, now = update.status.name, self._read_clocks()
        # The policy changes its settings between the same two reports as the zone.
        if self.policy.zones[name].settings is not update.status.settings:
            self.policy.configure_zone(name, update.status.settings, update.status.timezone)
            self._changed.set()
        self.policy.process_reports(name, update.reports, now.wall, self._check_link(now))
        self._has_backlog |= now.monotonic < self._catch_up_until
        zone = self.policy.zones[name]
        has_waking_incident = any(incident.is_waking for incident in zone.state.incidents.values())
        if self._state.policy.unbatched or update.alert_events or (update.events and has_waking_incident):
            self._changed.set()

        def annotate_alerts(alerts: tuple[Alert, ...]) -> tuple[Alert, ...]:
            return tuple(alert._replace(acknowledged=zone.get_acknowledged_time(alert)) for alert in alerts)

        alerts = annotate_alerts(update.status.alerts)
        self._record_acknowledgements(name, alerts)
        notifications = NotificationStatus.from_policy(zone, self._state.outbox, self._state.policy.unbatched)
        return update._replace(
            status=replace(
                update.status,
                alerts=alerts,
                silenced_until=self.get_silence_end(name),
                notifications=notifications,
            ),
            events=[
                event._replace(active=annotate_alerts(event.active))
                if isinstance(event, AlertEvent)
                else event
                for event in update.events
            ],
        )

    def _record_acknowledgements(self, zone: str, alerts: Iterable[Alert]) -> None:
        """Queue the new acknowledgements for the history, because the policy drops each with its alert."""
        previous_alerts = self._statuses[zone].alerts if zone in self._statuses else ()
        previous_times = {alert.key: alert.acknowledged for alert in previous_alerts}
        for alert in alerts:
            if alert.acknowledged and alert.acknowledged != previous_times.get(alert.key):
                event = AlertEvent(alert.acknowledged, Change.ACKNOWLEDGED, alert, alert.level, math.nan, ())
                self._unsaved_acknowledgements.append((zone, build_alert_record(event)))
                self._changed.set()

    @asynccontextmanager
    async def run(self, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
        """Deliver messages within this block. The heartbeat is sent only while `is_ready()` holds."""
        self._is_ready = is_ready
        with self._writer:
            async with asyncio.TaskGroup() as self._task_group:
                dispatcher = self._task_group.create_task(self._dispatch_messages())
                self._update_tasks(self._task_group)
                yield
                for task in (dispatcher, *self._tasks.values()):
                    task.cancel()
            await self.save_state()

    def _update_tasks(self, group: asyncio.TaskGroup) -> None:
        """Run one task for each delivery, listener and heartbeat, and cancel those of the removed ones."""
        runners: dict[object, Callable[[], Coroutine[None, None, None]]] = {
            **{item: partial(item.run, self._context) for item in self._deliveries},
            **{item: partial(item.run, self.acknowledge_token) for item in self._listeners.values()},
            **({self._heartbeat: partial(self._heartbeat.run, self._is_healthy)} if self._heartbeat else {}),
        }
        for removed in self._tasks.keys() - runners.keys():
            self._tasks[removed].cancel()
        self._tasks = {
            part: self._tasks.get(part) or group.create_task(run()) for part, run in runners.items()
        }

    def _is_healthy(self) -> bool:
        return self._is_ready() and all(
            item.checked.is_set() and not item.error_message for item in self._deliveries
        )

    async def save_state(self) -> str | None:
        """Store the state, and return the error message if that fails. It is then retried."""
        write = partial(asyncio.get_running_loop().run_in_executor, self._writer)
        acknowledgements, self._unsaved_acknowledgements = self._unsaved_acknowledgements, []
        try:
            await write(self._store.save_records, dump_records(self._state))
            if acknowledgements:
                await write(self._store.save_alerts, acknowledgements)
        except UserError as error:
            self._unsaved_acknowledgements += acknowledgements
            return str(error)
        return None

    async def commit_command(self) -> str | None:
        """Store a command's effect and send its messages. Return the error message if it is not stored."""
        self._changed.set()
        return await self.save_state()

    async def _dispatch_messages(self) -> None:
        is_unsaved = bool(self._state.policy.unbatched)
        while True:
            with suppress(TimeoutError):
                tick_seconds = TICK_SECONDS - self._read_clocks().wall % TICK_SECONDS
                async with asyncio.timeout(
                    min(tick_seconds, SAVE_RETRY_SECONDS) if is_unsaved else tick_seconds
                ):
                    await self._changed.wait()
            if self._state.policy.unbatched and len(self._statuses) > 1:
                self.on_batch_start()
                await asyncio.sleep(BATCH_SECONDS)
            messages = [*self.policy.drain_messages(), *self._build_due_summary()]
            is_unsaved |= self._changed.is_set() or bool(messages)
            self._changed.clear()
            self._enqueue_messages(messages)
            if is_unsaved:
                is_unsaved = bool(await self.save_state())

    def _enqueue_messages(self, messages: list[Message]) -> None:
        now = self._read_clocks()
        # After an absence, zones work through the broker's backlog, and what they report is already stale.
        is_catching_up, self._has_backlog = self._has_backlog, False
        for message in messages:
            self._state.outbox.add_message(
                message, min(message.time, now.wall) if is_catching_up else now.wall
            )
        if messages:
            self._state.outbox.retain_receipts(
                {
                    (name, key)
                    for name, zone in self._state.policy.zones.items()
                    for key, incident in zone.incidents.items()
                    if incident.notified.condition
                }
            )
            self._redirect_to_backups()
            for delivery in self._deliveries:
                delivery.wakeup.set()

    def _redirect_to_backups(self) -> None:
        is_unreachable = all(
            item.is_failing for item in self._deliveries if item.audience is Audience.PRIMARY
        )
        if is_unreachable and (subjects := self._state.outbox.redirect_undelivered()):
            self.policy.escalate_subjects(subjects)
            for delivery in self._deliveries:
                if delivery.audience is Audience.BACKUP:
                    delivery.wakeup.set()

    def _build_due_summary(self) -> list[Message]:
        evening, now = self._evening, datetime.fromtimestamp(self._read_clocks().wall, self._context.timezone)
        if not evening or not is_summary_due(evening, now, self._start_time, self._state.last_summary_date):
            return []
        self._state.last_summary_date = now.date()
        error_messages = [*filter(None, [self._get_link_error()]), *self.warnings, *self._store.warnings]
        return [build_summary(list(self._statuses.values()), error_messages, int(now.timestamp()))]

    def _check_link(self, now: ClockReading) -> LinkFailure | None:
        """Return the link's present failure, and otherwise record that the daemon is connected."""
        if error_message := self._get_link_error():
            self._link_failed_at = now.monotonic if self._link_failed_at is None else self._link_failed_at
            return LinkFailure(error_message, now.monotonic - self._link_failed_at)
        self._link_failed_at, last_time = None, self._state.last_connected_time
        if last_time is None or abs(now.wall - last_time) >= CONNECTED_SAVE_SECONDS:
            if last_time is not None and now.wall - last_time >= MIN_ABSENCE_SECONDS:
                self._catch_up_until = now.monotonic + CATCH_UP_SECONDS
            self._state.last_connected_time = now.wall
            self._changed.set()
        return None
