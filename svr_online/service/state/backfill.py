"""Backfilling of a plan, such as past weather, into samples that were stored without that signal."""

import math
from collections.abc import Iterator
from contextlib import suppress

from svr_online.config.zone_settings import ZoneSettings
from svr_online.service.readings import PastPlan
from svr_online.service.state.database import StoreError
from svr_online.service.state.sample_conversion import convert_sample_layout
from svr_online.service.state.samples import StoredSample
from svr_online.service.state.store import Store
from svr_online.signals.plan import Plan

BACKFILL_WINDOW_SECONDS = 92 * 86400  # the weather API's history limit, which exceeds the relearning window


def is_signal_missing(store: Store, zone: str, signal: str) -> bool:
    """Return whether the layout of any recent sample lacks `signal`. A NaN value does not count."""
    return any(_load_batches_without_signal(store, zone, signal))


class PlanBackfiller:
    """Writes a `PastPlan` into one zone's stored samples. Values recorded live are never changed."""

    def __init__(self, store: Store, zone: str, settings: ZoneSettings, past_plan: PastPlan) -> None:
        self._store, self._zone, self._signal = store, zone, past_plan.signal
        self._leads = settings.horizons.plan_seconds
        self._plan = Plan(settings.signals[past_plan.signal], settings.step)
        self._plan.revise(past_plan.points, -math.inf)

    def has_pending_samples(self) -> bool:
        return any(self._is_covered(stored) for batch in self._load_batches() for stored in batch.values())

    def backfill_samples(self) -> Iterator[int]:
        """Yield the updated sample count after each transaction, so that the caller can process readings."""
        with suppress(StoreError):  # the store logs the error, and the next startup retries
            for batch in self._load_batches():
                updated_samples = {
                    number: self._add_plan(stored)
                    for number, stored in batch.items()
                    if self._is_covered(stored)
                }
                if updated_samples:
                    self._store.update_samples(self._zone, updated_samples)
                yield len(updated_samples)

    def _load_batches(self) -> Iterator[dict[int, StoredSample]]:
        return _load_batches_without_signal(self._store, self._zone, self._signal)

    def _is_covered(self, stored: StoredSample) -> bool:
        return not math.isnan(self._plan.get_value_at(stored.sample.time))

    def _add_plan(self, stored: StoredSample) -> StoredSample:
        old_layout, timestamp = stored.layout, stored.sample.time
        extended_layout = old_layout._replace(leads=tuple(sorted({*old_layout.leads, *self._leads})))
        sample, value = (
            convert_sample_layout(stored.sample, old_layout, extended_layout),
            self._plan.get_value_at(timestamp),
        )
        return stored._replace(
            layout=extended_layout._replace(
                signals=(*old_layout.signals, self._signal), planned=(*old_layout.planned, self._signal)
            ),
            sample=sample._replace(
                inputs=[*sample.inputs, value],
                step_means=[*sample.step_means, value],
                planned=[*sample.planned, self._plan.get_values_ahead(timestamp, extended_layout.leads)],
            ),
        )


def _load_batches_without_signal(store: Store, zone: str, signal: str) -> Iterator[dict[int, StoredSample]]:
    return store.load_batches(
        zone, after=store.get_number_before(zone, BACKFILL_WINDOW_SECONDS), excluded_signal=signal
    )
