"""A predictive controller built on `what_if` runs a simulated house, beside the house's own thermostat.

The heat takes half an hour to arrive, so the thermostat always acts too late and the temperature swings.
"""

import argparse
from datetime import UTC, datetime
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from simulators import House
from simulators.controller import Controller
from simulators.faults import FaultSchedule
from simulators.greenhouse import Greenhouse
from simulators.sensor_model import Sensors
from svr_online import Forecaster

STEP, STEPS_PER_DAY, HORIZON_STEPS = 300, 288, 12
LEARNING_DAYS, DAYS = 3, 5
HOURS = np.arange(1, DAYS * STEPS_PER_DAY + 1) * STEP / 3600
START = datetime(2026, 1, 10, tzinfo=UTC)
# Each way to switch in the next two steps. What follows is decided later, so it is set to half power.
PLANS = [[*first, *[0.5] * (HORIZON_STEPS - 2)] for first in product((0, 1), repeat=2)]


class RemoteControl(Controller):
    """The house's climate computer, with a heater that can be switched from outside."""

    command = None

    def update_commands(self, air, hour, outdoors):
        super().update_commands(air, hour, outdoors)
        if self.command is not None:
            self.heater = self.command


def get_set_point(house, hours):
    is_day = (house.day_begins <= hours % 24) & (hours % 24 < house.day_ends)
    return np.where(is_day, house.day_set_point, house.night_set_point)


def choose_heater_command(forecaster, set_points):
    """Return the first move of the plan that stays nearest to the set point until its heat has arrived."""
    step_count = round(60 * forecaster.heat_balance.dead_time_minutes / STEP) + 3

    def compute_cost(plan):
        return np.sum((forecaster.what_if({"heater": plan}).values - set_points)[:step_count] ** 2)

    return min(PLANS, key=compute_cost)[0]


def simulate_house(house, *, predictive, seed=0):
    """Return the air temperature per step. The thermostat runs for `LEARNING_DAYS` in either case."""
    greenhouse = Greenhouse(house, START, seed, FaultSchedule([]), tick=60)
    greenhouse.controller = controller = RemoteControl(house, seed)
    sensors = Sensors(house, seed, STEP)
    forecaster = Forecaster(step="5min", horizon="1h", inputs=["heater", "outside"])
    temperatures = []
    for step in range(1, DAYS * STEPS_PER_DAY + 1):
        time, heater_states = round(START.timestamp()) + STEP * step, []
        for minute in range(time - STEP + 60, time + 1, 60):
            air = greenhouse.run_until(minute).air
            heater_states.append(controller.heater)
        temperatures.append(air)
        if not predictive:
            continue
        readings = sensors.take_readings(air, greenhouse.forcing.outdoors, frozenset())
        inputs = {"heater": np.mean(heater_states), "outside": readings["outside"]}
        forecaster.update(time, readings["temperature"], inputs)
        if step >= LEARNING_DAYS * STEPS_PER_DAY and forecaster.heat_balance:
            hours = (step + np.arange(1, HORIZON_STEPS + 1)) * STEP / 3600
            controller.command = choose_heater_command(forecaster, get_set_point(house, hours))
    return np.array(temperatures)


def compute_night_mae(house, temperatures):
    """Return the mean distance from the set point from 22:00 to 06:00, after `LEARNING_DAYS`."""
    scored_mask = (HOURS > 24 * LEARNING_DAYS + 6) & ((HOURS % 24 >= 22) | (HOURS % 24 < 6))
    return np.abs(temperatures - get_set_point(house, HOURS))[scored_mask].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="predictive_control.png", help="the figure's file")
    house = House(heater_dead_time=1800)
    figure = Figure(figsize=(11, 4), layout="constrained")
    axes = figure.subplots()
    for name, predictive in (("thermostat", False), ("predictive", True)):
        temperatures = simulate_house(house, predictive=predictive)
        print(f"{name}: {compute_night_mae(house, temperatures):.2f} °C from the set point at night")
        axes.plot(HOURS / 24, temperatures, linewidth=1, label=name)
    axes.plot(HOURS / 24, get_set_point(house, HOURS), "k--", linewidth=1, label="set point")
    axes.set(xlim=(LEARNING_DAYS - 0.5, DAYS), xlabel="days", ylabel="°C", title="A dead time of 30 min")
    axes.legend(ncols=3)
    figure.savefig(parser.parse_args().out)


if __name__ == "__main__":
    main()
