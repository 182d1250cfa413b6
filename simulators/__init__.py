"""A simulated greenhouse: weather, physics, a controller, sensors and faults."""

from simulators.equipment import Airing, Fans, Hygrometer, Lamps, Period, Screen
from simulators.faults import Fault, FaultKind
from simulators.parameters import Climate, House, Moisture
from simulators.random_houses import HouseKind, random_house
from simulators.simulation import Observation, simulate

__all__ = [
    "Airing",
    "Climate",
    "Fans",
    "Fault",
    "FaultKind",
    "House",
    "HouseKind",
    "Hygrometer",
    "Lamps",
    "Moisture",
    "Observation",
    "Period",
    "Screen",
    "random_house",
    "simulate",
]
