"""Feed a log's readings to a zone in timestamp order."""

from collections.abc import Iterator, Mapping

import numpy as np

from svr_online.config import ZoneSettings
from svr_online.logs import Series
from svr_online.sample import Sample
from svr_online.signals.grid import Grid
from svr_online.zone import Event, Zone, create_zone_grid

BATCH_SIZE = 2000
type Reading = tuple[str, int, float]


def batch_readings(series: Mapping[str, Series]) -> Iterator[list[Reading]]:
    """Yield (signal, timestamp, value) in batches of about `BATCH_SIZE`. Equal timestamps stay together."""
    names = np.array(list(series), object)
    signal_codes = np.repeat(
        np.arange(len(series), dtype=np.int16),
        [len(signal_series.stamps) for signal_series in series.values()],
    )
    timestamps = np.concatenate([signal_series.stamps for signal_series in series.values()])
    values = np.concatenate([signal_series.values for signal_series in series.values()])
    order = np.argsort(timestamps, kind="stable")
    batch_ends = np.unique(
        np.searchsorted(timestamps, timestamps[order[BATCH_SIZE::BATCH_SIZE]], sorter=order)
    )
    for batch in np.split(order, batch_ends):
        if len(batch):
            yield list(
                zip(
                    names[signal_codes[batch]],
                    timestamps[batch].tolist(),
                    values[batch].tolist(),
                    strict=True,
                )
            )


def feed_zone(zone: Zone, series: Mapping[str, Series], until: int = 0) -> Iterator[Event]:
    """Pass every reading of `series` to `zone`, advance it at least to `until`, and yield the events."""
    for now in _deliver_batches(zone, zone.settings, series):
        yield from zone.advance(now)
    if until > zone.closed_until:
        yield from zone.advance(until)


def generate_grid_samples(settings: ZoneSettings, series: Mapping[str, Series]) -> Iterator[Sample]:
    """Pass every reading of `series` through the guards and the grid only, and yield the samples."""
    grid = create_zone_grid(settings)
    for now in _deliver_batches(grid, settings, series):
        yield from (item for item in grid.advance(now) if isinstance(item, Sample))


def _deliver_batches(
    receiver: Zone | Grid, settings: ZoneSettings, series: Mapping[str, Series]
) -> Iterator[int]:
    """Pass each batch to `receiver` and yield its last timestamp. Finally yield the end of the last step."""
    for name, points in extract_plans(settings, series).items():
        receiver.revise_plan(name, points)
    timestamp = 0
    for batch in batch_readings(series):
        for signal, timestamp, value in batch:
            receiver.add_reading(signal, timestamp, value)
        yield timestamp
    yield timestamp + -timestamp % settings.step


def extract_plans(
    settings: ZoneSettings, series: Mapping[str, Series]
) -> dict[str, list[tuple[float, float]]]:
    """Return all (timestamp, value) points of each known-ahead input in `series`."""
    planned_names = (name for name in settings.known_ahead if name in series)
    return {
        name: list(zip(series[name].stamps.tolist(), series[name].values.tolist(), strict=True))
        for name in planned_names
    }
