"""The Open-Meteo request and its failure modes."""

import pytest
from pydantic import ValidationError

from svr_online.config.weather import KEY_VARIABLE, Weather
from svr_online.errors import UserError
from svr_online.service.weather import download
from svr_online.service.weather.download import FetchError
from svr_online.service.weather.open_meteo import OpenMeteo
from tests.service.house import START
from tests.support.open_meteo import DAY_SECONDS, compute_mock_temperature, run_open_meteo_mock
from tests.support.ports import find_free_port

LOCATION = {"latitude": 52.10449, "longitude": -4.29871}


@pytest.fixture
def server():
    with run_open_meteo_mock(START + 5000) as server:
        yield server


def fetch_forecast(url, *, include_past_days=False, **overrides):
    return OpenMeteo(Weather(**LOCATION, url=url, **overrides)).fetch_points(
        include_past_days=include_past_days
    )


def build_response_body(timestamps, values, **overrides):
    return {"hourly": {"time": timestamps, "temperature_2m": values}} | overrides


def test_location_has_two_decimals_and_past_days_are_optional(server):
    assert fetch_forecast(server.url) == [
        (timestamp, compute_mock_temperature(timestamp))
        for timestamp in range(START, START + 4 * DAY_SECONDS, 3600)
    ]
    assert (
        fetch_forecast(server.url.removesuffix("v1/forecast"), include_past_days=True)[0][0]
        == START - 92 * DAY_SECONDS
    )
    assert (server.queries[0]["latitude"], server.queries[0]["longitude"]) == ("52.10", "-4.30")
    assert "apikey" not in server.queries[0]


def test_null_values_are_omitted(server):
    server.response_override = lambda handler: handler.write_response(
        200, build_response_body([3600, 7200, 10800], [None, 2, -0.5])
    )
    assert fetch_forecast(server.url) == [(7200, 2), (10800, -0.5)]


def test_api_key_is_read_from_file_or_environment_and_selects_host(server, tmp_path, monkeypatch):
    assert OpenMeteo(Weather(**LOCATION)).host == "api.open-meteo.com"
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbffrom a file \r\n")
    monkeypatch.setenv(KEY_VARIABLE, "default")
    monkeypatch.setenv("OTHER", "named")
    for overrides in {}, {"key_env": "OTHER"}, {"key_file": tmp_path / "key"}:
        fetch_forecast(server.url, **overrides)
    assert [query["apikey"] for query in server.queries] == ["default", "named", "from a file"]
    assert OpenMeteo(Weather(**LOCATION)).host == "customer-api.open-meteo.com"
    with pytest.raises(UserError, match="key_env names is not set"):
        Weather(**LOCATION, key_env="UNSET_VARIABLE").read_api_key()


def test_error_reason_is_reported_with_api_key_redacted(server):
    server.response_override = lambda handler: handler.write_response(
        400, {"reason": f"Bad key s3/cret in\n{handler.path}"}
    )
    with pytest.raises(FetchError, match=r"status 400.*Bad key") as error_info:
        fetch_forecast(f"{server.url}?apikey=s3/cret")
    assert "cret" not in str(error_info.value)
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Log in to this network</html>",
        b"[" * 100_000,
        b'{"hourly": {"time": [3600], "temperature_2m": [NaN]}}',
        b" " * 2**20,
        build_response_body([3600, 7200], [1.0]),
        build_response_body([3600], [None]),
        build_response_body([3600], [9999]),
        build_response_body([3600], [True]),
        build_response_body([1000 * START], [1.0]),
        build_response_body([3600], [41.0], hourly_units={"temperature_2m": "°F"}),
    ],
    ids=lambda body: str(body)[:60],
)
def test_invalid_response_body_raises_fetch_error(server, body):
    server.response_override = lambda handler: handler.write_response(200, body)
    with pytest.raises(FetchError, match="its answer"):
        fetch_forecast(server.url)


@pytest.mark.parametrize("prefix", [b"", b"HTTP/1.1 200 OK\r\nServer: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_slow_response_times_out(server, monkeypatch, prefix):
    def send_slowly(handler):
        handler.wfile.write(prefix)
        while not server.shutdown_requested.wait(0.02):
            handler.wfile.write(b"x")

    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    server.response_override = send_slowly
    with pytest.raises(FetchError, match="did not answer within"):
        fetch_forecast(server.url)


def test_redirect_is_not_followed(server):
    server.response_override = lambda handler: handler.wfile.write(
        b"HTTP/1.1 302 Found\r\nLocation: /other\r\n\r\n"
    )
    with pytest.raises(FetchError, match="302"):
        fetch_forecast(server.url)
    assert len(server.queries) == 1


def test_connection_and_tls_errors_are_named(server):
    with pytest.raises(FetchError, match="refused"):
        fetch_forecast(f"http://127.0.0.1:{find_free_port()}")
    with pytest.raises(FetchError, match="SSL"):
        fetch_forecast(server.url.replace("http", "https"))


@pytest.mark.parametrize(
    "invalid_settings",
    [
        {"latitude": 91},
        {"longitude": "nan"},
        {"url": "file:///secret"},
        {"url": "https://me:secret@example.org"},
        {"url": "https://example.org:secret"},
    ],
    ids=str,
)
def test_invalid_settings_are_rejected_without_echoing_secrets(invalid_settings):
    with pytest.raises(ValidationError) as error_info:
        Weather(**LOCATION | invalid_settings)
    assert "secret" not in str(error_info.value)
