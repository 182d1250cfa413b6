"""Hyperparameter search by forward replay, validated on a holdout period."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from svr_online.errors import UserError
from svr_online.forecast.settings import BASELINE_C, ModelSettings
from svr_online.replay.engine import run_replay
from svr_online.replay.outcomes import Outcomes
from svr_online.replay.replay_setup import ReplaySetup

HOLDOUT_FRACTION = 0.25
MIN_LOG_DAYS = 4
NOISE_FRACTION = 0.003  # equivalent settings differ in their error by about this fraction
MIN_SIGNIFICANT_GAIN = 0.01

type Overrides = dict[str, Any]


@dataclass(frozen=True)
class TuningResult:
    """The result of a search. The errors are MAEs over all horizons, in the holdout period."""

    model: dict[str, Any]
    """The best settings, in the form of a configuration's `model` section."""
    trial_count: int
    holdout_start: int
    baseline_error: float
    tuned_error: float

    @property
    def gain(self) -> float:
        return 1 - self.tuned_error / self.baseline_error if self.baseline_error else 0.0

    @property
    def is_significant(self) -> bool:
        return self.gain >= MIN_SIGNIFICANT_GAIN


def tune_model(
    setup: ReplaySetup, job_count: int, report_progress: Callable[[float], object]
) -> TuningResult:
    """Vary one model setting at a time, then try all improvements combined.

    `job_count` replays run in parallel, and `report_progress` is called with the completed fraction.
    """
    step, target = setup.settings.step, setup.series[setup.settings.target]
    days = len(np.unique(target.stamps // step)) * max(step, target.interval) / 86400
    if setup.is_air_temperature and days < MIN_LOG_DAYS:
        raise UserError(
            f"Tuning needs at least {MIN_LOG_DAYS} days of readings, and this log has {days:.1f}."
        )
    holdout_start = int(np.quantile(target.stamps, 1 - HOLDOUT_FRACTION))
    training_setup = _truncate_series(setup, holdout_start)
    mean_change = float(np.abs(np.diff(training_setup.series[setup.settings.target].values)).mean())
    candidates = list(_generate_candidates(setup.settings.model, mean_change))
    completed_count, total_count = 0, len(candidates) + 4

    def run_trials(trials: Sequence[Overrides], trial_setup: ReplaySetup, start: int = 0) -> list[float]:
        nonlocal completed_count
        errors = []
        for error in Parallel(job_count, return_as="generator")(
            delayed(_compute_mae)(trial_setup, overrides, start) for overrides in trials
        ):
            errors.append(error)
            completed_count += 1
            report_progress(completed_count / total_count)
        return errors

    baseline_error, *candidate_errors = run_trials([{}, *candidates], training_setup)
    ranked = sorted(zip(candidate_errors, candidates, strict=True), key=lambda trial: trial[0])
    improvements = [overrides for error, overrides in ranked if error < baseline_error * (1 - NOISE_FRACTION)]
    best = improvements[0] if improvements else {}
    combined = {name: value for overrides in reversed(improvements) for name, value in overrides.items()}
    if combined != best and run_trials([combined], training_setup)[0] < ranked[0][0]:
        best = combined
    trial_count = completed_count
    holdout_errors = run_trials([{}, best] if best else [{}], setup, holdout_start)
    model = setup.settings.model.model_copy(update=best).model_dump(exclude_defaults=True)
    return TuningResult(model, trial_count, holdout_start, holdout_errors[0], holdout_errors[-1])


def _generate_candidates(model: ModelSettings, mean_change: float) -> Iterator[Overrides]:
    """Yield variations of `model`. `mean_change` is the target's mean absolute change between readings."""
    search_space: dict[str, Sequence[object]] = {
        "kernel": ("greenhouse", "rbf", "laplacian", {"sum": ["laplacian", {"product": [0.005, "linear"]}]}),
        "loss": ("epsilon_insensitive", "squared_epsilon_insensitive", "least_modulus"),
        "C": [round((model.C or BASELINE_C) * factor, 4) for factor in (0.25, 0.5, 2, 4)],
        "epsilon": (0.01, 0.05, 0.15),
        "tolerance": (None, 0.0, float(f"{mean_change / 2:.2g}")),
        "budget": (750, 1500, 2000),
    }
    for name, values in search_space.items():
        yield from ({name: value} for value in values if value != getattr(model, name))
    # The Huber loss bounds the coefficients by C times epsilon, so its C has another scale.
    yield {"loss": "huber", "C": 0.8, "epsilon": 0.25}


def _truncate_series(setup: ReplaySetup, end: int) -> ReplaySetup:
    """Return `setup` with only the readings before the timestamp `end`."""
    truncated = {
        name: replace(
            series, stamps=series.stamps[series.stamps < end], values=series.values[series.stamps < end]
        )
        for name, series in setup.series.items()
    }
    return replace(setup, series=truncated)


def _compute_mae(setup: ReplaySetup, overrides: Overrides, start: int) -> float:
    """Return the MAE, with `overrides`, of the forecasts issued from the timestamp `start` on."""
    sums = np.zeros(2)

    def accumulate_errors(block: Outcomes) -> None:
        errors = np.abs(block.measured - block.forecast)[block.times >= start]
        sums[:] += np.nansum(errors), np.isfinite(errors).sum()

    model = setup.settings.model.model_copy(update=overrides)
    run_replay(replace(setup, settings=setup.settings.model_copy(update={"model": model})), accumulate_errors)
    return float(sums[0] / max(sums[1], 1))
