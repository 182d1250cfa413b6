"""The top of a zone's page: what is happening, and what to do. Only an alert gives it an alert's level."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.forecast.distribution import LOWER, QUANTILE_LEVELS, Direction
from svr_online.notifications.sentences import LIMIT_ADVICE
from svr_online.service.zone_status import State, ZoneStatus
from svr_online.signals.signal_status import Fault
from svr_online.times import format_age

type Severity = Level | Literal["ok", "notice", "unknown"]

NOTICE_PROBABILITY = QUANTILE_LEVELS[LOWER]  # at which the edge of the displayed band reaches the limit

_HEADLINES = {Level.WATCH: "Keep an eye on it", Level.WARNING: "Act now", Level.CRITICAL: "Limit reached"}
# The description of every other fault includes its remedy.
_SENSOR_ADVICE: dict[str | None, str] = {
    Fault.SILENT: "Check the battery or power of “{}”, and its connection.",
    Fault.FROZEN: "Restart “{}”, and check its probe.",
    Fault.IMPOSSIBLE: "Check the probe and the wiring of “{}”.",
    Fault.LOW_BATTERY: "Replace the battery of “{}”.",
}


class Sentence(NamedTuple):
    text: str
    caption: str | None = None


class Banner(NamedTuple):
    """Without an alert, `severity` is "unknown" if data is missing, and "notice" if a limit is in reach."""

    severity: Severity
    headline: str
    sentences: tuple[Sentence, ...] = ()
    advice: tuple[str, ...] = ()


def build_banner(status: ZoneStatus, *, is_service_degraded: bool) -> Banner:
    """If `is_service_degraded`, an alert may be missing, so the severity is never "ok"."""
    reading_banner = _build_reading_banner(status)
    if not (alerts := status.sorted_alerts):
        return reading_banner or _build_forecast_banner(status, is_service_degraded)
    level, sentences = alerts[0].level, [_describe_alert(alert, status) for alert in alerts]
    # A `sensor` alert already says why a reading is missing, unless none has ever been accepted.
    is_explained = status.target.has_reading and any(
        alert.kind is Kind.SENSOR and alert.signal in status.thermometers for alert in alerts
    )
    if reading_banner and not is_explained:
        sentences += reading_banner.sentences
    headline = reading_banner.headline if reading_banner and level is Level.WATCH else _HEADLINES[level]
    advice = (text for alert in alerts for text in _generate_advice(alert, status))
    return Banner(level, headline, tuple(sentences), tuple(advice))


def is_limit_in_reach(status: ZoneStatus, direction: Direction) -> bool:
    """Return whether the chance of the limit of `direction` in its period is too high for an all-clear."""
    extreme = status.get_extreme(direction)
    return bool(extreme and extreme.chance and extreme.chance >= NOTICE_PROBABILITY)


def _build_reading_banner(status: ZoneStatus) -> Banner | None:
    """Return None if a thermometer has a value, and none is overdue."""
    if status.state is State.PAUSED:
        return _build_unknown_banner("Paused", "Nothing is watched until the zone is enabled again.")
    if all(map(math.isnan, status.thermometers.values())):
        return _build_unknown_banner("No reading", f"The zone is {status.description}.")
    sentences = tuple(
        Sentence(f"“{name}” was last read {format_age(signal.age)}, and may have changed since.")
        for name in status.thermometers
        if (signal := status.signals[name]).is_overdue and not signal.fault  # a fault has its alert
    )
    return Banner("unknown", "Reading overdue", sentences) if sentences else None


def _build_forecast_banner(status: ZoneStatus, is_service_degraded: bool) -> Banner:
    """Return the banner of a zone that has fresh readings and no alert."""
    if end := status.warm_up_end:
        return _build_unknown_banner(
            "Getting started",
            f"This house’s own forecasts begin at about {status.format_time(end)}. "
            "Until then, any forecast is a first guess from typical houses.",
        )
    if status.state is not State.FORECASTING:
        return _build_unknown_banner("No forecast", f"The zone is {status.description}.")
    notices = {
        "The low limit may be reached tonight.": is_limit_in_reach(status, Direction.LOW),
        "The high limit may be reached in the daytime.": is_limit_in_reach(status, Direction.HIGH),
        "Even at full power, the heater may not hold the low limit.": status.heater.holds_limit is False,
    }
    if sentences := tuple(Sentence(text) for text, is_due in notices.items() if is_due):
        return Banner("notice", "No alert now", sentences)
    return Banner("unknown", "No alerts") if is_service_degraded else Banner("ok", "All is well")


def _build_unknown_banner(headline: str, text: str) -> Banner:
    return Banner("unknown", headline, (Sentence(text),))


def _describe_alert(alert: Alert, status: ZoneStatus) -> Sentence:
    return Sentence(status.format_alert(alert), f"Since {status.format_time(alert.since)}")


def _generate_advice(alert: Alert, status: ZoneStatus) -> Iterator[str]:
    """Yield the advice that the text of `alert` lacks."""
    if advice := LIMIT_ADVICE.get(alert.kind):
        yield f"Be ready to {advice[0].lower()}{advice[1:]}" if alert.level is Level.WATCH else advice
    elif alert.cause in _SENSOR_ADVICE and alert.signal not in status.settings.known_ahead:
        if alert.level is Level.WARNING:
            yield "Check the house, since frost or heat would go unseen."
        yield _SENSOR_ADVICE[alert.cause].format(alert.signal)
