"""A real Home Assistant, which `.ci/run` installs, in a child process."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "svr-online")
PYTHON_PATH = CACHE_DIRECTORY / "home-assistant/bin/python"

needs_home_assistant = pytest.mark.skipif(
    not (CACHE_DIRECTORY / "home-assistant/installed").exists(),
    reason="Home Assistant is not installed; .ci/install-servers installs it",
)


class HomeAssistant:
    def __init__(self, process):
        self._process = process

    def send_request(self, method_name, **arguments):
        """Call a method of `RequestHandler` in the child process, and return its result."""
        print(json.dumps([method_name, arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def get_entity(self, entity_id):
        """Return the attributes and `state` of `entity_id`, or an empty dict if it does not exist."""
        return self.send_request("get_entities").get(entity_id, {})

    def get_state(self, entity_id):
        return self.get_entity(entity_id).get("state")


@contextmanager
def run_home_assistant(directory, broker_port, automations):
    """Run Home Assistant. Its settings and home-assistant.log persist in `directory` across restarts."""
    settings = {
        "homeassistant": {"unit_system": "metric", "time_zone": "UTC", "country": "NL"},
        "recorder": {"commit_interval": 0},
        "automation": automations,
    }
    (directory / "configuration.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    command = [
        PYTHON_PATH,
        "-I",
        Path(__file__).with_name("home_assistant_boot.py"),
        directory,
        str(broker_port),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield HomeAssistant(process)
            process.stdin.close()
            assert process.wait(120) == 0
        finally:
            process.kill()
