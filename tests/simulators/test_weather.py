from datetime import timedelta
from statistics import mean, stdev
from zoneinfo import ZoneInfo

import pytest

from simulators import Climate
from simulators.processes import OrnsteinUhlenbeckProcess
from simulators.weather_model import WeatherModel, compute_clear_sky_radiation
from tests.simulators.helpers import SUMMER, WINTER, get_readings, simulate_hours


def list_minutes(day):
    return [day + timedelta(minutes=minute) for minute in range(1440)]


@pytest.mark.parametrize(
    ("month", "latitude", "hours"), [(6, 52, 16.5), (12, 52, 7.5), (12, -52, 16.5), (6, 0, 12), (12, 80, 0)]
)
def test_day_length_at_solstice_matches_latitude(month, latitude, hours):
    day = list_minutes(WINTER.replace(month=month, day=21))
    daylight = sum(compute_clear_sky_radiation(local_time, latitude) > 0 for local_time in day)
    assert daylight / 60 == pytest.approx(hours, abs=0.1)


@pytest.mark.parametrize(
    ("latitude", "summer_day", "winter_day"), [(52, SUMMER, WINTER), (-40, WINTER, SUMMER)]
)
def test_summers_and_afternoons_are_warmer(latitude, summer_day, winter_day):
    def simulate_temperatures(day):
        weather = WeatherModel(Climate(latitude=latitude, spell_spread=0), seed=0)
        return [weather.advance_tick(local_time).temperature for local_time in list_minutes(day)]

    summer = simulate_temperatures(summer_day)
    assert min(summer) > max(simulate_temperatures(winter_day)) + 5
    assert 12 * 60 < summer.index(max(summer)) < 18 * 60


def test_cloud_transmittance_varies_between_zero_and_one():
    weather = WeatherModel(Climate(), seed=1)
    daytime = list_minutes(SUMMER)[6 * 60 : 18 * 60]
    transmittances = [
        weather.advance_tick(local_time).radiation / compute_clear_sky_radiation(local_time, 52)
        for local_time in daytime
    ]
    assert 0 < min(transmittances) < max(transmittances) - 0.1
    assert max(transmittances) < 1


def test_solar_noon_follows_local_time_across_dst_transition():
    start = WINTER.replace(month=3, day=29, tzinfo=ZoneInfo("Europe/Amsterdam"))
    day = simulate_hours(start, hours=23)
    daylight = [index / 12 for index, radiation in enumerate(get_readings(day, "radiation")) if radiation > 0]
    assert mean(daylight) == pytest.approx(11, abs=0.2)  # solar noon is an hour earlier
    assert day[-1].time - day[0].time == 23 * 3600 - 300


def test_ornstein_uhlenbeck_process_has_stationary_standard_deviation():
    process = OrnsteinUhlenbeckProcess(0, "test", std=2, correlation_time=300)
    assert stdev(process.sample_next() for _ in range(20_000)) == pytest.approx(2, rel=0.05)


def test_clear_sky_cools_the_outside_air():
    temperatures = []
    for sky_cooling in (0, 4):
        weather = WeatherModel(Climate(cloudiness=-20, sky_cooling=sky_cooling, sun_warming_lag=1), seed=0)
        temperatures.append(weather.advance_tick(WINTER).temperature)
    assert temperatures[0] - temperatures[1] == pytest.approx(4)
