from zoneinfo import ZoneInfo

import pytest

from svr_online.logs import read_log


@pytest.fixture
def read_contents(tmp_path):
    """A function that writes texts or bytes to a.csv, b.csv and so on, and reads them as one log."""

    def read_contents(*contents, timezone="UTC", **options):
        """A function that writes texts or bytes to a.csv, b.csv and so on, and reads them as one log."""
        paths = [tmp_path / f"{letter}.csv" for letter in "abcdef"[: len(contents)]]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(paths, timezone=ZoneInfo(timezone), **options)

    return read_contents
