"""The fit of the heat balance, and its forecasts."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import nnls

from svr_online.codec import decode_snapshot, encode_snapshot, is_compatible
from svr_online.heat.balance import UnavailableReason
from svr_online.heat.least_squares import solve_nonnegative_least_squares
from svr_online.heat.training_set import DAY_COUNT, TrainingSet
from svr_online.sample import Role, Sample
from tests.heat.houses import (
    WINTER,
    DetectorHarness,
    create_fault,
    drop_target,
    map_heater_signal,
    simulate_polling,
    simulate_samples,
)

MIDNIGHT_INDEX = 4 * 288


def train_harness(training_samples, **options):
    harness = DetectorHarness(**options)
    harness.learn(training_samples)
    return harness


@pytest.fixture(scope="module")
def forecaster():
    return train_harness(simulate_samples(4)).create_forecaster()


@pytest.mark.parametrize("seed", range(20))
def test_nnls_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(40, 8)) @ rng.normal(size=(8, 8)) * 10.0 ** rng.integers(-2, 3, 8)
    rows[:, 0], rows[:, 1] = 0, -rows[:, 2]
    targets = rng.normal(size=40)
    solution = solve_nonnegative_least_squares(rows, targets)
    assert (solution >= 0).all()
    assert np.linalg.norm(rows @ solution - targets) == pytest.approx(nnls(rows, targets)[1], rel=1e-4)


def test_fit_recovers_gain_loss_and_dead_time(forecaster):
    per_step = 300 / WINTER.air_capacity
    assert forecaster.balance.gain == pytest.approx(WINTER.heater_power * per_step, rel=0.2)
    assert forecaster.balance.loss == pytest.approx(6 * per_step, rel=0.3)
    assert forecaster.balance.dead_steps * 300 == WINTER.heater_dead_time


@pytest.mark.parametrize("step", [60, 300, 900])
def test_zero_input_forecast_matches_a_heater_failure(step):
    midnight_index, hour_steps = 4 * 86400 // step, 3600 // step
    house_samples = simulate_samples(
        4.2, create_fault("heater_failure", 4 + WINTER.heater_dead_time / 86400), step=step
    )
    forecast = train_harness(house_samples[:midnight_index], step=step).create_forecaster().what_if(0)
    expected = np.array(
        [sample.target for sample in house_samples[midnight_index : midnight_index + 3 * hour_steps]]
    )
    assert expected[-1] < 10
    assert abs(forecast.values[: 3 * hour_steps] - expected).mean() < 0.8
    assert forecast.lower[3 * hour_steps - 1] < expected[-1] < forecast.upper[3 * hour_steps - 1]
    assert forecast.minutes[-1] == 360


def test_heater_with_a_short_cycle_is_identified():
    fast_house = replace(WINTER, heater_dead_time=0, pipe_lag=180, day_set_point=16)
    house_samples = simulate_samples(4.1, create_fault("heater_failure", 4), house=fast_house)
    assert house_samples[MIDNIGHT_INDEX + 11].target < 13
    assert train_harness(house_samples[:MIDNIGHT_INDEX]).create_forecaster().what_if(0).values[
        11
    ] == pytest.approx(house_samples[MIDNIGHT_INDEX + 11].target, abs=0.8)


def test_heater_cycling_within_a_step_is_monitored_without_forecasts():
    fast_house = replace(WINTER, heater_dead_time=0, air_capacity=40e3, sensor_lag=180, day_set_point=16)
    house_samples, harness = (
        simulate_samples(4.1, create_fault("heater_failure", 4), house=fast_house),
        DetectorHarness(),
    )
    assert not any(harness.learn(house_samples[:MIDNIGHT_INDEX]))
    assert harness.create_forecaster() is UnavailableReason.UNCLEAR
    assert harness.learn(house_samples[MIDNIGHT_INDEX : MIDNIGHT_INDEX + 4])[-1].cause == "heater"


def test_polled_switch_does_not_add_dead_time():
    slow_house = replace(WINTER, heater_dead_time=0, hysteresis=2.5)
    balance = (
        train_harness(simulate_polling(simulate_samples(4, house=slow_house))).create_forecaster().balance
    )
    assert balance.dead_steps == 0
    assert balance.gain == pytest.approx(slow_house.heater_power * 300 / slow_house.air_capacity, rel=0.3)


def test_heater_without_effect_reports_no_effect():
    mild_house = replace(WINTER, night_set_point=2, day_set_point=2, heater_power=1e-6)
    house_samples = simulate_samples(10, house=mild_house)
    assert sum(current.inputs[0] != previous.inputs[0] for previous, current in pairwise(house_samples)) > 6
    assert train_harness(house_samples).create_forecaster() is UnavailableReason.NO_EFFECT


@pytest.mark.parametrize("seed", range(10))
def test_forecast_is_monotonic_in_the_heater_input(forecaster, seed):
    base_plan, increment = np.random.default_rng(seed).random((2, 72)) / 2
    low_forecast, high_forecast = (
        forecaster.what_if(base_plan),
        forecaster.what_if(base_plan + increment * (increment > 0.3)),
    )
    for field in ("values", "lower", "upper"):
        assert (getattr(high_forecast, field) >= getattr(low_forecast, field) - 1e-9).all()
    assert high_forecast.values[-1] > low_forecast.values[-1]


def test_percent_signal_gives_the_same_forecast(forecaster):
    valve = train_harness(
        [map_heater_signal(sample, lambda duty_cycle: 100 * duty_cycle) for sample in simulate_samples(4)]
    ).create_forecaster()
    assert valve.levels.full == 100
    assert valve.what_if(50).values == pytest.approx(forecaster.what_if(0.5).values, abs=0.01)


def test_minutes_without_heat_is_the_first_crossing_of_the_limit(forecaster):
    off = forecaster.what_if(0)
    assert forecaster.compute_minutes_without_heat(10) == off.minutes[np.argmax(off.values <= 10)]
    assert forecaster.compute_minutes_without_heat(20) == 0
    assert forecaster.compute_minutes_without_heat(-30) is None


def test_can_hold_depends_on_the_weather_forecast(forecaster):
    current = simulate_samples(4)[-1].inputs[1]
    cold_forecaster = replace(forecaster, weather=([0, 3600, 86400], [current, current - 25, current - 25]))
    assert forecaster.can_hold(12)
    assert cold_forecaster.can_hold(12) is False
    assert cold_forecaster.what_if(0).values[-1] < forecaster.what_if(0).values[-1] - 10
    assert train_harness(simulate_samples(4), roles=[Role.HEATER]).create_forecaster().can_hold(12) is None


def test_unavailable_forecast_reports_its_reason():
    rng = np.random.default_rng(0)
    constant_samples = [map_heater_signal(sample, lambda _: 1.0) for sample in simulate_samples(4)]
    uncorrelated_samples = [
        map_heater_signal(sample, lambda _: rng.integers(2)) for sample in simulate_samples(4)
    ]
    assert train_harness(simulate_samples(4)[:100]).create_forecaster() is UnavailableReason.TOO_EARLY
    assert train_harness(constant_samples).create_forecaster() is UnavailableReason.HARDLY_SWITCHED
    assert train_harness(uncorrelated_samples).create_forecaster() is UnavailableReason.NO_EFFECT
    assert (
        train_harness([*simulate_samples(4)[:-1], drop_target(simulate_samples(4)[-1])]).create_forecaster()
        is UnavailableReason.NO_READING
    )


def test_forecast_is_available_immediately_after_a_gap(forecaster):
    after_gap = train_harness([*simulate_samples(4)[:-4], simulate_samples(4)[-1]]).create_forecaster()
    assert after_gap.what_if(0).values[35] == pytest.approx(forecaster.what_if(0).values[35], abs=1)


def test_training_set_retains_heated_days_through_a_summer():
    training_set = TrainingSet(3600)
    for hour in range(24 * 100):
        duty_cycle = hour % 2 if hour < 24 * 20 else 0
        training_set.append((15, 15, 15, duty_cycle, duty_cycle, 5, 0, hour % 24, True, True))
    assert np.nansum(training_set.get_series().heater) == 12 * DAY_COUNT / 2


def test_restored_snapshot_continues_identically():
    house_samples = simulate_samples(4.2, create_fault("heater_failure", 4))
    original, restored = DetectorHarness(), DetectorHarness()
    original.learn(house_samples[:700])
    for name in ("history", "heat", "detector"):
        snapshot = decode_snapshot(encode_snapshot(getattr(original, name).get_snapshot()))
        assert is_compatible(snapshot, getattr(restored, name).get_snapshot())
        getattr(restored, name).restore_snapshot(snapshot)
    assert (
        restored.create_forecaster().what_if(1).values.tobytes()
        == original.create_forecaster().what_if(1).values.tobytes()
    )
    assert restored.learn(house_samples[700:]) == original.learn(house_samples[700:])
    assert encode_snapshot(restored.heat.get_snapshot()) == encode_snapshot(original.heat.get_snapshot())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [420, 1800, 3600])
@pytest.mark.parametrize("seed", range(4))
def test_forecast_is_finite_despite_gaps_and_outliers(step, seed):
    rng, harness = np.random.default_rng(seed), DetectorHarness(step=step)
    timestamp, air, forecast_count = 1_800_000_000, 15.0, 0
    for step_index in range(6 * 86400 // step):
        heater = float(rng.integers(2))
        air += step / 3600 * (3 * heater - 0.3 * (air - 10)) + rng.normal(0, 0.05 * seed)
        values = np.array([air, heater, 10.0])
        values[rng.random(3) < 0.005] = np.nan
        if seed == 3 and step_index == 50:
            values[2] = 1e11
        timestamp += step * (1 if rng.random() > 0.005 else int(rng.integers(-50, 50)))
        target, *inputs = values.tolist()
        is_measured = not np.isnan(target)
        harness.learn([Sample(timestamp, target, inputs, inputs, is_measured, is_measured)])
        if step_index % 10 == 0 and not isinstance(
            forecaster := harness.create_forecaster(), UnavailableReason
        ):
            off, on = forecaster.what_if(0), forecaster.what_if(1)
            assert np.isfinite([off.lower, on.upper]).all()
            assert (off.values <= on.values).all()
            assert forecaster.can_hold(5) is not None
            forecast_count += 1
    assert forecast_count or seed == 3
