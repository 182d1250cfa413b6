"""The delimited text that every format is converted to, and its writers."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from svr_online.logs import size_limits


class DelimitedText(NamedTuple):
    """A file, sheet or table as delimited text."""

    source: str  # its name in messages
    content: str
    first_line: int = 1  # lower where a header was added, so that lines or records keep their numbers


def format_rows(
    source: str, rows: Iterable[Sequence[object]], first_line: int = 1, separator: str = "\t"
) -> DelimitedText:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    for row_count, row in enumerate(rows, 1):
        writer.writerow(row)
        size_limits.MAX_ROWS.check(row_count, source)
        size_limits.MAX_BYTES.check(buffer.tell(), source)
    return DelimitedText(source, buffer.getvalue(), first_line)


def format_records(source: str, records: Sequence[dict[str, object]]) -> DelimitedText:
    """Write one row per record. Nested keys become columns such as `probe.air`."""
    content = _flatten_records(source, records, depth=1).to_csv(sep="\t", index=False, lineterminator="\n")
    # JSON can contain a lone surrogate, which cannot be encoded for printing.
    return DelimitedText(source, content.encode(errors="replace").decode(), first_line=0)


def format_part_name(name: str, part: str, part_count: int) -> str:
    """Return the display name of `part`, one of `part_count` sheets or tables in the file `name`."""
    size_limits.MAX_TABLES.check(part_count, name)
    return f"{name} [{part}]" if part_count > 1 else name


def _flatten_records(source: str, records: Sequence[dict[str, object]], depth: int) -> pd.DataFrame:
    """Flatten nested `records`. Unlike `pandas.json_normalize`, check the limits before allocating."""
    size_limits.MAX_NESTING_DEPTH.check(depth, source)
    size_limits.check_table(len(records), len(set().union(*records)), source)
    columns: list[pd.DataFrame] = []
    for name, column in pd.DataFrame(records, dtype=object).items():
        if dict in set(map(type, column.to_numpy())):
            nested_records = [cell if isinstance(cell, dict) else {} for cell in column]
            columns.append(_flatten_records(source, nested_records, depth + 1).add_prefix(f"{name}."))
            size_limits.check_table(len(records), sum(frame.shape[1] for frame in columns), source)
        else:
            columns.append(column.to_frame())
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()
