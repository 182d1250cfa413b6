"""A zone's humidity for the outputs."""

from typing import NamedTuple, Self

from svr_online.forecast.distribution import ForecastDistribution
from svr_online.humid_nights import HumidNights
from svr_online.humidity import compute_deficit_kpa, compute_dew_point
from svr_online.learner import Learner
from svr_online.quantity import HUMIDITY


class HumidityForecast(NamedTuple):
    """The forecast of one step."""

    distribution: ForecastDistribution
    hours_tonight: float | None

    @classmethod
    def from_learner(cls, learner: Learner) -> Self | None:
        if not (distribution := learner.humidity_distribution):
            return None
        return cls(
            distribution,
            HumidNights(learner.settings).compute_hours_tonight(learner),
        )


class HumidityStatus(NamedTuple):
    """The present humidity. The fields are keys of a zone's summary; an unknown one is NaN or None."""

    value: float
    """In percent."""
    dew_point: float
    """In °C."""
    deficit_kpa: float
    hours_tonight: float | None

    @classmethod
    def from_readings(cls, temperature: float, reading: float, forecast: HumidityForecast | None) -> Self:
        value = float(HUMIDITY.mask_readings(reading))
        return cls(
            value,
            compute_dew_point(temperature, value),
            compute_deficit_kpa(temperature, value),
            forecast.hours_tonight if forecast else None,
        )
