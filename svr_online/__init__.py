"""Greenhouse forecasts from a support vector regression that learns as it runs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svr_online.forecaster import Forecaster
    from svr_online.svm.estimators import SVC, BasisSVR, OnlineSVR

__all__ = ["SVC", "BasisSVR", "Forecaster", "OnlineSVR"]


def __getattr__(name: str) -> object:
    # Imported lazily, since scikit-learn would exceed the daemon's memory budget.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = "forecaster" if name == "Forecaster" else "svm.estimators"
    return getattr(import_module(f"{__name__}.{module_name}"), name)
