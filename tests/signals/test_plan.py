"""The values of a known-ahead input, and the timeout of its feed."""

import math

import numpy as np
import pytest

from svr_online.signals.grid import Grid
from svr_online.signals.plan import Plan
from svr_online.signals.signal_settings import SignalSettings

HOUR = 3600


def test_weather_is_interpolated_and_ends_but_a_schedule_is_held():
    weather, schedule = (Plan(SignalSettings(role=role), 300) for role in ("weather", None))
    for plan in (weather, schedule):
        plan.revise([(HOUR, 4), (2 * HOUR, 5)], now=0)
    leads = [0, HOUR, HOUR + 600, 2 * HOUR, 3 * HOUR]
    np.testing.assert_equal(weather.get_values_ahead(0, leads), [math.nan, 4, 4.17, 5, math.nan])
    np.testing.assert_equal(schedule.get_values_ahead(0, leads), [math.nan, 4, 4, 5, 5])


def test_out_of_range_point_is_dropped_from_the_weather_plan():
    plan = Plan(SignalSettings(role="weather"), 300)
    plan.revise([(0, 4), (HOUR, -9999), (2 * HOUR, 6)], now=0)
    assert plan.get_value_at(HOUR) == 5


def get_silent_hours(update_hours, plan_hours, hour_count, role="weather"):
    """Return the hours in which the feed is `silent` while the target is healthy."""
    grid = Grid({"air": SignalSettings(), "plan": SignalSettings(known_ahead=True, role=role)}, HOUR, [0])
    silent_hours = []
    for hour in range(1, hour_count):
        if hour in update_hours:
            grid.revise_plan("plan", [((hour + lead) * HOUR, 5) for lead in range(plan_hours + 1)])
        grid.add_reading("air", hour * HOUR, 15 + hour % 7 / 10)
        list(grid.advance(hour * HOUR))
        status = grid.get_status("plan")
        assert [name for name, _ in grid.get_faulty_signals()] == ["plan"] * bool(status.fault)
        assert status.fault in (None, "silent")
        silent_hours += [hour] * bool(status.fault)
    return silent_hours


@pytest.mark.parametrize(
    ("update_hours", "plan_hours", "role", "expected_hours"),
    [
        pytest.param(range(60), 48, "weather", [], id="healthy"),
        pytest.param([1], 100, None, [], id="a long schedule, sent once"),
        pytest.param([], 0, "weather", range(4, 60), id="never received"),
        pytest.param([1], 10, "weather", range(12, 60), id="weather is exhausted"),
        pytest.param([1], 10, None, range(36, 60), id="a schedule is exhausted"),
        pytest.param([*range(21), *range(40, 60)], 48, "weather", range(23, 40), id="stops and resumes"),
    ],
)
def test_feed_is_silent_after_its_timeout_or_its_last_point(update_hours, plan_hours, role, expected_hours):
    assert get_silent_hours(update_hours, plan_hours, 60, role) == list(expected_hours)
