"""The response model as it runs: when it is refitted, how far it is trusted, and what a plan leads to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.loop.forecast_log import ForecastLog
from svr_online.forecast.loop.response.basis import FILTER_LENGTH
from svr_online.forecast.loop.response.dynamics import Dynamics
from svr_online.forecast.loop.response.response_fitter import MIN_SEGMENT_ROWS, ResponseFitter
from svr_online.forecast.loop.response.training_rows import compute_row_weights, fill_gaps
from svr_online.forecast.loop.response.validation import Validation
from svr_online.history import STEP_CAPACITY, TARGET, History, Reason
from svr_online.sample import Plans
from svr_online.stateful import Snapshot, Stateful

MIN_SEARCHED_LAG = 96
MAX_HOUSE_DEAD_TIME_SECONDS = 90 * 60
"""While the model has no weight, a longer lag is only the daily cycle of the input."""
MIN_FIT_INTERVAL, MAX_FIT_INTERVAL = 20, 200  # steps
IDLE_STEPS = 500
MIN_TRIAL_INTERVAL, TRIALS_PER_HORIZON = 6, 8
IDLE_TRIAL_FACTOR = 3


class ResponseModel(Stateful):
    """Learns how the output responds to the inputs, from the values that they really took.

    It predicts one step, and is simulated for n. So it resolves a dead time to the step, a plan cannot change
    the steps before it, and neither feedback nor plans that were not carried out bias it.
    """

    state_fields = (
        "validation",
        "parameters",
        "dead_times",
        "plan_ranges",
        "first_step",
        "fitted_at",
        "active_at",
    )

    def __init__(
        self,
        horizons: Horizons,
        dead_times: Mapping[str, int | None],
        known_ahead: Sequence[str],
        heater: str | None = None,
    ) -> None:
        """`dead_times` has an entry for each input: in seconds, or None to estimate it."""
        self._horizons = horizons
        self._columns = {name: column for column, name in enumerate(dead_times, 1)}
        self._planned_columns = [self._columns[name] for name in known_ahead]
        self._heater_plan = known_ahead.index(heater) if heater in known_ahead else None
        # A plan gives a signal's value, except that the heater's gives the duty cycle of the following step.
        self._history_columns = [TARGET] + [
            column + len(dead_times) * (name in known_ahead and name != heater)
            for name, column in self._columns.items()
        ]
        seconds = (
            horizons.seconds - horizons.step * np.array([name == heater for name in known_ahead])[:, None]
        )
        self._plan_indices = np.searchsorted(horizons.plan_seconds, seconds, "right") - 1
        self._fixed_lags = {
            self._columns[name]: round(seconds / horizons.step)
            for name, seconds in dead_times.items()
            if seconds is not None
        }
        self._trial_interval = max(MIN_TRIAL_INTERVAL, math.ceil(horizons.n / TRIALS_PER_HORIZON))
        self.dead_times = {name: self._fixed_lags.get(column) for name, column in self._columns.items()}
        """Each input's, in steps: as configured, or as estimated, or None where the data does not show it."""
        self.validation = Validation(len(horizons))
        self.dynamics: Dynamics | None = None
        self.parameters: list[Any] = []
        """The fields of `dynamics`, for the snapshot."""
        self.plan_ranges = np.zeros((2, len(known_ahead)))
        """The minima and the maxima of the planned inputs, at the last fit."""
        self.first_step = 1
        """The step at which the plant last changed."""
        self.fitted_at = self.active_at = 0
        """`active_at` is the last step at which the model had weight, or a planned input left its range."""

    @property
    def lags(self) -> dict[str, int]:
        """The steps after which each input acts, for the inputs that the model uses."""
        lags = self.dynamics.lag_by_column if self.dynamics else {}
        return {name: lags[column] for name, column in self._columns.items() if column in lags}

    @property
    def is_accurate(self) -> bool:
        """Whether the model has most of the weight, and its recent errors are at their baseline."""
        validation = self.validation
        return validation.weight > 0.5 and not (validation.has_drifted or validation.is_suspended)

    def get_weight(self, plans: Plans) -> float:
        """Return the model's weight under `plans`: 0 if a heater has none and follows its thermostat."""
        lacks_heater_plan = self._heater_plan is not None and math.isnan(plans[self._heater_plan][0])
        return 0.0 if lacks_heater_plan or self.validation.is_suspended else self.validation.weight

    def is_trial_due(self, history: History) -> bool:
        """Return whether a forecast is required at the latest step, to be scored later."""
        interval = self._trial_interval * (IDLE_TRIAL_FACTOR if self._is_idle(history) else 1)
        return self.validation.is_suspended or history.step_index % interval == 0

    def is_fit_due(self, history: History) -> bool:
        """Return whether there are enough new rows for a fit, which is costly."""
        if self._is_idle(history):
            interval = min(max(self.fitted_at - self.active_at, IDLE_STEPS), STEP_CAPACITY)
        else:
            age = 0 if self._has_drifted(history) else history.step_index - self.first_step
            interval = min(max(age // 5, MIN_FIT_INTERVAL), MAX_FIT_INTERVAL)
        return history.step_index - self.fitted_at >= interval

    def learn_one(self, history: History, log: ForecastLog, *, may_refit: bool) -> bool:
        """Score the trial in `log` that ends now, and refit if that is due. Return whether it was."""
        now, target = history.step_index, history.sample.target
        previous = log.get_issued(1)
        self.validation.record_step(target - previous.response.item(0), target - previous.blend.item(0))
        if (now - self._horizons.n) % self._trial_interval == 0:
            self._score_trial(history, log)
        if not may_refit:
            return False
        if self._planned_columns and self._is_idle(history):
            values = np.take(history.sample.inputs, np.subtract(self._planned_columns, 1))
            if _is_extrapolation(values, *self.plan_ranges):
                self.active_at = now
        return self.is_fit_due(history) and self._refit(history)

    def forecast(self, history: History, plans: Plans) -> Floats | None:
        """Return the output at each of the next n steps, or None before the first fit.

        An input keeps its last value where `plans` has none.
        """
        if not self.dynamics:
            return None
        past = self._read_past(history, history.step_index + 1)
        future = np.tile(past[-1], (self._horizons.n + 1, 1))
        for column, plan, indices in zip(self._planned_columns, plans, self._plan_indices, strict=True):
            future[1:, column] = np.take(plan, indices)
        future = fill_gaps(future)[1:]
        if self._heater_plan is None:
            return self.dynamics.simulate(past, future)
        return self.dynamics.simulate_monotonic(past, future, self._planned_columns[self._heater_plan])

    def check_plan(self, name: str, values: Floats) -> None:
        """Raise a ValueError if the data cannot tell what these `values` of the input `name` would do."""
        if not self.dynamics or name not in self.lags:
            raise ValueError(
                f"the data cannot tell what {name!r} would do: it has not yet shown an effect on the output, "
                "for which it must vary, and not only with the output or another input"
            )
        minimum, maximum = self.dynamics.get_observed_range(self._columns[name])
        if _is_extrapolation(values, minimum, maximum):
            raise ValueError(
                f"the data cannot tell what {name!r} would do so far outside its observed range "
                f"of {minimum:.4g} to {maximum:.4g}"
            )

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        super().restore_snapshot(snapshot)
        self.dynamics = Dynamics(*self.parameters) if self.parameters else None

    def _is_idle(self, history: History) -> bool:
        """Return whether the model has long had no weight, as in most houses, and so should cost little."""
        return history.step_index - self.active_at > IDLE_STEPS

    def _has_drifted(self, history: History) -> bool:
        return self.active_at > 0 and not self._is_idle(history) and self.validation.has_drifted

    def _read_past(self, history: History, stop: int) -> Floats:
        """Return the rows before the step `stop` that a simulation starts from."""
        assert self.dynamics
        rows = history.get_steps(FILTER_LENGTH + max(self.dynamics.lags), stop=stop, allowed=Reason.HOUSE)
        return fill_gaps(rows[:, self._history_columns])

    def _score_trial(self, history: History, log: ForecastLog) -> None:
        """Score the forecasts of n steps ago, corrected for inputs that departed from their plans."""
        step_count = self._horizons.n
        issued, fitted = log.get_issued(step_count), self._horizons.leads - 1
        if math.isnan(issued.response[0]) or not self.dynamics:
            return
        rows = history.get_steps(step_count)[:, self._history_columns]
        measured = rows[fitted, TARGET]
        if self._planned_columns:
            past = self._read_past(history, history.step_index + 1 - step_count)
            future = np.tile(past[-1], (step_count + 1, 1))
            future[1:, self._planned_columns] = rows[:, self._planned_columns]
            measured -= self.dynamics.simulate(past, fill_gaps(future)[1:])[fitted] - issued.response
        self.validation.record_trial(measured - issued.response, measured - issued.blend)
        if self.validation.weight:
            self.active_at = history.step_index

    def _refit(self, history: History) -> bool:
        now = self.fitted_at = history.step_index
        rows = history.get_steps(min(now, STEP_CAPACITY))[:, self._history_columns]
        rows, weights = np.nan_to_num(fill_gaps(rows)), compute_row_weights(rows[:, TARGET])
        planned = rows[:, self._planned_columns]
        self.plan_ranges[:] = planned.min(axis=0), planned.max(axis=0)
        offset = now + 1 - len(rows)
        start = max(self.first_step - offset, 0)
        if np.count_nonzero(weights[start:]) < MIN_SEGMENT_ROWS / 2 or self._has_lost_excitation(rows):
            return False
        max_lag = max(self._horizons.n, MIN_SEARCHED_LAG)
        fit = ResponseFitter(rows, weights, self._planned_columns, self._fixed_lags, max_lag).fit(
            start,
            self.dynamics.lag_by_column if self.dynamics else {},
            has_drifted=self._has_drifted(history),
            is_idle=self._is_idle(history),
        )
        self.dynamics, self.parameters = fit.dynamics, list(astuple(fit.dynamics))
        max_steps = max_lag if self.validation.weight else self._horizons.steps(MAX_HOUSE_DEAD_TIME_SECONDS)
        lags = {
            column: lag for column, (lag, _) in fit.estimates.items() if lag <= max_steps
        } | self._fixed_lags
        self.dead_times = {name: lags.get(column) for name, column in self._columns.items()}
        if fit.start > start:
            self.first_step = offset + fit.start
        return True

    def _has_lost_excitation(self, rows: Floats) -> bool:
        """Return whether an accurate model would forget a planned input that has been constant."""
        dynamics = self.dynamics
        if not dynamics or not self.is_accurate or len(rows) < STEP_CAPACITY:
            return False
        return any(
            np.ptp(rows[len(rows) // 2 :, column]) < observed_range / 4
            for column, observed_range in zip(dynamics.columns, dynamics.ranges, strict=True)
            if column in self._planned_columns
        )


def _is_extrapolation(values: Floats, minimum: Floats | float, maximum: Floats | float) -> bool:
    """Return whether any of `values` lies outside the range by more than the range's own width."""
    width = maximum - minimum
    return bool(((values < minimum - width) | (values > maximum + width)).any())
