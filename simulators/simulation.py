"""The simulator's entry point: an infinite iterator of observations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from simulators.faults import SENSOR_FAULTS, Fault, FaultKind, FaultSchedule
from simulators.greenhouse import Greenhouse
from simulators.parameters import House
from simulators.sensor_model import HumiditySensor, Sensors
from simulators.timebase import DEFAULT_TICK, HOUR

DEFAULT_HOUSE = House()


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """The readings at one instant, and the ground truth.

    Commands, heat, vent position and faults are those in effect from `time` onwards.
    """

    time: float
    """Unix seconds."""
    readings: dict[str, float]
    """temperature and outside (°C), radiation (W/m²), wind (m/s), heater (0 to 1) and vent (percent).

    A house that has them adds fans and screen (percent), and lamps (0 or 1). A hygrometer adds humidity
    (percent).
    """
    air_temperature: float
    """°C."""
    mass_temperature: float
    """°C."""
    vapour_density: float | None = None
    """g/m³, or None if the house has no hygrometer."""
    set_point: float
    """°C, the heating set point."""
    heat_due: float
    """W/m² demanded by the command of one dead time ago."""
    heat_delivered: float
    """W/m² that reach the air."""
    vent_position: float
    """The actual vent opening, in percent."""
    faults: frozenset[FaultKind]


def simulate(
    start: datetime,
    *,
    interval: float = 300,
    seed: int = 0,
    house: House = DEFAULT_HOUSE,
    faults: Sequence[Fault] = (),
    tick: float = DEFAULT_TICK,
) -> Iterator[Observation]:
    """Yield an `Observation` at `start` and every `interval` seconds after it, indefinitely.

    The sun and the set points follow the local time in `start`'s time zone. `interval` affects neither
    weather nor physics, and a fault has no effect before its start. The weather and the controller are
    updated every `tick` seconds, so a longer tick is faster and less accurate.

    >>> observation = next(simulate(datetime.fromisoformat("2026-01-15T00:00+01:00")))
    >>> list(observation.readings)
    ['temperature', 'outside', 'radiation', 'wind', 'heater', 'vent']
    """
    if start.utcoffset() is None:
        raise ValueError("start needs a time zone, such as tzinfo=UTC")
    if not 0 < interval < math.inf:
        raise ValueError(f"interval must be a number of seconds above 0, not {interval}")
    if not 1 <= tick <= HOUR:
        raise ValueError(f"tick must lie between 1 and 3600 seconds, not {tick}")
    # A fault transition splits an integration step, and the thermostat would amplify that small difference.
    house_faults = [fault for fault in faults if fault.kind not in SENSOR_FAULTS]
    greenhouse = Greenhouse(house, start, seed, FaultSchedule(house_faults), tick)
    sensors = Sensors(house, seed, interval)
    hygrometer = HumiditySensor(house.hygrometer, seed, interval) if house.hygrometer else None
    schedule = FaultSchedule(faults)
    start_timestamp = start.timestamp()
    return (
        _build_observation(greenhouse, sensors, hygrometer, schedule, start_timestamp + index * interval)
        for index in count()
    )


def _build_observation(
    greenhouse: Greenhouse,
    sensors: Sensors,
    hygrometer: HumiditySensor | None,
    schedule: FaultSchedule,
    timestamp: float,
) -> Observation:
    air, mass = greenhouse.run_until(timestamp)
    faults = schedule.get_active_faults(timestamp)
    sensed_temperature, outdoors = air + greenhouse.thermometer_error, greenhouse.forcing.outdoors
    readings = sensors.take_readings(sensed_temperature, outdoors, faults)
    readings |= greenhouse.controller.get_commands()
    vapour = greenhouse.vapour
    if hygrometer and vapour:
        # Always sampled, so that a fault does not shift the random stream of later readings.
        humidity = hygrometer.take_reading(
            vapour.sensed_density, sensed_temperature, outdoors.radiation, faults
        )
        if "temperature" in readings:  # one message carries both
            readings["humidity"] = humidity
    return Observation(
        time=timestamp,
        readings=readings,
        air_temperature=air,
        mass_temperature=mass,
        vapour_density=vapour.density if vapour else None,
        set_point=greenhouse.controller.grower_schedule.set_point,
        heat_due=greenhouse.heat_due,
        heat_delivered=greenhouse.forcing.heat,
        vent_position=greenhouse.vent_position,
        faults=faults,
    )
