"""When `too_cold` and `too_hot` begin, change level and end."""

from datetime import timedelta
from functools import cache

import numpy as np
import pytest

from simulators import Fault, FaultKind, House
from svr_online.alerts.alert import Kind, Level
from svr_online.alerts.episodes import build_episodes
from tests.support.zones import (
    DAY,
    START,
    T0,
    build_series,
    create_test_zone,
    run_zone,
    simulate_series,
)


def collect_episodes(values, **settings):
    zone, _, changes = run_zone({"temperature": build_series("temperature", values)}, **settings)
    return zone, build_episodes(changes)


def generate_noise(count):
    return np.random.default_rng(0).normal(0, 0.08, count)


@pytest.mark.parametrize(("value", "kind"), [(7.5, Kind.TOO_COLD), (36, Kind.TOO_HOT)])
def test_first_reading_raises_an_alert_before_its_step_ends(value, kind):
    zone = create_test_zone(limits={"low": 8, "high": 35})
    zone.add_reading("temperature", T0 + 10, value)
    (change,) = zone.advance(T0 + 10)
    assert [(alert.kind, alert.level, alert.minutes) for alert in change.active] == [
        (kind, Level.CRITICAL, 0)
    ]


def test_watch_is_raised_in_the_afternoon_and_warning_one_to_three_hours_ahead():
    hours = np.arange(96 * 5) / 4
    values = 14 + 6 * np.cos((hours - 14) * 2 * np.pi / 24) + generate_noise(len(hours))
    _, _, changes = run_zone(
        {"temperature": build_series("temperature", values, 900)}, step="15min", limits={"low": 10}
    )
    watch, warning, critical = [change for change in changes if change.time > T0 + 4.5 * DAY]
    assert [event.alert.level for event in (watch, warning, critical)] == list(Level)
    assert watch.time == T0 + 4 * DAY + 14 * 3600
    assert watch.alert.chance > 0.9
    assert (critical.time - watch.time) / 60 == pytest.approx(watch.alert.minutes, abs=75)
    assert 60 <= (critical.time - warning.time) / 60 <= 180
    assert (critical.time - warning.time) / 60 == pytest.approx(warning.alert.minutes, abs=60)


@cache
def run_house(house, days, step=900, faults=(), **limits):
    log = simulate_series(days, step, house=house, faults=faults, tick=60 if house.heater_power else 300)
    return run_zone({name: log[name] for name in ("temperature", "outside")}, step=f"{step}s", limits=limits)[
        2
    ]


def select_level_rises(events, kind=Kind.TOO_COLD):
    """Return (timestamp, level) for each rise of the alert of this `kind`."""
    return [
        (event.time, event.alert.level)
        for event in events
        if event.alert.kind is kind
        and event.alert.level.severity > (event.before.severity if event.before else 0)
    ]


@pytest.mark.parametrize("set_point", [5, 16])
def test_thermostat_two_degrees_above_the_limit_raises_no_warning(set_point):
    house = House(night_set_point=set_point, day_set_point=set_point + 4, heater_power=200)
    rises = select_level_rises(run_house(house, days=14, step=300, low=set_point - 2))
    assert Level.WARNING not in [level for _, level in rises]
    assert len([timestamp for timestamp, _ in rises if timestamp > T0 + 3 * DAY]) <= 1


def test_heater_failure_raises_warning_before_critical():
    failure = Fault(FaultKind.HEATER_FAILURE, START + timedelta(days=7, hours=1))
    events = run_house(House(), days=8, faults=(failure,), low=9)
    rises = [rise for rise in select_level_rises(events) if rise[0] > T0 + 7 * DAY]
    first_timestamps = {level: timestamp for timestamp, level in reversed(rises)}
    assert first_timestamps[Level.CRITICAL] - first_timestamps[Level.WARNING] >= 30 * 60


@pytest.mark.parametrize("kind", [Kind.TOO_COLD, Kind.TOO_HOT])
def test_most_crossings_get_one_warning_an_hour_ahead(kind):
    rises = select_level_rises(run_house(House(heater_power=0), days=30, low=2, high=11), kind)
    days = {}
    for timestamp, level in rises:
        start = 14 if kind is Kind.TOO_COLD else 4
        days.setdefault((timestamp - start * 3600) // DAY, {}).setdefault(level, []).append(timestamp)
    warned = [day for day in days.values() if Level.WARNING in day]
    crossed = [day for day in days.values() if Level.CRITICAL in day]
    timely_days = [
        day for day in crossed if day.get(Level.WARNING, [np.inf])[0] <= day[Level.CRITICAL][0] - 3600
    ]
    assert len(timely_days) >= 0.7 * len(crossed) > 3
    assert np.mean([len(day[Level.WARNING]) for day in warned]) <= 1.3


def test_oscillation_around_the_limit_is_one_alert():
    _, alert_episodes = collect_episodes(
        [*(8 + generate_noise(300)), *np.linspace(8, 14, 30), *(14 + generate_noise(100))], limits={"low": 8}
    )
    assert [
        (episode.kind, episode.level, episode.end_timestamp is not None) for episode in alert_episodes
    ] == [(Kind.TOO_COLD, Level.CRITICAL, True)]


def test_plateau_at_zero_keeps_the_alert_active():
    zone, alert_episodes = collect_episodes([*np.linspace(8, 0, 81).round(1), *[0.0] * 72], limits={"low": 2})
    assert (alert_episodes[0].kind, alert_episodes[0].level, alert_episodes[0].end_timestamp) == (
        Kind.TOO_COLD,
        Level.CRITICAL,
        None,
    )
    assert zone.grid.channels[0].guard.value == 0


@pytest.mark.parametrize("failure_values", [[85.0] * 40, [-127.0] * 40, [np.nan] * 39 + [85.0]])
def test_failed_probe_never_ends_an_alert(failure_values):
    zone, alert_episodes = collect_episodes(
        [*np.linspace(12, 6, 60), *failure_values], limits={"low": 8, "high": 35}
    )
    assert [(episode.kind, episode.end_timestamp) for episode in alert_episodes] == [
        (Kind.TOO_COLD, None),
        (Kind.SENSOR, None),
    ]
    assert zone.alerts[1].since - (T0 + 59 * 300) == 20 * 60


def test_alert_stays_active_without_a_forecast_but_loses_its_minutes():
    values = 14 + 6 * np.cos(np.arange(288 * 3 + 104) * 2 * np.pi / 288) + generate_noise(288 * 3 + 104)
    zone, _ = collect_episodes(values, limits={"low": 10})
    initial_alert = zone.alerts[0]
    zone.advance(T0 + 4 * DAY)
    assert initial_alert.minutes > 0
    assert zone.alerts[0] == initial_alert._replace(minutes=None, chance=None, earliest=None, until=None)


def test_warning_stays_active_without_a_learner():
    values = 14 + 6 * np.cos(np.arange(96 * 3 + 34) * 2 * np.pi / 96)
    zone, _, _ = run_zone(
        {"temperature": build_series("temperature", values, 900)}, step="15min", limits={"low": 10}
    )
    zone.learner = None
    for step in range(len(values), len(values) + 4):
        zone.add_reading("temperature", T0 + 900 * step, 10.5 + step % 2 / 10)
        zone.advance(T0 + 900 * step)
    assert [(alert.kind, alert.level) for alert in zone.alerts] == [(Kind.TOO_COLD, Level.WARNING)]


def test_error_code_spikes_raise_no_alert():
    values = 20 + generate_noise(400)
    values[[0, 50, 150, 250, 251]] = 85, 0, -127, 85, 0
    assert collect_episodes(values, limits={"low": 8, "high": 35})[1] == []


def test_outage_of_all_signals_is_one_alert_until_the_next_reading():
    zone, _, _ = run_zone(simulate_series(days=0.5))
    zone.advance(T0 + 2 * DAY)
    assert [(alert.kind, alert.signal, alert.cause) for alert in zone.alerts] == [
        (Kind.SENSOR, "temperature", "silent")
    ]
    assert zone.learner.forecast is None
    for signal, value in (("temperature", 18), ("outside", 2)):
        zone.add_reading(signal, T0 + 2 * DAY + 300, value)
    zone.advance(T0 + 2 * DAY + 300)
    assert {(alert.signal, alert.level) for alert in zone.alerts} == {
        ("wind", Level.WATCH),
        ("radiation", Level.WATCH),
    }


def test_sensor_that_never_reports_raises_an_alert():
    zone = create_test_zone()
    zone.advance(START.timestamp())
    zone.advance(START.timestamp() + 95 * 60)
    assert [alert.kind for alert in zone.alerts] == [Kind.SENSOR]
