"""The read-only JSON that the live page shows."""

import math
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from svr_online.alerts.alert import get_max_severity
from svr_online.errors import UserError
from svr_online.forecast.distribution import LOWER, MEDIAN, UPPER
from svr_online.heat.balance import UnavailableReason
from svr_online.humid_nights import HumidNights
from svr_online.humidity import HUMIDITY_COLUMNS
from svr_online.service.state.store import Store
from svr_online.service.summary import round_for_json, serialise_forecast, serialise_summary
from svr_online.service.web.health_checks import HealthChecks
from svr_online.service.web.history_json import serialise_history
from svr_online.service.web.server import Response, build_json_response
from svr_online.service.web.zone_display import serialise_display
from svr_online.service.zone_status import ModelStatus, ZoneStatus
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.times import DAY, HOUR
from svr_online.zone import group_by_signal

MAX_HOURS = 168
MAX_OFFSET_HOURS = 24 * 366
_UNKNOWN_ZONE = {"error": "Give the `name` of a zone that /api/zones lists."}


class Api:
    """The routes under /api."""

    def __init__(self, statuses: Mapping[str, ZoneStatus], health: HealthChecks, store: Store) -> None:
        self.statuses, self.health, self.store = statuses, health, store
        # Serialising a week takes megabytes, and the lock lets each what-if forecast be computed once.
        self._computation_lock = threading.Lock()

    def handle_zones(self, query: Mapping[str, str]) -> Response:
        statuses = sorted(self.statuses.values(), key=_compute_urgency, reverse=True)
        error_messages = self.health.get_error_messages()
        zones = [_serialise_zone(status, error_messages) for status in statuses]
        credit = weather.attribution if (weather := self.health.connections.weather) else None
        return build_json_response({"problems": error_messages, "zones": zones, "credit": credit})

    def handle_zone(self, query: Mapping[str, str]) -> Response:
        if not (status := self.statuses.get(query.get("name", ""))):
            return build_json_response(_UNKNOWN_ZONE, 404)
        try:
            hours = _parse_number(query, "hours", MAX_HOURS, default=24)
            offset_hours = _parse_number(query, "back", MAX_OFFSET_HOURS, default=0)
        except UserError as error:
            return build_json_response({"error": str(error)}, 400)
        with self._computation_lock:
            return self._build_detail_response(status, round(3600 * hours), round(3600 * offset_hours))

    def handle_what_if(self, query: Mapping[str, str]) -> Response:
        if not (status := self.statuses.get(query.get("name", ""))):
            return build_json_response(_UNKNOWN_ZONE, 404)
        try:
            duty_cycle = round(_parse_number(query, "heater", 1), 1)
        except UserError as error:
            return build_json_response({"error": str(error)}, 400)
        with self._computation_lock:
            forecast = status.heater.forecast_duty_cycle(duty_cycle)
        if isinstance(forecast, UnavailableReason):
            return build_json_response(
                {"error": f"The data cannot tell, because {forecast}.", "points": []}, 409
            )
        return build_json_response({"heater": duty_cycle} | serialise_forecast(forecast, 0, status.timezone))

    def _build_detail_response(
        self, status: ZoneStatus, duration_seconds: int, offset_seconds: int
    ) -> Response:
        forecast = serialise_forecast(status.forecast, 0, status.timezone, status.humidity_distribution)
        detail = {
            "configured_limits": status.settings.limits.model_dump(include={"low", "high"}),
            "humidity_limit": HumidNights(status.settings).limit if status.humidity else None,
            "points": forecast["points"],
            "curve": _serialise_curve(status),
            "signals": _serialise_signals(status),
            "model": _serialise_model(status.model) if status.model else None,
            "history": serialise_history(self.store, status, duration_seconds, offset_seconds),
        }
        return build_json_response(_serialise_zone(status, self.health.get_error_messages()) | detail)


def _serialise_zone(status: ZoneStatus, error_messages: list[str]) -> dict[str, Any]:
    display = serialise_display(status, is_service_degraded=bool(error_messages))
    return serialise_summary(status) | {"display": display}


def _parse_number(query: Mapping[str, str], name: str, maximum: float, default: float = math.nan) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(query.get(name, default))) <= maximum:
            return number
    raise UserError(f"`{name}` is a number from 0 to {maximum}.")


def _compute_urgency(status: ZoneStatus) -> tuple[int, float]:
    """Return a sort key: the highest alert severity, then the greatest excess over a limit."""
    limits = [
        (sign, limit) for sign, limit in zip((-1, 1), status.get_limits(), strict=True) if limit is not None
    ]
    if not status.alerts or not limits:
        return get_max_severity(status.alerts), -math.inf
    # A zone with an alert and an unknown temperature sorts first within its severity.
    values = [value for value in status.thermometers.values() if not math.isnan(value)]
    excesses = (sign * (value - limit) for sign, limit in limits for value in values)
    return get_max_severity(status.alerts), max(excesses, default=math.inf)


def _serialise_curve(status: ZoneStatus) -> list[dict[str, object]]:
    """Return the distribution's median and 90% band: now, and at each whole hour of the next day."""
    if not status.current_model or not (distribution := status.current_model.distribution):
        return []
    issued = distribution.issued
    leads = np.array([0, *range(HOUR - issued % HOUR, DAY + 1, HOUR)])
    quantiles = distribution.replace_present(status.temperature).get_quantiles(leads.astype(float))
    points: list[dict[str, object]] = [
        {
            "time": format_iso_timestamp(issued + lead, status.timezone),
            "forecast": round_for_json(column[MEDIAN]),
            "lower": round_for_json(column[LOWER]),
            "upper": round_for_json(column[UPPER]),
        }
        for lead, column in zip(leads.tolist(), quantiles.T, strict=True)
    ]
    if humidity := status.humidity_distribution:
        for point, column in zip(points, humidity.get_band(leads.astype(float)).T, strict=True):
            point.update(zip(HUMIDITY_COLUMNS, map(round_for_json, column), strict=True))
    return points


def _serialise_signals(status: ZoneStatus) -> list[dict[str, Any]]:
    dead_times = status.model.dead_time_minutes if status.model else {}
    rejection_counts = group_by_signal(status.rejections)
    return [
        {
            "name": name,
            "role": status.settings.signals[name].role,
            "value": round_for_json(signal.value),
            "last_value": round_for_json(signal.last_value),
            "is_temperature": name in {status.settings.target, *status.signals_with_unit}
            or status.settings.signals[name].is_temperature,
            "age_seconds": round_for_json(signal.age),
            "overdue": signal.is_overdue,
            "fault": signal.fault,
            "rejected": rejection_counts.get(name, {}),
            "dead_time_minutes": dead_times.get(name),
        }
        for name, signal in status.signals.items()
    ]


def _serialise_model(model: ModelStatus) -> dict[str, Any]:
    metric_names = ("mae", "no_change_mae", "coverage", "tolerance", "warm_up")
    return {
        "refits": model.refit_count,
        "support_vectors": model.support_vector_count,
        "nights": dict(
            zip(("nights", "latest_error", "mae", "coverage"), map(round_for_json, model.nights), strict=True)
        ),
        "horizons": [
            {"minutes": minutes}
            | {name: round_for_json(getattr(model, name)[index]) for name in metric_names}
            for index, minutes in enumerate(model.minutes)
        ],
    }
