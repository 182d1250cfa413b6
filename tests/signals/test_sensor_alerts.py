"""A zone's alerts for readings that are impossible, suspect, or in the wrong unit."""

import numpy as np
import pytest

from svr_online.alerts.alert import Kind, Level
from tests.support.zones import T0, build_series, run_zone


def generate_steady_values(level, count=100):
    return (level + np.random.default_rng(0).normal(0, 0.1, count)).round(1).tolist()


def collect_alert_changes(values, high=35, **signal):
    """Return the zone, and (reading index, kind, level) for each of its alert events."""
    zone, _, events = run_zone(
        {"temperature": build_series("temperature", values)},
        limits={"low": 0.5, "high": high},
        signals={"temperature": signal},
    )
    return zone, [((event.time - T0) // 300, event.alert.kind, event.alert.level) for event in events]


def test_wrapped_readings_do_not_end_the_frost_alert():
    zone, changes = collect_alert_changes([*np.linspace(5, 0.1, 50).round(1), *(6553.5 - np.arange(40) / 10)])
    assert [(alert.kind, alert.level, alert.cause) for alert in zone.alerts] == [
        (Kind.TOO_COLD, Level.CRITICAL, None),
        (Kind.SENSOR, Level.WARNING, "impossible"),
    ]
    assert Kind.TOO_HOT not in {kind for _, kind, _ in changes}


@pytest.mark.parametrize(
    ("level", "jump_values", "kind"), [(12, [40, 48, 52], Kind.TOO_HOT), (2.5, [0, 0, 0], Kind.TOO_COLD)]
)
def test_suspect_reading_past_a_limit_is_watch_and_a_second_is_critical(level, jump_values, kind):
    _, changes = collect_alert_changes(generate_steady_values(level) + jump_values)
    assert changes[:2] == [(100, kind, Level.WATCH), (101, kind, Level.CRITICAL)]


@pytest.mark.parametrize(
    ("high", "signal", "expected_kinds"),
    [
        (35, {}, {Kind.SENSOR}),
        (35, {"unit": "C"}, {Kind.TOO_HOT}),
        (55, {}, {Kind.SENSOR, Kind.TOO_HOT}),
    ],
)
def test_fahrenheit_like_readings_are_too_hot_only_with_a_celsius_unit_or_a_hot_limit(
    high, signal, expected_kinds
):
    _, changes = collect_alert_changes(generate_steady_values(60), high, **signal)
    assert {kind for _, kind, _ in changes} == expected_kinds


def test_ambiguous_first_readings_raise_too_hot_and_a_sensor_alert():
    zone, _ = collect_alert_changes(generate_steady_values(47, count=12))
    assert {alert.kind for alert in zone.alerts} == {Kind.TOO_HOT, Kind.SENSOR}
