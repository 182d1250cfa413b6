"""The loop on simulated plants: its error against two plain models, its recovery, Δ's saving, and scale."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.simulated_plants import CHANGE_INDEX, CHANGING_PLANTS, DESIGN_PLANTS, HELD_OUT_PLANTS
from svr_online import Forecaster
from svr_online.arrays import Floats

SEED = 1
HORIZON = 30
PEER_OUTPUT_LAGS, PEER_INPUT_LAGS, PEER_FIT_INTERVAL = 5, 24, 100
RECOVERY_FACTOR, RECOVERY_WINDOW = 1.5, 200
STEADY_PLANTS = ("first order", "noisy", "quadratic gain")


class Run(NamedTuple):
    """The absolute error `HORIZON` steps ahead from each step, and the fraction of steps with a refit."""

    errors: Floats
    refit_fraction: float

    @property
    def mae(self) -> float:
        """Over the second half."""
        return float(self.errors[(len(self.errors) + HORIZON) // 2 :].mean())


def run_benchmark() -> Iterator[tuple[str, str]]:
    yield from measure_accuracy("design", DESIGN_PLANTS)
    yield from measure_accuracy("held out", HELD_OUT_PLANTS)
    yield from measure_recovery()
    yield from measure_tolerance()
    yield from measure_scale()


def measure_accuracy(
    label: str, plants: dict[str, Callable[[int], pd.DataFrame]]
) -> Iterator[tuple[str, str]]:
    ratios = []
    for name, simulate in plants.items():
        plant = simulate(SEED)
        linear, kernel = compute_peer_maes(plant)
        maes = [run_forecaster(plant, use_what_if=use_what_if).mae for use_what_if in (False, True)]
        ratios.append(np.array(maes) / min(linear, kernel))
        yield (
            f"{name}: MAE of least squares, scikit-learn's SVR, our forecast and our what-if",
            ", ".join(f"{mae:.3g}" for mae in (linear, kernel, *maes)),
        )
    forecast, what_if = np.exp(np.log(ratios).mean(axis=0))
    yield (
        f"{label} plants: our error over the better peer's, for forecasts and what-if",
        f"{forecast:.2f} and {what_if:.2f}; at worst {np.max(ratios):.2f}",
    )


def measure_recovery() -> Iterator[tuple[str, str]]:
    for name, simulate in CHANGING_PLANTS.items():
        plant = simulate(SEED)
        errors, frozen = (run_forecaster(plant, freeze_at=index).errors for index in (None, CHANGE_INDEX))
        baseline = errors[CHANGE_INDEX // 2 : CHANGE_INDEX - HORIZON].mean()
        window_maes = sliding_window_view(errors[CHANGE_INDEX:], RECOVERY_WINDOW).mean(axis=1)
        step_count = 1 + np.flatnonzero(window_maes > RECOVERY_FACTOR * baseline).max(initial=-1)
        recovery = f"after {step_count} steps" if step_count < len(window_maes) else "never"
        final, frozen_final = (run[-CHANGE_INDEX // 2 :].mean() / baseline for run in (errors, frozen))
        yield (
            f"{name}: within {RECOVERY_FACTOR} times the earlier error for good",
            f"{recovery}; it ends at {final:.2f} times, and a frozen model at {frozen_final:.1f}",
        )


def measure_tolerance() -> Iterator[tuple[str, str]]:
    for name in STEADY_PLANTS:
        plant = DESIGN_PLANTS[name](SEED)
        automatic, always = run_forecaster(plant), run_forecaster(plant, tolerance=0)
        yield (
            f"{name}: refits that the default Δ skips, and its error over that of Δ = 0",
            f"{1 - automatic.refit_fraction / always.refit_fraction:.0%}, {automatic.mae / always.mae:.3f}",
        )


def measure_scale() -> Iterator[tuple[str, str]]:
    plant = DESIGN_PLANTS["noisy"](SEED)
    mae = run_forecaster(plant).mae
    for column, factor in (("y", 1000), ("y", 0.001), ("u", 1000)):
        scaled = run_forecaster(plant.assign(**{column: factor * plant[column]})).mae
        change = scaled / (factor if column == "y" else 1) / mae - 1
        yield f"noisy: change in the scaled error with {column} times {factor:g}", f"{change:+.1%}"


def run_forecaster(
    plant: pd.DataFrame, *, use_what_if: bool = False, freeze_at: int | None = None, **settings: Any
) -> Run:
    """Give each update the true plans or, with `use_what_if`, constant ones and then ask about the true ones.

    A refusal counts as "no change". From step `freeze_at` on, Δ is infinite.
    """
    outputs, names = plant.y.to_numpy(), list(plant.columns.drop("y"))
    inputs = plant[names].to_numpy()
    forecaster = Forecaster(step="1min", horizon=f"{HORIZON}min", inputs=names, known_ahead=names, **settings)
    predictions = outputs[:-HORIZON].copy()
    for index in range(len(predictions)):
        if index == freeze_at:
            forecaster._learner.loop.regression.fixed_tolerance = math.inf
        values = dict(zip(names, inputs[index], strict=True))
        plans = dict(zip(names, inputs[index + 1 : index + 1 + HORIZON].T, strict=True))
        forecast = forecaster.update(60 * index, outputs[index], values, values if use_what_if else plans)
        assert forecast
        try:
            predictions[index] = (forecaster.what_if(plans) if use_what_if else forecast).values[-1]
        except ValueError:
            continue
    return Run(np.abs(predictions - outputs[HORIZON:]), forecaster.refits / len(predictions))


def compute_peer_maes(plant: pd.DataFrame) -> list[float]:
    """Return the second half's MAE of least squares and of an RBF SVR, on the lags and the true plans."""
    outputs = plant.y.to_numpy()
    changes = outputs[HORIZON:] - outputs[:-HORIZON]
    inputs = np.pad(plant.drop(columns="y").to_numpy(), ((PEER_INPUT_LAGS, 0), (0, 0)), "edge")
    output_lags = sliding_window_view(np.pad(outputs, (PEER_OUTPUT_LAGS - 1, 0), "edge"), PEER_OUTPUT_LAGS)
    input_lags = sliding_window_view(inputs, PEER_INPUT_LAGS + HORIZON + 1, axis=0).reshape(len(changes), -1)
    features, maes = np.hstack([output_lags[: len(changes)], input_lags]), []
    for regressor in (Ridge(alpha=0.1), SVR(C=10, epsilon=0.02, gamma=0.3 / features.shape[1])):
        model = TransformedTargetRegressor(
            make_pipeline(StandardScaler(), regressor), transformer=StandardScaler()
        )
        errors = []
        for start in range(len(outputs) // 2, len(changes), PEER_FIT_INTERVAL):
            model.fit(features[: start - HORIZON], changes[: start - HORIZON])
            rows = slice(start, start + PEER_FIT_INTERVAL)
            errors.append(model.predict(features[rows]) - changes[rows])
        maes.append(float(np.abs(np.concatenate(errors)).mean()))
    return maes
