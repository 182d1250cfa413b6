"""The service under test: in a child process, or on a thread with a fake clock."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from svr_online.config import load_config
from svr_online.service.daemon import open_daemon
from svr_online.service.readings import ClockReading, read_clocks
from tests.support.ports import find_free_port, is_listening, wait_until

CLI_COMMAND = [sys.executable, "-c", "from svr_online.cli import main; main()"]


def write_config(directory, broker_port, zones, **overrides):
    """Write config.yaml in `directory`, with a free HTTP port, and return its path."""
    path = directory / "config.yaml"
    mqtt = {"host": "127.0.0.1", "port": broker_port} | overrides.pop("mqtt", {})
    config = {"mqtt": mqtt, "http": {"port": find_free_port()}, "timezone": "UTC", "zones": zones}
    path.write_text(json.dumps(config | overrides))
    return path


class HttpClient:
    """An HTTP client for a loopback `port`. Requests return the status code and the body."""

    def __init__(self, port):
        self.port = port

    def get(self, path):
        return self._request("GET", path)

    def post(self, path, body, **headers):
        return self._request("POST", path, body, headers)

    def _request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def get_metric(self, name, **labels):
        """Return the sum of the series of `name` that match `labels`, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"svr_online_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait_until_ready(self):
        wait_until(lambda: is_listening(self.port) and self.get("/readyz")[0] == 200)


@contextmanager
def run_cli_process(*arguments, port, log_path, wrapper=(), **options):
    """Run a command that listens on `port`. Yield the process and an HTTP client, and kill it on exit."""
    with log_path.open("ab") as file:
        child = subprocess.Popen([*wrapper, *CLI_COMMAND, *map(str, arguments)], stderr=file, **options)
    try:
        wait_until(lambda: is_listening(port) or child.poll() is not None)
        assert child.poll() is None, log_path.read_text()
        yield child, HttpClient(port)
    finally:
        child.kill()
        child.wait()


def run_daemon_process(config_path, **options):
    """Run the daemon in a child process, which logs to daemon.log in the directory of `config_path`."""
    port = load_config(config_path).http.port
    return run_cli_process(
        "run", "--config", config_path, port=port, log_path=config_path.with_name("daemon.log"), **options
    )


@contextmanager
def run_service_thread(service):
    """Run `service` on a thread, yield an HTTP client, and shut the service down on exit."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_until_complete, args=(service.serve(),))
    thread.start()
    try:
        wait_until(lambda: is_listening(service.http.port))
        yield HttpClient(service.http.port)
    finally:
        loop.call_soon_threadsafe(service.scheduler.stopping.set)
        thread.join()
        loop.close()


@contextmanager
def run_daemon_thread(config_path, clocks=read_clocks):
    """Run the daemon on a thread, and yield its service and an HTTP client."""
    with open_daemon(config_path, clocks) as service:
        if clocks is not read_clocks:  # a fake clock advances without waking the event loop
            service.scheduler.max_idle_seconds = 1
        with run_service_thread(service) as web:
            yield service, web


class FakeClock:
    """Wall and monotonic clocks that change only when the test changes them."""

    def __init__(self, wall=None):
        self.now = ClockReading(time.time() if wall is None else wall, 100.0)

    def __call__(self):
        return self.now

    def advance_time(self, seconds):
        """Advance both clocks by `seconds`."""
        self.now = ClockReading(self.now.wall + seconds, self.now.monotonic + seconds)

    def shift_wall_clock(self, seconds):
        """Shift only the wall clock by `seconds`, as an NTP correction does."""
        self.now = ClockReading(self.now.wall + seconds, self.now.monotonic)
