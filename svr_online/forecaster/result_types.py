"""The types that `Forecaster` returns."""

import math
from datetime import UTC, tzinfo
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from svr_online.forecast import distribution
from svr_online.heat.balance import Balance


class Forecast(distribution.Forecast):
    """One value for each of the next steps, with a 90% band."""

    timezone: tzinfo = UTC

    @classmethod
    def from_forecast(cls, source: distribution.Forecast, timezone: tzinfo) -> Self:
        """Return `source` with the `timezone` that `to_frame` uses."""
        result = cls(*source)
        result.timezone = timezone
        return result

    def to_frame(self) -> pd.DataFrame:
        """Return a row per step, indexed by its time."""
        timestamps = self.issued + np.round(60 * np.array(self.minutes)).astype(int)
        times = pd.to_datetime(timestamps, unit="s", utc=True).tz_convert(self.timezone).rename("time")
        columns = {"minutes": self.minutes, "value": self.values, "lower": self.lower, "upper": self.upper}
        return pd.DataFrame(columns | {"ready": self.ready}, times)


class HeatBalance(NamedTuple):
    """The fitted parameters of the house's heat balance."""

    gain: float
    """°C an hour that the heater adds at full power."""
    loss: float
    """°C an hour that are lost for each °C above the outside temperature."""
    time_constant_minutes: float
    """The time in which the air closes 63% of its difference from the outside and the thermal mass."""
    dead_time_minutes: float
    delivered: float
    """Heat delivered over heat expected, while the heater last ran."""

    @classmethod
    def from_balance(cls, balance: Balance, delivered: float) -> Self:
        """Convert the per-step coefficients of `balance` to hours and minutes."""
        step_minutes, exchange_rate = balance.step / 60, balance.exchange_rate
        with np.errstate(divide="ignore"):
            time_constant = math.fabs(step_minutes / np.log1p(-min(exchange_rate, 1)))
        steps_per_hour = 60 / step_minutes
        return cls(
            steps_per_hour * balance.gain,
            steps_per_hour * balance.loss,
            time_constant,
            step_minutes * balance.dead_steps,
            delivered,
        )
