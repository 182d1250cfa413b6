"""Baseline forecasters. All take a table and lead times in steps, and return a forecast per row and lead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from river import linear_model, optim, preprocessing, time_series
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.replays import DAY, TARGET, UNSCORED_DAYS
from svr_online.arrays import Floats
from svr_online.logs import Log

TRAINING_DAYS = 28


def build_table(log: Log) -> pd.DataFrame:
    """Return `log`, whose rows must be evenly spaced, as a table indexed by Unix seconds."""
    table = pd.DataFrame(
        {name: pd.Series(series.values, series.stamps) for name, series in log.signals.items()}
    )
    return table.reindex(range(log.start, log.end + 1, log.signals[TARGET].interval))


def get_steps_per_day(table: pd.DataFrame) -> int:
    return int(DAY // (table.index[1] - table.index[0]))


def forecast_persistence(table: pd.DataFrame, leads: Sequence[int]) -> Floats:
    return np.repeat(table[[TARGET]].to_numpy(), len(leads), axis=1)


def forecast_with_paper_loop(
    table: pd.DataFrame, leads: Sequence[int], m: int = 288, delta: float = 0.5
) -> Floats:
    """Run the paper's seven steps literally: levels, an RBF kernel, and a refit from scratch per lead."""
    filled = table.ffill().fillna(0)
    rows = pd.concat([filled, filled[TARGET].shift(1), filled[TARGET].shift(2)], axis=1).fillna(0).to_numpy()
    forecasts = forecast_persistence(table, leads)
    for column, n in enumerate(leads):
        labels = table[TARGET].shift(-n).to_numpy()
        training_rows = 2 + np.flatnonzero(np.isfinite(labels[2:m]))
        model = make_pipeline(StandardScaler(), SVR(C=10, epsilon=0.1)).fit(
            rows[training_rows], labels[training_rows]
        )
        for start in range(m + n, len(rows), n):
            forecasts[start : start + n, column] = model.predict(rows[start : start + n])
            new_rows = start - n + np.flatnonzero(np.isfinite(labels[start - n : start]))
            if (np.abs(labels[new_rows] - forecasts[new_rows, column]) >= delta).any():
                training_rows = np.concatenate([training_rows[model[-1].support_], new_rows])
                model.fit(rows[training_rows], labels[training_rows])
    return forecasts


def forecast_with_snarimax(table: pd.DataFrame, leads: Sequence[int]) -> Floats:
    """Use twelve lags of the change and four daily harmonics. river's own evaluator is one step off."""
    regressor = preprocessing.StandardScaler() | linear_model.LinearRegression(
        optim.SGD(2e-4), intercept_lr=0
    )
    model = time_series.SNARIMAX(p=12, d=1, q=0, regressor=regressor)
    steps_per_day = get_steps_per_day(table)
    angles = 2 * np.pi * np.outer(np.arange(steps_per_day) / steps_per_day, np.arange(1, 5))
    clock = [dict(enumerate(row)) for row in np.hstack([np.sin(angles), np.cos(angles)]).tolist()]
    forecasts = forecast_persistence(table, leads)
    for row, temperature in enumerate(table[TARGET].ffill().bfill().tolist()):
        model.learn_one(temperature, clock[row % steps_per_day])
        if row > steps_per_day:
            predictions = model.forecast(
                max(leads), [clock[(row + lead) % steps_per_day] for lead in range(1, max(leads) + 1)]
            )
            forecasts[row] = [predictions[lead - 1] for lead in leads]
    return forecasts


def create_lightgbm_model() -> LGBMRegressor:
    return LGBMRegressor(objective="l1", n_estimators=200, learning_rate=0.05, n_jobs=1, verbose=-1)


def build_lightgbm_features(table: pd.DataFrame, lead: int) -> Floats:
    temperature, inputs, steps_per_day = table[TARGET], table.drop(columns=TARGET), get_steps_per_day(table)
    daily_changes = pd.concat(
        [temperature.diff(lead).shift(days * steps_per_day - lead) for days in range(1, 8)], axis=1
    )
    columns = [
        table,
        *(temperature.diff(lag) for lag in (1, 2, 3, 6, 12, 36)),
        inputs.diff(3),
        table.index.to_series() % DAY,
        daily_changes.iloc[:, :2],
        daily_changes.mean(axis=1),
        daily_changes.median(axis=1),
        temperature.shift(steps_per_day - lead) - temperature,
    ]
    return pd.concat(columns, axis=1).to_numpy()


def forecast_with_lightgbm(table: pd.DataFrame, leads: Sequence[int]) -> Floats:
    """Fit one model of the change per lead, retrained daily on the last `TRAINING_DAYS`."""
    forecasts, steps_per_day = forecast_persistence(table, leads), get_steps_per_day(table)
    for column, lead in enumerate(leads):
        rows, change = build_lightgbm_features(table, lead), table[TARGET].diff(lead).shift(-lead).to_numpy()
        for day_start in range(UNSCORED_DAYS * steps_per_day, len(table), steps_per_day):
            training_rows = np.arange(max(day_start - TRAINING_DAYS * steps_per_day, 0), day_start - lead)
            training_rows = training_rows[np.isfinite(change[training_rows])]
            model = create_lightgbm_model().fit(rows[training_rows], change[training_rows]).booster_
            forecasts[day_start : day_start + steps_per_day, column] += model.predict(
                rows[day_start : day_start + steps_per_day]
            )
    return forecasts
