"""Playback of a source with its own timestamps, such as the simulator or a log, at a chosen speed."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from svr_online.config.site import Http
from svr_online.config.zone_settings import ZoneSettings
from svr_online.service.clocks.clock import Clock
from svr_online.service.readings import Reading, Schedule, Tick
from svr_online.service.runner import ZoneRunner
from svr_online.service.scheduler import MAX_BATCH_SIZE, Scheduler
from svr_online.service.service import Service
from svr_online.service.state.store import Store
from svr_online.service.web.page import PLAYBACK_PATH
from svr_online.service.web.server import Response, build_json_response

MAX_PAUSE_STEPS = 12  # caps the delay at a long gap in a log
RETENTION_SECONDS = 30 * 86400

type Row = tuple[int, Iterable[tuple[str, float]]]
"""A timestamp and its (signal, value) pairs."""

log = logging.getLogger(__name__)


class Caption(NamedTuple):
    """The live page's caption for a point in the playback, and the factor that divides the speed there."""

    text: str
    slowdown: float = 1


_REPLAYING = Caption("This is a replay of a log, not the house as it is now.")
_ENDED = Caption("The replay has finished. This is how the log ended.")


@dataclass
class Playback:
    """One zone, and the rows to play through it."""

    name: str
    settings: ZoneSettings
    timezone: tzinfo
    rows: Iterable[Row]
    """In ascending timestamp order."""
    speed: float
    skip_to: int = 0
    """Rows before this timestamp are played without delay."""
    plans: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict)
    get_caption: Callable[[int], Caption] = lambda timestamp: _REPLAYING
    _has_ended: bool = field(default=False, init=False)

    @contextmanager
    def open_service(self, http: Http) -> Iterator[Service]:
        """Yield the service, which keeps serving after the last row.

        Its state file, from which the page reads the history, is in a temporary directory.
        """
        with (
            TemporaryDirectory(prefix="svr-online-") as directory,
            closing(Store(Path(directory, "state.db"))) as store,
        ):
            runner = ZoneRunner(self.name, self.settings, self.timezone, store, RETENTION_SECONDS, Clock)
            service = Service(Scheduler([runner]), self._play_rows, http, store)
            service.routes[PLAYBACK_PATH] = lambda query: self._build_caption_response(service.scheduler)
            yield service

    def _build_caption_response(self, scheduler: Scheduler) -> Response:
        has_ended = self._has_ended and not scheduler.get_queue_length(self.name)
        scene = _ENDED if has_ended else self.get_caption(scheduler.statuses[self.name].time or 0)
        return build_json_response({"text": scene.text, "ended": has_ended})

    async def _play_rows(self, scheduler: Scheduler) -> None:
        for signal, points in self.plans.items():
            scheduler.enqueue_item(self.name, Schedule(signal, list(points), scheduler.read_clocks()))
        previous_timestamp, due_time, step = 0, 0.0, self.settings.step
        for timestamp, values in self.rows:
            if previous_timestamp and timestamp > self.skip_to:
                speed = self.speed / self.get_caption(timestamp).slowdown
                pause_seconds = min(timestamp - previous_timestamp, MAX_PAUSE_STEPS * step) / speed
                due_time = max(due_time, time.monotonic() - 0.1) + pause_seconds
            while (
                not scheduler.stopping.is_set()
                and (delay_seconds := self._compute_delay(scheduler, due_time)) > 0
            ):
                await asyncio.sleep(min(delay_seconds, 0.1))
            if scheduler.stopping.is_set():
                return
            previous_timestamp, now = timestamp, scheduler.read_clocks()
            for signal, value in values:
                scheduler.enqueue_item(self.name, Reading(signal, value, timestamp, now))
            scheduler.enqueue_item(self.name, Tick(timestamp, now))
        scheduler.enqueue_item(
            self.name, Tick(previous_timestamp + -previous_timestamp % step, scheduler.read_clocks())
        )
        self._has_ended = True
        log.info("That was the last reading. Still serving; stop with Ctrl-C.")
        await scheduler.stopping.wait()

    def _compute_delay(self, scheduler: Scheduler, due_time: float) -> float:
        return 0.01 if scheduler.get_queue_length(self.name) > MAX_BATCH_SIZE else due_time - time.monotonic()
