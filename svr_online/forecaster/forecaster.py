"""The daemon's models behind one class."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, timedelta, tzinfo
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from svr_online.arrays import Floats
from svr_online.codec import is_compatible
from svr_online.config.zone_settings import ZoneSettings
from svr_online.errors import UserError
from svr_online.forecast.distribution import Direction, Extreme
from svr_online.forecast.distribution import Forecast as ModelForecast
from svr_online.forecaster import storage
from svr_online.forecaster.collector import ForecasterCollector
from svr_online.forecaster.conversion import Time, parse_number, parse_timestamp, resample_frame
from svr_online.forecaster.input_plans import InputPlan, evaluate_plans, forecast_heater_plan, parse_plans
from svr_online.forecaster.keywords import build_zone_settings, check_input_names
from svr_online.forecaster.result_types import Forecast, HeatBalance
from svr_online.heat.balance import UnavailableReason
from svr_online.heat.heat_forecaster import HeatForecaster
from svr_online.learner import Learner
from svr_online.sample import MAX_MAGNITUDE, Role, Sample
from svr_online.signals.timezones import find_timezone

SAMPLE_RETENTION_SECONDS = 14 * 86400  # a release with a different model relearns from these samples


class Forecaster:
    """Learns a house or any other plant from one sample a step, forecasts its output, and answers "what if".

    It is the daemon's model without the guards and the grid, so it accepts every value. A house's
    temperatures are in °C; another output may have any unit. `roles` maps a role to its input, as in
    `{"heater": "boiler"}`; an input whose name is a role has it. `model` takes the settings of the
    configuration's `model:` section, and `timezone` is the wall clock that the daily pattern follows.

    >>> forecaster = Forecaster(step="5min", horizon="15min", inputs=["outside"])
    >>> forecaster.update("2026-05-01 12:00", 18.5, {"outside": 9.0}).minutes
    [5, 10, 15]
    """

    def __init__(
        self,
        *,
        step: str | timedelta = "5min",
        horizon: str | timedelta = "1h",
        inputs: Sequence[str] = (),
        known_ahead: Sequence[str] = (),
        roles: Mapping[str, str] | None = None,
        dead_times: Mapping[str, str | timedelta] | None = None,
        timezone: tzinfo | str = UTC,
        **model: Any,
    ) -> None:
        settings = build_zone_settings(
            inputs, known_ahead, roles or {}, dead_times or {}, step=step, horizon=horizon, model=model
        )
        try:
            self._initialise(settings, find_timezone(timezone) if isinstance(timezone, str) else timezone)
        except UserError as error:
            raise ValueError(str(error)) from None

    def update(
        self, time: Time, temperature: Any, inputs: Any = None, plans: Mapping[str, Any] | None = None
    ) -> Forecast | None:
        """Learn one sample and return its forecast, or None if `temperature`, the output, is missing.

        `time` must be a step or more after the last. Steps may be left out, and a missing value is None, NaN
        or `pd.NA`. `inputs` is a mapping or a Series. `plans` gives each input that is known ahead a
        constant, a value for each coming step, or a Series indexed by time.
        """
        settings, last = self._settings, self._learner.time
        input_values = {} if inputs is None else dict(inputs)
        check_input_names(input_values, settings.inputs)
        seconds = parse_timestamp(time, self._timezone)
        timestamp = (
            round(seconds) if last is None else last + round((seconds - last) / settings.step) * settings.step
        )
        self._check_order(timestamp)
        values = [parse_number(input_values.get(name), name) for name in settings.inputs]
        self._learn_sample(
            timestamp,
            parse_number(temperature, "the temperature"),
            values,
            parse_plans(plans or {}, settings, timestamp, self._timezone),
        )
        return self.forecast

    def learn(self, frame: pd.DataFrame, target: str = "temperature") -> Forecast | None:
        """Learn `frame`, which has a column for `target` and for each input, and return its last forecast.

        The times are the index, or a column named `time`. A column that is known ahead is its own plan, and
        may continue past the last value of `target`.
        """
        settings, heater = self._settings, self._settings.roles.get(Role.HEATER)
        names = [target, *settings.inputs]
        table = resample_frame(frame, names, heater, settings.step, self._learner.time, self._timezone)
        timestamps = table.index.to_numpy(float)
        # A heater's row holds the duty cycle of the step that ends at it, so its plan starts a step earlier.
        plans = {
            name: InputPlan.from_points(
                timestamps - settings.step * (name == heater), table[name].to_numpy(), settings.step
            )
            for name in settings.known_ahead
        }
        row_count = 1 + np.flatnonzero(table[target].notna()).max(initial=-1)
        for timestamp, temperature, *values in table.iloc[:row_count].itertuples():
            self._check_order(timestamp)
            self._learn_sample(timestamp, temperature, values, plans)
        return self.forecast

    def accept(self) -> None:
        """Take the house's present behaviour, such as a weaker heater, as normal from the next sample on."""
        self._accepted = True

    @property
    def forecast(self) -> Forecast | None:
        """The latest sample's forecast, or None if its output was missing."""
        issued = self._learner.forecast
        return issued and Forecast.from_forecast(issued, self._timezone)

    def what_if(self, plans: Mapping[str, Any]) -> Forecast:
        """Return the forecast under `plans`, which have the format of `update`'s. No state changes.

        A plan for the heater is answered by the heat balance, and may come with one for the weather.
        Any other input must be known ahead, and its plan changes no step before it.
        Where the data cannot tell, a ValueError says why.
        """
        settings, now = self._settings, self._learner.time
        if Role.HEATER in plans and Role.HEATER not in settings.inputs and Role.HEATER not in settings.roles:
            raise _create_heater_error(UnavailableReason.NO_HEATER)
        if now is None:
            raise _create_heater_error(UnavailableReason.TOO_EARLY)
        heater = settings.roles.get(Role.HEATER)
        if self._learner.heat and heater in plans:
            # Where the heat balance cannot tell, the loop may have learned a heater that is known ahead.
            has_learned = heater in settings.known_ahead and heater in self._learner.loop.response.lags
            if not has_learned or not isinstance(self._learner.create_heat_forecaster(), UnavailableReason):
                forecast = forecast_heater_plan(self._get_heat_forecaster(), settings, plans, self._timezone)
                return Forecast.from_forecast(forecast, self._timezone)
        return Forecast.from_forecast(
            self._apply_plans(parse_plans(plans, settings, now, self._timezone), now), self._timezone
        )

    def tonight(self, limit: float | None = None) -> Extreme | None:
        """Return the lowest temperature from 18:00 to 08:00, its band, and the chance of reaching `limit`."""
        return self._get_extreme(Direction.LOW, limit)

    def today(self, limit: float | None = None) -> Extreme | None:
        """Return the highest temperature from 08:00 to 18:00, as `tonight` does the lowest."""
        return self._get_extreme(Direction.HIGH, limit)

    def minutes_without_heat(self, limit: float) -> float | None:
        """Return the minutes until `limit` (°C) if the heating stopped now, or None if over a day."""
        return self._get_heat_forecaster().compute_minutes_without_heat(limit)

    def can_hold(self, limit: float) -> bool | None:
        """Return whether full power can hold `limit` (°C) tonight, or None without the outside air."""
        return self._get_heat_forecaster().can_hold(limit)

    @property
    def heat_balance(self) -> HeatBalance | None:
        """The fitted heat balance, or None until the heater's effect is identified."""
        heater = self._learner.detector.heater
        if not heater or heater.heat.balance.unavailable_reason:
            return None
        return HeatBalance.from_balance(heater.heat.balance, heater.delivered_fraction or 0.0)

    @property
    def input_weights(self) -> dict[str, float]:
        """Each input's relevance, from 0 if it is uncorrelated with the output's change, to 1."""
        return self._learner.loop.input_weights

    @property
    def dead_time_minutes(self) -> dict[str, float | None]:
        """Each input's delay, or None where the data does not show it."""
        return self._learner.loop.dead_time_minutes

    @property
    def refits(self) -> int:
        return self._learner.loop.regression.refit_count

    @property
    def support_vectors(self) -> int:
        return self._learner.loop.regression.support.support_vector_count

    @property
    def refit_fraction(self) -> float:
        """The fraction of the recent steps in which the model was refitted."""
        return self._learner.loop.regression.refit_fraction

    @property
    def mae(self) -> dict[float, float]:
        """The recent mean absolute error by minutes ahead, or NaN before the first scored forecast."""
        return self._index_by_minutes(self._learner.scores.mae)

    @property
    def tolerance(self) -> dict[float, float]:
        """The Δ in force by minutes ahead, in the output's unit."""
        return self._index_by_minutes(self._learner.loop.regression.tolerance)

    @property
    def C(self) -> float:  # noqa: N802
        """The C in force."""
        return self._learner.loop.regression.support.capacity

    @property
    def epsilon(self) -> float:
        """The ε in force, as a fraction of the output's root mean square change."""
        return self._learner.loop.regression.support.epsilon

    def create_collector(self, name: str = "default") -> ForecasterCollector:
        """Return a Prometheus collector of the errors and the loop's state, labelled `forecaster=name`."""
        return ForecasterCollector(self._learner, name)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the learned state to `path`. A loaded forecaster continues identically."""
        plans = {name: [plan.timestamps, plan.values, plan.end] for name, plan in self._plans.items()}
        state = {"learner": self._learner.get_snapshot(), "samples": np.array(self._samples), "plans": plans}
        storage.write_file(Path(path), self._settings, self._timezone, state | {"accepted": self._accepted})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file of `save`. One from a release with a different model is relearned from its samples."""
        settings, timezone, state = storage.read_file(Path(path))
        self = cls.__new__(cls)
        self._initialise(settings, timezone)
        plans = {name: InputPlan(*plan) for name, plan in state["plans"].items()}
        if is_compatible(state["learner"], self._learner.get_snapshot()):
            self._learner.restore_snapshot(state["learner"])
            self._samples.extend(state["samples"].tolist())
        else:
            samples = state["samples"].tolist()
            for count, (timestamp, temperature, *values) in enumerate(samples, 1):
                self._learn_sample(
                    int(timestamp), temperature, values, plans if count == len(samples) else {}
                )
        self._plans = plans
        self._accepted = state["accepted"]
        return self

    def _initialise(self, settings: ZoneSettings, timezone: tzinfo) -> None:
        self._settings, self._timezone = settings, timezone
        self._learner = Learner(_remove_target_range(settings), timezone)
        self._samples: deque[list[float]] = deque(maxlen=settings.horizons.steps(SAMPLE_RETENTION_SECONDS))
        self._plans: dict[str, InputPlan] = {}
        self._accepted = False

    def _get_extreme(self, direction: Direction, limit: float | None) -> Extreme | None:
        forecast = self._learner.get_period_forecast(direction)
        return forecast._replace(limit=limit).get_extreme() if forecast else None

    def _index_by_minutes(self, values: Floats) -> dict[float, float]:
        return dict(zip(self._settings.horizons.fitted_minutes, values.tolist(), strict=True))

    def _check_order(self, timestamp: int) -> None:
        if (last := self._learner.time) is not None and timestamp <= last:
            raise ValueError(f"each sample must come a step ({self._settings.step} s) or more after the last")

    def _learn_sample(
        self, timestamp: int, temperature: float, values: list[float], plans: dict[str, InputPlan]
    ) -> None:
        is_measured, planned = not math.isnan(temperature), evaluate_plans(plans, self._settings, timestamp)
        self._learner.learn(
            Sample(
                timestamp,
                temperature,
                values,
                values,
                is_measured,
                is_measured,
                planned,
                accepted=self._accepted,
            )
        )
        self._samples.append([timestamp, temperature, *values])
        self._plans, self._accepted = plans, False

    def _apply_plans(self, plans: Mapping[str, InputPlan], now: int) -> ModelForecast:
        """Return the forecast with `plans` in place of the latest ones, or raise a ValueError."""
        settings = self._settings
        forecast = self._learner.forecast_plans(evaluate_plans(self._plans | dict(plans), settings, now))
        if forecast is None:
            raise ValueError("there is no forecast, because the latest sample had no temperature")
        if not forecast.ready.all():
            raise ValueError("the data cannot tell yet: the model is still warming up")
        for name, plan in plans.items():
            self._learner.loop.response.check_plan(name, plan.get_values(now, settings.horizons.seconds))
        return forecast

    def _get_heat_forecaster(self) -> HeatForecaster:
        if isinstance(result := self._learner.create_heat_forecaster(), UnavailableReason):
            raise _create_heater_error(result)
        return result


def _remove_target_range(settings: ZoneSettings) -> ZoneSettings:
    """Return `settings` with a target that may take any value, and not only an air temperature's."""
    target = settings.signals[settings.target].model_copy(update={"range": (-MAX_MAGNITUDE, MAX_MAGNITUDE)})
    return settings.model_copy(update={"signals": settings.signals | {settings.target: target}})


def _create_heater_error(reason: UnavailableReason) -> ValueError:
    return ValueError(f"the data cannot tell what the heater would do: {reason}")
