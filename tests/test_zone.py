"""Invariants of a zone that hold for any input."""

import copy
import math
import pickle
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.learner import Step
from svr_online.replay.log_feed import batch_readings, feed_zone
from tests.support.zones import (
    DAY,
    T0,
    build_series,
    compute_step_mae,
    create_test_zone,
    filter_by_type,
    get_forecast_bytes,
    run_zone,
    simulate_series,
)

MODELS = {
    "default": {},
    "small": {"budget": 60},
    "paper": {"kernel": "rbf", "predict": "level", "check": "block", "tolerance": 0.5, "budget": 80},
}


@pytest.fixture(scope="module")
def log():
    return simulate_series(days=3, seed=1)


def get_input_names(log):
    return [name for name in log if name != "temperature"]


def flatten_readings(log):
    return [reading for batch in batch_readings(log) for reading in batch]


def feed_incrementally(zone, readings):
    """Feed `readings` one at a time, as a live source does, and return the steps."""
    events = []
    for signal, timestamp, value in readings:
        events += zone.advance(timestamp - 1)
        zone.add_reading(signal, timestamp, value)
    return filter_by_type(Step, events + zone.advance(timestamp))


@pytest.mark.parametrize("horizon", ["1h", "24h"])
def test_changing_later_rows_never_changes_an_earlier_forecast(log, horizon):
    cutoff = T0 + 2 * DAY
    changed = {
        name: replace(column, values=np.where(column.stamps > cutoff, column.values * 1.1 + 1, column.values))
        for name, column in log.items()
    }
    before, after = (get_forecast_bytes(run_zone(variant, horizon=horizon)[1]) for variant in (log, changed))
    assert all(before[time] == after[time] for time in before if time <= cutoff)
    assert all(before[time] != after[time] for time in before.keys() & after.keys() if time > cutoff)


def test_batching_duplicates_and_signal_order_do_not_change_forecasts(log):
    jittered = {name: replace(column, stamps=column.stamps + 7 * len(name)) for name, column in log.items()}
    expected = get_forecast_bytes(run_zone(jittered)[1])
    duplicated = [reading for reading in flatten_readings(jittered) for _ in range(2)]
    live = get_forecast_bytes(feed_incrementally(create_test_zone(get_input_names(log)[::-1]), duplicated))
    assert len(live) >= len(expected) - 1
    assert live.items() <= expected.items()


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_restored_zone_produces_bit_identical_forecasts(log, model):
    settings = {"model": model, "limits": {"low": 15.5}}
    readings = flatten_readings(log)
    original = create_test_zone(get_input_names(log), **settings)
    feed_incrementally(original, readings[: len(readings) // 3])
    checkpoint = copy.deepcopy(original.learner.get_snapshot())
    journal = [
        step.sample
        for step in feed_incrementally(original, readings[len(readings) // 3 : len(readings) // 2])
    ]

    restored = create_test_zone(get_input_names(log), **settings)
    restored.learner.restore_snapshot(checkpoint)
    for sample in journal:
        restored.learner.learn(sample)
    restored.restore_snapshot(copy.deepcopy(original.get_snapshot()))

    remaining_readings = readings[len(readings) // 2 :]
    assert get_forecast_bytes(feed_incrementally(restored, remaining_readings)) == get_forecast_bytes(
        feed_incrementally(original, remaining_readings)
    )
    assert restored.alerts == original.alerts


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_forecasting_with_another_plan_does_not_change_state(log, model):
    settings = {"model": model, "signals": {"heater": {"known_ahead": True}}}
    queried, unqueried = (create_test_zone(get_input_names(log), **settings) for _ in range(2))
    generator, leads = np.random.default_rng(0), queried.settings.horizons.plan_seconds
    for zone in (queried, unqueried):
        zone.revise_plan(
            "heater", zip(log["heater"].stamps.tolist(), log["heater"].values.tolist(), strict=True)
        )
    distinct_forecasts, readings = set(), flatten_readings(log)[:4000]
    for indices in np.array_split(np.arange(len(readings)), 20):
        batch = readings[indices[0] : indices[-1] + 1]
        assert get_forecast_bytes(feed_incrementally(queried, batch)) == get_forecast_bytes(
            feed_incrementally(unqueried, batch)
        )
        assert np.array_equal(
            queried.learner.forecast_plans(queried.learner.history.sample.planned).values,
            queried.learner.forecast.values,
        )
        plans = [[generator.uniform(0, 1, len(leads)).tolist()] for _ in range(3)]
        distinct_forecasts = {queried.learner.forecast_plans(plan).values.tobytes() for plan in plans}
    np.testing.assert_equal(queried.learner.get_snapshot(), unqueried.learner.get_snapshot())
    assert len(distinct_forecasts) > 1


def test_state_size_is_bounded(log):
    zone = create_test_zone(get_input_names(log), model={"budget": 100})
    readings, sizes = flatten_readings(log), []
    for indices in np.array_split(np.arange(len(readings)), 3):
        feed_incrementally(zone, readings[indices[0] : indices[-1] + 1])
        sizes.append(len(pickle.dumps([zone.get_snapshot(), zone.learner.get_snapshot()])))
        assert 50 < zone.learner.loop.regression.support.support_vector_count <= 100
    assert max(sizes) - min(sizes) < 2000  # the number of the response model's terms varies


def test_a_gap_in_the_target_is_neither_learned_nor_scored(log):
    temperature = log["temperature"].values.copy()
    temperature[400:430] = np.nan
    _, steps, _ = run_zone(log | {"temperature": build_series("temperature", temperature)})
    gap = steps[400:430]
    assert not any(step.outcome.refitted for step in gap)
    assert np.isnan([step.outcome.errors for step in gap]).all()
    assert [step.forecast is not None for step in gap] == [True] * 3 + [False] * 27
    assert steps[430].forecast.ready.all()


def test_a_missing_input_does_not_stop_forecasts(log):
    outside = log["outside"].values.copy()
    outside[:100] = outside[500:] = np.nan
    _, steps, _ = run_zone(log | {"outside": build_series("outside", outside)})
    assert all(np.isfinite(step.forecast.values).all() for step in steps)
    assert compute_step_mae(steps[600:]) < 1.2 * compute_step_mae(run_zone(log)[1][600:])


def test_a_gap_of_decades_is_crossed_in_a_few_steps():
    zone = create_test_zone()
    zone.add_reading("temperature", 1000, 20.0)
    zone.add_reading("temperature", T0, 21.0)
    steps = filter_by_type(Step, zone.advance(T0))
    assert len(steps) < 25
    assert steps[-1].forecast.issued == T0


@pytest.mark.parametrize("shift", [-3 * DAY, -1800, 1800, 3 * DAY])
def test_nothing_is_learned_or_scored_across_a_clock_step(log, shift):
    zone = create_test_zone()
    before = list(
        feed_zone(zone, {"temperature": build_series("temperature", log["temperature"].values[:300])})
    )
    now = before[-1].sample.time + shift
    loop = zone.learner.loop.regression
    sample_counts = loop.sample_counts.copy()
    zone.handle_clock_step(now)
    after = filter_by_type(
        Step,
        feed_zone(
            zone, {"temperature": build_series("temperature", log["temperature"].values[300:320], start=now)}
        ),
    )
    assert after[0].forecast.ready.all()
    # Each horizon gains only the pairs of samples that both follow the clock step.
    assert (loop.sample_counts - sample_counts).tolist() == (
        len(after) - zone.settings.horizons.leads
    ).tolist()
    assert [int(np.isfinite(step.outcome.errors).sum()) for step in after[:13]] == list(range(13))


def test_daily_pattern_follows_local_time_across_a_dst_change():
    amsterdam = ZoneInfo("Europe/Amsterdam")
    timestamps = T0 + 70 * DAY + 900 * np.arange(96 * 10)  # summer time begins on the ninth day
    offsets = np.where(timestamps >= 1774746000, 7200, 3600)
    values = (
        16
        + 4.0 * ((timestamps + offsets) % DAY >= 8 * 3600)
        + np.random.default_rng(0).normal(0, 0.05, len(timestamps))
    )
    log = {"temperature": build_series("temperature", values, 900, timestamps[0])}
    local_error, utc_error = (
        compute_step_mae(run_zone(log, step="15min", **zone)[1][96 * 8 :])
        for zone in ({"timezone": amsterdam}, {})
    )
    assert local_error < 0.7 * utc_error


def test_seed_is_used_once_and_never_for_the_target():
    zone = create_test_zone(["outside"])
    for minutes in range(0, 200, 5):
        zone.seed_value("temperature", T0 + 60 * minutes, 20.0)
        zone.seed_value("outside", T0 + 60 * minutes, 5.0)
        step = filter_by_type(Step, zone.advance(T0 + 60 * minutes))
        if minutes == 0:
            assert math.isnan(step[0].sample.target)
            assert step[0].sample.inputs == [5.0]
    assert zone.grid.channels[1].fault == "silent"


VALUES = st.one_of(st.floats(), st.floats(15, 25), st.sampled_from([0.0, 1.0, 85.0, -127.0, 9e11, 1e-300]))
SECONDS = st.one_of(st.integers(-400, 900), st.integers(-(10**9), 10**9))
ACTIONS = st.tuples(st.sampled_from(["temperature"] * 4 + ["heater", "advance", "jump"]), SECONDS, VALUES)


@given(st.lists(ACTIONS, min_size=30, max_size=150), st.sampled_from(list(MODELS)))
def test_any_order_of_any_readings_gives_finite_forecasts(actions, model):
    zone = create_test_zone(["heater"], horizon="15min", model=MODELS[model] | {"warm_up": 1, "budget": 10})
    now = T0
    for action, seconds, value in actions:
        if action == "jump":
            zone.handle_clock_step(now := max(now + seconds, 0))
        elif action != "advance":
            zone.add_reading(action, now + seconds, value)
        now += abs(seconds) if action == "advance" else 200
        for step in filter_by_type(Step, zone.advance(now)):
            if forecast := step.forecast:
                assert np.isfinite(forecast.values).all()
                assert (forecast.lower <= forecast.upper)[forecast.ready].all()
