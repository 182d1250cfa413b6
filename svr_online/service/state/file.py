"""File operations on the state file: locking, opening, copying and atomic replacement."""

import fcntl
import logging
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from svr_online.errors import UserError
from svr_online.service.state import schema

MAX_CHECKED_BYTES = 100 * 2**20  # a larger file would delay startup, and is repaired on access
APPLICATION_ID_OFFSET = 68  # bytes into the header of an SQLite file

log = logging.getLogger(__name__)


class CorruptionError(sqlite3.DatabaseError):
    """Corruption that a check has detected although SQLite raised no error."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@contextmanager
def detect_corruption() -> Iterator[None]:
    """Convert an error from parsing stored data into a CorruptionError."""
    try:
        yield
    except ValueError, TypeError:
        raise CorruptionError from None


def is_corruption(error: Exception) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def append_suffix(path: Path, suffix: str) -> Path:
    return Path(f"{path}{suffix}")


def acquire_lock(path: Path) -> int:
    """Lock `path` and return the lock's descriptor. The kernel releases it when the process exits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(append_suffix(path, ".lock"), os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UserError(
            f"{path} is in use by another svr-online. Stop that first, or set another `state`."
        ) from None
    return descriptor


def open_for_reading(path: Path) -> sqlite3.Connection:
    """Open `path` read-only. Raise UserError if a newer release or another program wrote it."""
    try:
        return _open_and_validate(path, "mode=ro")
    except sqlite3.OperationalError:
        # On a read-only filesystem SQLite cannot create the index of its write-ahead log.
        return _open_and_validate(path, "immutable=1")


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Open the existing file at `path` for writing, after an integrity check."""
    with closing(open_for_reading(path)) as database:
        is_small = path.stat().st_size <= MAX_CHECKED_BYTES
        if is_small and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise CorruptionError
        _keep_older_format(database, path)
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        # `secure_delete` overwrites deleted rows, so that a salvage cannot restore them.
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256;"
            "PRAGMA secure_delete = ON"
        )
        schema.create_tables(database)
    except sqlite3.Error:
        database.close()
        raise
    return database


def is_unused_state_file(path: Path) -> bool:
    """Return whether `path` has a state file's header, and has never been locked by a daemon."""
    if not path.is_file() or append_suffix(path, ".lock").exists():
        return False
    with path.open("rb") as file:
        file.seek(APPLICATION_ID_OFFSET)
        return int.from_bytes(file.read(4)) == schema.APPLICATION_ID


def write_copy(database: sqlite3.Connection, path: Path) -> None:
    """Write all that `database` has committed to `path`, atomically, as one file with mode 0600."""
    with tempfile.NamedTemporaryFile(prefix=f".{path.name}.", dir=path.parent, delete_on_close=False) as file:
        database.execute("VACUUM INTO ?", (file.name,))
        os.fsync(file.fileno())
        Path(file.name).replace(path)


def _keep_older_format(database: sqlite3.Connection, path: Path) -> None:
    """Keep a copy of a file that is about to be migrated, because an older release will refuse it."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if 0 < version < schema.FORMAT:
        copy_path = append_suffix(path, f".format-{version}")
        try:
            write_copy(database, copy_path)
            log.info("The state file gets a new format. The old one is kept as %s.", copy_path)
        except (
            OSError,
            sqlite3.OperationalError,
        ) as error:  # the migration needs no space, and loses nothing
            log.warning("The state file gets a new format, and no copy could be kept: %s.", str(error))


def prepare_replacement(path: Path, populate: Callable[[sqlite3.Connection], object]) -> None:
    """Create a replacement for `path` with `populate`. It gets the suffix .replacement once complete."""
    partial_path = append_suffix(path, ".partial")
    partial_path.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(partial_path)) as database:
            database.executescript("PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = ON")
            schema.create_tables(database)
            populate(database)
        partial_path.rename(append_suffix(path, ".replacement"))
    finally:
        partial_path.unlink(missing_ok=True)


def install_replacement(path: Path) -> None:
    """Move the prepared replacement, if any, to `path`, and keep the old file as a backup.

    This is idempotent, so a call that a power failure interrupted is completed by the next one.
    """
    replacement_path = append_suffix(path, ".replacement")
    if not replacement_path.exists():
        return
    backup_paths = (
        append_suffix(path, f".damaged-{time.strftime('%Y%m%d')}-{number}") for number in count(1)
    )
    backup_path = next(candidate for candidate in backup_paths if not candidate.exists())
    if path.exists() and path.stat().st_size:
        with suppress(FileNotFoundError):
            append_suffix(path, "-wal").rename(append_suffix(backup_path, "-wal"))
        path.rename(backup_path)
        log.warning("The old state file is kept as %s.", backup_path)
    for suffix in ("-wal", "-shm"):
        append_suffix(path, suffix).unlink(missing_ok=True)
    replacement_path.rename(path)


def _open_and_validate(path: Path, mode: str) -> sqlite3.Connection:
    database = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)
    try:
        application_id, version, table_count = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application_id != schema.APPLICATION_ID and table_count:
            raise UserError(f"{path} is another program's database. Set `state` to a file of its own.")
        if version > schema.FORMAT:
            raise UserError(
                f"{path} has format {version}, from a newer svr-online; this one reads up to "
                f"{schema.FORMAT}. Upgrade, or set another `state`."
            )
        schema.add_temporary_tables(database)
    except Exception:
        database.close()
        raise
    return database
