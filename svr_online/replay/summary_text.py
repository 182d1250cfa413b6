"""Sentences and table rows from a replay's summary, shared by the terminal and the report."""

from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from svr_online.temperature import SYMBOLS
from svr_online.times import DAY, format_span

MIN_SIGNIFICANT_GAIN = 0.05  # relative to the baseline's error; a smaller gain varies from week to week
ALARM_TITLES = ("Alarm", "Warned in time", "Typical notice", "False alarms")

type Summary = Mapping[str, Any]


def format_limit(summary: Summary, direction: str) -> str:
    """Return the limit in `direction` ("low" or "high") with its unit, and any times of day."""
    scores, symbol = summary["limits"][direction], SYMBOLS[summary["unit"]]
    entries = [f"{value:g} {symbol} from {time}" for time, value in (scores["schedule"] or {}).items()]
    return " and ".join(entries) or f"{scores['limit']:g} {symbol}"


def format_limit_sentence(summary: Summary, direction: str) -> str:
    """Return how often the limit in `direction` ("low" or "high") was reached."""
    scores = summary["limits"][direction]
    subject = f"The {direction} limit of {format_limit(summary, direction)}"
    verb, duration = "reached", ""
    if scores["delay_minutes"]:
        verb, duration = "passed", f" for {format_span(scores['delay_minutes'])} or more"
    if not (crossing_count := len(scores["reached"])):
        return f"{subject} was never {verb}{duration}."
    period_count = format_count(scores["days"], "night" if direction == "low" else "day")
    extent = f", on {period_count}" if scores["days"] else ""
    return f"{subject} was {verb} {format_occurrences(crossing_count)}{duration}{extent}."


def format_alarm_rows(summary: Summary, direction: str) -> list[tuple[str, str, str, str]]:
    """Return the rows under `ALARM_TITLES`, or none if the limit had neither a crossing nor a false alarm."""
    scores = summary["limits"][direction]
    crossing_count = scores["judged"]
    margin, symbol = scores["plain"]["margin"], SYMBOLS[summary["unit"]]
    threshold = round(scores["limit"] + margin * (1 if direction == "low" else -1), 1)
    setting = f"{margin:g} {symbol} early" if scores["schedule"] else f"at {threshold:g} {symbol}"
    scores_by_title = {
        "Warning": scores["warning"],
        "Watch or warning": scores["watch"],
        f"Plain alarm {setting}": scores["plain"],
    }
    return [
        (
            title,
            f"{score['warned']:,} of {crossing_count:,}" if crossing_count else "-",
            format_span(score["notice_minutes"]) if score["warned"] else "-",
            f"{score['false']:,}",
        )
        for title, score in scores_by_title.items()
        if crossing_count or scores["watch"]["false"]
    ]


def format_wake_ups_sentence(summary: Summary) -> str:
    if not summary["wake_ups"]:
        return "Your phone would never have rung."
    occurrences = format_occurrences(summary["wake_ups"])
    return f"With nobody acknowledging, and so with every repeat, your phone would have rung {occurrences}."


def get_longest_scored_horizon(summary: Summary) -> Summary:
    scores: list[Summary] = [score for score in summary["horizons"] if score["scored"]]
    return scores[-1]


def format_lows_sentence(summary: Summary) -> str:
    if not (lows := summary["lows"]):
        return "The log has too few whole nights to judge the forecast of the night’s low."
    comparison = _format_comparison(
        SYMBOLS.get(summary["unit"]), lows["mae"], lows["last_night_mae"], "“the same as last night”"
    )
    return f"Over {format_count(lows['scored'], 'night')}, the low that was forecast at 18:00 {comparison}."


def format_highs_sentence(summary: Summary) -> str:
    if not (highs := summary["highs"]):
        return "The log has too few whole days to judge the forecast of the day’s high."
    comparison = _format_comparison(
        SYMBOLS.get(summary["unit"]), highs["mae"], highs["yesterday_mae"], "“the same as yesterday”"
    )
    return f"Over {format_count(highs['scored'], 'day')}, the high that was forecast at 08:00 {comparison}."


def format_forecast_sentence(summary: Summary) -> str:
    score = get_longest_scored_horizon(summary)
    comparison = _format_comparison(
        SYMBOLS.get(summary["unit"]), score["mae"], score["no_change_mae"], "“no change”"
    )
    return f"{format_lead_time(score['minutes'])} ahead, the forecast {comparison}."


def format_humidity_sentences(summary: Summary) -> Iterator[str]:
    """Yield the errors of the humidity's forecast and of the humid hours, if a signal has that role."""
    if not (humidity := summary["humidity"]):
        return
    if not any(score["scored"] for score in humidity["horizons"]):
        yield f"“{summary['roles']['humidity']}” was not forecast: it needs a relative humidity in percent."
        return
    score = get_longest_scored_horizon(humidity)
    comparison = _format_comparison("points", score["mae"], score["no_change_mae"], "“no change”")
    yield f"{format_lead_time(score['minutes'])} ahead, the humidity {comparison}."
    if hours := humidity["hours"]:
        comparison = _format_comparison(
            "h", hours["mae"], hours["last_night_mae"], "“the same as last night”"
        )
        nights = format_count(hours["scored"], "night")
        yield f"Over {nights}, the forecast time at {humidity['limit']:g}% or more {comparison}."


def _format_comparison(symbol: str | None, mae: float, baseline_mae: float, baseline_name: str) -> str:
    # The baseline's error is 0 for a constant target. The offset then makes two perfect scores equal.
    offset = 0 if baseline_mae else 1e-6
    gain = 1 - (mae + offset) / (baseline_mae + offset)
    comparison = f"{gain:.0%} closer" if gain > 0 else "worse"
    if abs(gain) < MIN_SIGNIFICANT_GAIN:
        comparison = "not clearly better"
    error, baseline_error = (
        f"{value:.2f} {symbol}" if symbol else format_significant(value) for value in (mae, baseline_mae)
    )
    return f"was off by {error} on average: {comparison} than {baseline_name} ({baseline_error})"


def format_significant(value: float) -> str:
    """Return `value` with three significant digits and no exponent.

    >>> format_significant(0.000012345), format_significant(12345.6)
    ('0.0000123', '12300')
    """
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def format_lead_time(minutes: float) -> str:
    """Return `minutes` as `format_span` does, or in seconds if it is not a whole number.

    >>> format_lead_time(90), format_lead_time(0.2)
    ('1 h 30 min', '12 s')
    """
    return format_span(minutes) if minutes % 1 == 0 else f"{round(60 * minutes)} s"


def format_length(seconds: int) -> str:
    """Return `seconds` in the unit that suits it.

    >>> format_length(20), format_length(5400), format_length(33 * DAY)
    ('20 s', '1 h 30 min', '33 days')
    """
    if 0 < seconds < 60:
        return f"{seconds} s"
    return f"{seconds / DAY:,.0f} days" if seconds >= 2 * DAY else format_span(seconds / 60)


def format_date(timestamp: int, timezone: tzinfo) -> str:
    time = datetime.fromtimestamp(timestamp, timezone)
    return f"{time.day} {time:%b %Y}"


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`.

    >>> format_count(1, "gap"), format_count(1200, "gap")
    ('1 gap', '1,200 gaps')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_occurrences(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
