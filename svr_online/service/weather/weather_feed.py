"""Polling of the weather forecast, caching of the last one, and delivery to the zones."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from svr_online.backoff import get_backoff_seconds
from svr_online.config.weather import Weather, get_fetched_signal_name
from svr_online.config.zone_settings import ZoneSettings
from svr_online.service.readings import PastPlan, Schedule
from svr_online.service.scheduler import Scheduler
from svr_online.service.state.backfill import is_signal_missing
from svr_online.service.state.database import StoreError
from svr_online.service.state.store import Store
from svr_online.service.weather.download import FetchError
from svr_online.service.weather.open_meteo import ATTRIBUTION, FORECAST_DAYS, OpenMeteo, Points

POLL_INTERVAL_SECONDS = 3600  # the update interval of the weather models
INITIAL_RETRY_SECONDS = 15  # after a boot, the network is often up by then
RECORD_NAME = "weather"

log = logging.getLogger(__name__)


class WeatherFeed:
    """The source of every zone's fetched forecast. It never blocks a zone."""

    attribution = ATTRIBUTION

    def __init__(self, settings: Weather, zones: Mapping[str, ZoneSettings], store: Store) -> None:
        self._client, self._store = OpenMeteo(settings), store
        self._signals = {
            name: signal for name, zone in zones.items() if (signal := get_fetched_signal_name(zone))
        }
        record = store.load_record(RECORD_NAME)
        is_same_location = record and record["place"] == self._client.location
        self._points: Points = (
            [(timestamp, value) for timestamp, value in record["points"]] if is_same_location else []
        )
        self._fetch_error_message: str | None = None
        self._is_expired = False

    @property
    def warnings(self) -> list[str]:
        return [error_message] if (error_message := self.error_message) else []

    @property
    def error_message(self) -> str | None:
        """The current failure as user-facing sentences, or None. Any thread may read it."""
        if self._is_expired:
            cause = (
                self._fetch_error_message
                or f"The weather forecast from {self._client.host} is for past days."
            )
            return f"{cause} The zones go on without a weather forecast, and are less certain."
        return (
            self._fetch_error_message
            and f"{self._fetch_error_message} The last forecast is used while it lasts."
        )

    async def run(self, scheduler: Scheduler) -> None:
        """Poll until cancelled. Start this before the scheduler, so that every step has the cached plan."""
        if not self._signals:
            return
        include_past_days = not self._points
        self._deliver_points(scheduler, Schedule, self._points)
        include_past_days = include_past_days or await asyncio.to_thread(self._is_backfill_needed)
        failure_count = 0
        while True:
            try:
                await self._refresh_forecast(scheduler, include_past_days)
            except Exception as error:  # any error is reported, and polling continues
                # Other errors' messages may contain the API key.
                cause = error if isinstance(error, FetchError) else type(error).__name__
                self._fetch_error_message = (
                    f"Cannot get the weather forecast from {self._client.host}: {cause}."
                )
                failure_count += 1
                delay_seconds = get_backoff_seconds(
                    failure_count, INITIAL_RETRY_SECONDS, POLL_INTERVAL_SECONDS
                )
            else:
                if self._fetch_error_message:
                    log.info("The weather forecast is being fetched again.")
                self._fetch_error_message, include_past_days = None, False
                delay_seconds, failure_count = POLL_INTERVAL_SECONDS, 0
            self._is_expired = not self._points or self._points[-1][0] < scheduler.read_clocks().wall
            if self.error_message:
                log.warning("%s", self.error_message)
            await asyncio.sleep(delay_seconds)

    async def _refresh_forecast(self, scheduler: Scheduler, include_past_days: bool) -> None:
        points = await _run_in_daemon_thread(
            partial(self._client.fetch_points, include_past_days=include_past_days)
        )
        # A zone stores its plan at every step, so the plan excludes the past days.
        self._points = points[-24 * FORECAST_DAYS :]
        self._deliver_points(scheduler, Schedule, self._points)
        if include_past_days:
            self._deliver_points(scheduler, PastPlan, points)
        record = {"place": self._client.location, "points": self._points}
        with suppress(StoreError):  # the store logs the error
            await asyncio.to_thread(self._store.save_records, {RECORD_NAME: record})

    def _deliver_points(
        self, scheduler: Scheduler, item_class: type[Schedule | PastPlan], points: Points
    ) -> None:
        for zone, signal in self._signals.items():
            scheduler.enqueue_item(zone, item_class(signal, points, scheduler.read_clocks()))

    def _is_backfill_needed(self) -> bool:
        return any(is_signal_missing(self._store, zone, signal) for zone, signal in self._signals.items())


async def _run_in_daemon_thread(fetch: Callable[[], Points]) -> Points:
    """Run `fetch` in a daemon thread. Unlike with `asyncio.to_thread`, process exit does not wait for it."""
    future: Future[Points] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(fetch())
        except Exception as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=resolve_future, name="weather", daemon=True).start()
    return await asyncio.wrap_future(future)
