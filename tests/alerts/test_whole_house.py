"""Warnings ahead for a cold corner, for a limit by time of day, and for a limit with a delay."""

from dataclasses import replace

import numpy as np
import pytest

from svr_online.alerts.limit_risk import apply_delay
from svr_online.forecast.distribution import Direction, ForecastDistribution, Window
from svr_online.forecast.periods import PeriodForecast
from svr_online.times import DAY, HOUR
from tests.support import whole_house
from tests.support.zones import T0, simulate_series


def collect_waking(log, **limits):
    return [message for message in whole_house.collect_messages(log, limits=limits) if message.is_waking]


@pytest.mark.parametrize("is_target_dead", [False, True])
def test_frost_in_the_corner_is_warned_of_and_becomes_critical(is_target_dead):
    log, evening = whole_house.simulate_cold_corner(days=2.5, seed=1), T0 + 1.6 * DAY
    limit, crossing = whole_house.find_corner_frost(log, evening)
    assert log["temperature"].values[log["temperature"].stamps > evening].min() > limit
    if is_target_dead:
        log["temperature"] = whole_house.truncate_series(log["temperature"], crossing - 2 * HOUR)
    messages = [message for message in collect_waking(log, low=limit) if message.time > evening]
    assert "Too cold soon at “corner”" in messages[0].text
    assert messages[0].time <= crossing - HOUR / 2
    assert next(message.time for message in messages if message.level == "critical") == crossing
    assert {message.kind for message in messages} == {"too_cold"}


@pytest.mark.parametrize(("day_set_point", "expected_days"), [(15, []), (9, [0, 1, 2, 3])])
def test_only_a_house_that_does_not_warm_up_wakes_in_the_morning(day_set_point, expected_days):
    log = simulate_series(days=4, house=replace(whole_house.SCHEDULED_HOUSE, day_set_point=day_set_point))
    times = [message.time - T0 for message in collect_waking(log, **whole_house.SCHEDULED_LIMITS)]
    assert sorted({time // DAY for time in times if time % DAY <= 8 * HOUR}) == expected_days
    assert bool(times) == bool(expected_days)


def test_freezer_wakes_for_a_thaw_and_not_for_defrosting():
    thaw_start = T0 + 3 * DAY
    log = whole_house.simulate_freezer(days=3.25, thaw_start=thaw_start)
    messages = collect_waking(log, **whole_house.FREEZER_LIMITS)
    assert messages[0].time > thaw_start
    critical_time = next(message.time for message in messages if message.level == "critical")
    assert critical_time == pytest.approx(thaw_start + 4 * HOUR, abs=600)


@pytest.mark.parametrize("direction", list(Direction))
@pytest.mark.parametrize(("delay", "expected"), [(0, 1), (1200, 1), (2400, 0)])
def test_forecast_crossing_counts_only_if_it_lasts_for_the_delay(direction, delay, expected):
    leads = np.arange(0, 2 * HOUR, 300.0)
    quantiles = np.tile(direction * np.where(abs(leads - HOUR) <= 900, 1.0, -1.0), (7, 1))
    distribution = ForecastDistribution(0, 300, leads, quantiles, np.zeros((2, *quantiles.shape)))
    forecast = PeriodForecast(distribution, direction, Window(0, 2 * HOUR), 0.0)
    assert apply_delay(forecast, delay).get_extreme().chance == expected
