"""One zone's persistent state: the learner's checkpoint, the later samples and the latest snapshot."""

import json
import logging
from collections import deque
from collections.abc import Iterable, Iterator

from svr_online.codec import decode_snapshot, encode_snapshot, is_compatible
from svr_online.errors import UserError
from svr_online.learner import Learner, Step
from svr_online.service.clocks.clock import Clock
from svr_online.service.memory import trim_heap
from svr_online.service.state import schema
from svr_online.service.state.migration import migrate_snapshot
from svr_online.service.state.sample_conversion import adapt_samples
from svr_online.service.state.samples import SampleLayout, StoredSample
from svr_online.service.state.snapshots import fill_defaults, remap_grid_inputs
from svr_online.service.state.store import AlertRecord, Store
from svr_online.service.state.stored_history import build_alert_record, pack_forecast
from svr_online.stateful import Snapshot
from svr_online.zone import Event

CHECKPOINT_INTERVAL_SECONDS = 86400
RELEARNING_WINDOW_SECONDS = 90 * 86400  # older samples have no influence on the model
MAX_UNSAVED_COUNT = 5000

log = logging.getLogger(__name__)


class Journal:
    """Persists a running zone's events, and restores a new zone from the state file."""

    def __init__(self, store: Store, name: str, clock: Clock, retention_seconds: int) -> None:
        self.store, self.name, self.clock, self.zone = store, name, clock, clock.zone
        self.layout = SampleLayout.from_zone(self.zone)
        self._horizons = self.zone.settings.horizons
        self._retention_seconds = retention_seconds
        self._unsaved_samples: deque[StoredSample] = deque(maxlen=MAX_UNSAVED_COUNT)
        self._unsaved_alerts: deque[AlertRecord] = deque(maxlen=MAX_UNSAVED_COUNT)
        self._checkpoint_interval_steps = self._horizons.steps(CHECKPOINT_INTERVAL_SECONDS)
        self._steps_until_checkpoint = self._checkpoint_interval_steps

    def record_events(self, events: Iterable[Event], *, checkpoint: bool = False) -> None:
        """Save `events` and the current snapshot. After a write failure, the next call saves the events."""
        for event in events:
            if isinstance(event, Step):
                self._unsaved_samples.append(
                    StoredSample(self.layout, event.sample, pack_forecast(event.forecast, self._horizons))
                )
                self._steps_until_checkpoint -= 1
            else:
                self._unsaved_alerts.append(build_alert_record(event))
        trim_heap()
        checkpoint_blob = None
        if self.zone.learner and (checkpoint or self._steps_until_checkpoint <= 0):
            checkpoint_blob = encode_snapshot(
                {"settings": self._compute_fingerprint(), "model": self.zone.learner.get_snapshot()}
            )
        try:
            self.store.save_zone(
                self.name,
                self._unsaved_samples,
                self._encode_zone_snapshot(),
                checkpoint_blob,
                self._retention_seconds,
                alerts=self._unsaved_alerts,
            )
        except UserError as error:
            log.error("%s", str(error))
            return
        self._unsaved_samples.clear()
        self._unsaved_alerts.clear()
        if checkpoint_blob:
            self._steps_until_checkpoint = self._checkpoint_interval_steps

    def restore_zone(self, *, from_scratch: bool = False, predecessor: Journal | None = None) -> None:
        """Restore the zone's alerts, grid and clock from the stored snapshot, or from its `predecessor`.

        The grid and the clock are skipped if `from_scratch` is set, or if the step or the target has changed.
        """
        if predecessor:  # the state file may be unwritable, and so out of date
            self._unsaved_samples += predecessor._unsaved_samples
            self._unsaved_alerts += predecessor._unsaved_alerts
        blob = predecessor._encode_zone_snapshot() if predecessor else self.store.load_snapshot(self.name)
        if not (snapshot := decode_snapshot(blob)):
            return
        snapshot = migrate_snapshot(snapshot, self.zone.settings.limits, self._load_complete_checkpoint)
        zone_snapshot, layout = snapshot["zone"], SampleLayout.parse_json(snapshot["layout"])
        if from_scratch or (layout.step, layout.signals[0]) != (self.layout.step, self.layout.signals[0]):
            del zone_snapshot["grid"]
        else:
            zone_snapshot["grid"] = remap_grid_inputs(zone_snapshot["grid"], layout, self.layout)
        self.zone.restore_snapshot(fill_defaults(zone_snapshot, self.zone.get_snapshot()))
        if "grid" in zone_snapshot:
            self.clock.restore_snapshot(fill_defaults(snapshot["clock"], self.clock.get_snapshot()))

    def restore_learner(self, *, from_scratch: bool = False) -> Iterator[int]:
        """Assign the zone a learner that is trained on every sample, including those recorded meanwhile.

        A normal restart yields nothing. Relearning yields the count of samples learned so far, so that the
        caller can process readings in between. `from_scratch` ignores the checkpoint.
        """
        self.zone.learner = None
        learner = Learner(self.zone.settings, self.zone.timezone)
        last_learned_number = None if from_scratch else self._restore_checkpoint(learner)
        if last_learned_number is None:
            last_learned_number = self.store.get_number_before(self.name, RELEARNING_WINDOW_SECONDS)
            if self.store.load_checkpoint(self.name)[0]:
                log.info("Zone %r: the stored model does not fit; relearning from the samples.", self.name)
                self._steps_until_checkpoint = 0
        for sample_count, sample in enumerate(
            adapt_samples(self.store.load_samples(self.name, after=last_learned_number), self.zone), 1
        ):
            learner.learn(sample)
            self._steps_until_checkpoint -= 1
            if sample_count > self._checkpoint_interval_steps:
                yield sample_count
        for sample in adapt_samples(self._unsaved_samples, self.zone):
            learner.learn(sample)
        self.zone.learner = learner
        if self._steps_until_checkpoint <= 0:
            self.record_events([])

    def _encode_zone_snapshot(self) -> bytes:
        """A paused zone's snapshot is empty, because its faults and alerts are obsolete when it resumes."""
        snapshot = {
            "format": schema.FORMAT,
            "layout": json.dumps(self.layout),
            "zone": self.zone.get_snapshot(),
            "clock": self.clock.get_snapshot(),
        }
        return encode_snapshot(snapshot if self.zone.settings.enabled else {})

    def _load_complete_checkpoint(self) -> Snapshot | None:
        """Return the decoded checkpoint if it has learned every stored sample, and otherwise None."""
        number, blob = self.store.load_checkpoint(self.name)
        return decode_snapshot(blob) if number == self.store.get_last_number(self.name) else None

    def _restore_checkpoint(self, learner: Learner) -> int | None:
        """Load the checkpoint into `learner`, and return its last sample number, or None if incompatible."""
        number, blob = self.store.load_checkpoint(self.name)
        stored = decode_snapshot(blob) or {}
        del blob  # the restoring is a peak of memory
        if stored.get("settings") != self._compute_fingerprint() or not is_compatible(
            stored["model"], learner.get_snapshot()
        ):
            return None
        learner.restore_snapshot(stored["model"])
        return number

    def _compute_fingerprint(self) -> str:
        """Serialise the settings that determine the learner. Limits, topics and guards are excluded."""
        settings = self.zone.settings
        dead_times = [settings.signals[name].dead_time for name in settings.inputs]
        model_settings = [settings.horizon, settings.model.model_dump(), dead_times, settings.roles]
        return json.dumps([self.layout, *model_settings, str(self.zone.timezone)], sort_keys=True)
