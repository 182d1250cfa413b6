"""A real Prometheus that scrapes one loopback port."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest

from tests.support.daemon import HttpClient
from tests.support.ports import find_free_port, is_listening, wait_until

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is not installed"
)


@contextmanager
def run_prometheus(directory, target_port):
    """Run Prometheus against `target_port`, and yield a function from a PromQL query to its result."""
    port, config_path = find_free_port(), directory / "prometheus.yml"
    job = {"job_name": "svr-online", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    config_path.write_text(json.dumps({"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}))
    options = {
        "config.file": config_path,
        "storage.tsdb.path": directory / "tsdb",
        "web.listen-address": f"127.0.0.1:{port}",
    }
    server = subprocess.Popen(
        ["prometheus", *(f"--{name}={value}" for name, value in options.items())], stderr=subprocess.DEVNULL
    )
    web = HttpClient(port)

    def run_query(query):
        _, body = web.get(f"/api/v1/query?{urlencode({'query': query})}")
        return json.loads(body)["data"]["result"]

    try:
        wait_until(lambda: is_listening(port) and web.get("/-/ready")[0] == 200)
        yield run_query
    finally:
        server.kill()
        server.wait()
