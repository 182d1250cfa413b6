"""Simulated houses with a heater, and a zone that monitors them for failures."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from simulators import Climate, Fault, FaultKind, House, HouseKind, random_house, simulate
from svr_online.alerts.alert import AlertEvent
from svr_online.arrays import Floats
from svr_online.config import ZoneSettings
from svr_online.learner import Learner, Step
from svr_online.sample import Sample
from svr_online.zone import Zone

DAY_MINUTES = 1440
SIGNALS = ("temperature", "outside", "heater")
TIME, READING, OUTSIDE, HEATER, AIR = range(5)


class Case(NamedTuple):
    """A house, the seed of its weather, and its start time."""

    seed: int
    house: House
    start: datetime

    def simulate_rows(self, minutes: int, kind: FaultKind | None = None, onset_minute: float = 0) -> Floats:
        """Return a row for each minute, with a fault of `kind` from `onset_minute` on."""
        faults = [Fault(kind, self.start + timedelta(minutes=onset_minute))] if kind else []
        observations = simulate(self.start, interval=60, seed=self.seed, house=self.house, faults=faults)
        rows = [
            (observation.time, *map(observation.readings.get, SIGNALS), observation.air_temperature)
            for observation in islice(observations, minutes)
        ]
        return np.array(rows, float)


def create_plain_case(seed: int) -> Case:
    """Return the default house with a random mass, power and dead time.

    One in four has only a frost heater, and one in five has a valve with PI control.
    """
    rng = Random(seed)
    house = House(
        air_capacity=rng.uniform(30e3, 110e3),
        mass_capacity=rng.uniform(120e3, 500e3),
        heater_power=rng.uniform(140, 240),
        heater_dead_time=60 * rng.choice([0, 5, 10, 15, 20, 30]),
    )
    month = rng.choice([1, 2, 3, 4, 5, 9, 10, 11, 12])
    if seed % 4 == 3:
        house = replace(
            house, night_set_point=5, day_set_point=5, vent_margin=17, heater_power=house.heater_power / 2
        )
        house, month = replace(house, climate=Climate(night_temperature=6)), rng.choice([1, 2, 12])
    if seed % 5 == 0:
        house = replace(
            house, heating_band=4 + house.heater_dead_time / 300, integral_time=5400, pipe_lag=600
        )
    return Case(seed, house, datetime(2026, month, 5, tzinfo=UTC))


def create_varied_case(seed: int) -> Case:
    """Return a random house in its cold season, possibly with lamps, screens and a noisy sensor."""
    house = random_house(seed, (HouseKind.THERMOSTAT, HouseKind.GLASSHOUSE)[seed % 2])
    months_after_january = Random(seed).randint(-2, 2) + 6 * (house.climate.latitude < 0)
    return Case(seed, house, datetime(2026, months_after_january % 12 + 1, 5, tzinfo=UTC))


class SamplingScheme(NamedTuple):
    """The minutes between the readings of each signal. The zone's step is five minutes."""

    name: str
    thermometer: int
    heater: int | None
    """None where the thermometer is the only signal."""


SAMPLING_SCHEMES = (
    SamplingScheme("every signal each minute", 1, 1),
    SamplingScheme("the heater each minute, the thermometers every five", 5, 1),
    SamplingScheme("every signal every five minutes", 5, 5),
    SamplingScheme("the thermometer alone, every five minutes", 5, None),
)


class _OptionalForecastLearner(Learner):
    """Can skip the forecasts, which dominate the run time and which the fault detector does not use."""

    is_forecasting = False

    def learn(self, zone_sample: Sample) -> Step:
        if self.is_forecasting:
            return super().learn(zone_sample)
        context = self.observe_sample(zone_sample)
        if self.heat:
            self.heat.learn_one(context)
        return Step(zone_sample)


class ZoneHarness:
    """A zone that is fed a simulation's rows as readings."""

    def __init__(self, scheme: SamplingScheme) -> None:
        intervals = (scheme.thermometer, scheme.thermometer, scheme.heater)[: 3 if scheme.heater else 1]
        self._intervals = list(zip(SIGNALS, intervals, strict=False))
        signals = {name: {} for name, _ in self._intervals}
        settings = ZoneSettings(target=SIGNALS[0], signals=signals)
        self.zone = Zone(settings, UTC, with_learner=False)
        self.zone.learner = self.learner = _OptionalForecastLearner(settings, UTC)
        self._minute = 0

    def feed_rows(self, rows: Floats) -> Iterator[tuple[int, AlertEvent]]:
        """Feed the `rows` that have not been fed yet, and yield each alert event with its row index."""
        for timestamp, *values in rows[self._minute :, :AIR].tolist():
            for (name, interval), value in zip(self._intervals, values, strict=False):
                if self._minute % interval == 0 and not np.isnan(value):
                    self.zone.add_reading(name, timestamp, value)
            self._minute += 1
            for event in self.zone.advance(timestamp):
                if isinstance(event, AlertEvent):
                    yield self._minute - 1, event
