"""The system calls of a daemon with every feature enabled, against the sandbox of the unit and container."""

import mmap
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.cli.commands import run_cli
from tests.support.broker import Broker
from tests.support.daemon import run_daemon_process, write_config
from tests.support.ntfy import Webhook
from tests.support.open_meteo import run_open_meteo_mock
from tests.support.ports import wait_until

UNIT = (Path(__file__).parents[2] / "deploy/systemd/svr-online.service").read_text()
ZONES = {"house": {"target": "air", "limits": {"low": 5}, "signals": {"air": {"topic": "air"}}}}

pytestmark = pytest.mark.skipif(
    not (shutil.which("strace") and shutil.which("systemd-analyze")),
    reason="strace or systemd is not installed",
)


def get_unit_setting(name):
    return " ".join(re.findall(f"^{name}=(.*)", UNIT, re.MULTILINE)).split()


def expand_syscall_group(group):
    listing = subprocess.run(
        ["systemd-analyze", "syscall-filter", group], capture_output=True, text=True, check=True
    )
    names = re.findall(r"^ +([@\w-]+)$", listing.stdout, re.MULTILINE)
    return set().union(*(expand_syscall_group(name) if name.startswith("@") else {name} for name in names))


def trace_daemon(directory):
    """Return the strace output of a weather request, a notification, a heartbeat and a control command."""
    trace = directory / "trace"
    with Broker(directory) as broker, run_open_meteo_mock(int(time.time())) as weather, Webhook() as webhook:
        config = write_config(
            directory,
            broker.port,
            ZONES,
            weather={"latitude": 52, "longitude": 4, "url": weather.url},
            notify={"urls": [webhook.url], "heartbeat": f"http://127.0.0.1:{webhook.port}/alive"},
        )
        options = {
            "wrapper": ["strace", "--daemonize", "--follow-forks", "--output", trace],
            "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        }
        with run_daemon_process(config, **options) as (child, web):
            web.wait_until_ready()
            client = broker.create_client()
            wait_until(lambda: client.publish("air", "2.5", wait=True) or webhook.messages)
            wait_until(lambda: weather.queries and webhook.requested_paths)
            assert "silenced" in run_cli("silence", "house", "2h", "--config", config)
            child.terminate()
            assert child.wait(60) == 0
    wait_until(lambda: re.search(rf"^{child.pid} +\+\+\+ exited", trace.read_text(), re.MULTILINE))
    return trace.read_text()


def test_sandbox_allows_weather_requests_notifications_and_the_control_socket(tmp_path):
    trace = trace_daemon(tmp_path)

    allowed_syscalls = set()
    for group in get_unit_setting("SystemCallFilter"):
        allowed_syscalls = (
            allowed_syscalls - expand_syscall_group(group[1:])
            if group.startswith("~")
            else allowed_syscalls | expand_syscall_group(group)
        )
    allowed_syscalls |= {"fchown"} if os.geteuid() == 0 else set()  # SQLite calls it only as root
    assert {"execve", "bind"} <= set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE)) <= allowed_syscalls

    families = set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace))
    assert {"AF_UNIX", "AF_INET"} <= families <= set(get_unit_setting("RestrictAddressFamilies"))

    # MemoryDenyWriteExecute. On importing ctypes, libffi requests one such page, and maps a file if refused.
    libffi_request = f"mmap(NULL, {mmap.PAGESIZE}, PROT_READ|PROT_WRITE|PROT_EXEC"
    denied_calls = re.findall(r"mmap\(.*PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)
    assert set(denied_calls) <= {libffi_request}

    # In the unit and the container, only the state directory and a private /tmp are writable.
    written_paths = re.findall(r'"(/[^"]*)", O_(?:WRONLY|RDWR)', trace) + re.findall(
        r'mkdir(?:at)?\([^"]*"(/[^"]*)"', trace
    )
    written_paths += re.findall(r'bind\(.*sun_path="(/[^"]*)"', trace)
    assert f"{tmp_path}/state.db" in written_paths
    assert {path for path in written_paths if not path.startswith((str(tmp_path), "/dev/null"))} == set()
