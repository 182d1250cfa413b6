"""Merge a log's readings into a zone's stored samples, and relearn the model from all of them."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing
from heapq import merge
from typing import NamedTuple

from svr_online.config import Config
from svr_online.errors import UserError
from svr_online.replay.log_feed import generate_grid_samples
from svr_online.replay.replay_setup import ReplaySetup
from svr_online.sample import Sample
from svr_online.service.runner import CLOCKS
from svr_online.service.state.journal import RELEARNING_WINDOW_SECONDS, Journal
from svr_online.service.state.sample_conversion import convert_sample_layout
from svr_online.service.state.samples import SampleLayout, StoredSample
from svr_online.service.state.store import Store
from svr_online.signals.timezones import find_timezone
from svr_online.zone import Zone


def merge_history(
    stored_samples: list[StoredSample], layout: SampleLayout, history: Iterable[Sample]
) -> list[StoredSample]:
    """Merge `history` into `stored_samples` in time order.

    At a timestamp that both cover, the stored sample has priority unless its target is NaN.
    """
    has_target = {stored.sample.time: False for stored in stored_samples}
    for stored in stored_samples:
        if not math.isnan(stored.sample.target):
            end = stored.sample.time
            has_target |= dict.fromkeys(
                range(end - end % layout.step, end - stored.layout.step, -layout.step), True
            )
    added_samples = {
        sample.time: _drop_missing_plans(layout, sample)
        for sample in history
        if sample.time not in has_target or not (has_target[sample.time] or math.isnan(sample.target))
    }
    retained_samples = (stored for stored in stored_samples if stored.sample.time not in added_samples)
    return list(merge(retained_samples, added_samples.values(), key=lambda stored: stored.sample.time))


def _drop_missing_plans(layout: SampleLayout, sample: Sample) -> StoredSample:
    """Return `sample` without the plans that the log lacks, so that they can be backfilled later."""
    values = dict(zip(layout.signals[1:], sample.inputs, strict=True))
    plans = zip(layout.planned, sample.planned, strict=True)
    missing_names = {name for name, plan in plans if all(map(math.isnan, (values[name], *plan)))}
    reduced_layout = layout._replace(
        signals=tuple(name for name in layout.signals if name not in missing_names),
        planned=tuple(name for name in layout.planned if name not in missing_names),
    )
    return StoredSample(reduced_layout, convert_sample_layout(sample, layout, reduced_layout))


class PrimingResult(NamedTuple):
    """The result of priming a zone."""

    added_count: int
    """The number of new samples."""
    warm_up: float
    """The completed fraction of the warm-up, from 0 to 1."""


def prime_zone(
    config: Config, zone_name: str, setup: ReplaySetup, show_progress: Callable[[float], object]
) -> PrimingResult:
    """Prime the zone `zone_name` from `setup`, calling `show_progress` with the fraction completed."""
    settings = config.zones[zone_name]
    # Stored samples persist for a year, so an inferred unit is not accepted.
    if setup.unit_is_assumed and {setup.unit, settings.signals[settings.target].unit or "C"} != {"C"}:
        raise UserError(
            f"The log does not give the unit of {setup.series[settings.target].name!r}. "
            "Say which it is with --unit C, F or K."
        )
    with closing(Store(config.state)) as store:
        _require_writable(store)
        zone = Zone(settings, find_timezone(config.timezone), with_learner=False)
        stored_samples, log_samples = (
            list(store.load_samples(zone_name)),
            list(generate_grid_samples(settings, setup.series)),
        )
        merged_samples = merge_history(stored_samples, SampleLayout.from_zone(zone), log_samples)
        is_log_newer = not stored_samples or merged_samples[-1] is not stored_samples[-1]
        if (
            stored_samples
            and is_log_newer
            and sum(sample.layout.step for sample in merged_samples) > config.retention
        ):
            raise UserError("With this log the oldest stored samples would expire. Raise `retention` first.")
        store.replace_samples(zone_name, merged_samples)
        journal = Journal(store, zone_name, CLOCKS[settings.clock](zone), config.retention)
        journal.restore_zone(from_scratch=is_log_newer)
        total_count = min(len(merged_samples), settings.horizons.steps(RELEARNING_WINDOW_SECONDS))
        for learned_count in journal.restore_learner():
            show_progress(learned_count / total_count)
        journal.record_events([], checkpoint=True)
        _require_writable(store)
    assert zone.learner
    return PrimingResult(len(merged_samples) - len(stored_samples), float(zone.learner.loop.warm_up.min()))


def _require_writable(store: Store) -> None:
    if store.error_message:
        raise UserError(store.error_message)
