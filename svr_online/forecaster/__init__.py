"""The daemon's models, for Python programs."""

from svr_online.forecaster.forecaster import Forecaster
from svr_online.forecaster.result_types import Forecast, HeatBalance

__all__ = ["Forecast", "Forecaster", "HeatBalance"]
