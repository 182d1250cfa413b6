"""Ends a process that hangs, so that its supervisor restarts it, and reports its state to systemd."""

import asyncio
import faulthandler
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

HANG_TIMEOUT_SECONDS = 100  # below the unit's WatchdogSec, so that the log gets the threads' stacks
PINGS_PER_TIMEOUT = 3


def notify_systemd(message: str) -> None:
    """Send `message` as sd_notify(3) specifies. Outside systemd this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
            notify_socket.setblocking(False)
            notify_socket.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


@asynccontextmanager
async def run_watchdog(is_healthy: Callable[[], bool]) -> AsyncIterator[None]:
    """Exit with status 1 if, for `HANG_TIMEOUT_SECONDS`, the loop is blocked or `is_healthy` returns False.

    Docker restarts a container that exits, but not one that is unhealthy. The timer of `faulthandler` runs
    on a thread that needs no GIL. There is one for each process.
    """
    systemd_timeout_seconds = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    timeout_seconds = min(systemd_timeout_seconds or HANG_TIMEOUT_SECONDS, HANG_TIMEOUT_SECONDS)

    async def send_pings() -> None:
        while True:
            if is_healthy():
                faulthandler.dump_traceback_later(HANG_TIMEOUT_SECONDS, exit=True)
                notify_systemd("WATCHDOG=1")
            await asyncio.sleep(timeout_seconds / PINGS_PER_TIMEOUT)

    task = asyncio.create_task(send_pings())
    try:
        yield
    finally:
        task.cancel()
        faulthandler.cancel_dump_traceback_later()
