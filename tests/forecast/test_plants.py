"""`Forecaster` on plants that are not greenhouses."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from svr_online import Forecaster

HORIZON, STEP_COUNT = 20, 400
TIME_CONSTANT, NOISE = 8, 0.05
GAINS, LAGS = {"steam": 2.0, "water": -1.0}, {"steam": 7, "water": 3}
PAPER_PRESET = yaml.safe_load((Path(__file__).parents[2] / "config/paper.yaml").read_text())


def generate_levels(seed, step_count=STEP_COUNT):
    random = np.random.default_rng(seed)
    return np.repeat(random.uniform(0, 5, step_count), random.integers(5, 25, step_count))[:step_count]


def simulate_lag(drive, lag):
    """Return a first-order response that `drive` first affects `lag` steps later."""
    delayed = np.concatenate([np.full(lag, drive[0]), drive])[: len(drive)]
    return pd.Series(delayed).ewm(alpha=1 / TIME_CONSTANT, adjust=False).mean().to_numpy()


def simulate_plant():
    inputs = {name: generate_levels(seed) for seed, name in enumerate(GAINS)}
    output = sum(GAINS[name] * simulate_lag(inputs[name], LAGS[name]) for name in GAINS)
    return output + np.random.default_rng(9).normal(0, NOISE, STEP_COUNT), inputs


def train_forecaster(outputs, inputs, step=1, plans_come_true=False, **options):
    options = {"known_ahead": list(inputs), "budget": 500} | options
    forecaster = Forecaster(step=f"{step}s", horizon=f"{HORIZON * step}s", inputs=list(inputs), **options)
    for index, output in enumerate(outputs):
        plans = {name: values[index + 1 : index + 1 + HORIZON] for name, values in inputs.items()}
        row = {name: values[index] for name, values in inputs.items()}
        forecaster.update(step * index, output, row, plans if plans_come_true else None)
    return forecaster


def compute_effect(forecaster, name):
    """Return the learned response to a step of 3 in the input `name`."""
    return forecaster.what_if({name: 4}).values - forecaster.what_if({name: 1}).values


def compute_true_effect(gain, lag):
    return gain * simulate_lag(np.array([0.0] + [3.0] * HORIZON), lag)[1:]


@pytest.fixture(scope="module")
def forecaster():
    return train_forecaster(*simulate_plant())


@pytest.fixture(scope="module")
def planned_forecaster():
    return train_forecaster(*simulate_plant(), step=60, plans_come_true=True)


@pytest.mark.parametrize("name", GAINS)
def test_what_if_has_the_sign_delay_and_size_of_each_input(forecaster, name):
    effect = compute_effect(forecaster, name)
    assert effect == pytest.approx(compute_true_effect(GAINS[name], LAGS[name]), abs=0.15)
    assert not effect[: LAGS[name] - 1].any()
    assert 60 * forecaster.dead_time_minutes[name] == pytest.approx(LAGS[name], abs=1)


def test_what_if_is_correct_under_the_paper_preset():
    forecaster = train_forecaster(*simulate_plant(), step=300, **PAPER_PRESET["zones"]["paper"]["model"])
    expected = compute_true_effect(GAINS["steam"], LAGS["steam"])
    assert compute_effect(forecaster, "steam") == pytest.approx(expected, abs=0.15)


@settings(max_examples=20)
@given(st.integers(0, HORIZON - 1), st.floats(0, 5), st.sampled_from(list(GAINS)))
def test_plan_does_not_change_earlier_steps(forecaster, index, value, name):
    plan = np.full(HORIZON, 2.0)
    expected = forecaster.what_if({name: plan}).values[:index]
    plan[index:] = value
    assert np.array_equal(forecaster.what_if({name: plan}).values[:index], expected)


def test_what_if_band_is_near_the_noise_level_although_no_plan_was_carried_out(forecaster):
    forecast = forecaster.what_if({"steam": 3})
    assert NOISE < (forecast.upper - forecast.values)[-1] < 10 * NOISE


def test_what_if_refuses_plan_far_outside_the_observed_range(forecaster):
    with pytest.raises(ValueError, match="outside its observed range"):
        forecaster.what_if({"steam": 50})


@pytest.mark.parametrize("values", [np.full(150, 2.0), generate_levels(5)], ids=["constant", "unrelated"])
def test_what_if_refuses_input_without_observed_effect(values):
    outputs, inputs = simulate_plant()
    forecaster = train_forecaster(outputs[:150], inputs | {"other": values})
    with pytest.raises(ValueError, match="cannot tell what 'other' would do"):
        forecaster.what_if({"other": 3})


def test_what_if_refuses_during_warm_up():
    outputs, inputs = simulate_plant()
    with pytest.raises(ValueError, match="warming up"):
        train_forecaster(outputs[:20], inputs).what_if({"steam": 3})


@pytest.mark.parametrize(("output_factor", "input_factor"), [(1000, 1), (0.001, 1000)])
def test_forecast_is_scale_invariant(planned_forecaster, output_factor, input_factor):
    outputs, inputs = simulate_plant()
    inputs["steam"] *= input_factor
    scaled = train_forecaster(output_factor * outputs, inputs, step=60, plans_come_true=True)
    expected = planned_forecaster.forecast.values
    assert scaled.forecast.values / output_factor == pytest.approx(expected, abs=NOISE)


def test_default_tolerance_skips_most_refits_without_losing_accuracy(planned_forecaster):
    always = train_forecaster(*simulate_plant(), step=60, plans_come_true=True, tolerance=0)
    assert planned_forecaster.refits < always.refits / 2
    assert planned_forecaster.refit_fraction < 0.5 < 0.95 < always.refit_fraction
    assert planned_forecaster.mae[HORIZON] < 1.05 * always.mae[HORIZON]


def test_input_that_is_not_known_ahead_improves_forecast_within_its_dead_time():
    drive = generate_levels(0, 700)
    outputs = 2 * simulate_lag(drive, HORIZON + 5) + np.random.default_rng(0).normal(0, NOISE, 700)
    forecaster = train_forecaster(outputs[:-HORIZON], {"feed": drive}, known_ahead=[])
    assert np.abs(forecaster.forecast.values - outputs[-HORIZON:]).mean() < 2 * NOISE


@pytest.mark.parametrize(("gain", "lag"), [(-2, 4), (2, 10)])
def test_model_follows_change_in_gain_or_dead_time(gain, lag):
    drive = generate_levels(0, 750)
    outputs = np.concatenate([2 * simulate_lag(drive, 4)[:400], gain * simulate_lag(drive, lag)[400:]])
    forecaster = train_forecaster(outputs + np.random.default_rng(0).normal(0, NOISE, 750), {"u": drive})
    assert compute_effect(forecaster, "u") == pytest.approx(compute_true_effect(gain, lag), abs=0.3)


def test_automatic_capacity_and_epsilon_follow_the_noise_and_numbers_are_kept():
    wave = np.sin(np.arange(400) / 3)
    noise = np.random.default_rng(0).normal(0, 1, len(wave))
    clean, noisy = (train_forecaster(wave + size * noise, {}) for size in (0.01, 1))
    assert clean.C > 2 * noisy.C
    assert clean.epsilon < noisy.epsilon / 2
    fixed = train_forecaster(wave[:150], {}, C=3, epsilon=0.2)
    assert (fixed.C, fixed.epsilon) == (3, 0.2)


def test_loaded_forecaster_continues_identically(forecaster, tmp_path):
    forecaster.save(tmp_path / "plant")
    results = []
    for twin in (deepcopy(forecaster), Forecaster.load(tmp_path / "plant")):
        results.append([twin.what_if({"water": 1})])
        for index in range(STEP_COUNT, STEP_COUNT + 40):
            results[-1].append(twin.update(index, 3.0, {"steam": 2, "water": 1}))
    np.testing.assert_equal(*results)


def test_collector_exports_the_errors_and_parameters(forecaster):
    registry = CollectorRegistry(auto_describe=True)
    registry.register(forecaster.create_collector("tank"))
    registry.register(Forecaster().create_collector("new"))

    def get_value(name, label="tank", **labels):
        return registry.get_sample_value(f"svr_online_forecaster_{name}", {"forecaster": label, **labels})

    assert get_value("mae", horizon_seconds="20") == forecaster.mae[HORIZON / 60] > 0
    assert get_value("tolerance", horizon_seconds="20") == forecaster.tolerance[HORIZON / 60] > 0
    assert (get_value("capacity"), get_value("epsilon")) == (forecaster.C, forecaster.epsilon)
    assert get_value("refits_total") == forecaster.refits
    assert get_value("refit_ratio") == forecaster.refit_fraction
    assert get_value("refit_ratio", "new") is None


def test_file_of_release_0_2_0_loads_and_forecasts():
    """It holds 200 samples of 200 + 2 × valve, with a lag of 3 steps and a pole of 0.75 at 5 min."""
    forecaster = Forecaster.load(Path(__file__).with_name("release-0.2.0.forecaster"))
    assert forecaster.forecast.issued == 1_767_225_600 + 199 * 300
    assert forecaster.forecast.values[-1] == pytest.approx(201.1, abs=0.3)
    assert compute_effect(forecaster, "valve")[-1] == pytest.approx(6 * (1 - 0.75**3), rel=0.1)
