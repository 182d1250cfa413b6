"""The interface of every forecaster, and what each one is given."""

from enum import StrEnum, auto
from typing import NamedTuple, Protocol

from svr_online.forecast.distribution import ForecastDistribution
from svr_online.history import History
from svr_online.sample import Plans


class FaultState(StrEnum):
    """The fault detector's decision about the house."""

    HEALTHY = auto()
    SUSPECTED = auto()
    WEAK = auto()
    """The heater delivers too little heat, but its controller can still make up for that."""
    FAILED = auto()
    """The house is losing heat that it should have."""
    TOO_WARM = auto()

    @property
    def direction(self) -> int:
        """−1 or +1 if the house is moving away from its baseline, and otherwise 0."""
        return (self is FaultState.TOO_WARM) - (self is FaultState.FAILED)


class ForecastContext(NamedTuple):
    """What a model may use at the history's latest step."""

    history: History
    plans: Plans
    """The latest sample's, or those of a what-if question."""
    fault_state: FaultState = FaultState.HEALTHY
    is_weather_trusted: bool = True
    """False while the weather forecast disagrees with what is being measured."""
    base: ForecastDistribution | None = None
    """The forecast of the preceding models. It is None for the first, and while the target is missing."""


class ForecastModel(Protocol):
    """One stage of a zone's forecast, which refines the stages before it."""

    def learn_one(self, context: ForecastContext) -> None:
        """Learn the history's latest step. It is called once for each step, before `forecast`."""

    def forecast(self, context: ForecastContext) -> ForecastDistribution | None:
        """Return the refined `context.base`, or None to leave it as it is. No state changes."""
