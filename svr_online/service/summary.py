"""A zone's status as JSON, for MQTT and the API. Temperatures are in °C, and unknown values are None."""

import math
from datetime import tzinfo
from typing import Any

import numpy as np

from svr_online.alerts.alert import Alert, Kind
from svr_online.forecast.distribution import Extreme, Forecast, ForecastDistribution
from svr_online.heat.balance import UnavailableReason
from svr_online.humidity import HUMIDITY_COLUMNS
from svr_online.service.heater_status import HeaterStatus
from svr_online.service.zone_status import ZoneStatus
from svr_online.signals.timezones import format_iso_timestamp
from svr_online.temperature import CELSIUS


def serialise_summary(status: ZoneStatus) -> dict[str, Any]:
    """Return the summary of `status`. The forecast and the errors are those of the longest horizon."""
    settings, forecast, model = status.settings, status.forecast, status.model
    timezone, alerts = status.timezone, status.sorted_alerts
    minutes_by_kind = {alert.kind: alert.minutes for alert in alerts}
    return {
        "name": status.name,
        "target": settings.target,
        "time": None if status.time is None else format_iso_timestamp(status.time, timezone),
        "state": status.state,
        "description": status.description,
        "display_unit": settings.display_unit,
        "temperature": round_for_json(status.temperature),
        "thermometers": {name: round_for_json(value) for name, value in status.thermometers.items()},
        "limits": dict(zip(("low", "high"), status.get_limits(), strict=True)),
        "age_seconds": round_for_json(status.target.age),
        "overdue": status.target.is_overdue,
        "forecasts_begin": format_iso_timestamp(start_timestamp, timezone)
        if (start_timestamp := status.warm_up_end)
        else None,
        "young": model.is_young if model else None,
        "horizon_minutes": float(settings.horizons.minutes[-1]),
        "forecast": round_for_json(forecast.values[-1]) if forecast and forecast.ready[-1] else None,
        "mae": round_for_json(model.mae[-1]) if model else None,
        "no_change_mae": round_for_json(model.no_change_mae[-1]) if model else None,
        "tonight": _serialise_extreme("low", status.tonight, status),
        "today": _serialise_extreme("high", status.today, status),
        "minutes_without_heat": status.heater.minutes_without_heat,
        "heater": _serialise_heater(status.heater),
        "humidity": _serialise_humidity(status),
        "minutes_to_low": minutes_by_kind.get(Kind.TOO_COLD),
        "minutes_to_high": minutes_by_kind.get(Kind.TOO_HOT),
        "silenced_until": format_iso_timestamp(status.silenced_until, timezone)
        if status.silenced_until
        else None,
        "level": alerts[0].level if alerts else "ok",
        "alerts": [
            serialise_alert(alert, timezone) | {"text": status.format_alert(alert)} for alert in alerts
        ],
    }


def _serialise_extreme(name: str, extreme: Extreme | None, status: ZoneStatus) -> dict[str, object] | None:
    if extreme is None:
        return None
    return {
        name: round_for_json(extreme.value),
        "time": format_iso_timestamp(extreme.time, status.timezone),
        "lower": round_for_json(extreme.lower),
        "upper": round_for_json(extreme.upper),
        "limit": round_for_json(status.get_limits(extreme.time)[name == "high"]),
        "chance": round_for_json(extreme.chance),
        "weather": extreme.weather,
    }


def _serialise_heater(heater: HeaterStatus) -> dict[str, object] | None:
    if heater.forecaster is UnavailableReason.NO_HEATER:
        return None
    return {
        "health": round_for_json(heater.health),
        "holds_limit": heater.holds_limit,
        "reason": heater.reason,
    }


def _serialise_humidity(status: ZoneStatus) -> dict[str, object] | None:
    if not (humidity := status.humidity):
        return None
    values = humidity._asdict() | {"forecast": status.humidity_forecast}
    return {name: round_for_json(value) for name, value in values.items()}


def serialise_forecast(
    forecast: Forecast | None, now: int, timezone: tzinfo, humidity: ForecastDistribution | None = None
) -> dict[str, object]:
    """Serialise `forecast` and `humidity`. Without a forecast, the result is empty and dated `now`."""
    if forecast is None:
        return {"issued": format_iso_timestamp(now, timezone), "unit": CELSIUS, "points": []}
    columns = (array.tolist() for array in (forecast.values, forecast.lower, forecast.upper, forecast.ready))
    points = [
        {
            "time": format_iso_timestamp(forecast.issued + round(60 * minutes), timezone),
            "minutes": minutes,
            "forecast": _round_to_replay_precision(value),
            "lower": _round_to_replay_precision(lower),
            "upper": _round_to_replay_precision(upper),
            "ready": ready,
        }
        for minutes, value, lower, upper, ready in zip(forecast.minutes, *columns, strict=True)
    ]
    if humidity:
        rows = humidity.get_band(60 * np.array(forecast.minutes)).T.tolist()
        for point, row in zip(points, rows, strict=True):
            point.update(zip(HUMIDITY_COLUMNS, map(_round_to_replay_precision, row), strict=True))
    return {"issued": format_iso_timestamp(forecast.issued, timezone), "unit": CELSIUS, "points": points}


def serialise_alert(alert: Alert, timezone: tzinfo) -> dict[str, object]:
    timestamps = {
        name: getattr(alert, name) for name in ("began", "since", "acknowledged", "earliest", "until")
    }
    return (
        {name: value for name, value in alert._asdict().items() if name != "extreme"}  # it is in the timeline
        | {"temperature": round_for_json(alert.temperature)}
        | {
            name: None if timestamp is None else format_iso_timestamp(timestamp, timezone)
            for name, timestamp in timestamps.items()
        }
    )


def round_for_json(value: float | None) -> float | None:
    return round(float(value), 3) if value is not None and math.isfinite(value) else None


def _round_to_replay_precision(value: float) -> float | None:
    """Round `value` to the seven significant digits that a replay writes."""
    return float(f"{value:.7g}") if math.isfinite(value) else None
