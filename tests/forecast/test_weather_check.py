"""A wrong weather forecast must never hide a frost."""

import numpy as np
import pytest

from svr_online.alerts.alert import AlertEvent, Kind, Level
from svr_online.replay.log_feed import feed_zone
from svr_online.signals.signal_status import Fault
from tests.forecast.house_samples import (
    HOUR,
    UNHEATED,
    build_samples,
    create_learner,
    create_weather_forecast,
    forecast_low,
    simulate_temperatures,
    train_learner,
    truncate_samples,
)
from tests.support.zones import build_series, create_test_zone, filter_by_type

DAY_COUNT = 12


def simulate_hourly(seed, error=0):
    """Return the inside, the outside, and a forecast that is off by `error` from noon of the last day on."""
    temperature, outside = simulate_temperatures(UNHEATED, DAY_COUNT + 2, HOUR, seed)
    is_wrong = np.arange(len(outside)) >= 24 * DAY_COUNT + 12
    return temperature, outside, (outside + create_weather_forecast(outside, HOUR)) / 2 + error * is_wrong


def forecast_last_night(temperature, outside, weather):
    samples = truncate_samples(build_samples(temperature, outside, weather, step=HOUR), DAY_COUNT, 18)
    return forecast_low(train_learner(samples, step=HOUR, plan="weather"))


@pytest.mark.parametrize("error", [10, -10])
@pytest.mark.parametrize("seed", range(3))
def test_first_wrong_forecast_gives_the_low_of_no_weather(seed, error):
    temperature, outside, weather = simulate_hourly(seed, error)
    low, expected = (forecast_last_night(temperature, outside, plan) for plan in (weather, None))
    assert not low.weather
    assert low[:4:2] == pytest.approx(expected[:4:2], abs=0.3)


def test_usual_errors_keep_the_forecast_trusted():
    learner = create_learner(HOUR, "weather")
    temperature, outside, weather = simulate_hourly(0)
    for sample in build_samples(temperature, outside, weather + 6, step=HOUR):
        learner.learn(sample)
        assert learner.weather_check.is_trusted


def test_disbelief_is_one_quiet_alert_that_ends_with_the_error():
    temperature, outside, weather = simulate_hourly(0, 10)
    weather[-12:] -= 10
    zone = create_test_zone(["outside"], signals={"weather": {"known_ahead": True}}, step="1h")
    series = zip(("temperature", "outside", "weather"), (temperature, outside, weather), strict=True)
    events = filter_by_type(
        AlertEvent, feed_zone(zone, {name: build_series(name, values, HOUR) for name, values in series})
    )
    changes = [
        (event.change, event.alert.kind, event.alert.level)
        for event in events
        if event.alert.cause == Fault.IMPLAUSIBLE_FORECAST
    ]
    assert changes == [("began", Kind.SENSOR, Level.WATCH), ("ended", Kind.SENSOR, Level.WATCH)]
