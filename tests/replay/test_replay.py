"""`svr-online replay`, from the file to the output."""

import json

import numpy as np
import pandas as pd
import pytest

from svr_online.errors import UserError
from tests.cli import commands
from tests.support.zones import build_series, run_zone, simulate_series, write_csv


@pytest.fixture(scope="module")
def log():
    return simulate_series(days=2, seed=3)


@pytest.fixture
def path(log, tmp_path):
    return write_csv(tmp_path / "log.csv", log)


def invoke_replay(*arguments):
    return commands.run_cli("replay", "--timezone", "UTC", *arguments)


def get_summary(*arguments):
    return json.loads(invoke_replay(*arguments, "--json"))


def get_forecasts(path, *arguments):
    invoke_replay(path, *arguments, "--forecasts", path.with_name("out.csv"))
    return pd.read_csv(path.with_name("out.csv"))


def test_summary_lists_each_horizon_beside_persistence(path):
    text = invoke_replay(path, "--target", "TEMP", "--low", 15.5)
    assert all(part in text for part in ("576 samples", "60 min", '"No change"', "heater 10 min", "too cold"))


@pytest.mark.parametrize("horizon", ["1h", "20h"])
def test_forecast_csv_matches_zone_forecasts_and_json_scores(log, path, horizon):
    table = get_forecasts(path, "--target", "temperature", "--horizon", horizon)
    assert list(table) == ["issued", "minutes", "forecast", "lower", "upper", "measured"]
    assert table.issued[0] == "2026-01-10T00:00:00+00:00"
    expected = np.concatenate([step.forecast.values for step in run_zone(log, horizon=horizon)[1]])
    assert np.allclose(table.forecast, expected, rtol=1e-6)

    hour_ahead = table[table.minutes == 60].assign(persistence=log["temperature"].values)
    assert np.array_equal(hour_ahead.measured, hour_ahead.persistence.shift(-12), equal_nan=True)
    hour_ahead = hour_ahead.dropna()
    assert get_summary(path, "--target", "temperature", "--horizon", horizon)["horizons"][
        11
    ] == pytest.approx(
        {
            "minutes": 60,
            "scored": len(hour_ahead),
            "mae": (hour_ahead.measured - hour_ahead.forecast).abs().mean(),
            "no_change_mae": (hour_ahead.measured - hour_ahead.persistence).abs().mean(),
            "coverage": hour_ahead.measured.between(hour_ahead.lower, hour_ahead.upper).mean(),
        },
        rel=1e-4,
    )


def test_localized_spreadsheet_gives_identical_forecasts(path):
    table = pd.read_csv(path, parse_dates=["time"]).iloc[:, ::-1].rename(columns=str.upper)
    other = path.with_name("other.csv")
    other.write_text(
        "Gewächshaus 1\n\n" + table.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False)
    )
    assert get_forecasts(other, "--target", "temperature").equals(
        get_forecasts(path, "--target", "temperature")
    )


def test_alerts_are_episodes_with_lead_times(path):
    alerts = get_summary(path, "--target", "temperature", "--low", 15.5)["alerts"]
    assert {alert["kind"] for alert in alerts} == {"too_cold"}
    assert alerts[0]["level"] == "critical"
    assert alerts[0]["time"] <= alerts[0]["reached"] < alerts[0]["ended"] <= alerts[1]["time"]
    assert alerts[-1]["notice_minutes"] > 20


def test_configuration_maps_columns_and_converts_limits_to_log_unit(path):
    config = path.with_name("config.yaml")
    config.write_text(
        "zones: {a: {target: air, limits: {low: 15.5}, signals: {air: {column: temp}, heater: {}}}}"
    )
    celsius = get_summary(path, "--config", config)
    table = pd.read_csv(path)
    table.assign(temperature=table.temperature * 1.8 + 32).to_csv(path, index=False)
    fahrenheit = get_summary(path, "--config", config, "--unit", "f")
    assert (celsius["inputs"], fahrenheit["unit"]) == (["heater"], "F")
    assert fahrenheit["alerts"][0]["reached"] == celsius["alerts"][0]["reached"]
    assert fahrenheit["horizons"][-1]["mae"] == pytest.approx(1.8 * celsius["horizons"][-1]["mae"], rel=0.03)


def test_nights_include_measured_low_in_log_unit(log, path):
    first, second = get_summary(convert_to_fahrenheit(path, " F"), "--target", "temperature", "--low", 70)[
        "nights"
    ]
    assert (first["issued"], second["measured"]) == ("2026-01-10T18:00:00+00:00", None)
    assert first["measured"] == pytest.approx(log["temperature"].values[217:385].min() * 1.8 + 32)
    assert 40 < second["lower"] < second["low"] < second["upper"] < 70
    assert second["chance"] > 0.9


def convert_to_fahrenheit(path, suffix):
    table = pd.read_csv(path)
    table[["temperature", "outside"]] = (table[["temperature", "outside"]] * 1.8 + 32).round(6)
    table.rename(columns={"temperature": f"temperature{suffix}"}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("suffix", ["", " (°F)"])
def test_alerts_are_identical_in_celsius_and_fahrenheit(path, suffix):
    celsius = get_summary(path, "--target", "temperature", "--low", 15.5, "--high", 20.5)
    fahrenheit = get_summary(
        convert_to_fahrenheit(path, suffix), "--target", "temp", "--low", 59.9, "--high", "20.5C"
    )
    assert (fahrenheit["unit"], fahrenheit["unit_is_assumed"]) == ("F", not suffix)
    assert all("°F" in alert["text"] for alert in fahrenheit["alerts"])
    level_histories = [
        [(alert["levels"], alert["ended"]) for alert in summary["alerts"]]
        for summary in (celsius, fahrenheit)
    ]
    assert len(level_histories[0]) > 2
    assert level_histories[0] == level_histories[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--low", 12), "--low 12 looks like °C. Write 12C, or 12F"),
        (("--low", 50, "--high", 32), "--high 32 looks like °C"),
        (("--unit", "C"), "is in °F, but --unit says °C"),
    ],
)
def test_unit_mismatch_raises_user_error(path, arguments, message):
    with pytest.raises(UserError, match=message):
        invoke_replay(convert_to_fahrenheit(path, " (Fahrenheit)"), "--target", "temperature", *arguments)


def test_configured_celsius_overrides_fahrenheit_inference(tmp_path):
    path = write_csv(
        tmp_path / "log.csv", {"temperature": build_series("temperature", 60 + np.sin(np.arange(80)))}
    )
    config = tmp_path / "config.yaml"
    config.write_text("zones: {pipe: {target: temperature, signals: {temperature: {unit: C}}}}")
    assert (get_summary(path, "--target", "temp")["unit"], get_summary(path, "--config", config)["unit"]) == (
        "F",
        "C",
    )


def test_role_defaults_to_column_name_unless_specified(path):
    assert get_summary(path, "--target", "temperature")["roles"] == {"heater": "heater", "outside": "outside"}
    summary = get_summary(path, "--target", "temperature", "--role", "Sun=radi", "--role", "weather=outside")
    assert summary["roles"] == {"heater": "heater", "sun": "radiation", "weather": "outside"}
    assert summary["known_ahead"] == ["outside"]


def test_excessive_reporting_interval_raises_user_error(tmp_path):
    path = write_csv(tmp_path / "log.csv", simulate_series(days=10, interval=12 * 3600))
    with pytest.raises(UserError, match="12 h apart"):
        invoke_replay(path, "--target", "temperature")


@pytest.mark.parametrize(("interval", "minutes"), [(60, 5), (420, 5), (880, 15), (3600, 60), (7200, 60)])
def test_default_step_follows_reporting_interval(tmp_path, interval, minutes):
    path = write_csv(tmp_path / "log.csv", simulate_series(days=1, interval=interval))
    assert get_summary(path, "--target", "temperature", "--horizon", "2h")["step_minutes"] == minutes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--target.*'outside'"),
        (("--target", "humidity"), "no column 'humidity'.*'outside'"),
        (("--target", "temperature", "--step", "5"), "step: '5' is not a duration"),
        (("--target", "temperature", "--horizon", "1min"), "between one step"),
        (("--target", "temperature", "--low", 9, "--high", 8), "must be below"),
        (("--target", "temperature", "--known-ahead", "temperature"), "cannot be known ahead"),
        (("--target", "temperature", "--forecasts", "no/such/directory.csv"), "Cannot write"),
        (("--target", "temperature", "--low", "cold"), "--low: this is not a temperature"),
        (("--target", "temperature", "--role", "boiler=heater"), "The roles are heater"),
        (("--zone", "a"), "--config"),
    ],
)
def test_invalid_options_raise_user_error(path, arguments, message):
    with pytest.raises(UserError, match=message):
        invoke_replay(path, *arguments)


def test_short_log_reports_required_length_and_preserves_existing_output(tmp_path):
    path, output_path = write_csv(tmp_path / "log.csv", simulate_series(days=0.05)), tmp_path / "out.csv"
    output_path.write_text("previous output")
    with pytest.raises(UserError, match=r"14 samples.*4\.5 hours"):
        invoke_replay(path, "--target", "temperature", "--forecasts", output_path)
    assert output_path.read_text() == "previous output"
    assert sorted(tmp_path.iterdir()) == [path, output_path]


def test_too_many_columns_require_input_option(log, tmp_path):
    path = write_csv(tmp_path / "log.csv", log | {f"probe {n}": log["outside"] for n in range(100)})
    with pytest.raises(UserError, match="--input"):
        invoke_replay(path, "--target", "temperature")
    assert get_summary(path, "--target", "temperature", "--input", "probe 1")["inputs"] == ["probe 1"]


def test_output_path_equal_to_log_path_is_refused(path):
    with pytest.raises(UserError, match="also an input"):
        invoke_replay(path, "--target", "temperature", "--forecasts", path)
