import numpy as np
import pytest

from simulators import House
from tests.forecast.loop_harness import LoopHarness
from tests.support.zones import build_series, compute_step_mae, run_zone, simulate_series


@pytest.mark.parametrize("minutes", [0, 10, 25, 60])
def test_dead_time_is_estimated_for_a_thermostat_heater_and_not_for_unrelated_inputs(minutes):
    log = simulate_series(days=7, seed=minutes, house=House(heater_dead_time=60 * minutes))
    random = np.random.default_rng(minutes)
    log["noise"] = build_series("noise", random.normal(size=2016))
    log["pump"] = build_series("pump", np.cumsum(random.random(2016) < 0.1) % 2)
    estimated = run_zone(log, horizon="5min", model={"budget": 20})[0].learner.loop.dead_time_minutes
    assert abs(estimated["heater"] - minutes) <= 5
    assert estimated["noise"] is estimated["pump"] is None


def test_dead_time_of_a_constant_or_missing_input_is_unknown():
    harness = LoopHarness(inputs=["constant", "missing"], budget=10)
    for value in np.random.default_rng(0).normal(size=300):
        harness.learn(value, 1.0, np.nan)
    assert harness.model.response.dynamics
    assert harness.model.dead_time_minutes == {"constant": None, "missing": None}


def test_configured_dead_time_is_kept_and_the_estimated_one_forecasts_better():
    log = simulate_series(days=5, house=House(heater_dead_time=2400))
    (_, estimated, _), (zone, forced, _) = (
        run_zone(log),
        run_zone(log, signals={"heater": {"dead_time": "5min"}}),
    )
    assert zone.learner.loop.dead_time_minutes["heater"] == 5
    assert compute_step_mae(estimated[576:], horizon=3) < 0.95 * compute_step_mae(forced[576:], horizon=3)
