"""The `prime` and `export` commands."""

import csv
from datetime import UTC, datetime

import pytest

from svr_online.config import ZoneSettings
from svr_online.errors import UserError
from tests.cli.commands import run_cli
from tests.service.house import (
    SIGNAL_NAMES,
    START,
    build_zone_config,
    open_stored_harness,
    replay_forecasts,
    simulate_readings,
)
from tests.support.daemon import write_config
from tests.support.ports import find_free_port

ROWS = simulate_readings(200)


def write_log(path, rows, header=SIGNAL_NAMES, convert=lambda name, value: value):
    lines = [",".join(["time", *header])]
    for start_index in range(0, len(rows), 3):
        row = rows[start_index : start_index + 3]
        time = datetime.fromtimestamp(row[0][1], UTC).isoformat()
        lines.append(",".join([time, *(str(convert(name, value)) for name, _, value in row)]))
    path.write_text("\n".join(lines))
    return path


def export_rows(config, *options):
    return list(csv.DictReader(run_cli("export", "--config", config, *options).splitlines()))


def flatten_values(rows):
    return [float(row[name]) for row in rows for name in SIGNAL_NAMES]


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path, find_free_port(), {"house": build_zone_config()})


def test_primed_zone_forecasts_the_same_as_an_uninterrupted_replay(config, tmp_path):
    assert "It is ready" in run_cli("prime", write_log(tmp_path / "log.csv", ROWS[:300]), "--config", config)
    with open_stored_harness(tmp_path / "state.db") as harness:
        harness.send_readings(ROWS[300:])
    assert harness.forecasts == {
        timestamp: forecast
        for timestamp, forecast in replay_forecasts(ROWS).items()
        if timestamp >= ROWS[300][1]
    }


def test_prime_keeps_stored_samples_and_rejects_a_state_file_in_use(config, tmp_path):
    log = write_log(tmp_path / "log.csv", ROWS[:450], convert=lambda name, value: value + (name == "outside"))
    with open_stored_harness(tmp_path / "state.db") as harness:
        harness.send_readings(ROWS[300:], batch_size=30)
        assert flatten_values(export_rows(config)) == [value for _, _, value in ROWS[300:]]
        with pytest.raises(UserError, match="in use"):
            run_cli("prime", log, "--config", config)
    assert "Added 100 samples" in run_cli("prime", log, "--config", config)
    assert "Added 0 samples" in run_cli("prime", log, "--config", config)
    assert flatten_values(export_rows(config)) == [
        value + (name == "outside" and index < 300) for index, (name, _, value) in enumerate(ROWS)
    ]


def test_active_alert_survives_priming_with_a_newer_log_and_then_ends(tmp_path):
    zone = build_zone_config(["temperature"], limits={"low": 8})
    config, settings = (
        write_config(tmp_path, find_free_port(), {"house": zone}),
        ZoneSettings.model_validate(zone),
    )
    temperatures = ROWS[::3]
    with open_stored_harness(tmp_path / "state.db", settings) as harness:
        harness.send_readings([(name, timestamp, value - 12) for name, timestamp, value in temperatures[:10]])
    run_cli("prime", write_log(tmp_path / "log.csv", ROWS[:300]), "--config", config)
    with open_stored_harness(tmp_path / "state.db", settings) as harness:
        harness.send_readings(temperatures[100:120])
        changes = [record["change"] for _, record in harness.runner.journal.store.load_alerts("house")]
    assert (changes[0], changes.count("began")) == ("began", changes.count("ended"))


def test_prime_converts_fahrenheit_and_requires_an_explicit_unit(tmp_path):
    def convert_to_fahrenheit(name, value):
        return value if name == "heater" else round(value * 1.8 + 32, 2)

    zone = build_zone_config()
    zone["signals"]["outside"]["unit"] = "C"
    config = write_config(tmp_path, find_free_port(), {"with_units": zone, "without_units": zone})
    log_with_units = write_log(
        tmp_path / "a.csv", ROWS, ["temperature (°F)", "outside (°F)", "heater"], convert_to_fahrenheit
    )
    log_without_units = write_log(tmp_path / "b.csv", ROWS, convert=convert_to_fahrenheit)
    with pytest.raises(UserError, match="--unit"):
        run_cli("prime", log_without_units, "--config", config, "--zone", "without_units")
    run_cli("prime", log_without_units, "--config", config, "--zone", "without_units", "--unit", "F")
    run_cli("prime", log_with_units, "--config", config, "--zone", "with_units")
    for name in ("with_units", "without_units"):
        assert flatten_values(export_rows(config, "--zone", name)) == [value for _, _, value in ROWS]


def test_export_is_replayable_escapes_formulas_and_never_overwrites_the_state(tmp_path):
    zone = build_zone_config()
    zone["signals"]["outside"]["column"] = "=1+1"
    config = write_config(tmp_path, find_free_port(), {"house": zone})
    with pytest.raises(UserError, match="no state"):
        export_rows(config)
    log = write_log(tmp_path / "log.csv", ROWS, ["temperature", "=1+1", "heater"])
    run_cli("prime", log, "--config", config)
    run_cli("export", "--config", config, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().startswith("time,temperature,heater,'=1+1\n")
    assert run_cli("replay", tmp_path / "out.csv", "--config", config) == run_cli(
        "replay", log, "--config", config
    )
    with pytest.raises(UserError, match="overwritten"):
        export_rows(config, "-o", tmp_path / "state.db")
    write_config(tmp_path, find_free_port(), {"other": zone})
    with pytest.raises(UserError, match="choose from: house"):
        export_rows(config)
    assert len(export_rows(config, "--zone", "house")) == 200


def test_export_of_alerts_is_a_frost_record_in_the_display_unit(tmp_path):
    zone = build_zone_config(["temperature"], limits={"low": "41F"})
    zone |= {"target": "=air", "signals": {"=air": zone["signals"]["temperature"]}}
    config = write_config(tmp_path, find_free_port(), {"house": zone})
    # An hour past the limit with its low at the sixth reading, and later a frost that has not ended.
    frost = [4.5] * 5 + [2.5] + [4.5] * 6
    values = [7.1, 7.2] * 6 + frost + [7.1, 7.2] * 60 + [4.0, 4.1]
    with open_stored_harness(tmp_path / "state.db", ZoneSettings.model_validate(zone)) as harness:
        harness.send_readings([("=air", START + 300 * index, value) for index, value in enumerate(values)])
    ended, standing = (row for row in export_rows(config, "--alerts") if row["level"] == "critical")
    reached, coldest = (datetime.fromtimestamp(START + 300 * index, UTC).isoformat() for index in (12, 17))
    expected = {"kind": "too_cold", "signal": "'=air", "limit": "41.0", "extreme": "36.5", "unit": "F"}
    assert ended.items() >= (expected | {"reached": reached, "extreme_time": coldest}).items()
    assert 60 <= int(ended["minutes_critical"]) <= 90
    assert ended["began"] <= ended["warned"] <= reached < ended["ended"] < standing["began"]
    assert (standing["ended"], standing["minutes_critical"], standing["extreme"]) == ("", "", "")
