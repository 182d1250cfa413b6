"""Simulated houses as samples, with a weather forecast that has autocorrelated errors."""

from datetime import UTC
from functools import cache
from itertools import islice

import numpy as np

from simulators import Climate, House, simulate
from svr_online.forecast.distribution import MEDIAN, Direction
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.periods import PeriodScores
from svr_online.sample import Sample
from tests.support.zones import DAY, START, T0, create_test_zone

HOUR = 3600
UNHEATED = House(heater_power=0)
MILD = Climate(night_temperature=14, seasonal_swing=1, spell_spread=1)


def simulate_temperatures(house, days, step=900, seed=0, faults=()):
    """Return the inside and outside temperatures."""
    return np.array(_simulate_readings(house, days, step, seed, tuple(faults)))


@cache
def _simulate_readings(house, days, step, seed, faults):
    observations = simulate(
        START, interval=step, house=house, seed=seed, faults=faults, tick=60 if house.heater_power else 300
    )
    readings = [observation.readings for observation in islice(observations, int(days * DAY // step))]
    return [[row[name] for row in readings] for name in ("temperature", "outside")]


def create_weather_forecast(outside, step=900):
    """Return `outside` with a bias of 1 °C, and errors of 1.3 °C that are correlated over eight hours."""
    knots = np.arange(0, len(outside), 8 * HOUR / step)
    errors = np.random.default_rng(1).normal(1, 1.6, len(knots))
    return outside + np.interp(np.arange(len(outside)), knots, errors)


def build_samples(temperature, outside=None, plan=None, step=900, start=T0):
    """Return samples whose inputs are `outside` and `plan`."""
    timestamps = start + step * np.arange(len(temperature))
    outside = np.full(len(timestamps), np.nan) if outside is None else outside
    plan = np.full(len(timestamps), np.nan) if plan is None else plan
    lead_seconds = Horizons(step, step).plan_seconds
    plans = np.interp(timestamps[:, None, None] + lead_seconds, timestamps, plan, right=np.nan).tolist()
    return [
        Sample(
            timestamp,
            value,
            inputs := [outside_value, planned[0][0]],
            inputs,
            planned=planned,
        )
        for timestamp, value, outside_value, planned in zip(
            timestamps.tolist(), temperature.tolist(), outside.tolist(), plans, strict=True
        )
    ]


def create_learner(step=900, plan="unused", timezone=UTC):
    """Return a learner with an `outside` input and the planned input `plan`. Only "weather" has a role.

    Inputs are sorted by name, so `plan` must come after "outside".
    """
    zone = create_test_zone(
        ["outside"],
        timezone,
        signals={plan: {"known_ahead": True}},
        step=f"{step}s",
        horizon=f"{step}s",
        model={"budget": 50},
    )
    return zone.learner


def train_learner(samples, **options):
    learner = create_learner(**options)
    for sample in samples:
        learner.learn(sample)
    return learner


def forecast_low(learner, limit=None):
    return forecast_extreme(learner, Direction.LOW, limit)


def forecast_extreme(learner, direction, limit=None):
    forecast = learner.get_period_forecast(direction)
    return forecast and forecast._replace(limit=limit).get_extreme()


def get_nights(learner):
    return learner.period_logs[0].records


def score_nights(learner):
    return PeriodScores.from_records(get_nights(learner))


def get_median_curve(learner):
    """Return the median now and at each of the next 24 hours."""
    return learner.distribution.get_quantiles(HOUR * np.arange(25.0))[MEDIAN]


def truncate_samples(all_samples, day, hour):
    return [sample for sample in all_samples if sample.time <= T0 + day * DAY + hour * HOUR]
