"""Which readings the guards accept, and their reasons for rejecting the others."""

import numpy as np
import pytest

from svr_online.signals.channel import Channel
from svr_online.signals.guard import Rejection
from svr_online.signals.signal_settings import SignalSettings


def generate_sinusoid(level, count=300, amplitude=2.0):
    noise = np.random.default_rng(0).normal(0, 0.1, count)
    return (level + amplitude * np.sin(np.arange(count) / 46) + noise).round(2).tolist()


def get_rejections(history, values, *, is_target=True, interval=300, **settings):
    """Return the rejection, or None, for each of `values` after the guard has accepted `history`."""
    guard = Channel(SignalSettings(**settings), 300, is_air=is_target).guard
    rejections = [
        guard.validate_reading(interval * index, value, interval)
        for index, value in enumerate([*history, *values])
    ]
    assert not any(rejections[: len(history)])
    return rejections[len(history) :]


@pytest.mark.parametrize(("level", "code"), [(20, 85), (20, 0), (20, -127), (4, 0), (60, 85)])
@pytest.mark.parametrize("count", [1, 300])
def test_error_code_is_rejected_however_often_it_repeats(level, code, count):
    assert get_rejections(generate_sinusoid(level, count), [code] * 50 + [level]) == [
        Rejection.ERROR_CODE
    ] * 50 + [None]


def test_power_on_code_is_rejected_as_a_first_reading():
    assert get_rejections([], [85.0, 20.0]) == [Rejection.ERROR_CODE, None]


@pytest.mark.parametrize(("level", "final_value"), [(5, 0), (80, 85)])
def test_gradual_change_to_an_error_code_is_accepted(level, final_value):
    assert not any(
        get_rejections(
            generate_sinusoid(level, 289), [*np.linspace(level, final_value, 12), final_value, final_value]
        )
    )


@pytest.mark.parametrize(("level", "code"), [(1, 0), (-2.8, 0), (82, 85)])
def test_error_code_near_the_last_value_needs_one_confirmation(level, code):
    assert get_rejections(generate_sinusoid(level, 289), [code] * 3) == [Rejection.JUMP, None, None]


def test_32_is_an_ordinary_temperature():
    assert get_rejections(generate_sinusoid(35, 289), [32]) == [None]


@pytest.mark.parametrize("value", [6553.1, 655.35, 255, -100, -327.68, -3276.8])
@pytest.mark.parametrize("count", [0, 300])
@pytest.mark.parametrize(
    "signal", [{}, {"is_target": False, "unit": "C"}, {"is_target": False, "role": "weather"}]
)
def test_out_of_range_temperature_is_always_rejected(value, count, signal):
    assert (
        get_rejections(generate_sinusoid(2, count), [value] * 50, **signal) == [Rejection.OUT_OF_RANGE] * 50
    )


def test_valid_range_depends_on_the_signal_and_its_range_setting():
    assert (
        get_rejections([], [-80])
        == get_rejections([], [140])
        == get_rejections([], [900], is_target=False)
        == [None]
    )
    assert get_rejections([], [300], range=(0, 400)) == [None]


def test_larger_jump_needs_more_confirmations():
    assert get_rejections(generate_sinusoid(20), [120, 121, 120, 121]) == [Rejection.JUMP] * 3 + [None]


def test_readings_one_second_apart_can_confirm_a_jump():
    assert get_rejections(generate_sinusoid(20), [10, 10.1, 10], interval=1)[-1] is None


def test_duplicate_does_not_confirm_a_jump():
    assert get_rejections(generate_sinusoid(20), [10.0, 10.0], interval=1) == [Rejection.JUMP] * 2


def test_real_fast_change_is_accepted():
    assert not any(get_rejections(generate_sinusoid(20, amplitude=4), [13.2, 11.0, 10.4]))
    assert get_rejections(generate_sinusoid(20, amplitude=0.2), [13.2, 11.0, 10.4]) == [
        Rejection.JUMP,
        None,
        None,
    ]


def test_flat_history_does_not_make_small_changes_suspect():
    assert not any(get_rejections([19.9, 19.9000001, 19.9], [20.3, 21.5]))


def test_constant_value_is_frozen_after_150_minutes():
    rejections = get_rejections(generate_sinusoid(20), [20.25] * 36 + [20.3])
    assert not any(rejections[:20])
    assert rejections[-2:] == [Rejection.FROZEN, None]


def test_coarse_sensor_may_repeat_for_longer():
    assert not any(
        get_rejections(
            [],
            np.repeat([20, 21, 22, 21] * 3, 12).tolist() + [20] * 48,
        )
    )


def test_inputs_may_jump_and_stay_flat():
    assert not any(get_rejections([0.1] * 100 + [0.2] * 100, [100, 0, 85, *[0] * 500], is_target=False))
    assert not any(get_rejections(generate_sinusoid(83), [85.0], is_target=False))


@pytest.mark.parametrize("code", [85, 0, -127])
def test_input_probe_is_checked_for_error_codes_and_frozen_values(code):
    assert get_rejections(generate_sinusoid(12), [code, 12], is_target=False) == [Rejection.ERROR_CODE, None]
    assert get_rejections(generate_sinusoid(12), [12.5] * 36, is_target=False)[-1] is Rejection.FROZEN


def test_non_finite_and_huge_values_are_rejected():
    expected = [Rejection.NOT_A_NUMBER, Rejection.OUT_OF_RANGE, Rejection.OUT_OF_RANGE]
    assert get_rejections([], [np.nan, np.inf, 1e300]) == expected


def test_settings_override_the_defaults():
    assert get_rejections([20], [41], range=(0, 40)) == [Rejection.OUT_OF_RANGE]
    assert get_rejections([20], [21.5], max_jump=1) == [Rejection.JUMP]
    assert get_rejections([20], [20, 20], frozen_after="10min") == [None, Rejection.FROZEN]
