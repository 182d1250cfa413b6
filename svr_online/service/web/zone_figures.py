"""The large figures of a zone's page, worded and rounded as in its messages."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from svr_online.alerts.alert import COLD_KINDS, HEAT_KINDS, UNCONFIRMED, Alert, Kind, Level
from svr_online.alerts.limit_risk import WARNING_SECONDS, apply_delay, assess_risk
from svr_online.alerts.wording import format_period_chance
from svr_online.forecast.distribution import Direction
from svr_online.humid_nights import HumidNights
from svr_online.notifications.conditions import get_schedule
from svr_online.service.web.zone_banner import Severity, is_limit_in_reach
from svr_online.service.zone_status import State, ZoneStatus
from svr_online.times import format_age, format_span

TIME_RESOLUTION_SECONDS = 15 * 60  # of an extreme's time

_LIMIT_KINDS = {Direction.LOW: Kind.TOO_COLD, Direction.HIGH: Kind.TOO_HOT}
_DIRECTIONS = dict.fromkeys(COLD_KINDS, Direction.LOW) | dict.fromkeys(HEAT_KINDS, Direction.HIGH)


class Figure(NamedTuple):
    """A value for display. `caption` may have several lines."""

    title: str
    value: str
    caption: str
    severity: Severity | None = None


class Figures(NamedTuple):
    main: list[Figure]
    """The reading, the time left, and the extreme and the chance in the direction that is most at risk."""
    other: list[Figure]
    thermometers: list[Figure]
    """Empty if the zone has only the target."""


def build_figures(status: ZoneStatus) -> Figures:
    if status.state is State.PAUSED:
        return Figures([], [], [])
    alert = next((alert for alert in status.sorted_alerts if alert.kind in _DIRECTIONS), None)
    direction = _DIRECTIONS[alert.kind] if alert else _select_direction(status)
    time_left = _build_time_left(status, direction, alert.level) if alert else None
    main = [
        _build_reading(status, direction),
        time_left or _build_time_without_heat(status),
        _build_extreme(status, direction),
        _build_chance(status, direction),
    ]
    other = [_build_extreme(status, Direction(-direction)), _build_chance(status, Direction(-direction))]
    return Figures(
        list(filter(None, main)),
        [*filter(None, other), *_generate_humidity(status)],
        _build_thermometers(status) if len(status.thermometers) > 1 else [],
    )


def _select_direction(status: ZoneStatus) -> Direction:
    """Return `HIGH` if only the high limit is set, or is in reach."""
    low, high = status.get_limits()
    is_high = (low is None and high is not None) or (
        is_limit_in_reach(status, Direction.HIGH) and not is_limit_in_reach(status, Direction.LOW)
    )
    return Direction.HIGH if is_high else Direction.LOW


def _find_limit_alert(status: ZoneStatus, direction: Direction) -> Alert | None:
    return next((alert for alert in status.sorted_alerts if alert.kind is _LIMIT_KINDS[direction]), None)


def _find_breached_limit(status: ZoneStatus, direction: Direction) -> float | None:
    """Return the limit of a `critical` alert whose thermometer is still at or past it."""
    alert = _find_limit_alert(status, direction)
    if not alert or alert.level is not Level.CRITICAL or alert.limit is None:
        return None
    reading = status.temperature if alert.temperature is None else alert.temperature
    return alert.limit if direction * (reading - alert.limit) >= 0 else None


def _format_location(status: ZoneStatus, name: str) -> str:
    return f" at “{name}”" if len(status.thermometers) > 1 else ""


def _build_thermometer(status: ZoneStatus, name: str) -> Figure:
    """Return the thermometer's last reading with its age, also after it has expired."""
    signal = status.signals[name]
    if math.isnan(signal.last_value):
        return Figure(name, "Unknown", "never read", "unknown")
    value, age = status.format_temperature(signal.last_value), format_age(signal.age)
    if signal.is_overdue or math.isnan(signal.value):
        return Figure(name, value, f"last read {age}", "unknown")
    return Figure(name, value, f"read {age}")


def _build_thermometers(status: ZoneStatus) -> list[Figure]:
    coldest = min((value for value in status.thermometers.values() if not math.isnan(value)), default=None)
    figures = {name: _build_thermometer(status, name) for name in status.thermometers}
    return [
        figure._replace(caption=f"the coldest\n{figure.caption}")
        if status.thermometers[name] == coldest
        else figure
        for name, figure in figures.items()
    ]


def _build_reading(status: ZoneStatus, direction: Direction) -> Figure | None:
    """Return the reading of the thermometer in an alert, or else the target's, or else any that works."""
    alert = _find_limit_alert(status, direction)
    names = [name for name, value in status.thermometers.items() if not math.isnan(value)]
    name = alert.signal if alert and alert.signal in names else next(iter(names), status.settings.target)
    if not status.signals[name].has_reading:
        return None
    figure = _build_thermometer(status, name)
    if figure.severity:
        return figure._replace(title=f"Last reading{_format_location(status, name)}")
    severity = None if _find_breached_limit(status, direction) is None else Level.CRITICAL
    return figure._replace(title=f"Now{_format_location(status, name)}", severity=severity)


def _build_time_left(status: ZoneStatus, direction: Direction, level: Level) -> Figure | None:
    """Return the time until the limit may be reached, for an alert of `level`. None if no limit is set."""
    title, alert = "Time left", _find_limit_alert(status, direction)
    if not (schedule := get_schedule(_LIMIT_KINDS[direction], status.settings)):
        return None
    if (breached_limit := _find_breached_limit(status, direction)) is not None:
        return Figure(title, "None", f"it has reached {status.format_temperature(breached_limit)}", level)
    if alert and alert.cause == UNCONFIRMED:
        return Figure(title, "Unknown", "the next reading will tell", "unknown")
    if not (forecast := status.get_period_forecast(direction)) or not status.time:
        return Figure(title, "Unknown", "there is no forecast", "unknown")
    if alert and alert.earliest and alert.limit is not None:
        earliest, limit = alert.earliest, alert.limit
    else:  # as after a fault between steps, when the limit's alert follows only at the step's end
        risk = assess_risk(apply_delay(forecast, status.settings.limits.delay), Level.WARNING.severity)
        if not risk.earliest:
            return Figure(title, f"Over {format_span(WARNING_SECONDS / 60)}", "until it may reach the limit")
        earliest, limit = risk.earliest, schedule.get_value(risk.earliest, status.timezone)
    minutes = earliest // 60 - status.time // 60  # as the reader would subtract the two clock times
    caption = f"to reach {status.format_temperature(limit)}\nas early as {status.format_clock_time(earliest)}"
    return Figure(title, format_span(minutes) if minutes > 0 else "Any minute", caption, level)


def _build_time_without_heat(status: ZoneStatus) -> Figure | None:
    minutes, schedule = status.heater.minutes_without_heat, status.settings.limits.low_schedule
    if not (minutes and schedule and status.time):
        return None
    limit = status.format_temperature(schedule.get_value(status.time + 60 * minutes, status.timezone))
    return Figure("Time without heat", format_span(minutes), f"until it reaches {limit}")


def _build_extreme(status: ZoneStatus, direction: Direction) -> Figure | None:
    if not (extreme := status.get_extreme(direction)) or not status.time:
        return None
    title = "Tonight’s low"
    if direction is Direction.HIGH:
        dates = {datetime.fromtimestamp(time, status.timezone).date() for time in (extreme.time, status.time)}
        title = "Today’s high" if len(dates) == 1 else "Tomorrow’s high"
    time = status.format_clock_time(round(extreme.time / TIME_RESOLUTION_SECONDS) * TIME_RESOLUTION_SECONDS)
    return Figure(
        title,
        status.format_temperature(extreme.value),
        f"around {time}{_format_location(status, status.settings.target)}\n"
        f"likely {_format_range(status, extreme.lower, extreme.upper)}",
    )


def _build_chance(status: ZoneStatus, direction: Direction) -> Figure | None:
    """Return the chance of the limit with the span that it is for, or None if no limit is set."""
    if not (schedule := get_schedule(_LIMIT_KINDS[direction], status.settings)):
        return None
    extreme, forecast = status.get_extreme(direction), status.get_period_forecast(direction)
    if not (forecast and extreme and status.time) or extreme.chance is None:
        limit_text = (
            status.format_temperature(schedule.entries[0][1]) if schedule.is_constant else "the limit"
        )
        return Figure(f"Chance of {limit_text}", "Unknown", "there is no forecast", "unknown")
    start, end = max(round(forecast.period.start), status.time), round(forecast.period.end)
    times = [*range(start, end - 1, TIME_RESOLUTION_SECONDS), end - 1]
    limits = schedule.get_values(times, status.timezone).tolist()
    limit_text = _format_range(status, min(limits), max(limits))
    start_text = "now" if start == status.time else status.format_clock_time(start)
    lines = [f"from {start_text} to {status.format_clock_time(end)}"]
    if len(status.thermometers) > 1:
        lines.append("at any thermometer")
    if delay := status.settings.limits.delay:
        lines.append(f"for {format_span(delay / 60)} or more")
    if is_changing := len(set(limits)) > 1:
        lines.insert(0, f"which is {limit_text}")
    title = f"Chance of {'the limit' if is_changing else limit_text}"
    if start == status.time and _find_breached_limit(status, direction) is not None:
        return Figure(title, "Reached", "already")
    return Figure(title, format_period_chance(extreme.chance), "\n".join(lines))


def _generate_humidity(status: ZoneStatus) -> Iterator[Figure]:
    if not (humidity := status.humidity):
        return
    if math.isnan(humidity.value):
        yield Figure("Humidity", "Unknown", "there is no reading", "unknown")
        return
    lines = []
    if (forecast := status.humidity_forecast) is not None:
        lines.append(f"{forecast:.0f}% in {format_span(status.settings.horizons.minutes[-1])}")
    if not math.isnan(humidity.dew_point):
        lines.append(f"dew point {status.format_temperature(humidity.dew_point)}")
    yield Figure("Humidity", f"{humidity.value:.0f}%", "\n".join(lines))
    if humidity.hours_tonight is not None:
        # The alert is reviewed less often than the forecast, and the page shows its sentence too.
        alert = next((alert for alert in status.alerts if alert.kind is Kind.TOO_HUMID), None)
        hours = alert.hours if alert else round(humidity.hours_tonight)
        caption = f"at {HumidNights(status.settings).limit:g}% or more"
        yield Figure("Humid hours tonight", f"{hours} h", caption, alert and alert.level)


def _format_range(status: ZoneStatus, lower: float, upper: float) -> str:
    """Return the range between two temperatures in °C, with one symbol of the display unit."""
    lower_text, upper_text = status.format_temperature(lower), status.format_temperature(upper)
    return upper_text if lower_text == upper_text else f"{lower_text.split()[0]} to {upper_text}"
