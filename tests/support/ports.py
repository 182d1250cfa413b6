"""Loopback ports, and polling for a condition."""

import socket
import time


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, timeout=60):
    """Poll `condition()` and return its first truthy value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition() is still false after timeout={timeout} s"
        time.sleep(0.02)
    return value
