"""Behaviour at the connection limit and the memory limit."""

import platform
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from svr_online.config.site import Http
from svr_online.errors import UserError
from svr_online.service import memory
from svr_online.service.web.server import MAX_CONNECTIONS, Response, serve_http
from tests.cli.commands import run_cli
from tests.service.house import build_zone_config, build_zone_settings
from tests.support.daemon import CLI_COMMAND, HttpClient, write_config
from tests.support.ports import find_free_port


@pytest.mark.parametrize(
    "request_bytes", [b"GET /hea", b"GET /large HTTP/1.0\r\n\r\n"], ids=["slow sender", "slow receiver"]
)
def test_slow_clients_do_not_block_health_check(request_bytes):
    large_response, port = Response(bytes(2**23)), find_free_port()
    routes = {"/healthz": lambda _: Response(b"ok"), "/large": lambda _: large_response}
    with serve_http(Http(port=port), routes, {}), ExitStack() as clients:
        for _ in range(MAX_CONNECTIONS + 8):
            clients.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(request_bytes)
        assert [HttpClient(port).get("/healthz") for _ in range(3)] == [(200, "ok")] * 3


def test_check_rejects_zones_exceeding_physical_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(memory.os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 2**17}.get)
    config = write_config(
        tmp_path, find_free_port(), {f"house{index}": build_zone_config(model={}) for index in range(100)}
    )
    with pytest.raises(
        UserError, match=r"need about 1,\d\d\d MiB of memory, and this service can have 512 MiB"
    ):
        run_cli("check", "--config", config)


def test_daemon_rejects_zones_exceeding_address_space_limit(tmp_path):
    config = write_config(
        tmp_path, find_free_port(), {f"house{index}": build_zone_config(model={}) for index in range(200)}
    )
    result = subprocess.run(
        [*CLI_COMMAND, "run", "--config", config],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        capture_output=True,
        text=True,
    )
    assert result.stderr.startswith("Error: The zones need about")
    assert not list(tmp_path.glob("state*"))


def test_cgroup_memory_limit_is_applied(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "PROCESS_DIRECTORY", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_DIRECTORY", tmp_path)
    (tmp_path / "cgroup").write_text("0::/system.slice/svr-online.service\n")
    (tmp_path / "system.slice/svr-online.service").mkdir(parents=True)
    (tmp_path / "system.slice/svr-online.service/memory.max").write_text("max\n")
    (tmp_path / "system.slice/memory.max").write_text(f"{128 * 2**20}\n")
    memory.require_memory({"house": build_zone_settings(model={})})
    with pytest.raises(UserError, match="can have 128 MiB"):
        memory.require_memory(dict.fromkeys("abcdefgh", build_zone_settings(model={})))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is set")
def test_repeatedly_freed_large_block_is_returned_to_kernel():
    script = """
from svr_online.service.memory import PROCESS_DIRECTORY, return_freed_memory
return_freed_memory()
for _ in range(3):
    print((PROCESS_DIRECTORY / "statm").read_text().split()[1])
    len(bytearray(b"x") * 2**23)
"""
    first_page_count, *_, last_page_count = map(
        int, subprocess.check_output([sys.executable, "-c", script]).split()
    )
    assert (last_page_count - first_page_count) * resource.getpagesize() < memory.MIB
