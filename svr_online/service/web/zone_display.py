"""All that the live page says about a zone's present state, so that the page itself decides nothing."""

import shlex
from collections.abc import Iterator

from svr_online.service.web.zone_banner import build_banner
from svr_online.service.web.zone_figures import build_figures
from svr_online.service.zone_status import State, ZoneStatus
from svr_online.times import format_span


def serialise_display(status: ZoneStatus, *, is_service_degraded: bool) -> dict[str, object]:
    """Return the zone's `display` object. Its text is in the display unit, and on the zone's clock."""
    banner = build_banner(status, is_service_degraded=is_service_degraded)
    is_ringing = bool(status.notifications and status.notifications.is_ringing)
    return banner._asdict() | {
        "sentences": [sentence._asdict() for sentence in banner.sentences],
        "figures": {
            group: [figure._asdict() for figure in figures]
            for group, figures in build_figures(status)._asdict().items()
        },
        "messages": list(_describe_messages(status)),
        "stop_command": f"svr-online acknowledge {shlex.quote(status.name)}" if is_ringing else None,
        "notes": [] if status.state is State.PAUSED else list(_generate_notes(status)),
    }


def _describe_messages(status: ZoneStatus) -> Iterator[str]:
    """Yield whether the zone is silenced, who has been notified, and whether they have answered."""
    if status.silenced_until:
        end = status.format_time(status.silenced_until)
        yield f"Silenced until {end}, except for the most urgent alerts."
    if not (notifications := status.notifications):
        return
    if notifications.primary_time:
        yield f"Your phone was last told at {status.format_time(notifications.primary_time)}."
    if notifications.backup_time:
        yield f"The backup was last told at {status.format_time(notifications.backup_time)}."
    if notifications.is_pending:
        yield "A message has yet to get through."
    elif status.alerts and not (notifications.primary_time or notifications.backup_time):
        yield "No message has been sent."
    if notifications.is_ringing:
        yield "Nobody has answered."
        if notifications.escalation_time:
            yield f"The backup will be told at {status.format_time(notifications.escalation_time)}."
    elif notifications.acknowledged_time:
        time = status.format_time(notifications.acknowledged_time)
        yield f"Acknowledged at {time}, so it rings again only if it gets worse."


def _generate_notes(status: ZoneStatus) -> Iterator[str]:
    """Yield what a reader of the figures must know about the zone's settings and its age."""
    limits = status.settings.limits
    schedules = {"low": limits.low_schedule, "high": limits.high_schedule}
    if not any(schedules.values()):
        yield "No limits are set, so there is no warning of cold or heat."
    for name, schedule in schedules.items():
        if schedule and not schedule.is_constant and status.time:
            limit = status.format_temperature(schedule.get_value(status.time, status.timezone))
            entries = (
                f"{status.format_temperature(value)} from {time:%H:%M}" for time, value in schedule.entries
            )
            yield f"The {name} limit is {limit} now. It is set to {', '.join(entries)}."
    if limits.delay:
        yield f"A limit counts once it has been passed for {format_span(limits.delay / 60)}."
    if status.state is State.FORECASTING and status.model and status.model.is_young:
        yield "This zone is new. Its forecasts are rough for the first two days."
    if status.notifications and not status.notifications.has_receivers:
        yield "No phone is set up for alerts. Add one under `notify`."
