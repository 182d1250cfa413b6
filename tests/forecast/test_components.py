"""The small components, each against a reference computation."""

from datetime import UTC

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.forecast.distribution import Forecast
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.loop.forecast_log import ForecastLog, ForecastRecord
from svr_online.forecast.loop.support_set import compute_greenhouse_kernel
from svr_online.forecast.running import RunningMean
from svr_online.forecast.scores import Scores
from svr_online.history import History
from svr_online.sample import Sample
from svr_online.svm.kernels import Laplacian, Linear


@given(st.integers(1, 60), st.integers(1, 24))
def test_few_horizons_are_fitted_and_a_straight_line_is_interpolated_exactly(minutes, hours):
    horizons = Horizons(60 * minutes, 3600 * hours)
    assert len(horizons) <= 17
    assert np.allclose(horizons.interpolate(horizons.leads * 2.0), 2 * np.arange(1, horizons.n + 1))


@given(st.lists(st.integers(1, 40), max_size=60))
def test_logged_forecast_is_returned_exactly_when_it_is_due(strides):
    horizons = Horizons(300, 7200)
    log, issue_steps = ForecastLog(horizons, retention_steps=3), []
    for now in np.cumsum(strides).tolist():
        log.advance(now)
        log.append(ForecastRecord(*np.full((len(ForecastRecord._fields), len(horizons)), now)))
        steps = np.arange(now - 2, now + 1)[:, None] - horizons.leads
        expected = np.where(np.isin(steps, issue_steps), steps, np.nan)
        np.testing.assert_equal(log.get_due(3).kernel, expected)
        np.testing.assert_equal(log.get_due_values(), expected[-1])
        issue_steps.append(now)


@given(st.lists(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=1), min_size=1, max_size=9))
def test_running_mean_of_batches_is_the_arithmetic_mean_within_its_span(batches):
    mean = RunningMean(1, span=10_000)
    for batch in [[0.0], *batches]:
        mean.update_batch(np.array(batch)[:, None])
    assert mean.mean[0] == pytest.approx(np.nanmean(np.concatenate([[0], *batches])), abs=1e-9)


def test_running_mean_ignores_nan_and_becomes_exponential():
    mean = RunningMean(1, span=4)
    assert [mean.update(np.array([value]))[0] for value in (1, np.nan, 3, 5, 7, 8)] == [1, 1, 2, 3, 4, 5]


def test_scores_cover_the_last_day_only():
    scores, history = Scores(Horizons(3600, 7200)), History(3600, UTC, input_count=0)
    # The first horizon's forecast is halfway between the measurements, and the second has none.
    for hour, error in ((1, 100.0), (20, 3.0), (30, -4.0), (32, np.nan)):
        values = np.array([error, np.nan])
        history.append(Sample(3600 * hour, 0.0, [], []))
        scores.update(history, Forecast(3600 * hour, [60, 120], values, values, values, np.isfinite(values)))
        history.append(Sample(3600 * (hour + 1), 2 * error, [], []))
        scores.update(history, None)
    metrics = np.array([scores.latest_error, scores.mae, scores.rmse, scores.no_change_mae])
    assert metrics[:, 0] == pytest.approx([-4, 3.5, 12.5**0.5, 7])
    assert np.isnan(metrics[:3, 1]).all()


def test_greenhouse_kernel_matches_its_formula_and_is_positive_definite():
    random = np.random.default_rng(0)
    features, hours = random.normal(size=(80, 6)), random.uniform(0, 24, 80)
    gram = np.array([compute_greenhouse_kernel(features, hours, index) for index in range(80)])
    same_time = np.exp(-np.abs((hours[:, None] - hours + 12) % 24 - 12) / 3)
    similarity = (0.2 / 6 * Linear() + 0.7 * Laplacian(gamma=4 / 6))(features, features)
    assert np.allclose(gram, similarity * (1 + 2 * same_time) + 0.25 * same_time)
    assert np.linalg.eigvalsh(gram).min() > 0
