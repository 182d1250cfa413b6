"""Finite simulation runs, and accessors for their observations."""

from datetime import UTC, datetime
from itertools import islice

from simulators import simulate

WINTER = datetime(2026, 1, 15, tzinfo=UTC)
SUMMER = datetime(2026, 7, 15, tzinfo=UTC)


def simulate_hours(start, hours, interval=300, **options):
    return list(islice(simulate(start, interval=interval, **options), round(hours * 3600 / interval)))


def get_readings(observations, signal):
    return [observation.readings[signal] for observation in observations]


def get_air_temperatures(observations):
    return [observation.air_temperature for observation in observations]
