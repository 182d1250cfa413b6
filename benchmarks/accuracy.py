"""Our error beside the peers', the loop and the prior apart, the band, and the trade between Δ and error."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.replays import (
    DAY,
    TARGET,
    compute_geometric_mean,
    compute_mae,
    compute_persistence_mae,
    get_horizon_column,
    get_scored_mask,
    load_real_logs,
    replay_with_outcomes,
)
from svr_online.arrays import Floats
from svr_online.forecast.distribution import MEDIAN
from svr_online.forecast.settings import ModelSettings
from svr_online.learner import Learner, Step
from svr_online.logs import Log
from svr_online.replay.log_feed import feed_zone
from svr_online.replay.outcomes import Outcomes
from svr_online.replay.replay_setup import ReplayOptions, build_setup
from svr_online.zone import Zone

HORIZONS = {30: "1h", 60: "1h", 180: "3h"}
PEERS = {
    '"no change"': peers.forecast_persistence,
    "river": peers.forecast_with_snarimax,
    "LightGBM": peers.forecast_with_lightgbm,
}
PAPER_DAYS = 15  # its support set grows without end, and so does the time of a refit
FIRST_DAYS = 2
TOLERANCES = (0, None, 0.2, 0.5, 1)


def run_benchmark(directory: Path) -> Iterator[tuple[str, str]]:
    logs = load_real_logs(directory)
    results: dict[tuple[str, int], list[float]] = defaultdict(list)
    for log in logs.values():
        table = peers.build_table(log)
        outcomes = {
            horizon: replay_with_outcomes(log, horizon=horizon)[1] for horizon in set(HORIZONS.values())
        }
        leads = [get_horizon_column(outcomes["3h"], minutes) + 1 for minutes in HORIZONS]
        peer_forecasts = {
            name: pd.DataFrame(peer(table, leads), table.index, list(HORIZONS))
            for name, peer in PEERS.items()
        }
        for name, peer_forecast in peer_forecasts.items():
            for minutes, horizon in HORIZONS.items():
                results[f"MAE over that of {name}", minutes].append(
                    _compute_mae_ratio(outcomes[horizon], peer_forecast[minutes], minutes)
                )
        loop = {
            horizon: replay_with_outcomes(log, ModelSettings(prior=False), horizon=horizon)[1]
            for horizon in outcomes
        }
        for name, runs in {
            "both": outcomes,
            "the loop alone": loop,
            "the prior alone": _replace_with_prior(log, outcomes),
        }.items():
            for minutes, horizon in HORIZONS.items():
                results[f"{name}: MAE over that of LightGBM", minutes].append(
                    _compute_mae_ratio(runs[horizon], peer_forecasts["LightGBM"][minutes], minutes)
                )
                results[f'{name}: first two days\' MAE over that of "no change"', minutes].append(
                    _compute_initial_error_ratio(runs[horizon], minutes)
                )
        early = table.loc[: log.start + PAPER_DAYS * DAY]
        literal = pd.Series(peers.forecast_with_paper_loop(early, leads[1:2])[:, 0], early.index)
        results["MAE over that of the literal loop", 60].append(
            _compute_mae_ratio(outcomes["1h"], literal, 60)
        )
        for minutes, horizon in HORIZONS.items():
            results["MAE, degrees", minutes].append(compute_mae(outcomes[horizon], minutes))
            for name, value in _compute_band_metrics(outcomes[horizon], minutes).items():
                results[name, minutes].append(value)
    for (name, minutes), values in sorted(results.items()):
        yield (
            f"{name}, {minutes} min",
            f"{compute_geometric_mean(values):.3f} ({min(values):.3f} to {max(values):.3f})",
        )

    for tolerance in TOLERANCES:
        runs = [replay_with_outcomes(log, ModelSettings(tolerance=tolerance))[1] for log in logs.values()]
        ratio = compute_geometric_mean(compute_mae(run) / compute_persistence_mae(run) for run in runs)
        refit_fraction = np.mean([run.refitted.mean() for run in runs])
        label = "auto" if tolerance is None else tolerance
        yield (
            f"Δ = {label}",
            f'refits at {refit_fraction:.0%} of steps, MAE at 60 min {ratio:.3f} of "no change"',
        )


def _replace_with_prior(log: Log, runs: dict[str, Outcomes]) -> dict[str, Outcomes]:
    """Return `runs` with their forecasts replaced by the prior's."""
    setup = build_setup(log, UTC, ReplayOptions(TARGET, horizon=f"{max(HORIZONS)}min"))
    learner, rows = Learner(setup.settings, UTC), {}
    for event in feed_zone(Zone(setup.settings, UTC, with_learner=False), setup.series):
        if isinstance(event, Step):
            learner.prior.learn_one(context := learner.observe_sample(event.sample))
            if distribution := learner.prior.forecast(context):
                rows[event.sample.time] = distribution.get_quantiles(setup.settings.horizons.seconds)[MEDIAN]
    curves = pd.DataFrame.from_dict(rows, orient="index")
    return {
        horizon: run._replace(forecast=curves.reindex(run.times).to_numpy()[:, : run.forecast.shape[1]])
        for horizon, run in runs.items()
    }


def _compute_initial_error_ratio(outcomes: Outcomes, minutes: int) -> float:
    """Return the MAE over that of persistence in the first `FIRST_DAYS`, including the warm-up."""
    initial_mask, horizon_column = (
        outcomes.times < outcomes.times[0] + FIRST_DAYS * DAY,
        get_horizon_column(outcomes, minutes),
    )
    errors = outcomes.measured[initial_mask, horizon_column] - np.array(
        [outcomes.forecast[initial_mask, horizon_column], outcomes.target[initial_mask]]
    )
    error, no_change = np.abs(errors[:, np.isfinite(errors).all(axis=0)]).mean(axis=1)
    return float(error / no_change)


def _compute_mae_ratio(outcomes: Outcomes, peer_forecast: pd.Series, minutes: int) -> float:
    """Return our MAE over the peer's, on the rows where both have a forecast."""
    peer_values = peer_forecast.reindex(outcomes.times).to_numpy()[:, None]
    return compute_mae(
        outcomes._replace(forecast=outcomes.forecast + 0 * peer_values), minutes
    ) / compute_mae(outcomes._replace(forecast=peer_values + 0 * outcomes.forecast), minutes)


def _compute_band_metrics(outcomes: Outcomes, minutes: int) -> dict[str, float]:
    """Return coverage and interval score. The plain band is the 90th percentile of three days' errors."""
    horizon_column, times = get_horizon_column(outcomes, minutes), pd.to_datetime(outcomes.times, unit="s")
    errors = pd.Series((outcomes.measured - outcomes.forecast)[:, horizon_column], times)
    plain = errors.abs().shift(horizon_column + 1).rolling("3D").quantile(0.9)
    scored_mask = get_scored_mask(outcomes) & errors.notna()
    errors, plain = errors[scored_mask], plain[scored_mask]
    lower, upper = (
        (edge - outcomes.forecast)[scored_mask, horizon_column] for edge in (outcomes.lower, outcomes.upper)
    )
    hit_mask = (lower <= errors) & (errors <= upper)
    day_mask = (errors.index + pd.Timedelta(minutes=minutes)).hour.isin(range(8, 18))

    def compute_interval_score(low: Floats, high: Floats) -> float:
        return float((high - low + 20 * np.maximum(low - errors, errors - high).clip(lower=0)).mean())

    return {
        "band's coverage": hit_mask.mean(),
        "band's coverage by day": hit_mask[day_mask].mean(),
        "band's coverage by night": hit_mask[~day_mask].mean(),
        "band's interval score over a plain band's": compute_interval_score(lower, upper)
        / compute_interval_score(-plain, plain),
    }
