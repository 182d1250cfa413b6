"""Simulated plants that are not greenhouses. Each is a table with the output `y` and a column per input."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from svr_online.arrays import Floats

STEP_COUNT = 2000
CHANGE_INDEX = 1500
"""The step at which the plants of `CHANGING_PLANTS`, which run for twice as long, change."""


def generate_levels(seed: int, max_hold: int = 60, step_count: int = STEP_COUNT) -> Floats:
    """Return random levels in [0, 1], each held for 5 to `max_hold` steps."""
    random = np.random.default_rng(seed)
    return np.repeat(random.random(step_count), random.integers(5, max_hold, step_count))[:step_count]


def delay(signal: Floats, dead_time: int) -> Floats:
    """Shift `signal` by `dead_time` steps plus the one step in which an input acts."""
    return np.concatenate([np.full(dead_time + 1, signal[0]), signal])[: len(signal)]


def apply_lag(signal: Floats, time_constant: float) -> Floats:
    """Return the response of a first-order lag with unit gain. `time_constant` is in steps."""
    return pd.Series(signal).ewm(alpha=-np.expm1(-1 / time_constant), adjust=False).mean().to_numpy()


def integrate(drive: Floats, initial: float, get_rate: Callable[[float, float], float]) -> Floats:
    """Integrate dy/dt = `get_rate`(y, drive) with Euler steps."""
    outputs = [initial]
    for value in drive:
        outputs.append(outputs[-1] + get_rate(outputs[-1], value))
    return np.array(outputs[1:])


def build_table(output: Floats, noise: float, seed: int, **inputs: Floats) -> pd.DataFrame:
    """Return the inputs, and `output` plus normal measurement noise of standard deviation `noise`."""
    errors = np.random.default_rng([seed, 1]).normal(0, noise, len(output))
    return pd.DataFrame(inputs | {"y": output + errors})


def simulate_first_order(seed: int, noise: float = 0.1, dead_time: int = 6) -> pd.DataFrame:
    u = generate_levels(seed)
    return build_table(apply_lag(20 * delay(u, dead_time), 12), noise, seed, u=u)


def simulate_two_inputs(seed: int) -> pd.DataFrame:
    steam, water = generate_levels(seed), 100 * generate_levels(seed + 100)
    output = 50 + apply_lag(30 * delay(steam, 14), 25) - apply_lag(0.2 * delay(water, 3), 8)
    return build_table(output, 0.1, seed, steam=steam, water=water)


def simulate_oscillator(seed: int) -> pd.DataFrame:
    u, lags = generate_levels(seed), np.arange(300)
    impulse_response = np.exp(-lags / 15) * np.sin(lags / 4)
    output = np.convolve(delay(u, 7), 10 * impulse_response / impulse_response.sum())[: len(u)]
    return build_table(output, 0.1, seed, u=u)


def simulate_inverse_response(seed: int) -> pd.DataFrame:
    u = generate_levels(seed)
    return build_table(apply_lag(25 * delay(u, 5), 25) - apply_lag(12 * delay(u, 5), 4), 0.1, seed, u=u)


def simulate_quadratic_gain(seed: int) -> pd.DataFrame:
    u = generate_levels(seed)
    return build_table(apply_lag(40 * delay(u, 9) ** 2, 18), 0.1, seed, u=u)


def simulate_heat_exchanger(seed: int) -> pd.DataFrame:
    flow = generate_levels(seed)
    output = integrate(delay(flow, 6), 40, lambda y, u: 0.12 * u * (90 - y) - 0.03 * (y - 15))
    return build_table(output, 0.2, seed, flow=flow)


def simulate_titration(seed: int) -> pd.DataFrame:
    u = generate_levels(seed)
    return build_table(7 + 3 * np.tanh(5 * (apply_lag(delay(u, 4), 15) - 0.5)), 0.05, seed, u=u)


def simulate_integrator(seed: int) -> pd.DataFrame:
    u = generate_levels(seed)
    return build_table(np.cumsum(0.3 * (delay(u, 10) - 0.5)), 0.1, seed, u=u)


def simulate_disturbed(seed: int) -> pd.DataFrame:
    u, shocks = generate_levels(seed), np.random.default_rng([seed, 2]).normal(0, 8, STEP_COUNT)
    return build_table(apply_lag(15 * delay(u, 8) + apply_lag(shocks, 30), 10), 0.05, seed, u=u)


def simulate_closed_loop(seed: int) -> pd.DataFrame:
    """A PI controller, whose output in a row is computed from the measurement in that row."""
    random, set_points = np.random.default_rng([seed, 2]), 10 * generate_levels(seed, max_hold=120)
    state, integral, inputs, outputs = 0.0, 0.0, [0.0] * 6, []
    for set_point in set_points:
        state += 0.06 * (2 * inputs[-6] - state)
        outputs.append(state + random.normal(0, 0.1))
        integral += 0.04 * (set_point - outputs[-1])
        inputs.append(0.6 * (set_point - outputs[-1]) + integral)
    return pd.DataFrame({"u": inputs[6:], "y": outputs})


def simulate_gravity_tank(seed: int) -> pd.DataFrame:
    inflow = 0.1 + generate_levels(seed)
    level = integrate(delay(inflow, 11), 1, lambda y, u: 0.2 * u - 0.1 * np.sqrt(y))
    return build_table(level, 0.02, seed, inflow=inflow)


def simulate_third_order(seed: int) -> pd.DataFrame:
    u = (generate_levels(seed, max_hold=25) > 0.5).astype(float)
    return build_table(apply_lag(apply_lag(apply_lag(-8 * delay(u, 10), 9), 6), 4), 0.05, seed, u=u)


def simulate_mixer(seed: int) -> pd.DataFrame:
    acid, water = 0.2 + generate_levels(seed), 0.2 + generate_levels(seed + 100)
    concentration = delay(acid, 4) / (delay(acid, 4) + delay(water, 12))
    return build_table(apply_lag(100 * concentration, 10), 0.3, seed, acid=acid, water=water)


def simulate_smooth_input(seed: int) -> pd.DataFrame:
    u = apply_lag(apply_lag(np.random.default_rng(seed).normal(0, 5, STEP_COUNT), 8), 4)
    return build_table(apply_lag(6 * np.maximum(delay(u, 13), -0.5), 20), 0.1, seed, u=u)


def simulate_change(seed: int, gain: float = 20, dead_time: int = 6) -> pd.DataFrame:
    """A plant with gain 20 and dead time 6, which takes `gain` and `dead_time` at `CHANGE_INDEX`."""
    u = generate_levels(seed, step_count=2 * CHANGE_INDEX)
    drive = np.where(np.arange(len(u)) < CHANGE_INDEX, 20 * delay(u, 6), gain * delay(u, dead_time))
    return build_table(apply_lag(drive, 12), 0.1, seed, u=u)


type Simulator = Callable[[int], pd.DataFrame]

DESIGN_PLANTS: dict[str, Simulator] = {
    "first order": simulate_first_order,
    "noisy": lambda seed: simulate_first_order(seed, noise=2),
    "long dead time": lambda seed: simulate_first_order(seed, dead_time=45),
    "two inputs": simulate_two_inputs,
    "oscillating": simulate_oscillator,
    "inverse response": simulate_inverse_response,
    "quadratic gain": simulate_quadratic_gain,
    "heat exchanger": simulate_heat_exchanger,
    "titration": simulate_titration,
    "integrating": simulate_integrator,
    "unmeasured disturbance": simulate_disturbed,
    "closed loop": simulate_closed_loop,
}
HELD_OUT_PLANTS: dict[str, Simulator] = {
    "gravity tank": simulate_gravity_tank,
    "third order, on/off": simulate_third_order,
    "mixer": simulate_mixer,
    "smooth input, saturating": simulate_smooth_input,
}
"""Plants that were not used to choose the model's design or constants."""
CHANGING_PLANTS: dict[str, Simulator] = {
    "gain 20 to 30": lambda seed: simulate_change(seed, gain=30),
    "gain 20 to -20": lambda seed: simulate_change(seed, gain=-20),
    "dead time 6 to 14": lambda seed: simulate_change(seed, dead_time=14),
}
