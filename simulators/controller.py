"""The climate controller, and the dead time between its commands and the actuators."""

import math
from collections import deque

from simulators.equipment import Fans, Screen
from simulators.grower_schedule import GrowerSchedule
from simulators.parameters import House
from simulators.processes import FirstOrderLag, OrnsteinUhlenbeckProcess
from simulators.timebase import DEFAULT_TICK, HOUR, MINUTE
from simulators.weather_model import WeatherState

RADIATION_LAG = 15 * MINUTE  # filters passing clouds out of lamp, screen and set point control
SCREEN_LAG = 8 * MINUTE
VENT_DRIFT_CORRELATION_TIME = 4 * HOUR


class Controller:
    """A climate computer: on/off or PI heating, proportional vents, staged fans, lamps and a screen."""

    def __init__(self, house: House, seed: int = 0, tick: float = DEFAULT_TICK) -> None:
        self._house = house
        self._tick_seconds = tick
        self.grower_schedule = GrowerSchedule(house, seed, tick)
        self._radiation_filter = FirstOrderLag(RADIATION_LAG)
        self._vent_lag = FirstOrderLag(house.vent_lag)
        self._screen_lag = FirstOrderLag(SCREEN_LAG)
        self._vent_drift = OrnsteinUhlenbeckProcess(
            seed,
            "vent",
            std=house.vent_wander,
            correlation_time=VENT_DRIFT_CORRELATION_TIME,
            step_seconds=tick,
        )
        self._heating_pi = PIController(house.integral_time, tick)
        self._venting_pi = PIController(house.vent_integral_time, tick)
        self.heater: float = 0  # fraction of full power
        self.vent = 0  # percent
        self.fan_stage = 0
        self.lamps = 0  # or 1
        self.screen = 0.0  # closed fraction

    def update_commands(self, air_temperature: float, hour: float, outdoors: WeatherState) -> None:
        """Update every command for one tick, from `air_temperature` (°C) and the local `hour`."""
        house, schedule = self._house, self.grower_schedule
        radiation = self._radiation_filter.update(outdoors.radiation, self._tick_seconds)
        schedule.advance_tick(hour, radiation)
        if house.heater_power:
            self._control_heater(schedule.set_point - air_temperature)
        vent_drift = self._vent_drift.sample_next()
        excess_temperature = air_temperature - schedule.vent_temperature - house.vent_margin - vent_drift
        vent_demand = self._venting_pi.compute_output(excess_temperature / house.vent_band)
        self.vent = round(100 * self._vent_lag.update(vent_demand, self._tick_seconds))
        if house.fans:
            self._control_fans(house.fans, excess_temperature)
        if house.lamps:
            self.lamps = int(schedule.is_lamp_timer_on and radiation <= house.lamps.off_above)
        if house.screen:
            self._control_screen(house.screen, radiation, outdoors.temperature)

    def get_commands(self) -> dict[str, float]:
        """Return the current command for each installed actuator."""
        house = self._house
        commands = {"heater": self.heater, "vent": self.vent}
        if house.fans:
            commands["fans"] = round(100 * self.fan_stage / house.fans.stages)
        if house.lamps:
            commands["lamps"] = self.lamps
        if house.screen:
            commands["screen"] = round(100 * self.screen)
        return commands

    def _control_heater(self, temperature_error: float) -> None:
        house = self._house
        if house.heating_band:
            heat_demand = self._heating_pi.compute_output(temperature_error / house.heating_band)
            self.heater = round(100 * heat_demand) / 100
        elif abs(temperature_error) > house.hysteresis / 2:
            self.heater = int(temperature_error > 0)

    def _control_fans(self, fans: Fans, excess_temperature: float) -> None:
        stage_demand = (excess_temperature - fans.margin) / fans.stage_gap
        if stage_demand > self.fan_stage:
            self.fan_stage = min(self.fan_stage + 1, fans.stages)
        elif stage_demand < self.fan_stage - 2:
            self.fan_stage = max(self.fan_stage - 1, 0)

    def _control_screen(self, screen: Screen, radiation: float, outside_temperature: float) -> None:
        needs_insulation = radiation < screen.dark_below and outside_temperature < screen.cold_below
        needs_shade = radiation > screen.bright_above
        self.screen = self._screen_lag.update(needs_insulation or needs_shade, self._tick_seconds)


class PIController:
    """A PI controller whose output and integral term are clamped to [0, 1], which prevents windup."""

    def __init__(self, integral_time: float, tick: float) -> None:
        """An `integral_time` of 0 disables integral action."""
        self._integral_gain = tick / integral_time if integral_time else 0.0
        self._integral = 0.0

    def compute_output(self, error: float) -> float:
        """Integrate `error`, a fraction of the proportional band, over one tick, and return the output."""
        self._integral = min(max(self._integral + self._integral_gain * error, 0), 1)
        return min(max(error + self._integral, 0), 1)


class DeadTime:
    """A transport delay of exactly `delay_seconds`. Timestamps must not decrease between calls."""

    def __init__(self, delay_seconds: float) -> None:
        self._delay_seconds = delay_seconds
        self._pending_commands: deque[tuple[float, float]] = deque()
        self._current_command: float = 0

    def send_command(self, timestamp: float, command: float) -> None:
        self._pending_commands.append((timestamp + self._delay_seconds, command))

    def get_next_arrival_time(self) -> float:
        return self._pending_commands[0][0] if self._pending_commands else math.inf

    def get_delayed_command(self, timestamp: float) -> float:
        while self.get_next_arrival_time() <= timestamp:
            _, self._current_command = self._pending_commands.popleft()
        return self._current_command
