"""Terminal output of a replay's summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from svr_online.cli.output import create_plain_console
from svr_online.temperature import SYMBOLS

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

MAX_LISTED_ALERTS = 10


def print_summary(summary: dict[str, Any], listed_minutes: Sequence[float]) -> None:
    """Print `summary` to stdout, with a table row for each horizon in `listed_minutes`."""
    from svr_online.replay import summary_text

    console, unit = create_plain_console(), summary["unit"]
    console.print(
        f"{summary['target']}: {summary['samples']:,} samples of {_format_minutes(summary['step_minutes'])}, "
        f"{summary_text.format_count(len(summary['inputs']), 'input')}, {summary['refits']:,} refits, "
        f"{summary['support_vectors']:,} support vectors"
    )
    if summary["known_ahead"]:
        console.print(f"Known ahead: {', '.join(summary['known_ahead'])}")
    if summary["quantity"] == "air":
        _print_warnings(console, summary)
    console.print()
    format_error = "{:.3f}".format if unit else summary_text.format_significant
    titles = (
        "Ahead",
        f"Mean error ({SYMBOLS[unit]})" if unit else "Mean error",
        '"No change"',
        "Ratio",
        "In 90% band",
    )
    scores = (score for score in summary["horizons"] if score["minutes"] in listed_minutes)
    console.print(
        _build_table(
            titles,
            ([_format_minutes(score["minutes"]), *_format_score(score, format_error)] for score in scores),
        )
    )
    for lines in (
        summary_text.format_humidity_sentences(summary),
        _format_dead_times(summary),
        _format_rejections(summary),
        _format_alerts(summary["alerts"]),
    ):
        if paragraph := "\n".join(lines):
            console.print(f"\n{paragraph}")


def _print_warnings(console: Console, summary: dict[str, Any]) -> None:
    """Print each limit's rating and alarm scores, and the errors of the lows and the highs."""
    from svr_online.replay import summary_text
    from svr_online.replay.assessment import NO_LIMITS, TITLES, assess_warnings

    if not summary["limits"]:
        console.print(f"\n{NO_LIMITS.headline}. {NO_LIMITS.reason}")
    for direction in summary["limits"]:
        _, headline, reason = assess_warnings(summary, direction)
        console.print(f"\n{TITLES[direction]}: {headline}. {reason}")
        if rows := summary_text.format_alarm_rows(summary, direction):
            console.print(_build_table(summary_text.ALARM_TITLES, rows))
    console.print(f"\n{summary_text.format_wake_ups_sentence(summary)}")
    console.print(summary_text.format_lows_sentence(summary))
    console.print(summary_text.format_highs_sentence(summary))


def _format_minutes(minutes: float) -> str:
    return f"{minutes:g} min" if minutes % 1 == 0 else f"{round(60 * minutes)} s"


def _format_time(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")


def _build_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    from rich.table import Column, Table

    table = Table(*(Column(title, justify="right") for title in titles), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def _format_score(score: dict[str, Any], format_error: Callable[[float], str]) -> list[str]:
    if not score["scored"]:
        return ["log too short"]
    mae, baseline_mae = score["mae"], score["no_change_mae"]
    return [
        format_error(mae),
        format_error(baseline_mae),
        f"{mae / baseline_mae:.2f}" if baseline_mae else "",
        f"{score['coverage']:.0%}",
    ]


def _format_dead_times(summary: dict[str, Any]) -> Iterator[str]:
    dead_times = summary["dead_time_minutes"].items()
    if estimates := [
        f"{name} {_format_minutes(minutes)}" for name, minutes in dead_times if minutes is not None
    ]:
        yield f"Dead time: {', '.join(estimates)}"
    if unidentified := [name for name, minutes in dead_times if minutes is None]:
        yield f"Dead time, cannot tell: {', '.join(unidentified)}"


def _format_rejections(summary: dict[str, Any]) -> Iterator[str]:
    for signal, reasons in summary["rejected"].items():
        counts = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in reasons.items())
        yield f"Rejected readings of {signal}: {counts}"


def _format_alerts(alerts: list[dict[str, Any]]) -> Iterator[str]:
    if not alerts:
        return
    counts = Counter(alert["kind"].replace("_", " ") for alert in alerts)
    yield "Alerts: " + ", ".join(f"{count} {kind}" for kind, count in counts.items())
    listed_alerts = ([alert for alert in alerts if alert["level"] != "watch"] or alerts)[-MAX_LISTED_ALERTS:]
    for alert in listed_alerts:
        line = f"  {_format_time(alert['time'])}  {alert['level']:8}  {alert['title']}"
        for milestone in alert["timeline"]:
            if milestone["event"] in ("lowest", "highest"):
                reading = f"{milestone['temperature']:z.1f} {SYMBOLS[alert['unit']]}"
                line += f", {milestone['event']} {reading} at {_format_time(milestone['time'])}"
        yield line
    if omitted_count := len(alerts) - len(listed_alerts):
        yield f"  and {omitted_count} earlier or lesser ones; --json lists them all"
