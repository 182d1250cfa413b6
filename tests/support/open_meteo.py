"""A mock Open-Meteo server on loopback, written from the API's documentation."""

import json
import math
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

DAY_SECONDS = 86400


def compute_mock_temperature(timestamp):
    """Return the mock outside temperature in °C at `timestamp` (Unix seconds)."""
    return round(4 + 5 * math.sin(timestamp * math.tau / DAY_SECONDS) + 3 * math.sin(timestamp / 150_000), 1)


class OpenMeteoMock(ThreadingHTTPServer):
    """Serves forecasts issued at `now`. A function of the handler can be set to override the response."""

    def __init__(self, now):
        super().__init__(("127.0.0.1", 0), Handler)
        self.now, self.queries, self.response_override, self.temperature_offset = now, [], None, 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1/forecast"
        self.shutdown_requested = threading.Event()

    def enable_tls(self, directory):
        """Switch to HTTPS. Return a bundle for SSL_CERT_FILE with the system's CAs and this certificate."""
        key_path, certificate_path, bundle_path = (
            directory / name for name in ("key.pem", "server.pem", "trusted.pem")
        )
        command = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(
            [*command.split(), "-keyout", key_path, "-out", certificate_path], check=True, capture_output=True
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate_path, key_path)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = self.url.replace("http:", "https:")
        system_bundle = ssl.get_default_verify_paths().cafile
        bundle_path.write_bytes(
            (Path(system_bundle).read_bytes() if system_bundle else b"") + certificate_path.read_bytes()
        )
        return bundle_path

    def build_forecast(self, query):
        """Return the response to `query`: whole UTC days, with ISO times unless `timeformat` is unixtime."""
        past_days, forecast_days = int(query.get("past_days", 0)), int(query.get("forecast_days", 7))
        if not (0 <= past_days <= 92 and 0 <= forecast_days <= 16 and query["hourly"] == "temperature_2m"):
            raise ValueError("past_days, forecast_days or hourly is out of range")
        midnight, timeformat = self.now - self.now % DAY_SECONDS, query.get("timeformat", "iso8601")
        timestamps = list(
            range(midnight - past_days * DAY_SECONDS, midnight + forecast_days * DAY_SECONDS, 3600)
        )
        iso_times = [f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%dT%H:%M}" for timestamp in timestamps]
        return {
            "latitude": float(query["latitude"]),
            "longitude": float(query["longitude"]),
            "utc_offset_seconds": 0,
            "timezone": "GMT",
            "hourly_units": {"time": timeformat, "temperature_2m": "°C"},
            "hourly": {
                "time": timestamps if timeformat == "unixtime" else iso_times,
                "temperature_2m": [
                    round(compute_mock_temperature(timestamp) + self.temperature_offset, 1)
                    for timestamp in timestamps
                ],
            },
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.queries.append(query := dict(parse_qsl(url.query)))
        with suppress(ConnectionError):
            if self.server.response_override:
                self.server.response_override(self)
            elif url.path != "/v1/forecast":
                self.write_response(404, {"error": True, "reason": "Not Found"})
            else:
                try:
                    self.write_response(200, self.server.build_forecast(query))
                except (KeyError, ValueError) as error:
                    self.write_response(400, {"error": True, "reason": str(error)})

    def write_response(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def run_open_meteo_mock(now):
    with OpenMeteoMock(now) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown_requested.set()
            server.shutdown()
