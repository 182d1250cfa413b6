"""Runs one zone with its clock and its persistent state."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from itertools import chain

from svr_online.backoff import get_backoff_seconds
from svr_online.config.zone_settings import ZoneSettings
from svr_online.learner import Learner, Step
from svr_online.notifications.zone_report import ZoneReport, ZoneReporter
from svr_online.service.clocks.arrival import ArrivalClock
from svr_online.service.clocks.clock import Clock
from svr_online.service.clocks.payload import PayloadClock
from svr_online.service.readings import (
    Batch,
    ClockItem,
    ClockReading,
    Item,
    PastPlan,
    Reading,
    Reconfiguration,
)
from svr_online.service.state.backfill import PlanBackfiller
from svr_online.service.state.journal import Journal
from svr_online.service.state.store import Store
from svr_online.service.zone_status import ModelStatus, State, Update, ZoneStatus
from svr_online.zone import Zone

CLOCKS: dict[str, type[Clock]] = {"arrival": ArrivalClock, "payload": PayloadClock}
RECOVERY_SLICE_SECONDS = 0.05  # the maximum latency that relearning adds to a reading
INITIAL_RETRY_SECONDS, MAX_RETRY_SECONDS = 10, 300

log = logging.getLogger(__name__)


class ZoneRunner:
    """Feeds a zone, persists it, and recovers it after a restart or an internal error.

    Every batch passes through the guards and the limits, even during the learner's recovery. The runner is
    synchronous and not thread-safe.
    """

    def __init__(
        self,
        name: str,
        settings: ZoneSettings,
        timezone: tzinfo,
        store: Store | None = None,
        retention: int = 0,
        clock: Callable[[Zone], Clock] | None = None,
    ) -> None:
        """Without a `store` nothing is persisted. `clock` defaults to the class that `settings` names."""
        self.name, self.settings, self.timezone = name, settings, timezone
        self._store, self._retention_seconds = store, retention
        self._create_clock = clock
        self._failure_count = self._consecutive_failure_count = 0
        self._rejection_counts: Counter[tuple[str, str]] = Counter()
        """The readings that were lost to a failure, or rejected under earlier settings."""
        self._monotonic_time, self._lag_seconds = 0.0, 0
        self._signals_with_unit: frozenset[str] = frozenset()
        self._recover_at = -math.inf
        """The monotonic time from which a zone without a learner may start recovery."""
        self._recovery: Iterator[int] | None = None
        self._model_status: ModelStatus | None = None
        self._needs_new_zone, self._needs_pause = False, not settings.enabled
        self._create_zone()

    @property
    def is_recovering(self) -> bool:
        """Whether recovery is in progress, in which case the next batch is due immediately."""
        return self.settings.enabled and not self.zone.learner and self._monotonic_time >= self._recover_at

    def get_idle_seconds(self) -> float:
        """Return for how long after the last batch only a new item can cause an event."""
        grid = self.zone.grid
        if self._needs_new_zone or (self.settings.enabled and not self.zone.learner):
            return 0
        if grid.pending_readings or self.clock.has_pending_readings:
            return 0
        return grid.step_end - self.clock.time if grid.step_end and self.clock.time else math.inf

    def process_batch(self, items: Sequence[Item], now: ClockReading, *, final: bool = False) -> Update:
        """Process `items`, advance the clock to `now`, and return the update after persisting it.

        This never raises. `final` marks the last batch before shutdown, and forces a checkpoint.
        """
        self._monotonic_time = now.monotonic
        try:
            if items and isinstance(items[0], Reconfiguration):
                self._reconfigure(items[0])
            if self._needs_new_zone:
                self._create_zone()
            if not self.settings.enabled:
                return self._pause(now)
            for item in items:
                if isinstance(item, PastPlan):
                    self._start_backfill(item)
            if self.is_recovering:
                self._run_recovery_slice()
            return self._process_clock_items(
                [item for item in items if not isinstance(item, PastPlan | Reconfiguration)], now, final
            )
        except Exception:
            self._record_failure()
            self._needs_new_zone = True
            self._rejection_counts.update(
                (reading.signal, "zone_failed") for reading in _extract_readings(items)
            )
            report = ZoneReport(int(now.wall), self.zone.alerts, has_model=False, is_running=False)
            return Update(self.get_status(), reports=[report])

    def get_status(self) -> ZoneStatus:
        now = self.clock.time and self.clock.time + self._lag_seconds
        is_current = now and not self.zone.has_jumped and self._lag_seconds <= self.settings.step
        forecast = self._model_status.forecast if self._model_status and is_current else None
        if not self.settings.enabled:
            state = State.PAUSED
        elif not self._model_status:
            state = State.RECOVERING if self.is_recovering else State.FAILED
        elif not forecast:
            state = State.WAITING
        else:
            state = State.FORECASTING if all(forecast.ready) else State.WARMING_UP
        return ZoneStatus(
            name=self.name,
            settings=self.zone.settings,
            timezone=self.zone.timezone,
            state=state,
            time=now,
            forecast=forecast,
            alerts=self.zone.alerts,
            signals=self.zone.get_signal_statuses(now),
            model=self._model_status,
            rejections=self.zone.rejections + self.clock.rejections + self._rejection_counts,
            clock_jump_count=self.clock.jump_count,
            failure_count=self._failure_count,
            signals_with_unit=self._signals_with_unit,
        )

    @property
    def _is_stored_state_suspect(self) -> bool:
        """Whether to ignore the stored state, which may be the cause of consecutive failures."""
        return self._consecutive_failure_count > 1

    def _create_zone(self, predecessor: Journal | None = None) -> None:
        self.zone = Zone(self.settings, self.timezone, with_learner=False)
        self.zone.on_failure = self._record_failure
        self.clock = (self._create_clock or CLOCKS[self.settings.clock])(self.zone)
        self.journal = (
            Journal(self._store, self.name, self.clock, self._retention_seconds) if self._store else None
        )
        if self.journal:
            self.journal.restore_zone(from_scratch=self._is_stored_state_suspect, predecessor=predecessor)
        self._reporter = ZoneReporter(self.zone)
        self._needs_new_zone = False

    def _reconfigure(self, change: Reconfiguration) -> None:
        """Replace the zone with one that has the new settings. Its learner recovers as after a restart."""
        self.settings, self.timezone, self._retention_seconds, _ = change
        self._needs_pause = not self.settings.enabled
        self._recovery = self._model_status = None
        self._signals_with_unit = frozenset()
        self._recover_at, self._consecutive_failure_count = -math.inf, 0
        if self._needs_new_zone or not self.journal:
            self._needs_new_zone = True
            return
        zone, clock = self.zone, self.clock
        self.journal.record_events([], checkpoint=True)
        zone.learner = None  # frees its memory for the next one
        self._rejection_counts += zone.rejections
        self._create_zone(self.journal)
        if self.settings.enabled and type(clock) is type(self.clock):
            # A snapshot lacks the readings that the clock is holding back.
            clock.set_zone(self.zone)
            self.clock = self.journal.clock = clock
        else:
            self._rejection_counts += clock.rejections

    def _pause(self, now: ClockReading) -> Update:
        """End the zone's alerts and discard its grid, unless that is done. Its history and model stay."""
        events = []
        if self._needs_pause:
            events = self.zone.active.update(int(now.wall), (), math.nan)
            if self.journal:
                self.journal.record_events(events)
            self._create_zone(self.journal)
            self._needs_pause = False
        return Update(self.get_status(), events)

    def _start_backfill(self, past_plan: PastPlan) -> None:
        """Start a backfill of `past_plan`. Dropping the learner prevents checkpoints until it is complete."""
        if (
            self._store
            and (
                backfiller := PlanBackfiller(self._store, self.name, self.settings, past_plan)
            ).has_pending_samples()
        ):
            log.info(
                "Zone %r: relearning its history with the past values of %r.", self.name, past_plan.signal
            )
            self.zone.learner = self._model_status = None
            self._recovery = chain(backfiller.backfill_samples(), self._restore_learner(from_scratch=True))
            self._recover_at = -math.inf

    def _restore_learner(self, *, from_scratch: bool) -> Iterator[int]:
        if self.journal:
            yield from self.journal.restore_learner(from_scratch=from_scratch)
        else:
            self.zone.learner = Learner(self.settings, self.timezone)

    def _run_recovery_slice(self) -> None:
        """Relearn for one time slice. The zone gets its learner when no samples remain."""
        self._recovery = self._recovery or self._restore_learner(from_scratch=self._is_stored_state_suspect)
        deadline = time.monotonic() + RECOVERY_SLICE_SECONDS
        try:
            if not any(time.monotonic() > deadline for _ in self._recovery) and self.zone.learner:
                self._recovery, self._model_status = None, ModelStatus.from_learner(self.zone.learner)
        except Exception:
            self._record_failure()

    def _process_clock_items(self, items: Sequence[ClockItem], now: ClockReading, final: bool) -> Update:
        previous_jump_count, start_cpu_seconds = self.clock.jump_count, time.thread_time()
        events = self.clock.process_items(items, now, final=final)
        cpu_seconds = time.thread_time() - start_cpu_seconds
        if self.clock.jump_count > previous_jump_count:
            log.warning("Zone %r: the clock was set. Nothing is learned across that.", self.name)
        if self.zone.learner and events:  # an alert between steps may have revised the forecast
            self._model_status = ModelStatus.from_learner(self.zone.learner)
            if any(isinstance(event, Step) for event in events):
                self._consecutive_failure_count = 0
        if self.journal and (events or final):
            self.journal.record_events(events, checkpoint=final)
        self._lag_seconds = self.clock.get_lag_seconds(now)
        self._signals_with_unit |= {item.signal for item in _extract_readings(items) if item.has_unit}
        status = self.get_status()
        last_report = self._reporter.build_report(self.clock.time or int(now.wall), status.temperature)
        reports = [
            report._replace(failure_count=self._consecutive_failure_count)
            for report in (*self._reporter.drain_reports(), last_report)
        ]
        return Update(status, events, cpu_seconds, reports)

    def _record_failure(self) -> None:
        log.exception("Zone %r failed. It will start again from its stored state.", self.name)
        self._failure_count += 1
        self._consecutive_failure_count += 1
        self.zone.learner = self._model_status = self._recovery = None
        self._recover_at = self._monotonic_time + get_backoff_seconds(
            self._consecutive_failure_count, INITIAL_RETRY_SECONDS, MAX_RETRY_SECONDS
        )


def _extract_readings(items: Sequence[Item]) -> Iterator[Reading]:
    for item in items:
        if isinstance(item, Batch):
            yield from item.readings
        elif isinstance(item, Reading):
            yield item
