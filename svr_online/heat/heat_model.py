"""A zone's heat balance, learned online, as a `ForecastModel`."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np

from svr_online.forecast.distribution import ForecastDistribution
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.interface import FaultState, ForecastContext
from svr_online.heat.balance import MASS_SECONDS, Balance, HeatSeries, UnavailableReason
from svr_online.heat.heat_forecaster import DISTURBANCE_SECONDS, HeatForecaster
from svr_online.heat.heater_levels import LEVEL_TOLERANCE, HeaterLevels
from svr_online.heat.identification import compute_lag_edges, fit_balance
from svr_online.heat.training_set import TrainingSet
from svr_online.history import TARGET, History
from svr_online.sample import Role
from svr_online.stateful import Snapshot, Stateful
from svr_online.times import DAY, HOUR

FIRST_FIT_SECONDS = 25 * HOUR
REFIT_GROWTH = 0.25  # a young training set is refitted when it has grown by this fraction, an old one daily
MAX_LEVEL_RATIO = 20.0  # a larger change of the full-power level is a change of unit
MAX_TRANSIENT_SECONDS = DAY // 2  # a longer fault is a lasting state of the house
ONSET_SECONDS = 3 * HOUR  # a fault may have begun this long before it was detected


class HeatModel(Stateful):
    """Fits a `Balance` to the healthy steps, and forecasts for a planned or faulty heater."""

    state_fields = (
        *("training_set", "parameters", "masses", "steps_until_fit", "fit_count", "fault_steps"),
        *("output_fraction", "is_signal_valid"),
    )

    def __init__(
        self,
        horizons: Horizons,
        roles: Mapping[Role, str],
        inputs: Sequence[str],
        known_ahead: Sequence[str] = (),
        dead_time: int | None = None,
    ) -> None:
        """`roles` must include the heater. `dead_time` is the heater's in seconds, or None to estimate it."""
        self._horizons = horizons
        self._signals = {role: 1 + inputs.index(name) for role, name in roles.items()}
        self._plan_indices = {
            role: known_ahead.index(name) for role, name in roles.items() if name in known_ahead
        }
        self._outside_signal = self._signals.get(Role.OUTSIDE, self._signals.get(Role.WEATHER))
        self._lag_edges = compute_lag_edges(horizons.step, dead_time)
        self._mass_rates = (-np.expm1(-horizons.step / MASS_SECONDS)).tolist()
        self.heater_signal = self._signals[Role.HEATER]
        self.training_set = TrainingSet(horizons.step)
        self.levels = HeaterLevels()
        self.masses = [math.nan, math.nan]
        self.fault_steps = 0
        self.fit_count = 0
        """It rises whenever `balance` or `levels` has changed."""
        self.output_fraction, self.is_signal_valid = 1.0, True
        """The fault detector sets these. The first is the fraction of its heat that the heater delivers."""
        self.reset()

    @property
    def parameters(self) -> Snapshot:
        """`balance` and `levels` as plain data."""
        return {"balance": asdict(self.balance), "levels": self.levels._asdict()}

    @parameters.setter
    def parameters(self, stored: Snapshot) -> None:
        self.balance, self.levels = Balance(**deepcopy(stored["balance"])), HeaterLevels(**stored["levels"])

    def reset(self) -> None:
        """Discard the balance and its training set."""
        self.training_set.keep_last(0)
        self.balance = Balance.create_empty(
            self._horizons.step, self._lag_edges[-1], UnavailableReason.TOO_EARLY
        )
        self.steps_until_fit = self._horizons.steps(FIRST_FIT_SECONDS)
        self.fit_count += 1

    def learn_one(self, context: ForecastContext) -> None:
        history, training_set = context.history, self.training_set
        if history.skipped_steps and training_set.length:
            training_set.append(math.nan)
        if not math.isnan(temperature := history.sample.target):
            is_stale = math.isnan(self.masses[0]) or history.skipped_steps * history.step > 3 * DAY
            self.masses = [
                temperature if is_stale else mass + rate * (temperature - mass)
                for mass, rate in zip(self.masses, self._mass_rates, strict=True)
            ]
        raw = self._read_raw_series(history, 2)
        training_set.append([column[-1] for column in raw])
        is_faulty = context.fault_state in (FaultState.WEAK, FaultState.FAILED)
        self.fault_steps = self.fault_steps + 1 if is_faulty else 0
        # A short fault is learned unless the history masks it. Otherwise a false one would recur every day.
        if self.fault_steps * history.step >= MAX_TRANSIENT_SECONDS or not self.is_signal_valid:
            training_set.exclude_last(self.fault_steps + self._horizons.steps(ONSET_SECONDS))
        if history.invalid_since is not None:
            training_set.exclude_last(history.step_index + 1 - history.invalid_since)
        if raw.demand[0] > self.levels.max_value < raw.demand[1]:
            self._update_levels()
        if not is_faulty:
            self._advance_schedule()

    def forecast(self, context: ForecastContext) -> ForecastDistribution | None:
        """Return the base forecast with the steps of the heater's plan, and a faulty heater's, replaced."""
        plan = context.plans[self._plan_indices[Role.HEATER]] if Role.HEATER in self._plan_indices else ()
        has_plan, is_faulty = not all(map(math.isnan, plan)), self._get_output_fraction(context) < 1
        if context.base is None or not (has_plan or is_faulty):
            return None
        if isinstance(forecaster := self.create_forecaster(context), UnavailableReason):
            return None
        leads = forecaster.lead_seconds
        band = context.base.get_band(leads)
        if is_faulty:  # the controller steers towards the base forecast, as far as its output allows
            extremes = (np.full(len(leads), level) for level in (self.levels.off, self.levels.full))
            band = band.clip(
                *(forecaster.compute_band(forecaster.compute_curve(heater)) for heater in extremes)
            )
        if has_plan:
            # A planned value holds from its lead time on, so each step takes the value at its start.
            heater = np.take(
                plan, np.searchsorted(self._horizons.plan_seconds, leads - leads[0], "right") - 1
            )
            planned_band = forecaster.compute_band(forecaster.compute_curve(heater, band[0]))
            band = np.where(np.isnan(heater) & is_faulty, band, planned_band)
        return context.base.align(*band)

    def create_forecaster(self, context: ForecastContext) -> HeatForecaster | UnavailableReason:
        """Return what answers what-if questions from the latest step, or why nothing can."""
        history = context.history
        if self.balance.unavailable_reason:
            return UnavailableReason(self.balance.unavailable_reason)
        if not self.is_signal_valid:
            return UnavailableReason.STUCK_ON
        series = self.read_series(history, self._horizons.steps(DISTURBANCE_SECONDS))
        if math.isnan(series.temperature[-1] + series.heater[-1] + series.outside[-1]):
            return UnavailableReason.NO_READING
        index = self._plan_indices.get(Role.WEATHER, self._plan_indices.get(Role.OUTSIDE))
        plan = context.plans[index] if index is not None and context.is_weather_trusted else None
        return HeatForecaster(
            self.balance,
            self.levels,
            history.sample.time,
            series,
            self._get_output_fraction(context),
            self._outside_signal is not None,
            (self._horizons.plan_seconds, plan) if plan else None,
        )

    def read_series(self, history: History, step_count: int = 1) -> HeatSeries:
        """Return the last `step_count` steps and those that affect them. Masses and hour are the present."""
        return self.levels.convert_series(
            self._read_raw_series(history, len(self.balance.kernel) + step_count)
        )

    def get_training_series(self) -> HeatSeries:
        return self.levels.convert_series(self.training_set.get_series())

    def _get_output_fraction(self, context: ForecastContext) -> float:
        """Return `output_fraction`, or 0 for a failure that has been detected since the latest step."""
        is_new_failure = context.fault_state is FaultState.FAILED and self.output_fraction == 1
        return 0.0 if is_new_failure else self.output_fraction

    def _read_raw_series(self, history: History, step_count: int) -> HeatSeries:
        rows = history.get_steps(step_count, allowed=0xFF).T  # a fault's steps are the present state too
        constants = np.empty((6, step_count))
        constants.T[:] = *self.masses, 0, history.hour, history.sample.trusted, True
        fast_mass, slow_mass, zeros, hour, is_trusted, is_healthy = constants
        return HeatSeries(
            rows[TARGET],
            fast_mass,
            slow_mass,
            rows[self.heater_signal],
            rows[self.heater_signal + history.signal_count - 1],
            rows[self._outside_signal] if self._outside_signal else zeros,
            np.fmax(rows[self._signals[Role.SUN]], 0) if Role.SUN in self._signals else zeros,
            hour,
            is_trusted,
            is_healthy,
        )

    def _advance_schedule(self) -> None:
        self.steps_until_fit -= 1
        if not self.steps_until_fit % self._horizons.steps(ONSET_SECONDS):
            self._check_unit()
        if not self.steps_until_fit:
            self._refit()

    def _estimate_levels(self, raw: HeatSeries) -> HeaterLevels:
        return self.levels.estimate(raw.heater, raw.demand, self._horizons.steps(DAY))

    def _update_levels(self) -> None:
        """Estimate the levels anew, and convert the balance to the new duty cycle."""
        levels = self._estimate_levels(self.training_set.get_series())
        ratio, self.levels = levels.span / self.levels.span, levels
        if ratio == 1:
            return
        self.balance = replace(self.balance, heating=ratio * self.balance.heating)
        self.fit_count += 1
        if self.balance.gain and max(ratio, 1 / ratio) > MAX_LEVEL_RATIO:
            self.reset()

    def _check_unit(self) -> None:
        """Relearn if the signal has shrunk, as from W to kW: it stays in its standby range, yet heats."""
        step_count = self._horizons.steps(FIRST_FIT_SECONDS)
        raw = self.training_set.get_series(step_count)
        is_idle = np.fmax.reduce(raw.demand) < self.levels.off + LEVEL_TOLERANCE * self.levels.span
        if is_idle and (levels := self._estimate_levels(raw)).span < LEVEL_TOLERANCE * self.levels.span:
            balance = fit_balance(levels.convert_series(raw), self._horizons.step, self._lag_edges)
            # A valve that is only slightly open also heats, but by as much as the present balance expects.
            if balance.is_significant and balance.gain > 2 * LEVEL_TOLERANCE * self.balance.gain:
                self.training_set.keep_last(step_count)
                self.levels, self.balance = levels, balance
                self.fit_count += 1

    def _refit(self) -> None:
        self._update_levels()
        if self.training_set.length:
            growth = math.ceil(REFIT_GROWTH * self.training_set.length)
            self.steps_until_fit = min(growth, self._horizons.steps(DAY))
            balance = fit_balance(self.get_training_series(), self._horizons.step, self._lag_edges)
            if balance.is_significant or not self.balance.is_significant:
                self.balance = balance
            self.fit_count += 1
