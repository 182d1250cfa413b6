"""The wording of messages. Growers read it, so it is plain."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from svr_online.alerts.alert import HEATER, Kind, Level
from svr_online.alerts.wording import TITLES, format_alert
from svr_online.config.zone_settings import ZoneSettings
from svr_online.notifications.conditions import (
    BROKER,
    SERVICE,
    ZONE_FAILED,
    Condition,
    Severity,
    compute_excess,
    get_limit,
    get_signal,
    is_limit_edited,
)
from svr_online.notifications.grouping import Incident
from svr_online.notifications.zone_report import ZoneReport
from svr_online.signals.signal_status import Fault
from svr_online.temperature import format_temperature
from svr_online.times import format_span

LIMIT_ADVICE: dict[str, str] = {
    Kind.TOO_COLD: "Add heat or cover the crop, and close the vents and doors.",
    Kind.TOO_HOT: "Open the vents and doors, or add shade.",
}


def get_headline(condition: Condition) -> str:
    """Return what a title says of `condition`."""
    if condition.kind == BROKER:
        return "no readings arrive"
    if condition.kind == SERVICE:
        return "not being watched" if condition.cause == ZONE_FAILED else "forecasts have stopped"
    if condition.kind == Kind.SENSOR and condition.severity is Severity.ALARM:
        return "thermometer lost"
    if condition.cause == Fault.LOW_BATTERY:
        return "low battery"
    if condition.cause == HEATER:
        return "heater has failed" if condition.level is Level.WARNING else "heater may be weak"
    if condition.kind == Kind.TOO_HUMID:
        return "too humid tonight"
    title = TITLES[Kind(condition.kind)].lower()
    if condition.limit is None or condition.level is Level.CRITICAL:
        return title
    return f"{title} soon" if condition.level is Level.WARNING else f"may get {title}"


def _is_only_lowered(incident: Incident) -> bool:
    """Return whether the fault that was reported still stands, as a `watch`."""
    current, notified = incident.condition, incident.notified.condition
    if not incident.severity or not notified or current.limit is not None:
        return False
    return current.kind != Kind.SENSOR or current.cause == notified.cause


class Composer:
    """Writes the sentences about one zone, as of `report`, for a message that `lead` has caused."""

    def __init__(self, settings: ZoneSettings, timezone: tzinfo, report: ZoneReport, lead: Condition) -> None:
        self._settings, self._timezone, self._lead = settings, timezone, lead
        # The message quotes the thermometer that it is about or, if that one is lost, one that works.
        signal = get_signal(lead, settings)
        names = sorted(
            report.thermometers, key=lambda name: (name in report.lost_thermometers, name != signal)
        )
        is_reading_quoted = lead.limit is not None and lead.alert in report.alerts
        name = signal if is_reading_quoted or not names else names[0]
        self._report = report.select_thermometer(name)
        self._location = f" at “{name}”" if names else ""

    def format_label(self, zone: str) -> str:
        """Return the zone's name with its temperature."""
        if not math.isnan(self._report.temperature):
            return f"{zone} {self._format_temperature(self._report.temperature)}{self._location}"
        last = self._report.last_accepted
        return zone if math.isnan(last) else f"{zone} (last {self._format_temperature(last)}{self._location})"

    def compose_alert(self, related: Sequence[Condition]) -> str:
        """Describe the lead and the zone's other standing conditions, with the forecast and the advice."""
        lead = self._lead
        conditions = [lead, *related]
        sentences = list(self._describe_condition(lead))
        for condition in related:
            is_heater_failure = condition.cause == HEATER and condition.severity >= Severity.WARNING
            sentences += (
                ["The heater has failed."] if is_heater_failure else self._describe_condition(condition)
            )
        if lead.kind == BROKER:  # the same text for every zone, so that they share it
            return " ".join(sentences)
        if lead.kind in (Kind.SENSOR, SERVICE) and not related:
            return " ".join([*sentences, *self._describe_cover(), *self._describe_temperature()])
        if lead.limit is None or lead.level is Level.CRITICAL:  # the others already say what is expected
            sentences += self._describe_forecast()
        sentences += self._describe_night_low()
        sentences += [
            LIMIT_ADVICE[condition.kind]
            for condition in conditions
            if condition.kind in LIMIT_ADVICE and condition.severity >= Severity.WARNING
        ]
        return " ".join(sentences)

    def get_all_clear_headline(self, incident: Incident) -> str:
        """Return what a title says of the end of `incident`."""
        kind = incident.condition.kind
        if incident.notified.condition and self._has_limit_changed(incident.notified.condition):
            return "alert ended by a change of its limit"
        if _is_only_lowered(incident):
            return f"less urgent ({get_headline(incident.condition)})"
        if kind == BROKER:
            return "readings arrive again"
        if kind == SERVICE:
            return "forecasts are back"
        if kind == Kind.SENSOR:
            return "sensor works again"
        is_forecast = incident.condition.limit is not None and incident.notified.severity < Severity.ALARM
        return f"no longer {'expected to get ' if is_forecast else ''}{TITLES[Kind(kind)].lower()}"

    def compose_all_clear(self, incidents: Sequence[Incident], remaining: Sequence[Condition]) -> str:
        """Say why each of `incidents` has ended, and which conditions remain."""
        sentences = [self._explain_end(incident) for incident in incidents]
        sentences += self._describe_temperature()
        for condition in remaining:
            sentences += self._describe_condition(condition)
        return " ".join([*sentences, *self._describe_forecast()])

    def _describe_condition(self, condition: Condition) -> Iterator[str]:
        if condition.alert:
            temperature = self._report.select_thermometer(condition.alert.signal).temperature
            yield format_alert(condition.alert, temperature, self._settings.display_unit, self._timezone)
        elif condition.kind == BROKER:
            yield f"No readings arrive, so frost or heat would go unseen. {self._report.link_error}"
        elif condition.cause == ZONE_FAILED:
            yield "An internal error has stopped the watch on this house. Check it, and read the log."
        else:
            yield (
                "An internal error has stopped the forecasts, so no warning will come ahead of a limit. "
                "You will still be told when one is reached. The log has the details."
            )
        if condition.kind == Kind.SENSOR and condition.severity is Severity.ALARM:
            if not math.isnan(self._report.last_accepted):
                last = self._format_temperature(self._report.last_accepted)
                yield f"The last known temperature is {last}{self._location}."
            yield "Until the sensor works again, frost or heat would go unseen. Check the house."

    def _explain_end(self, incident: Incident) -> str:
        condition = incident.notified.condition or incident.condition
        if _is_only_lowered(incident):
            return "The alert still stands, but is no longer urgent."
        if condition.kind == BROKER:
            return "The broker is back, and readings arrive again."
        if condition.kind == SERVICE:
            return "The internal error has passed, and the forecasts are back."
        if condition.cause == Fault.IMPLAUSIBLE_FORECAST:
            return "The weather forecast is believed again."
        if condition.kind == Kind.SENSOR:
            return f"The sensor “{condition.input_signal or self._settings.target}” works again."
        if condition.kind == Kind.TOO_HUMID:
            return "Few humid hours are now expected tonight."
        if condition.limit is None:
            if incident.was_accepted:
                return "You have accepted the house as it now is."
            return f"The house is no longer {TITLES[Kind(condition.kind)].lower()}."
        old_limit = self._format_temperature(condition.limit)
        if (limit := get_limit(condition.kind, self._settings, self._report.time, self._timezone)) is None:
            return f"The alert has ended because the limit of {old_limit} was removed."
        if self._has_limit_changed(condition):
            new_limit = self._format_temperature(limit)
            return f"The alert has ended because the limit was changed from {old_limit} to {new_limit}."
        # Only a zone with several thermometers quotes one in the alert.
        if condition.alert and condition.alert.temperature is not None:
            if (signal := condition.alert.signal) not in self._settings.thermometers:
                return f"The alert has ended because “{signal}” is no longer one of the thermometers."
            if condition.severity is Severity.ALARM and signal in self._report.lost_thermometers:
                return f"The other thermometers have recovered, but “{signal}” still does not work."
        if condition.severity < Severity.ALARM:
            return f"The forecast no longer reaches {old_limit}{' soon' if incident.severity else ''}."
        direction, extreme = ("above", "lowest") if condition.kind == Kind.TOO_COLD else ("below", "highest")
        detail = (
            ""
            if incident.extreme is None
            else f", after a {extreme} of {self._format_temperature(incident.extreme)}"
        )
        return f"The house is back {direction} {old_limit}{detail}."

    def _has_limit_changed(self, condition: Condition) -> bool:
        """Return whether an edit or the time of day has moved the limit of `condition` out of reach."""
        reading = self._report.select_thermometer(get_signal(condition, self._settings)).temperature
        is_still_past = compute_excess(condition.kind, condition.limit, reading) >= 0
        is_relaxed = condition.limit != get_limit(
            condition.kind, self._settings, self._report.time, self._timezone
        )
        return is_limit_edited(condition, self._settings) or (
            condition.severity is Severity.ALARM and is_still_past and is_relaxed
        )

    def _describe_cover(self) -> Iterator[str]:
        lost = self._report.lost_thermometers
        is_lost = self._lead.kind == Kind.SENSOR and get_signal(self._lead, self._settings) in lost
        if is_lost and self._lead.severity is Severity.WATCH and self._report.thermometers.keys() - lost:
            yield "The other thermometers keep watch."

    def _describe_temperature(self) -> Iterator[str]:
        if not math.isnan(self._report.temperature):
            yield f"It is {self._format_temperature(self._report.temperature)}{self._location}."

    def _describe_forecast(self) -> Iterator[str]:
        if forecast := self._report.forecast:
            value = self._format_temperature(forecast.value)
            yield f"Expect {value}{self._location} in {format_span(forecast.minutes)}."

    def _describe_night_low(self) -> Iterator[str]:
        if low := self._report.night_low:
            clock_time = datetime.fromtimestamp(low.time, self._timezone)
            value, lower = self._format_temperature(low.value), self._format_temperature(low.lower)
            yield f"Tonight’s low{self._location}: about {value} at {clock_time:%H:%M}, and possibly {lower}."

    def _format_temperature(self, celsius: float) -> str:
        return format_temperature(celsius, self._settings.display_unit)
