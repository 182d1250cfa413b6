import numpy as np
import pytest

from tests.forecast.loop_harness import LoopHarness


@pytest.fixture
def harness():
    return LoopHarness(step=3600, budget=50)


def compute_hits(harness, values, offsets=(-1, 1)):
    """Learn `values` around a prior of 0, and return whether each after the first lay in its interval."""
    intervals = []
    for value in values:
        harness.learn(value, prior=0.0, offsets=offsets)
        intervals.append(harness.forecast()[::2, 0])
    lower, upper = np.array(intervals)[:-1].T
    return (lower <= values[1:]) & (values[1:] <= upper)


@pytest.mark.parametrize("distribution", ["normal", "standard_cauchy"])
def test_coverage_converges_to_ninety_percent_for_any_error_distribution(harness, distribution):
    hits = compute_hits(harness, getattr(np.random.default_rng(0), distribution)(size=2500))
    assert hits[500:].mean() == pytest.approx(0.9, abs=0.015)


def test_coverage_recovers_within_a_week_after_a_long_period_without_error(harness):
    compute_hits(harness, np.zeros(1500))
    assert compute_hits(harness, np.random.default_rng(0).normal(size=24 * 14))[24 * 7 :].mean() > 0.8


def test_interval_has_the_skew_of_the_prior_and_the_size_of_the_errors(harness):
    compute_hits(harness, np.random.default_rng(0).normal(size=500), offsets=(-10, 30))
    below, above = np.diff(harness.forecast()[:, 0])
    assert above == pytest.approx(3 * below)
    assert 3 < below + above < 7


def test_values_that_hold_between_readings_do_not_narrow_the_interval():
    harness = LoopHarness(step=3600, budget=50, tolerance=1e9)  # a refit would learn the pattern
    for value in np.random.default_rng(0).normal(size=150):
        harness.learn(value, prior=0.0)
        for _ in range(4):
            harness.learn(0.0, prior=0.0, measured=False)
    assert np.ptp(harness.forecast()) > 2.5
