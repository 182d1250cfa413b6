"""Forecasts aligned with the measurements that they predicted, and their export as CSV."""

from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from svr_online.arrays import Floats, Mask
from svr_online.forecast.horizons import Horizons
from svr_online.humidity import HUMIDITY_COLUMNS
from svr_online.learner import Step
from svr_online.replay.humidity_scores import HumidityRecorder
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import Unit, from_celsius, get_degrees_per_celsius

VALUES_PER_BLOCK = 2**15
_HORIZON_FIELDS = ("forecast", "lower", "upper", "measured")


class Outcomes(NamedTuple):
    """A block with one row per sample. The 2-D arrays have one column per horizon. NaN means missing."""

    times: NDArray[np.int64]
    target: Floats
    """The target's measured or held value, which is the persistence ("no change") forecast."""
    is_measured: Mask
    refitted: Mask
    support_vector_counts: NDArray[np.int64]
    tolerance: Floats
    """Δ, at the fitted horizons only."""
    forecast: Floats
    lower: Floats
    upper: Floats
    measured: Floats
    """The reading at the forecast's valid time."""
    humidity: Floats
    """(row, horizon, column): the fields from `forecast` to `measured`, and `target`, for the humidity.

    Without a humidity signal, each row is empty.
    """

    def select_humidity(self) -> Outcomes:
        """Return a copy in which the humidity replaces the temperature."""
        *columns, target = np.moveaxis(self.humidity, -1, 0)
        fields: dict[str, Any] = dict(zip(_HORIZON_FIELDS, columns, strict=True))
        return self._replace(**fields, target=target[:, 0])

    def convert_to_unit(self, unit: Unit) -> Outcomes:
        """Return a copy with the temperatures converted from °C to `unit`."""
        converted: dict[str, Any] = {
            name: from_celsius(getattr(self, name), unit) for name in ("target", *_HORIZON_FIELDS)
        }
        return self._replace(**converted, tolerance=self.tolerance * get_degrees_per_celsius(unit))

    def select_horizons(self, leads: NDArray[np.intp]) -> Outcomes:
        """Return a single-precision copy with only the horizons `leads`, in steps."""
        names = (*_HORIZON_FIELDS, "humidity") if self.humidity.size else _HORIZON_FIELDS
        return self._replace(**{name: getattr(self, name)[:, leads - 1].astype(np.float32) for name in names})


class ForecastCsvWriter:
    """Writes one CSV row per forecast and horizon to `file`, with timestamps in `timezone`."""

    def __init__(self, file: TextIO, horizons: Horizons, timezone: tzinfo, *, has_humidity: bool) -> None:
        self._file = file
        self._timezone = timezone
        columns = [*_HORIZON_FIELDS, *(*HUMIDITY_COLUMNS, "humidity_measured") * has_humidity]
        # Formatting all the rows of a forecast in one operation is several times faster than `csv.writer`.
        self._template = "".join(
            f"ISSUED,{minutes:g}{',%.7g' * len(columns)}\n" for minutes in horizons.minutes
        )
        file.write(f"issued,minutes,{','.join(columns)}\n")

    def write_block(self, block: Outcomes) -> None:
        issued_mask = np.isfinite(block.target) | np.isfinite(block.forecast[:, 0])  # it may be derived
        values = np.stack([block.forecast, block.lower, block.upper, block.measured], axis=-1)
        if block.humidity.size:
            values = np.concatenate([values, block.humidity[..., : len(_HORIZON_FIELDS)]], axis=-1)
        for timestamp, row in zip(block.times[issued_mask].tolist(), values[issued_mask], strict=True):
            lines = self._template % tuple(row.ravel().tolist())
            self._file.write(
                lines.replace("nan", "").replace("ISSUED", format_iso_timestamp(timestamp, self._timezone))
            )


def iterate_outcomes(
    steps: Iterable[Step], horizons: Horizons, recorder: HumidityRecorder | None
) -> Iterator[Outcomes]:
    """Yield each block as soon as `steps` has supplied its measurements, so that memory stays bounded."""
    row_count = max(VALUES_PER_BLOCK // horizons.n, horizons.n)
    pending_steps: list[Step] = []
    for step in steps:
        pending_steps.append(step)
        if len(pending_steps) == row_count + horizons.n:
            yield _build_block(pending_steps, row_count, horizons, recorder)
            del pending_steps[:row_count]
    if pending_steps:
        yield _build_block(pending_steps, len(pending_steps), horizons, recorder)


def _build_block(
    steps: list[Step], row_count: int, horizons: Horizons, recorder: HumidityRecorder | None
) -> Outcomes:
    """Return the outcomes of the first `row_count` steps. The remaining steps supply measurements only."""
    times = np.array([step.sample.time for step in steps])
    targets = np.array([step.sample.target for step in steps])
    is_measured = np.array([step.sample.measured for step in steps])
    valid_times = times[:row_count, None] + horizons.step * np.arange(1, horizons.n + 1)
    indices = np.searchsorted(times, valid_times).clip(max=len(times) - 1)
    curves = np.full((3, row_count, horizons.n), np.nan)
    for row, step in enumerate(steps[:row_count]):
        if forecast := step.forecast:
            curves[0, row], curves[1, row], curves[2, row] = forecast.values, forecast.lower, forecast.upper

    def align_readings(values: Floats, measured_mask: Mask) -> Floats:
        return np.where((times[indices] == valid_times) & measured_mask[indices], values[indices], np.nan)

    humidity = np.empty((row_count, 0))
    if recorder:
        values, measured_mask = recorder.get_values(steps)
        humidity = np.full((row_count, horizons.n, 5), np.nan)
        humidity[..., 3], humidity[..., 4] = align_readings(values, measured_mask), values[:row_count, None]
        for row, step in enumerate(steps[:row_count]):
            if step.humidity_distribution:
                humidity[row, :, :3] = step.humidity_distribution.get_band(horizons.seconds).T
    step_outcomes = [step.outcome for step in steps[:row_count] if step.outcome]
    return Outcomes(
        times[:row_count],
        targets[:row_count],
        is_measured[:row_count],
        np.array([outcome.refitted for outcome in step_outcomes]),
        np.array([step.support_vectors for step in steps[:row_count]]),
        np.array([outcome.tolerance for outcome in step_outcomes], np.float32),
        forecast=curves[0],
        lower=curves[1],
        upper=curves[2],
        measured=align_readings(targets, is_measured),
        humidity=humidity,
    )
