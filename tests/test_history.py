"""The one history: its two resolutions, and the fault mask that covers both."""

from datetime import UTC

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.history import STEP_CAPACITY, TARGET, History, Reason
from svr_online.sample import Sample

T0 = 1000 * 86400


def append_value(history, timestamp, value, **fields):
    history.append(Sample(timestamp, value, [-value], [-value], **fields))


def create_history(step, values):
    history = History(step, UTC, 1)
    for index, value in enumerate(values):
        append_value(history, T0 + index * step, value)
    return history


@given(st.integers(1, 60))
def test_any_step_gives_the_same_five_minute_grid(minutes):
    target, negated = create_history(60 * minutes, np.arange(-(120 // minutes + 1), 1) * minutes).get_days(
        [0, 1]
    )
    assert target[0, -25:] == pytest.approx(np.arange(-120, 1, 5), abs=1e-3)
    assert np.array_equal(negated, -target, equal_nan=True)
    assert np.isnan(target[1:]).all()


def test_each_day_ends_at_the_present_time_of_day():
    days = create_history(3600, np.arange(24 * 14 + 1)).get_days([TARGET])[0]
    assert days[:, -1].tolist() == list(range(24 * 14, 24 * 3, -24))


@pytest.mark.parametrize(
    ("gap", "finite_count"), [(3600, 13), (7200, 2), (400 * 86400, 1), (-400 * 86400, 1)]
)
def test_only_a_short_gap_is_interpolated(gap, finite_count):
    history = create_history(300, [10])
    append_value(history, T0 + gap, 12)
    assert np.isfinite(history.get_days([TARGET])).sum() == finite_count


def test_clock_that_goes_back_drops_the_repeated_hour():
    history = create_history(300, range(30))
    append_value(history, T0 + 18 * 300, 99)
    assert history.get_days([TARGET])[0, 0, -3:].tolist() == [16, 17, 99]
    assert np.isnan(history.get_steps(STEP_CAPACITY // 4)[:-1]).all()


@pytest.mark.parametrize("signal", [0, 1])
def test_invalid_interval_is_masked_at_both_resolutions(signal):
    history = create_history(300, [10, 12, 5, 4, 11])
    history.mark_invalid(signal, 3, 5, Reason.HOUSE)
    expected_mask = [False, False, True, True, False]
    assert np.isnan(history.get_steps(5)[:, signal]).tolist() == expected_mask
    assert np.isnan(history.get_days([signal])[0, 0, -5:]).tolist() == expected_mask
    assert np.isfinite(history.get_steps(5)[:, 1 - signal]).all()
    assert np.isfinite(history.get_steps(5, allowed=Reason.HOUSE)).all()


def test_sample_masks_the_steps_that_it_reports_as_faulty():
    history = create_history(300, [10, 7, 7])
    append_value(history, T0 + 900, np.nan, faulty_steps=2)
    assert np.isnan(history.get_steps(4)[:, TARGET]).tolist() == [False, True, True, True]
    assert history.invalid_since == 2


def test_steps_beyond_the_capacity_are_missing():
    values = create_history(60, range(STEP_CAPACITY + 10)).get_steps(STEP_CAPACITY + 2)[:, TARGET]
    assert np.array_equal(values[:3], [np.nan, np.nan, 10], equal_nan=True)


def test_held_values_are_replaced_once_the_next_reading_arrives():
    history = History(300, UTC, 0)
    for index in range(37):
        is_read = index in (0, 36)
        history.append(Sample(86400 + 300 * index, 16.0 if index == 36 else 10.0, [], [], is_read, is_read))
    assert history.get_days([TARGET])[0, 0, -37:] == pytest.approx(np.linspace(10, 16, 37))
