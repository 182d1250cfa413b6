"""The Compose stack, as far as it can be tested without Docker."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.broker import Broker
from tests.support.daemon import run_daemon_process, write_config
from tests.support.ports import wait_until
from tests.support.prometheus import needs_prometheus

COMPOSE = Path(__file__).parents[2] / "deploy/compose"
SERVICES = yaml.safe_load((COMPOSE / "compose.yaml").read_bytes())["services"]


def get_mounted_files(service):
    """Map each bind-mounted container path of `service` to its file in the repository."""
    mounts = (volume.split(":") for volume in service["volumes"] if volume.startswith("."))
    return {Path(target): COMPOSE / source for source, target, _ in mounts}


def test_ports_are_published_on_loopback_only():
    hosts = {port.split(":")[0] for service in SERVICES.values() for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}


def test_no_password_has_a_default():
    passwords = {
        value
        for service in SERVICES.values()
        for name, value in service.get("environment", {}).items()
        if "PASSWORD" in name
    }
    assert {value.partition(":?")[0] for value in passwords} == {"${MQTT_PASSWORD", "${GRAFANA_PASSWORD"}


def test_every_mounted_file_exists():
    files = [file for service in SERVICES.values() for file in get_mounted_files(service).values()]
    assert {file.is_file() for file in files} == {True}


@needs_prometheus
def test_prometheus_accepts_its_files_as_mounted(tmp_path):
    for container_path, file in get_mounted_files(SERVICES["prometheus"]).items():
        shutil.copy(file, tmp_path / container_path.relative_to("/etc/prometheus"))
    subprocess.run(["promtool", "check", "config", tmp_path / "prometheus.yml"], check=True)


def test_simulated_history_completes_the_warm_up_and_simulator_readings_arrive(tmp_path):
    zones = yaml.safe_load((COMPOSE / "config.yaml").read_bytes())["zones"]
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{sys.prefix}/bin:{os.defpath}"}}
    history_command = [
        part.replace("$$", "$").replace("/tmp/", "") for part in SERVICES["history"]["entrypoint"]
    ]
    with Broker(tmp_path) as broker:
        config = write_config(tmp_path, broker.port, zones)
        subprocess.run(history_command, check=True, **options)
        with run_daemon_process(config) as (_, web):
            web.wait_until_ready()
            wait_until(lambda: web.get_metric("warm_up_ratio", horizon="60m") == 1)
            subprocess.run(
                history_command, check=True, **options
            )  # as on a second `up`, with the state locked
            simulator_command = ["svr-online", *SERVICES["simulator"]["command"], "--days", "0.0001"]
            subprocess.run(simulator_command, check=True, **options)
            wait_until(lambda: web.get_metric("measured_celsius"))
