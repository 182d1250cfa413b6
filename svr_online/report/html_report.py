"""Rendering a replay as one self-contained HTML file."""

import json
import math
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from svr_online.arrays import Floats, Mask
from svr_online.forecast.distribution import Direction
from svr_online.logs import Log
from svr_online.logs.log import Integers
from svr_online.pages.assets import bundle_scripts, bundle_styles, get_plotly_path
from svr_online.replay.alarm_scores import MERGE_GAP_SECONDS
from svr_online.replay.engine import ReplayResult, compute_error_sums
from svr_online.replay.incidents import review_limits
from svr_online.replay.outcomes import Outcomes
from svr_online.replay.summary_text import Summary
from svr_online.report.rows import serialise_incidents, serialise_messages, serialise_periods
from svr_online.report.sections import render_sections
from svr_online.report.timeline import OutcomeRecorder, Readings, build_timeline
from svr_online.signals.limit_schedule import LimitSchedule
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import SYMBOLS, from_celsius
from svr_online.times import convert_to_local_seconds

TEMPLATE_DIRECTORY = Path(__file__).with_name("static")
SCRIPTS = ("timeline.js", "outcomes.js", "log-charts.js", "period-section.js", "report.js")
MAX_REPORT_BYTES = 9_900_000
MIN_TIMELINE_BYTES = 500_000  # alerts are never omitted, so very many of them exceed MAX_REPORT_BYTES
TEMPERATURE_DECIMALS = 2


def render_report(
    file_names: Sequence[str], log: Log, result: ReplayResult, summary: Summary, recorder: OutcomeRecorder
) -> str:
    """Return the HTML for `result`, titled with `file_names`. `recorder` must have observed the replay."""
    outcomes, is_air_temperature = recorder.concatenate_blocks(), result.setup.is_air_temperature
    readings = [_get_readings(result, name) for name in result.setup.settings.thermometers]
    decimals = TEMPERATURE_DECIMALS if is_air_temperature else _choose_decimals(result.target_readings.values)
    page_data = _build_page_data(result, summary, log.clock) | _build_error_data(
        result, outcomes, recorder, log.clock
    )
    template = Template((TEMPLATE_DIRECTORY / "report.html").read_text("utf-8"))
    fields = render_sections(", ".join(file_names), log, result, summary) | {
        "style": bundle_styles(TEMPLATE_DIRECTORY / "report.css"),
        "plotly": get_plotly_path().read_text("utf-8"),
        "scripts": bundle_scripts(*(TEMPLATE_DIRECTORY / name for name in SCRIPTS)),
        "page_data": _encode_script_json(page_data | {"decimals": decimals}),
    }
    free_bytes = MAX_REPORT_BYTES - len(template.substitute(fields, timeline="").encode())
    timeline = build_timeline(
        readings, outcomes, recorder.leads, recorder.step, max(free_bytes, MIN_TIMELINE_BYTES), decimals
    )
    return template.substitute(fields, timeline=_encode_script_json(timeline))


def _get_readings(result: ReplayResult, thermometer: str) -> Readings:
    series = result.readings[thermometer]
    if thermometer == result.setup.settings.target:
        gap_starts = [start for start, _ in result.find_gaps([thermometer])]
    else:  # only the target's timeouts are recorded
        gap_starts = series.stamps[:-1][np.diff(series.stamps) >= MERGE_GAP_SECONDS].tolist()
    values = np.array([from_celsius(value, result.setup.unit) for value in series.values.tolist()])
    return Readings.insert_gaps(series.stamps, values, gap_starts)


def _build_page_data(result: ReplayResult, summary: Summary, timezone: tzinfo) -> dict[str, Any]:
    """Return the scripts' data, except for the time series. Numeric times are in Unix milliseconds."""
    setup, reviews = result.setup, review_limits(result)
    nights, days = (
        list(serialise_periods(result, direction, reviews, timezone)) if setup.is_air_temperature else []
        for direction in (Direction.LOW, Direction.HIGH)
    )
    return {
        "is_air_temperature": setup.is_air_temperature,
        "symbol": SYMBOLS[setup.unit] if setup.is_air_temperature else "",
        "range": [1000 * timestamp for timestamp in result.interval],
        "gaps": [(1000 * start, 1000 * end) for start, end in result.find_gaps([setup.settings.target])],
        "limits": {
            direction.name.lower(): _serialise_schedule(result, review.schedule)
            for direction, review in reviews.items()
        },
        "humidity_limit": summary["humidity"] and summary["humidity"]["limit"],
        "thermometers": summary["thermometers"],
        "alerts": summary["alerts"],
        "incidents": serialise_incidents(summary),
        "nights": nights,
        "days": days,
        "messages": serialise_messages(result, summary),
        "by_horizon": summary["horizons"],
    }


def _serialise_schedule(result: ReplayResult, schedule: LimitSchedule) -> dict[str, Any]:
    """Return the corners of the limit's polyline. A constant limit has no `times`."""
    timestamps, values = schedule.get_corners(*result.interval, result.setup.timezone)
    return {
        "times": None if schedule.is_constant else (1000 * timestamps).tolist(),
        "values": [round(from_celsius(value, result.setup.unit), 3) for value in values.tolist()],
    }


def _build_error_data(
    result: ReplayResult, outcomes: Outcomes, recorder: OutcomeRecorder, timezone: tzinfo
) -> dict[str, Any]:
    """Return the recorded horizons with their errors by hour, and the changes of the UTC offset."""
    wall_times = np.array(
        [convert_to_local_seconds(time, timezone) for time in outcomes.times.tolist()], np.int64
    )
    offset_changes = outcomes.times[np.append(True, np.diff(wall_times - outcomes.times) != 0)]
    return {
        "offset_changes": [format_iso_timestamp(time, timezone) for time in offset_changes.tolist()],
        "horizon_minutes": [
            result.setup.settings.horizons.in_minutes(lead) for lead in recorder.leads.tolist()
        ],
        "by_hour": _compute_hourly_errors(outcomes, wall_times, recorder),
    }


def _choose_decimals(values: Floats) -> int:
    """Return the number of decimals that resolves the range of `values` to four significant digits."""
    return max(3 - math.floor(math.log10(np.ptp(values) or 1)), 0)


def _compute_hourly_errors(
    outcomes: Outcomes, wall_times: Integers, recorder: OutcomeRecorder
) -> list[list[dict[str, Any]]]:
    """Return the mean errors by recorded horizon, and then by the wall-clock hour of the valid time."""

    def compute_mean_errors(row_mask: Mask, column: int) -> dict[str, Any]:
        block = Outcomes._make(field[row_mask] for field in outcomes)
        count, *totals, _ = compute_error_sums(block)[:, column].tolist()
        means = (total / count if count else None for total in totals)
        return dict(zip(("mae", "no_change_mae"), means, strict=True))

    hours_by_horizon = ((wall_times + lead * recorder.step) // 3600 % 24 for lead in recorder.leads)
    return [
        [compute_mean_errors(hours == hour, column) for hour in range(24)]
        for column, hours in enumerate(hours_by_horizon)
    ]


def _encode_script_json(data: object) -> str:
    """Return `data` as JSON with "<" escaped, so that a column name cannot close the script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
