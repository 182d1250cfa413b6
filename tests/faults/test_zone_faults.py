"""Faults of the house and of its sensor, on the simulator."""

from dataclasses import replace
from datetime import timedelta

import pytest

from simulators import Climate, Fault, House
from svr_online.alerts.alert import Kind, Level
from tests.support.zones import START, T0, build_series, compute_step_mae, run_zone, simulate_series

COLD_HOUSE = House(climate=Climate(night_temperature=3, spell_spread=0))
ONSET_DELAY = timedelta(days=3, hours=1)
ONSET = T0 + ONSET_DELAY.total_seconds()


def run_with_fault(kind, hours, days=4, **settings):
    return run_zone(
        simulate_series(days, house=COLD_HOUSE, faults=[Fault(kind, START + ONSET_DELAY, hours * 3600)]),
        **settings,
    )


def get_first_alert_times(events):
    return {alert.kind: event.time for event in reversed(events) for alert in event.active}


def test_healthy_sheltered_house_raises_no_alert():
    house = replace(COLD_HOUSE, wind_loss=0)  # in a gale, a saturated heater looks like a weak one
    assert run_zone(simulate_series(days=6, house=house))[2] == []


@pytest.mark.parametrize("kind", ["heater_failure", "open_door"])
def test_house_fault_is_detected_and_ends_on_recovery(kind):
    zone, _, events = run_with_fault(kind, hours=3)
    assert get_first_alert_times(events).keys() == {Kind.COLDER_THAN_EXPECTED}
    assert 0 < events[0].time - ONSET <= 3600
    assert ONSET + 3 * 3600 < events[-1].time < ONSET + 6 * 3600
    assert zone.alerts == ()


def test_failing_house_is_not_forecast_to_recover():
    _, steps, events = run_with_fault("heater_failure", hours=6, limits={"low": 9})
    level_times = {
        alert.level: event.time
        for event in reversed(events)
        for alert in event.active
        if alert.kind is Kind.TOO_COLD
    }
    assert level_times[Level.CRITICAL] - level_times[Level.WARNING] >= 20 * 60
    falling_steps = [
        step
        for step in steps
        if level_times[Level.WARNING] <= step.sample.time <= level_times[Level.CRITICAL]
    ]
    assert all(step.forecast.values.max() < step.sample.target for step in falling_steps)


def test_failure_is_detected_and_forecast_with_a_slow_sensor():
    fault = Fault("heater_failure", START + ONSET_DELAY, 6 * 3600)
    _, steps, events = run_zone(simulate_series(4, interval=900, house=COLD_HOUSE, faults=[fault]))
    alert_time = get_first_alert_times(events)[Kind.COLDER_THAN_EXPECTED]
    assert alert_time - ONSET <= 3600
    assert compute_step_mae([step for step in steps if 3600 <= step.sample.time - alert_time <= 7200]) < 1.5


def test_stuck_vent_raises_warmer_than_expected():
    summer = START.replace(month=6)
    log = simulate_series(5, start=summer, faults=[Fault("stuck_vent", summer + timedelta(days=4, hours=3))])
    assert Kind.WARMER_THAN_EXPECTED in get_first_alert_times(run_zone(log)[2])


@pytest.mark.parametrize(("kind", "max_delay_minutes"), [("dead_sensor", 20), ("frozen_sensor", 180)])
def test_sensor_fault_raises_only_a_sensor_alert(kind, max_delay_minutes):
    times = get_first_alert_times(run_with_fault(kind, hours=8)[2])
    assert times.keys() == {Kind.SENSOR}
    assert times[Kind.SENSOR] - ONSET <= 60 * max_delay_minutes


@pytest.mark.parametrize("kind", ["heater_failure", "frozen_sensor"])
def test_transient_fault_is_unlearned(kind):
    zone, steps, _ = run_with_fault(kind, hours=4, days=5)
    support = zone.learner.loop.regression.support
    assert not (abs(support.step_indices[support.member_mask] - (3 * 288 + 36)) < 18).any()
    healthy_steps = run_zone(simulate_series(5, house=COLD_HOUSE))[1]
    assert compute_step_mae(steps[-400:]) < 1.1 * compute_step_mae(healthy_steps[-400:])


def test_persistent_fault_keeps_its_alert_and_is_forecast_accurately():
    zone, steps, _ = run_with_fault("heater_failure", hours=1000, days=7)
    assert [(alert.kind, alert.cause) for alert in zone.alerts] == [(Kind.COLDER_THAN_EXPECTED, "heater")]
    assert zone.alerts[0].began - ONSET <= 3600
    assert compute_step_mae(steps[-288:]) < 0.4


def test_what_if_tracks_the_cooling_after_a_heater_failure():
    log = simulate_series(3.2, house=COLD_HOUSE, faults=[Fault("heater_failure", START + ONSET_DELAY)])
    query_index = 3 * 288 + 12 + 9  # 45 minutes into the failure
    zone, _, _ = run_zone(
        {name: build_series(name, column.values[: query_index + 1]) for name, column in log.items()}
    )
    forecaster = zone.learner.create_heat_forecaster()
    assert forecaster.output_fraction < 0.5
    assert forecaster.what_if(1).values[11] == pytest.approx(
        log["temperature"].values[query_index + 12], abs=0.8
    )
