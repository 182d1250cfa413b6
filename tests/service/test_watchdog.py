"""A daemon that hangs exits, because Docker restarts only a container that has."""

import subprocess
import sys

import pytest

from tests.service.house import build_zone_config
from tests.support.daemon import write_config

# The daemon first runs for longer than the timeout, which must not end it.
SCRIPT = """
import re, sys, threading, time
from svr_online.cli import main
from svr_online.service import runner, scheduler, watchdog

watchdog.HANG_TIMEOUT_SECONDS = scheduler.STALL_TIMEOUT_SECONDS = 3
scheduler.MAX_IDLE_SECONDS = 1
owner, name = {method}
original, start_times = getattr(owner, name), []

def hang_later(*arguments, **options):
    start_times.append(time.monotonic())
    if start_times[-1] - start_times[0] > 1.5 * watchdog.HANG_TIMEOUT_SECONDS:
        print("The hang begins.", file=sys.stderr, flush=True)
        {statement}
    return original(*arguments, **options)

setattr(owner, name, hang_later)
main()
"""
HANGS = {
    "zone": ('runner.ZoneRunner, "process_batch"', "threading.Event().wait()"),
    "event loop with the GIL": ('scheduler.Scheduler, "_dispatch_update"', 're.match("(a+)+b", 99 * "a")'),
}


@pytest.mark.parametrize(("method", "statement"), HANGS.values(), ids=HANGS)
def test_hung_daemon_logs_its_stack_and_exits(broker, tmp_path, method, statement):
    config = write_config(tmp_path, broker.port, {"house": build_zone_config()})
    script = SCRIPT.format(method=method, statement=statement)
    command = [sys.executable, "-c", script, "run", "--config", config]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "in hang_later" in result.stderr.partition("The hang begins.")[2]
