"""The plant model: weather, controller, actuators and faults, coupled to the energy and vapour balances."""

import math
from datetime import datetime
from functools import partial

from simulators.controller import Controller, DeadTime
from simulators.faults import FaultKind, FaultSchedule
from simulators.parameters import House
from simulators.physics import Forcing, Temperatures, compute_open_area, integrate_step
from simulators.processes import DRIFT_CORRELATION_TIME, FirstOrderLag, OrnsteinUhlenbeckProcess
from simulators.sensor_model import ThermometerErrorModel
from simulators.timebase import DAY, MINUTE, get_hour_of_day
from simulators.vapour import VapourBalance
from simulators.weather_model import ShadingProfile, WeatherModel

SPIN_UP_SECONDS = 2 * DAY  # simulated before the start, so that the mass's initial condition has decayed


class Greenhouse:
    """A discrete-event simulation. The events are ticks, command arrivals and fault transitions.

    Dead times and faults therefore need not align with ticks, and observing the state does not change the
    trajectory. Timestamps are Unix seconds.
    """

    def __init__(
        self, house: House, start: datetime, seed: int, schedule: FaultSchedule, tick: float
    ) -> None:
        self._house = house
        self._timezone = start.tzinfo
        self._schedule = schedule
        self._weather = WeatherModel(house.climate, seed, tick)
        self._tick_seconds = tick
        self._shading = ShadingProfile(house.shadows, seed)
        self._thermometer = ThermometerErrorModel(house, seed, tick)
        self._pipe_lag = FirstOrderLag(house.pipe_lag)
        create_process = partial(OrnsteinUhlenbeckProcess, seed, step_seconds=tick)
        self._heater_drift = create_process(
            "heater", std=house.drift, correlation_time=DRIFT_CORRELATION_TIME
        )
        self._loss_drift = create_process("loss", std=house.drift, correlation_time=DRIFT_CORRELATION_TIME)
        self._sun_drift = create_process("sun", std=house.drift, correlation_time=DRIFT_CORRELATION_TIME)
        self._draught = create_process("draught", std=house.draught, correlation_time=5 * MINUTE)
        self._heater_delay = DeadTime(house.heater_dead_time)
        self._vent_delay = DeadTime(house.vent_dead_time)
        self._temperatures = Temperatures(house.night_set_point, house.day_set_point)
        self._timestamp = self._next_tick = start.timestamp() - SPIN_UP_SECONDS
        self.controller = Controller(house, seed, tick)
        self.vapour = VapourBalance(house, seed, tick) if house.hygrometer else None
        self.vent_position: float = 0
        self._faults = schedule.get_active_faults(self._timestamp)
        self._next_fault_time = schedule.get_next_transition_time(self._timestamp)
        self._handle_event(elapsed_seconds=0)

    def run_until(self, timestamp: float) -> Temperatures:
        """Process all events up to `timestamp`, and return the temperatures at that time."""
        while self._next_event <= timestamp:
            self._temperatures = self._compute_temperatures(self._next_event)
            if self.vapour and self._next_event == self._next_tick:
                self.vapour.advance_tick(self._temperatures.air, self.forcing)
            elapsed_seconds, self._timestamp = self._next_event - self._timestamp, self._next_event
            self._handle_event(elapsed_seconds)
        return self._compute_temperatures(timestamp)

    def _compute_temperatures(self, timestamp: float) -> Temperatures:
        if timestamp == self._timestamp:
            return self._temperatures
        return integrate_step(self._house, self._temperatures, self.forcing, timestamp - self._timestamp)

    def _handle_event(self, elapsed_seconds: float) -> None:
        if self._timestamp == self._next_tick:
            self._process_tick()
        if self._timestamp == self._next_fault_time:
            self._faults = self._schedule.get_active_faults(self._timestamp)
            self._next_fault_time = self._schedule.get_next_transition_time(self._timestamp)
        self._update_forcing(elapsed_seconds)
        self._next_event = min(
            self._next_tick,
            self._next_fault_time,
            self._heater_delay.get_next_arrival_time(),
            self._vent_delay.get_next_arrival_time(),
        )

    def _process_tick(self) -> None:
        local_time = datetime.fromtimestamp(self._timestamp, self._timezone)
        hour, air_temperature = get_hour_of_day(local_time), self._temperatures.air
        self._outdoors = self._weather.advance_tick(local_time)
        self._heater_power = self._house.heater_power * math.exp(self._heater_drift.sample_next())
        self._loss_factor = math.exp(self._loss_drift.sample_next() + self._draught.sample_next())
        self._sun_factor = math.exp(self._sun_drift.sample_next()) * self._shading.get_unshaded_fraction(hour)
        incident_radiation = self._outdoors.radiation * self._sun_factor
        self.thermometer_error = self._thermometer.advance_tick(air_temperature, incident_radiation)
        self.controller.update_commands(air_temperature, hour, self._outdoors)
        self._heater_delay.send_command(self._timestamp, self.controller.heater)
        self._vent_delay.send_command(self._timestamp, self.controller.vent)
        self._next_tick += self._tick_seconds

    def _update_forcing(self, elapsed_seconds: float) -> None:
        house, controller, faults = self._house, self.controller, self._faults
        self.heat_due = self._heater_delay.get_delayed_command(self._timestamp) * self._heater_power
        heat = self._pipe_lag.update(self.heat_due * _get_heater_output_fraction(faults), elapsed_seconds)
        vent_command = self._vent_delay.get_delayed_command(self._timestamp)
        if FaultKind.STUCK_VENT not in faults:
            self.vent_position = vent_command
        area = compute_open_area(house, self.vent_position, door_open=FaultKind.OPEN_DOOR in faults)
        screen, lamps, fans = house.screen, house.lamps, house.fans
        self.forcing = Forcing(
            self._outdoors,
            heat,
            area + controller.grower_schedule.airing_area,
            self._loss_factor,
            self._sun_factor * (1 - screen.shade * controller.screen if screen else 1),
            cover_factor=1 - screen.saving * controller.screen if screen else 1,
            lamp_heat=lamps.power * controller.lamps if lamps else 0,
            airflow=fans.airflow * controller.fan_stage / fans.stages if fans else 0,
            pad_cooling=fans.pad_cooling if fans and controller.fan_stage == fans.stages else 0,
        )


def _get_heater_output_fraction(faults: frozenset[FaultKind]) -> float:
    if FaultKind.HEATER_FAILURE in faults:
        return 0.0
    return 0.5 if FaultKind.HEATER_HALF_POWER in faults else 1.0
