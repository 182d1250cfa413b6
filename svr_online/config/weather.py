"""The location and the endpoint of the weather forecast, and the signal that carries it."""

import re
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from svr_online.config.secrets import read_secret
from svr_online.config.zone_settings import Signal, ZoneSettings
from svr_online.sample import Role
from svr_online.settings import FilePath, Settings

KEY_VARIABLE = "SVR_ONLINE_WEATHER_KEY"


def _check_url(url: str) -> str:
    """Validate `url`. The error message omits it, because it may contain an API key."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if re.fullmatch("https?://[!-~]+", url) and parts.hostname and parts.port != 0 and not parts.username:
            return url
    raise ValueError("give an address like https://api.open-meteo.com/v1/forecast, with no user or password")


class Weather(Settings):
    """The coordinates for which a forecast is fetched from Open-Meteo."""

    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=180)]
    url: Annotated[str, AfterValidator(_check_url)] | None = Field(default=None, repr=False)
    key_env: str | None = Field(default=None, repr=False)
    key_file: FilePath | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _check_single_key_source(self) -> Self:
        if self.key_env and self.key_file:
            raise ValueError("give key_env or key_file, not both")
        return self

    def read_api_key(self) -> str:
        """Return the API key, or an empty string if none is configured."""
        return (read_secret("weather.key", self.key_file, self.key_env, KEY_VARIABLE) or "").strip()


class FetchedSignal(Signal):
    """The signal that the `weather` section adds to a zone. Its column is optional in a log."""

    role: Role | None = Role.WEATHER
    known_ahead: bool = True


def add_weather_signal(zone: ZoneSettings) -> ZoneSettings:
    """Return `zone` with a signal for the fetched forecast, unless a signal already has the weather role."""
    if Role.WEATHER in zone.roles:
        return zone
    name, used_names = "weather", {*zone.signals, *(signal.column for signal in zone.signals.values())}
    while name in used_names:  # for example, by a weather station's thermometer
        name += "_forecast"
    return zone.model_copy(update={"signals": zone.signals | {name: FetchedSignal()}})


def get_fetched_signal_name(zone: ZoneSettings) -> str | None:
    """Return the name of the signal with the weather role, unless an MQTT topic is its source."""
    name = zone.roles.get(Role.WEATHER)
    return name if name and not zone.signals[name].topic else None
