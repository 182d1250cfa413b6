"""The unit and its sample configuration."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.broker import Broker
from tests.support.daemon import run_daemon_process, write_config
from tests.support.ports import wait_until

SYSTEMD = Path(__file__).parents[2] / "deploy/systemd"

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


@pytest.fixture
def unit(tmp_path):
    """A copy of the unit whose ExecStart exists on this machine."""
    path = tmp_path / "svr-online.service"
    path.write_text((SYSTEMD / path.name).read_text().replace("/opt/svr-online", sys.prefix))
    return path


@needs_systemd
def test_systemd_accepts_the_unit(unit):
    # Without this option a misspelt setting is only a warning.
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], check=True)


@needs_systemd
def test_unit_exposure_score_is_within_the_threshold(unit):
    subprocess.run(["systemd-analyze", "security", "--offline=yes", "--threshold=20", unit], check=True)


def test_sample_configuration_reads_a_tasmota_probe(tmp_path):
    zones = yaml.safe_load((SYSTEMD / "config.yaml").read_bytes())["zones"]
    with (
        Broker(tmp_path) as broker,
        run_daemon_process(write_config(tmp_path, broker.port, zones)) as (_, web),
    ):
        web.wait_until_ready()
        payload = {"DS18B20": {"Id": "01A2", "Temperature": 21.4}, "TempUnit": "C"}
        broker.create_client().publish("tele/house1/SENSOR", payload)
        assert wait_until(lambda: web.get_metric("measured_celsius")) == 21.4
