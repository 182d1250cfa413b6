import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.forecast.horizons import Horizons
from svr_online.forecast.loop.blend import INITIAL_WEIGHTS, Blend
from svr_online.forecast.loop.forecast_log import ForecastRecord

HORIZONS = Horizons(900, 2700)


def learn_batch(blend, measured, prior, kernel, error_sizes):
    values, mean_correction = blend.combine(prior, kernel)
    due = ForecastRecord(*[values] * len(ForecastRecord._fields))
    blend.learn_batch(
        measured, due._replace(prior=prior, kernel=kernel, mean_correction=mean_correction), error_sizes
    )


def train_blend(blend, prior_noise, kernel_noise, days):
    """Train on a true value of 0, and return each horizon's weight for an error that is its own."""
    random, error_sizes = np.random.default_rng(0), np.minimum(prior_noise, kernel_noise)
    for _ in range(6 * days):
        prior, kernel = (random.normal(0, noise, (16, 3)) for noise in (prior_noise, kernel_noise))
        learn_batch(blend, np.zeros((16, 1)), prior, kernel, error_sizes)
    return blend.combine(np.zeros(3), np.eye(3))[0].diagonal()


def test_each_horizon_learns_its_optimal_weight():
    weights = train_blend(Blend(HORIZONS), [1, 1, 0.1], [0.1, 1, 1], days=20)
    assert weights == pytest.approx([0.99, 0.5, 0.01], abs=0.08)


def test_weights_adapt_after_a_season():
    blend = Blend(HORIZONS)
    assert train_blend(blend, 0.1, 1, days=60).max() < 0.05
    assert train_blend(blend, 1, 0.1, days=28).min() > 0.85


def test_prior_that_is_far_off_loses_its_weight_within_a_day():
    assert train_blend(Blend(HORIZONS), 10, 0.1, days=1) == pytest.approx(1, abs=0.03)


@settings(max_examples=20)
@given(st.floats(-1e9, 1e9))
def test_one_outlier_has_a_bounded_effect(measured):
    blend = Blend(HORIZONS)
    before = train_blend(blend, 1, 1, days=1)
    learn_batch(blend, np.array([[measured]]), np.zeros((1, 3)), np.ones((1, 3)), np.ones(3))
    assert train_blend(blend, 1, 1, days=0) == pytest.approx(before, abs=0.04)


def test_missing_forecasts_leave_the_weights_unchanged():
    blend, missing = Blend(HORIZONS), np.full((4, 3), np.nan)
    learn_batch(blend, np.ones((4, 1)), missing, missing, np.zeros(3))
    assert blend.weights == pytest.approx(np.tile(INITIAL_WEIGHTS, (3, 1)))
