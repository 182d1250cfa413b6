"""Everything that a zone learns from its samples, and the one place that joins its forecasters."""

from datetime import tzinfo
from typing import NamedTuple

from svr_online.arrays import Floats
from svr_online.config.zone_settings import ZoneSettings
from svr_online.faults.fault_detector import FaultDetector
from svr_online.forecast.distribution import Direction, Forecast, ForecastDistribution
from svr_online.forecast.house_clock import HouseClock
from svr_online.forecast.interface import FaultState, ForecastContext, ForecastModel
from svr_online.forecast.loop.loop_model import LoopModel
from svr_online.forecast.periods import PeriodForecast, PeriodLog, PeriodRecord
from svr_online.forecast.prior.prior_model import PriorModel, PriorSignals
from svr_online.forecast.scores import Scores
from svr_online.forecast.weather_check import WeatherCheck
from svr_online.heat.balance import UnavailableReason
from svr_online.heat.heat_forecaster import HeatForecaster
from svr_online.heat.heat_model import HeatModel
from svr_online.history import TARGET, History
from svr_online.quantity import HUMIDITY, TEMPERATURE
from svr_online.sample import Plans, Role, Sample
from svr_online.signals.thermometer_offsets import ThermometerOffsets
from svr_online.stateful import Snapshot, Stateful


class Outcome(NamedTuple):
    """What a sample showed of the forecasts made for it. Each array is over the fitted horizons."""

    errors: Floats
    """Measured minus forecast, or NaN where nothing was scored."""
    tolerance: Floats
    """Δ."""
    refitted: bool


class Step(NamedTuple):
    """The result of processing one sample. It has only the sample while the zone has no learner."""

    sample: Sample
    forecast: Forecast | None = None
    """None also while the target is missing."""
    outcome: Outcome | None = None
    support_vectors: int = 0
    periods: tuple[PeriodRecord, ...] = ()
    """The nights and days that this step has forecast at their start, or measured at their end."""
    humidity_distribution: ForecastDistribution | None = None


class Learner(Stateful):
    """The history, the fault detector and the forecasters.

    Its state follows from the samples alone, so it can be recovered from a checkpoint and the samples since.
    """

    state_fields = (
        *("offsets", "history", "clock", "weather_check", "detector"),
        *("prior", "loop", "heat", "humidity_prior", "scores", "period_logs"),
    )

    def __init__(self, settings: ZoneSettings, timezone: tzinfo) -> None:
        self.settings = settings
        horizons, roles, inputs, known_ahead = (
            settings.horizons,
            settings.roles,
            settings.inputs,
            settings.known_ahead,
        )
        signals = {role: 1 + inputs.index(name) for role, name in roles.items()}
        outside, heater = signals.get(Role.OUTSIDE), signals.get(Role.HEATER)
        plan_signals = [1 + inputs.index(name) for name in known_ahead]
        weather = signals.get(Role.WEATHER, outside if outside in plan_signals else None)
        dead_times = {name: settings.signals[name].dead_time for name in inputs}
        temperature = TEMPERATURE._replace(
            value_range=settings.signals[settings.target].get_valid_range(is_air=True)
        )

        self.offsets = ThermometerOffsets(settings.thermometers, settings.step)
        self.history = History(settings.step, timezone, len(inputs))
        self.clock = HouseClock(timezone, outside)
        self.weather_check = WeatherCheck(signals.get(Role.WEATHER), outside)
        self.prior = PriorModel(
            temperature, horizons, self.clock, PriorSignals(TARGET, outside, weather, heater), plan_signals
        )
        self.loop = LoopModel(settings.model, horizons, dead_times, known_ahead, roles.get(Role.HEATER))
        self.heat = self.humidity_prior = None
        # A house's heat balance does not apply to a plant that is sampled in seconds.
        if heater and settings.step == horizons.nominal_step:
            self.heat = HeatModel(horizons, roles, inputs, known_ahead, dead_times[roles[Role.HEATER]])
        if humidity := signals.get(Role.HUMIDITY):
            self.humidity_prior = PriorModel(
                HUMIDITY, horizons, self.clock, PriorSignals(humidity, TARGET, weather, heater), plan_signals
            )
        self.detector = FaultDetector(self.history, outside and outside - 1, self.heat)
        self.scores = Scores(horizons)
        self.period_logs = PeriodLog(Direction.LOW), PeriodLog(Direction.HIGH)
        self._models: list[ForecastModel] = [self.prior, self.loop, *filter(None, [self.heat])]
        self.distribution: ForecastDistribution | None = None
        """The temperature's, from the latest sample. None while the target is missing."""
        self.humidity_distribution: ForecastDistribution | None = None

    @property
    def time(self) -> int | None:
        """The latest sample's timestamp."""
        return self.history.sample.time if self.history.step_index else None

    @property
    def forecast(self) -> Forecast | None:
        """The next n steps of `distribution`."""
        return self._read_steps(self.distribution)

    def learn(self, zone_sample: Sample) -> Step:
        """Append `zone_sample` to the history, update the fault state, learn, and forecast."""
        context, regression = self.observe_sample(zone_sample), self.loop.regression
        history, tolerance = self.history, regression.tolerance
        if self.humidity_prior:
            self.humidity_prior.learn_one(context)
            self.humidity_distribution = self.humidity_prior.forecast(context)
        self.distribution = self._run_models(context, is_learning=True)
        forecast = self.forecast
        records = [
            log.update(history.sample, self.clock, self.get_period_forecast) for log in self.period_logs
        ]
        return Step(
            zone_sample,
            forecast,
            Outcome(self.scores.update(history, forecast), tolerance, self.loop.is_refitted),
            regression.support.support_vector_count,
            tuple(filter(None, records)),
            self.humidity_distribution,
        )

    def observe_sample(self, zone_sample: Sample) -> ForecastContext:
        """Run the part of `learn` that precedes the forecasters, and return what they are given."""
        history = self.history
        history.append(self.offsets.process_sample(zone_sample))
        self.clock.update(history)
        self.weather_check.update(history)
        return self._create_context(history.sample.planned, self.detector.update())

    def revise_forecast(self, fault_state: FaultState) -> None:
        """Replace `distribution` for a `fault_state` that was found between steps. Nothing is learned."""
        self.distribution = self._run_models(self._create_context(self.history.sample.planned, fault_state))

    def forecast_plans(self, plans: Plans) -> Forecast | None:
        """Return `forecast` with `plans` in place of the latest sample's. No state changes."""
        return self._read_steps(self._run_models(self._create_context(plans)))

    def get_period_forecast(self, direction: Direction) -> PeriodForecast | None:
        """Return the forecast of tonight's low or today's high, or None while the target is missing.

        Its limit is the target's value at which the most exposed thermometer is at the zone's limit.
        """
        if not (distribution := self.distribution):
            return None
        limits = self.settings.limits
        schedule = limits.low_schedule if direction is Direction.LOW else limits.high_schedule
        limit, timestamps = None, distribution.timestamps
        if schedule:
            exposure = (direction * self.offsets.forecast_offsets(timestamps)).max(axis=0)
            limit = schedule.get_values(timestamps, self.history.timezone) - direction * exposure
        return PeriodForecast(
            distribution, direction, self.clock.get_period(direction, distribution.issued), limit
        )

    def create_heat_forecaster(self) -> HeatForecaster | UnavailableReason:
        """Return what answers what-if questions from the latest sample, or why nothing can."""
        if not self.heat:
            return UnavailableReason.NO_HEATER
        return self.heat.create_forecaster(self._create_context(self.history.sample.planned))

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        super().restore_snapshot(snapshot)
        context = self._create_context(self.history.sample.planned)
        self.distribution = self._run_models(context)
        self.humidity_distribution = self.humidity_prior.forecast(context) if self.humidity_prior else None

    def _create_context(self, plans: Plans, fault_state: FaultState | None = None) -> ForecastContext:
        fault_state = fault_state or self.detector.get_diagnosis().state
        return ForecastContext(self.history, plans, fault_state, self.weather_check.is_trusted)

    def _run_models(
        self, context: ForecastContext, *, is_learning: bool = False
    ) -> ForecastDistribution | None:
        """Return the distribution after each model in turn has refined that of the ones before it."""
        for model in self._models:
            if is_learning:
                model.learn_one(context)
            context = context._replace(base=model.forecast(context) or context.base)
        return context.base

    def _read_steps(self, distribution: ForecastDistribution | None) -> Forecast | None:
        return (
            distribution.get_steps(self.settings.horizons.minutes, self.loop.ready_mask)
            if distribution
            else None
        )
