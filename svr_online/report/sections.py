"""The report's text as static HTML, so that it is readable without JavaScript, as in an email preview."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from pathlib import Path

from svr_online.logs import Log
from svr_online.pages.display_labels import REJECTION_LABELS
from svr_online.replay import summary_text
from svr_online.replay.alarm_scores import MIN_NOTICE_MINUTES
from svr_online.replay.assessment import NO_LIMITS, TITLES, AlarmCounts, Assessment, assess_warnings
from svr_online.replay.engine import ReplayResult
from svr_online.replay.incidents import Outcome
from svr_online.replay.summary_text import Summary, format_count, format_date, format_length
from svr_online.report.rows import ALERT_KINDS
from svr_online.temperature import SYMBOLS

RATING_CSS_CLASSES = {"good": "ok", "mixed": "watch", "poor": "critical", "unsure": "unknown"}
MAX_LISTED_DATES = 4


def render_sections(title: str, log: Log, result: ReplayResult, summary: Summary) -> dict[str, str]:
    """Return escaped HTML for the text placeholders of report.html, by name."""
    verdicts = "".join(_render_verdict(summary, direction) for direction in summary["limits"])
    is_air_temperature = result.setup.is_air_temperature
    humidity_text = " ".join(summary_text.format_humidity_sentences(summary))
    return {
        "title": _escape_text(title),
        "period": _escape_text(" ".join(_format_period(result, log.clock))),
        "unit_notice": _escape_text(_format_unit_notice(result)),
        "quantity": summary["quantity"],
        "target_title": "Temperature" if is_air_temperature else _escape_text(summary["target"]),
        "target_noun": "temperature" if is_air_temperature else "output",
        "verdicts": verdicts or f'<section class="summary">{_render_banner("", NO_LIMITS)}</section>',
        "has_limits": str(bool(verdicts)).lower(),
        "min_notice_minutes": str(MIN_NOTICE_MINUTES),
        "thermometer_notice": _escape_text(
            f"The temperatures are those of “{summary['target']}”, but any thermometer can reach a limit."
            * (len(summary["thermometers"]) > 1)
        ),
        "lows": _escape_text(summary_text.format_lows_sentence(summary)),
        "highs": _escape_text(summary_text.format_highs_sentence(summary)),
        "humidity": _escape_text(humidity_text),
        "has_humidity": str(bool(humidity_text)).lower(),
        "wake_ups": _escape_text(summary_text.format_wake_ups_sentence(summary)),
        "accuracy": _escape_text(" ".join(_format_accuracy(summary))),
        "signals": _render_table(
            ("Signal", "Readings", "Every", "Values", "Dead time"), _format_signal_rows(log, result, summary)
        ),
        "data_issues": "".join(_render_element("li", text) for text in _format_data_issues(log, result)),
    }


def _render_verdict(summary: Summary, direction: str) -> str:
    """Return the card of one limit. Each count links to the table of incidents, with the filters for it."""
    counts = AlarmCounts.from_scores(summary["limits"][direction])
    stats = [
        ("Warned in time", Outcome.WARNED, counts.timely_warnings),
        ("Missed", Outcome.MISSED, counts.misses),
        ("False warnings", Outcome.FALSE_WARNING, counts.false_warnings),
        ("False watches", Outcome.FALSE_WATCH, counts.false_watches),
        ("Set aside", Outcome.SET_ASIDE, counts.unjudged_crossings + counts.unjudged_warnings),
    ]
    links = "".join(
        f'<a href="#incidents" data-kind="{ALERT_KINDS[direction][0]}" data-outcome="{outcome}">'
        f"<b>{count:,}</b> {title}</a>"
        for title, outcome, count in stats
    )
    banner = _render_banner(TITLES[direction], assess_warnings(summary, direction))
    rows = summary_text.format_alarm_rows(summary, direction)
    table = _render_table(summary_text.ALARM_TITLES, rows) if rows else ""
    content = f'{banner}<div class="counts">{links}</div>{table}'
    return f'<section id="{direction}-verdict" class="summary">{content}</section>'


def _render_banner(title: str, assessment: Assessment) -> str:
    rating, headline, reason = assessment
    heading = f"<h2><small>{_escape_text(title)}</small> {_escape_text(headline)}</h2>"
    return f'<div class="banner {RATING_CSS_CLASSES[rating]}">{heading}{_render_element("p", reason)}</div>'


def _format_accuracy(summary: Summary) -> Iterator[str]:
    yield summary_text.format_forecast_sentence(summary)
    coverage = summary_text.get_longest_scored_horizon(summary)["coverage"]
    yield f"Its 90% band held {coverage:.0%} of the readings."
    if summary["known_ahead"]:
        yield f"The logged future of {', '.join(summary['known_ahead'])} was taken as known ahead."


def _format_unit_notice(result: ReplayResult) -> str:
    if not result.setup.unit_is_assumed:
        return ""
    return (
        f"The log names no unit, so {SYMBOLS[result.setup.unit]} was guessed from its values. "
        "If that is wrong, replay it with --unit."
    )


def _format_period(result: ReplayResult, timezone: tzinfo) -> Iterator[str]:
    """Yield the sentences about the log's dates and the target's gaps."""
    target, (start, end) = result.setup.settings.target, result.interval
    first_date, last_date = format_date(start, timezone), format_date(end, timezone)
    dates = f"on {first_date}" if first_date == last_date else f"from {first_date} to {last_date}"
    yield f"“{target}” {dates}."
    if not (gaps := result.find_gaps([target])):
        yield "It has no gaps."
        return
    missing = format_length(sum(gap_end - gap_start for gap_start, gap_end in gaps))
    total = format_length(end - start)
    yield f"Readings are missing for {missing} out of {total}, in {format_count(len(gaps), 'gap')}."
    if (last_timestamp := int(result.target_readings.stamps[-1])) == gaps[-1][0]:
        yield f"The last usable reading was on {format_date(last_timestamp, timezone)}."


def _format_signal_rows(log: Log, result: ReplayResult, summary: Summary) -> Iterator[Sequence[str]]:
    for signal, converted in result.setup.series.items():
        series, dead_time = log.signals[converted.name], summary["dead_time_minutes"].get(signal)
        unit = series.unit or (result.setup.unit if converted.unit else None)
        symbol = SYMBOLS[unit] if unit else "%" * (signal == summary["roles"].get("humidity"))
        placeholder = "" if signal in summary["thermometers"] else "cannot tell"
        yield (
            signal if signal == series.name else f"{signal} ({series.name})",
            f"{len(series.values):,}",
            format_length(series.interval),
            f"{series.values.min():g} to {series.values.max():g} {symbol}".rstrip(),
            placeholder if dead_time is None else summary_text.format_lead_time(dead_time),
        )


def _format_data_issues(log: Log, result: ReplayResult) -> Iterator[str]:
    """Yield a sentence for each kind of rejected reading, and for each message of the log's parser."""
    for (signal, reason), timestamps in sorted(result.rejected_timestamps.items()):
        count, dates = format_count(len(timestamps), "reading"), _format_dates(timestamps, log.clock)
        yield f"{count} of “{signal}” {REJECTION_LABELS[reason]}: {dates}."
    for message in (*log.notes, *log.left_out):
        # Reports are shared, so the log's directory is removed from its path.
        path, separator, text = str(message).partition(": ")
        yield Path(path).name + separator + text


def _format_dates(timestamps: Sequence[int], timezone: tzinfo) -> str:
    dates = list(dict.fromkeys(format_date(timestamp, timezone) for timestamp in timestamps))
    if len(dates) > MAX_LISTED_DATES:
        return f"on {len(dates):,} days from {dates[0]} to {dates[-1]}"
    return f"on {', '.join(dates)}"


def _escape_text(text: str) -> str:
    """Return `text` as HTML, in which no line breaks between a temperature and its unit."""
    return re.sub(r"(?<=\d) °", "\N{NO-BREAK SPACE}°", html.escape(text))


def _render_element(tag: str, text: str) -> str:
    return f"<{tag}>{_escape_text(text)}</{tag}>"


def _render_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def render_cells(row: Sequence[str]) -> str:
        cells = zip(titles, row, strict=True)
        return "".join(
            f'<td data-title="{_escape_text(title)}">{_escape_text(cell)}</td>' for title, cell in cells
        )

    head = "".join(_render_element("th", title) for title in titles)
    body = "".join(f"<tr>{render_cells(row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
