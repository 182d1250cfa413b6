"""The effect of plans on the forecast, for any name, and beyond the range of the training data."""

from dataclasses import replace

import numpy as np
import pytest

from simulators import House
from svr_online.forecast.horizons import Horizons
from tests.forecast.house_samples import (
    HOUR,
    MILD,
    UNHEATED,
    build_samples,
    create_learner,
    create_weather_forecast,
    forecast_low,
    get_median_curve,
    simulate_temperatures,
    train_learner,
    truncate_samples,
)
from tests.support.zones import DAY, T0, create_test_zone

PLAN_DECREASE = 8 * np.minimum(np.array(Horizons(900, 900).plan_seconds) / (3 * HOUR), 1)


def measure_low_decrease(history, plan_decrease=PLAN_DECREASE, **options):
    """Return the decrease of the low when the last sample lowers the plan by `plan_decrease`."""
    *before, last = history
    learner = train_learner(before, **options)
    baseline_low = forecast_low(learner).value
    learner.learn(last._replace(planned=[(last.planned[0] - plan_decrease).tolist()]))
    return baseline_low - forecast_low(learner).value


def simulate_mild_autumn(house, *, measured=True):
    temperature, outside = simulate_temperatures(replace(house, climate=MILD), days=16)
    return truncate_samples(
        build_samples(temperature, outside if measured else None, create_weather_forecast(outside)), 14, 18
    )


@pytest.mark.parametrize(("measured", "min_decrease"), [(True, 4), (False, 2.5)])
def test_cold_forecast_lowers_the_low_after_a_mild_autumn(measured, min_decrease):
    assert (
        min_decrease
        < measure_low_decrease(simulate_mild_autumn(UNHEATED, measured=measured), plan="weather")
        < 8
    )


def test_cold_forecast_barely_lowers_the_low_of_a_heated_house():
    house = House(night_set_point=19, day_set_point=21)
    assert abs(measure_low_decrease(simulate_mild_autumn(house), plan="weather")) < 1.2


def test_weather_forecast_is_used_on_the_first_evening():
    history = [
        sample
        for sample in truncate_samples(simulate_mild_autumn(UNHEATED), 0, 18.25)
        if sample.time > T0 + 15 * HOUR
    ]
    assert 4 < measure_low_decrease(history, plan="weather") < 9


def test_plan_is_learned_at_any_scale():
    rng = np.random.default_rng(0)
    set_points = np.repeat(rng.uniform(0, 1, 44), 12)
    temperature = 12 + 5 * set_points + rng.normal(0, 0.1, len(set_points))

    def measure_error(scale):
        learner, errors = create_learner(HOUR, "set point"), []
        for hour, sample in enumerate(build_samples(temperature, plan=scale * set_points, step=HOUR)[:-48]):
            learner.learn(sample)
            errors.append(np.abs(get_median_curve(learner) - temperature[hour : hour + 25]).mean())
        return np.mean(errors[-5 * 24 :])

    error_without_plan, small_scale_error, large_scale_error = map(measure_error, (0, 0.01, 1000))
    assert small_scale_error == pytest.approx(large_scale_error, abs=0.02)
    assert large_scale_error < 0.6 * error_without_plan


def test_first_change_of_a_constant_plan_has_little_effect():
    temperature, outside = simulate_temperatures(UNHEATED, days=16)
    history = truncate_samples(build_samples(temperature, outside, np.full(len(outside), 0.1)), 14, 18)
    assert abs(measure_low_decrease(history, 100 * PLAN_DECREASE, plan="set point")) < 1


def test_interval_widens_while_the_weather_forecast_is_missing():
    temperature, outside = simulate_temperatures(UNHEATED, days=30)
    *history, missing_plan_sample, restored_plan_sample = truncate_samples(
        build_samples(temperature, outside, outside), 28, 18.5
    )
    learner = train_learner(history, plan="weather")
    lows = [forecast_low(learner)]
    for sample in (missing_plan_sample._replace(planned=[[np.nan] * 26]), restored_plan_sample):
        learner.learn(sample)
        lows.append(forecast_low(learner))
    assert [low.weather for low in lows] == [True, False, True]
    before, without, after = (low.upper - low.lower for low in lows)
    assert without > 1.3 * max(before, after)


def test_long_horizon_forecast_matches_the_night_low():
    temperature, outside = simulate_temperatures(replace(UNHEATED, climate=MILD), days=16, step=HOUR)
    zone = create_test_zone(["outside"], signals={"weather": {"known_ahead": True}}, step="1h", horizon="14h")
    timestamps, evening_index = T0 + HOUR * np.arange(len(outside)), 14 * 24 + 18
    weather = create_weather_forecast(outside, HOUR) - 8 * np.clip(
        (np.arange(len(outside)) - evening_index) / 3, 0, 1
    )
    for hour, timestamp in enumerate(timestamps[: evening_index + 1].tolist()):
        ahead = slice(hour, hour + 25 if hour == evening_index else evening_index)
        zone.revise_plan("weather", zip(timestamps[ahead].tolist(), weather[ahead].tolist(), strict=True))
        zone.add_reading("temperature", timestamp, temperature[hour])
        zone.add_reading("outside", timestamp, outside[hour])
        zone.advance(timestamp)
    low, forecast = forecast_low(zone.learner), zone.learner.forecast
    assert low.value < temperature[evening_index - 24 : evening_index].min() - 3
    assert forecast.values.min() == pytest.approx(low.value, abs=1)
    assert T0 + 14.75 * DAY < low.time <= T0 + 15 * DAY + 8 * HOUR
