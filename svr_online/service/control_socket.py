"""The Unix socket through which the command line sends commands to a running daemon.

It is next to the state file, and only its owner can open it. A connection carries one JSON line in each
direction.
"""

import asyncio
import json
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from svr_online.errors import UserError

MAX_ADDRESS_BYTES = 100  # the kernel's limit is 104 or 108
MAX_REQUEST_BYTES = 4096
TIMEOUT_SECONDS = 30

log = logging.getLogger(__name__)

type CommandHandler = Callable[[str, str, str], Awaitable[str]]
"""Maps a command, a zone and an argument to the response text. It may raise `UserError`."""


def get_socket_path(state_path: Path) -> Path:
    return Path(f"{state_path}.sock")


def send_command(state_path: Path, command: str, zone: str, argument: str = "") -> str:
    """Send a command to the daemon that uses `state_path`, and return its response or raise `UserError`."""
    path = get_socket_path(state_path)
    try:
        with socket.socket(socket.AF_UNIX) as connection, _resolve_address(path) as address:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(address)
            connection.sendall(_encode_line([command, zone, argument]))
            with connection.makefile("rb") as stream:
                is_success, response = json.loads(stream.readline())
    except FileNotFoundError, ConnectionRefusedError:
        raise UserError(
            f"No svr-online is running with the state file {state_path}. "
            "Start it first, or restart it if `state` has changed."
        ) from None
    except PermissionError:
        raise UserError(f"Only the user that runs svr-online may open {path}. Use sudo.") from None
    except OSError, ValueError:
        raise UserError(f"svr-online did not answer at {path}. Look at its log.") from None
    if not is_success:
        raise UserError(response)
    return str(response)


@asynccontextmanager
async def serve_control_socket(state_path: Path, handler: CommandHandler) -> AsyncIterator[None]:
    """Serve commands with `handler`. The caller holds the state lock, so an existing socket is stale."""
    path = get_socket_path(state_path)
    async with AsyncExitStack() as stack:
        try:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            if path.is_socket():
                path.unlink()
            with _resolve_address(path) as address:
                listener.bind(address)
            stack.callback(_remove_socket, path)
            path.chmod(0o600)  # no client can connect before `listen`
            server = await asyncio.start_unix_server(
                partial(_handle_connection, handler), sock=listener, limit=MAX_REQUEST_BYTES
            )
            stack.callback(server.close)
        except OSError as error:
            # Alerting has priority over commands, so the daemon continues without the socket.
            log.error(
                "Commands such as `acknowledge` will not work, because %s cannot be made: %s.",
                path,
                error,
            )
        yield


async def _handle_connection(
    handler: CommandHandler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with closing(writer), suppress(OSError):
        try:
            writer.write(_encode_line([True, await handler(*await _read_request(reader))]))
        except UserError as error:
            writer.write(_encode_line([False, str(error)]))


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, str, str]:
    with suppress(ValueError, RecursionError):
        match json.loads(await asyncio.wait_for(reader.readline(), TIMEOUT_SECONDS)):
            case [str(command), str(zone), str(argument)]:
                return command, zone, argument
    raise UserError(f"A request is a command, a zone and an argument, in at most {MAX_REQUEST_BYTES} bytes.")


@contextmanager
def _resolve_address(path: Path) -> Iterator[str]:
    """Yield the socket address of `path`. An overlong path is addressed through a directory descriptor."""
    if len(bytes(path)) <= MAX_ADDRESS_BYTES:
        yield str(path)
        return
    directory_descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{directory_descriptor}/{path.name}"
    finally:
        os.close(directory_descriptor)


def _remove_socket(path: Path) -> None:
    with suppress(OSError):  # the disk may have become read-only
        path.unlink()


def _encode_line(content: list[object]) -> bytes:
    return f"{json.dumps(content)}\n".encode()
