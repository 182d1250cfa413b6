"""The entry point of the log reader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import compress
from pathlib import Path

from svr_online.errors import UserError
from svr_online.logs import size_limits
from svr_online.logs.cells import DECIMAL_MARKS, Decimal
from svr_online.logs.dates import AmbiguousDatesError, DateOrder
from svr_online.logs.formats import read_texts
from svr_online.logs.joining import join_segments
from svr_online.logs.layout import NoTableError
from svr_online.logs.log import Diagnostics, LeftOut, Log
from svr_online.logs.row_times import read_times
from svr_online.logs.segments import Segment, read_segments
from svr_online.logs.tables import read_tables
from svr_online.logs.wall_clock import merge_timezones

_MAX_COVER_LINES, _MAX_COVER_READINGS = 50, 10  # assumed maxima for a sheet of notes
_MAX_LISTED_CAUSES = 3


def read_log(
    paths: Sequence[Path],
    *,
    timezone: tzinfo,
    date_order: DateOrder | None = None,
    decimal: Decimal | None = None,
) -> Log:
    """Read files as their tools saved them, and join them by time. `Path("-")` is standard input.

    `timezone` applies to times without an offset. `date_order` and `decimal` apply only where a file is
    ambiguous; without them, such a file raises `UserError`.

    >>> from datetime import UTC
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     path = Path(directory, "house.csv")
    ...     _ = path.write_text("Zeit;Luft (C)\\n31.01.2026 12:00;21,4\\n31.01.2026 12:05;21,6\\n")
    ...     air = read_log([path], timezone=UTC).find("luft")
    >>> air.values.tolist(), air.unit, air.interval
    ([21.4, 21.6], 'C', 300)
    """
    decimal_mark = DECIMAL_MARKS[decimal] if decimal else None
    files = list(_load_files(paths))
    sheets = [sheet for file in files for sheet in file]
    for sheet in sheets:
        sheet.parse(timezone, date_order, decimal_mark)

    # A file that holds a single day takes the order of day and month that the other files prove.
    proven_orders = {order for sheet in sheets for order in sheet.date_orders}
    for sheet in sheets:
        if isinstance(sheet.error, AmbiguousDatesError) and proven_orders in ({"day-first"}, {"month-first"}):
            sheet.parse(
                timezone, "day-first" if "day-first" in proven_orders else "month-first", decimal_mark
            )
            sheet.diagnostics.add_note(
                f"its dates were read {min(proven_orders).replace('-', ' ')}, as in the other files"
            )
    for file in files:
        _drop_cover_sheets(file)

    segments = [segment for sheet in sheets for segment in sheet.segments]
    last_row_timestamp = max(segment.last_row_timestamp for segment in segments)
    signals, duplicates = join_segments(segments)
    return Log(
        signals,
        merge_timezones([sheet.get_span() for sheet in sheets if sheet.segments]),
        (*(record for sheet in sheets for record in sheet.diagnostics.left_out), *duplicates),
        tuple(dict.fromkeys(message for sheet in sheets for message in sheet.diagnostics.notes)),
        last_row_timestamp,
    )


@dataclass
class _Sheet:
    """A text file, or one sheet, table or member of a file, with the result of parsing it."""

    text: str
    first_line: int
    diagnostics: Diagnostics
    segments: list[Segment] = field(default_factory=list)
    date_orders: set[str] = field(default_factory=set)
    error: UserError | None = None  # deferred, because another file or sheet may resolve it

    def parse(self, timezone: tzinfo, date_order: DateOrder | None, decimal_mark: str | None) -> None:
        self.diagnostics, self.segments, self.error = Diagnostics(self.diagnostics.source), [], None
        try:
            for table in read_tables(self.text, self.first_line, decimal_mark, self.diagnostics):
                for column in table.layout.times:
                    times = read_times(table, column, date_order, self.diagnostics)
                    self.date_orders |= {times.date_order} - {""}
                    if len(times.rows):
                        self.segments += read_segments(table, column, times, timezone, self.diagnostics)
            if not self.segments:
                causes = "".join(f"\n{record}" for record in self.diagnostics.left_out[:_MAX_LISTED_CAUSES])
                raise NoTableError(
                    f"it holds no readings. Export one number in each cell, with a time in each row.{causes}"
                )
            self.text = ""
        except UserError as error:
            self.error = error
            if not isinstance(error, AmbiguousDatesError | NoTableError):
                raise self.build_error() from error

    def get_span(self) -> tuple[int, int, tzinfo]:
        endpoints = [int(segment.timestamps[index]) for segment in self.segments for index in (0, -1)]
        return min(endpoints), max(endpoints), self.segments[0].clock

    def build_error(self) -> UserError:
        return UserError(f"{self.diagnostics.source}: {self.error}")


def _load_files(paths: Sequence[Path]) -> Iterator[list[_Sheet]]:
    """Yield the sheets of each of `paths`. The size limits apply to their total."""
    character_count = row_count = 0
    for path in paths:
        texts = read_texts(path)
        character_count += sum(len(text.content) for text in texts)
        row_count += sum(text.content.count("\n") for text in texts)
        size_limits.MAX_BYTES.check(character_count, "The log")
        size_limits.MAX_ROWS.check(row_count, "The log")
        yield [_Sheet(text.content, text.first_line, Diagnostics(text.source)) for text in texts]


def _drop_cover_sheets(sheets: list[_Sheet]) -> None:
    """Discard the notes and totals among one file's `sheets`. Raise `UserError` if none has readings."""
    reading_counts = [
        max((len(segment.timestamps) for segment in sheet.segments), default=0) for sheet in sheets
    ]
    if not any(reading_counts):
        raise max(sheets, key=lambda sheet: len(sheet.text)).build_error()
    min_count = min(_MAX_COVER_READINGS, max(reading_counts) / _MAX_COVER_READINGS)
    columns = [{segment.column for segment in sheet.segments} for sheet in sheets]
    data_columns = set().union(*compress(columns, (count >= min_count for count in reading_counts)))
    for sheet, sheet_columns in zip(sheets, columns, strict=True):
        if isinstance(sheet.error, AmbiguousDatesError) and sheet.text.count("\n") > _MAX_COVER_LINES:
            raise sheet.build_error()
        if not sheet_columns or not sheet_columns <= data_columns:  # a short continuation is kept
            kind = "sheet" if sheet.diagnostics.source.endswith("]") else "file"
            record = LeftOut(sheet.diagnostics.source, kind, "without a table of readings", 1)
            sheet.diagnostics, sheet.segments = Diagnostics(record.source, [record]), []
