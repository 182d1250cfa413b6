"""Running a replay and collecting its result."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svr_online.alerts.alert import AlertEvent
from svr_online.alerts.episodes import Episode, build_episodes
from svr_online.arrays import Floats
from svr_online.errors import UserError
from svr_online.forecast.distribution import Direction
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.periods import PeriodRecord
from svr_online.learner import Learner, Step
from svr_online.logs import Series
from svr_online.logs.log import Integers
from svr_online.notifications.messages import Message
from svr_online.replay.alarm_scores import Interval
from svr_online.replay.humidity_scores import HumidityRecorder
from svr_online.replay.log_feed import feed_zone
from svr_online.replay.outcomes import Outcomes, iterate_outcomes
from svr_online.replay.replay_setup import ReplaySetup
from svr_online.replay.resampling import resample_series
from svr_online.replay.simulated_phone import SimulatedPhone
from svr_online.settings import format_duration
from svr_online.signals.grid import Measurement
from svr_online.times import format_span
from svr_online.zone import Zone

MAX_REPORTING_INTERVAL_SECONDS = 3 * 3600


class HorizonScore(NamedTuple):
    """One horizon's errors against readings, after the warm-up. The fields are keys of `replay --json`."""

    minutes: float
    scored: int
    """The number of scored forecasts. If it is 0, the other fields are None."""
    mae: float | None
    no_change_mae: float | None
    coverage: float | None


@dataclass(frozen=True)
class ReplayResult:
    """The result of a replay. `zone` and `learner` are in their final state."""

    setup: ReplaySetup
    zone: Zone
    learner: Learner
    sample_count: int
    horizons: list[HorizonScore]
    """In `setup.unit`."""
    episodes: list[Episode]
    messages: list[Message]
    nights: list[PeriodRecord]
    days: list[PeriodRecord]
    """In °C, as forecast at 18:00 and at 08:00."""
    rejected_timestamps: dict[tuple[str, str], list[int]]
    """The timestamps of the rejected readings, by (signal, reason)."""
    humidity: HumidityRecorder | None
    humidity_horizons: list[HorizonScore]
    """In points of relative humidity."""
    lost_timestamps: Integers
    """The steps at which the target had no value, not even a held one."""
    readings: dict[str, Series]
    """Each thermometer's readings as the alerts took them: corrected to °C, and confirmed if suspect."""

    @property
    def interval(self) -> Interval:
        """From the first reading of any signal to the end of the log."""
        endpoints = [int(series.stamps[index]) for series in self.setup.series.values() for index in (0, -1)]
        return min(endpoints), max(*endpoints, self.setup.end_timestamp)

    @property
    def target_readings(self) -> Series:
        return self.readings[self.setup.settings.target]

    def find_gaps(self, thermometers: Sequence[str]) -> list[Interval]:
        """Return the pauses between the readings of `thermometers` in which the target timed out.

        A gap may begin or end with `interval`.
        """
        readings = (self.readings[name].stamps for name in thermometers)
        timestamps = np.unique(np.concatenate([self.interval, *readings]))
        lost_timestamps = np.setdiff1d(self.lost_timestamps, timestamps)
        indices = np.unique(np.searchsorted(timestamps, lost_timestamps))
        indices = indices[(indices > 0) & (indices < len(timestamps))]
        return list(zip(timestamps[indices - 1].tolist(), timestamps[indices].tolist(), strict=True))


class _ReadingRecorder:
    """Collects each thermometer's readings, at 16 bytes each."""

    def __init__(self, thermometers: Sequence[str]) -> None:
        self._columns = {name: (array("q"), array("d")) for name in thermometers}

    def record_reading(self, reading: Measurement) -> None:
        timestamps, values = self._columns[reading.signal]
        timestamps.append(reading.time)
        values.append(reading.value)

    def build_series(self) -> dict[str, Series]:
        return {
            name: Series(name, np.asarray(timestamps), np.asarray(values))
            for name, (timestamps, values) in self._columns.items()
        }


def run_replay(setup: ReplaySetup, *observers: Callable[[Outcomes], object]) -> ReplayResult:
    """Run `setup.series` through a new zone, and pass `observers` each block of outcomes in `setup.unit`.

    Raises `UserError` if the readings are too sparse or too few to score a forecast.
    """
    _check_reporting_interval(setup)
    zone, horizons = Zone(setup.settings, setup.timezone), setup.settings.horizons
    learner = zone.learner
    assert learner
    alert_events: list[AlertEvent] = []
    lost_timestamps: list[Integers] = []
    sample_count, (error_sums, humidity_error_sums) = 0, np.zeros((2, 4, horizons.n))
    humid_nights = zone.humid_nights
    humidity = (
        HumidityRecorder(humid_nights, setup.series[humid_nights.signal], horizons.step, learner.clock)
        if humid_nights
        else None
    )
    periods: dict[Direction, dict[int, PeriodRecord]] = {direction: {} for direction in Direction}
    rejected_timestamps: dict[tuple[str, str], list[int]] = defaultdict(list)
    zone.grid.on_rejection = lambda signal, reason, time: rejected_timestamps[signal, reason].append(time)
    recorder = _ReadingRecorder(setup.settings.thermometers)
    zone.active.on_confirmed_reading = recorder.record_reading
    phone = SimulatedPhone(setup.name or setup.settings.target, zone, setup.timezone)

    def iterate_steps() -> Iterator[Step]:
        for event in feed_zone(zone, setup.series, setup.end_timestamp):
            phone.collect_messages()
            if isinstance(event, Step):
                for record in event.periods:
                    periods[record.direction][record.issued] = record
                if humidity:
                    humidity.record_step(event)
                yield event
            else:
                alert_events.append(event)

    if setup.is_air_temperature:
        steps = iterate_steps()
    else:
        steps = map(learner.learn, resample_series(setup.settings, setup.series))
    for celsius_block in iterate_outcomes(steps, horizons, humidity):
        block = celsius_block.convert_to_unit(setup.unit)
        sample_count += int(np.isfinite(block.target).sum())
        lost_timestamps.append(block.times[np.isnan(block.target)])
        error_sums += compute_error_sums(block)
        if humidity:
            humidity_error_sums += compute_error_sums(block.select_humidity())
        for observer in observers:
            observer(block)
    if not error_sums[0].any():
        raise UserError(_format_short_log_error(setup, zone, learner, sample_count))
    return ReplayResult(
        setup,
        zone,
        learner,
        sample_count,
        _compute_scores(horizons, error_sums),
        build_episodes(alert_events, zone.alerts),
        phone.messages,
        list(periods[Direction.LOW].values()),
        list(periods[Direction.HIGH].values()),
        rejected_timestamps,
        humidity,
        _compute_scores(horizons, humidity_error_sums),
        np.concatenate(lost_timestamps),
        recorder.build_series() if setup.is_air_temperature else dict(setup.series),
    )


def _compute_scores(horizons: Horizons, error_sums: Floats) -> list[HorizonScore]:
    return [
        HorizonScore(minutes, int(count), *(total / count if count else None for total in totals))
        for minutes, (count, *totals) in zip(horizons.minutes, error_sums.T.tolist(), strict=True)
    ]


def compute_error_sums(block: Outcomes) -> Floats:
    """Return four sums over the scored forecasts of `block`, as rows with one column per horizon.

    They are the count, the absolute error, the persistence forecast's absolute error, and the count of
    measurements inside the prediction interval.
    """
    scored_mask = np.isfinite(block.measured) & np.isfinite(block.lower)
    terms = (
        scored_mask,
        np.abs(block.measured - block.forecast),
        np.abs(block.measured - block.target[:, None]),
        (block.lower <= block.measured) & (block.measured <= block.upper),
    )
    return np.array([term.sum(axis=0, where=scored_mask, dtype=float) for term in terms])


def _check_reporting_interval(setup: ReplaySetup) -> None:
    """Raise `UserError` if the target's reporting interval exceeds `MAX_REPORTING_INTERVAL_SECONDS`."""
    target = setup.series[setup.settings.target]
    # A sensor that reports on change is often silent for hours, so the 10th percentile is compared.
    if target.interval and np.quantile(np.diff(target.stamps), 0.1) > MAX_REPORTING_INTERVAL_SECONDS:
        raise UserError(
            f"The readings of {target.name!r} are {format_span(target.interval / 60)} apart, which is too "
            "seldom to forecast the next hours from. Export the log with a reading every hour or more often."
        )


def _format_short_log_error(setup: ReplaySetup, zone: Zone, learner: Learner, sample_count: int) -> str:
    step, target = setup.settings.step, setup.settings.target
    required_count = learner.loop.regression.m + 2 * setup.settings.horizons.n
    rejections = "".join(
        f" {count:,} of its readings were rejected ({reason.replace('_', ' ')})."
        for (signal, reason), count in zone.rejections.items()
        if signal == target
    )
    advice = ""
    if setup.is_air_temperature:
        advice = (
            f", which is {required_count * step / 3600:.3g} hours. A week or more shows what the model can do"
        )
    return (
        f"The log is too short to learn from: it gives {sample_count} samples of {target!r}, "
        f"one every {format_duration(step)}.{rejections} "
        f"At least {required_count} in a row are needed{advice}."
    )
