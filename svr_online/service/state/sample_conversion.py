"""Conversion of stored samples to a layout other than the one that they were stored with."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from svr_online.sample import Sample
from svr_online.service.state.samples import SampleLayout, StoredSample
from svr_online.zone import Zone, create_zone_grid


def adapt_samples(stored_samples: Iterable[StoredSample], zone: Zone) -> Iterator[Sample]:
    """Yield `stored_samples` converted to the layout and step of `zone`."""
    zone_layout = SampleLayout.from_zone(zone)
    for step, group in groupby(stored_samples, key=lambda stored: stored.layout.step):
        samples = (convert_sample_layout(stored.sample, stored.layout, zone_layout) for stored in group)
        yield from samples if step == zone_layout.step else _resample(samples, zone)


def convert_sample_layout(sample: Sample, old_layout: SampleLayout, new_layout: SampleLayout) -> Sample:
    """Return `sample` with the signals and lead times of `new_layout`. Missing values are NaN."""
    if old_layout == new_layout:
        return sample
    names, (target, *inputs) = _resolve_signal_names(old_layout, new_layout.signals), new_layout.signals
    values = dict(zip(names, (sample.target, *sample.inputs), strict=True))
    duty_cycles = dict(zip(names, (sample.target, *sample.step_means), strict=True))
    plans = dict(zip(old_layout.planned, sample.planned, strict=True))
    if target != names[0]:
        has_target = not math.isnan(values.get(target, math.nan))
        sample = sample._replace(measured=has_target, trusted=has_target, faulty_steps=0)
    return sample._replace(
        target=values.get(target, math.nan),
        inputs=[values.get(name, math.nan) for name in inputs],
        step_means=[duty_cycles.get(name, math.nan) for name in inputs],
        planned=[
            _interpolate_plan(plans.get(name), old_layout.leads, new_layout.leads)
            for name in new_layout.planned
        ],
    )


def _resolve_signal_names(layout: SampleLayout, signals: tuple[str, ...]) -> tuple[str, ...]:
    """Return `layout.signals`, with the target's name taken from `signals` if the target was renamed."""
    is_renamed = layout.signals[0] not in signals and signals[0] not in layout.signals
    return (signals[0], *layout.signals[1:]) if is_renamed else layout.signals


def _interpolate_plan(
    plan: Sequence[float] | None, old_leads: Sequence[int], new_leads: Sequence[int]
) -> list[float]:
    """Interpolate `plan` from `old_leads` to `new_leads`. Values after the last old lead are NaN."""
    if plan is None:
        return [math.nan] * len(new_leads)
    values: list[float] = np.interp(new_leads, old_leads, plan, right=math.nan).tolist()
    return values


def _resample(samples: Iterable[Sample], zone: Zone) -> Iterator[Sample]:
    """Resample `samples` to the step of `zone`, by feeding them to a new grid as readings and plans."""
    grid = create_zone_grid(zone.settings)

    def advance_grid(timestamp: int) -> Iterator[Sample]:
        return (item for item in grid.advance(timestamp) if isinstance(item, Sample))

    for sample in samples:
        if sample.after_jump:
            grid.handle_clock_step(sample.time)
        values = (sample.target if sample.trusted else math.nan, *sample.inputs)
        for name, value in zip(grid.names, values, strict=True):
            if not math.isnan(value):
                grid.add_reading(name, sample.time, value)
        yield from advance_grid(sample.time - 1)  # the earlier steps must not see this sample's plans
        for name, plan in zip(zone.settings.known_ahead, sample.planned, strict=True):
            grid.revise_plan(name, zip((sample.time + lead for lead in grid.leads), plan, strict=True))
        if sample.accepted:
            grid.accept_baseline()
        yield from advance_grid(sample.time)
