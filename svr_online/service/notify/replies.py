"""The subscription to an ntfy reply topic, to which a message's button posts its token."""

import asyncio
import json
import logging
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from svr_online.backoff import get_backoff_seconds
from svr_online.service.notify.delivery import Delivery
from svr_online.service.notify.sender import Result

READ_TIMEOUT_SECONDS = 100  # the server sends a keepalive every 45 s
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 1, 60  # requests share one rate limit with the messages
MAX_LINE_BYTES = 2**15

log = logging.getLogger(__name__)


class ReplyListener:
    """Streams the reply topic of one delivery's URL, if it has one."""

    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        self._stopped = threading.Event()
        self.error_message: str | None = None

    async def run(self, on_token: Callable[[str], object]) -> None:
        """Call `on_token` on the event loop with each reply, until cancelled."""
        await self._delivery.checked.wait()
        if not self._delivery.service.reply_url:
            return
        loop = asyncio.get_running_loop()

        def forward_token(token: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(on_token, token)

        # A blocked read cannot be cancelled, so the thread must not keep the process alive.
        threading.Thread(target=self._listen, args=(forward_token,), name="replies", daemon=True).start()
        try:
            await asyncio.Event().wait()
        finally:
            self._stopped.set()

    def _listen(self, on_token: Callable[[str], None]) -> None:
        failure_count = 0
        while not self._stopped.is_set():
            start_time = time.monotonic()
            try:
                self._read_stream(self._delivery.service, on_token)
            except HTTPError as error:
                error.close()
                if error.code in (401, 403):
                    self.error_message = (
                        f"The button in messages to notify {self._delivery.name} does not work: "
                        "its login may not read the reply topic, which is the topic with `-reply` added."
                    )
                    log.error("%s", self.error_message)
            except OSError, HTTPException, ValueError:
                pass  # a server that cannot be reached shows when a message is sent
            failure_count = 1 if time.monotonic() - start_time > MAX_RETRY_SECONDS else failure_count + 1
            self._stopped.wait(get_backoff_seconds(failure_count, MIN_RETRY_SECONDS, MAX_RETRY_SECONDS))

    def _read_stream(self, service: Result, on_token: Callable[[str], None]) -> None:
        # `since=all` replays the presses that were made while disconnected. A token works only once.
        request = Request(f"{service.reply_url}/json?since=all", headers={"User-Agent": "svr-online"})
        if service.authorization:
            request.add_unredirected_header("Authorization", service.authorization)
        context = None if service.verifies_certificate else ssl._create_unverified_context()
        with urlopen(request, timeout=READ_TIMEOUT_SECONDS, context=context) as response:
            self.error_message = None
            while not self._stopped.is_set() and (line := response.readline(MAX_LINE_BYTES)):
                match json.loads(line):
                    case {"event": "message", "message": str(token)}:
                        on_token(token.strip())
