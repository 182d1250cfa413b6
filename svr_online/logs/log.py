"""The result of reading a log: its time series, and diagnostics about everything else in it."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from svr_online.errors import UserError
from svr_online.temperature import Unit

type Integers = NDArray[np.int64]
type Floats = NDArray[np.float64]

NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT
MAX_LISTED_LINES = 5
_MAX_NAME_LENGTH, _MAX_LIST_LENGTH = 60, 240  # characters in a message
_MAX_JITTER_RATIO = 1.5  # an interval that is longer by this factor indicates a lost reading


@dataclass(frozen=True, eq=False)
class Series:
    """One signal: finite values in the file's own unit, at strictly increasing Unix timestamps."""

    name: str
    stamps: Integers
    values: Floats
    unit: Unit | None = None

    @cached_property
    def interval(self) -> int:
        """The typical reporting interval in seconds, robust to jitter and gaps; 0 for a single reading."""
        steps = np.diff(self.stamps)
        if not len(steps):
            return 0
        median_step = np.quantile(steps, 0.5, method="lower")
        typical_steps = steps[
            (steps > median_step / _MAX_JITTER_RATIO) & (steps < median_step * _MAX_JITTER_RATIO)
        ]
        return int(np.quantile(typical_steps, 0.5, method="lower"))


@dataclass(frozen=True)
class LeftOut:
    """Rows, cells or columns of one file that were skipped for one reason."""

    source: str
    what: str
    reason: str
    count: int
    lines: tuple[int, ...] = ()  # the first few

    def __str__(self) -> str:
        text = f"{self.source}: left out {self.count:,} {self.what}{'s' * (self.count > 1)} {self.reason}"
        if not self.lines:
            return text
        ellipsis = ", ..." if self.count > len(self.lines) else ""
        return f"{text} (line{'s' * (len(self.lines) > 1)} {', '.join(map(str, self.lines))}{ellipsis})"


@dataclass
class Diagnostics:
    """Collects the skipped content and the inferences for one file."""

    source: str
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def record_skipped_lines(self, lines: Integers, reason: str, kind: str = "row") -> None:
        if len(lines):
            first_lines = tuple(np.sort(lines)[:MAX_LISTED_LINES].tolist())
            self.left_out.append(LeftOut(self.source, kind, reason, len(lines), first_lines))

    def record_skipped_columns(self, names: list[str], reason: str) -> None:
        if names:
            self.left_out.append(
                LeftOut(self.source, "column", f"{reason}: {format_names(names)}", len(names))
            )

    def add_note(self, text: str) -> None:
        self.notes.append(f"{self.source}: {text}")


@dataclass(frozen=True)
class Log:
    """A log's signals by name. `datetime.fromtimestamp(timestamp, log.clock)` gives the log's local time."""

    signals: dict[str, Series]
    clock: tzinfo
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    last_row_timestamp: int = 0
    """Later than `end` if the last rows have a time but no reading."""

    @property
    def start(self) -> int:
        """The Unix timestamp of the first reading."""
        return min(int(series.stamps[0]) for series in self.signals.values())

    @property
    def end(self) -> int:
        """The Unix timestamp of the last reading."""
        return max(int(series.stamps[-1]) for series in self.signals.values())

    def find(self, name: str) -> Series:
        """Return the signal matching `name`: exactly, else ignoring case and spaces, else as a substring."""
        if name in self.signals:
            return self.signals[name]
        query = fold_name(name)
        matches = [signal_name for signal_name in self.signals if query == fold_name(signal_name)]
        matches = matches or [signal_name for signal_name in self.signals if query in fold_name(signal_name)]
        if len(matches) == 1:
            return self.signals[matches[0]]
        if matches:
            raise UserError(f"{name!r} fits several columns: {format_names(matches)}. Give more of the name.")
        raise UserError(
            f"The log has no column {name!r} with readings. It has: {format_names(self.signals)}."
        )


def group_rows_by_code(codes: Integers) -> list[Integers]:
    """Return the row indices for each of the codes 0, 1, 2 and so on."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def fold_name(name: str) -> str:
    """Return `name` without case, whitespace or Unicode compatibility variants, for comparison."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def format_names(names: Iterable[str]) -> str:
    """Format as many of `names` as fit in `_MAX_LIST_LENGTH` characters, and the count of the rest."""
    texts = [
        repr(name if len(name) <= _MAX_NAME_LENGTH else f"{name[:_MAX_NAME_LENGTH]}...") for name in names
    ]
    listed_count = sum(length <= _MAX_LIST_LENGTH for length in accumulate(map(len, texts)))
    return ", ".join(texts[:listed_count]) + (
        f" and {len(texts) - listed_count:,} more" if texts[listed_count:] else ""
    )
