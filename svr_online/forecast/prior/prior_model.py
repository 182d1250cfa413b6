"""The next 24 hours as typical houses suggest them, corrected for the errors made in this one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.distribution import (
    ALIGNMENT_DECAY_SECONDS,
    MEDIAN,
    QUANTILE_LEVELS,
    ForecastDistribution,
    interpolate_columns,
)
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.house_clock import HouseClock
from svr_online.forecast.interface import FaultState, ForecastContext
from svr_online.forecast.prior.error_regression import ErrorRegression, Issue
from svr_online.forecast.prior.extrapolation import compute_missing_effect
from svr_online.forecast.prior.inputs import (
    KNOT_SECONDS,
    LEAD_SECONDS,
    VALUE,
    WEATHER,
    build_inputs,
    summarise_days,
)
from svr_online.forecast.prior.network import load_network
from svr_online.history import GRID_SECONDS, TARGET, History
from svr_online.quantity import Quantity
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

MAX_AGE_CELLS = 3  # the network's first leads are these cells, so each has a column in its curves


class PriorSignals(NamedTuple):
    """The history's indices of the network's series, each None if the zone lacks it."""

    value: int
    covariate: int | None = None
    weather: int | None = None
    heater: int | None = None


class PriorModel(Stateful):
    """The first `ForecastModel` of a quantity: the trained network, and an online regression on its error.

    The network's errors differ with and without a weather forecast. So each case has its own regression, and
    both learn whenever they can, which leaves the fallback ready when the weather forecast fails.
    """

    state_fields = ("regressions", "curves", "uses_weather", "issued_at", "conditions")

    def __init__(
        self,
        quantity: Quantity,
        horizons: Horizons,
        clock: HouseClock,
        signals: PriorSignals,
        plan_signals: Sequence[int] = (),
    ) -> None:
        """`plan_signals` has the history's index of each input that is known ahead, in the plans' order."""
        self._quantity, self._clock, self._signals = quantity, clock, signals
        self._network = load_network(quantity.name)
        self._plan_seconds = np.array(horizons.plan_seconds, float)
        self._lead_seconds = np.concatenate(
            [[0], horizons.seconds, LEAD_SECONDS[horizons.seconds[-1] < LEAD_SECONDS]]
        )
        self._weather_plans = [
            index for index, signal in enumerate(plan_signals) if signal == signals.weather
        ]
        # Under a thermostat a regression would learn that heat cools, so the heater's plan is left out.
        self._other_plans = [index for index, signal in enumerate(plan_signals) if signal not in signals]
        self._day_signals = [signal or 0 for signal in signals] + [
            plan_signals[index] for index in self._other_plans
        ]
        self._absent_series = [series for series, signal in enumerate(signals) if signal is None]
        self.regressions = tuple(
            ErrorRegression(len(self._other_plans), has_weather=bool(index))
            for index in range(1 + len(self._weather_plans))
        )
        self.curves = np.full((3 * len(QUANTILE_LEVELS), len(LEAD_SECONDS) + 1), np.nan)
        """The quantiles and then the overshoots."""
        self.uses_weather = False
        self.issued_at = -DAY
        """The local time of the reading from which `curves` start."""
        self.conditions = [0, True]
        """The fault's direction and the trust in the weather forecast, for which `curves` were made."""

    def learn_one(self, context: ForecastContext) -> None:
        """Run the network if that is due. Once an hour, also learn from its forecast of a day ago."""
        history, conditions = context.history, [context.fault_state.direction, context.is_weather_trusted]
        value = self._get_value(history)
        if math.isnan(value) or (conditions == self.conditions and self._is_current(history, value)):
            return
        issue = self._run_network(context)
        if not self.regressions[0].is_current(issue):
            is_healthy = context.fault_state in (FaultState.HEALTHY, FaultState.SUSPECTED)
            self.regressions[issue.uses_weather].learn_one(issue, is_healthy=is_healthy)
            if issue.uses_weather:
                fallback = self._run_network(context._replace(is_weather_trusted=False))
                self.regressions[0].learn_one(fallback, is_healthy=is_healthy)
        self.curves[:], self.issued_at = self._build_curves(context, issue), issue.local_time
        self.conditions, self.uses_weather = conditions, issue.uses_weather

    def forecast(self, context: ForecastContext) -> ForecastDistribution | None:
        """Return the distribution, or None if the latest step has no value."""
        history, curves, issued_at = context.history, self.curves, self.issued_at
        if math.isnan(value := self._get_value(history)):
            return None
        if context.fault_state.direction != self.conditions[0]:
            curves, issued_at = self._build_curves(context, self._run_network(context)), history.grid_time
        curves = interpolate_columns(
            curves, KNOT_SECONDS, self._lead_seconds + (history.local_time - issued_at)
        )
        quantiles, overshoots = curves[: len(QUANTILE_LEVELS)], curves[len(QUANTILE_LEVELS) :]
        if issued_at < history.grid_time:  # there is a reading that the network has not seen
            quantiles += (value - quantiles[MEDIAN, 0]) * np.exp(
                -self._lead_seconds / ALIGNMENT_DECAY_SECONDS
            )
        quantiles[:, 0], overshoots[:, 0] = value, 0
        minimum, maximum = self._quantity.value_range
        return ForecastDistribution(
            history.sample.time,
            history.step,
            self._lead_seconds,
            np.minimum(np.maximum(quantiles, minimum), maximum),
            overshoots.reshape(2, len(quantiles), -1),
            (minimum, maximum),
            self.uses_weather,
        )

    def _is_current(self, history: History, value: float) -> bool:
        """Return whether `curves` are recent, and have predicted `value` well enough to be kept."""
        cell_index = (history.local_time - self.issued_at) // GRID_SECONDS
        if not 0 < cell_index < MAX_AGE_CELLS:
            return cell_index == 0
        lower, median, upper = self.curves[MEDIAN - 1 : MEDIAN + 2, cell_index].tolist()
        return bool(abs(value - median) <= self._quantity.refresh_tolerance * (upper - lower))

    def _get_value(self, history: History) -> float:
        """Return the latest value, or NaN. Without a target it is NaN too, as the days then stand still."""
        value = (
            history.sample.inputs[self._signals.value - 1] if self._signals.value else history.sample.target
        )
        return math.nan if math.isnan(history.sample.target) else float(self._quantity.mask_readings(value))

    def _read_plans(self, context: ForecastContext) -> Floats:
        """Return the plans at `LEAD_SECONDS` after the latest reading: any weather's, and then the others."""
        seconds = LEAD_SECONDS - (context.history.local_time - context.history.grid_time)
        indices = self._weather_plans + self._other_plans
        rows = [np.interp(seconds, self._plan_seconds, context.plans[index]) for index in indices]
        return np.array(rows, np.float32).reshape(len(rows), len(seconds))

    def _run_network(self, context: ForecastContext) -> Issue:
        """Return the network's forecast from the latest reading."""
        history, direction = context.history, context.fault_state.direction
        days = history.get_days(self._day_signals)
        days[self._absent_series] = np.nan
        days[VALUE] = self._quantity.mask_readings(days[VALUE])
        days[VALUE, 0, -1] = self._get_value(history)
        plans = self._read_plans(context)
        uses_weather = context.is_weather_trusted and not math.isnan(
            days[WEATHER, 0, -1] + plans[: len(self._weather_plans), 0].sum()
        )
        if uses_weather:
            weather = plans[0]
        else:
            weather, plans = np.full(len(LEAD_SECONDS), np.nan, np.float32), plans[len(self._weather_plans) :]
            days[WEATHER] = np.nan
        hour = np.array((history.grid_time / HOUR + self._clock.offset_hours) % 24, np.float32)
        summaries = summarise_days(days[: len(self._signals)])
        fault_flags = np.array([[direction < 0, direction > 0]], np.float32)

        def predict(weather: Floats) -> tuple[Floats, float]:
            inputs = build_inputs(*summaries, weather, hour, self._quantity)
            unit = inputs.unit.item()
            return unit * np.concatenate(self._network.predict(inputs, fault_flags)), unit

        curves, unit = predict(weather)
        effect: Floats | float = 0.0
        if uses_weather and self._signals.value == TARGET:  # only the temperature follows it directly
            effect = compute_missing_effect(
                days, weather, lambda plan: curves[MEDIAN] - predict(plan)[0][MEDIAN]
            )
        return Issue(history.grid_time, curves, unit, days, plans, uses_weather, effect)

    def _build_curves(self, context: ForecastContext, issue: Issue) -> Floats:
        regression, curves = self.regressions[issue.uses_weather], np.zeros_like(self.curves)
        # What was learned of the healthy house does not hold for a failing one.
        is_correctable = not context.fault_state.direction and regression.is_current(issue)
        curves[:, 1:] = regression.correct(issue.curves) if is_correctable else issue.curves
        curves[: len(QUANTILE_LEVELS)] += issue.days[VALUE, 0, -1]
        return curves
