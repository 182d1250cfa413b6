"""The metric families: their names, help texts and values."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from svr_online.alerts.alert import Kind, Level
from svr_online.humid_nights import create_humid_nights
from svr_online.service.connections import Connections
from svr_online.service.state.store import Store
from svr_online.service.zone_status import State, ZoneStatus
from svr_online.times import HOUR

PREFIX = "svr_online_"
VERSION = version("svr-online")
DROP_REASONS = ("too_large", "too_deep", "queue_full", "zone_failed")

type Rows = Iterable[tuple[Mapping[str, str], float | None]]


def format_horizon_label(minutes: float) -> str:
    """Return `minutes` as a PromQL duration, which `offset` accepts."""
    return f"{minutes:g}m" if minutes % 1 == 0 else f"{round(60 * minutes)}s"


def build_family(name: str, help_text: str, rows: Rows | float | None, **common_labels: str) -> Metric:
    """Return a gauge, or a counter if `name` ends in "_total". Values that are None or NaN are omitted."""
    metric = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(PREFIX + name, help_text)
    for labels, value in rows if isinstance(rows, Iterable) else [({}, rows)]:
        if value is not None and not math.isnan(value):
            metric.add_sample(PREFIX + name, {**common_labels, **labels}, value)
    return metric


def build_model_families(status: ZoneStatus) -> Iterator[Metric]:
    """Yield the forecast, its errors and the model's state, which change only with a step."""
    if not (model := status.model):
        return
    forecast, zone = status.forecast, status.name

    def build_horizon_family(name: str, help_text: str, values: Sequence[float]) -> Metric:
        labels = ({"horizon": format_horizon_label(minutes)} for minutes in model.minutes)
        return build_family(name, help_text, zip(labels, values, strict=True), zone=zone)

    if forecast:
        fitted_indices = [forecast.minutes.index(minutes) for minutes in model.minutes]
        values, lower, upper = (
            curve[fitted_indices].tolist() for curve in (forecast.values, forecast.lower, forecast.upper)
        )
        yield build_horizon_family("forecast_celsius", "The latest forecast.", values)
        yield build_horizon_family("forecast_lower_celsius", "The lower edge of its 90% band.", lower)
        yield build_horizon_family("forecast_upper_celsius", "The upper edge of its 90% band.", upper)
        yield build_family("forecast_timestamp_seconds", "When it was issued.", forecast.issued, zone=zone)
        yield build_horizon_family(
            "prediction_error_celsius", "The latest error: measured minus forecast.", model.error
        )
    yield build_horizon_family("mae_celsius", "Mean absolute error over the last day.", model.mae)
    yield build_horizon_family("rmse_celsius", "Root mean square error over the last day.", model.rmse)
    yield build_horizon_family(
        "no_change_mae_celsius", "The same day's MAE of no change.", model.no_change_mae
    )
    yield build_horizon_family(
        "band_coverage_ratio", "Share of measurements inside the band.", model.coverage
    )
    yield build_horizon_family(
        "tolerance_celsius", "The error at which the model is refitted.", model.tolerance
    )
    yield build_horizon_family("warm_up_ratio", "Share of the warm-up samples seen.", model.warm_up)
    yield build_family("refits_total", "Steps at which the model was refitted.", model.refit_count, zone=zone)
    yield build_family("refit_ratio", "Share of recent steps with a refit.", model.refit_fraction, zone=zone)
    yield build_family(
        "support_vectors", "Support vectors in the model.", model.support_vector_count, zone=zone
    )
    dead_times = [
        ({"signal": name}, None if minutes is None else 60 * minutes)
        for name, minutes in model.dead_time_minutes.items()
    ]
    yield build_family("dead_time_seconds", "How late the target answers an input.", dead_times, zone=zone)


def build_tonight_families(status: ZoneStatus) -> Iterator[Metric]:
    """Yield the daily extremes and their errors, which change only with a step."""
    if not (model := status.model):
        return
    build_gauge = partial(build_family, zone=status.name)
    for period, direction, extreme in (("tonight", "low", status.tonight), ("today", "high", status.today)):
        if extreme:
            yield build_gauge(
                f"{period}_{direction}_celsius", f"The forecast of {period}'s {direction}.", extreme.value
            )
            yield build_gauge(
                f"{period}_{direction}_lower_celsius", "The lower edge of its 90% band.", extreme.lower
            )
            yield build_gauge(
                f"{period}_{direction}_upper_celsius", "The upper edge of its 90% band.", extreme.upper
            )
            yield build_gauge(f"{period}_{direction}_timestamp_seconds", "When it is expected.", extreme.time)
            yield build_gauge(
                f"{period}_limit_chance_ratio", f"The chance of the {direction} limit.", extreme.chance
            )
    nights = model.nights
    yield build_gauge(
        "tonight_error_celsius", "The last night's low minus its forecast.", nights.latest_error
    )
    yield build_gauge("tonight_mae_celsius", "Mean absolute error of the recent nights' lows.", nights.mae)
    yield build_gauge("tonight_band_coverage_ratio", "Share of those lows inside the band.", nights.coverage)


def build_heater_families(status: ZoneStatus) -> Iterator[Metric]:
    """Yield the heater's metrics, which change only with a step."""
    build_gauge, heater = partial(build_family, zone=status.name), status.heater
    seconds = None if heater.minutes_without_heat is None else 60 * heater.minutes_without_heat
    yield build_gauge(
        "time_without_heat_seconds", "Until the low limit, if the heating stopped now.", seconds
    )
    yield build_gauge(
        "heater_holds_limit", "1 if the heater can hold the low limit tonight.", heater.holds_limit
    )
    yield build_gauge("heater_health_ratio", "Heat delivered over heat expected.", heater.health)


def build_humidity_families(status: ZoneStatus) -> Iterator[Metric]:
    """Yield the humidity's forecast, which changes only with a step."""
    if not (status.model and status.humidity and (distribution := status.humidity_distribution)):
        return
    build_gauge, minutes = partial(build_family, zone=status.name), status.model.minutes
    labels = [{"horizon": format_horizon_label(lead)} for lead in minutes]
    values, lower, upper = distribution.get_band(60 * np.array(minutes)).tolist()
    for name, help_text, row in (
        ("humidity_forecast_percent", "The latest forecast of the relative humidity.", values),
        ("humidity_forecast_lower_percent", "The lower edge of its 90% band.", lower),
        ("humidity_forecast_upper_percent", "The upper edge of its 90% band.", upper),
    ):
        yield build_gauge(name, help_text, zip(labels, row, strict=True))
    hours = status.humidity.hours_tonight
    yield build_gauge(
        "tonight_humid_seconds", "Tonight's time at the humidity limit or above.", hours and HOUR * hours
    )


def build_alert_families(status: ZoneStatus) -> Iterator[Metric]:
    """Yield the metrics that change with the zone's state and alerts."""
    zone, (low, high) = status.name, status.get_limits()
    states = [({"state": state.value}, state is status.state) for state in State]
    yield build_family("zone_state", "1 for the state that the zone is in.", states, zone=zone)
    limit_rows = [({"limit": "low"}, low), ({"limit": "high"}, high)]
    yield build_family("limit_celsius", "The limits in force.", limit_rows, zone=zone)
    levels: dict[tuple[Kind, str], int] = {
        (kind, status.settings.target): 0 for kind in Kind if kind is not Kind.TOO_HUMID
    }
    if nights := create_humid_nights(status.settings):
        levels[Kind.TOO_HUMID, nights.signal] = 0
        yield build_family("humidity_limit_percent", "The humidity limit.", nights.limit, zone=zone)
    levels |= {(Kind.SENSOR, name): 0 for name in status.signals}
    levels |= {(kind, name): 0 for kind in (Kind.TOO_COLD, Kind.TOO_HOT) for name in status.thermometers}
    levels |= {(alert.kind, alert.signal): alert.level.severity for alert in status.alerts}
    rows = [({"kind": kind.value, "signal": signal}, level) for (kind, signal), level in levels.items()]
    yield build_family("alert_level", "0 none, 1 watch, 2 warning, 3 critical.", rows, zone=zone)
    answers: dict[Kind, bool] = {}
    for alert in status.alerts:
        if alert.level is not Level.WATCH:
            answers[alert.kind] = answers.get(alert.kind, True) and bool(alert.acknowledged)
    rows = [({"kind": kind.value}, is_answered) for kind, is_answered in answers.items()]
    yield build_family("alert_acknowledged", "1 once a waking alert is acknowledged.", rows, zone=zone)
    yield build_family(
        "silence_end_timestamp_seconds", "When the zone's silence ends.", status.silenced_until, zone=zone
    )
    times_to_limit = [
        ({"kind": alert.kind.value}, 60 * alert.minutes)
        for alert in status.alerts
        if alert.minutes is not None
    ]
    yield build_family(
        "time_to_limit_seconds", "Until the limit of an active alert is reached.", times_to_limit, zone=zone
    )
    yield build_family(
        "clock_jumps_total", "Times that the zone's clock was set.", status.clock_jump_count, zone=zone
    )
    yield build_family(
        "zone_failures_total", "Internal errors that restarted the zone.", status.failure_count, zone=zone
    )


def build_signal_families(status: ZoneStatus) -> Iterator[Metric]:
    """Yield the signals' values, ages and rejections, which change every second."""
    zone = status.name
    yield build_family("measured_celsius", "The target's last value.", status.temperature, zone=zone)
    if humidity := status.humidity:
        yield build_family("humidity_percent", "The relative humidity.", humidity.value, zone=zone)
        yield build_family("dew_point_celsius", "The dew point.", humidity.dew_point, zone=zone)
        yield build_family(
            "vapour_deficit_pascals", "The vapour pressure deficit.", 1000 * humidity.deficit_kpa, zone=zone
        )
    thermometers = [({"signal": name}, value) for name, value in status.thermometers.items()]
    yield build_family("thermometer_celsius", "Each thermometer's last value.", thermometers, zone=zone)
    inputs = [({"signal": name}, status.signals[name].value) for name in status.settings.inputs]
    yield build_family("input_value", "An input's last value.", inputs, zone=zone)
    ages = [({"signal": name}, signal.age) for name, signal in status.signals.items()]
    yield build_family("signal_age_seconds", "Time since a signal's last accepted reading.", ages, zone=zone)
    for name, help_text, is_dropped in (
        ("readings_rejected_total", "Readings that were not believed.", False),
        (
            "readings_dropped_total",
            "Readings that were over a limit of size or rate, or lost to an error.",
            True,
        ),
    ):
        counts = [
            ({"signal": signal, "reason": reason}, count)
            for (signal, reason), count in status.rejections.items()
            if (reason in DROP_REASONS) == is_dropped
        ]
        yield build_family(name, help_text, counts, zone=zone)


def build_daemon_families(store: Store, connections: Connections) -> Iterator[Metric]:
    broker, weather, notifier = connections.broker, connections.weather, connections.notifier
    yield build_family("build_info", "The version that runs.", 1, version=VERSION)
    if broker:
        yield build_family(
            "mqtt_connected", "1 while connected, with no topic refused.", not broker.error_message
        )
        yield build_family(
            "mqtt_refused_topics", "Topics that the broker refuses.", len(broker.access_denials)
        )
        yield build_family(
            "mqtt_connections_total", "Connections made to the broker.", broker.connection_count
        )
        yield build_family("mqtt_messages_received_total", "Messages from the broker.", broker.received_count)
        yield build_family(
            "mqtt_messages_skipped_total", "Messages of a flood that were not read.", broker.shed_count
        )
        yield build_family(
            "mqtt_messages_dropped_total",
            "Messages that the broker was too slow to take.",
            broker.dropped_count,
        )
    yield build_family("state_writable", "1 while the state can be saved.", not store.error_message)
    yield build_family(
        "state_write_failures_total", "Failed attempts to save the state.", store.write_failure_count
    )
    if weather:
        yield build_family(
            "weather_working", "0 while the weather forecast cannot be fetched.", not weather.error_message
        )
    if notifier:
        yield build_family("notify_working", "0 while messages or the heartbeat fail.", not notifier.warnings)
        yield build_family(
            "notify_messages_waiting", "Messages that are not yet delivered.", notifier.pending_count
        )
