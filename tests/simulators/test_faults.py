from datetime import datetime, timedelta
from functools import cache
from statistics import mean

import pytest

from simulators import Climate, Fault, FaultKind, House
from tests.simulators.helpers import SUMMER, WINTER, get_air_temperatures, get_readings, simulate_hours

BEFORE, DURING, AFTER = slice(25), slice(25, 61), slice(61, None)


@cache
def simulate_with_faults(*kinds, start=WINTER, **options):
    """Simulate 12 hours with faults of `kinds`, which start between two ticks at 2 hours and last 3 hours."""
    faults = [Fault(kind, start + timedelta(hours=2, seconds=17), 3 * 3600) for kind in kinds]
    return simulate_hours(start, hours=12, seed=1, faults=faults, **options)


@pytest.mark.parametrize("kind", FaultKind)
def test_fault_is_active_for_its_duration_and_affects_neither_past_nor_weather(kind):
    healthy, faulty = simulate_with_faults(), simulate_with_faults(kind)
    assert faulty[BEFORE] == healthy[BEFORE]
    assert all(observation.faults == {kind} for observation in faulty[DURING])
    assert not any(observation.faults for observation in faulty[AFTER])
    for signal in ("outside", "radiation", "wind"):
        assert get_readings(faulty, signal) == get_readings(healthy, signal)


def test_failed_heater_reports_on_while_air_cools():
    cold_climate = Climate(night_temperature=3, spell_spread=0)
    day = simulate_with_faults(FaultKind.HEATER_FAILURE, house=House(climate=cold_climate))
    failure_observations = day[DURING]
    assert not any(observation.heat_delivered for observation in failure_observations)
    assert all(
        observation.readings["heater"] == 1 and observation.heat_due > 0
        for observation in failure_observations[9:]
    )
    assert 3 < failure_observations[0].air_temperature - failure_observations[12].air_temperature < 7
    assert day[-1].air_temperature > 18


def test_stuck_vent_reports_its_command_while_air_overheats():
    morning = SUMMER.replace(hour=4)
    healthy, day = (
        simulate_with_faults(start=morning),
        simulate_with_faults(FaultKind.STUCK_VENT, start=morning),
    )
    assert len({observation.vent_position for observation in day[DURING]}) == 1
    last = day[DURING][-1]
    assert last.readings["vent"] > last.vent_position + 20
    assert last.air_temperature > healthy[DURING][-1].air_temperature + 2
    assert get_air_temperatures(day)[-1] == pytest.approx(get_air_temperatures(healthy)[-1], abs=0.2)


def test_open_door_lowers_temperature_and_raises_duty_cycle():
    healthy, door_open = simulate_with_faults()[DURING], simulate_with_faults(FaultKind.OPEN_DOOR)[DURING]
    assert mean(get_air_temperatures(door_open)) < mean(get_air_temperatures(healthy)) - 0.5
    assert mean(get_readings(door_open, "heater")) > mean(get_readings(healthy, "heater")) + 0.2


def test_dead_sensor_omits_temperature_reading():
    fault_observations = simulate_with_faults(FaultKind.DEAD_SENSOR)[DURING]
    assert all(
        set(observation.readings) == {"outside", "radiation", "wind", "heater", "vent"}
        for observation in fault_observations
    )


def test_frozen_sensor_repeats_last_reading():
    readings = get_readings(simulate_with_faults(FaultKind.FROZEN_SENSOR), "temperature")
    assert set(readings[DURING]) == {readings[BEFORE][-1]}


@pytest.mark.parametrize("kind", [FaultKind.DEAD_SENSOR, FaultKind.FROZEN_SENSOR])
def test_sensor_fault_affects_neither_plant_nor_later_readings(kind):
    assert get_air_temperatures(simulate_with_faults(kind)) == get_air_temperatures(simulate_with_faults())
    assert get_readings(simulate_with_faults(kind)[AFTER], "temperature") == get_readings(
        simulate_with_faults()[AFTER], "temperature"
    )


def test_faults_may_overlap_and_start_before_the_simulation():
    faults = [Fault("frozen_sensor", WINTER - timedelta(days=30)), Fault("open_door", WINTER, 300)]
    first, *later_observations = day = simulate_hours(WINTER, hours=2, faults=faults)
    assert first.faults == {FaultKind.FROZEN_SENSOR, FaultKind.OPEN_DOOR}
    assert all(observation.faults == {FaultKind.FROZEN_SENSOR} for observation in later_observations)
    assert len(set(get_readings(day, "temperature"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("flood", WINTER), "choose from heater_failure, heater_half_power"),
        (("open_door", datetime(2026, 1, 1)), "time zone"),
        (("open_door", WINTER, 0), "duration"),
    ],
)
def test_invalid_fault_is_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        Fault(*arguments)
