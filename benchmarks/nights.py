"""Tonight's low, its band and its chance, and the limit alerts, compared with simple baselines.

The data directory has a log for each house, with `temperature`, `outside` and `weather` every 15 minutes.
A heated house's name begins with "heated". `peers.csv` has Chronos-2's errors, with and without weather.
"""

from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.replays import (
    TARGET,
    compute_geometric_mean,
    convert_to_log,
    count_late_alerts,
    find_log_files,
    replay_with_outcomes,
    simulate_observations,
)
from simulators import House
from svr_online.alerts.alert import Kind, Level
from svr_online.logs import read_log
from svr_online.replay.engine import ReplayResult

LIMITS = (0, 3)
NIGHT_ROWS, MIN_NIGHT_ROWS, MIN_DAY_ROWS = 56, 50, 88
WARM_UP = pd.Timedelta(days=7)
MIN_NOTICE = pd.Timedelta(hours=1)
DAY_START = pd.Timedelta(hours=14)
BASELINE_MARGINS = np.arange(0, 6.1, 0.25)
HEALTHY_DAYS = 91


def run_benchmark(data_directory: Path) -> Iterator[tuple[str, str]]:
    peers = pd.read_csv(data_directory / "peers.csv", index_col="log")
    for title, peer, plans in (("with", "chronos-2-weather", ["weather"]), ("without", "chronos-2", [])):
        for label, value in _score_real_logs(data_directory, plans, peers[peer]):
            yield f"{title} weather: {label}", value
    for set_point in (5, 16):
        house = House(night_set_point=set_point, day_set_point=set_point + 4)
        result, _ = replay_with_outcomes(
            convert_to_log(simulate_observations(HEALTHY_DAYS, house=house)), low=set_point - 2
        )
        warnings, watches = (len(_get_message_times(result, level)) for level in (Level.WARNING, Level.WATCH))
        yield (
            f"healthy simulated house at {set_point} °C, limit {set_point - 2} °C, {HEALTHY_DAYS} days",
            f"{warnings} warnings, {watches} watches",
        )


def _score_real_logs(data_directory: Path, plans: list[str], chronos: pd.Series) -> Iterator[tuple[str, str]]:
    ratios, pooled, repeats, late_counts = [], [], [], []
    counts, baseline_counts = np.zeros(3), np.zeros((len(BASELINE_MARGINS), 3))
    for path in find_log_files(data_directory):
        log, is_heated = pd.read_csv(path, index_col="time", parse_dates=True), path.stem.startswith("heated")
        for limit in LIMITS[: 1 if is_heated else None]:
            inputs = ["outside", *plans]
            result, _ = replay_with_outcomes(
                read_log([path], timezone=UTC), inputs=inputs, known_ahead=plans, low=limit
            )
            nights = _build_night_table(log, result, limit)
            if is_heated:
                break
            pooled.append(nights)
            late_counts.append(count_late_alerts(result, Kind.TOO_COLD, limit))
            warnings = _get_message_times(result, Level.WARNING)
            repeats += (warnings - DAY_START).normalize().value_counts().tolist()
            counts += _count_outcomes(
                log[TARGET], warnings.append(_get_message_times(result, Level.CRITICAL)), limit
            )
            baseline_counts += [
                _count_outcomes(log[TARGET], log.index[log[TARGET] <= limit + margin], limit)
                for margin in BASELINE_MARGINS
            ]
        error, last, weather = nights[["low", "last", "peer"]].sub(nights.measured, axis=0).abs().mean()
        ratios.append(error / chronos[path.stem])
        yield (
            f"the low's error, {path.stem}",
            f"{error:.2f} °C (last night's low {last:.2f}, the weather's {weather:.2f}, "
            f"Chronos-2 {chronos[path.stem]:.2f})",
        )
    yield "the low's error over Chronos-2's", f"{compute_geometric_mean(ratios):.3f}"
    yield from _score_intervals_and_chances(pd.concat(pooled))
    cold, warned_count, false_count = counts
    baseline_false_count = np.interp(0.9 * cold, baseline_counts[:, 1], baseline_counts[:, 2])
    yield "cold nights warned of an hour ahead", f"{warned_count / cold:.1%} of {cold:.0f}"
    yield "false nights", f"{false_count:.0f} (a plain alarm that warns of 90%: {baseline_false_count:.0f})"
    yield "limit reached before the stated time", "{} of {}".format(*sum(late_counts))
    yield "warnings on a night that has any", f"{np.mean(repeats):.2f}"


def _build_night_table(log: pd.DataFrame, result: ReplayResult, limit: float) -> pd.DataFrame:
    """Return a row for each night. The peer is the weather's low, calibrated by its recent errors."""
    measured, weather = _compute_night_lows(log[TARGET]), _compute_night_lows(log.weather)
    peer = weather + (measured - weather).shift().ewm(halflife=10).mean()
    errors = (measured - peer).dropna()
    peer_ensemble = pd.DataFrame(
        {day: peer[day] + errors[errors.index < day].tail(60) for day in peer.index}
    ).T
    table = pd.DataFrame(
        [(night.value, night.lower, night.upper, night.chance) for night in result.nights],
        pd.to_datetime([night.issued for night in result.nights], unit="s"),
        ["low", "lower", "upper", "chance"],
    ).reindex(measured.index)
    table = table.assign(
        measured=measured,
        reached=measured <= limit,
        last=measured.ffill().shift(),
        peer=peer,
        peer_lower=peer_ensemble.quantile(0.05, axis=1),
        peer_upper=peer_ensemble.quantile(0.95, axis=1),
        peer_chance=(peer_ensemble <= limit).sum(axis=1) / peer_ensemble.count(axis=1),
    )
    # A missing forecast is scored as persistence, so that skipping a night cannot improve the score.
    table = table.fillna(dict.fromkeys(("low", "lower", "upper"), log[TARGET]) | {"chance": 0})
    return table[
        measured.notna() & log[TARGET][table.index].notna() & (table.index >= log.index[0] + WARM_UP)
    ]


def _compute_night_lows(series: pd.Series) -> pd.Series:
    """Return, for each 18:00, the minimum until 08:00."""
    lows = series[::-1].rolling(NIGHT_ROWS, min_periods=MIN_NIGHT_ROWS).min()[::-1].shift(-1)
    return lows.iloc[:-NIGHT_ROWS].at_time("18:00")


def _score_intervals_and_chances(nights: pd.DataFrame) -> Iterator[tuple[str, str]]:
    def compute_interval_score(lower: pd.Series, upper: pd.Series) -> float:
        miss_distances = (nights.measured - nights.measured.clip(lower, upper)).abs()
        return float((upper - lower + 20 * miss_distances).sum())

    band = compute_interval_score(nights.lower, nights.upper) / compute_interval_score(
        nights.peer_lower, nights.peer_upper
    )
    brier, peer_brier = (
        ((chances - nights.reached) ** 2).sum() for chances in (nights.chance, nights.peer_chance)
    )
    yield "nights inside the 90% band", f"{nights.measured.between(nights.lower, nights.upper).mean():.1%}"
    yield "interval score over that of the weather's low", f"{band:.3f}"
    yield "Brier score over that of the weather's low", f"{brier / peer_brier:.3f}"


def _get_message_times(result: ReplayResult, level: Level) -> pd.DatetimeIndex:
    times = [
        message.time for message in result.messages if (message.kind, message.level) == (Kind.TOO_COLD, level)
    ]
    return pd.to_datetime(times, unit="s")


def _count_outcomes(temperature: pd.Series, alarms: pd.DatetimeIndex, limit: float) -> np.ndarray:
    """Count cold nights, timely warnings and false alarms, over the days that start above the limit."""
    counts, scored = np.zeros(3), temperature[temperature.index[0] + WARM_UP :]
    for _, day in scored.groupby((scored.index - DAY_START).normalize()):
        if day.count() >= MIN_DAY_ROWS and day.iloc[0] > limit + 1:
            alarm_times, cold = (
                alarms[(alarms >= day.index[0]) & (alarms <= day.index[-1])],
                day.index[day <= limit],
            )
            counts += (
                (1, (alarm_times <= cold[0] - MIN_NOTICE).any(), 0)
                if len(cold)
                else (0, 0, len(alarm_times) > 0)
            )
    return counts
