"""Whether the weather forecast agrees with what is being measured."""

import math

import numpy as np

from svr_online.history import GRID_SECONDS, TARGET, History
from svr_online.stateful import Stateful
from svr_online.times import HOUR

# The disagreement, in standard deviations, at which the forecast is distrusted, and trusted again.
DISTRUST_THRESHOLD, TRUST_THRESHOLD = 3.0, 1.5
MIN_DEVIATION = 1.8  # °C; the prior makes better use of a smaller error than of no forecast at all


class WeatherCheck(Stateful):
    """Compares the last hour's gap between a thermometer and the forecast with that of the earlier days.

    The thermometer is the outside one, or else the inside one. A gap that recurs is the forecast's usual
    error, or the house's usual warmth, and the prior allows for it.
    """

    state_fields = ("is_trusted",)

    def __init__(self, weather_signal: int | None, outside_signal: int | None) -> None:
        """The arguments are the history's indices of those signals, if the zone has them."""
        self._signals = [weather_signal, *filter(None, [outside_signal]), TARGET] if weather_signal else []
        self.is_trusted = True

    def update(self, history: History) -> None:
        """Revise `is_trusted` for the history's latest step."""
        if not self._signals:
            return
        weather, *thermometers = history.get_days(self._signals)[..., -HOUR // GRID_SECONDS :].mean(axis=-1)
        for thermometer in thermometers:
            gap, *earlier_gaps = (thermometer - weather).tolist()
            earlier_gaps = sorted(filter(math.isfinite, earlier_gaps))
            if math.isfinite(gap) and earlier_gaps:
                baseline = earlier_gaps[len(earlier_gaps) // 2]
                deviations = np.minimum(np.abs(np.subtract(earlier_gaps, baseline)), 2 * MIN_DEVIATION)
                deviation = max(math.sqrt(deviations @ deviations / len(deviations)), MIN_DEVIATION)
                threshold = DISTRUST_THRESHOLD if self.is_trusted else TRUST_THRESHOLD
                self.is_trusted = abs(gap - baseline) < threshold * deviation
                return
        self.is_trusted = True
