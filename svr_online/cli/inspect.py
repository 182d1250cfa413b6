"""`svr-online inspect`: summarize a log as it was parsed."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svr_online.cli.log_options import DateOrderOption, DecimalOption, LogsArgument, TimezoneOption, load_log
from svr_online.cli.output import create_plain_console
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import SYMBOLS

if TYPE_CHECKING:
    from svr_online.logs import Log, Series

_MIN_GAP_INTERVALS = 3  # one or two lost readings are not yet a gap
_MAX_LISTED_GAPS = 5


def inspect_log(
    logs: LogsArgument,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    as_json: Annotated[bool, typer.Option("--json", description="Print JSON.")] = False,
) -> None:
    """Show a log's signals, span, interval and gaps, and what was left out."""
    summary = _summarize_log(load_log(logs, timezone, date_order, decimal))
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        _print_summary(summary)


def _summarize_log(log: Log) -> dict[str, Any]:
    """Return the span, signals and diagnostics of `log` for JSON, with times in the log's time zone."""
    return {
        "start": format_iso_timestamp(log.start, log.clock),
        "end": format_iso_timestamp(log.end, log.clock),
        "signals": {name: _summarize_series(series, log) for name, series in log.signals.items()},
        "left_out": [vars(record) for record in log.left_out],
        "notes": list(log.notes),
    }


def _summarize_series(series: Series, log: Log) -> dict[str, Any]:
    import numpy as np  # deferred, to keep the startup of other commands fast

    steps = np.diff(series.stamps)
    gap_indices = np.flatnonzero(steps > _MIN_GAP_INTERVALS * series.interval)
    longest_gap_indices = gap_indices[np.argsort(-steps[gap_indices], kind="stable")[:_MAX_LISTED_GAPS]]
    return {
        "count": len(series.values),
        "min": float(series.values.min()),
        "max": float(series.values.max()),
        "unit": series.unit,
        "start": format_iso_timestamp(int(series.stamps[0]), log.clock),
        "end": format_iso_timestamp(int(series.stamps[-1]), log.clock),
        "interval_seconds": series.interval,
        "gaps": len(gap_indices),
        "longest_gaps": [
            {
                "start": format_iso_timestamp(int(series.stamps[index]), log.clock),
                "seconds": int(steps[index]),
            }
            for index in longest_gap_indices
        ],
    }


def _print_summary(summary: dict[str, Any]) -> None:
    from rich.table import Column, Table

    start, end = (datetime.fromisoformat(summary[key]) for key in ("start", "end"))
    numeric_columns = (
        Column(title, justify="right") for title in ("Readings", "Min", "Max", "Unit", "Every", "Gaps")
    )
    table = Table(
        Column("Signal", overflow="fold"), *numeric_columns, "Longest gap", box=None, pad_edge=False
    )
    for name, signal in summary["signals"].items():
        longest_gaps = [
            f"{_format_duration(gap['seconds'])} from {gap['start'][:10]}" for gap in signal["longest_gaps"]
        ]
        table.add_row(
            name,
            f"{signal['count']:,}",
            f"{signal['min']:.6g}",
            f"{signal['max']:.6g}",
            SYMBOLS.get(signal["unit"], ""),
            _format_duration(signal["interval_seconds"]) if signal["count"] > 1 else "",
            str(signal["gaps"]),
            *longest_gaps[:1],
        )
    console = create_plain_console()
    console.print(f"{start} to {end} ({_format_duration((end - start).total_seconds())})\n")
    console.print(table)


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds, min_count in (("days", 86400, 2), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= min_count * unit_seconds:
            return f"{round(seconds / unit_seconds, 1):g} {unit}"
    return f"{seconds:g} s"
