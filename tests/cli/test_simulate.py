import csv
import json
from pathlib import Path

import pytest
import yaml

from svr_online.errors import UserError
from tests.cli.commands import run_cli
from tests.support.broker import Broker
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import find_free_port, wait_until

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
SIMULATE_ONE_DAY = ("simulate", "--days", 1, "--timezone", "UTC")


def test_csv_reflects_the_fault_seed_and_dead_time_options(tmp_path):
    text = run_cli(
        *SIMULATE_ONE_DAY, "--start", "2026-01-15", "--interval", "1h", "--fault", "dead-sensor,2h,3h"
    )
    rows = list(csv.DictReader(text.splitlines()))
    assert (len(rows), rows[0]["time"]) == (24, "2026-01-15T00:00:00+00:00")
    assert [hour for hour, row in enumerate(rows) if not row["temperature"]] == [2, 3, 4]
    run_cli(*SIMULATE_ONE_DAY, "-o", tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_text() == run_cli(*SIMULATE_ONE_DAY)
    assert (
        run_cli(*SIMULATE_ONE_DAY, "--seed", 1)
        != run_cli(*SIMULATE_ONE_DAY)
        != run_cli(*SIMULATE_ONE_DAY, "--heater-dead-time", "0s")
    )


@pytest.mark.parametrize(
    "options",
    [
        ("--fault", "fire,1h"),
        ("--start", "soon"),
        ("--interval", "0s"),
        ("--interval", "5"),
        ("--mqtt", "a:b"),
    ],
    ids=str,
)
def test_error_names_the_invalid_option(options):
    with pytest.raises(UserError, match=options[0][2:]):
        run_cli(*SIMULATE_ONE_DAY, *options)


def test_unreachable_broker_raises_a_user_error():
    with pytest.raises(UserError, match="No connection"):
        run_cli(*SIMULATE_ONE_DAY, "--mqtt", f"127.0.0.1:{find_free_port()}")


def test_example_config_forecasts_the_same_over_mqtt_as_in_replay(tmp_path):
    zones = yaml.safe_load((CONFIG_DIRECTORY / "simulator.yaml").read_text())["zones"]
    with Broker(tmp_path) as broker:
        config, client = write_config(tmp_path, broker.port, zones), broker.create_client()
        with run_daemon_thread(config) as (_, web):
            web.wait_until_ready()
            run_cli(*SIMULATE_ONE_DAY, "--start", "2026-03-01", "--config", config, "--speed", "inf")
            wait_until(lambda: len(client.get_payloads("/forecast")) == 288)
    run_cli(*SIMULATE_ONE_DAY, "-o", tmp_path / "log.csv")
    run_cli("replay", tmp_path / "log.csv", "--config", config, "--forecasts", tmp_path / "forecasts.csv")
    rows = csv.DictReader((tmp_path / "forecasts.csv").read_text().splitlines())
    live_forecasts = [
        (payload["issued"], point["forecast"])
        for payload in client.get_json_payloads("/forecast")
        for point in payload["points"]
    ]
    assert live_forecasts == [(row["issued"], float(row["forecast"])) for row in rows]


def test_paper_config_replays_a_log_with_another_target_column(tmp_path):
    (log := tmp_path / "log.csv").write_text(
        run_cli(*SIMULATE_ONE_DAY).replace("temperature", "Air temperature (°C)")
    )
    summary = json.loads(
        run_cli("replay", log, "--config", CONFIG_DIRECTORY / "paper.yaml", "--target", "air", "--json")
    )
    assert 0 < summary["refits"] <= 288 / 12
