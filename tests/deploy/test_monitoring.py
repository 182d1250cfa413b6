"""The dashboard and the rules, against a real Prometheus that scrapes the daemon."""

import json
import math
import re
import subprocess
import time
from functools import partial
from itertools import islice
from pathlib import Path
from string import Template

import pytest
import yaml

from simulators import House, Hygrometer, simulate
from tests.cli.commands import run_cli
from tests.support.broker import Broker
from tests.support.daemon import run_daemon_process, write_config
from tests.support.ntfy import Webhook
from tests.support.open_meteo import run_open_meteo_mock
from tests.support.ports import wait_until
from tests.support.prometheus import needs_prometheus, run_prometheus
from tests.support.zones import START

ROOT = Path(__file__).parents[2]
RULES_FILE = ROOT / "deploy/prometheus/rules.yml"
RULE_TESTS = Path(__file__).with_name("rules_test.yml")
RULES = [rule for group in yaml.safe_load(RULES_FILE.read_bytes())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_bytes())
TEMPLATE_VARIABLES = {"zone": "house 1", "horizon": "60m"}


def parametrize_items(items, id_key):
    return pytest.mark.parametrize("item", items, ids=lambda item: item[id_key])


def build_service_settings(weather, webhook):
    return {
        "weather": {"latitude": 52, "longitude": 4, "url": weather.url},
        "notify": {"urls": [webhook.url]},
    }


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    """Queries a Prometheus that scraped a zone as it learned, rejected a reading and exceeded a limit."""
    directory = tmp_path_factory.mktemp("monitoring")
    zone = yaml.safe_load((ROOT / "config/simulator.yaml").read_bytes())["zones"]["simulator"]
    zones = {TEMPLATE_VARIABLES["zone"]: zone | {"limits": {"low": 40, "high": 50}}}
    observations = simulate(START, interval=300, house=House(hygrometer=Hygrometer()))
    with (
        Broker(directory) as broker,
        run_open_meteo_mock(int(time.time())) as weather,
        Webhook() as webhook,
        run_daemon_process(
            config := write_config(directory, broker.port, zones, **build_service_settings(weather, webhook))
        ) as (_, web),
        run_prometheus(directory, web.port) as query,
    ):
        client = broker.create_client()
        web.wait_until_ready()
        # In two parts, so that the counters rise between scrapes.
        for step_count in (5 * 288, 288):
            client.publish("simulator/greenhouse", "{garbled")
            for observation in islice(observations, step_count):
                client.publish("simulator/greenhouse", {"time": observation.time, **observation.readings})
            expression = f"svr_online_forecast_timestamp_seconds >= {observation.time - 300}"
            wait_until(partial(query, expression))
        run_cli("silence", "all", "1h", "--config", config)
        yield query


@needs_prometheus
@parametrize_items(DASHBOARD["panels"], "title")
def test_every_query_of_a_panel_returns_data(item, query):
    legends = set()
    for target in item["targets"]:
        expression = Template(target["expr"]).substitute(TEMPLATE_VARIABLES)
        if "offset" in expression:  # evaluate one horizon ahead, when the current forecasts are due
            expression = f"last_over_time(({expression})[2s:1s] offset -{TEMPLATE_VARIABLES['horizon']})"
        series = wait_until(partial(query, expression), timeout=5)
        assert all(math.isfinite(float(sample["value"][1])) for sample in series)
        legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
        legends |= {legend.format_map(sample["metric"]) for sample in series}
    assert {override["matcher"]["options"] for override in item["fieldConfig"]["overrides"]} <= legends


def test_panels_do_not_overlap():
    cells = [
        (x, y)
        for position in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for x in range(position["x"], position["x"] + position["w"])
        for y in range(position["y"], position["y"] + position["h"])
    ]
    assert len(cells) == len(set(cells))


@needs_prometheus
def test_the_state_panel_shows_one_state_or_down_without_data(query):
    (panel,) = (panel for panel in DASHBOARD["panels"] if panel["title"] == "State")
    expression = Template(panel["targets"][0]["expr"])
    states = [
        [sample["metric"]["state"] for sample in query(expression.substitute(zone=zone))]
        for zone in (TEMPLATE_VARIABLES["zone"], "gone")
    ]
    assert states == [["forecasting"], ["down"]]


@needs_prometheus
def test_template_variables_list_the_zone_and_its_horizons(query):
    source, *variables = DASHBOARD["templating"]["list"]
    assert [variable["name"] for variable in variables] == list(TEMPLATE_VARIABLES)
    for variable in variables:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        label_values = {
            sample["metric"][label] for sample in query(Template(selector).substitute(TEMPLATE_VARIABLES))
        }
        assert TEMPLATE_VARIABLES[variable["name"]] in label_values
    datasource_uids = {item["datasource"]["uid"] for item in DASHBOARD["panels"] + variables}
    assert datasource_uids == {"${" + source["name"] + "}"}


@needs_prometheus
@parametrize_items(RULES, "alert")
def test_a_rule_reads_series_that_the_daemon_exports(item, query):
    selectors = re.findall(r"\b(?:svr_online_\w+|up\b)(?:\{.*?\})?", item["expr"])
    assert selectors
    assert [selector for selector in selectors if not query(selector)] == []


@needs_prometheus
def test_the_rules_pass_their_unit_tests():
    subprocess.run(["promtool", "test", "rules", RULE_TESTS], check=True)


def test_every_rule_fires_in_a_unit_test():
    tests = yaml.safe_load(RULE_TESTS.read_bytes())["tests"]
    fired_alerts = {
        case["alertname"] for test in tests for case in test["alert_rule_test"] if "exp_alerts" in case
    }
    assert fired_alerts == {rule["alert"] for rule in RULES}


def test_the_manual_lists_every_rule():
    documented_rules = re.findall(
        r"^\| `(\w+)` \| (critical|warning|info) ", (ROOT / "docs/metrics.md").read_text(), re.M
    )
    assert documented_rules == [(rule["alert"], rule["labels"]["severity"]) for rule in RULES]
