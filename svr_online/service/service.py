"""A scheduler with the outputs and routes common to the daemon, the demo and log playback."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from svr_online.config.site import Http
from svr_online.service.connections import Connections
from svr_online.service.logger import StatusLogger, log_to_stderr
from svr_online.service.scheduler import Scheduler, Source
from svr_online.service.state.store import Store
from svr_online.service.watchdog import notify_systemd
from svr_online.service.web.api import Api
from svr_online.service.web.families import build_daemon_families
from svr_online.service.web.health_checks import HealthChecks
from svr_online.service.web.metrics import Metrics
from svr_online.service.web.page import build_page_routes
from svr_online.service.web.server import PostRoute, Route, serve_http

log = logging.getLogger(__name__)


class Service:
    """A scheduler with its source, its outputs and its HTTP routes.

    A new output goes in `scheduler.outputs`, and a new page in `routes`.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        source: Source,
        http: Http,
        store: Store,
        connections: Connections | None = None,
    ) -> None:
        self.scheduler, self.source, self.http = scheduler, source, http
        self.connections = connections or Connections()
        self.signal_handlers: dict[signal.Signals, Callable[[], object]] = dict.fromkeys(
            (signal.SIGTERM, signal.SIGINT), self._request_stop
        )
        self.contexts: list[AbstractAsyncContextManager[None]] = []
        """Entered before the zones' first batch, and exited after their last."""
        self.health = health = HealthChecks(scheduler, store, self.connections)
        self.metrics = metrics = Metrics(lambda: build_daemon_families(store, self.connections))
        api = Api(scheduler.statuses, health, store)
        scheduler.outputs += [StatusLogger(), metrics]
        self.routes: dict[str, Route] = {
            **build_page_routes(),
            "/api/zones": api.handle_zones,
            "/api/zone": api.handle_zone,
            "/api/what-if": api.handle_what_if,
            "/metrics": metrics.handle_scrape,
            "/healthz": health.handle_liveness,
            "/readyz": health.handle_readiness,
        }
        self.post_routes: dict[str, PostRoute] = {}

    async def serve(self) -> None:
        """Serve HTTP and run the zones until `scheduler.stopping` is set."""
        with serve_http(self.http, self.routes, self.post_routes, lambda: self.http.names) as url:
            log.info("The live page is at %s, and the metrics at %s/metrics", url, url)
            async with AsyncExitStack() as stack:
                for context in self.contexts:
                    await stack.enter_async_context(context)
                notify_systemd("READY=1")
                await self.scheduler.run(self.source)

    def run(self) -> None:
        """Run the event loop until SIGTERM or SIGINT."""

        async def serve_until_signal() -> None:
            for signal_number, handler in self.signal_handlers.items():
                asyncio.get_running_loop().add_signal_handler(signal_number, handler)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, self.signal_handlers)
            await self.serve()

        log_to_stderr()
        # The network thread releases the GIL at every read, and by default waits 5 ms to reacquire it.
        sys.setswitchinterval(0.0005)
        asyncio.run(serve_until_signal())
        log.info("Stopped.")

    def _request_stop(self) -> None:
        notify_systemd("STOPPING=1")
        self.scheduler.stopping.set()
