"""Schedules the zones' batches, for the daemon, the demo and log playback."""

import asyncio
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from svr_online.service.readings import ClockReading, Item, Reconfiguration, read_clocks
from svr_online.service.runner import ZoneRunner
from svr_online.service.zone_status import Output, Update, ZoneStatus

MAX_TOTAL_QUEUE_LENGTH = 400_000  # divided equally among the zones
MIN_QUEUE_LENGTH = 10_000
MAX_BATCH_SIZE = 2000
MAX_BATCHES_PER_SECOND = 200
MAX_IDLE_SECONDS = 15  # the resolution of the signals' ages, and of the notification policy's timers
MAX_WORKERS = 3  # enough that a slow zone blocks no other, and few enough not to starve the network threads
STALL_TIMEOUT_SECONDS = 300
SOURCE_SHUTDOWN_TIMEOUT_SECONDS = 3

log = logging.getLogger(__name__)

type Source = Callable[[Scheduler], Coroutine[None, None, None]]
"""Enqueues items until `stopping` is set. If it returns earlier, the scheduler stops."""


@dataclass
class _ZoneQueue:
    runner: ZoneRunner
    status: ZoneStatus
    queue: deque[Item] = field(default_factory=deque)
    wakeup_event: asyncio.Event = field(default_factory=asyncio.Event)
    rejection_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    error_messages: dict[str, str] = field(default_factory=dict)
    last_batch_time: float = field(default_factory=time.monotonic)
    is_draining: bool = False
    """Whether the zone stops when its queue is empty."""
    reconfigured: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None

    def pop_batch(self) -> list[Item]:
        """Remove and return the next batch. Only its first item may be a `Reconfiguration`."""
        items: list[Item] = []
        while self.queue and len(items) < MAX_BATCH_SIZE:
            if items and isinstance(self.queue[0], Reconfiguration):
                break
            items.append(self.queue.popleft())
        return items

    def start_draining(self) -> None:
        self.is_draining = True
        self.wakeup_event.set()


class Scheduler:
    """Queues each zone's items, processes them on worker threads, and dispatches updates to the outputs."""

    def __init__(
        self, runners: Iterable[ZoneRunner], clocks: Callable[[], ClockReading] = read_clocks
    ) -> None:
        self.read_clocks = clocks
        self.outputs: list[Output] = []
        self.preprocess_update: Callable[[Update], Update] = lambda update: update
        """Transforms each update before it is dispatched to the outputs."""
        self.max_idle_seconds = MAX_IDLE_SECONDS
        self.stopping = asyncio.Event()
        self._zone_queues = {runner.name: _ZoneQueue(runner, runner.get_status()) for runner in runners}
        self.statuses: dict[str, ZoneStatus] = {
            name: zone_queue.status for name, zone_queue in self._zone_queues.items()
        }
        """Each zone's latest status. Any thread may read it, but must copy it before iterating."""
        self._pool = ThreadPoolExecutor(MAX_WORKERS, "zone")

    def add_zone(self, runner: ZoneRunner) -> None:
        """Start running another zone. Call this only while `run` is running, and before `stopping` is set."""
        self._zone_queues[runner.name] = zone_queue = _ZoneQueue(runner, runner.get_status())
        self.statuses[runner.name] = zone_queue.status
        self._start_zone(zone_queue)

    def reconfigure_zone(self, zone: str, change: Reconfiguration) -> asyncio.Event:
        """Enqueue `change`, and return an event that is set when `zone` has applied it."""
        zone_queue = self._zone_queues[zone]
        zone_queue.queue.append(change)
        zone_queue.wakeup_event.set()
        zone_queue.error_messages.clear()
        zone_queue.reconfigured.clear()
        return zone_queue.reconfigured

    async def remove_zone(self, zone: str) -> None:
        """Process the items that are queued for `zone`, and then remove it."""
        zone_queue = self._zone_queues[zone]
        zone_queue.start_draining()
        if zone_queue.task:
            await asyncio.wait([zone_queue.task])
        del self._zone_queues[zone], self.statuses[zone]

    def enqueue_item(self, zone: str, item: Item) -> bool:
        """Enqueue `item` for `zone`. Return False if the queue is full."""
        zone_queue = self._zone_queues[zone]
        if len(zone_queue.queue) >= max(MAX_TOTAL_QUEUE_LENGTH // len(self._zone_queues), MIN_QUEUE_LENGTH):
            return False
        zone_queue.queue.append(item)
        zone_queue.wakeup_event.set()
        return True

    def record_rejection(self, zone: str, signal: str, reason: str, error_message: str) -> None:
        """Count a message for `signal` that was rejected before it reached `zone`."""
        self._zone_queues[zone].error_messages[signal] = error_message
        self._zone_queues[zone].rejection_counts[signal, reason] += 1
        self._zone_queues[zone].wakeup_event.set()

    def redispatch_statuses(self) -> None:
        """Pass each zone's status to the outputs again, so that a command's effect shows at once."""
        for zone_queue in self._zone_queues.values():
            self._dispatch_update(zone_queue, Update(zone_queue.status))

    def wake_zones(self) -> None:
        """Have each idle zone process a batch now."""
        for zone_queue in self._zone_queues.values():
            zone_queue.wakeup_event.set()

    def get_queue_length(self, zone: str) -> int:
        return len(self._zone_queues[zone].queue)

    def get_stalled_zones(self) -> list[str]:
        now = time.monotonic()
        return [
            name
            for name, zone_queue in self._zone_queues.copy().items()
            if now - zone_queue.last_batch_time > STALL_TIMEOUT_SECONDS
        ]

    async def run(self, source: Source) -> None:
        """Run `source` and the zones until `stopping` is set, then drain the queues and save checkpoints."""
        with self._pool:
            for zone_queue in self._zone_queues.values():
                self._start_zone(zone_queue)
            source_task = asyncio.create_task(source(self))
            source_task.add_done_callback(lambda _: self.stopping.set())
            await self.stopping.wait()
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(source_task, SOURCE_SHUTDOWN_TIMEOUT_SECONDS)
            finally:
                for zone_queue in self._zone_queues.values():
                    zone_queue.start_draining()
                await asyncio.gather(*(item.task for item in self._zone_queues.values() if item.task))

    def _start_zone(self, zone_queue: _ZoneQueue) -> None:
        zone_queue.task = asyncio.create_task(self._run_zone(zone_queue))
        zone_queue.task.add_done_callback(lambda _: None if zone_queue.is_draining else self.stopping.set())

    async def _run_zone(self, zone_queue: _ZoneQueue) -> None:
        loop, runner = asyncio.get_running_loop(), zone_queue.runner
        while True:
            zone_queue.wakeup_event.clear()
            items = zone_queue.pop_batch()
            # The clock must not advance past the readings that are still queued.
            now = items[-1].arrived if items and zone_queue.queue else self.read_clocks()
            is_final = zone_queue.is_draining and not zone_queue.queue
            batch_future = loop.run_in_executor(
                self._pool, partial(runner.process_batch, items, now, final=is_final)
            )
            while not (await asyncio.wait([batch_future], timeout=1))[0]:
                # Readings that are dropped during a slow batch must still be counted.
                self._dispatch_update(zone_queue, Update(zone_queue.status))
            zone_queue.status, zone_queue.last_batch_time = batch_future.result().status, time.monotonic()
            self._dispatch_update(zone_queue, batch_future.result())
            if items and isinstance(items[0], Reconfiguration):
                zone_queue.reconfigured.set()
            if is_final:
                return
            if (
                not runner.is_recovering
                and len(zone_queue.queue) < MAX_BATCH_SIZE
                and not zone_queue.is_draining
            ):
                await self._wait_for_work(zone_queue, now)

    async def _wait_for_work(self, zone_queue: _ZoneQueue, batch_time: ClockReading) -> None:
        """Wait for an item or for the start of the next second in which the zone may have work."""
        batch_second = math.floor(batch_time.wall)
        seconds_to_tick = self.max_idle_seconds - batch_second % self.max_idle_seconds  # shared by all zones
        idle_seconds = max(min(zone_queue.runner.get_idle_seconds(), seconds_to_tick), 1)
        timeout_seconds = batch_second + idle_seconds + 0.001 - self.read_clocks().wall
        deadline = asyncio.get_running_loop().time() + min(timeout_seconds, idle_seconds + 0.001)
        await asyncio.sleep(min(len(self._zone_queues) / MAX_BATCHES_PER_SECOND, 1))
        if not zone_queue.queue:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await zone_queue.wakeup_event.wait()

    def _dispatch_update(self, zone_queue: _ZoneQueue, update: Update) -> None:
        rejections = zone_queue.rejection_counts + Counter(update.status.rejections)
        update = update._replace(
            status=replace(
                update.status, rejections=rejections, payload_errors=dict(zone_queue.error_messages)
            )
        )
        try:
            update = self.preprocess_update(update)
        except Exception:
            log.exception("The notification policy failed.")
        self.statuses[update.status.name] = update.status
        for output in self.outputs:
            try:
                output(update)
            except Exception:
                log.exception("An output failed.")
