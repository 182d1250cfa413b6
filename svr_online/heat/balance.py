"""The heat balance of the air. In each step, with T the temperature before it:

    ΔT = Σ heating[k] · heater(k steps ago) + loss · (outside − T) + Σ storage[j] · (mass[j] − T)
         + solar · sun + base

No coefficient but `base` is negative, so more heat can never give a lower temperature.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from svr_online.arrays import Floats
from svr_online.times import DAY, HOUR

MASS_SECONDS = np.array([3 * HOUR, DAY])
"""The benches and the soil are not measured. Moving averages of the air over these spans stand for them."""
MIN_SIGNIFICANCE = 10.0  # the heater's effect in standard errors


class UnavailableReason(StrEnum):
    """Why the data does not determine what the heater does. Each value is worded for the user."""

    NO_HEATER = "no input has the role `heater`"
    TOO_EARLY = (
        "the heat balance needs a day or more with readings of the temperature, the heater "
        "and any outside input"
    )
    HARDLY_SWITCHED = (
        "the heater's input has hardly ever switched; it must show when heat is given, "
        "not a thermostat's mode"
    )
    NO_EFFECT = "the heater's input has shown no clear effect on the temperature"
    UNCLEAR = "the heater's effect is not clear enough; it may switch too quickly for the readings to follow"
    STUCK_ON = "the heater's input seems to be stuck on"
    NO_READING = "the temperature, the heater or the outside temperature has no present value"


class HeatSeries(NamedTuple):
    """Consecutive steps, oldest first. A missing value is NaN, and an input that the zone lacks is 0."""

    temperature: Floats
    fast_mass: Floats
    slow_mass: Floats
    heater: Floats
    """The mean duty cycle in the step."""
    demand: Floats
    """The duty cycle at its end."""
    outside: Floats
    sun: Floats
    hour: Floats
    is_trusted: Floats
    """1 if `temperature` is a reading of this step, and not a held one."""
    is_healthy: Floats

    def compute_exchange_terms(self) -> Floats:
        """Return what `Balance.exchange` multiplies, for each step but the first."""
        terms = np.ones((5, len(self.hour) - 1))
        terms[:4] = self.outside[1:], self.fast_mass[:-1], self.slow_mass[:-1], self.sun[1:]
        terms[:3] -= self.temperature[:-1]
        return terms.T


class HourlyProfile(NamedTuple):
    """Means for each hour of the day."""

    free_heat: Floats
    """The residual in °C a step, which is due to unmeasured causes such as sun or lamps."""
    scale: Floats
    """The standard deviation of that and of the measured sun's heat."""
    outside: Floats
    sun: Floats
    heater: Floats


@dataclass(frozen=True, eq=False)
class Balance:
    """A fitted heat balance. Its coefficients are in °C a step."""

    step: int
    heating: Floats
    """What a step at full power adds in the same step, and in each step after it."""
    exchange: Floats
    """`loss`, the two of `storage`, `solar` and `base`."""
    hourly_table: Floats
    """The rows of `HourlyProfile`."""
    noise: float = 0.0
    """The standard deviation of the error over a few minutes, in °C."""
    significance: float = 0.0
    """The heater's effect in standard errors."""
    unavailable_reason: str = ""
    """The `UnavailableReason` for which it cannot forecast, if any. It may still reveal a failure."""

    @classmethod
    def create_empty(cls, step: int, lag_count: int, reason: UnavailableReason) -> Self:
        """Return a balance in which nothing has any effect."""
        table = np.zeros((len(HourlyProfile._fields), 24))
        return cls(step, np.zeros(lag_count), np.zeros(5), table, unavailable_reason=reason)

    @cached_property
    def gain(self) -> float:
        """What the heater adds at full power."""
        return float(self.heating.sum())

    @property
    def loss(self) -> float:
        return float(self.exchange[0])

    @property
    def exchange_rate(self) -> float:
        """The sum of `loss` and `storage`."""
        return float(self.exchange[:3].sum())

    @property
    def is_significant(self) -> bool:
        return self.significance >= MIN_SIGNIFICANCE

    @cached_property
    def dead_steps(self) -> int:
        """The steps until a quarter of the heater's effect has arrived."""
        return int(np.searchsorted(self.heating.cumsum(), self.gain / 4))

    @cached_property
    def certainties(self) -> list[float]:
        """For each hour of the day, the inverse of the residuals' variance relative to the night's."""
        scales = HourlyProfile(*self.hourly_table).scale + 1e-9
        return [min(sorted(scales)[6] / scale, 1.0) ** 2 for scale in scales.tolist()]

    @cached_property
    def kernel(self) -> Floats:
        """`heating` without its trailing zeros, which would prolong the effect of a missing value."""
        return self.heating[: np.flatnonzero(self.heating).max(initial=0) + 1]

    @cached_property
    def state_response(self) -> Floats:
        """The weight of the air's and each mass's present temperature in the air's, at each step of a day."""
        rates = -np.expm1(-self.step / MASS_SECONDS)
        air = np.array([1 - self.exchange_rate, *self.exchange[1:3]])
        transition = np.vstack([air, np.outer(rates, air) + np.eye(3)[1:] * (1 - rates[:, None])])
        response = np.eye(3)[:1]
        while len(response) <= DAY / self.step + 1:  # each pass doubles the steps covered
            response, transition = np.vstack([response, response @ transition]), transition @ transition
        return response

    def interpolate_profile(self, hours: Floats) -> HourlyProfile:
        """Return the hourly means, interpolated at the times of day `hours`."""
        fractions, indices = np.modf(hours + 23.5)
        left, right = (self.hourly_table.take(indices.astype(int) + i, axis=1, mode="wrap") for i in (0, 1))
        return HourlyProfile(*left + fractions * (right - left))

    def compute_residuals(self, series: HeatSeries) -> tuple[Floats, Floats]:
        """Return the heat due and the residual change in °C, for each step of `series` but the first."""
        due = np.convolve(series.heater, self.kernel)[1 : len(series.heater)]
        change = series.temperature[1:] - series.temperature[:-1]
        return due, change - due - series.compute_exchange_terms() @ self.exchange

    def compute_forced_response(self, forcing: Floats) -> Floats:
        """Return the air's temperature from a state of 0 °C, if `forcing` °C are added in each step."""
        return np.convolve(forcing, self.state_response[: len(forcing), 0])[: len(forcing)]
