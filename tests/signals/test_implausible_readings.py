"""A zone's response to a changed unit, several sources, a rounded error code, a stuck probe and a jump."""

import copy
from datetime import UTC

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.alerts.alert import AlertEvent, Change, Kind, Level
from svr_online.config import ZoneSettings
from svr_online.forecast.distribution import Direction
from svr_online.learner import Step
from svr_online.sample import Sample
from svr_online.signals.grid import Grid
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import SENSOR_FAULTS, Fault
from svr_online.temperature import to_celsius
from svr_online.zone import Zone
from tests.signals.readings import (
    DAY,
    HOUR,
    MINUTE,
    START,
    add_timestamps,
    append_values,
    convert_to_fahrenheit,
    create_grid,
    detect_faults,
    feed_grid,
    get_last_measurements,
    quantize_readings,
    simulate_house,
)


def create_zone(low=None, high=None, *, with_learner=False, step="5min", **signal):
    limits = {"low": low, "high": high}
    zone_settings = ZoneSettings(target="air", signals={"air": signal}, limits=limits, step=step)
    return Zone(zone_settings, UTC, with_learner=with_learner)


def feed_zone(zone, readings):
    for reading in readings:
        zone.add_reading("air", *reading)
    return zone.advance(readings[-1][0])


def get_alert_events(events, kind):
    return [event for event in events if isinstance(event, AlertEvent) and event.alert.kind is kind]


def get_active_alerts(zone):
    return {(alert.kind, alert.level, alert.cause) for alert in zone.alerts}


def interleave_sources(*sources):
    """Merge `sources`, each offset by a minute from the one before."""
    return sorted(
        (timestamp + index * MINUTE, value)
        for index, source in enumerate(sources)
        for timestamp, value in source
    )


def test_every_fault_has_a_description():
    assert SENSOR_FAULTS.keys() == set(Fault)


@pytest.mark.parametrize("unit", [None, "C"])
@pytest.mark.parametrize(("night", "gap"), [(18, 300), (4, 300), (-3, 300), (18, 9 * HOUR)])
def test_switch_to_fahrenheit_is_reported_and_converted(unit, night, gap):
    readings = simulate_house(3, night)
    switched = readings[:576] + convert_to_fahrenheit(readings[575 + gap // 300 :])
    zone = create_zone(night - 4, 35, unit=unit)
    events = feed_zone(zone, switched)
    assert get_active_alerts(zone) == {(Kind.SENSOR, Level.WARNING, "fahrenheit")}
    assert get_alert_events(events, Kind.TOO_HOT) == []
    assert np.nanmax([event.sample.target for event in events if isinstance(event, Step)]) < night + 9


@pytest.mark.parametrize("reading_count", [1, 60])
@pytest.mark.parametrize("celsius_count", [0, 288])
def test_frost_in_fahrenheit_raises_too_cold_and_keeps_the_sensor_alert(celsius_count, reading_count):
    readings = simulate_house(2, night=12.8, swing=1, noise=0.2)
    readings = readings[:celsius_count] + convert_to_fahrenheit(readings[celsius_count:])
    fall = np.linspace(55, 24, reading_count + 1)[1:].round(1)
    zone = create_zone(2, 35)
    feed_zone(zone, append_values(readings, [*fall, 24.1, 23.9]))
    expected = {(Kind.SENSOR, Level.WARNING, "fahrenheit"), (Kind.TOO_COLD, Level.CRITICAL, None)}
    assert get_active_alerts(zone) == expected
    assert zone.grid.get_status("air").value == pytest.approx(-4.5)


def test_uncertain_fahrenheit_fault_ends_only_a_day_after_its_last_evidence():
    readings = append_values(add_timestamps([55] * 12), np.linspace(55, 24, 60).round(1))
    cool_values = [value for _, value in simulate_house(1, night=24, swing=3, noise=0.2)]
    zone = create_zone()
    (began, ended) = get_alert_events(feed_zone(zone, append_values(readings, cool_values)), Kind.SENSOR)
    assert (began.alert.cause, ended.change) == ("fahrenheit", Change.ENDED)
    assert ended.time - began.time > DAY


def test_readings_learned_before_fahrenheit_was_certain_are_invalidated():
    readings = convert_to_fahrenheit(simulate_house(1, night=10, swing=1, noise=0.2))
    samples = [item for item in feed_grid(create_grid((2, None)), readings) if isinstance(item, Sample)]
    ((index, sample),) = [(index, sample) for index, sample in enumerate(samples) if sample.faulty_steps]
    assert sample.faulty_steps == index
    assert sample.target < 12 < samples[index - 1].target


def test_fahrenheit_fault_ends_when_the_sensor_switches_back():
    readings = simulate_house(3)
    zone = create_zone(8, 35)
    events = feed_zone(zone, readings[:300] + convert_to_fahrenheit(readings[300:600]) + readings[600:])
    changes = [(event.change, event.time) for event in events if isinstance(event, AlertEvent)]
    assert changes == [(Change.BEGAN, readings[300][0]), (Change.ENDED, readings[600][0])]


@pytest.mark.parametrize(("unit", "expected_faults"), [(None, [Fault.FAHRENHEIT]), ("F", [])])
def test_conversion_survives_a_restart_unless_the_unit_has_been_set(unit, expected_faults):
    readings = simulate_house(2)
    original, restored = create_grid(), create_grid(unit=unit)
    list(feed_grid(original, readings[:288] + convert_to_fahrenheit(readings[288:400])))
    restored.restore_snapshot(copy.deepcopy(original.get_snapshot()))
    list(feed_grid(restored, readings[400:] if unit else convert_to_fahrenheit(readings[400:])))
    assert [status.fault for _, status in restored.get_faulty_signals()] == expected_faults
    assert restored.get_status("air").value == pytest.approx(readings[-1][1], abs=0.05)


def test_switch_to_celsius_is_reported_but_never_corrected():
    readings = simulate_house(2)
    misread = [(timestamp, to_celsius(value, "F")) for timestamp, value in readings[288:400]]
    zone = create_zone(2, unit="F")
    feed_zone(zone, readings[:288] + misread)
    expected = {(Kind.SENSOR, Level.WARNING, "celsius"), (Kind.TOO_COLD, Level.CRITICAL, None)}
    assert get_active_alerts(zone) == expected
    feed_zone(zone, readings[400:])
    assert get_active_alerts(zone) == set()


def test_outside_thermometer_is_converted_too():
    grid = Grid({"air": SignalSettings(), "outside": SignalSettings(role="outside")}, 300, [])
    readings = simulate_house(2, night=3)
    for timestamp, value in readings[:288] + convert_to_fahrenheit(readings[288:]):
        grid.add_reading("outside", timestamp, value)
    list(grid.advance(readings[-1][0]))
    status = grid.get_status("outside")
    assert (status.fault, status.value) == ("fahrenheit", pytest.approx(readings[-1][1], abs=0.05))
    assert "outside" in dict(grid.get_faulty_signals())


@pytest.mark.parametrize(
    ("night", "values", "options"),
    [(-20, [-4, -5], {}), (20, [68, 69], {"unit": "C", "limits": (None, 80)}), (29.4, [85, 85], {})],
    ids=["defrost", "pipe", "power-on code"],
)
def test_another_jump_that_matches_the_conversion_is_not_fahrenheit(night, values, options):
    assert detect_faults(append_values(simulate_house(1, night, swing=1), values), **options) == []


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    room_temperatures=st.lists(st.sampled_from([15, 22, 29]), min_size=1, max_size=2, unique=True),
    strides=st.sampled_from([(1, 1), (1, 3), (3, 1), (2, 3), (1, 12)]),
    loss_fraction=st.sampled_from([0, 0.1]),
)
def test_several_sources_give_one_sensor_alert_and_one_frost_alert(room_temperatures, strides, loss_fraction):
    fall = np.linspace(6, -2, 72) + np.random.default_rng(0).normal(0, 0.1, 72)
    house = append_values(simulate_house(1, night=6, swing=2, noise=0.1), fall.round(1))[:: strides[0]]
    rooms = [
        simulate_house(1.25, level, swing=1, noise=0.1, seed=level)[:: strides[1]]
        for level in room_temperatures
    ]
    generator = np.random.default_rng(1)
    readings = [
        reading for reading in interleave_sources(house, *rooms) if generator.random() >= loss_fraction
    ]
    events = feed_zone(create_zone(2), readings)
    sensor_events, frost_events = (get_alert_events(events, kind) for kind in (Kind.SENSOR, Kind.TOO_COLD))
    assert [(event.alert.cause, event.alert.level) for event in sensor_events] == [
        ("two_sources", Level.WARNING)
    ]
    assert [(event.change, event.alert.level) for event in frost_events] == [(Change.BEGAN, Level.CRITICAL)]
    steps = [event for event in events if isinstance(event, Step)]
    assert max(step.sample.target for step in steps if step.sample.time > sensor_events[0].time) < 9


def test_each_limit_is_compared_with_the_source_that_is_nearer_to_it():
    hot_house = append_values(simulate_house(0.5, night=28, swing=0, noise=0.1), np.linspace(28, 40, 60))
    readings = interleave_sources(simulate_house(len(hot_house) / 288, swing=0, noise=0.1), hot_house)
    (event,) = get_alert_events(feed_zone(create_zone(2, 35), readings), Kind.TOO_HOT)
    assert event.alert.level is Level.CRITICAL


def test_fault_lasts_while_the_sources_cross_and_ends_when_one_is_removed():
    house, room = simulate_house(4, night=6, swing=13), simulate_house(3, swing=0, noise=0.1)
    began, ended = get_alert_events(feed_zone(create_zone(), interleave_sources(house, room)), Kind.SENSOR)
    assert began.time - START <= HOUR
    assert ended.time - room[-1][0] == pytest.approx(3 * HOUR, abs=15 * MINUTE)


@pytest.mark.parametrize(("period", "amplitude"), [(2, 1.5), (2.5, 1.5), (2.5, 3), (3, 3), (4, 3), (7, 5)])
def test_house_that_cycles_is_one_source(period, amplitude):
    generator = np.random.default_rng(0)
    phases = np.cumsum(generator.normal(1, 0.15, 1000)) * 2 * np.pi / period
    assert detect_faults(add_timestamps((18 + amplitude * np.sin(phases)).round(1))) == []


@pytest.mark.parametrize("code", [-17.8, -17.78, -17.7, -18, -46.9])
def test_rounded_error_code_raises_only_a_sensor_alert(code):
    events = feed_zone(create_zone(2), append_values(simulate_house(1, night=7), [code] * 60))
    alerts = [event.alert for event in events if isinstance(event, AlertEvent)]
    assert [(alert.kind, alert.cause) for alert in alerts] == [(Kind.SENSOR, "impossible")]


@pytest.mark.parametrize("code", [-55, -50, 99.9])
def test_constant_value_beyond_any_climate_is_an_error_code(code):
    readings = append_values(simulate_house(1, night=7), [code] * 60)
    assert [fault for fault, _ in detect_faults(readings)] == ["impossible"]
    assert get_last_measurements(readings, 60) == [(code, True)]


def test_freezer_may_return_to_a_rounded_error_code():
    readings = add_timestamps([-17.8, -18, -17.8, -9, -18, -18, -17.7])
    assert get_last_measurements(readings, 1) == [(-17.7, False)]
    assert len(get_last_measurements(readings, 7)) == 7


@pytest.mark.parametrize("saturation", [100, 99.9, 97])
def test_saturated_humidity_sensor_is_not_frozen(saturation):
    grid = Grid({"air": SignalSettings(), "humidity": SignalSettings()}, 300, [])
    humidities = simulate_house(2, night=saturation - 1, swing=-18, noise=1)
    readings = append_values(humidities, [saturation] * 180)
    assert max(value for _, value in humidities) > saturation
    for reading in readings:
        grid.add_reading("humidity", *reading)
    list(grid.advance(readings[-1][0]))
    assert grid.rejections == {}


def simulate_stuck_probe(value, hour_count):
    """Return a week of readings that ends at midnight on `value`, and then repeats it."""
    readings = append_values(simulate_house(7, night=value), [value + 0.1])
    return append_values(readings, [value] * 12 * hour_count)


@pytest.mark.parametrize(("value", "low", "high"), [(0.8, 0, None), (9.5, 8, None), (23.7, None, 25)])
def test_probe_stuck_near_a_limit_is_a_warning_within_three_hours(value, low, high):
    zone = create_zone(low, high)
    feed_zone(zone, simulate_stuck_probe(value, 3))
    assert (Kind.SENSOR, Level.WARNING, "frozen") in get_active_alerts(zone)


@pytest.mark.parametrize("low", [None, 8])
def test_probe_stuck_far_from_a_limit_is_a_watch_until_a_change_is_expected(low):
    events = feed_zone(create_zone(low), simulate_stuck_probe(18.2, 14))
    watch, warning = get_alert_events(events, Kind.SENSOR)
    assert (watch.alert.level, warning.alert.level) == (Level.WATCH, Level.WARNING)
    assert watch.time - START - 7 * DAY <= 3 * HOUR
    assert 7 * HOUR < warning.time - START - 7 * DAY < 12 * HOUR


def test_frozen_watch_becomes_a_warning_when_the_sensor_stops_reporting():
    zone, readings = create_zone(), simulate_stuck_probe(18.2, 3)
    feed_zone(zone, readings)
    assert get_active_alerts(zone) == {(Kind.SENSOR, Level.WATCH, "frozen")}
    (event,) = get_alert_events(zone.advance(readings[-1][0] + DAY), Kind.SENSOR)
    assert (event.alert.level, event.time - readings[-1][0]) == (Level.WARNING, 20 * MINUTE)


def test_steady_night_is_learned_and_not_reported_again():
    values = np.array([value for _, value in simulate_house(8, night=20.2, swing=3)]).reshape(8, 288)
    values[3:, :60], values[3:, 60], values[2:, -1] = 20.2, 20.3, 20.3
    faults = detect_faults(add_timestamps(values.ravel()))
    assert [(fault, (start - START) // DAY) for fault, start in faults] == [("frozen", 3)]


@pytest.mark.parametrize(("entry_value", "expected_faults"), [(4.75, []), (5.25, ["frozen"])])
def test_slow_sensor_may_repeat_for_longer_if_it_settled_gradually(entry_value, expected_faults):
    history = quantize_readings(simulate_house(3, night=5, noise=0.1), 1 / 16)[::3]
    readings = append_values(history, [entry_value] + [4.6875] * 14, interval=900)
    assert [fault for fault, _ in detect_faults(readings, limits=(4, None))] == expected_faults


def test_probe_stuck_near_the_limit_does_not_end_a_warning():
    hours = np.arange(96 * 2 + 44) / 4
    values = np.maximum(6 + 5 * np.cos(hours * np.pi / 12) - np.maximum(hours - 48, 0) / 3, 0.8).round(1)
    readings = append_values(add_timestamps(values, START + 14 * HOUR, 900), [0.8] * 40, interval=900)
    zone = create_zone(0, with_learner=True, step="15min")
    events = feed_zone(zone, readings)
    assert {(alert.kind, alert.level) for alert in zone.alerts} >= {
        (Kind.TOO_COLD, Level.WARNING),
        (Kind.SENSOR, Level.WARNING),
    }
    stuck_at = readings[int(np.argmin(values))][0]
    assert not [event for event in get_alert_events(events, Kind.TOO_COLD) if event.time > stuck_at + HOUR]


@pytest.mark.parametrize("jump", [-12, 12])
def test_jump_is_neither_continued_nor_reverted_by_the_forecast(jump):
    history = simulate_house(2.85, night=11, swing=4, noise=0.1)[::3]
    level = history[-1][1] + jump
    readings = append_values(history, level + np.array([0, 0.1, 0, -0.1]), interval=900)
    events = feed_zone(create_zone(with_learner=True, step="15min"), readings)
    steps = [event for event in events if isinstance(event, Step)][-3:]
    assert np.array([step.forecast.values for step in steps]) == pytest.approx(level, abs=abs(jump) / 6)


def test_older_reading_neither_raises_nor_ends_the_alert_of_a_suspect_one():
    zone, readings = create_zone(2), simulate_house(1)
    feed_zone(zone, readings)
    now = readings[-1][0] + 200
    feed_zone(zone, [(now, 1.5)])
    for timestamp, value in ((now - 100, 18.0), (now - 50, 1.4)):
        zone.add_reading("air", timestamp, value)
        assert zone.advance(now) == []
    assert get_active_alerts(zone) == {(Kind.TOO_COLD, Level.WATCH, "unconfirmed")}
    assert zone.rejections["air", "late"] == 2


def test_status_keeps_the_last_reading_after_it_has_expired():
    grid, readings = create_grid(), simulate_house(1)
    list(feed_grid(grid, append_values(readings, [1.5]), DAY))
    status = grid.get_status("air")
    assert (status.fault, status.last_timestamp, status.last_value) == ("silent", *readings[-1])
    assert status.last_compared_value == 1.5


def test_source_faults_survive_a_restart_and_the_most_severe_one_is_the_alert():
    original, restored, readings = create_zone(), create_zone(), simulate_house(0.1)
    for fault in (Fault.LOW_BATTERY, Fault.TWO_SOURCES):
        original.report_source_fault("air", fault, is_present=True)
    feed_zone(original, readings[:10])
    restored.restore_snapshot(copy.deepcopy(original.get_snapshot()))
    feed_zone(restored, readings[10:20])
    assert get_active_alerts(restored) == {(Kind.SENSOR, Level.WARNING, "two_sources")}
    restored.report_source_fault("air", Fault.TWO_SOURCES, is_present=False)
    feed_zone(restored, readings[20:])
    assert get_active_alerts(restored) == {(Kind.SENSOR, Level.WATCH, "low_battery")}
    assert restored.grid.get_status("air").value == readings[-1][1]


def test_forecasts_stay_within_the_valid_range():
    hours = np.arange(96 * 2) / 4
    values = np.clip(10 + 6 * np.cos(hours * np.pi / 12), 5, 15) + np.resize([0.05, -0.05], len(hours))
    zone = create_zone(with_learner=True, step="15min", range=(4.9, 15.1))
    events = feed_zone(zone, add_timestamps(values, interval=900))
    forecasts = [event.forecast for event in events if isinstance(event, Step) and event.forecast]
    curves = np.array([(forecast.values, forecast.lower, forecast.upper) for forecast in forecasts])
    assert (np.nanmin(curves), np.nanmax(curves)) == (4.9, 15.1)
    assert zone.learner.get_period_forecast(Direction.LOW).get_extreme().lower >= 4.9
