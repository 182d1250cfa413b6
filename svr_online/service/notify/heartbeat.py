"""The heartbeat for an external monitor, which raises its own alarm when the requests stop."""

import asyncio
import logging
from collections.abc import Callable

from pydantic import SecretStr

from svr_online.service.notify.sender import Sender

INTERVAL_SECONDS = 180
RETRY_SECONDS = 60
POLL_SECONDS = 1

log = logging.getLogger(__name__)


class Heartbeat:
    """Requests a URL every few minutes, but only while an alert would reach the grower."""

    def __init__(self, url: SecretStr) -> None:
        self.url, self._sender = url, Sender(url)
        self.error_message: str | None = None

    async def run(self, is_healthy: Callable[[], bool]) -> None:
        """Send a heartbeat whenever one is due and `is_healthy()` holds, until cancelled."""
        while True:
            while not is_healthy():
                await asyncio.sleep(POLL_SECONDS)
            async with self._sender as sender:
                cause = (await sender.send_heartbeat()).error_message
            self.error_message = cause and f"The heartbeat does not get through: {cause}."
            if self.error_message:
                log.warning("%s", self.error_message)
            await asyncio.sleep(RETRY_SECONDS if cause else INTERVAL_SECONDS)
