"""Formats an alert as the sentence shown on the live page, in Home Assistant and in notifications."""

import math
from datetime import UTC, datetime, tzinfo

from svr_online.alerts.alert import HEATER, UNCONFIRMED, Alert, Kind, Level
from svr_online.signals.signal_status import SENSOR_FAULTS, Fault
from svr_online.temperature import Unit, format_temperature
from svr_online.times import format_span

TITLES = {
    Kind.TOO_COLD: "Too cold",
    Kind.TOO_HOT: "Too hot",
    Kind.COLDER_THAN_EXPECTED: "Colder than expected",
    Kind.WARMER_THAN_EXPECTED: "Warmer than expected",
    Kind.SENSOR: "Sensor fault",
    Kind.TOO_HUMID: "Too humid",
}
_ADVICE = {
    Kind.COLDER_THAN_EXPECTED: "Check the heater, vents and doors.",
    Kind.WARMER_THAN_EXPECTED: "Check the vents, screens and heater.",
}


def format_alert(alert: Alert, temperature: float, unit: Unit, timezone: tzinfo) -> str:
    """Return the text of `alert` in `unit`. `temperature` is the latest reading in °C, or NaN if missing.

    >>> alert = Alert(Kind.TOO_COLD, Level.WARNING, "air", limit=2, chance=0.62, earliest=1800, until=7200)
    >>> format_alert(alert, 4.5, "C", UTC)
    'Too cold soon: it is 4.5 °C, and may reach 2 °C as early as 00:30 (60% chance by 02:00).'
    """
    if alert.cause == Fault.IMPLAUSIBLE_FORECAST:
        return f"The weather forecast “{alert.signal}” {SENSOR_FAULTS[Fault.IMPLAUSIBLE_FORECAST]}."
    if alert.kind is Kind.SENSOR:
        return f"The sensor “{alert.signal}” {SENSOR_FAULTS[str(alert.cause)]}."
    if alert.kind is Kind.TOO_HUMID:
        return (
            f"Too humid tonight: expect about {alert.hours} hours at {alert.limit:g}% or more, which favours "
            "mould. Air the house, and do not water late in the day."
        )
    title = TITLES[alert.kind]
    if alert.temperature is not None:
        temperature = alert.temperature
    reading_text = None if math.isnan(temperature) else format_temperature(temperature, unit)
    if alert.limit is None:
        reading_clause = f": it is {reading_text}" if reading_text else ""
        return f"{title}{reading_clause}. {_format_advice(alert)}"
    limit_text = format_temperature(alert.limit, unit)
    is_past = temperature <= alert.limit if alert.kind is Kind.TOO_COLD else temperature >= alert.limit
    if alert.level is not Level.CRITICAL:
        # A reading is past a limit that does not count yet during its delay, or before a stricter one begins.
        verb = "may be past the limit of" if is_past else "may reach"
        return _format_predicted_crossing(alert, reading_text, verb, limit_text, timezone)
    title += _format_location(alert)
    if not reading_text:
        return f"{title}: it had reached {limit_text} when the sensor last worked."
    if not is_past:
        return f"{title}: it reached {limit_text}, and is now back at {reading_text}."
    return f"{title}: it is {reading_text}, and the limit is {limit_text}."


def format_alert_title(alert: Alert, unit: Unit) -> str:
    """Return what `alert` is about. It quotes no reading and no time, so it is true of the whole episode.

    >>> format_alert_title(Alert(Kind.TOO_COLD, Level.WARNING, "air", limit=2), "F")
    'Risk of getting too cold (limit 35.6 °F)'
    """
    title = TITLES[alert.kind]
    if alert.kind is Kind.SENSOR:
        return format_alert(alert, math.nan, unit, UTC)
    if alert.kind is Kind.TOO_HUMID:
        return f"{title} at night ({alert.limit:g}% or more)"
    if alert.limit is None:
        return f"{title} (the heater gave too little heat)" if alert.cause == HEATER else title
    if alert.level is not Level.CRITICAL:
        title = f"Risk of getting {title.lower()}"
    return f"{title} (limit {format_temperature(alert.limit, unit)})"


def format_chance(probability: float) -> str:
    """Return `probability` rounded to 5%, which is its accuracy, and clamped to between 5% and 95%."""
    return f"{min(max(5 * round(20 * probability), 5), 95)}%"


def format_period_chance(probability: float) -> str:
    """Like `format_chance`, but for a night or a day, whose `probability` may be negligible."""
    return "under 5%" if probability < 0.025 else format_chance(probability)


def _format_location(alert: Alert) -> str:
    """Return the phrase that names the thermometer of a limit's `alert`, if the zone has several."""
    return "" if alert.temperature is None else f" at “{alert.signal}”"


def _format_advice(alert: Alert) -> str:
    if alert.cause != HEATER:
        return _ADVICE[alert.kind]
    if alert.heater_minutes is None:
        return "The heater has not come on, though it always has at this temperature. Check its power."
    if alert.level is Level.WATCH:
        return "The heater seems to give less heat than usual. Check it when you can."
    if not alert.heater_minutes:
        return "The heater was switched on, and too little heat has come. Check the heater and the doors."
    return (
        f"The heater has been on for {format_span(alert.heater_minutes)}, and too little heat has come. "
        "Check the heater and the doors."
    )


def _format_predicted_crossing(
    alert: Alert, reading_text: str | None, verb: str, limit_text: str, timezone: tzinfo
) -> str:
    title, location = TITLES[alert.kind], _format_location(alert)
    prefix = (
        f"{title} soon{location}" if alert.level is Level.WARNING else f"May get {title.lower()}{location}"
    )
    if alert.cause == UNCONFIRMED:
        return (
            f"May be {title.lower()}{location}: one sudden reading is past {limit_text}, "
            "and the next one will tell."
        )
    subject = f"it is {reading_text}, and" if reading_text else "it"
    if alert.earliest is None or alert.until is None or alert.chance is None:
        return f"{prefix}: {subject} was heading for {limit_text} a short while ago."
    earliest, until = (
        f"{datetime.fromtimestamp(time, timezone):%H:%M}" for time in (alert.earliest, alert.until)
    )
    chance = f"{format_chance(alert.chance)} chance by {until}"
    return f"{prefix}: {subject} {verb} {limit_text} as early as {earliest} ({chance})."
