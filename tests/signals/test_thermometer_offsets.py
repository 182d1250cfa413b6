"""The learned offsets of further thermometers, the derived target, and divergence."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.codec import decode_snapshot, encode_snapshot
from svr_online.sample import Sample
from svr_online.signals.thermometer_offsets import ThermometerOffsets
from svr_online.times import DAY, HOUR

STEP = 900
NAMES = ["middle", "corner", "ridge"]


def get_temperatures(timestamp):
    """The corner is 3 °C colder at night and 1 °C at noon, when the ridge is 6 °C warmer."""
    sun = max(-math.cos(2 * math.pi * timestamp / DAY), 0)
    return 8 + 10 * sun + np.array([0, -3 + 2 * sun, 6 * sun])


def run_offsets(offsets, start, end, errors=0.0, **fields):
    """Feed the thermometers' values plus `errors` from `start` to `end`, and return the models' samples."""
    samples = []
    for timestamp in range(start + STEP, end + STEP, STEP):
        target, *others = (get_temperatures(timestamp) + errors)[: len(offsets.names)].tolist()
        values, is_read = [7.0, *others], not math.isnan(target)
        sample = Sample(timestamp, target, values, values, is_read, is_read, **fields)
        samples.append(offsets.process_sample(sample))
    return samples


def train_offsets(names=NAMES):
    run_offsets(offsets := ThermometerOffsets(names, STEP), 0, 4 * DAY)
    return offsets


def compute_max_error(samples):
    return max(abs(sample.target - get_temperatures(sample.time)[0]) for sample in samples)


def test_offsets_are_forecast_by_time_of_day_and_a_residual_decays():
    offsets, timestamps = train_offsets(), 4 * DAY + HOUR * np.arange(25.0)
    expected = np.array([get_temperatures(timestamp) for timestamp in timestamps]).T
    assert offsets.forecast_offsets(timestamps) == pytest.approx(expected - expected[0], abs=0.5)
    run_offsets(offsets, 4 * DAY - STEP, 4 * DAY, [0, -2, 0])
    assert offsets.forecast_offsets(timestamps)[1, [0, 24]] == pytest.approx([-5, -3.1], abs=0.1)
    scalars = [offsets.forecast_offset("corner", int(timestamp)) for timestamp in timestamps]
    assert scalars == pytest.approx(offsets.forecast_offsets(timestamps)[1])


def test_lost_target_is_derived_and_the_models_see_only_their_inputs():
    samples = run_offsets(train_offsets(), 4 * DAY, 6 * DAY, [math.nan, 0, 0])
    assert compute_max_error(samples) < 0.4
    assert {(*sample.inputs, *sample.step_means, sample.trusted) for sample in samples} == {(7, 7, True)}


def test_derived_target_has_no_jump_when_thermometers_fail():
    offsets = train_offsets()
    run_offsets(offsets, 4 * DAY, 4 * DAY + HOUR, [0, -2, 1])
    samples = run_offsets(offsets, 4 * DAY + HOUR, 4 * DAY + HOUR + STEP, [math.nan, -2, 1])
    samples += run_offsets(offsets, samples[-1].time, samples[-1].time + STEP, [math.nan, -2, math.nan])
    assert compute_max_error(samples) < 0.2


def test_frozen_target_is_not_continued():
    offsets = train_offsets()
    run_offsets(offsets, 4 * DAY, 4 * DAY + 3 * HOUR, [5, 0, 0])
    samples = run_offsets(offsets, 4 * DAY + 3 * HOUR, 4 * DAY + 4 * HOUR, [math.nan, 0, 0], faulty_steps=12)
    assert compute_max_error(samples) < 0.6


@pytest.mark.parametrize(
    ("count", "errors", "expected"),
    [
        (3, [0, -6, 0], ["corner"]),
        (3, [6, 0, 0], ["middle"]),
        (2, [6, 0, 0], ["corner"]),
        (3, [-6, -6, -6], []),
        (3, [0, 3, 0], []),
    ],
)
def test_thermometer_that_parts_from_the_others_diverges_until_that_is_normal(count, errors, expected):
    offsets = train_offsets(NAMES[:count])
    run_offsets(offsets, 4 * DAY, 4 * DAY + HOUR - STEP, errors)
    assert offsets.diverged_names == []
    run_offsets(offsets, 4 * DAY + HOUR - STEP, 4 * DAY + HOUR, errors)
    assert offsets.diverged_names == expected
    run_offsets(offsets, 4 * DAY + HOUR, 8 * DAY, errors)
    assert offsets.diverged_names == []


@given(st.lists(st.tuples(*[st.floats(-30, 60) | st.just(math.nan)] * 3), min_size=1, max_size=30))
def test_any_readings_give_a_target_and_a_restart_changes_nothing(rows):
    offsets, restored = ThermometerOffsets(NAMES, STEP), ThermometerOffsets(NAMES, STEP)
    for index, (target, *others) in enumerate(rows):
        sample = Sample(index * STEP, target, others, others, trusted=not math.isnan(target))
        restored.restore_snapshot(decode_snapshot(encode_snapshot(offsets.get_snapshot())))
        result = offsets.process_sample(sample)
        assert math.isfinite(result.target) == np.isfinite([target, *others]).any()
        assert repr(restored.process_sample(sample)) == repr(result)
        assert np.isfinite(offsets.forecast_offsets(sample.time + HOUR * np.arange(3.0))).all()
