"""The daemon's client for the child process."""

import asyncio
import hashlib
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import SecretStr

from svr_online.errors import UserError

# It runs as a script, so that it loads nothing of this package. -P keeps its directory off the import path.
CHILD_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("child.py")))
TEST_TEXT = "This is a test from svr-online. Messages that are meant to wake you will be as loud as this one."


@dataclass(frozen=True)
class Result:
    """The outcome of one request. The fields from `is_ntfy` on are set by a check."""

    error_message: str | None = None
    """A clause for growers, which holds no part of the URL."""
    retry_after_seconds: float = 0
    is_permanent: bool = False
    """Whether the service forbids sending this message again."""
    is_ntfy: bool = False
    public_topic_count: int = 0
    """How many messages of ntfy.sh's daily allowance one send uses."""
    reply_url: str | None = field(default=None, repr=False)
    authorization: str | None = field(default=None, repr=False)
    verifies_certificate: bool = True


class Sender:
    """Requests to one URL. They share a child process, which lasts until the `async with` block ends.

    The URL is passed over a pipe, since every user of a machine can read a process's arguments.
    """

    def __init__(self, url: SecretStr) -> None:
        self._url = url
        self._child: Process | None = None

    @property
    def fingerprint(self) -> str:
        """Identifies the URL in the state file."""
        return hashlib.sha256(self._url.get_secret_value().encode()).hexdigest()[:8]

    async def check_url(self) -> Result:
        """Validate the URL without sending anything."""
        return await self._request("check")

    async def send_message(self, level: str, title: str, text: str, **acknowledgement: str) -> Result:
        """Send a message. `acknowledgement` holds the further arguments of `child.send_message`."""
        return await self._request("send", level=level, title=title, text=text, **acknowledgement)

    async def send_heartbeat(self) -> Result:
        return await self._request("heartbeat")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if child := self._child:
            self._child = None
            with suppress(ProcessLookupError):
                child.terminate()
            try:
                await child.wait()
            finally:
                await child.wait()  # also if this task is cancelled just now

    async def _request(self, action: str, **arguments: str) -> Result:
        request = json.dumps([action, {"url": self._url.get_secret_value(), **arguments}])
        try:
            self._child = self._child or await asyncio.create_subprocess_exec(
                *CHILD_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
            )
        except OSError as error:
            return Result(f"the process that sends cannot start: {error.strerror}")
        assert self._child.stdin
        assert self._child.stdout
        self._child.stdin.write(f"{request}\n".encode())
        line = await self._child.stdout.readline()
        return Result(**json.loads(line)) if line else Result("the attempt took too long, or was stopped")


def send_test_messages(urls: Mapping[str, SecretStr]) -> dict[str, Result]:
    """Send a test message at the waking priority to each of `urls`, and return the results by name."""
    return _request_all(urls, lambda sender: sender.send_message("warning", "Test message", TEST_TEXT))


def check_urls(urls: Mapping[str, SecretStr]) -> dict[str, Result]:
    """Validate each of `urls` without sending, and return the results by name."""
    return _request_all(urls, Sender.check_url)


def require_valid_urls(urls: Mapping[str, SecretStr]) -> dict[str, Result]:
    """Return the results of `check_urls`, or raise a `UserError` that names each invalid URL."""
    results = check_urls(urls)
    if error_messages := [
        f"notify, {name}: {result.error_message}." for name, result in results.items() if result.error_message
    ]:
        raise UserError("\n".join(error_messages))
    return results


def _request_all(
    urls: Mapping[str, SecretStr], request: Callable[[Sender], Awaitable[Result]]
) -> dict[str, Result]:
    async def request_one(url: SecretStr) -> Result:
        async with Sender(url) as sender:
            return await request(sender)

    async def gather_results() -> list[Result]:
        return await asyncio.gather(*map(request_one, urls.values()))

    return dict(zip(urls, asyncio.run(gather_results()), strict=True))
