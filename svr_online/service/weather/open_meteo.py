"""A client for Open-Meteo's forecast API (https://open-meteo.com/en/docs)."""

from http import HTTPStatus
from typing import Annotated, Literal
from urllib.parse import parse_qsl, quote_plus, urlencode, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from svr_online.config.weather import Weather
from svr_online.service.weather.download import FetchError, download_url
from svr_online.signals.grid import MAX_TIMESTAMP
from svr_online.temperature import VALID_RANGE

ATTRIBUTION = {"text": "Weather data by Open-Meteo.com (CC BY 4.0)", "url": "https://open-meteo.com/"}
"""The attribution that the data licence requires wherever the forecast is displayed."""

FREE_URL = "https://api.open-meteo.com"
CUSTOMER_URL = "https://customer-api.open-meteo.com"
PATH = "/v1/forecast"
FORECAST_DAYS = 4  # from midnight UTC: covers a one-day horizon through a two-day outage
MAX_PAST_DAYS = 92  # the API's maximum
MAX_REASON_LENGTH = 200

type Points = list[tuple[float, float]]
"""Pairs of a Unix timestamp and a temperature in °C."""


class _StrictModel(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Hourly(_StrictModel):
    time: list[Annotated[int, Field(gt=0, lt=MAX_TIMESTAMP)]]
    temperature_2m: list[Annotated[float, Field(ge=VALID_RANGE[0], le=VALID_RANGE[1])] | None]


class _Units(_StrictModel):
    temperature_2m: Literal["°C"] = "°C"


class _ForecastResponse(_StrictModel):
    hourly: _Hourly
    hourly_units: _Units | None = None


class _ErrorResponse(_StrictModel):
    reason: str


class OpenMeteo:
    """Fetches the hourly air temperature forecast of one location."""

    def __init__(self, settings: Weather) -> None:
        api_key = settings.read_api_key()
        url = urlsplit(settings.url or (CUSTOMER_URL if api_key else FREE_URL))
        self.host = url.hostname
        # Two decimals are about 1 km: precise enough for a forecast, too coarse to identify the house.
        self.location = {"latitude": f"{settings.latitude:.2f}", "longitude": f"{settings.longitude:.2f}"}
        self._url = url._replace(path=url.path.rstrip("/") or PATH)
        self._query = dict(parse_qsl(url.query)) | ({"apikey": api_key} if api_key else {})

    def fetch_points(self, *, include_past_days: bool) -> Points:
        """Return the forecast, blocking on the network. Raise FetchError unless the response is valid."""
        forecast_parameters = {
            "hourly": "temperature_2m",
            "timeformat": "unixtime",
            "forecast_days": FORECAST_DAYS,
        }
        query = (
            self._query
            | self.location
            | forecast_parameters
            | ({"past_days": MAX_PAST_DAYS} if include_past_days else {})
        )
        status, body = download_url(self._url._replace(query=urlencode(query)))
        if status != HTTPStatus.OK:
            raise FetchError(f"it answered with status {status}{self._format_reason(body)}")
        try:
            hourly = _ForecastResponse.model_validate_json(body).hourly
            pairs = list(zip(hourly.time, hourly.temperature_2m, strict=True))
        except ValueError:
            raise FetchError("its answer is not an hourly forecast in °C") from None
        points: Points = sorted((timestamp, value) for timestamp, value in pairs if value is not None)
        if not points:
            raise FetchError("its answer holds no temperature")
        return points

    def _format_reason(self, body: bytes) -> str:
        """Return the reason in the error response `body` as a message suffix, with the API key redacted."""
        try:
            reason = _ErrorResponse.model_validate_json(body).reason
        except ValidationError:
            return ""
        if api_key := self._query.get("apikey"):
            reason = reason.replace(api_key, "…").replace(quote_plus(api_key), "…")
        return f", {reason[:MAX_REASON_LENGTH]!r}"
