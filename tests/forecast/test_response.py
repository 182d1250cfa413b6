"""The response model's parts, and the data on which a regression on lags easily goes wrong."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.forecast.loop.response.basis import (
    FILTER_LENGTH,
    POLES,
    compute_terms,
    delay_signal,
    iterate_filtered,
)
from svr_online.forecast.loop.response.dynamics import Dynamics
from svr_online.forecast.loop.response.response_fitter import ResponseFitter
from svr_online.forecast.loop.response.training_rows import INTERPOLATED_WEIGHT, compute_row_weights
from svr_online.history import STEP_CAPACITY
from tests.forecast.loop_harness import LoopHarness
from tests.forecast.test_plants import generate_levels, simulate_lag
from tests.support.zones import build_series, run_zone


def apply_filters(signals):
    return np.concatenate(list(iterate_filtered(signals)))


def fit_dynamics(*columns):
    """Fit the output and the inputs in `columns`, of which the first input is planned."""
    history = np.column_stack(columns)
    return ResponseFitter(history, np.ones(len(history)), [1], {}, max_lag=30).fit(0, {}).dynamics


def compute_gain(dynamics, *columns, low=1.0, high=4.0):
    """Return the simulated steady-state gain of the first input."""
    history = np.column_stack(columns)
    future = np.tile(history[-1], (2, 80, 1))
    future[0, :, 1], future[1, :, 1] = low, high
    return (dynamics.simulate(history, future[1]) - dynamics.simulate(history, future[0]))[-1] / (high - low)


def add_noise(values):
    return values + np.random.default_rng(0).normal(0, 0.05, len(values))


def test_filters_match_exponential_moving_averages():
    signals = np.random.default_rng(0).normal(size=(400, 2))
    for index, pole in enumerate(POLES):
        expected = pd.DataFrame(signals).ewm(alpha=1 - pole, adjust=False).mean().to_numpy()
        assert apply_filters(signals)[:, index] == pytest.approx(expected, abs=1e-3)


@settings(max_examples=10)
@given(st.integers(0, 99), st.lists(st.integers(0, 9), max_size=3))
def test_simulation_matches_iterated_one_step_regression(seed, input_lags):
    random, lags = np.random.default_rng(seed), [1, *input_lags]
    rows = random.uniform(-0.2, 1.2, (306, len(lags)))
    weights = random.normal(0, 0.03, (compute_terms(rows).shape[1], len(POLES)))
    dynamics = Dynamics(
        list(range(len(lags))), lags, [0] * len(lags), [1] * len(lags), weights.tolist(), 0.01
    )
    simulated = dynamics.simulate(rows[:300], rows[300:])
    for step in range(300, 306):
        signals = np.column_stack([delay_signal(rows[:, column], lag) for column, lag in enumerate(lags)])
        features = apply_filters(compute_terms(signals))[step]
        rows[step, 0] = rows[step - 1, 0] + 0.01 + (features * weights.T).sum()
    assert simulated == pytest.approx(rows[300:, 0], abs=1e-3)


def test_nonlinear_gain_is_learned():
    drive = generate_levels(0, 800)
    columns = add_noise(simulate_lag(drive**2, 5)), drive
    dynamics = fit_dynamics(*columns)
    assert compute_gain(dynamics, *columns, low=1, high=2) == pytest.approx(3, rel=0.1)
    assert compute_gain(dynamics, *columns, low=3, high=4) == pytest.approx(7, rel=0.1)


def test_outlier_does_not_change_the_gain():
    drive = generate_levels(0, 800)
    outputs = add_noise(2 * simulate_lag(drive, 5))
    outputs[300] += 30
    assert compute_gain(fit_dynamics(outputs, drive), outputs, drive) == pytest.approx(2, rel=0.05)


def test_controller_that_reacts_within_the_step_does_not_reverse_the_gain():
    random, state, outputs, drives = np.random.default_rng(0), 0.0, [], [0.0] * 4
    for set_point in 3 * generate_levels(0, 800):
        state += (2 * drives[-4] - state) / 8
        outputs.append(state + random.normal(0, 0.5))
        drives.append(0.8 * (set_point - outputs[-1]))
    columns = outputs, drives[4:]
    assert compute_gain(fit_dynamics(*columns), *columns) == pytest.approx(2, rel=0.15)


def test_input_that_follows_a_planned_input_is_part_of_the_plant():
    set_point = generate_levels(0, 800)
    actuator = simulate_lag(set_point, 2) + np.random.default_rng(1).normal(0, 0.05, 800)
    columns = add_noise(2 * simulate_lag(actuator, 3)), set_point, actuator
    dynamics = fit_dynamics(*columns)
    assert dynamics.columns == [0, 1]
    assert compute_gain(dynamics, *columns) == pytest.approx(2, rel=0.05)


def train_loop(drive):
    harness = LoopHarness(step=60, step_count=10, inputs=["u"], known_ahead=["u"], budget=10)
    for output, value in zip(add_noise(2 * simulate_lag(drive, 3)), drive, strict=True):
        harness.learn(output, value)
    return harness


def test_planned_input_is_not_forgotten_while_it_is_constant():
    harness = train_loop(np.concatenate([generate_levels(0), np.full(STEP_CAPACITY + 300, 2.0)]))
    harness.model.response.check_plan("u", np.array([4.0]))
    low, high = (harness.forecast(plan=[value])[1, -1] for value in (1.0, 4.0))
    assert high - low == pytest.approx(6 * (1 - (7 / 8) ** 7), rel=0.1)


def test_input_that_stays_missing_is_not_taken_for_zero():
    harness = train_loop(1000 + generate_levels(0))
    harness.regression.fixed_tolerance = np.inf
    for _ in range(FILTER_LENGTH + 20):
        harness.learn(2005.0, np.nan)
    assert harness.model.response.forecast(harness.history, harness.history.sample.planned) == pytest.approx(
        2005, abs=3
    )


def test_idle_model_is_refitted_soon_after_a_planned_input_starts_to_move():
    harness = train_loop(np.concatenate([np.full(1200, 2.0), generate_levels(0, 250)]))
    assert harness.model.response.lags == {"u": 3}


@pytest.fixture(scope="module")
def heated_harness():
    """A heater that has an inverse response, which an unconstrained model would reproduce."""
    drive = generate_levels(0, 500)
    outputs = add_noise(3 * simulate_lag(simulate_lag(drive, 2), 0) - simulate_lag(drive, 1))
    harness = LoopHarness(step=60, step_count=20, inputs=["u"], known_ahead=["u"], heater="u", budget=10)
    for output, value in zip(outputs, drive, strict=True):
        harness.learn(output, value)
    return harness


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0, 5), st.floats(0, 5)), min_size=20, max_size=20))
def test_less_planned_heat_is_never_warmer(heated_harness, pairs):
    less, more = (heated_harness.forecast(plan=plan) for plan in np.sort(pairs).T)
    assert (less <= more + 1e-9).all()


def test_more_planned_heat_is_warmer(heated_harness):
    less, more = (heated_harness.forecast(plan=[value])[1, -1] for value in (1.0, 4.0))
    assert more - less > 2


def test_rows_have_little_weight_in_a_short_gap_and_none_around_a_long_gap():
    outputs = np.ones(70)
    outputs[20:22] = outputs[30:50] = outputs[68:] = np.nan
    expected = np.repeat([0, 1, INTERPOLATED_WEIGHT, 1, 0, 1, 0], [12, 8, 3, 7, 32, 6, 2])
    assert compute_row_weights(outputs).tolist() == expected.tolist()


def test_fall_from_an_exact_cycle_is_not_forecast_to_rebound():
    indices = np.arange(4 * 96)
    cycle = (8 + 5 * np.cos(indices / 96 * 2 * np.pi) + 0.2 * np.sin(1.5 * indices)).round(1)
    values = np.append(cycle[:-80], cycle[-81] - 1 - 0.6 * np.arange(5))
    zone, steps, _ = run_zone({"temperature": build_series("temperature", values, 900)}, step="15min")
    assert zone.learner.loop.response.validation.weight > 0.5
    assert steps[-1].forecast.values[0] < values[-1] + 0.5
