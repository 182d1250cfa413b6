"""The plans that a program passes for its inputs, converted for a sample or for the heat balance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svr_online.arrays import Floats
from svr_online.config.zone_settings import ZoneSettings
from svr_online.forecast.distribution import Forecast
from svr_online.forecaster.conversion import parse_numbers, parse_timestamp
from svr_online.forecaster.keywords import check_input_names
from svr_online.heat.heat_forecaster import HeatForecaster
from svr_online.sample import Plans, Role


class InputPlan(NamedTuple):
    """An input's future values. Each holds until the next timestamp, and the last until `end`."""

    timestamps: Floats
    values: Floats
    end: float

    @classmethod
    def from_points(cls, timestamps: Floats, values: Floats, step: int) -> InputPlan:
        """Build a plan from the finite `values`. The last holds as long as the one before, or for `step`."""
        indices = np.flatnonzero(~np.isnan(values))
        indices = indices[np.argsort(timestamps[indices])]
        if not len(indices):
            return EMPTY_PLAN
        last = timestamps[indices[-2:]]
        return cls(timestamps[indices], values[indices], float(last[-1] + max(last[-1] - last[0], step)))

    def get_values(
        self, now: float, lead_seconds: Sequence[int] | Floats, *, interpolate: bool = False
    ) -> Floats:
        """Return the value at each of `lead_seconds` after `now`, or NaN outside the plan."""
        timestamps = now + np.asarray(lead_seconds)
        if interpolate:
            values = np.interp(timestamps, self.timestamps, self.values)
        else:
            values = self.values[np.searchsorted(self.timestamps, timestamps, "right") - 1]
        return np.where((timestamps >= self.timestamps[0]) & (timestamps <= self.end), values, np.nan)

    def compute_means(self, now: float, lead_seconds: Sequence[int], step: int) -> Floats:
        """Return the mean from each of `lead_seconds` to the next, which keeps a switch's short pulses."""
        step_values = self.get_values(now, np.arange(0.0, lead_seconds[-1] + step, step))
        starts = np.minimum(np.array(lead_seconds) // step, len(step_values) - 1)
        counts = np.diff(starts, append=len(step_values)).clip(min=1)
        return np.asarray(np.add.reduceat(step_values, starts) / counts)


EMPTY_PLAN = InputPlan(np.zeros(1), np.full(1, np.nan), 0)


def parse_plan(plan: Any, name: str, settings: ZoneSettings, now: float, timezone: tzinfo) -> InputPlan:
    """Parse the input `name`'s `plan`: a constant, a value per step after `now`, or a Series indexed by time.

    A step's value is the one that its sample will carry: for a heater that is the duty cycle from the step's
    start, and for any other input the value at its end.
    """
    if np.ndim(plan) == 0:
        return InputPlan(np.array([now]), parse_numbers([plan], name), math.inf)
    values, step = parse_numbers(plan, name), settings.step
    if isinstance(plan, pd.Series) and isinstance(plan.index, pd.DatetimeIndex):
        timestamps = np.array([parse_timestamp(time, timezone) for time in plan.index])
        return InputPlan.from_points(timestamps, values, step)
    if settings.signals[name].role is not Role.HEATER:
        values = np.concatenate([values[:1], values])
    return InputPlan.from_points(now + step * np.arange(len(values), dtype=float), values, step)


def parse_plans(
    plans: Mapping[str, Any], settings: ZoneSettings, now: int, timezone: tzinfo
) -> dict[str, InputPlan]:
    """Apply `parse_plan` to `plans`, whose keys must be inputs that are known ahead."""
    check_input_names(plans, settings.inputs)
    if invalid_names := [name for name in plans if name not in settings.known_ahead]:
        raise ValueError(
            f"a plan for {invalid_names[0]!r} needs known_ahead={invalid_names}, "
            "so that its effect is learned"
        )
    return {name: parse_plan(plan, name, settings, now, timezone) for name, plan in plans.items()}


def evaluate_plans(plans: Mapping[str, InputPlan], settings: ZoneSettings, now: int) -> Plans:
    """Return `plans` at the lead times that a sample at `now` carries."""
    lead_seconds, rows = settings.horizons.plan_seconds, []
    for name in settings.known_ahead:
        plan, role = plans.get(name, EMPTY_PLAN), settings.signals[name].role
        if role is Role.HEATER:
            rows.append(plan.compute_means(now, lead_seconds, settings.step).tolist())
        else:
            rows.append(plan.get_values(now, lead_seconds, interpolate=role is Role.WEATHER).tolist())
    return rows


def forecast_heater_plan(
    heat_forecaster: HeatForecaster, settings: ZoneSettings, plans: Mapping[str, Any], timezone: tzinfo
) -> Forecast:
    """Return the heat balance's forecast for `plans`: the heater's, and optionally the outside air's."""
    check_input_names(plans, settings.inputs)
    roles, step_count, now = settings.roles, settings.horizons.n, heat_forecaster.time
    heater = roles[Role.HEATER]
    valid_names = heater, roles.get(Role.OUTSIDE), roles.get(Role.WEATHER)
    if invalid_names := [name for name in plans if name not in valid_names]:
        raise ValueError(
            f"the heat balance takes plans for the heater and the weather, but not for {invalid_names[0]!r}"
        )
    lead_seconds = settings.step * np.arange(step_count + 1)
    values = {}
    for name, plan in plans.items():
        parsed = parse_plan(plan, name, settings, now, timezone)
        values[name] = parsed.get_values(now, lead_seconds.tolist(), interpolate=name != heater)
        if np.isnan(values[name][: step_count if name == heater else None]).any():
            raise ValueError(
                f"the plan for {name!r} must be a constant, or cover each of the next {step_count} steps"
            )
        if name != heater:
            # Starting from the present value keeps the plan from being bias-corrected, as a forecast is.
            temperatures = [heat_forecaster.series.outside[-1], *values[name][1:]]
            heat_forecaster = replace(heat_forecaster, weather=(lead_seconds.tolist(), temperatures))
    heater_values, levels = values[heater][:step_count], heat_forecaster.levels
    if heater_values.min() < 0 or heater_values.max() > levels.max_value:
        raise ValueError(f"the plan for {heater!r} must lie between 0 and {levels.full:.4g}, its full power")
    return heat_forecaster.what_if(heater_values, step_count)
