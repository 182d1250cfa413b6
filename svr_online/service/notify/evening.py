"""The evening summary: one quiet message a day about the whole site."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta

from svr_online.alerts.alert import Kind
from svr_online.alerts.wording import format_period_chance
from svr_online.notifications.messages import OK, Message
from svr_online.service.zone_status import State, ZoneStatus
from svr_online.temperature import format_temperature
from svr_online.times import format_span

MAX_DELAY = timedelta(hours=4)  # a summary that was missed by more is no help for that night
START_UP_DELAY = timedelta(minutes=10)  # for the first forecasts, where the daemon starts after the set time


def is_summary_due(evening: time, now: datetime, start_time: datetime, last_date: date | None) -> bool:
    """Return whether to send the summary at local time `now`, in a daemon that began at `start_time`."""
    due_time = datetime.combine(now.date(), evening, now.tzinfo)
    is_ready = start_time <= due_time or abs(now - start_time) >= START_UP_DELAY
    return now.date() != last_date and due_time <= now < due_time + MAX_DELAY and is_ready


def build_summary(statuses: Sequence[ZoneStatus], error_messages: Sequence[str], now: int) -> Message:
    """Return the summary, the most important part first, because a service may truncate it."""
    paused_names = [status.name for status in statuses if status.state is State.PAUSED]
    statuses = sorted(
        (item for item in statuses if item.state is not State.PAUSED), key=_get_risk, reverse=True
    )
    texts = {"": " ".join(error_messages)} if error_messages else {}
    texts |= {status.name: " ".join(_describe_zone(status)) for status in statuses}
    texts |= dict.fromkeys(paused_names, "It is paused, so nothing is watched.")
    labels = [
        f"{status.name} {format_temperature(tonight.value, status.settings.display_unit)}"
        for status in statuses
        if (tonight := status.tonight)
    ]
    headline = "tonight’s low" if labels else "Evening summary"
    return Message(now, "evening", OK, headline, texts, labels, [("", "evening")])


def _get_risk(status: ZoneStatus) -> tuple[bool, float]:
    tonight = status.tonight
    return bool(status.alerts), (tonight.chance or 0.0) if tonight else 1.0


def _describe_zone(status: ZoneStatus) -> Iterator[str]:
    unit, thermometers = status.settings.display_unit, status.thermometers
    if readings := [
        format_temperature(value, unit) + f" at “{name}”" * (len(thermometers) > 1)
        for name, value in thermometers.items()
        if not math.isnan(value)
    ]:
        yield f"It is {', '.join(readings)}."
    limit = status.get_limits()[0]
    if tonight := status.tonight:
        limit = status.get_limits(tonight.time)[0]
        low_time = datetime.fromtimestamp(tonight.time, status.timezone)
        location, anywhere = (
            (f" at “{status.settings.target}”", " anywhere") if len(thermometers) > 1 else ("", "")
        )
        yield f"Tonight’s low{location}: about {format_temperature(tonight.value, unit)} at {low_time:%H:%M}."
        if limit is not None and tonight.chance is not None:
            chance = format_period_chance(tonight.chance)
            yield f"Chance of reaching {format_temperature(limit, unit)}{anywhere} tonight: {chance}."
    else:
        yield f"Tonight’s low is not known; the zone is {status.description}."
    if limit is not None and (minutes := status.heater.minutes_without_heat) is not None:
        yield f"Without heat, it would reach {format_temperature(limit, unit)} in {format_span(minutes)}."
    yield from _describe_humidity(status)
    for alert in status.alerts:
        yield status.format_alert(alert)
    if status.silenced_until:
        yield f"It is silenced until {datetime.fromtimestamp(status.silenced_until, status.timezone):%H:%M}."


def _describe_humidity(status: ZoneStatus) -> Iterator[str]:
    if not (humidity := status.humidity) or math.isnan(humidity.dew_point):
        return
    dew_point = format_temperature(humidity.dew_point, status.settings.display_unit)
    yield f"The humidity is {humidity.value:.0f}%, and the dew point {dew_point}."
    # The alert's own sentence has the hours.
    if humidity.hours_tonight is not None and all(
        alert.kind is not Kind.TOO_HUMID for alert in status.alerts
    ):
        hours = round(humidity.hours_tonight)
        yield f"Humid hours tonight: {f'about {hours}' if hours else 'none expected'}."
