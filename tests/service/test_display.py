"""The live page's text, which the service decides."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.alerts.alert import HEATER, Alert, Kind, Level
from svr_online.forecast.distribution import Direction
from svr_online.service.state.store import Store
from svr_online.service.web.zone_display import serialise_display
from svr_online.service.zone_status import State
from tests.service.conditions import NOW, SOIL, create_runner, generate_house_readings
from tests.service.house import build_zone_settings

SIGNALS = {"air": {}, "corner": {"role": "thermometer"}, "humidity": {}, SOIL: {}}
ALERTS = [
    Alert(Kind.TOO_COLD, Level.WATCH, "air", "unconfirmed", limit=2),
    Alert(Kind.TOO_COLD, Level.CRITICAL, "corner", limit=2, minutes=0, temperature=float("nan")),
    Alert(Kind.TOO_HOT, Level.WARNING, "air", limit=40, minutes=5, chance=0.5, earliest=NOW, until=NOW + 60),
    Alert(Kind.COLDER_THAN_EXPECTED, Level.WARNING, "air"),
    Alert(Kind.SENSOR, Level.WATCH, "removed signal", "silent"),
    Alert(Kind.TOO_HUMID, Level.WATCH, "humidity", limit=90, hours=7),
]


@pytest.fixture(scope="module")
def status(tmp_path_factory):
    zone_settings = {"signals": SIGNALS, "limits": {"low": "-40F", "high": "160F"}}
    with closing(Store(tmp_path_factory.mktemp("display") / "state.db")) as store:
        runner = create_runner(store, "house", generate_house_readings(timedelta(hours=8)), zone_settings)
    return replace(runner.get_status(), alerts=())


def get_display(status):
    return serialise_display(status, is_service_degraded=False)


def get_figure(status, title):
    return next(figure for figure in get_display(status)["figures"]["main"] if figure["title"] == title)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    alerts=st.lists(st.sampled_from(ALERTS), unique_by=lambda alert: alert.key),
    overdue_names=st.sets(st.sampled_from(["air", "corner"])),
    expired_names=st.sets(st.sampled_from(list(SIGNALS))),
    has_forecast=st.booleans(),
)
def test_only_alerts_give_an_alert_level_and_only_fresh_readings_an_all_clear(
    status, alerts, overdue_names, expired_names, has_forecast
):
    signals = {
        name: signal._replace(
            is_overdue=name in overdue_names, value=float("nan") if name in expired_names else signal.value
        )
        for name, signal in status.signals.items()
    }
    status = replace(status, alerts=tuple(alerts), signals=signals)
    display = get_display(status if has_forecast else replace(status, forecast=None, state=State.WAITING))
    if alerts:
        assert display["severity"] == max((alert.level for alert in alerts), key=lambda level: level.severity)
    else:
        is_known = has_forecast and not overdue_names and not expired_names >= {"air", "corner"}
        assert display["severity"] == ("ok" if is_known else "unknown")
    text = json.dumps(display, ensure_ascii=False, allow_nan=False)
    assert "°C" not in text
    assert "nan" not in text


def test_failed_heater_is_not_said_to_hold_the_limit(status):
    zone_settings = build_zone_settings(["temperature", "heater"])
    heater = replace(status.model.heater, holds_limit=True)
    status = replace(status, settings=zone_settings, model=replace(status.model, heater=heater))
    assert status.heater.holds_limit
    alert = Alert(Kind.COLDER_THAN_EXPECTED, Level.WARNING, "temperature", HEATER)
    assert replace(status, alerts=(alert,)).heater.holds_limit is None


def test_problem_of_the_service_prevents_an_all_clear(status):
    assert serialise_display(status, is_service_degraded=True)["headline"] == "No alerts"


def test_fault_between_steps_has_a_time_left_before_the_alert_of_the_limit(status):
    status = replace(status, alerts=(Alert(Kind.COLDER_THAN_EXPECTED, Level.WARNING, "air"),))
    assert get_figure(status, "Time left")["value"] == "Over 2 h"
    forecast = status.model.periods[Direction.LOW]
    distribution = forecast.distribution
    # A certain fall of 10 °C an hour from 20 °C, towards a limit of 14.9 °C.
    quantiles = np.tile(20 - 10 * distribution.lead_seconds / 3600, (len(distribution.quantiles), 1))
    distribution = replace(distribution, quantiles=quantiles, overshoots=0 * distribution.overshoots)
    periods = {
        **status.model.periods,
        Direction.LOW: forecast._replace(distribution=distribution, limit=14.9),
    }
    status = replace(status, model=replace(status.model, periods=periods))
    assert get_figure(status, "Time left")["value"] == "30 min"
    assert get_figure(replace(status, time=NOW + 600), "Time left")["value"] == "20 min"
    assert get_figure(replace(status, forecast=None), "Time left")["value"] == "Unknown"
