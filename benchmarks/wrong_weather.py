"""Tonight's low when a zone's first wrong weather forecast is 10 °C too warm from noon on.

The data directory is that of the suite `nights`.
"""

from collections.abc import Iterator
from copy import deepcopy
from datetime import UTC
from pathlib import Path

import numpy as np

from benchmarks.replays import TARGET, find_log_files
from svr_online.config import ZoneSettings
from svr_online.forecast.distribution import Direction, Extreme
from svr_online.learner import Learner, Step
from svr_online.logs import Series, read_log
from svr_online.replay.log_feed import feed_zone
from svr_online.sample import Sample
from svr_online.times import DAY, EVENING_HOUR, HOUR
from svr_online.zone import Zone

ERROR = 10.0
FIRST_DAY, DAY_COUNT = 14, 75
STEP_SECONDS, AFTERNOON_STEPS = 900, 24


def run_benchmark(data_directory: Path) -> Iterator[tuple[str, str]]:
    paths = [path for path in find_log_files(data_directory) if not path.stem.startswith("heated")]
    for title, inputs in ("with an outside thermometer", ["outside"]), ("without one", []):
        rows = [
            row for path in paths for row in _compare_nights(read_log([path], timezone=UTC).signals, inputs)
        ]
        error, reference_error, chance, reference_chance, trusted = np.mean(rows, axis=0)
        yield (
            f"{title}, {len(rows)} cold nights",
            f"error {error:.2f} °C and chance of frost {chance:.0%}, against {reference_error:.2f} and "
            f"{reference_chance:.0%} with no weather; still believed on {trusted:.0%}",
        )


def _compare_nights(log: dict[str, Series], inputs: list[str]) -> Iterator[tuple[float, ...]]:
    """Yield, for each frost, both forecasts' errors and chances, and whether the weather was used."""
    reference = {
        record.issued: record
        for _, step in _iterate_steps(log, inputs)
        for record in step.periods
        if record.direction is Direction.LOW and record.measured is not None and record.measured <= 0
    }
    fork, afternoon = None, []
    for learner, step in _iterate_steps(log, [*inputs, "weather"]):
        timestamp = step.sample.time
        afternoon.append(step.sample)
        if (
            timestamp + AFTERNOON_STEPS * STEP_SECONDS in reference
            and learner.history.step_index * STEP_SECONDS > FIRST_DAY * DAY
        ):
            fork, afternoon = deepcopy(learner), []
        elif fork and timestamp % DAY == EVENING_HOUR * HOUR:
            low, record, fork = _forecast_with_error(fork, afternoon), reference[timestamp], None
            yield (
                abs(low.value - record.measured),
                abs(record.value - record.measured),
                low.chance,
                record.chance,
                low.weather,
            )


def _iterate_steps(log: dict[str, Series], inputs: list[str]) -> Iterator[tuple[Learner, Step]]:
    signals = {name: {"known_ahead": name == "weather"} for name in (TARGET, *inputs)}
    zone = Zone(ZoneSettings(target=TARGET, signals=signals, step="15min", limits={"low": 0}), UTC)
    for event in feed_zone(zone, {name: log[name] for name in signals}):
        if isinstance(event, Step):
            yield zone.learner, event
            if event.sample.time > log[TARGET].stamps[0] + DAY_COUNT * DAY:
                return


def _forecast_with_error(learner: Learner, samples: list[Sample]) -> Extreme:
    for sample in samples:
        values = [*sample.inputs[:-1], sample.inputs[-1] + ERROR]
        learner.learn(
            sample._replace(inputs=values, step_means=values, planned=np.add(sample.planned, ERROR).tolist())
        )
    return learner.get_period_forecast(Direction.LOW).get_extreme()
