"""Immutable views of a zone for the outputs. Any thread may read them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from enum import StrEnum, auto
from typing import NamedTuple, Self

from svr_online.alerts.alert import HEATER, Alert, AlertEvent, Level
from svr_online.alerts.limit_risk import apply_delay
from svr_online.alerts.wording import format_alert
from svr_online.config.zone_settings import ZoneSettings
from svr_online.forecast.distribution import Direction, Extreme, Forecast, ForecastDistribution
from svr_online.forecast.periods import PeriodForecast, PeriodScores
from svr_online.heat.balance import UnavailableReason
from svr_online.learner import Learner, Step
from svr_online.notifications.zone_report import ZoneReport
from svr_online.sample import Role
from svr_online.service.heater_status import HeaterStatus
from svr_online.service.humidity_status import HumidityForecast, HumidityStatus
from svr_online.service.notification_status import NotificationStatus
from svr_online.signals.signal_status import SENSOR_FAULTS, SignalStatus
from svr_online.temperature import LimitPair, format_temperature
from svr_online.times import DAY, format_span
from svr_online.zone import Event


class State(StrEnum):
    """A zone's operating state. Its limits are monitored in every state but `PAUSED`."""

    RECOVERING = auto()
    """The learner is being trained on the stored samples."""
    WAITING = auto()
    """The target has no recent value, so there is no forecast."""
    WARMING_UP = auto()
    FORECASTING = auto()
    FAILED = auto()
    """An internal error occurred, and recovery is pending."""
    PAUSED = auto()
    """The zone has `enabled: false`."""


_DESCRIPTIONS = {
    State.RECOVERING: "learning its stored history; the limits are watched meanwhile",
    State.FORECASTING: "forecasting",
    State.FAILED: "starting again after an internal error; the limits are watched meanwhile",
    State.PAUSED: "paused, so nothing is watched",
}
EARLY_LEARNING_SECONDS = 2 * 86400  # the errors fall quickly for about this long


@dataclass(frozen=True, eq=False)
class ModelStatus:
    """The model's state after its last step. Lists are indexed like `minutes`, with NaN for no value yet."""

    time: int | None
    forecast: Forecast | None
    minutes: Sequence[float]
    """The fitted horizons."""
    error: list[float]
    mae: list[float]
    rmse: list[float]
    no_change_mae: list[float]
    coverage: list[float]
    tolerance: list[float]
    warm_up: list[float]
    remaining_warm_up_count: int
    """The count of samples until the longest horizon completes its warm-up of m samples."""
    is_young: bool
    refit_count: int
    refit_fraction: float
    support_vector_count: int
    dead_time_minutes: Mapping[str, float | None]
    distribution: ForecastDistribution | None
    periods: Mapping[Direction, PeriodForecast | None]
    """Tonight's forecast and the coming day's."""
    nights: PeriodScores
    heater: HeaterStatus
    humidity: HumidityForecast | None

    @classmethod
    def from_learner(cls, learner: Learner) -> Self:
        scores, loop, horizons = learner.scores, learner.loop.regression, learner.settings.horizons
        valid_mask = (loop.sample_counts > 0) | (loop.fixed_tolerance is not None)
        # The longest horizon gets its first sample n − 1 steps after the shortest.
        offset_steps = 0 if loop.sample_counts[-1] else max(horizons.n - 1 - int(loop.sample_counts[0]), 0)
        return cls(
            time=learner.time,
            forecast=learner.forecast,
            minutes=horizons.fitted_minutes,
            error=scores.latest_error.tolist(),
            mae=scores.mae.tolist(),
            rmse=scores.rmse.tolist(),
            no_change_mae=scores.no_change_mae.tolist(),
            coverage=scores.coverage.tolist(),
            tolerance=[
                tolerance if is_valid else math.nan
                for tolerance, is_valid in zip(loop.tolerance, valid_mask, strict=True)
            ],
            warm_up=learner.loop.warm_up.tolist(),
            remaining_warm_up_count=round(loop.m * (1 - learner.loop.warm_up.min())) + offset_steps,
            is_young=bool(loop.sample_counts[0] < horizons.steps(EARLY_LEARNING_SECONDS)),
            refit_count=loop.refit_count,
            refit_fraction=loop.refit_fraction,
            support_vector_count=loop.support.support_vector_count,
            dead_time_minutes=learner.loop.dead_time_minutes,
            distribution=learner.distribution,
            periods={direction: learner.get_period_forecast(direction) for direction in Direction},
            nights=PeriodScores.from_records(learner.period_logs[0].records),
            heater=HeaterStatus.from_learner(learner),
            humidity=HumidityForecast.from_learner(learner),
        )


@dataclass(frozen=True)
class ZoneStatus:
    """A zone's state after one batch."""

    name: str
    settings: ZoneSettings
    timezone: tzinfo
    state: State
    time: int | None
    """The timestamp of the zone's clock, or None before that has started."""
    forecast: Forecast | None
    alerts: tuple[Alert, ...]
    signals: Mapping[str, SignalStatus]
    model: ModelStatus | None
    """The same object until the next step. None while the zone recovers or has failed."""
    rejections: Mapping[tuple[str, str], int]
    """Counts by signal and reason, since the daemon started."""
    clock_jump_count: int
    failure_count: int
    signals_with_unit: frozenset[str] = frozenset()
    """The signals whose readings have had a unit of temperature, which their settings may lack."""
    payload_errors: Mapping[str, str] = field(default_factory=dict)
    """For each signal, the error message of its last rejected payload."""
    silenced_until: int | None = None
    notifications: NotificationStatus | None = None
    """None in a playback, which sends no messages."""

    @property
    def target(self) -> SignalStatus:
        return self.signals[self.settings.target]

    @property
    def temperature(self) -> float:
        """The target's last accepted reading, or NaN if that has expired."""
        return self.target.value

    @property
    def thermometers(self) -> dict[str, float]:
        """Each thermometer's last accepted reading, or NaN if that has expired."""
        return {name: self.signals[name].value for name in self.settings.thermometers}

    @property
    def has_fresh_reading(self) -> bool:
        """Whether any thermometer has a value, and is not overdue."""
        signals = (self.signals[name] for name in self.settings.thermometers)
        return any(not (math.isnan(signal.value) or signal.is_overdue) for signal in signals)

    def get_limits(self, timestamp: int | None = None) -> LimitPair:
        """Return the low and the high limit in force at `timestamp`, by default at the zone's time."""
        return self.settings.limits.get_values(
            timestamp or self.time or datetime.now(UTC).timestamp(), self.timezone
        )

    @property
    def sorted_alerts(self) -> list[Alert]:
        """The alerts, worst first. Without a forecast they persist, but their time left is withdrawn."""
        alerts = sorted(self.alerts, key=lambda alert: -alert.level.severity)
        return [
            alert._replace(minutes=None, earliest=None) if alert.minutes and not self.forecast else alert
            for alert in alerts
        ]

    @property
    def current_model(self) -> ModelStatus | None:
        """The model's status, or None while its forecasts are withdrawn."""
        return self.model if self.forecast else None

    @property
    def tonight(self) -> Extreme | None:
        return self.get_extreme(Direction.LOW)

    @property
    def today(self) -> Extreme | None:
        """The coming day's high, if there is a high limit."""
        return None if self.settings.limits.high is None else self.get_extreme(Direction.HIGH)

    @property
    def heater(self) -> HeaterStatus:
        if Role.HEATER not in self.settings.roles:
            return HeaterStatus(UnavailableReason.NO_HEATER)
        if not self.model:
            return HeaterStatus(UnavailableReason.TOO_EARLY)
        if not self.forecast:
            return HeaterStatus(UnavailableReason.NO_READING)
        heater = self.model.heater
        # The heat balance learns only at the step's end of a failure that a reading has revealed.
        has_failed = any(alert.cause == HEATER and alert.level is Level.WARNING for alert in self.alerts)
        return replace(heater, holds_limit=None) if has_failed and heater.holds_limit else heater

    @property
    def humidity(self) -> HumidityStatus | None:
        """None if no signal has the role `humidity`."""
        if (name := self.settings.roles.get(Role.HUMIDITY)) is None:
            return None
        forecast = self.current_model.humidity if self.current_model else None
        return HumidityStatus.from_readings(self.temperature, self.signals[name].value, forecast)

    @property
    def humidity_distribution(self) -> ForecastDistribution | None:
        humidity = self.current_model.humidity if self.current_model else None
        return humidity.distribution if humidity else None

    @property
    def humidity_forecast(self) -> float | None:
        """The humidity's median at the horizon, in percent."""
        distribution = self.humidity_distribution
        return distribution.get_band(self.settings.horizons.seconds[-1:]).item(0) if distribution else None

    @property
    def warm_up_end(self) -> int | None:
        """The expected timestamp of the warm-up's end, or None if the zone is not warming up."""
        if not self.model:
            return None
        step, count = self.settings.step, self.model.remaining_warm_up_count
        if self.state is State.WARMING_UP and self.model.time:
            return self.model.time + count * step
        if self.state is State.WAITING and count and self.time and self.has_fresh_reading:
            # The reading is in the open step, whose sample has no predecessor to learn from.
            return self.time + -self.time % step + count * step
        return None

    @property
    def description(self) -> str:
        """The state as user-facing text that completes the sentence "The zone is …"."""
        if start_timestamp := self.warm_up_end:
            return f"warming up: forecasts begin at about {self.format_time(start_timestamp)}"
        if self.state is not State.WAITING:
            return _DESCRIPTIONS[self.state]
        name, prefix = self.settings.target, f"waiting for a reading of “{self.settings.target}”"
        if self.has_fresh_reading:
            return f"waiting for the next forecast, which comes within {format_span(self.settings.step / 60)}"
        if not self.target.has_reading and name in self.payload_errors:
            return f"{prefix}: its messages arrive, but {self.payload_errors[name]}"
        if self.time is None and self.settings.clock == "payload":
            return f"{prefix} whose time agrees with the next ones or with this machine's clock"
        return f"{prefix}, which {SENSOR_FAULTS[self.target.fault]}" if self.target.fault else prefix

    def get_period_forecast(self, direction: Direction) -> PeriodForecast | None:
        return self.current_model.periods[direction] if self.current_model else None

    def get_extreme(self, direction: Direction) -> Extreme | None:
        if not (forecast := self.get_period_forecast(direction)):
            return None
        extreme = forecast.get_extreme(self.temperature)
        if delay := self.settings.limits.delay:
            return extreme._replace(chance=apply_delay(forecast, delay).get_extreme().chance)
        return extreme

    def format_alert(self, alert: Alert) -> str:
        return format_alert(alert, self.temperature, self.settings.display_unit, self.timezone)

    def format_temperature(self, celsius: float) -> str:
        return format_temperature(celsius, self.settings.display_unit)

    def format_clock_time(self, timestamp: float) -> str:
        return f"{datetime.fromtimestamp(timestamp, self.timezone):%H:%M}"

    def format_time(self, timestamp: int) -> str:
        """Like `format_clock_time`, but with the date unless `timestamp` is within half a day of `time`."""
        time = datetime.fromtimestamp(timestamp, self.timezone)
        is_near = self.time is not None and abs(timestamp - self.time) <= DAY // 2
        return f"{time:%H:%M}" if is_near else f"{time:%H:%M} on {time:%a} {time.day} {time:%b}"


class Update(NamedTuple):
    """The result of processing one batch."""

    status: ZoneStatus
    events: Sequence[Event] = ()
    cpu_seconds: float = 0.0
    """The CPU time that processing the batch took."""
    reports: Sequence[ZoneReport] = ()
    """The notification policy's input: one for each review of the alerts, and one for the end."""

    @property
    def steps(self) -> list[Step]:
        return [event for event in self.events if isinstance(event, Step)]

    @property
    def alert_events(self) -> list[AlertEvent]:
        return [event for event in self.events if isinstance(event, AlertEvent)]


type Output = Callable[[Update], None]
"""Called on the event loop after every batch of every zone, so it must not block."""
