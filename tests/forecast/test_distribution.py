"""What must hold of the forecast distribution, for any readings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.alerts.limit_risk import assess_risk
from svr_online.forecast.distribution import (
    LOWER,
    MEDIAN,
    QUANTILE_LEVELS,
    UPPER,
    Direction,
    ForecastDistribution,
    Window,
)
from tests.forecast.house_samples import HOUR, build_samples, create_learner

readings = st.tuples(
    st.integers(0, 2**32),
    st.sampled_from(["weather", "set point"]),
    st.sampled_from([0, 0.3, 30]),
    st.sampled_from([300, 420, HOUR]),
)


def iterate_learners(seed, plan, scale, step):
    """Yield a learner after some of its samples, which are random, with gaps and clock steps."""
    rng = np.random.default_rng(seed)
    values = 5 + scale * np.where(
        rng.random((3, 120)) < 0.1, np.nan, rng.normal(size=(3, 120)).cumsum(axis=1) / 5
    )
    learner = create_learner(step, plan)
    for sample in build_samples(*values, step=step):
        if rng.random() < 0.9:
            learner.learn(sample._replace(after_jump=rng.random() < 0.01, trusted=np.isfinite(sample.target)))
            assert (learner.distribution is None) == np.isnan(sample.target)
            if learner.distribution and rng.random() < 0.15:
                yield learner


@settings(max_examples=12)
@given(readings)
def test_quantiles_are_ordered_and_the_curve_is_read_from_them(case):
    for learner in iterate_learners(*case):
        distribution, forecast = learner.distribution, learner.forecast
        assert (np.diff(distribution.quantiles, axis=0) >= 0).all()
        assert (distribution.quantiles[:, 0] == learner.history.sample.target).all()
        if forecast.ready[0]:
            quantiles = distribution.get_quantiles(learner.settings.horizons.seconds)[[LOWER, MEDIAN, UPPER]]
            assert np.array_equal(quantiles, [forecast.lower, forecast.values, forecast.upper])


@settings(max_examples=12)
@given(readings, st.sampled_from(Direction), st.floats(-3, 3))
def test_extreme_is_never_milder_than_the_curve_or_a_later_reading(case, direction, change):
    for learner in iterate_learners(*case):
        forecast, reading = learner.get_period_forecast(direction), learner.history.sample.target + change
        extreme, (start, end) = forecast.get_extreme(reading), np.subtract(forecast.period, learner.time)
        curve = forecast.distribution.replace_present(reading).get_quantiles(
            np.linspace(max(start, 0), end, 200)
        )
        assert extreme.lower <= extreme.value <= extreme.upper
        assert direction * extreme.value >= (direction * curve[MEDIAN]).max() - 1e-9
        assert start > 0 or direction * extreme.value >= direction * reading
        assert max(start, 0) <= extreme.time - learner.time <= end


@settings(max_examples=12)
@given(readings, st.sampled_from(Direction), st.floats(0, 10 * HOUR))
def test_chance_never_falls_as_the_span_grows_or_the_limit_nears(case, direction, start):
    for learner in iterate_learners(*case):
        start_time, present = learner.time + start, learner.history.sample.target
        chances = np.array(
            [
                [
                    learner.distribution.get_crossing_probability(
                        direction, present + direction * margin, Window(start_time, start_time + span)
                    )
                    for span in (0, 1000, 2 * HOUR, 5.3 * HOUR, 14 * HOUR)
                ]
                for margin in (20, 4, 1, 0.1, -1)
            ]
        )
        assert 0 <= chances.min() <= chances.max() <= 1
        assert min(np.diff(chances, axis=0).min(), np.diff(chances, axis=1).min()) >= -1e-9


@settings(max_examples=12)
@given(readings, st.sampled_from(Direction), st.floats(0.1, 5))
def test_alert_states_the_distribution_s_chance_and_a_time_within_its_span(case, direction, margin):
    for learner in iterate_learners(*case):
        limit = learner.history.sample.target + direction * margin
        risk = assess_risk(learner.get_period_forecast(direction)._replace(limit=limit), 0)
        if risk.severity:
            window = Window(learner.time, risk.until)
            assert risk.chance == learner.distribution.get_crossing_probability(direction, limit, window)
            assert learner.time < risk.earliest == learner.time + 60 * risk.minutes <= risk.until


def create_falling_distribution():
    """Return a fall of 1 °C an hour from 10 °C, whose logistic scale grows by 0.1 °C an hour."""
    hours, logits = np.arange(25.0), np.log(QUANTILE_LEVELS / (1 - QUANTILE_LEVELS))
    return ForecastDistribution(
        0, HOUR, HOUR * hours, 10 - hours + 0.1 * np.outer(logits, hours), np.zeros((2, 7, 25))
    )


@pytest.mark.parametrize("probability", [0.02, 0.1, 0.5, 0.9])
def test_crossing_time_inverts_the_crossing_probability(probability):
    distribution = create_falling_distribution()
    timestamp = distribution.get_crossing_time(Direction.LOW, 4.0, Window(0, 24 * HOUR), probability)
    assert timestamp / HOUR == pytest.approx(6 / (1 - 0.1 * np.log(probability / (1 - probability))))
    assert distribution.get_crossing_probability(Direction.LOW, 4.0, Window(0, timestamp)) == pytest.approx(
        probability
    )
    assert distribution.get_crossing_time(Direction.LOW, 4.0, Window(0, timestamp - 60), probability) is None


def test_alignment_sets_its_steps_and_then_decays():
    base = create_falling_distribution()
    aligned = base.align(np.array([np.nan, 5.0]), np.array([np.nan, 4.0]), np.array([np.nan, 7.0]))
    assert np.array_equal(aligned.quantiles[:, :2], base.quantiles[:, :2])
    assert aligned.quantiles[[LOWER, MEDIAN, UPPER], 2] == pytest.approx([4, 5, 7])
    assert (aligned.quantiles - base.quantiles)[MEDIAN, [5, 24]] == pytest.approx([-3 / np.e, 0], abs=0.01)
    assert aligned.get_extreme(Direction.LOW, Window(0, 2 * HOUR)).value == 5
