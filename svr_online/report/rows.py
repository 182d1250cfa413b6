"""The rows of the report's tables, as data for its scripts. Temperatures are in the log's unit."""

from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any

from svr_online.alerts.alert import COLD_KINDS, HEAT_KINDS
from svr_online.alerts.milestones import Milestone, MilestoneType, serialise_timeline
from svr_online.alerts.wording import format_chance
from svr_online.forecast.distribution import Direction
from svr_online.replay.assessment import TITLES
from svr_online.replay.engine import ReplayResult
from svr_online.replay.incidents import LimitReview
from svr_online.replay.period_results import PeriodResult, build_period_results
from svr_online.replay.summary_text import Summary, format_date
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import from_celsius

MIN_STATED_CHANCE = 0.025  # `format_chance` would round a smaller one up to 5%
ALERT_KINDS = {"low": COLD_KINDS, "high": HEAT_KINDS}

type Row = dict[str, Any]


def serialise_incidents(summary: Summary) -> list[Row]:
    """Return the incidents of each limit, and the alerts that belong to no limit, in chronological order."""
    scored_kinds = {kind for direction in summary["limits"] for kind in ALERT_KINDS[direction]}
    rows = [alert | {"outcome": None} for alert in summary["alerts"] if alert["kind"] not in scored_kinds]
    for direction, scores in summary["limits"].items():
        rows += [
            incident
            | {"kind": ALERT_KINDS[direction][0], "title": f"{TITLES[direction]}: {incident['note']}"}
            for incident in scores["incidents"]
        ]
    return sorted(rows, key=lambda row: datetime.fromisoformat(row["time"]))


def serialise_messages(result: ReplayResult, summary: Summary) -> list[Row]:
    return [
        row | {"sound": "Rings" if message.is_waking else "Quiet"}
        for row, message in zip(summary["messages"], result.messages, strict=True)
    ]


def serialise_periods(
    result: ReplayResult, direction: Direction, reviews: Mapping[Direction, LimitReview], timezone: tzinfo
) -> Iterator[Row]:
    """Yield the nights for `Direction.LOW`, or else the daytimes."""
    unit, periods = result.setup.unit, build_period_results(result, direction, reviews.get(direction))
    is_night = direction is Direction.LOW
    noun, extreme_type = ("Night of", MilestoneType.LOWEST) if is_night else ("Day of", MilestoneType.HIGHEST)
    most_extreme = max(periods, key=lambda period: direction * period.extreme.value, default=None)
    for period in periods:
        (start, end), record = period.interval, period.record
        temperatures = (record.value, record.lower, record.upper) if record else (None,) * 3
        row = {
            "time": format_iso_timestamp(start, timezone),
            "ended": format_iso_timestamp(end, timezone),
            "title": f"{noun} {format_date(start, timezone)}",
            "timeline": serialise_timeline([Milestone(extreme_type, *period.extreme)], timezone, unit),
            "chance": None if not record or record.chance is None else _format_period_chance(record.chance),
            "is_complete": period.is_complete,
            "is_extreme": period is most_extreme,
            "outcome": _get_period_outcome(period) if direction in reviews else None,
        } | {
            key: None if celsius is None else round(from_celsius(celsius, unit), 3)
            for key, celsius in zip(("forecast", "lower", "upper"), temperatures, strict=True)
        }
        if is_night and result.humidity and record:
            row |= result.humidity.get_hours(record.issued)._asdict()
        yield row


def _get_period_outcome(period: PeriodResult) -> str:
    if not period.incident:
        return "none"
    return "continued" if period.is_continued and period.is_limit_reached else period.incident.outcome


def _format_period_chance(probability: float) -> str:
    """Return `probability` as a message would state it, or as a bound beyond that range.

    >>> [_format_period_chance(probability) for probability in (0.001, 0.33, 0.999)]
    ['under 5%', '35%', 'over 95%']
    """
    prefix = "under " if probability < MIN_STATED_CHANCE else "over " * (probability > 1 - MIN_STATED_CHANCE)
    return prefix + format_chance(probability)
