"""The notification policy's input: what one zone knows at one instant."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from svr_online.alerts.alert import Alert, Kind
from svr_online.forecast.distribution import Direction, Extreme
from svr_online.zone import Zone

QUOTED_HORIZON_MINUTES = 60
MAX_FORECAST_DEVIATION = (
    1.0  # °C between the reading and the forecast's first value, beyond which it is outdated
)


class PointForecast(NamedTuple):
    """The temperature in °C that is expected `minutes` ahead."""

    minutes: float
    value: float


class ThermometerReport(NamedTuple):
    """The fields of a `ZoneReport` that differ between the thermometers of a zone."""

    temperature: float
    last_accepted: float
    forecast: PointForecast | None
    night_low: Extreme | None


class ZoneReport(NamedTuple):
    """A zone's alerts at `time` (Unix seconds on the zone's clock), with the context for their messages."""

    time: int
    alerts: tuple[Alert, ...] = ()
    temperature: float = math.nan
    """The target's latest reading in °C, which may be suspect. NaN while the thermometer is lost."""
    last_accepted: float = math.nan
    """The target's last accepted reading, however old."""
    lost_thermometers: frozenset[str] = frozenset()
    """The thermometers that have no accepted reading that still holds."""
    fresh_signals: frozenset[str] = frozenset()
    """The signals with a new accepted reading in the step that ends at `time`. Empty between steps."""
    forecast: PointForecast | None = None
    night_low: Extreme | None = None
    is_accepted: bool = False
    """Whether the grower has just declared the present behaviour normal."""
    has_model: bool = True
    failure_count: int = 0
    """Internal errors since the last step that was learned."""
    is_running: bool = True
    """False while an internal error also stops the guards and the limits."""
    link_error: str | None = None
    """Why no readings can arrive, once that counts as an outage."""
    thermometers: Mapping[str, ThermometerReport] = MappingProxyType({})
    """By name, the target's first. Empty if the zone has only the target."""

    def select_thermometer(self, name: str) -> ZoneReport:
        """Return this report with the temperatures of the thermometer `name`, or else the target's."""
        return self._replace(**self.thermometers[name]._asdict()) if name in self.thermometers else self


class ZoneReporter:
    """Records a `ZoneReport` at each of a zone's alert reviews. Create it after restoring the zone."""

    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._reports: list[ZoneReport] = []
        self._timestamps = zone.grid.get_last_timestamps()
        self._was_accepted = False
        zone.on_review = self._record_review

    def drain_reports(self) -> list[ZoneReport]:
        """Return the reports recorded since the last call."""
        reports, self._reports = self._reports, []
        return reports

    def build_report(self, time: int, temperature: float) -> ZoneReport:
        """Return the zone's present state, with no signal marked as fresh."""
        zone = self._zone
        thermometers = zone.grid.thermometers
        is_cold = any(alert.kind in (Kind.TOO_COLD, Kind.COLDER_THAN_EXPECTED) for alert in zone.alerts)
        # The forecasts are of the target, which is derived from the other thermometers while it is lost.
        present = (
            zone.learner.history.sample.target if zone.learner and math.isnan(temperature) else temperature
        )
        report = ZoneReport(
            time=time,
            alerts=zone.alerts,
            temperature=temperature,
            last_accepted=zone.grid.target.guard.value,
            lost_thermometers=frozenset(
                name for name in thermometers if math.isnan(thermometers[name].value)
            ),
            forecast=self._get_forecast(time, present),
            night_low=self._get_night_low(present) if is_cold else None,
            has_model=zone.learner is not None,
        )
        if len(thermometers) == 1:
            return report
        return report._replace(
            thermometers={name: self._describe_thermometer(name, report) for name in thermometers}
        )

    def _describe_thermometer(self, name: str, report: ZoneReport) -> ThermometerReport:
        """Return the readings of the thermometer `name`, and the target's forecasts moved by its offset."""
        learner, thermometer = self._zone.learner, self._zone.grid.thermometers[name]
        forecast, low = report.forecast, report.night_low
        if learner and forecast:
            offset = learner.offsets.forecast_offset(name, report.time + round(60 * forecast.minutes))
            forecast = forecast._replace(value=forecast.value + offset)
        if learner and low:
            offset = learner.offsets.forecast_offset(name, low.time)
            low = low._replace(value=low.value + offset, lower=low.lower + offset, upper=low.upper + offset)
        quoted = (alert.temperature for alert in report.alerts if alert.signal == name)
        temperature = next((value for value in quoted if value is not None), thermometer.value)
        return ThermometerReport(temperature, thermometer.guard.value, forecast, low)

    def _record_review(self, time: int, temperature: float, is_step_end: bool) -> None:
        report = self.build_report(time, temperature)
        self._was_accepted |= self._zone.grid.accepted
        if is_step_end:
            previous, self._timestamps = self._timestamps, self._zone.grid.get_last_timestamps()
            fresh_signals = frozenset(name for name in previous if previous[name] != self._timestamps[name])
            report = report._replace(fresh_signals=fresh_signals, is_accepted=self._was_accepted)
            self._was_accepted &= fresh_signals.isdisjoint(self._zone.grid.thermometers)
        self._reports.append(report)

    def _get_forecast(self, time: int, temperature: float) -> PointForecast | None:
        learner = self._zone.learner
        if not learner or not (forecast := learner.forecast):
            return None
        index = min(bisect_left(forecast.minutes, QUOTED_HORIZON_MINUTES), len(forecast.minutes) - 1)
        is_current = 0 <= time - forecast.issued <= self._zone.settings.step
        is_consistent = abs(temperature - forecast.values[0]) <= MAX_FORECAST_DEVIATION
        if is_current and is_consistent and forecast.ready[index]:
            return PointForecast(forecast.minutes[index], float(forecast.values[index]))
        return None

    def _get_night_low(self, temperature: float) -> Extreme | None:
        forecast = self._zone.learner.get_period_forecast(Direction.LOW) if self._zone.learner else None
        return forecast.get_extreme(temperature) if forecast and not math.isnan(temperature) else None
