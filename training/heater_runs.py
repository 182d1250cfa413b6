"""Simulated heated houses: a healthy run of each, and short forks of it in which the heater fails."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

from simulators import Climate, Fault, FaultKind, House, HouseKind, random_house
from simulators.faults import FaultSchedule
from simulators.greenhouse import Greenhouse
from simulators.sensor_model import Sensors

DAY_MINUTES = 1440
RUN_MINUTES = 14 * DAY_MINUTES
FORKS_PER_DAY = 3
FORK_MINUTES = 300
MAX_DEFICIT = 6.0  # °C below the healthy run, at which a fork ends

type Row = tuple[float, float, float, float, float]
"""The thermometer's reading, the outside air, the radiation, the heater's command and the true air."""


class Fork(NamedTuple):
    """The rows from `onset_minute` on, with a fault of `kind`."""

    kind: FaultKind
    onset_minute: int
    weight: int
    """The number of random onsets that it stands for. Those of an idle heater have the same effect."""
    rows: list[Row]


class _SwitchableSchedule(FaultSchedule):
    """A schedule to which a fault can be added while the simulation runs, at any whole minute."""

    added_faults: frozenset[FaultKind] = frozenset()

    def get_active_faults(self, timestamp: float) -> frozenset[FaultKind]:
        return super().get_active_faults(timestamp) | self.added_faults

    def get_next_transition_time(self, timestamp: float) -> float:
        return timestamp + 60


class _Run:
    """A simulation that can be copied."""

    def __init__(self, house: House, start: datetime, seed: int, faults: Sequence[Fault]) -> None:
        self.schedule, self._timestamp = _SwitchableSchedule(faults), start.timestamp()
        self._greenhouse = Greenhouse(house, start, seed, self.schedule, 60)
        self._sensors = Sensors(house, seed, 60)

    def simulate_minute(self) -> Row:
        greenhouse = self._greenhouse
        air = greenhouse.run_until(self._timestamp).air
        self._timestamp += 60
        readings = self._sensors.take_readings(
            air + greenhouse.thermometer_error, greenhouse.forcing.outdoors, frozenset()
        )
        reading = readings.get("temperature", float("nan"))
        return reading, readings["outside"], readings["radiation"], greenhouse.controller.heater, air


def simulate_house(seed: int) -> tuple[list[Row], list[Fork]]:
    """Return a row for each minute of a random healthy house, and its forks."""
    rng = Random(f"{seed} heater training")
    house, start = _sample_house(seed, rng)
    door_count = rng.choice((0, 0, 0, 3, 10))
    doors = [
        Fault(FaultKind.OPEN_DOOR, start + timedelta(minutes=minute), 60 * rng.randint(1, 4))
        for minute in rng.sample(range(RUN_MINUTES), door_count)
    ]
    run = _Run(replace(house, door_area=rng.uniform(0.005, 0.03)), start, seed, doors)
    rows: list[Row] = []
    forks: list[Fork] = []
    running_forks: list[tuple[_Run, Fork]] = []
    pending_count = 0
    for minute in range(RUN_MINUTES):
        pending_count += minute > DAY_MINUTES and rng.random() < FORKS_PER_DAY / DAY_MINUTES
        if pending_count and rows[-1][3] > 0:
            kind = rng.choices((FaultKind.HEATER_FAILURE, FaultKind.HEATER_HALF_POWER), (2, 1))[0]
            forks.append(Fork(kind, minute, pending_count, []))
            running_forks.append((deepcopy(run, {id(house): house}), forks[-1]))
            running_forks[-1][0].schedule.added_faults = frozenset({kind})
            pending_count = 0
        rows.append(run.simulate_minute())
        for forked_run, fork in running_forks:
            fork.rows.append(forked_run.simulate_minute())
        running_forks = [
            (forked_run, fork)
            for forked_run, fork in running_forks
            if len(fork.rows) < FORK_MINUTES and rows[-1][4] - fork.rows[-1][4] < MAX_DEFICIT
        ]
    return rows, forks


def _sample_house(seed: int, rng: Random) -> tuple[House, datetime]:
    """Return a heated house, and a start time that is mostly in its cold season."""
    kinds = HouseKind.THERMOSTAT, HouseKind.GLASSHOUSE, HouseKind.FAN_AND_PAD, None
    kind = rng.choices(kinds, (33, 30, 7, 30))[0]
    house = random_house(seed, kind) if kind else _sample_plain_house(rng)
    if rng.random() < 0.3:
        house = replace(house, heater_dead_time=house.heater_dead_time + rng.uniform(0, 300))
    month = (round(rng.gauss(0, 1.9)) + 6 * (house.climate.latitude < 0)) % 12 + 1
    return house, datetime(2026, month, rng.randint(1, 28), tzinfo=UTC)


def _sample_plain_house(rng: Random) -> House:
    """Return a house with fixed set points, a good thermometer and no equipment but heater and vents."""
    night_set_point = rng.uniform(2, 8) if rng.random() < 0.25 else rng.uniform(10, 18)
    is_frost_heated = night_set_point < 10
    dead_time = 60 * rng.choice((0, 0, 5, 10, 10, 15, 20, 30))
    house = House(
        climate=Climate(
            night_temperature=rng.uniform(2, 9), spell_spread=rng.uniform(0, 4), wind=rng.uniform(1, 4.5)
        ),
        air_capacity=rng.uniform(25e3, 120e3),
        mass_capacity=rng.uniform(100e3, 550e3),
        heater_power=rng.uniform(120, 320) / (1 + is_frost_heated),
        heater_dead_time=dead_time,
        night_set_point=night_set_point,
        day_set_point=night_set_point + (0 if is_frost_heated else rng.choice((0, 2, 4, 4, 5))),
        vent_margin=17 if is_frost_heated else rng.uniform(2, 5),
        hysteresis=rng.choice((0.3, 0.3, 0.3, 0.6, 1, 2)),
        sensor_lag=rng.choice((0, 0, 0, 60, 180)),
    )
    if rng.random() < 0.22:
        band = rng.uniform(3, 6) + dead_time / 300
        return replace(house, heating_band=band, integral_time=5400, pipe_lag=rng.choice((0, 600, 600)))
    return house
