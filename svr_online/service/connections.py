"""The daemon's connections to external services. A demo or a log playback has none."""

from dataclasses import dataclass

from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.notify.notifier import Notifier
from svr_online.service.weather.weather_feed import WeatherFeed


@dataclass
class Connections:
    """The broker, weather and notification clients. Each runs and fails independently of the zones."""

    broker: BrokerConnection | None = None
    weather: WeatherFeed | None = None
    notifier: Notifier | None = None

    @property
    def error_messages(self) -> list[str]:
        """The errors that prevent readings from arriving."""
        return [self.broker.error_message] if self.broker and self.broker.error_message else []

    @property
    def warnings(self) -> list[str]:
        connections = self.broker, self.weather, self.notifier
        return [warning for connection in connections if connection for warning in connection.warnings]
