"""How the grid resamples readings and plans."""

import math

import numpy as np
import pytest

from svr_online.sample import Sample
from svr_online.signals.grid import MAX_PENDING_COUNT, Grid
from svr_online.signals.guard import Rejection
from svr_online.signals.signal_settings import SignalSettings
from tests.support.zones import filter_by_type


def create_grid(**settings):
    return Grid({"air": SignalSettings(), "input": SignalSettings(**settings)}, step=300, leads=[300, 600])


def collect_samples(grid, now, *readings):
    for reading in readings:
        grid.add_reading(*reading)
    return filter_by_type(Sample, grid.advance(now))


def test_sample_has_the_last_value_at_or_before_its_timestamp():
    samples = collect_samples(create_grid(), 600, ("air", 10, 19), ("air", 300.4, 20), ("air", 300.6, 21))
    assert [(sample.time, sample.target) for sample in samples] == [(300, 20), (600, 21)]


def test_only_advance_closes_a_step():
    grid = create_grid()
    assert collect_samples(grid, 299, ("air", 10, 19), ("air", 900, 20)) == []
    assert [sample.target for sample in collect_samples(grid, 300)] == [19]


def test_late_reading_is_counted_and_does_not_reopen_its_step():
    grid = create_grid()
    collect_samples(grid, 300, ("air", 10, 19))
    (sample,) = collect_samples(grid, 600, ("air", 290, 20))
    assert (sample.target, sample.measured, sample.trusted) == (19, False, False)
    assert grid.rejections == {("air", Rejection.LATE): 1}


def test_switch_gives_its_duty_cycle_and_never_times_out():
    grid = create_grid()
    samples = collect_samples(
        grid, 900, ("input", 1, 0), ("input", 360, 1), ("input", 540, 0), ("input", 840, 1)
    )
    assert [(*sample.inputs, *sample.step_means) for sample in samples] == [(0, 0), (0, 0.6), (1, 0.2)]
    assert collect_samples(grid, 9_000_000, ("air", 9_000_000, 20))[-1].step_means == [1]


@pytest.mark.parametrize(("interval", "timeout_minutes"), [(10, 15), (300, 15), (900, 45), (3600, 180)])
def test_timeout_follows_the_reporting_interval(interval, timeout_minutes):
    readings = [("air", timestamp, 20 + timestamp % 7 / 10) for timestamp in range(0, 43201, interval)]
    samples = collect_samples(create_grid(), 86400, *readings)
    assert (
        max(sample.time for sample in samples if not math.isnan(sample.target))
        == 43200 + 60 * timeout_minutes
    )
    assert not any(math.isnan(sample.target) for sample in samples if sample.time <= 43200)


def test_max_age_overrides_the_timeout():
    samples = collect_samples(create_grid(max_age="5min"), 900, ("input", 300, 7))
    assert np.array_equal([sample.inputs[0] for sample in samples], [7, 7, np.nan], equal_nan=True)


@pytest.mark.parametrize(("has_repeats", "is_trusted"), [(False, True), (True, False)])
def test_held_value_is_trusted_only_if_the_sensor_reports_on_change(has_repeats, is_trusted):
    generator = np.random.default_rng(0)
    timestamps = 300 * np.cumsum(generator.choice([1, 1, 2, 6], 200))
    values = 20 + np.cumsum(generator.choice([-0.2, 0.2, *[0] * has_repeats], 200))
    samples = collect_samples(
        create_grid(),
        timestamps[-1],
        *(("air", *reading) for reading in zip(timestamps.tolist(), values.tolist(), strict=True)),
    )
    assert {sample.trusted for sample in samples[200:] if not sample.measured} == {is_trusted}
    assert not any(math.isnan(sample.target) for sample in samples[200:])


def test_frozen_steps_are_invalidated_once():
    readings = [("air", 300 * index, 20 + min(index, 50) / 100) for index in range(100)]
    samples = collect_samples(create_grid(), 30000, *readings)
    assert [(sample.time // 300, sample.faulty_steps) for sample in samples if sample.faulty_steps] == [
        (80, 30)
    ]
    assert math.isnan(samples[80].target)


def test_plan_gives_current_and_future_values_and_can_be_revised():
    grid = create_grid(known_ahead=True)
    plan = grid.plans_by_signal["input"]
    plan.revise([(0, 16), (900, 20), (1200, 22), (math.nan, 1), (600, math.inf)], now=0)
    (first,) = collect_samples(grid, 300, ("air", 300, 20))
    plan.revise([(1000, 18)], now=300)
    (second,) = collect_samples(grid, 600)
    assert (first.inputs, first.planned, second.planned) == ([16], [[16, 20]], [[20, 18]])


def test_future_readings_cannot_fill_the_pending_queue():
    grid = create_grid()
    for index in range(MAX_PENDING_COUNT + 1):
        grid.add_reading("input", 10**9 + index, 5)
    assert [
        sample.target for sample in collect_samples(grid, 300, ("air", 300, 20), ("air", math.inf, 20))
    ] == [20]
    assert len(grid.pending_readings) < MAX_PENDING_COUNT
    assert grid.rejections["input", Rejection.TOO_EARLY] + len(grid.pending_readings) == MAX_PENDING_COUNT + 1
