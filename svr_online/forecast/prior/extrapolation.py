"""The effect of weather that lies beyond what the last days have had, as at the first frost of autumn.

A mild spell looks much like a thermostat, so the network alone would follow such a forecast too little.
"""

from collections.abc import Callable

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.prior.inputs import COVARIATE, KNOT_SECONDS, LEAD_CELLS, LEAD_SECONDS, VALUE, WEATHER
from svr_online.forecast.running import TINY, compute_finite_mean
from svr_online.times import HOUR

MAX_COUPLING = 0.8  # the floor and the soil hold back the rest for a night
FULL_CORRELATION = 0.6  # below it, the house's nights vary for other reasons, such as its set points
RANGE_MARGIN = 0.8  # °C; a smaller excess is as likely the forecast's own error
DELAY_SECONDS = 2 * HOUR  # until then, the thermometer is a better guide than the weather forecast
MIN_DAY_COUNT = 3
FORECAST_ERROR = 1.3  # °C, a weather forecast's typical standard error
MIN_SIGNAL_FRACTION = 0.2  # of a weather forecast's variance


def compute_missing_effect(days: Floats, plan: Floats, compare: Callable[[Floats], Floats]) -> Floats | float:
    """Return what must be added to the network's median at each lead for it to follow the house's coupling.

    That applies only to the part of `plan` that is beyond the range of the weather in `days`. `compare`
    returns the network's median under `plan` minus that under another plan.
    """
    weather = days[WEATHER]
    earlier, values = weather[1:, [-1, *(LEAD_CELLS - 1)]], np.append(weather[0, -1], plan)
    minima, maxima = np.fmin.reduce(earlier) - RANGE_MARGIN, np.fmax.reduce(earlier) + RANGE_MARGIN
    excess = values - np.fmin(np.fmax(values, minima), maxima)
    # The house already shows any present excess.
    excess = np.where(np.isnan(excess), 0, excess - excess[0])
    if not excess.any() or np.isfinite(earlier[:, -1]).sum() < MIN_DAY_COUNT:
        return 0.0
    effect = _estimate_coupling(days) * np.interp(LEAD_SECONDS - DELAY_SECONDS, KNOT_SECONDS, excess)
    shortfall = effect - compare(plan - excess[1:])
    return np.asarray(shortfall.clip(np.minimum(effect, 0), np.maximum(effect, 0)))


def _estimate_coupling(days: Floats) -> float:
    """Return by how much the value moves with each degree outside, in its coldest eight hours of the day.

    It is a ratio of standard deviations, since a regression's slope would shrink with the forecast's errors.
    """
    outside_series = WEATHER if np.isnan(days[COVARIATE, 0, -1]) else COVARIATE
    hourly = days[[VALUE, outside_series]].reshape(2, days.shape[1], 24, -1).mean(axis=-1).swapaxes(0, 1)
    profiles = compute_finite_mean(hourly)
    anomalies = (hourly - profiles)[..., profiles[0].argsort()[:8]].swapaxes(0, 1).reshape(2, -1)
    anomalies = anomalies[:, np.isfinite(anomalies).all(axis=0)]
    (inside_square, product), (_, outside_square) = anomalies @ anomalies.T + TINY
    correlation = float(product / np.sqrt(inside_square * outside_square))
    if outside_series == WEATHER:
        # In mild weather a forecast's errors are most of its variance, and they hide the correlation.
        signal_square = outside_square - FORECAST_ERROR**2 * anomalies.shape[1]
        correlation, outside_square = 1, max(signal_square, MIN_SIGNAL_FRACTION * outside_square)
    ratio = min(float(np.sqrt(inside_square / outside_square)), MAX_COUPLING)
    return float(ratio * np.clip(correlation / FULL_CORRELATION, 0, 1))
