"""Notification receivers on loopback: a real ntfy server, and a webhook with configurable failures."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support.daemon import HttpClient
from tests.support.ports import find_free_port, is_listening, wait_until

SECRET = "s3cr3t-t0pic"

needs_ntfy = pytest.mark.skipif(not shutil.which("ntfy"), reason="ntfy is not installed")


class NtfyServer:
    def __init__(self, port):
        self.port = port
        self.url = f"ntfy://127.0.0.1:{port}/{SECRET}?mode=private"

    def get_messages(self, topic=SECRET):
        """Return the messages on `topic`. Each has `title`, `message` and `priority` (1 to 5)."""
        return [
            json.loads(line) for line in HttpClient(self.port).get(f"/{topic}/json?poll=1")[1].splitlines()
        ]


@contextmanager
def run_ntfy_server(directory, *admin_commands):
    """With `admin_commands`, such as `access everyone TOPIC rw`, all other access is denied."""
    port, config_path = find_free_port(), directory / "ntfy.yml"
    config_path.write_text(f"listen-http: 127.0.0.1:{port}\nvisitor-request-limit-burst: 100000\n")
    if admin_commands:
        with config_path.open("a") as file:
            file.write(f"auth-file: {directory / 'auth.db'}\nauth-default-access: deny-all\n")
    server = subprocess.Popen(["ntfy", "serve", "--config", config_path], stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: is_listening(port))
        environment = os.environ | {"NTFY_CONFIG_FILE": str(config_path), "NTFY_PASSWORD": "password"}
        for command in admin_commands:
            subprocess.run(["ntfy", *command.split()], env=environment, check=True, capture_output=True)
        yield NtfyServer(port)
    finally:
        server.kill()
        server.wait()


def press_button(action):
    """Send the request that a phone sends for a message's `http` action."""
    url = urlsplit(action["url"])
    assert (action["action"], url.hostname) == ("http", "127.0.0.1")
    assert HttpClient(url.port).post(url.path, action["body"])[0] == 200


class Webhook:
    """Listens within its `with` block, and responds with `status`, `headers` and `body`."""

    def __init__(self):
        self.port = find_free_port()
        self.url = f"json://127.0.0.1:{self.port}/{SECRET}"
        self.status, self.headers, self.body = 200, {}, None
        self.responses_enabled = threading.Event()
        """Responses block while this event is cleared."""
        self.responses_enabled.set()
        self.post_count = 0
        self.messages = []
        """The POST bodies accepted with status 200. Each has `title`, `message` and `type`."""
        self.requested_paths = []
        """The path of each GET request."""

    def __enter__(self):
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                webhook.requested_paths.append(self.path)
                self.write_response(webhook.status)

            def do_POST(self):
                message, status = (
                    json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                    webhook.status,
                )
                webhook.messages += [message] * (status == 200)
                webhook.post_count += 1
                self.write_response(status)

            def write_response(self, status):
                webhook.responses_enabled.wait()
                self.send_response(status)
                for name, value in webhook.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(webhook.body or json.dumps({"error": self.path}).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None  # a sender may be killed before it reads the response
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.responses_enabled.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def message_texts(self):
        return [message["message"] for message in self.messages]
