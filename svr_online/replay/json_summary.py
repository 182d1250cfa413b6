"""A replay's result as the data of `replay --json`. Temperatures are in the log's unit."""

from datetime import tzinfo
from itertools import pairwise
from typing import Any

from svr_online.alerts.milestones import serialise_timeline
from svr_online.forecast.distribution import Direction
from svr_online.forecast.periods import PeriodRecord, PeriodScores
from svr_online.replay.engine import ReplayResult
from svr_online.replay.incidents import Incident, LimitReview, review_limits
from svr_online.replay.period_results import PeriodResult, apply_raw_extremes, build_period_results
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import Unit, from_celsius, get_degrees_per_celsius
from svr_online.times import DAY
from svr_online.zone import group_by_signal


def build_summary(result: ReplayResult, timezone: tzinfo) -> dict[str, Any]:
    """Return the summary of `result`, with timestamps in `timezone`."""
    settings, unit, loop = result.setup.settings, result.setup.unit, result.learner.loop
    reviews = review_limits(result)
    periods = {
        direction: build_period_results(result, direction, reviews.get(direction)) for direction in Direction
    }
    nights = apply_raw_extremes(result.nights, periods[Direction.LOW])
    days = apply_raw_extremes(result.days, periods[Direction.HIGH])
    return {
        "target": settings.target,
        "inputs": settings.inputs,
        "thermometers": settings.thermometers,
        "known_ahead": settings.known_ahead,
        "roles": settings.roles,
        "quantity": "air" if result.setup.is_air_temperature else "other",
        "unit": result.setup.unit if result.setup.is_air_temperature else None,
        "unit_is_assumed": result.setup.unit_is_assumed,
        "step_minutes": settings.horizons.in_minutes(1),
        "samples": result.sample_count,
        "refits": loop.regression.refit_count,
        "refit_fraction": loop.regression.refit_count / result.sample_count,
        "support_vectors": loop.regression.support.support_vector_count,
        "horizons": [score._asdict() for score in result.horizons],
        "dead_time_minutes": loop.dead_time_minutes,
        "rejected": group_by_signal(result.zone.rejections),
        "alerts": [episode.to_json(timezone, unit) for episode in result.episodes],
        "nights": [
            _serialise_period(night, "low", unit, timezone)
            | (result.humidity.get_hours(night.issued)._asdict() if result.humidity else {})
            for night in nights
        ],
        "days": [_serialise_period(day, "high", unit, timezone) for day in days],
        "lows": _score_periods(nights, unit, "last_night_mae"),
        "highs": _score_periods(days, unit, "yesterday_mae"),
        "humidity": _score_humidity(result),
        "limits": {
            direction.name.lower(): _serialise_limit(result, review, periods[direction], timezone)
            for direction, review in reviews.items()
        },
        "messages": [
            {"time": format_iso_timestamp(message.time, timezone)}
            | {"kind": message.kind, "level": message.level, "title": message.title, "text": message.text}
            for message in result.messages
        ],
        "wake_ups": sum(message.is_waking for message in result.messages),
    }


def _serialise_period(
    record: PeriodRecord, extreme_name: str, unit: Unit, timezone: tzinfo
) -> dict[str, object]:
    temperatures = {
        extreme_name: record.value,
        "lower": record.lower,
        "upper": record.upper,
        "measured": record.measured,
    }
    return {
        "issued": format_iso_timestamp(record.issued, timezone),
        **{
            name: None if value is None else round(from_celsius(value, unit), 3)
            for name, value in temperatures.items()
        },
        "chance": None if record.chance is None else round(record.chance, 4),
    }


def _serialise_limit(
    result: ReplayResult, review: LimitReview, periods: list[PeriodResult], timezone: tzinfo
) -> dict[str, Any]:
    """Return the crossings, the alarm scores and the incidents of one limit."""
    unit, schedule, scores = result.setup.unit, review.schedule, review.scores
    limit = schedule.get_value(result.zone.closed_until, result.setup.timezone)
    entries = {f"{time:%H:%M}": round(from_celsius(value, unit), 2) for time, value in schedule.entries}
    warning, watch, baseline = (
        matches.compute_score(scores.unjudged_starts)._asdict()
        for matches in (scores.warning, scores.watch, scores.baseline)
    )
    return {
        "limit": round(from_celsius(limit, unit), 2),
        "schedule": None if schedule.is_constant else entries,
        "delay_minutes": result.setup.settings.limits.delay / 60,
        "reached": [format_iso_timestamp(start, timezone) for start, _ in scores.crossings],
        "judged": len(scores.crossings) - len(scores.unjudged_starts),
        "days": sum(period.is_limit_reached for period in periods),
        "warning": warning,
        "watch": watch,
        "plain": baseline | {"margin": round(scores.baseline_margin * get_degrees_per_celsius(unit), 2)},
        "incidents": [_serialise_incident(incident, unit, timezone) for incident in review.incidents],
    }


def _serialise_incident(incident: Incident, unit: Unit, timezone: tzinfo) -> dict[str, object]:
    start, end = incident.interval
    timestamps = [end, *(milestone.time for milestone in incident.timeline)]
    return {
        "time": format_iso_timestamp(min(timestamps), timezone),
        "reached": format_iso_timestamp(start, timezone) if incident.is_crossing else None,
        "ended": format_iso_timestamp(max(timestamps), timezone),
        "outcome": incident.outcome,
        "note": incident.note,
        "notice_minutes": incident.notice_minutes,
        "unit": unit,
        "timeline": serialise_timeline(incident.timeline, timezone, unit),
    }


def _score_humidity(result: ReplayResult) -> dict[str, Any] | None:
    if not result.humidity:
        return None
    return {
        "limit": result.humidity.nights.limit,
        "horizons": [score._asdict() for score in result.humidity_horizons],
        "hours": result.humidity.score_hours(),
    }


def _score_periods(records: list[PeriodRecord], unit: Unit, baseline_key: str) -> dict[str, Any] | None:
    """Return the errors of the extremes and of persistence, or None without two consecutive periods."""
    records_with_errors = [
        (record, abs(record.measured - previous.measured))
        for previous, record in pairwise(records)
        if record.measured is not None
        and previous.measured is not None
        and record.issued - previous.issued < 1.5 * DAY
    ]
    if not records_with_errors:
        return None
    scored_records, persistence_errors = zip(*records_with_errors, strict=True)
    scores, scale = PeriodScores.from_records(scored_records), get_degrees_per_celsius(unit)
    return {
        "scored": len(scored_records),
        "mae": scale * scores.mae,
        baseline_key: scale * sum(persistence_errors) / len(scored_records),
        "coverage": scores.coverage,
    }
