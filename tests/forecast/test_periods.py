"""Tonight's low and today's high, and their scores."""

import copy
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from simulators import Fault, FaultKind, House
from svr_online.codec import encode_snapshot
from svr_online.forecast.distribution import Direction
from tests.forecast.house_samples import (
    HOUR,
    UNHEATED,
    build_samples,
    create_learner,
    create_weather_forecast,
    forecast_extreme,
    forecast_low,
    get_median_curve,
    get_nights,
    score_nights,
    simulate_temperatures,
    train_learner,
    truncate_samples,
)
from tests.support.zones import DAY, START, T0, run_zone, simulate_series


def create_sinusoid_samples(days, step, start=T0):
    """Return samples that range from 4 °C at 03:00 to 16 °C at 15:00, in UTC."""
    hours = (start + np.arange(0, days * DAY, step)) / HOUR
    return build_samples(10 + 6 * np.cos((hours - 15) * np.pi / 12), step=step, start=start)


def collect_forecasts(learner):
    extremes = forecast_low(learner, 3), forecast_extreme(learner, Direction.HIGH, 12)
    return extremes, get_nights(learner), learner.distribution.quantiles.tobytes()


def test_low_beats_persistence_and_improves_with_weather():
    temperature, outside = simulate_temperatures(UNHEATED, days=42, step=HOUR)
    without_weather = train_learner(build_samples(temperature, outside, step=HOUR), step=HOUR)
    with_weather = train_learner(
        build_samples(temperature, outside, outside, step=HOUR), step=HOUR, plan="weather"
    )
    persistence_error = np.abs(np.diff([night.measured for night in get_nights(without_weather)[:-1]])).mean()
    assert score_nights(with_weather).mae < 0.6 * score_nights(without_weather).mae
    assert score_nights(without_weather).mae < 0.8 * persistence_error
    assert min(score_nights(without_weather).coverage, score_nights(with_weather).coverage) >= 0.8


@pytest.mark.parametrize("minutes", [1, 7, 45, 60])
def test_low_and_high_are_accurate_at_any_step(minutes):
    learner = train_learner(
        truncate_samples(create_sinusoid_samples(4, 60 * minutes), 3, 7), step=60 * minutes
    )
    high = forecast_extreme(learner, Direction.HIGH, 15)
    assert (high.value, high.time) == (
        pytest.approx(16, abs=0.7),
        pytest.approx(T0 + 3 * DAY + 15 * HOUR, abs=2 * HOUR),
    )
    assert high.chance > 0.7
    assert get_nights(learner)[-1].value == pytest.approx(4, abs=0.7)
    assert get_nights(learner)[-2].measured == pytest.approx(4, abs=0.1)


def test_low_covers_the_next_night_or_its_remainder():
    sinusoid = create_sinusoid_samples(8, 900)
    noon, dawn = (forecast_low(train_learner(truncate_samples(sinusoid, 6, hour)), 5) for hour in (12, 31))
    assert (noon.value, noon.time) == (
        pytest.approx(4, abs=0.5),
        pytest.approx(T0 + 7 * DAY + 3 * HOUR, abs=HOUR),
    )
    assert (dawn.value, dawn.time) == (pytest.approx(7, abs=0.3), T0 + 7 * DAY + 7 * HOUR)
    assert dawn.chance < 0.05 < 0.8 < noon.chance


def test_first_sample_gives_a_wide_interval_and_no_scores():
    learner = train_learner(create_sinusoid_samples(1, 900)[48:49])
    low = forecast_low(learner)
    assert low.lower < low.value - 3 < low.value + 3 < low.upper
    assert (low.chance, low.weather, score_nights(learner).scored) == (None, False, 0)


def test_night_is_returned_when_forecast_and_when_measured():
    learner = create_learner()
    nights = {
        sample.time: record
        for sample in create_sinusoid_samples(1.5, 900)
        for record in learner.learn(sample).periods
        if record.direction is Direction.LOW
    }
    assert list(nights) == [T0 + 18 * HOUR, T0 + 32 * HOUR]
    forecast, measured = nights.values()
    assert (forecast.measured, measured) == (None, forecast._replace(measured=pytest.approx(4)))
    assert score_nights(learner).latest_error == pytest.approx(4 - forecast.value)


def test_night_with_a_long_gap_is_neither_forecast_nor_scored():
    learner, gap = create_learner(), range(T0 + 2 * DAY, T0 + 2 * DAY + 5 * HOUR)
    for sample in create_sinusoid_samples(3.5, 900):
        learner.learn(sample._replace(target=np.nan, trusted=False) if sample.time in gap else sample)
        assert (forecast_low(learner) is None) == (sample.time in gap)
    assert [night.measured is None for night in get_nights(learner)] == [False, True, False]


@pytest.mark.parametrize(("month", "day", "length"), [(3, 28, 13), (10, 24, 15)])
def test_night_follows_daylight_saving_transitions(month, day, length):
    amsterdam = ZoneInfo("Europe/Amsterdam")
    evening = int(datetime(2026, month, day, 18, tzinfo=amsterdam).timestamp())
    falling = build_samples(np.linspace(30, 0, 4 * 96 - 16), start=evening - 3 * DAY)
    learner = create_learner(timezone=amsterdam)
    times = [
        sample.time for sample in falling for record in learner.learn(sample).periods if record.direction < 0
    ]
    assert times[-2:] == [evening, evening + length * HOUR]
    assert get_nights(learner)[-1].measured == falling[3 * 96 + 4 * length].target


@pytest.mark.parametrize("seconds", [-400 * DAY, -5 * HOUR, 1800, 3 * HOUR, 9000 * DAY])
def test_night_across_a_clock_jump_is_not_scored(seconds):
    learner = train_learner(truncate_samples(create_sinusoid_samples(4, 900), 3, 22))
    first, *rest = create_sinusoid_samples(3, 900, start=T0 + 3 * DAY + 22 * HOUR + seconds)
    for sample in (first._replace(after_jump=True), *rest):
        learner.learn(sample)
    assert get_nights(learner)[3].measured is None
    assert get_nights(learner)[-1].value == pytest.approx(4, abs=1)


@pytest.mark.parametrize("fault", ["frozen", "untrusted"])
def test_faulty_interval_is_not_learned(fault):
    def train_with_stuck_value(stuck_value):
        sinusoid = create_sinusoid_samples(5, 900)
        for index in range(3 * 96 + 1, 3 * 96 + 17):
            sinusoid[index] = sinusoid[index]._replace(target=stuck_value, trusted=fault == "frozen")
        sinusoid[index + 1] = sinusoid[index + 1]._replace(
            target=np.nan, faulty_steps=16 * (fault == "frozen")
        )
        return train_learner(sinusoid)

    cold, warm = train_with_stuck_value(-20.0), train_with_stuck_value(7.0)
    assert get_nights(cold)[2].measured is None
    assert forecast_low(cold).value == pytest.approx(forecast_low(warm).value, abs=0.3)


def test_low_of_a_heated_house_stays_at_its_set_point():
    temperature, outside = simulate_temperatures(House(), days=5, step=300)
    low = forecast_low(
        train_learner(truncate_samples(build_samples(temperature, outside, step=300), 4, 18), step=300), 10
    )
    assert low.value == pytest.approx(temperature[4 * 288 :].min(), abs=0.7)
    assert low.chance < 0.05


def test_restored_snapshot_continues_identically_and_queries_are_pure():
    temperature, outside = simulate_temperatures(UNHEATED, days=16)
    history = build_samples(temperature, outside, create_weather_forecast(outside))[: 6 * 96]
    original, restored = train_learner(history[:402], plan="set point"), create_learner(plan="set point")
    restored.restore_snapshot(copy.deepcopy(original.get_snapshot()))
    state = encode_snapshot(original.get_snapshot())
    original.forecast_plans([[0.0] * 26])
    assert collect_forecasts(original) == collect_forecasts(restored)
    assert encode_snapshot(original.get_snapshot()) == state
    for sample in history[402:]:
        assert original.learn(sample).periods == restored.learn(sample).periods
        assert collect_forecasts(original) == collect_forecasts(restored)


@pytest.mark.parametrize("inputs", [(), ("outside", "heater")])
def test_failing_house_is_not_forecast_to_recover(inputs):
    fault = Fault(FaultKind.HEATER_FAILURE, START + timedelta(days=4, hours=20))
    log = simulate_series(4 + 22 / 24, interval=900, faults=[fault])
    zone, steps, _ = run_zone({name: log[name] for name in ("temperature", *inputs)}, step="15min")
    now = steps[-1].sample.target
    assert forecast_low(zone.learner).value < now - 1 < 12
    assert get_median_curve(zone.learner)[:10].max() <= now
