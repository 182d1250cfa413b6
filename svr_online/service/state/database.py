"""The connection to the state file, with recovery from I/O errors, corruption and deletion."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from svr_online.errors import UserError
from svr_online.service.state import file, schema
from svr_online.service.state.salvage import salvage_rows

WARNING_EXPIRY_SECONDS = 7 * 86400  # long enough to be noticed, and the warning expires without a restart

type Operation[Result] = Callable[[sqlite3.Connection], Result]

log = logging.getLogger(__name__)


class StoreError(UserError):
    """An I/O error on the state file. It aborts a command, whereas the daemon continues."""


class Database:
    """One SQLite connection for all threads. An operation that hits corruption is retried after a repair."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        """Open `path`, and acquire its lock unless `read_only`.

        If the file is not writable, `error_message` is set and reads still work.
        """
        if path.is_dir():
            raise UserError(f"{path} is a folder. Set `state` to a file in it, such as {path / 'state.db'}.")
        self.path = path.resolve()
        self.error_message: str | None = None
        """The cause of the last write failure, or None if the last write succeeded."""
        self.write_failure_count = 0
        self._is_read_only = read_only
        self._is_closed = False
        self._mutex = threading.RLock()
        self._lock_descriptor: int | None = None
        self._connection: sqlite3.Connection | None = None
        self._opened_stat: os.stat_result | None = None
        """The file's status when it was opened for writing, or None if it is not open for writing."""
        self._warning_timestamps: dict[str, float] = {}
        """Maps each warning to the monotonic time of its last occurrence."""
        self._has_lock_file = os.access(file.append_suffix(self.path, ".lock"), os.F_OK)
        try:
            if read_only:
                self._run_read(lambda _: None, None)
            else:
                with suppress(StoreError):
                    self._run_write(lambda _: None)
        except UserError:
            self.close()
            raise

    @property
    def warnings(self) -> list[str]:
        """The recent warnings about the file, and `error_message`. This never blocks on I/O."""
        recent_messages = [
            message
            for message, timestamp in self._warning_timestamps.items()
            if time.monotonic() - timestamp < WARNING_EXPIRY_SECONDS
        ]
        return [*recent_messages, error_message] if (error_message := self.error_message) else recent_messages

    def close(self) -> None:
        with self._mutex:
            self._is_closed = True
            self._disconnect()
            self._release_lock()

    def save_copy(self, path: Path) -> None:
        """Write a consistent copy to `path`. Of existing files, only another copy is replaced."""

        def operation(database: sqlite3.Connection) -> None:
            try:
                if path.exists() and (path.samefile(self.path) or not file.is_unused_state_file(path)):
                    raise UserError(f"{path} exists, and is not an earlier backup. Choose another name.")
                file.write_copy(database, path)
            except (OSError, sqlite3.OperationalError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                raise UserError(f"Cannot write {path}: {cause}.") from None

        self._run_read(operation, None)

    def _run_read[Result](self, operation: Operation[Result], default: Result) -> Result:
        """Return the result of `operation`.

        On an I/O error, a read-only database raises StoreError, and a writable one returns `default`.
        """
        with self._mutex:
            if self._is_closed:
                return default
            try:
                try:
                    self._connection = self._connection or file.open_for_reading(self.path)
                    return operation(self._connection)
                except sqlite3.Error as error:
                    if not file.is_corruption(error):
                        raise
                    return operation(self._repair_for_reading())
            except (sqlite3.Error, OSError) as error:
                if self._is_read_only:
                    raise StoreError(f"Cannot read {self.path}: {error}.") from None
                log.error("Cannot read all of %s: %s.", self.path, str(error))
                return default

    def _run_write(self, operation: Operation[object]) -> None:
        """Run `operation` in one transaction, or raise StoreError."""
        with self._mutex:
            if self._is_closed:  # a thread that outlives `close` must not reacquire the lock
                raise StoreError(f"Cannot save to {self.path}: it has been closed.")
            try:
                try:
                    self._run_transaction(operation)
                except sqlite3.Error as error:
                    if not file.is_corruption(error):
                        raise
                    self._repair_file("was damaged")
                    self._run_transaction(operation)
            except (sqlite3.Error, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                self.error_message = (
                    f"Cannot save to {self.path}: {cause}. Check the disk's space and permissions."
                )
                self.write_failure_count += 1
                log.error("%s", self.error_message)
                raise StoreError(self.error_message) from None
            if self.error_message:
                log.warning("The state is being saved again.")
                self.error_message = None

    def _run_transaction(self, operation: Operation[object]) -> None:
        with self._connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            operation(connection)

    def _connect(self) -> sqlite3.Connection:
        """Return a writable connection to the file that is currently at `self.path`."""
        if self._connection and self._opened_stat:
            if not (
                self.path.exists() and os.path.samestat(current_stat := self.path.stat(), self._opened_stat)
            ):
                self._recreate_deleted_file(self._connection)
            elif current_stat.st_size < self._opened_stat.st_size:
                self._repair_file("was cut short" if current_stat.st_size else "was emptied")
            else:
                return self._connection
        self._lock_descriptor = (
            file.acquire_lock(self.path) if self._lock_descriptor is None else self._lock_descriptor
        )
        file.install_replacement(self.path)
        if not self.path.exists():
            self._replace_file(lambda _: None)
            if self._has_lock_file:
                self._record_warning(
                    "was missing, so a new one was begun. The zones learn again from the start."
                )
        elif not self.path.stat().st_size:
            self._repair_file("was emptied")
        connection = file.open_for_writing(self.path)
        self._disconnect()
        self._connection, self._opened_stat = connection, self.path.stat()
        return connection

    def _recreate_deleted_file(self, connection: sqlite3.Connection) -> None:
        """Recreate a deleted file, which `connection` can still read, and reacquire its lock file."""
        self._release_lock()
        self._lock_descriptor = file.acquire_lock(self.path)
        self._replace_file(connection.backup)
        self._record_warning(
            "was deleted or replaced while in use. It has been written anew, and nothing is lost."
        )

    def _repair_file(self, event: str) -> None:
        self._disconnect()
        self._replace_file(partial(salvage_rows, self.path))
        self._record_warning(
            f"{event}. It has been written anew with all that could be read. Check the disk."
        )

    def _repair_for_reading(self) -> sqlite3.Connection:
        """Return a connection to the repaired file, or to a temporary copy if it is not writable."""
        if self._lock_descriptor is not None:
            with suppress(sqlite3.Error, OSError):
                self._repair_file("was damaged")
                return self._connect()
        self._disconnect()
        self._connection = sqlite3.connect("", check_same_thread=False)
        schema.create_tables(self._connection)
        salvage_rows(self.path, self._connection)
        self._record_warning("is damaged. All that can be read of it is used.")
        return self._connection

    def _replace_file(self, populate: Operation[object]) -> None:
        file.prepare_replacement(self.path, populate)
        self._disconnect()
        file.install_replacement(self.path)

    def _record_warning(self, event: str) -> None:
        message = f"The state file {self.path} {event}"
        # Copy on write, because other threads read the dict.
        self._warning_timestamps = self._warning_timestamps | {message: time.monotonic()}
        log.error("%s", message)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._opened_stat = None

    def _release_lock(self) -> None:
        if self._lock_descriptor is not None:
            os.close(self._lock_descriptor)
        self._lock_descriptor = None
