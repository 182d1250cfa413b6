"""The committed weights, on simulated houses that they were not trained on, and on what is no greenhouse."""

from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest

from simulators import HouseKind, random_house, simulate
from svr_online.forecast.distribution import LOWER, MEDIAN, UPPER
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.house_clock import HouseClock
from svr_online.forecast.interface import FaultState, ForecastContext
from svr_online.forecast.prior.prior_model import PriorModel, PriorSignals
from svr_online.forecast.settings import ModelSettings
from svr_online.history import TARGET, History
from svr_online.quantity import TEMPERATURE
from svr_online.sample import Sample
from tests.support.zones import T0, build_series, compute_step_mae, run_zone

HOURS = 3600.0 * np.arange(1, 25)
UNSEEN_SEED = 1_000_000  # training counts its houses' seeds from 0


def simulate_readings(seed, days, step):
    kind = list(HouseKind)[seed % len(HouseKind)]
    start, seed = datetime(2026, 4, 1, tzinfo=UTC), UNSEEN_SEED + seed
    observations = simulate(start, interval=step, seed=seed, house=random_house(seed, kind), tick=300)
    return np.array(
        [item.readings.get("temperature", np.nan) for item in islice(observations, days * 86400 // step)]
    )


class PriorHarness:
    """A prior with a history of its own."""

    def __init__(self, step):
        self.history = History(step, UTC, 0)
        self.prior = PriorModel(
            TEMPERATURE, Horizons(step, step), HouseClock(UTC, None), PriorSignals(TARGET)
        )

    def forecast(self, timestamp, value, fault_state=FaultState.HEALTHY, **fields):
        self.history.append(Sample(timestamp, value, [], [], **fields))
        context = ForecastContext(self.history, [], fault_state)
        self.prior.learn_one(context)
        return self.prior.forecast(context)


def score_prior(readings, step, first_day, lead_seconds):
    """Return the hourly forecasts' mean error, that of "no change", and the band's coverage."""
    harness, lead, rows = PriorHarness(step), lead_seconds // step, []
    for index, reading in enumerate(readings[:-lead]):
        if index * step % 3600:
            harness.history.append(Sample(T0 + index * step, reading, [], []))
        elif (
            distribution := harness.forecast(T0 + index * step, reading)
        ) and index * step >= first_day * 86400:
            quantiles, measured = (
                distribution.get_quantiles(np.array([lead_seconds]))[:, 0],
                readings[index + lead],
            )
            rows.append(
                (
                    abs(measured - quantiles[MEDIAN]),
                    abs(measured - reading),
                    quantiles[LOWER] <= measured <= quantiles[UPPER],
                )
            )
    rows = np.array(rows)
    return rows[np.isfinite(rows).all(axis=1)].mean(axis=0)


@pytest.mark.parametrize(("step", "hours"), [(60, 3), (300, 3), (300, 14), (900, 3), (3600, 3)])
def test_prior_halves_the_error_of_no_change_with_a_calibrated_band(step, hours):
    scores = [score_prior(simulate_readings(seed, 6, step), step, 3, 3600 * hours) for seed in range(4)]
    error, no_change_error, coverage = np.mean(scores, axis=0)
    assert error < 0.55 * no_change_error
    assert 0.8 < coverage < 0.97


def test_prior_beats_no_change_on_the_first_day():
    scores = [score_prior(simulate_readings(seed, 1, 300), 300, 0, 10800) for seed in range(12)]
    error, no_change_error, _ = np.mean(scores, axis=0)
    assert error < 0.8 * no_change_error


def test_regression_learns_a_cycle_that_the_network_has_not_seen():
    hours = np.arange(24 * 50)
    readings = 15 + 6 * np.cos(hours * np.pi / 12) * (-1) ** (hours // 24)
    early, late = (score_prior(readings[: 24 * (day + 4)], 3600, day, 6 * 3600)[0] for day in (2, 46))
    assert late < 0.5 * early


def test_held_value_keeps_the_forecast_from_its_reading():
    harness = PriorHarness(300)
    expected = harness.forecast(T0 + 8 * 3600, 15.0).get_quantiles(HOURS[:-1] + 600)
    held = harness.forecast(T0 + 8 * 3600 + 600, 15.0, measured=False, trusted=False)
    assert held.get_quantiles(HOURS[:-1]) == pytest.approx(expected, abs=0.3)
    assert harness.history.grid_time == T0 + 8 * 3600


@pytest.mark.parametrize(("fault_state", "sign"), [(FaultState.FAILED, -1), (FaultState.TOO_WARM, 1)])
def test_fault_state_continues_the_excursion(fault_state, sign):
    def forecast_change(state):
        harness, noise = PriorHarness(300), np.random.default_rng(0).normal(0, 0.03, 4 * 288)
        readings = np.append(
            10 + 0.5 * np.sin(np.arange(4 * 288) * 0.7) + noise, 10 + sign * 0.45 * np.arange(1, 7)
        )
        for index, reading in enumerate(readings[:-1]):
            harness.history.append(Sample(T0 + 300 * index, reading, [], []))
        distribution = harness.forecast(T0 + 300 * (index + 1), readings[-1], state)
        return sign * (distribution.get_quantiles(HOURS[:1])[MEDIAN, 0] - readings[-1])

    assert forecast_change(fault_state) > max(forecast_change(FaultState.HEALTHY), 1)


@pytest.mark.parametrize(
    ("model", "used"),
    [
        ({}, True),
        ({"C": 1}, True),
        ({"prior": False}, False),
        ({"kernel": "rbf"}, False),
        ({"predict": "level"}, False),
        ({"kernel": "rbf", "prior": True}, True),
    ],
)
def test_only_the_default_model_has_the_prior_unless_told(model, used):
    assert ModelSettings(**model).uses_prior is used


def test_the_prior_helps_a_zone_in_its_first_days():
    logs = [
        {"temperature": build_series("temperature", simulate_readings(seed, 2, 900), 900)}
        for seed in range(4)
    ]
    both, alone = (
        sum(compute_step_mae(run_zone(log, step="15min", model={"prior": on})[1]) for log in logs)
        for on in (True, False)
    )
    assert both < 0.9 * alone


def test_a_cold_store_loses_nothing():
    minutes = 5 * np.arange(288 * 7)
    compressor, defrost = minutes % 47 / 47, 4 * np.exp(-(minutes % 420) / 25)
    readings = -20 + 1.5 * compressor + defrost + np.random.default_rng(0).normal(0, 0.05, len(minutes))
    log = {"temperature": build_series("temperature", readings.round(1))}
    both, alone = (compute_step_mae(run_zone(log, model={"prior": on})[1][288 * 4 :]) for on in (True, False))
    assert both < 1.03 * alone
