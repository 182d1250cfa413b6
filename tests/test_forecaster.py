from copy import deepcopy
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from svr_online import Forecaster
from svr_online.forecaster import storage
from tests.heat.houses import WINTER, simulate_samples
from tests.support.zones import START, run_zone, simulate_series


def test_forecasts_match_those_of_a_zone():
    log = simulate_series(days=1)
    del log["heater"]  # a zone would also see a switch's duty cycle
    log["vent"].values[0] = log["radiation"].values[0] = 2
    inputs = sorted(log.keys() - {"temperature"})
    forecaster = Forecaster(inputs=inputs)
    for row, step in enumerate(run_zone(log)[1]):
        values = {name: log[name].values[row] for name in inputs}
        forecast = forecaster.update(step.sample.time, step.sample.target, values)
        assert np.array_equal(forecast.values, step.forecast.values)
    assert forecaster.refits > 50
    assert forecaster.support_vectors > 100


def test_missing_values_and_steps_are_allowed():
    forecaster = Forecaster(inputs=["outside"], step=timedelta(minutes=10))
    assert forecaster.update(START, None) is None
    forecast = forecaster.update(START.replace(tzinfo=None, hour=3, second=2), 20, {"outside": None})
    assert forecast.issued == START.timestamp() + 3 * 3600
    assert forecast.minutes == [10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize(
    "model",
    [
        {"kernel": "sigmoid"},
        {"kernel": {"name": "poly", "degree": 6}},
        {"kernel": "bspline"},
        {"loss": "least_squares"},
        {"loss": "huber", "predict": "level"},
    ],
)
def test_estimator_kernels_and_losses_are_accepted(model):
    temperature = simulate_series(days=0.5)["temperature"]
    forecasts = []
    for forecaster in (Forecaster(budget=50), Forecaster(budget=50, **model)):
        for time, value in zip(temperature.stamps.tolist(), temperature.values, strict=True):
            forecast = forecaster.update(time, value)
        forecasts.append(forecast.values)
    assert np.isfinite(forecasts).all()
    assert not np.array_equal(*forecasts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"step": "2h"}, "between 1s and 1h"),
        ({"step": "1s"}, "at most 1440 steps"),
        ({"horizon": "2d"}, "and 24h"),
        ({"kernel": "rfb"}, "rbf"),
        ({"tolerence": 1}, "tolerence: no such setting"),
        ({"C": -1}, "C"),
        ({"known_ahead": ["lamps"]}, "unknown inputs"),
        ({"inputs": ["boiler"], "roles": {"stove": "boiler"}}, "heater"),
        ({"inputs": ["boiler"], "dead_times": {"boiler": 10}}, "not a duration"),
        ({"timezone": "Mars"}, "time zone"),
        ({"kernel": "sigmoid", "loss": "least_squares"}, "diverge"),
    ],
)
def test_invalid_settings_raise_descriptive_error(settings, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(**settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((600, 20), "after the last"),
        ((900, 20, {"wind": 1}), "unknown inputs"),
        ((900, np.inf), "too large"),
        ((900, "warm"), "must be a number"),
        ((pd.NaT, 20), "not a time"),
        ((1.8e12, 20), "not a time"),
    ],
)
def test_invalid_sample_raises_and_leaves_state_unchanged(arguments, message):
    forecaster = Forecaster()
    forecaster.update(600, 20)
    with pytest.raises(ValueError, match=message):
        forecaster.update(*arguments)
    assert forecaster.update(900, 21).issued == 900


@pytest.fixture(scope="module")
def history():
    rows = {sample.time: (sample.target, *sample.step_means) for sample in simulate_samples(2.5)}
    frame = pd.DataFrame(rows.values(), columns=["temperature", "boiler", "outside"])
    return frame.set_index(pd.to_datetime(list(rows), unit="s", utc=True))


def create_heated_forecaster(**settings):
    return Forecaster(inputs=["boiler", "outside"], roles={"heater": "boiler"}, budget=50, **settings)


@pytest.fixture(scope="module")
def trained_forecaster(history):
    forecaster = create_heated_forecaster(
        horizon="3h", timezone="Europe/Lisbon", dead_times={"boiler": "10min"}
    )
    forecaster.learn(history[:576])
    return forecaster


def test_pandas_and_numpy_scalars_are_accepted():
    forecaster = Forecaster(inputs=["outside", "heater"], timezone="Europe/Berlin")
    inputs = pd.Series({"outside": pd.NA, "heater": np.True_})
    assert (
        forecaster.update(np.datetime64("2026-01-10T01:00"), np.float32(20), inputs).issued
        == START.timestamp()
    )
    assert forecaster.update(pd.Timestamp("2026-01-10T00:05Z"), pd.NA) is None


def test_learning_frame_equals_updating_row_by_row(history):
    row_forecaster, rows = create_heated_forecaster(), history[:80]
    for time, row in rows.iterrows():
        expected = row_forecaster.update(time, row["temperature"], row.drop("temperature"))
    shuffled = rows.sample(frac=1, random_state=0).rename_axis("time").reset_index().astype({"time": str})
    for frame in (rows, shuffled.convert_dtypes().assign(note="ignored")):
        assert np.array_equal(create_heated_forecaster().learn(frame).values, expected.values)


def test_resampled_rows_are_assigned_to_the_step_end_after_them(history):
    forecaster = create_heated_forecaster(step="15min")
    assert forecaster.learn(history[:5]).issued == history.index[6].timestamp()


@pytest.mark.parametrize(
    ("corrupt_frame", "message"),
    [
        (lambda frame: frame.drop(columns="outside"), "no column 'outside'"),
        (lambda frame: frame.reset_index(drop=True), "DatetimeIndex"),
        (lambda frame: frame.assign(boiler=["off"] * 4 + ["on"]), "boiler must be a number"),
    ],
)
def test_invalid_frame_raises_and_leaves_state_unchanged(history, corrupt_frame, message):
    forecaster = create_heated_forecaster()
    with pytest.raises(ValueError, match=message):
        forecaster.learn(corrupt_frame(history[:5]))
    assert forecaster.forecast is None


def test_forecast_converts_to_frame(trained_forecaster, history):
    frame = trained_forecaster.forecast.to_frame()
    assert frame.index.equals(history.index[576:612].tz_convert("Europe/Lisbon"))
    assert np.array_equal(frame["upper"], trained_forecaster.forecast.upper)


def test_what_if_answers_for_the_heater_and_the_weather(trained_forecaster):
    heater_off, heater_on = (trained_forecaster.what_if({"boiler": value}).values for value in (0, 1))
    late = trained_forecaster.what_if({"boiler": [0] * 18 + [1] * 18}).values
    assert heater_off[-1] < 10 < late[-1] < heater_on[-1]
    assert np.array_equal(late[:18], heater_off[:18])
    assert trained_forecaster.what_if({"boiler": 0, "outside": -20}).values[-1] < heater_off[-1] - 5
    assert trained_forecaster.minutes_without_heat(10) == 5 * (np.argmax(heater_off <= 10) + 1)
    assert trained_forecaster.can_hold(10)


@pytest.mark.parametrize(
    ("plans", "message"),
    [
        ({"boiler": [0, 1]}, "each of the next 36 steps"),
        ({"boiler": 100}, "between 0 and 1"),
        ({"outside": 0}, "known_ahead"),
        ({"stove": 0}, "unknown inputs"),
    ],
)
def test_what_if_rejects_invalid_plans(trained_forecaster, plans, message):
    with pytest.raises(ValueError, match=message):
        trained_forecaster.what_if(plans)


def test_what_if_error_names_the_missing_data(history):
    with pytest.raises(ValueError, match="no input has the role"):
        Forecaster().what_if({"heater": 0})
    forecaster = create_heated_forecaster()
    forecaster.learn(history[:5])
    assert forecaster.heat_balance is None
    with pytest.raises(ValueError, match="needs a day"):
        forecaster.what_if({"boiler": 0})


def test_rows_after_last_temperature_are_the_heater_plan(history):
    frame = history[:612].copy()
    frame.iloc[576:] = np.nan, 0, np.nan
    forecaster = create_heated_forecaster(horizon="3h", known_ahead=["boiler"])
    assert np.array_equal(forecaster.learn(frame).values, forecaster.what_if({"boiler": 0}).values)
    warm = forecaster.update(frame.index[576], 16, {"boiler": 0, "outside": 0}, plans={"boiler": 1})
    assert warm.values[-1] > 18


def test_learned_parameters_match_simulated_house(trained_forecaster):
    balance = trained_forecaster.heat_balance  # after two days, so the tolerances are wide
    assert balance.gain == pytest.approx(3600 * WINTER.heater_power / WINTER.air_capacity, rel=0.25)
    assert balance.loss == pytest.approx(3600 * 5.6 / WINTER.air_capacity, rel=0.4)
    assert balance.time_constant_minutes == pytest.approx(WINTER.air_capacity / 8.6 / 60, rel=0.4)
    assert balance.dead_time_minutes == 10
    assert trained_forecaster.input_weights["boiler"] > 0.9 > trained_forecaster.input_weights["outside"]
    assert 13 < trained_forecaster.tonight().value < 17 < trained_forecaster.today().value


def test_loaded_forecaster_continues_identically(trained_forecaster, history, tmp_path):
    trained_forecaster.save(tmp_path / "house")
    forecasters = deepcopy(trained_forecaster), Forecaster.load(tmp_path / "house")
    pd.testing.assert_frame_equal(
        *(forecaster.what_if({"boiler": 0}).to_frame() for forecaster in forecasters), check_exact=True
    )
    pd.testing.assert_frame_equal(
        *(forecaster.learn(history[576:]).to_frame() for forecaster in forecasters), check_exact=True
    )


def test_file_with_incompatible_snapshot_is_relearned(trained_forecaster, tmp_path):
    trained_forecaster.save(path := tmp_path / "house")
    settings, timezone, state = storage.read_file(path)
    storage.write_file(path, settings, timezone, state | {"learner": {"older": 1}})
    assert Forecaster.load(path).heat_balance == trained_forecaster.heat_balance


def test_truncated_file_raises(trained_forecaster, tmp_path):
    trained_forecaster.save(path := tmp_path / "house")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match="damaged"):
        Forecaster.load(path)
