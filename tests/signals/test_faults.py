"""Which faults the grid detects, how soon, and which readings it passes to the limits."""

import copy
import json
import math
from functools import partial

import numpy as np
import pytest

from svr_online.sample import Sample
from svr_online.signals.grid import Measurement
from svr_online.temperature import to_celsius
from tests.signals.readings import (
    DAY,
    HOUR,
    MINUTE,
    START,
    add_timestamps,
    append_values,
    apply_deadband,
    convert_to_fahrenheit,
    create_grid,
    detect_faults,
    feed_grid,
    get_last_measurements,
    quantize_readings,
    simulate_house,
)


@pytest.mark.parametrize(
    "values",
    [6553.5 - np.arange(40) / 10, *([code] * 40 for code in (-327.68, 85, 0, -45, 130, to_celsius(0, "F")))],
)
def test_repeated_impossible_values_raise_a_fault_and_never_reach_the_limits(values):
    healthy = simulate_house(1)
    readings = append_values(healthy, values)
    assert detect_faults(readings) == [("impossible", healthy[-1][0] + 20 * MINUTE)]
    assert get_last_measurements(readings, 40) == []


def test_wrapped_unsigned_byte_is_impossible_despite_being_in_range():
    readings = append_values(simulate_house(1, night=1), 127.5 - np.arange(40) // 4 / 2)
    assert [fault for fault, _ in detect_faults(readings)] == ["impossible"]
    assert get_last_measurements(readings, 40) == []


@pytest.mark.parametrize("code", [-40, 125, to_celsius(0, "F")])
def test_gradual_change_through_an_error_code_is_accepted(code):
    readings = add_timestamps([code + change for change in (0.4, 0.2, 0, -0.2, 0)])
    assert not any(is_suspect for _, is_suspect in get_last_measurements(readings, 5))
    assert detect_faults(readings, unit="C") == []


def test_one_impossible_value_is_a_fault_if_the_sensor_reports_on_change():
    readings = append_values(apply_deadband(simulate_house(5.5), 0.5), [-127])
    assert detect_faults(readings, extra_seconds=HOUR, skip_seconds=2 * DAY) == [
        ("impossible", readings[-1][0] + 15 * MINUTE)
    ]


def test_jump_is_suspect_until_confirmed():
    assert get_last_measurements(append_values(simulate_house(2), [40, 48, 52]), 3) == [
        (40, True),
        (48, False),
        (52, False),
    ]


def test_duplicate_of_a_suspect_reading_is_dropped():
    readings = append_values(append_values(simulate_house(2), [40]), [40], interval=1)
    assert get_last_measurements(readings, 2) == [(40, True)]


@pytest.mark.parametrize(("night", "gap", "last"), [(1, 300, 0), (12, 8 * HOUR, 0), (18, 30 * DAY, 1.5)])
def test_sudden_frost_is_suspect_and_then_accepted(night, gap, last):
    readings = append_values(append_values(simulate_house(2, night), [last], interval=gap), [last])
    assert get_last_measurements(readings, 2) == [(last, True), (last, False)]


def test_power_on_code_is_rejected_after_any_gap():
    assert get_last_measurements(append_values(simulate_house(2), [85, 85], interval=30 * DAY), 2) == []


@pytest.mark.parametrize("resolution", [0.25, 0.5, 1])
def test_coarse_sensor_may_be_flat_for_a_night_but_not_for_a_day(resolution):
    healthy = quantize_readings(simulate_house(10, noise=0.02), resolution)
    assert detect_faults(healthy) == []
    ((fault, start),) = detect_faults(append_values(healthy, [18] * 288), skip_seconds=DAY)
    assert fault == "frozen"
    assert start < START + 10.5 * DAY, "the daily profile predicts a change before noon"


def test_coarse_sensor_without_flat_periods_is_frozen_within_four_hours():
    readings = quantize_readings(simulate_house(4, noise=0.15), 0.2)
    ((fault, start),) = detect_faults(append_values(readings, [readings[-1][1]] * 288))
    assert fault == "frozen"
    assert 0 < start - readings[-1][0] <= 4 * HOUR


def test_coarse_sensor_stuck_in_the_morning_is_frozen_within_eleven_hours():
    readings = quantize_readings(simulate_house(9.35, noise=0.02), 1)
    ((fault, start),) = detect_faults(append_values(readings, [readings[-1][1]] * 288))
    assert fault == "frozen"
    assert 0 < start - readings[-1][0] <= 11 * HOUR


@pytest.mark.parametrize(("deadband", "heartbeat"), [(0.2, HOUR), (0.3, 55 * MINUTE), (0.5, 2 * HOUR)])
def test_heartbeats_may_repeat_one_value_for_a_night(deadband, heartbeat):
    assert (
        detect_faults(
            apply_deadband(simulate_house(8, noise=0.03), deadband, heartbeat), skip_seconds=2 * DAY
        )
        == []
    )


def test_constant_value_is_frozen_within_a_day_even_in_a_steady_house():
    healthy = quantize_readings(simulate_house(10, swing=1), 1)
    ((fault, start),) = detect_faults(append_values(healthy, [18] * 288), skip_seconds=DAY)
    assert fault == "frozen"
    assert START + 10.5 * DAY < start <= healthy[-1][0] + DAY


def test_fine_sensor_is_frozen_within_three_hours_even_at_night():
    readings = append_values(simulate_house(5), [18.3] * 36)
    assert detect_faults(readings) == [("frozen", START + 5 * DAY + 150 * MINUTE)]
    assert get_last_measurements(readings, 1) == [(18.3, True)]


def test_resolution_is_relearned_after_a_coarse_sensor_replaces_a_fine_one():
    readings = simulate_house(20, noise=0.1)
    assert (
        detect_faults(
            readings[:864] + quantize_readings(simulate_house(20, noise=0.02), 0.5)[864:],
            skip_seconds=11 * DAY,
        )
        == []
    )


@pytest.mark.parametrize("plateau", [0, -0.5, 0.2])
def test_freezing_plateau_may_last_a_night_but_not_a_day(plateau):
    cooling = append_values(simulate_house(3, night=4), np.linspace(4, plateau, 21).round(1))
    assert detect_faults(append_values(cooling, [plateau] * 12 * 14)) == []
    assert [fault for fault, _ in detect_faults(append_values(cooling, [plateau] * 288))] == ["frozen"]


@pytest.mark.parametrize("swing", [2, 10])
@pytest.mark.parametrize("deadband", [0.5, 1])
def test_on_change_sensor_times_out_only_after_it_stops(swing, deadband):
    readings = apply_deadband(simulate_house(12, swing=swing), deadband)
    ((fault, start),) = detect_faults(readings, extra_seconds=DAY, skip_seconds=2 * DAY)
    assert fault == "silent"
    assert 0 < start - readings[-1][0] <= 13 * HOUR


def test_on_change_sensor_times_out_sooner_if_a_change_is_expected():
    hours = np.arange(288 * 10 + 48) / 12
    readings = apply_deadband(add_timestamps((12 - 7 * np.cos(hours * np.pi / 12)).round(1)), 1)
    ((_, start),) = detect_faults(readings, extra_seconds=DAY, skip_seconds=2 * DAY)
    assert 0 < start - readings[-1][0] < 7 * HOUR


@pytest.mark.parametrize(("loss_rate", "minutes"), [(0, 20), (0.06, 35), (0.25, 90)])
@pytest.mark.parametrize("seed", range(3))
def test_timeout_grows_with_the_loss_rate(loss_rate, minutes, seed):
    generator = np.random.default_rng(seed)
    readings = [reading for reading in simulate_house(6, noise=0.2) if generator.random() >= loss_rate]
    ((fault, start),) = detect_faults(readings, extra_seconds=DAY, skip_seconds=DAY / 2)
    assert fault == "silent"
    assert 0 < start - readings[-1][0] <= minutes * MINUTE


def test_past_outages_do_not_extend_the_timeout():
    generator = np.random.default_rng(0)
    readings = [
        reading
        for reading in simulate_house(6, noise=0.2)
        if generator.random() >= 0.06 and reading[0] % DAY // HOUR != 3
    ]
    assert detect_faults(readings, extra_seconds=DAY)[-1][1] - readings[-1][0] <= 35 * MINUTE


def test_reading_is_overdue_before_the_timeout():
    grid, readings = create_grid(), simulate_house(1)
    assert not grid.get_status("air").has_reading
    list(feed_grid(grid, readings))
    earlier, later = (grid.get_status("air", readings[-1][0] + seconds) for seconds in (300, 600))
    assert (earlier.has_reading, earlier.is_overdue, later.is_overdue, later.age, later.fault) == (
        True,
        False,
        True,
        600,
        None,
    )


@pytest.mark.parametrize(("night", "max_delay"), [(18, 0), (4, DAY / 2)])
def test_fahrenheit_target_without_limits_is_reported_and_not_converted(night, max_delay):
    readings = convert_to_fahrenheit(simulate_house(3, night))
    ((fault, start),) = detect_faults(readings)
    assert fault == "fahrenheit"
    assert start <= START + max_delay
    assert get_last_measurements(readings, 1) == [(readings[-1][1], False)]
    assert detect_faults(readings, unit="C") == []


def test_switch_to_fahrenheit_is_reported_immediately():
    readings = simulate_house(3)
    assert detect_faults(readings[:576] + convert_to_fahrenheit(readings[576:])) == [
        ("fahrenheit", START + 2 * DAY)
    ]


def test_cold_store_in_fahrenheit_is_reported_after_a_day():
    assert detect_faults(convert_to_fahrenheit(simulate_house(2, night=3, swing=1, noise=0.2))) == [
        ("fahrenheit", START + DAY)
    ]


def test_real_heat_after_a_long_gap_is_not_fahrenheit():
    readings = append_values(
        append_values(simulate_house(2.5, swing=16), [46], interval=3 * DAY), [47, 48, 49]
    )
    assert [fault for fault, _ in detect_faults(readings)] == ["silent"]


def test_hot_afternoon_is_not_fahrenheit():
    assert detect_faults(simulate_house(5, night=27, swing=30, noise=0.2)) == []


@pytest.mark.parametrize(
    "sensor",
    [
        list,
        convert_to_fahrenheit,
        partial(apply_deadband, deadband=1),
        partial(quantize_readings, resolution=1),
    ],
)
def test_restored_grid_produces_identical_output(sensor):
    readings = sensor(append_values(simulate_house(6), [-127] * 9 + [40, 0] + [18] * 300))
    half = len(readings) // 2
    original, restored = create_grid(), create_grid()
    list(feed_grid(original, readings[:half]))
    original.accept_baseline()
    restored.restore_snapshot(copy.deepcopy(original.get_snapshot()))
    first, second = (list(feed_grid(grid, readings[half:], DAY)) for grid in (original, restored))
    assert repr(first) == repr(second)
    assert json.dumps(original.get_snapshot()) == json.dumps(restored.get_snapshot())
    samples = [item for item in second if isinstance(item, Sample)]
    assert [index for index, sample in enumerate(samples) if sample.accepted] == [0]
    assert math.isnan(samples[-1].target)


def test_first_reading_of_zero_is_suspect_and_reaches_the_limits():
    grid = create_grid()
    grid.add_reading("air", START, 0.0)
    measurement, sample = grid.advance(START)
    assert (measurement, sample.measured) == (Measurement("air", START, 0.0, is_suspect=True), False)
