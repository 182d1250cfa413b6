"""Labelled feature vectors from a simulated house, as a zone with random sensors would compute them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from simulators import FaultKind
from svr_online.arrays import Floats, Indices
from svr_online.faults.heater_classifier import HeaterCondition
from svr_online.faults.heater_features import (
    FULL_DUTY_CYCLE,
    Channel,
    HealthyProfile,
    compute_channels,
    compute_open_channels,
    update_averages,
)
from svr_online.heat.balance import MASS_SECONDS, Balance, HeatSeries
from svr_online.heat.heater_levels import HeaterLevels
from svr_online.heat.identification import compute_lag_edges, fit_balance
from training.heater_runs import DAY_MINUTES, Fork

READING, OUTSIDE, RADIATION, HEATER, AIR = range(5)
FIT_DAYS = (1.05, 2, 4, 7, 10.5, 14)
"""A balance is fitted at each of these but the last, and used until the next."""
WARM_UP_MINUTES = 480  # of the moving averages, before each episode
STUCK_EPISODES_PER_DAY = 1.5


class Sampling(NamedTuple):
    """The zone's step and the intervals of its signals in minutes, and its optional inputs."""

    step: int = 5
    thermometer: int = 1
    heater: int = 1
    has_outside: bool = True
    has_sun: bool = False


class Episode(NamedTuple):
    """Minute rows from `start`, of which those from `onset` on are examples."""

    condition: HeaterCondition
    start: int
    onset: int
    rows: Floats
    weight: int = 1
    end: float = np.inf
    """From this minute on, the condition is healthy again."""


class Examples(NamedTuple):
    """One row for each time at which a zone would consult the classifier."""

    features: Floats
    conditions: Indices
    episode_indices: Indices
    minutes: Indices
    deficits: Floats
    """The most that the air has been below the healthy run so far, in °C."""
    weights: Floats
    """The number of onsets that the episode stands for."""


def draw_sampling(rng: np.random.Generator) -> Sampling:
    schemes = {
        (5, 1, 1): 36, (5, 5, 1): 15, (5, 5, 5): 22, (5, 15, 1): 5, (1, 1, 1): 3, (2, 2, 1): 2,
        (10, 10, 10): 3, (10, 1, 1): 3, (15, 15, 1): 6, (15, 15, 15): 2, (30, 30, 1): 2, (60, 60, 1): 1,
    }  # fmt: skip
    scheme = list(schemes)[rng.choice(len(schemes), p=np.array(list(schemes.values())) / 100)]
    return Sampling(*scheme, has_outside=rng.random() < 0.75, has_sun=rng.random() < 0.12)


def build_examples(
    rows: Floats, forks: Sequence[Fork], sampling: Sampling, rng: np.random.Generator
) -> Iterator[Examples]:
    """Yield the examples of each interval of `FIT_DAYS`, for the healthy `rows` and their `forks`."""
    step = 60 * sampling.step
    raw = _resample(rows, sampling)
    masses = [
        np.fromiter(
            accumulate(_fill_forward(raw.temperature).tolist(), lambda m, t, r=rate: m + r * (t - m)), float
        )
        for rate in (-np.expm1(-step / MASS_SECONDS)).tolist()
    ]
    raw = raw._replace(fast_mass=masses[0], slow_mass=masses[1])
    levels, balance, profile, edges = HeaterLevels(), None, HealthyProfile(), compute_lag_edges(step, None)
    for first, last in pairwise(
        round(24 * day + rng.uniform(0, 0.2) * 24 * (1.1 < day < 14)) * 60 for day in FIT_DAYS
    ):
        past = HeatSeries(*(column[: first // sampling.step] for column in raw))
        levels = levels.estimate(past.heater, past.demand, DAY_MINUTES // sampling.step)
        past = levels.convert_series(past)
        fitted = fit_balance(past, step, edges)
        if not balance or fitted.is_significant or not balance.is_significant:
            balance = fitted
        profile.fit(balance, levels, past)
        if profile.is_fitted:
            episodes = list(_create_episodes(rows, forks, first, last, rng))
            yield _compute_examples(episodes, rows, raw, sampling, balance, levels, profile)


def _create_episodes(
    rows: Floats, forks: Sequence[Fork], first: int, last: int, rng: np.random.Generator
) -> Iterator[Episode]:
    """Yield the healthy run from minute `first` to `last`, and the faults that begin in it."""

    def create_episode(condition: HeaterCondition, onset: int, tail: Floats, **fields: float) -> Episode:
        start = (onset - WARM_UP_MINUTES) // 60 * 60
        joined = np.vstack([rows[start:onset], tail])
        return Episode(condition, start, onset, joined, **fields)  # type: ignore[arg-type]

    yield create_episode(HeaterCondition.HEALTHY, first, rows[first:last])
    for fork in forks:
        if first <= fork.onset_minute < last:
            is_dead, tail = fork.kind is FaultKind.HEATER_FAILURE, np.array(fork.rows)
            condition = HeaterCondition.DEAD if is_dead else HeaterCondition.WEAK
            yield create_episode(condition, fork.onset_minute, tail, weight=fork.weight)
            if is_dead and rng.random() < 0.5:
                tail[:, HEATER] = 0
                yield create_episode(HeaterCondition.NO_START, fork.onset_minute, tail, weight=fork.weight)
    is_full = rows[:, HEATER] >= FULL_DUTY_CYCLE
    switch_offs = np.flatnonzero(is_full[:-1] > is_full[1:]) + 1
    for onset in rng.integers(
        first, last, rng.poisson(STUCK_EPISODES_PER_DAY * (last - first) / DAY_MINUTES)
    ):
        stop = onset + rng.integers(60, 480)
        following = switch_offs[switch_offs >= onset][:2]
        if len(following) > 1 and following[1] < min(last, stop) and rng.random() < 0.5:
            onset, stop = following  # a lost OFF, which the next one corrects
        tail = rows[onset : stop + 90].copy()
        tail[: stop - onset, HEATER] = 1
        yield create_episode(HeaterCondition.SIGNAL_STUCK, int(onset), tail, end=stop)


def _compute_examples(
    episodes: list[Episode],
    healthy_rows: Floats,
    healthy: HeatSeries,
    sampling: Sampling,
    balance: Balance,
    levels: HeaterLevels,
    profile: HealthyProfile,
) -> Examples:
    """Join `episodes` into one series, and compute the features at each step's end and within each step."""
    step = sampling.step
    lengths = [-(-len(episode.rows) // 60) * 60 for episode in episodes]  # whole hours are whole steps
    rows = np.full((sum(lengths), 5), np.nan)
    minutes, deficits = np.zeros(len(rows), int), np.zeros(len(rows))
    conditions, indices = np.full(len(rows), -1), np.repeat(np.arange(len(episodes)), lengths)
    for offset, length, episode in zip(np.cumsum([0, *lengths]), lengths, episodes, strict=False):
        minutes[offset : offset + length] = episode.start + np.arange(length)
        span = slice(offset, offset + len(episode.rows))
        rows[span] = episode.rows
        twin = healthy_rows[minutes[span]]
        deficits[span] = np.maximum.accumulate(twin[:, AIR] - episode.rows[:, AIR])
        is_faulty = minutes[span] < episode.end
        if episode.condition is HeaterCondition.SIGNAL_STUCK:  # it shows once heat has gone missing
            is_faulty &= np.cumsum(episode.rows[:, HEATER] - twin[:, HEATER]) > 1
        conditions[span] = np.where(minutes[span] < episode.onset, -1, episode.condition * is_faulty)
    step_indices = (minutes[::step] // step).clip(max=len(healthy.hour) - 1)
    series = levels.convert_series(_resample(rows, sampling))._replace(
        fast_mass=healthy.fast_mass[step_indices],
        slow_mass=healthy.slow_mass[step_indices],
        hour=healthy.hour[step_indices],
    )
    averages = profile.compute_averages(compute_channels(balance, series), balance.step)
    ends = step * np.arange(1, len(series.hour))
    has_changed = np.diff(series.temperature) != 0
    mask = (
        (conditions[ends] >= 0) & (series.is_trusted[1:] == 1) & has_changed & np.isfinite(series.demand[1:])
    )
    present = np.column_stack([series.temperature[1:], series.demand[1:], np.full(len(ends), step)])
    parts = [(ends[mask], averages[mask], present[mask], series.hour[1:][mask])]
    for elapsed in range(1, step) if sampling.thermometer == sampling.heater == 1 else ():
        readings = rows[ends + elapsed, READING]
        duty_cycles = levels.compute_duty_cycle(rows[:, HEATER].reshape(-1, step)[1:, :elapsed].mean(axis=1))
        channels = compute_open_channels(balance, series, readings, duty_cycles, elapsed / step)
        is_constant = (readings == rows[ends + elapsed - 1, READING]) & (
            readings == rows[ends + elapsed - 3, READING]
        )
        is_heating = duty_cycles + averages[:, Channel.DUTY_CYCLE, 3] > 0.05
        mask = (conditions[ends + elapsed] >= 0) & (series.is_trusted[1:] == 1) & np.isfinite(readings)
        mask &= ~is_constant & is_heating & (channels[:, Channel.RESIDUAL] < 0)
        present = np.column_stack([readings, duty_cycles, np.full(len(ends), elapsed)])
        open_averages = update_averages(
            averages[mask], profile.add_derived_channels(channels[mask], averages[mask]), 60 * elapsed
        )
        parts.append((ends[mask] + elapsed, open_averages, present[mask], series.hour[1:][mask]))
    selected, *arguments = (np.concatenate(column) for column in zip(*parts, strict=True))
    weights = np.array([episode.weight for episode in episodes], float)[indices]
    labels = (column[selected] for column in (conditions, indices, minutes, deficits, weights))
    return Examples(profile.compute_features(*arguments), *labels)


def _resample(rows: Floats, sampling: Sampling) -> HeatSeries:
    """Return the steps that end at every `sampling.step`th of the minute `rows`, without the masses."""
    step, indices = sampling.step, np.arange(len(rows))
    readings = np.where(indices % sampling.thermometer, np.nan, rows[:, READING])
    commands = rows[indices - indices % sampling.heater, HEATER]
    # A reading at a step's end belongs to it, and a command acts from its minute on.
    is_trusted = np.isfinite(np.roll(readings, step - 1)).reshape(-1, step).any(axis=1)
    zeros = np.zeros(len(is_trusted))
    return HeatSeries(
        _fill_forward(readings)[::step],
        zeros,
        zeros,
        np.roll(commands, step).reshape(-1, step).mean(axis=1),
        commands[::step],
        rows[::step, OUTSIDE] * sampling.has_outside,
        rows[::step, RADIATION] * sampling.has_sun,
        indices[::step] % DAY_MINUTES / 60,
        is_trusted.astype(float),
        zeros + 1,
    )


def _fill_forward(values: Floats) -> Floats:
    finite_indices = np.where(np.isfinite(values), np.arange(len(values)), np.isfinite(values).argmax())
    return values[np.maximum.accumulate(finite_indices)]
