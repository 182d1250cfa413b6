"""`svr-online run`: zones fed from a broker, with a state file and a configuration that can be reloaded."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from svr_online.config import Config
from svr_online.config.site import Http
from svr_online.errors import UserError
from svr_online.service.commands import Commands
from svr_online.service.config_changes import (
    DaemonConfig,
    ZoneChanges,
    compare_zones,
    describe_changes,
    find_restart_settings,
    keep_restart_settings,
    load_daemon_config,
)
from svr_online.service.connections import Connections
from svr_online.service.control_socket import serve_control_socket
from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.mqtt.command_topics import CommandTopics
from svr_online.service.mqtt.delivery_check import DeliveryCheck
from svr_online.service.mqtt.handler import TopicHandler
from svr_online.service.mqtt.home_assistant import Discovery
from svr_online.service.mqtt.ingest import subscribe_signals
from svr_online.service.mqtt.publisher import Publisher
from svr_online.service.mqtt.removed import RemovedZoneCleaner
from svr_online.service.notify.delivery import Delivery, create_deliveries
from svr_online.service.notify.notifier import Notifier
from svr_online.service.notify.sender import require_valid_urls
from svr_online.service.readings import ClockReading, Reconfiguration, read_clocks
from svr_online.service.runner import ZoneRunner
from svr_online.service.scheduler import Scheduler
from svr_online.service.service import Service
from svr_online.service.state.store import Store
from svr_online.service.weather.weather_feed import WeatherFeed

REFUSAL_TEXT = "The configuration was not reloaded, and the old one stays in force."

log = logging.getLogger(__name__)


@contextmanager
def open_daemon(config_path: Path, clocks: Callable[[], ClockReading] = read_clocks) -> Iterator[Service]:
    """Build the service from `config_path`, and keep the state file open and locked within the context."""
    config = load_daemon_config(config_path)
    with closing(Store(config.settings.state)) as store:
        yield Daemon(config_path, config, store, clocks).service


class Daemon:
    """Joins the parts of the service, and passes each reloaded configuration on to them.

    A reload closes no connection. The routing of messages changes at one instant, at which a
    `Reconfiguration` enters each changed zone's queue. So every reading is processed once, under the
    settings with which it was read.
    """

    def __init__(
        self, config_path: Path, config: DaemonConfig, store: Store, clocks: Callable[[], ClockReading]
    ) -> None:
        self._config_path, self._config, self._store = config_path, config, store
        settings, timezone = config.settings, config.timezone
        self._broker = broker = BrokerConnection(config.connector, settings.client_id)
        self._scheduler = scheduler = Scheduler(self._create_runners(config, settings.zones), clocks)
        self._notifier = notifier = Notifier(
            settings,
            timezone,
            store,
            scheduler.statuses,
            clocks,
            lambda: None if broker.is_connected else broker.error_message,
        )
        self._commands, self._publisher = Commands(scheduler, notifier), Publisher(broker)
        self._reload_lock, self._reload_requested = asyncio.Lock(), asyncio.Event()
        self._weather_task: asyncio.Task[None] | None = None
        scheduler.preprocess_update = notifier.process_update
        notifier.on_batch_start = scheduler.wake_zones
        scheduler.outputs.append(self._publisher)
        subscribe_signals(broker, scheduler, settings.enabled_zones, timezone, {})
        broker.set_handlers(self._create_topic_handlers())
        self.service = service = Service(
            scheduler,
            lambda _: broker.run(scheduler.stopping),
            _get_http_settings(settings),
            store,
            Connections(broker, self._create_weather_feed(settings), notifier),
        )
        service.post_routes["/api/acknowledge"] = self._commands.handle_acknowledgement
        service.signal_handlers[signal.SIGHUP] = self._reload_requested.set
        service.contexts += [
            notifier.run(service.health.is_ready),
            self._commands.bind_loop(),
            serve_control_socket(settings.state, self._run_command),
            self._run_background_tasks(),
        ]

    async def reload_config(self) -> str:
        """Apply the configuration file, and return what changed. After a `UserError`, nothing has."""
        async with self._reload_lock:
            health = self.service.health
            try:
                config, restart_names = await asyncio.to_thread(self._load_config)
                changes = compare_zones(self._config, config)
                deliveries, weather, runners = await asyncio.to_thread(self._create_parts, config, changes)
                if self._scheduler.stopping.is_set():
                    raise UserError("The service is stopping.")
            except UserError as error:
                health.config_warnings = [f"{REFUSAL_TEXT} The service's log says why."]
                log.error("%s %s", REFUSAL_TEXT, str(error))
                raise UserError(f"{REFUSAL_TEXT} {error}") from None
            self._notifier.configure(config.settings.notify, config.timezone, deliveries)
            await self._apply_config(config, changes, weather, runners)
            health.config_warnings = (
                [f"A restart is needed to apply {', '.join(restart_names)}."] if restart_names else []
            )
            sentences = [
                f"Reloaded {self._config_path}.",
                *describe_changes(changes),
                *health.config_warnings,
            ]
            log.info("%s", response := " ".join(sentences))
            return response

    def _load_config(self) -> tuple[DaemonConfig, list[str]]:
        """Return the configuration to apply, and the names of the changed settings that need a restart."""
        running, loaded = self._config, load_daemon_config(self._config_path)
        running_urls = running.notify_urls.values()
        require_valid_urls({name: url for name, url in loaded.notify_urls.items() if url not in running_urls})
        restart_names = find_restart_settings(running.settings, loaded.settings)
        settings = keep_restart_settings(running.settings, loaded.settings)
        # A renewed password or certificate is used from the next connection to the same broker.
        is_same_broker = not any(
            name.startswith("mqtt.") and "client_id" not in name for name in restart_names
        )
        connector = loaded.connector if is_same_broker else running.connector
        return loaded._replace(settings=settings, connector=connector), restart_names

    def _create_parts(
        self, config: DaemonConfig, changes: ZoneChanges
    ) -> tuple[list[Delivery], WeatherFeed | None, list[ZoneRunner]]:
        """Do all the work of a reload that can fail or block, without changing the running service."""
        settings, weather = config.settings, self.service.connections.weather
        if (
            any(changes)
            or settings.weather != self._config.settings.weather
            or (weather and weather.warnings)
        ):
            weather = self._create_weather_feed(settings)
        return create_deliveries(settings.notify), weather, self._create_runners(config, changes.added)

    async def _apply_config(
        self,
        config: DaemonConfig,
        changes: ZoneChanges,
        weather: WeatherFeed | None,
        runners: list[ZoneRunner],
    ) -> None:
        previous, self._config = self._config.settings, config
        settings, timezone, self._broker.connector = config.settings, config.timezone, config.connector
        scheduler, now = self._scheduler, self._scheduler.read_clocks()
        # A removed zone is paused first, so that its alerts end in its history.
        zones = settings.zones | {
            name: previous.zones[name].model_copy(update={"enabled": False}) for name in changes.removed
        }
        self._notifier.policy.set_zones(zones, timezone)
        for runner in runners:
            scheduler.add_zone(runner)
        applied_events = [
            scheduler.reconfigure_zone(name, Reconfiguration(zones[name], timezone, settings.retention, now))
            for name in (*changes.removed, *changes.paused, *changes.resumed, *changes.changed)
        ]
        subscribe_signals(self._broker, scheduler, settings.enabled_zones, timezone, previous.enabled_zones)
        self.service.http = _get_http_settings(settings)
        if weather is not self.service.connections.weather:
            self._switch_weather_feed(weather)
        for event in applied_events:
            await event.wait()
        for name in changes.removed:
            await scheduler.remove_zone(name)
            self._publisher.remove_zone(name)
            self.service.metrics.remove_zone(name)
        self._notifier.policy.set_zones(settings.zones, timezone)
        self._broker.set_handlers(self._create_topic_handlers())
        await self._broker.wait_until_subscribed()

    async def _run_command(self, command: str, zone: str, argument: str) -> str:
        if command == "reload":
            return await self.reload_config()
        return await self._commands.run_command(command, zone, argument)

    @asynccontextmanager
    async def _run_background_tasks(self) -> AsyncIterator[None]:
        self._switch_weather_feed(self.service.connections.weather)
        reload_task = asyncio.create_task(self._reload_on_request())
        try:
            yield
        finally:
            reload_task.cancel()
            self._stop_weather_feed()

    async def _reload_on_request(self) -> None:
        while await self._reload_requested.wait():
            self._reload_requested.clear()
            try:
                with suppress(UserError):  # it has been logged
                    await self.reload_config()
            except Exception:
                log.exception("The reload failed.")

    def _stop_weather_feed(self) -> None:
        if self._weather_task:
            self._weather_task.cancel()

    def _switch_weather_feed(self, weather: WeatherFeed | None) -> None:
        self._stop_weather_feed()
        self.service.connections.weather = weather
        self._weather_task = asyncio.create_task(weather.run(self._scheduler)) if weather else None

    def _create_weather_feed(self, settings: Config) -> WeatherFeed | None:
        return (
            WeatherFeed(settings.weather, settings.enabled_zones, self._store) if settings.weather else None
        )

    def _create_runners(self, config: DaemonConfig, names: Iterable[str]) -> list[ZoneRunner]:
        settings, timezone = config.settings, config.timezone
        return [
            ZoneRunner(name, settings.zones[name], timezone, self._store, settings.retention)
            for name in names
        ]

    def _create_topic_handlers(self) -> list[TopicHandler]:
        settings = self._config.settings
        topic_handlers: list[TopicHandler] = [RemovedZoneCleaner(settings), DeliveryCheck(self._broker)]
        if settings.mqtt.commands:
            topic_handlers.append(CommandTopics(settings.zones, self._commands.run_command))
        if settings.home_assistant.discovery:
            topic_handlers.append(Discovery(self._broker, settings))
        return topic_handlers


def _get_http_settings(settings: Config) -> Http:
    """Return `settings.http`, with the host of `notify.link` among its names."""
    link_host = urlsplit(settings.notify.link or "").hostname
    return settings.http.model_copy(update={"names": [*settings.http.names, *filter(None, [link_host])]})
