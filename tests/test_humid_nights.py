import math
from datetime import UTC
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.alerts.alert import Kind, Level
from svr_online.alerts.wording import format_alert
from svr_online.config import ZoneSettings
from svr_online.forecast.distribution import QUANTILE_LEVELS, ForecastDistribution
from svr_online.forecast.house_clock import HouseClock
from svr_online.history import History
from svr_online.humid_nights import HumidNights
from svr_online.humidity import compute_deficit_kpa, compute_dew_point
from svr_online.sample import Role, Sample
from svr_online.times import DAY, HOUR
from tests.support.zones import T0


def build_settings(signals=None, **settings):
    return ZoneSettings(target="air", signals={"air": {}} | (signals or {"humidity": {}}), **settings)


def build_learner(hour, probability, readings=(80,) * 8):
    """Return a learner at `hour` whose every lead reaches 90% with `probability`, after hourly `readings`."""
    history, issued = History(HOUR, UTC, input_count=1), T0 + hour * HOUR
    for index, reading in enumerate(readings, 1 - len(readings)):
        history.append(Sample(issued + index * HOUR, 15.0, [reading], [reading]))
    logits = np.log(QUANTILE_LEVELS / (1 - QUANTILE_LEVELS))
    quantiles = np.outer(90 + logits + math.log(probability / (1 - probability)), [1, 1])
    distribution = ForecastDistribution(issued, HOUR, np.array([0.0, DAY]), quantiles, np.zeros((2, 7, 2)))
    return SimpleNamespace(history=history, clock=HouseClock(UTC, None), humidity_distribution=distribution)


@pytest.fixture
def nights():
    return HumidNights(build_settings())


@pytest.mark.parametrize(
    ("temperature", "humidity", "dew_point", "deficit_kpa"), [(30, 70, 23.9, 1.27), (5, 80, 1.8, 0.17)]
)
def test_dew_point_and_deficit_match_tables(temperature, humidity, dew_point, deficit_kpa):
    assert compute_dew_point(temperature, humidity) == pytest.approx(dew_point, abs=0.06)
    assert compute_deficit_kpa(temperature, humidity) == pytest.approx(deficit_kpa, abs=0.01)


@given(st.floats(-90, 150), st.floats(2, 100))
def test_air_is_saturated_at_its_dew_point(temperature, humidity):
    dew_point = compute_dew_point(temperature, humidity)
    vapour_pressure = compute_deficit_kpa(temperature, 0) - compute_deficit_kpa(temperature, humidity)
    assert dew_point <= temperature + 1e-9
    assert compute_deficit_kpa(dew_point, 0) == pytest.approx(vapour_pressure)


@pytest.mark.parametrize(
    ("hour", "readings", "expected"),
    [
        (8, [95], 3.5),
        (18, [95], 3.5),
        (22, [95, 80, 90, 95, 104], 3 + 2.5),
        (22, [95, math.nan, 0, 80], 2 + 2.5),
        (31, [95] * 20, 13 + 0.25),
    ],
)
def test_hours_tonight_are_measured_so_far_and_expected_from_then_on(nights, hour, readings, expected):
    assert nights.compute_hours_tonight(build_learner(hour, 0.25, readings)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("hour", "probability", "is_due"),
    [(14, 0.9, False), (15, 0.9, True), (15, 0.4, False), (25, 0.9, True), (27, 0.9, False)],
)
def test_alert_begins_only_in_time_to_ventilate(nights, hour, probability, is_due):
    assert bool(nights.get_alert(build_learner(hour, probability), ())) == is_due


def test_new_zone_gives_no_advice(nights):
    assert nights.get_alert(build_learner(20, 0.9, [95, 95]), ()) is None


def test_alert_lasts_until_few_humid_hours_are_expected(nights):
    alert = nights.get_alert(build_learner(16, 0.5), ())
    assert (alert.kind, alert.level, alert.signal) == (Kind.TOO_HUMID, Level.WATCH, "humidity")
    assert "about 7 hours at 90% or more" in format_alert(alert, 15, "F", UTC)
    assert nights.get_alert(build_learner(33, 0.3), [alert]).hours == 4
    assert nights.get_alert(build_learner(33, 0.2), [alert]) is None


@pytest.mark.parametrize(("readings", "is_kept"), [([95, 0], True), ([95, math.nan, math.nan], False)])
def test_alert_outlasts_relearning_and_a_glitch_but_not_its_sensor(nights, readings, is_kept):
    alert, learner = nights.get_alert(build_learner(16, 0.5), ()), build_learner(20, 0.5, readings)
    learner.humidity_distribution = None
    assert nights.get_alert(None, [alert]) == alert
    assert nights.get_alert(learner, [alert]) == (alert if is_kept else None)


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ({"Humidity": {}}, "Humidity"),
        ({"humidity": {}, "rh": {"role": "humidity"}}, "rh"),
        ({"humidity": {"known_ahead": True}}, None),
        ({"humidity": {"unit": "C"}}, None),
    ],
)
def test_role_follows_the_name_and_the_signal_stays_an_input(signals, expected):
    settings = build_settings(signals)
    assert settings.roles.get(Role.HUMIDITY) == expected
    assert settings.inputs == sorted(signals)


def test_target_named_humidity_has_no_role():
    assert not ZoneSettings(target="humidity", signals={"humidity": {}}).roles


def test_limit_without_a_humidity_signal_is_rejected():
    with pytest.raises(ValueError, match="a humidity limit needs a signal"):
        build_settings({"rh": {}}, limits={"humidity": 85})
