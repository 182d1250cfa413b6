"""A house whose time zone is not the machine's."""

from zoneinfo import ZoneInfo

import numpy as np
import pytest

from svr_online.alerts.alert import AlertEvent, Kind, Level
from svr_online.forecast.distribution import Direction
from svr_online.replay.log_feed import feed_zone
from svr_online.signals.signal_status import Fault
from svr_online.signals.timezones import AssumedTimezone
from tests.forecast.house_samples import (
    HOUR,
    UNHEATED,
    build_samples,
    create_learner,
    forecast_low,
    simulate_temperatures,
    train_learner,
)
from tests.support.zones import T0, build_series, create_test_zone, filter_by_type

MACHINE_TIMEZONE = AssumedTimezone("UTC")
HOURS = np.arange(5 * 96) / 4
SUN = np.maximum(np.cos((HOURS - 13) * np.pi / 12), 0)


def create_samples(offset_hours, *, has_outside=True):
    """Return five days of an unheated house that is `offset_hours` east of the machine."""
    inside, outside = create_temperatures()
    return build_samples(inside, outside if has_outside else None, start=T0 - offset_hours * HOUR)


def create_temperatures():
    """Return the inside and outside temperatures of five days in spring."""
    inside, outside = simulate_temperatures(UNHEATED, 5)
    return inside + 8 * SUN, outside + 4 * SUN


def create_timer_cycle(start_hour, duration_hours, rise):
    """Return a temperature that follows a daily timer with a time constant of an hour."""
    is_on = (np.append(HOURS[:96], HOURS) - start_hour) % 24 < duration_hours
    return 16 + rise * np.convolve(is_on, 0.22 * 0.78 ** np.arange(40))[96 : 96 + len(HOURS)]


@pytest.mark.parametrize("has_outside", [True, False])
@pytest.mark.parametrize("offset_hours", [-8, -6, 8, 10, 12])
def test_offset_is_inferred_from_the_daily_cycle(offset_hours, has_outside):
    learner = train_learner(create_samples(offset_hours, has_outside=has_outside), timezone=MACHINE_TIMEZONE)
    assert abs((learner.clock.offset_hours - offset_hours + 12) % 24 - 12) <= 2


@pytest.mark.parametrize("offset_hours", [-2, 0, 3])
def test_house_that_is_warmest_by_day_keeps_the_machine_clock(offset_hours):
    assert train_learner(create_samples(offset_hours), timezone=MACHINE_TIMEZONE).clock.offset_hours == 0


def test_configured_time_zone_is_never_shifted():
    assert train_learner(create_samples(10), timezone=ZoneInfo("UTC")).clock.offset_hours == 0


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        pytest.param(create_timer_cycle(18, 12, 7), None, id="lamps for 12 h"),
        pytest.param(create_timer_cycle(22, 6, 7), None, id="lamps for 6 h"),
        pytest.param(create_timer_cycle(16, 18, 7), None, id="lamps for 18 h"),
        pytest.param(create_timer_cycle(3, 0.5, 20), None, id="defrost"),
        pytest.param(4 + 0.5 * np.roll(SUN, 48), None, id="cold room"),
        pytest.param(16 + 8 * np.roll(SUN, 48), 5 + 8 * SUN, id="heated at night"),
        pytest.param(20 - HOURS / 4, None, id="cold front"),
    ],
)
def test_warmth_at_night_that_is_not_solar_keeps_the_machine_clock(inside, outside):
    learner = create_learner(timezone=MACHINE_TIMEZONE)
    for sample in build_samples(inside, outside):
        learner.learn(sample)
        assert learner.clock.offset_hours == 0


def test_wrong_clock_is_named_and_the_frost_forecast_matches_the_right_clock():
    inside, outside = create_temperatures()
    limit = round(float(inside[4 * 96 - 24 : 4 * 96 + 32].min()), 1) + 0.5

    def run_zone(offset_hours):
        zone = create_test_zone(["outside"], MACHINE_TIMEZONE, step="15min", limits={"low": limit})
        log = {
            name: build_series(name, values[: 4 * 96 - 16], 900, T0 - offset_hours * HOUR)
            for name, values in (("temperature", inside), ("outside", outside))
        }
        alerts = [event.alert for event in filter_by_type(AlertEvent, feed_zone(zone, log))]
        return zone.learner, {(alert.level, alert.cause) for alert in alerts if alert.kind is Kind.SENSOR}

    (expected, expected_alerts), (learner, sensor_alerts) = run_zone(0), run_zone(10)
    assert (expected_alerts, sensor_alerts) == (set(), {(Level.WATCH, Fault.TIMEZONE)})
    assert learner.get_period_forecast(Direction.LOW).period.start <= learner.time
    assert forecast_low(learner, limit).chance == pytest.approx(forecast_low(expected, limit).chance, abs=0.2)
