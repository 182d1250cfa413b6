"""The arguments of every command that reads a log."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svr_online.signals.timezones import find_timezone

if TYPE_CHECKING:
    from svr_online.logs import Log

_MAX_PRINTED_MESSAGES = 6


class DateOrder(StrEnum):
    """The choices of --date-order."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class Decimal(StrEnum):
    """The choices of --decimal."""

    POINT = "point"
    COMMA = "comma"


LogsArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        description="CSV, xlsx, JSON, SQLite or ZIP files, joined by time; - is standard input.",
    ),
]
TimezoneOption = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        metavar="ZONE",
        description="Zone of times that have no offset, such as Europe/Amsterdam.",
        show_default="this machine's",
    ),
]
DateOrderOption = Annotated[
    DateOrder | None,
    typer.Option("--date-order", description="How to read 01/02/2026, where the log leaves it open."),
]
DecimalOption = Annotated[
    Decimal | None,
    typer.Option("--decimal", description="The decimal mark, where the log leaves 1,234 open."),
]


def load_log(
    logs: list[Path], timezone: str | None, date_order: DateOrder | None, decimal: Decimal | None = None
) -> Log:
    """Read `logs`, and print the inferences and the skipped content to stderr."""
    from svr_online.logs import read_log

    log = read_log(
        logs,
        timezone=find_timezone(timezone),
        date_order=date_order.value if date_order else None,
        decimal=decimal.value if decimal else None,
    )
    for messages in (log.notes, log.left_out):
        for message in messages[:_MAX_PRINTED_MESSAGES]:
            typer.echo(message, err=True)
        if omitted_count := len(messages[_MAX_PRINTED_MESSAGES:]):
            typer.echo(f"... and {omitted_count:,} more, which `svr-online inspect --json` lists", err=True)
    return log
