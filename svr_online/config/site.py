"""The top-level schema: the settings that all zones of a daemon share."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from svr_online.config.notify_settings import NotifySettings
from svr_online.config.secrets import read_secret
from svr_online.config.topics import TopicLevel, TopicPrefix
from svr_online.config.weather import Weather, add_weather_signal, get_fetched_signal_name
from svr_online.config.zone_settings import DisplayUnit, TimezoneName, ZoneSettings
from svr_online.errors import UserError
from svr_online.settings import Duration, FilePath, Settings, format_duration
from svr_online.times import DAY

MIN_DAEMON_STEP_SECONDS = 60
MAX_ZONES = 1000
PASSWORD_VARIABLE = "SVR_ONLINE_MQTT_PASSWORD"


def _check_host(host: str) -> str:
    if not host or set(host) & set("/@ ") or host.count(":") == 1:
        raise ValueError("give only a name or an address, such as 192.168.1.10; the port has its own setting")
    return host


Host = Annotated[str, AfterValidator(_check_host)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Tls(Settings):
    """TLS settings. The broker's certificate and host name are always verified."""

    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @model_validator(mode="after")
    def _check_key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs the cert_file that belongs to it")
        return self


class Mqtt(Settings):
    """The broker's address, and the credentials."""

    host: Host = "127.0.0.1"
    port: Port | None = None
    version: Literal["3.1.1", "5"] = "3.1.1"
    client_id: TopicLevel | None = None
    username: str | None = None
    password_env: str | None = None
    password_file: FilePath | None = None
    tls: Tls | None = None
    commands: bool = False

    @field_validator("tls", mode="before")
    @classmethod
    def _parse_tls_flag(cls, value: object) -> object:
        text = str(value).lower()
        return {} if text in ("true", "yes", "on") else None if text in ("false", "no", "off") else value

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.password_env and self.password_file:
            raise ValueError("give password_env or password_file, not both")
        if (self.password_env or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    def read_password(self) -> str | None:
        return read_secret("mqtt.password", self.password_file, self.password_env, PASSWORD_VARIABLE)


class Http(Settings):
    """The address of the HTTP server for the live page and the metrics."""

    host: Host = "127.0.0.1"
    port: Port = 9754
    names: list[Host] = Field(default=[])


class HomeAssistant(Settings):
    """The settings of Home Assistant's MQTT discovery."""

    discovery: bool = True
    prefix: TopicPrefix = "homeassistant"


class Config(Settings):
    """The root of the configuration file."""

    mqtt: Mqtt = Mqtt()
    http: Http = Http()
    home_assistant: HomeAssistant = HomeAssistant()
    notify: NotifySettings = NotifySettings()
    state: Annotated[FilePath, Field(validate_default=True)] = Path("state.db")
    retention: Annotated[Duration, Field(ge=2 * DAY)] = 365 * DAY
    timezone: TimezoneName | None = None
    display_unit: DisplayUnit | None = None
    """None lets each zone infer its own."""
    weather: Weather | None = None
    zones: dict[TopicLevel, ZoneSettings] = Field(default={}, max_length=MAX_ZONES)

    @field_validator("zones", mode="before")
    @classmethod
    def _inherit_display_unit(cls, zones: object, info: ValidationInfo) -> object:
        if not isinstance(zones, dict):
            return zones
        defaults = {"display_unit": info.data.get("display_unit")}
        return {name: defaults | zone if isinstance(zone, dict) else zone for name, zone in zones.items()}

    @field_validator("zones")
    @classmethod
    def _add_weather_signals(cls, zones: dict[str, ZoneSettings], info: ValidationInfo) -> object:
        return (
            {name: add_weather_signal(zone) for name, zone in zones.items()}
            if info.data.get("weather")
            else zones
        )

    @field_validator("zones")
    @classmethod
    def _check_steps(cls, zones: dict[str, ZoneSettings]) -> object:
        for name, zone in zones.items():
            if zone.step < MIN_DAEMON_STEP_SECONDS:
                raise ValueError(
                    f"the step of {name} must be between 1min and 1h, not {format_duration(zone.step)}"
                )
        return zones

    @property
    def client_id(self) -> str:
        """The MQTT client ID. The default includes the first zone's name, which is unique on a broker."""
        return self.mqtt.client_id or "-".join(["svr-online", *self.zones][:2])

    @property
    def enabled_zones(self) -> dict[str, ZoneSettings]:
        return {name: zone for name, zone in self.zones.items() if zone.enabled}

    def get_zone(self, name: str | None) -> tuple[str, ZoneSettings]:
        """Return the name and settings of the zone `name`, or of the only zone if `name` is None."""
        self._require_zones()
        if name is None and len(self.zones) == 1:
            (name,) = self.zones
        if name not in self.zones:
            raise UserError(f"Choose a zone with --zone: {', '.join(self.zones)}.")
        return name, self.zones[name]

    def require_sources(self) -> None:
        """Raise `UserError` unless every signal has a live source, which only the daemon needs."""
        self._require_zones()
        if self.weather:
            self.weather.read_api_key()  # raises UserError if the key is unreadable
        error_lines = []
        for zone_name, zone in self.enabled_zones.items():
            for signal_name, signal_settings in zone.signals.items():
                key_path = f"zones.{zone_name}.signals.{signal_name}"
                if not signal_settings.topic and not (
                    self.weather and signal_name == get_fetched_signal_name(zone)
                ):
                    error_lines.append(f"{key_path}: needs the `topic` that its sensor publishes to")
                if zone.clock == "payload" and signal_name == zone.target and not signal_settings.time_field:
                    error_lines.append(
                        f"{key_path}: needs a `time_field`, because the zone has `clock: payload`"
                    )
        if error_lines:
            raise UserError("\n".join(["The configuration has settings to put right:", *error_lines]))

    def _require_zones(self) -> None:
        if not self.zones:
            raise UserError(
                "The configuration has no zone. Add one under `zones`, with a target and signals."
            )
