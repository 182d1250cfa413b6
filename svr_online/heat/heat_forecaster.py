"""Forecasts of the heat balance, for any input of the heater."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.distribution import Forecast
from svr_online.heat.balance import Balance, HeatSeries, HourlyProfile
from svr_online.heat.heater_levels import HeaterLevels
from svr_online.times import DAY, EVENING_HOUR, HOUR, MORNING_HOUR

WHAT_IF_SECONDS = 6 * HOUR
DISTURBANCE_SECONDS = 90 * 60  # over which the present wind or cloud is averaged
DECAY_SECONDS = 5 * HOUR  # of that disturbance, and of the weather forecast's present error
OUTSIDE_DIFFUSION = 0.4  # °C of error in the outside temperature after an hour; it grows with the square root
MODEL_ERROR = (0.08, 4.0)
"""The relative standard error of a forecast change is the first, plus the second over the significance."""


@dataclass(frozen=True, eq=False)
class HeatForecaster:
    """A fitted balance with the house's present state. It is immutable, so any thread may query it."""

    balance: Balance
    levels: HeaterLevels
    time: int
    series: HeatSeries
    """The last hours."""
    output_fraction: float
    """The fraction of its heat that the heater is assumed to deliver."""
    has_outside: bool
    weather: tuple[Sequence[int], Sequence[float]] | None
    """Lead times in seconds, and the outside temperature that is forecast for each."""

    @property
    def temperature(self) -> float:
        return float(self.series.temperature[-1])

    @cached_property
    def lead_seconds(self) -> Floats:
        """The end of each step of the next day."""
        return self.balance.step * np.arange(1.0, DAY // self.balance.step + 1)

    def what_if(self, heater: Floats | float, step_count: int | None = None) -> Forecast:
        """Return the forecast for `heater`, a constant or a value for each step, in the signal's own unit."""
        seconds = self.lead_seconds[: step_count or math.ceil(WHAT_IF_SECONDS / self.balance.step)]
        band = self.compute_band(self.compute_curve(np.broadcast_to(heater, seconds.shape)))
        minutes = (seconds / 60 if self.balance.step % 60 else seconds.astype(int) // 60).tolist()
        return Forecast(self.time, minutes, band[0], band[1], band[2], np.ones(len(seconds), bool))

    def compute_minutes_without_heat(self, limit: float | Floats) -> float | None:
        """Return the minutes until `limit` if the heating stopped now, or None if that exceeds a day.

        A `limit` is a number, or an array with the limit in force at each of `lead_seconds`.
        """
        if self.temperature <= np.ravel(limit)[0]:
            return 0.0
        crossings = self.lead_seconds[self.compute_curve(np.zeros(len(self.lead_seconds))) <= limit]
        return float(crossings[0]) / 60 if len(crossings) else None

    def can_hold(self, limit: float | Floats) -> bool | None:
        """Return whether full power offsets the loss at `limit` all night.

        Stored heat is not counted. The result is None if the outside temperature is unknown.
        """
        if not self.has_outside:
            return None
        hours = (self.series.hour[-1] + self.lead_seconds / HOUR) % 24
        night = np.flatnonzero((hours >= EVENING_HOUR) | (hours <= MORNING_HOUR))
        deficits = self.balance.loss * limit - self._ambient_forcing
        tonight = night[night - night[0] == np.arange(len(night))]
        return bool(self.output_fraction * self.balance.gain >= deficits[tonight].max())

    def compute_curve(self, heater: Floats, controlled: Floats | None = None) -> Floats:
        """Return the temperature after each step of `heater`, which is in the signal's own unit.

        In a step where `heater` is NaN, the house's own controller is in charge. The result is then NaN, and
        the next planned step starts from the temperature in `controlled`.
        """
        balance, series, count = self.balance, self.series, len(heater)
        is_unplanned = np.isnan(heater)
        planned = np.maximum(heater - self.levels.off, 0) / self.levels.span
        # Where the heater's past is unknown, as after a gap, it is assumed to have been as it is now.
        past = np.where(np.isnan(series.heater), series.heater[-1], series.heater)
        duty_cycles = np.append(past, np.where(is_unplanned, self._profile.heater[:count], planned))
        heat = self.output_fraction * np.convolve(duty_cycles, balance.kernel)[len(past) : len(duty_cycles)]
        state = series.temperature[-1], series.fast_mass[-1], series.slow_mass[-1]
        curve = balance.compute_forced_response(heat + self._ambient_forcing[:count])
        curve += balance.state_response[1 : count + 1] @ state
        if controlled is not None:
            for index in np.flatnonzero(is_unplanned[:-1] > is_unplanned[1:]):
                curve[index:] += (controlled[index] - curve[index]) * balance.state_response[
                    : count - index, 0
                ]
        return np.where(is_unplanned, np.nan, curve)

    def compute_band(self, curve: Floats) -> Floats:
        """Return the rows `curve`, and the lower and upper edges of its 90% band."""
        balance, count = self.balance, len(curve)
        outside_error = OUTSIDE_DIFFUSION * np.sqrt(self.lead_seconds[:count] / HOUR)
        forcing_error = np.hypot(self._profile.scale[:count], balance.loss * outside_error)
        model_error = (MODEL_ERROR[0] + MODEL_ERROR[1] / balance.significance) * (curve - self.temperature)
        variance = balance.compute_forced_response(forcing_error) ** 2 + model_error**2 + balance.noise**2
        return np.asarray(curve + np.outer([0, -1.645, 1.645], np.sqrt(variance)))

    @cached_property
    def _profile(self) -> HourlyProfile:
        return self.balance.interpolate_profile(self.series.hour[-1] + self.lead_seconds / HOUR)

    @cached_property
    def _ambient_forcing(self) -> Floats:
        """What each step would add to a house at 0 °C, without the heater and the masses."""
        balance, series, profile = self.balance, self.series, self._profile
        solar, base = balance.exchange[3:]
        count = max(round(DISTURBANCE_SECONDS / balance.step), 1)
        recent = balance.interpolate_profile(series.hour[-1] + np.arange(1 - count, 1) * balance.step / HOUR)
        anomalies = balance.compute_residuals(series)[1][-count:] - recent.free_heat
        anomalies += solar * (series.sun[-count:] - recent.sun)
        # With a faulty heater, a disturbance cannot be distinguished from the missing heat.
        disturbance = np.nansum(anomalies) / count if self.output_fraction == 1 else 0.0
        decay = np.exp(-self.lead_seconds / DECAY_SECONDS)
        # A disturbance by day is mostly sun, so it shrinks with the residuals' scale towards the night.
        disturbances = disturbance * decay * np.minimum(profile.scale / recent.scale.max(), 1)
        outside = series.outside[-1] + profile.outside - recent.outside[-1]
        if self.weather:
            error = np.nan_to_num(series.outside[-1] - self.weather[1][0])
            forecast = np.interp(self.lead_seconds, *self.weather) + error * decay
            outside = np.where(np.isnan(forecast), outside, forecast)
        return np.asarray(
            balance.loss * outside + solar * profile.sun + base + profile.free_heat + disturbances
        )
