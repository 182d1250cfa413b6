"""A zone whose heater is known ahead."""

from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.forecast.distribution import LOWER, MEDIAN, UPPER
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.interface import FaultState, ForecastContext
from svr_online.heat.heat_model import HeatModel
from svr_online.learner import Learner
from svr_online.sample import Role
from svr_online.signals.plan import Plan
from svr_online.signals.signal_settings import SignalSettings
from tests.heat.houses import INPUTS, DetectorHarness, create_fault, simulate_samples
from tests.support.zones import create_test_zone


@pytest.fixture(scope="module")
def learner():
    zone = create_test_zone(["outside"], signals={"heater": {"known_ahead": True}}, horizon="3h")
    learner = Learner(zone.settings, zone.timezone)
    for sample in simulate_samples(3):
        learner.learn(sample._replace(planned=create_constant_plan(learner, 0)))
    return learner


def create_constant_plan(learner, value):
    return [[float(value)] * len(learner.settings.horizons.plan_seconds)]


def test_zero_plan_publishes_the_what_if_forecast(learner):
    published = learner.forecast
    assert published.values == pytest.approx(learner.create_heat_forecaster().what_if(0).values[:36])
    expected = simulate_samples(3.2, create_fault("heater_failure", 3 + 600 / 86400))[3 * 288 + 35].target
    assert published.values[-1] == pytest.approx(expected, abs=1.5)
    assert expected < 10


def test_full_power_plan_raises_the_forecast(learner):
    assert (
        learner.forecast_plans(create_constant_plan(learner, 1)).values[-1] > learner.forecast.values[-1] + 5
    )


def test_missing_plan_assumes_thermostat_control(learner):
    sample = simulate_samples(3.01)[3 * 288]._replace(planned=create_constant_plan(learner, np.nan))
    assert deepcopy(learner).learn(sample).forecast.values[-1] == pytest.approx(16, abs=1.5)


def test_heater_plan_is_averaged_between_lead_times():
    heater_plan = Plan(SignalSettings(role="heater"), step=300)
    heater_plan.revise([(0, 1), (900, 0), (3000, 1), (3600, 0)], now=0)
    assert heater_plan.get_values_ahead(0, [0, 600, 1800, 3600]) == pytest.approx(
        [1, 1 / 4, 1 / 3, 0], abs=1e-3
    )


def create_plan(learner, values_by_hours):
    """Return a plan with each value over its (start, stop) hours ahead, and NaN elsewhere."""
    hours = np.array(learner.settings.horizons.plan_seconds) / 3600
    plan = np.full(len(hours), np.nan)
    for (start, stop), value in values_by_hours.items():
        plan[(start <= hours) & (hours < stop)] = value
    return [plan.tolist()]


def forecast_heat(learner, plans, **context_fields):
    """Return the prior's distribution, and the heat balance's refinement of it."""
    context = ForecastContext(learner.history, plans, **context_fields)
    base = learner.prior.forecast(context)
    return base, learner.heat.forecast(context._replace(base=base))


def test_plan_that_starts_later_changes_only_the_time_after_its_start(learner):
    base, planned = forecast_heat(learner, create_plan(learner, {(19, 25): 0}))
    is_before = base.lead_seconds <= 19 * 3600
    assert planned.quantiles[:, is_before] == pytest.approx(base.quantiles[:, is_before])
    one_hour_in, at_end = planned.get_quantiles(np.array([20, 24]) * 3600.0)[MEDIAN]
    assert at_end + 2 < one_hour_in < base.get_quantiles(np.array([19 * 3600.0]))[MEDIAN, 0] - 1


def test_forecast_returns_to_the_base_after_a_short_plan(learner):
    base, planned = forecast_heat(learner, create_plan(learner, {(0, 1): 0}))
    leads = np.array([1, 24]) * 3600.0
    early_change, late_change = (planned.get_quantiles(leads) - base.get_quantiles(leads))[MEDIAN]
    assert early_change < -2
    assert late_change == pytest.approx(0, abs=0.05)


def test_healthy_heater_without_a_plan_leaves_the_base(learner):
    assert forecast_heat(learner, create_plan(learner, {}))[1] is None


def test_failure_between_steps_is_forecast_as_the_heater_off(learner):
    failed = forecast_heat(learner, create_plan(learner, {}), fault_state=FaultState.FAILED)[1]
    off = learner.create_heat_forecaster().what_if(0)
    assert failed.get_quantiles(np.array([3 * 3600.0]))[MEDIAN] == pytest.approx(off.values[35], abs=1)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)) | st.none(), min_size=8, max_size=8).filter(any))
def test_less_planned_heat_is_never_warmer(learner, value_pairs):
    pairs_by_hours = {(3 * index, 3 * index + 3): pair for index, pair in enumerate(value_pairs) if pair}
    less, more = (
        forecast_heat(
            learner, create_plan(learner, {hours: select(pair) for hours, pair in pairs_by_hours.items()})
        )[1]
        for select in (min, max)
    )
    band_indices = [LOWER, MEDIAN, UPPER]
    assert (less.quantiles[band_indices] <= more.quantiles[band_indices] + 1e-6).all()


@pytest.mark.parametrize("is_trusted", [True, False])
def test_weather_forecast_is_used_only_while_it_is_trusted(is_trusted):
    harness = DetectorHarness()
    harness.heat = HeatModel(
        Horizons(300, 3600), {role: role.value for role in (Role.HEATER, Role.OUTSIDE)}, INPUTS, ["outside"]
    )
    harness.learn(simulate_samples(3))
    cooling_plan = [[-seconds / 3600 for seconds in Horizons(300, 3600).plan_seconds]]
    context = ForecastContext(harness.history, cooling_plan, is_weather_trusted=is_trusted)
    assert bool(harness.heat.create_forecaster(context).weather) is is_trusted
