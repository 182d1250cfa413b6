"""A zone's heater status, for the outputs."""

from dataclasses import dataclass, field
from typing import Self

from svr_online.forecast.distribution import Forecast
from svr_online.heat.balance import UnavailableReason
from svr_online.heat.heat_forecaster import HeatForecaster
from svr_online.learner import Learner


@dataclass(frozen=True, eq=False)
class HeaterStatus:
    """The heat balance's results at one step. A field is None if the data does not determine it."""

    forecaster: HeatForecaster | UnavailableReason
    health: float | None = None
    """The ratio of delivered to expected heat."""
    minutes_without_heat: float | None = None
    """The time to the low limit with the heater off. It is also None if that exceeds a day."""
    holds_limit: bool | None = None
    _forecast_cache: dict[float, Forecast] = field(default_factory=dict)

    @classmethod
    def from_learner(cls, learner: Learner) -> Self:
        forecaster, schedule = learner.create_heat_forecaster(), learner.settings.limits.low_schedule
        health = learner.detector.heater.delivered_fraction if learner.detector.heater else None
        if isinstance(forecaster, UnavailableReason) or schedule is None:
            return cls(forecaster, health)
        limits = schedule.get_values(forecaster.time + forecaster.lead_seconds, learner.history.timezone)
        return cls(
            forecaster, health, forecaster.compute_minutes_without_heat(limits), forecaster.can_hold(limits)
        )

    @property
    def reason(self) -> str | None:
        """The message that explains why there is no forecast, or None if there is one."""
        return self.forecaster.value if isinstance(self.forecaster, UnavailableReason) else None

    def forecast_duty_cycle(self, duty_cycle: float) -> Forecast | UnavailableReason:
        """Return the forecast for a constant `duty_cycle` from 0 to 1. Results are cached."""
        if isinstance(self.forecaster, UnavailableReason):
            return self.forecaster
        if duty_cycle not in self._forecast_cache:
            levels = self.forecaster.levels
            self._forecast_cache[duty_cycle] = self.forecaster.what_if(levels.off + duty_cycle * levels.span)
        return self._forecast_cache[duty_cycle]
