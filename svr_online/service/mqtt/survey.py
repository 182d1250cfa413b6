"""Discovering sensors by subscribing to all of a broker's topics."""

import asyncio
import threading
from contextlib import suppress
from typing import Self

import aiomqtt

from svr_online.config.topics import OWN_PREFIX
from svr_online.errors import UserError
from svr_online.service.mqtt.access import subscribe_topics
from svr_online.service.mqtt.connector import Connector, wait_for_disconnect
from svr_online.service.mqtt.payloads import PayloadError, decode_payload
from svr_online.service.mqtt.sensors import Sensor, find_sensors, parse_discovery_unit
from svr_online.temperature import Unit

MAX_SENSORS = 20_000  # any more are not listed


class SensorSurvey:
    """A subscriber on its own thread, so that it keeps receiving while `init` blocks on a prompt.

    It publishes nothing. It is a context manager, which raises `UserError` if there is no connection.
    """

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._sensors: dict[str, Sensor] = {}
        self._bare_values: dict[str, object] = {}  # by topic; they may precede their discovery message
        self._units: dict[str, Unit] = {}
        self._error_message: str | None = None
        self._started = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._listen())
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(self._task,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._started.wait()
        if self._error_message:
            self.__exit__()
            raise UserError(self._error_message)
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    def get_sensors(self) -> list[Sensor]:
        """Return the sensors with their latest values, in the order of their first messages."""
        if self._error_message:
            raise UserError(self._error_message)
        return list(self._sensors.values())

    async def _listen(self) -> None:
        try:
            with suppress(asyncio.CancelledError):
                async with self._connector.create_client(receive=self._record_message) as client:
                    if await subscribe_topics(client, ["#"]):
                        self._error_message = "The broker does not let this user listen to all topics (#)."
                    self._started.set()
                    await wait_for_disconnect(client)
        except (aiomqtt.MqttError, ValueError) as error:  # ValueError: an invalid host name
            self._error_message = self._connector.format_error(error)
        finally:
            self._started.set()

    def _record_message(self, topic: str, payload: bytes, _: bool) -> None:
        if topic.startswith(OWN_PREFIX):
            return
        try:
            document = decode_payload(payload)
        except PayloadError:
            return
        if (topic_and_unit := parse_discovery_unit(topic, document)) and len(self._units) < MAX_SENSORS:
            topic, self._units[topic_and_unit[0]] = topic_and_unit
            document = self._bare_values.get(topic, "")
        elif isinstance(document, str) and len(self._bare_values) < MAX_SENSORS:
            self._bare_values[topic] = document[:100]
        for sensor in find_sensors(topic, document, self._units.get(topic)):
            if sensor.name in self._sensors or len(self._sensors) < MAX_SENSORS:
                self._sensors[sensor.name] = sensor
