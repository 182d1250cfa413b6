"""Size limits of the log reader. Reading a log that is within them fits a machine with 2 GB of memory."""

from typing import NamedTuple

from svr_online.errors import UserError


class SizeLimit(NamedTuple):
    """A maximum size, with the unit and the advice for its error message."""

    maximum: int
    unit_name: str
    advice: str = "Export fewer signals or a shorter period."

    def check(self, size: int, source: str) -> None:
        if size > self.maximum:
            raise self.build_error(source)

    def build_error(self, source: str) -> UserError:
        return UserError(
            f"{source} holds more than {self.maximum:,} {self.unit_name}, which is the limit. {self.advice}"
        )


MAX_BYTES = SizeLimit(250_000_000, "bytes once unpacked")
MAX_ROWS = SizeLimit(3_000_000, "rows")
MAX_NAMED_LINES = SizeLimit(1_000_000, "lines that name their values")  # each becomes a dict
MAX_COLUMNS = SizeLimit(2_000, "columns")
MAX_CELLS = SizeLimit(50_000_000, "cells")
MAX_SERIES = SizeLimit(5_000, "series")
MAX_TABLES = SizeLimit(200, "files, sheets or different tables")
# Parsed JSON takes about ten times its size in memory.
MAX_JSON_CHARACTERS = SizeLimit(100_000_000, "characters of JSON", "Export it as CSV, or in several files.")
MAX_NESTING_DEPTH = SizeLimit(32, "levels of nesting", "Export a plain list of records.")


def check_table(row_count: int, column_count: int, source: str) -> None:
    MAX_ROWS.check(row_count, source)
    MAX_COLUMNS.check(column_count, source)
    MAX_CELLS.check(row_count * column_count, source)
