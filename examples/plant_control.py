"""Learn a plant that is not a greenhouse, plot the step response that was found, and control the plant.

The plant is a tank that a valve drains through a long pipe. Opening the valve lowers the level, six seconds
later and not in proportion.
"""

import argparse
from collections import deque

import numpy as np
from matplotlib.figure import Figure

from svr_online import Forecaster

DEAD_TIME, HORIZON, LEARNING_STEPS = 6, 30, 600
SET_POINTS = np.repeat([60.0, 35.0, 70.0], 70)
OPENINGS = np.linspace(0, 1, 6)
MOVE_STEPS = 8


class Tank:
    """The level in cm, which is measured once a second with noise."""

    def __init__(self):
        self.level, self.pipe = 50.0, deque([0.5] * DEAD_TIME)

    def advance(self, opening):
        """Apply the valve's `opening`, from 0 to 1, for one second, and return the true level."""
        self.pipe.append(opening)
        self.level += (90 - 70 * self.pipe.popleft() ** 1.5 - self.level) / 12
        return self.level


def choose_opening(forecaster, set_point):
    """Return the constant opening that reaches `set_point` `MOVE_STEPS` after the dead time."""
    index = round(60 * forecaster.dead_time_minutes["valve"]) + MOVE_STEPS
    levels = [forecaster.what_if({"valve": opening}).values[index] for opening in OPENINGS]
    return np.interp(set_point, levels[::-1], OPENINGS[::-1])


def plot_step_response(axes, forecaster):
    """Plot the effect of moving the valve from 0.3 to 0.8, as learned and as it is."""
    before, after = Tank(), Tank()
    true_effect = [after.advance(0.8) - before.advance(0.3) for _ in range(HORIZON)]
    effect = forecaster.what_if({"valve": 0.8}).values - forecaster.what_if({"valve": 0.3}).values
    print(f"a step of the valve moves the level by {effect[-1]:.1f} cm; the truth is {true_effect[-1]:.1f}")
    seconds = np.arange(1, HORIZON + 1)
    axes.plot(seconds, true_effect, "k", linewidth=1, label="true")
    axes.plot(seconds, effect, "o", markersize=4, label="learned")
    axes.set(xlabel="seconds", ylabel="change in level, cm", title="The valve opens from 0.3 to 0.8")
    axes.legend()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="plant_control.png", help="the figure's file")
    arguments = parser.parse_args()
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes = figure.subplot_mosaic([["step", "level"], ["step", "valve"]], width_ratios=[2, 3])
    tank, random = Tank(), np.random.default_rng(0)
    forecaster = Forecaster(step="1s", horizon=f"{HORIZON}s", inputs=["valve"], known_ahead=["valve"])

    def apply_opening(second, opening):
        level = tank.advance(opening)
        forecaster.update(second, level + random.normal(0, 0.2), {"valve": opening})
        return level, opening

    for second, opening in enumerate(np.repeat(random.random(LEARNING_STEPS // 15), 15)):
        apply_opening(second, opening)
    plot_step_response(axes["step"], forecaster)

    levels, openings = np.transpose(
        [
            apply_opening(second, choose_opening(forecaster, set_point))
            for second, set_point in enumerate(SET_POINTS, LEARNING_STEPS)
        ]
    )
    settled_errors = np.abs(levels - SET_POINTS).reshape(3, -1)[:, 45:]
    print(f"under control it settles {settled_errors.mean():.2f} cm from the set point")
    axes["level"].plot(SET_POINTS, "k--", linewidth=1, label="set point")
    axes["level"].plot(levels, label="level")
    axes["level"].set(ylabel="cm", title="Predictive control")
    axes["level"].legend(loc="lower right")
    axes["valve"].plot(openings, drawstyle="steps-post")
    axes["valve"].set(xlabel="seconds", ylabel="valve opening")
    figure.savefig(arguments.out)


if __name__ == "__main__":
    main()
