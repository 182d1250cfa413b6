"""The heater classifier's features: the last hours, relative to the house's healthy ones at this time of day.

Each function takes one step or many, so that training and operation share them.
"""

from enum import IntEnum

import numpy as np

from svr_online.arrays import Floats, Indices, Mask
from svr_online.faults.baseline_range import SLOT_COUNT, gather_slots
from svr_online.heat.balance import Balance, HeatSeries
from svr_online.heat.heater_levels import HeaterLevels
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

TIME_CONSTANTS = 150 * 2.3 ** np.arange(6)
"""Of the moving averages, in seconds. A dead heater shows in a short one, and a weak one in a long one."""
FULL_DUTY_CYCLE = 0.9
MIN_SCALE = 0.03  # of a moving average, in its own unit
SLOT_WINDOWS = (range(2), range(-4, 5), range(SLOT_COUNT))
"""Sets of half hours, relative to the present one, over which the healthy extremes are taken."""


class Channel(IntEnum):
    """What is averaged. Heat and changes are in °C an hour."""

    RESIDUAL = 0
    DUE = 1
    CHANGE = 2
    OUTSIDE_CHANGE = 3
    DUTY_CYCLE = 4
    INNOVATION = 5
    """The residual less its prediction from the earlier averages. It and those below are derived."""
    VOLATILITY = 6
    CORRELATION = 7
    """The innovation times the signature, which is the innovation that a dead heater would cause."""
    SIGNATURE_ENERGY = 8


def compute_channels(balance: Balance, series: HeatSeries) -> Floats:
    """Return (step, measured `Channel`) for each step of `series` but the first. A missing value is 0."""
    due, residuals = balance.compute_residuals(series)
    temperature, outside = series.temperature, series.outside
    changes = temperature[1:] - temperature[:-1], outside[1:] - outside[:-1]
    return _stack_channels(balance, residuals, due, *changes, series.heater[1:])


def compute_open_channels(
    balance: Balance,
    series: HeatSeries,
    temperature: Floats | float,
    duty_cycle: Floats | float,
    elapsed: float,
) -> Floats:
    """Return `compute_channels` for the first `elapsed` fraction of the step after each of those steps.

    `temperature` is read at that time, and `duty_cycle` is the mean until then.
    """
    before, after, mean = series.demand[:-1], series.demand[1:], series.heater[1:]
    # If the signal changed in a step, its mean gives the time of the change.
    change_time = ((after - mean) / np.where(after == before, np.inf, after - before)).clip(0, 1)
    partial_mean = mean + (before - after) * (np.minimum(change_time / elapsed, 1) - change_time)
    due = (
        np.convolve(partial_mean, np.append(balance.kernel[1:], 0))[: len(mean)]
        + balance.kernel[0] * duty_cycle
    )
    passive = series.compute_exchange_terms() @ balance.exchange
    passive -= balance.exchange_rate * (series.temperature[1:] - series.temperature[:-1])
    change, zeros = (temperature - series.temperature[1:]) / elapsed, np.zeros(len(mean))
    return _stack_channels(balance, change - due - passive, due, change, zeros, zeros + duty_cycle)


def update_averages(averages: Floats, channels: Floats, seconds: float) -> Floats:
    """Return `averages`, which are (…, `Channel`, time constant), after `seconds` at `channels`."""
    return np.asarray(averages + (averages - channels[..., None]) * np.expm1(-seconds / TIME_CONSTANTS))


class HealthyProfile(Stateful):
    """Statistics of the healthy steps for each half hour of the day. Those without data are NaN."""

    state_fields = ("predictor", "means", "scales", "minima", "temperatures", "descriptors")

    def __init__(self) -> None:
        self.predictor = np.zeros((2, len(TIME_CONSTANTS)))
        """The regression of a residual on the earlier averages of `RESIDUAL` and `DUE`."""
        self.means = np.zeros((SLOT_COUNT, len(Channel), len(TIME_CONSTANTS)))
        self.scales = np.ones(self.means.shape)
        self.minima = np.ones((SLOT_COUNT, 2, len(TIME_CONSTANTS)))
        """The size of the most negative averages of `RESIDUAL` and `INNOVATION` around this time of day."""
        self.temperatures = np.full((SLOT_COUNT, 5 * len(SLOT_WINDOWS) + 1), np.nan)
        """The lowest in each window: overall, with the heater off, and below full power. Then the highest
        with the heater on and at full power. The last is the mean."""
        self.descriptors = np.zeros((SLOT_COUNT, 11 + self.temperatures.shape[1]))
        """Properties of the house and its signals, which change only with a fit."""

    @property
    def is_fitted(self) -> bool:
        return bool(self.descriptors[0, 0])

    def get_minimum(self, hour: float) -> float:
        """Return the lowest healthy temperature at `hour`, or NaN."""
        return float(self.temperatures[int(2 * hour), 0])

    def get_set_point(self, hour: float) -> float:
        """Return the lowest temperature at which the controller has not demanded full power, or NaN."""
        return float(self.temperatures[int(2 * hour), 2])

    def is_unremarkable(self, averages: Floats, temperature: float, hour: float) -> bool:
        """Return whether no heat is missing and the house is not cold, so that no fault is possible."""
        slot = int(2 * hour)
        floors = self.means[slot, Channel.RESIDUAL] - self.scales[slot, Channel.RESIDUAL]
        return temperature >= self.temperatures.item(slot, 0) and bool((averages[0] > floors).all())

    def fit(self, balance: Balance, levels: HeaterLevels, series: HeatSeries) -> Floats:
        """Fit the statistics to `series`, and return the moving averages at its end.

        It needs healthy readings at most times of the day.
        """
        healthy_mask = series.is_healthy[1:] == 1
        valid_mask = healthy_mask & (series.is_trusted[1:] == 1) & np.isfinite(series.demand[1:])
        temperature, demand = series.temperature[1:][valid_mask], series.demand[1:][valid_mask]
        slots = (2 * series.hour[1:][valid_mask]).astype(int)
        weights = gather_slots(np.eye(SLOT_COUNT, dtype=np.float32), range(-1, 2)).sum(axis=1)[:, slots]
        self.descriptors[:] = 0
        if weights.any(axis=1).mean() < 0.8:
            return np.zeros(self.means.shape[1:])
        weights += 1e-3  # gives a slot without data the statistics of the whole day
        weights /= weights.sum(axis=1, keepdims=True)
        channels = compute_channels(balance, series) * healthy_mask[:, None]
        self._fit_predictor(channels, np.take(balance.certainties, slots // 2), valid_mask, balance.step)
        averages = self.compute_averages(channels, balance.step)
        last_averages, averages = averages[-1].astype(float), averages[valid_mask]
        self.means[:] = np.tensordot(weights, averages, 1)
        self.scales[:] = np.sqrt(np.abs(np.tensordot(weights, averages**2, 1) - self.means**2)) + MIN_SCALE
        minima = _compute_window_minima(averages[:, :: Channel.INNOVATION], slots)[:, 1]
        self.minima[:] = np.fmax(-minima, 0) + MIN_SCALE
        is_full, signs = demand >= FULL_DUTY_CYCLE, np.array([1, 1, 1, -1, -1])
        masks = np.column_stack([demand >= 0, demand == 0, ~is_full, demand > 0, is_full])
        extremes = signs * _compute_window_minima(
            np.where(masks, signs * temperature[:, None], np.nan), slots
        )
        mean_temperatures = weights @ temperature
        self.temperatures[:] = np.column_stack([extremes.reshape(SLOT_COUNT, -1), mean_temperatures])
        changes, steps_per_hour = np.abs(np.diff(temperature)), HOUR / balance.step
        self.descriptors[:, :10] = (
            healthy_mask.sum() * balance.step / DAY,
            valid_mask.sum() / healthy_mask.sum() * steps_per_hour,
            10 * changes.min(where=changes > MIN_SCALE / 10, initial=1),  # the thermometer's resolution
            steps_per_hour * balance.gain,
            steps_per_hour * balance.exchange_rate,
            balance.significance / 10,
            10 * balance.dead_steps / steps_per_hour,
            levels.is_staged,
            levels.is_polled,
            series.outside[1:][valid_mask].any(),
        )
        deviations = temperature - temperature[0]
        self.descriptors[:, 10] = np.sqrt(np.abs(weights @ deviations**2 - (weights @ deviations) ** 2))
        self.descriptors[:, 11:] = np.isnan(self.temperatures)
        return np.asarray(last_averages)

    def add_derived_channels(self, channels: Floats, earlier_averages: Floats) -> Floats:
        """Return the measured `channels` with the derived ones, which form a matched filter."""
        residual, due = channels.T[: Channel.CHANGE]
        residuals, dues = earlier_averages[..., Channel.RESIDUAL, :], earlier_averages[..., Channel.DUE, :]
        innovation = residual - residuals @ self.predictor[0] - dues @ self.predictor[1]
        signature = dues @ self.predictor[0] - due
        derived = innovation, abs(innovation), innovation * signature, signature * signature
        return np.concatenate([channels.T, derived]).T

    def compute_averages(self, channels: Floats, step: int) -> Floats:
        """Return the moving averages of every `Channel` after each step of the measured `channels`."""
        return _scan_averages(
            self.add_derived_channels(channels, _compute_earlier_averages(channels, step)), step
        )

    def compute_features(self, averages: Floats, present: Floats, hours: Floats | float) -> Floats:
        """Return (…, feature) for `averages` at `hours` of the day.

        `present` is (…, 3): the temperature, the duty cycle, and the minutes since the previous step's end.
        """
        slots = np.intp(2 * hours)
        scales, means = self.scales[slots], self.means[slots]
        due, noise = averages[..., 1:2, :], scales[..., :: Channel.INNOVATION, :]
        errors = averages[..., :: Channel.INNOVATION, :]
        correlation, energy = averages[..., -2:-1, :], averages[..., -1:, :] + MIN_SCALE
        parts = (
            averages[..., : Channel.CORRELATION, :],
            (averages - means) / scales,
            due / noise,
            errors / self.minima[slots],
            errors / (due + noise),
            correlation / energy,
            correlation / (np.sqrt(energy) * noise[..., 1:, :]),
        )
        relative = np.concatenate(parts, axis=-2).reshape(*present.shape[:-1], -1)
        differences = 2 * (present[..., :1] - self.temperatures[slots])
        differences[np.isnan(differences)] = 0
        return np.arcsinh(
            np.concatenate([relative, differences, present[..., 1:], self.descriptors[slots]], -1)
        )

    def _fit_predictor(self, channels: Floats, weights: Floats, valid_mask: Mask, step: int) -> None:
        terms = _compute_earlier_averages(channels, step)[valid_mask].reshape(len(weights), -1)
        gram = terms.T * weights @ terms
        ridge = np.diag(1e-3 * gram.diagonal() + MIN_SCALE)
        moments = (weights * channels[valid_mask, Channel.RESIDUAL]) @ terms
        self.predictor[:] = np.linalg.solve(gram + ridge, moments).reshape(self.predictor.shape)


def _stack_channels(balance: Balance, *columns: Floats) -> Floats:
    channels = np.array(columns)
    channels[: Channel.DUTY_CYCLE] *= HOUR / balance.step
    channels[np.isnan(channels)] = 0
    return channels.T


def _scan_averages(channels: Floats, step: int) -> Floats:
    """Return the result of `update_averages` after each step of `channels`, by a prefix scan.

    It is in single precision, since these arrays are the daemon's peak of memory.
    """
    rates, shift = (-step / TIME_CONSTANTS).astype(np.float32), 1
    averages = np.ascontiguousarray(channels, np.float32)[..., None] * -np.expm1(rates)
    while shift * step < DAY:
        averages[shift:] += averages[:-shift] * np.exp(shift * rates)
        shift *= 2
    return averages


def _compute_earlier_averages(channels: Floats, step: int) -> Floats:
    """Return the averages of `RESIDUAL` and `DUE` before each step of `channels`."""
    return _scan_averages(np.pad(channels[:-1, : Channel.CHANGE], ((1, 0), (0, 0))), step)


def _compute_window_minima(values: Floats, slots: Indices) -> Floats:
    """Return (slot, window, …): the minima of the rows of `values` in each of `SLOT_WINDOWS`, or NaN."""
    order = np.argsort(slots, kind="stable")
    present, starts = np.unique(slots[order], return_index=True)
    minima = np.full((SLOT_COUNT, *values.shape[1:]), np.nan)
    minima[present] = np.fmin.reduceat(values[order], starts)
    return np.stack([np.fmin.reduce(gather_slots(minima, window), axis=1) for window in SLOT_WINDOWS], 1)
