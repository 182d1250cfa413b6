"""One HTTP request, with a total timeout and a maximum response size.

This file also runs as the script of a child process, which makes the request. A signal then ends even a
name lookup that hangs, and the 3 MiB that OpenSSL keeps after a handshake stay out of the daemon.
"""

import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, urlsplit

TIMEOUT_SECONDS = 30
MAX_RESPONSE_BYTES = 256 * 2**10  # three months of hourly temperatures take 40 KiB
_NO_STATUS = 0  # the body is then the cause of the failure


class FetchError(Exception):
    """A failed fetch. The message is a user-facing clause without the URL, which may contain the API key."""


def download_url(url: SplitResult) -> tuple[int, bytes]:
    """Return the response's status and body. Redirects are not followed, so the API key cannot leak."""
    try:
        # The URL is passed over a pipe, since every user of a machine can read a process's arguments.
        child = subprocess.run(
            [sys.executable, "-P", __file__, str(TIMEOUT_SECONDS)],
            input=url.geturl().encode(),
            capture_output=True,
            start_new_session=True,
            check=False,
        )
    except OSError as error:
        raise FetchError(f"the process that fetches it cannot start: {error.strerror}") from None
    if child.returncode == -signal.SIGALRM:
        raise FetchError(f"it did not answer within {TIMEOUT_SECONDS} seconds")
    if child.returncode:
        raise FetchError("the process that fetches it was stopped")
    status, _, body = child.stdout.partition(b"\n")
    if int(status) == _NO_STATUS:
        raise FetchError(body.decode())
    if len(body) > MAX_RESPONSE_BYTES:
        raise FetchError(f"its answer is larger than {MAX_RESPONSE_BYTES // 2**10} KiB")
    return int(status), body


def _send_request(url: SplitResult) -> tuple[int, bytes]:
    connection_class = HTTPSConnection if url.scheme == "https" else HTTPConnection
    try:
        with closing(connection_class(url.netloc)) as connection:
            connection.request("GET", f"{url.path}?{url.query}", headers={"User-Agent": "svr-online"})
            with connection.getresponse() as response:
                return response.status, response.read(MAX_RESPONSE_BYTES + 1)
    except (OSError, HTTPException, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else None
        return _NO_STATUS, (cause or "its answer was cut short, or is not HTTP").encode()


if __name__ == "__main__":
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
    sys.stdout.buffer.write(b"%d\n%s" % _send_request(urlsplit(sys.stdin.read())))
