"""A small HTTP server. Its routes run on its own threads, and never block on a zone."""

import json
import logging
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from svr_online.config.site import Http
from svr_online.errors import UserError

MAX_CONNECTIONS = 32
TIMEOUT_SECONDS = 10
MAX_BODY_BYTES = 1000
PRIVATE_SUFFIXES = (".localhost", ".local", ".localdomain", ".lan", ".home", ".home.arpa", ".internal")
EVICTION_GRACE_SECONDS = (
    0.5  # a normal request completes within this, so younger connections are never evicted
)

log = logging.getLogger(__name__)


class Response(NamedTuple):
    """An HTTP response."""

    body: bytes | Path
    """A path is streamed from disk, and never loaded into memory."""
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    headers: Mapping[str, str] = {}


type Route = Callable[[Mapping[str, str]], Response]
"""Takes the query's parameters."""
type PostRoute = Callable[[Mapping[str, object]], Response]
"""Takes the JSON object in the request's body."""


def build_json_response(data: object, status: int = 200) -> Response:
    return Response(json.dumps(data, allow_nan=False).encode() + b"\n", "application/json", status)


@contextmanager
def serve_http(
    settings: Http,
    routes: Mapping[str, Route],
    post_routes: Mapping[str, PostRoute],
    get_names: Callable[[], Iterable[str]] | None = None,
) -> Iterator[str]:
    """Serve `routes` and `post_routes` within the context, and yield the server's URL.

    `get_names` replaces `settings.names`, for host names that change while the server runs.
    """
    try:
        server = _Server(settings, routes, post_routes, get_names or (lambda: settings.names))
    except (OSError, ValueError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "that is no host name"
        raise UserError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. Choose another HTTP host or port."
        ) from None
    stop_reader, stop_writer = socket.socketpair()
    with server, stop_reader:
        thread = threading.Thread(
            target=server.serve_until_readable, args=(stop_reader,), name="http", daemon=True
        )
        thread.start()
        try:
            yield f"http://{f'[{settings.host}]' if ':' in settings.host else settings.host}:{settings.port}"
        finally:
            stop_writer.close()
            thread.join()


def _is_allowed_host(host_header: str, names: Iterable[str]) -> bool:
    """Return whether `host_header` is an IP address, a private name or one of `names`.

    This prevents DNS rebinding, in which a foreign page resolves its own domain to this machine in order to
    read from it. Its requests still carry that domain, so any publicly registrable name is rejected.

    >>> hosts = ("[::1]:9754", "pi.local", "pi.example", "a.example")
    >>> [_is_allowed_host(host, ["pi.example"]) for host in hosts]
    [True, True, True, False]
    """
    try:
        host = (urlsplit(f"//{host_header}").hostname or "").removesuffix(".")
        if "." in host and not host.endswith(PRIVATE_SUFFIXES) and host not in map(str.lower, names):
            ip_address(host)
    except ValueError:
        return False
    return True


class _Server(ThreadingTCPServer):
    """At the connection limit, evicts the oldest connection, so that slow clients cannot starve others."""

    # ThreadingHTTPServer only adds a reverse lookup of the host name, which can hang without DNS.
    allow_reuse_address = daemon_threads = True
    timeout = 0  # of `handle_request`, for a client that has gone by then
    request_queue_size = 4 * MAX_CONNECTIONS

    def __init__(
        self,
        settings: Http,
        routes: Mapping[str, Route],
        post_routes: Mapping[str, PostRoute],
        get_names: Callable[[], Iterable[str]],
    ) -> None:
        self.routes, self.post_routes = routes, post_routes
        self.host, self.get_names = settings.host, get_names
        self.address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        self._connection_slots = threading.Semaphore(MAX_CONNECTIONS)
        self._accept_times: dict[socket.socket, float] = {}
        self._mutex = threading.Lock()
        super().__init__((settings.host, settings.port), _Handler)

    def serve_until_readable(self, stop_socket: socket.socket) -> None:
        """Like `serve_forever`, but without its polling for a shutdown."""
        while stop_socket not in select.select([self.socket, stop_socket], [], [])[0]:
            self.handle_request()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        while not self._connection_slots.acquire(timeout=EVICTION_GRACE_SECONDS / 50):
            self._evict_oldest_connection()
        with self._mutex:
            self._accept_times[request] = time.monotonic()
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the client disconnected
                super().finish_request(request, client_address)
        finally:
            with self._mutex:
                self._accept_times.pop(request, None)
            self._connection_slots.release()

    def _evict_oldest_connection(self) -> None:
        with self._mutex, suppress(OSError):
            oldest = next(iter(self._accept_times), None)
            if oldest and time.monotonic() - self._accept_times[oldest] > EVICTION_GRACE_SECONDS:
                del self._accept_times[oldest]
                oldest.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = TIMEOUT_SECONDS
    server_version, sys_version = "svr-online", ""

    def do_GET(self) -> None:
        response = self._build_response()
        body = response.body
        self.send_response(response.status)
        headers = {
            "Content-Type": response.content_type,
            "Content-Length": str(body.stat().st_size if isinstance(body, Path) else len(body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "Cross-Origin-Resource-Policy": "same-origin",
        }
        for name, value in {**headers, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, Path):
            with body.open("rb") as file:
                self.connection.sendfile(file)
        else:
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET  # noqa: N815

    def _build_response(self) -> Response:
        host = self.headers.get("Host", "")
        if not _is_allowed_host(host, [self.server.host, *self.server.get_names()]):
            hint = f"To reach the service as {host[:100]!r}, add that name to http.names."
            log.warning("A request was refused. %s", hint, extra={"subject": "http.names"})
            return Response(f"{hint}\n".encode(), status=403)
        path, _, query = self.path.partition("?")
        if self.command == "POST" and path not in self.server.post_routes:
            return Response(b"This address is read-only.\n", status=405, headers={"Allow": "GET, HEAD"})
        if self.command != "POST" and path not in self.server.routes:
            paths = (route_path for route_path in self.server.routes if not route_path.startswith("/static/"))
            return Response(f"There is {', '.join(paths)}.\n".encode(), status=404)
        try:
            if self.command == "POST":
                return self.server.post_routes[path](self._read_json_object())
            return self.server.routes[path](dict(parse_qsl(query)))
        except Exception:
            log.exception("The answer to %s failed.", path)
            return Response(b"That failed; see the daemon's log.\n", status=500)

    def _read_json_object(self) -> dict[str, object]:
        """Return the request's body, or an empty object if it is too long, incomplete or no JSON object."""
        with suppress(ValueError, OSError, RecursionError):
            length = int(self.headers.get("Content-Length", 0))
            if 0 < length <= MAX_BODY_BYTES and isinstance(body := json.loads(self.rfile.read(length)), dict):
                return body
        return {}

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, because a line per scrape would wear out an SD card."""
