"""A zone's entities in Home Assistant, as the components of a discovery message."""

from typing import Any

from svr_online.alerts.alert import Kind, Level
from svr_online.alerts.wording import TITLES
from svr_online.config import Config
from svr_online.sample import Role
from svr_online.service.mqtt.handler import build_zone_topic
from svr_online.service.zone_status import State
from svr_online.temperature import CELSIUS

REPEAT_SECONDS = 60
EXPIRY_SECONDS = 3 * REPEAT_SECONDS  # one or two lost messages must not look like a dead daemon

# The recorder drops an entity's attributes when they exceed 16,384 bytes.
MAX_CURVE_POINTS = 108
MAX_HUMID_CURVE_POINTS = 66  # each also has the humidity and its band
MAX_TEXT_LENGTH = 3000

type Component = dict[str, Any]

_TEMPERATURE_OPTIONS = {
    "device_class": "temperature",
    "unit_of_measurement": CELSIUS,
    "suggested_display_precision": 1,
}
# An error has no `temperature` class, with which Home Assistant would add 32 to show it in °F.
_ERROR_OPTIONS = {
    "unit_of_measurement": CELSIUS,
    "state_class": "measurement",
    "suggested_display_precision": 2,
}
_DURATION_OPTIONS = {
    "device_class": "duration",
    "unit_of_measurement": "min",
    "suggested_display_precision": 0,
}
_HUMIDITY_OPTIONS = {"device_class": "humidity", "unit_of_measurement": "%", "suggested_display_precision": 0}
# With the `pressure` class, Home Assistant would convert a deficit to psi where °F is in use.
_DEFICIT_OPTIONS = {
    "unit_of_measurement": "kPa",
    "state_class": "measurement",
    "suggested_display_precision": 2,
}
_BUTTONS = (
    ("acknowledge", "Acknowledge", "acknowledge", "PRESS"),
    ("silence", "Silence for 2 hours", "silence", "2h"),
    ("end_silence", "End silence", "silence", "off"),
    ("accept", "Accept as normal", "accept", "PRESS"),
)

# Every nth point, counted from the last, so that the curve still reaches the horizon.
_CURVE_TEMPLATE = (
    "{% set has_humidity = value_json.points and 'humidity' in value_json.points[0] %}"
    f"{{% set limit = {MAX_HUMID_CURVE_POINTS} if has_humidity else {MAX_CURVE_POINTS} %}}"
    "{% set stride = (value_json.points | length) // (limit + 1) + 1 %}"
    "{{ dict(value_json, points=value_json.points[::-stride][::-1]) | tojson }}"
)
_ALERT_ATTRIBUTES_TEMPLATE = (
    "{% set result = namespace(labels=[]) %}"
    "{% for alert in value_json.alerts %}"
    "{% set result.labels = result.labels + [alert.kind ~ ':' ~ alert.level] %}"
    "{% endfor %}"
    "{{ {'active': result.labels | unique | sort | join(' ') or 'ok',"
    f" 'text': (value_json.alerts | map(attribute='text') | join(' '))[:{MAX_TEXT_LENGTH}],"
    " 'silenced_until': value_json.get('silenced_until')} | tojson }}"
)


def build_components(zone: str, config: Config) -> dict[str, Component]:
    """Return the components of `zone` by key. No template contains `zone`, which prevents injection."""
    settings = config.zones[zone]
    components = (
        _build_forecast_sensors(zone)
        | _build_alert_entities(zone)
        | _build_extreme_sensor(zone, "tonight", "low")
    )
    if settings.limits.low is not None:
        components["tonight_chance"] = _build_percentage_sensor(
            "Chance of low limit tonight", _format_lookup("tonight", "chance")
        )
    if settings.limits.high is not None:
        components |= _build_extreme_sensor(zone, "today", "high")
        components["today_chance"] = _build_percentage_sensor(
            "Chance of high limit today", _format_lookup("today", "chance")
        )
    for name, schedule in ("low", settings.limits.low_schedule), ("high", settings.limits.high_schedule):
        if schedule and not schedule.is_constant:
            sensor = _build_sensor(f"{name.title()} limit", _format_lookup("limits", name))
            components[f"{name}_limit"] = sensor | _TEMPERATURE_OPTIONS
    if len(settings.thermometers) > 1:
        components["coldest"] = _build_thermometer_sensor(zone)
    if Role.HEATER in settings.roles:
        components |= _build_heater_sensors(zone)
    if Role.HUMIDITY in settings.roles:
        components |= _build_humidity_sensors()
    if config.mqtt.commands:
        components |= _build_buttons(zone)
    return components


def _build_forecast_sensors(zone: str) -> dict[str, Component]:
    curve_attributes = _build_attribute_options(build_zone_topic(zone, "forecast"), _CURVE_TEMPLATE)
    state_options = {"device_class": "enum", "options": list(State), "entity_category": "diagnostic"}
    return {
        "forecast": _build_sensor("Forecast", "value_json.forecast")
        | _TEMPERATURE_OPTIONS
        | curve_attributes,
        "minutes_to_low": _build_sensor("Minutes to low limit", "value_json.minutes_to_low")
        | _DURATION_OPTIONS,
        "minutes_to_high": _build_sensor("Minutes to high limit", "value_json.minutes_to_high")
        | _DURATION_OPTIONS,
        "error": _build_sensor("Forecast error", "value_json.mae") | _ERROR_OPTIONS,
        "no_change_error": _build_sensor("No change error", "value_json.no_change_mae") | _ERROR_OPTIONS,
        "state": _build_sensor("State", "value_json.state") | state_options,
    }


def _build_alert_entities(zone: str) -> dict[str, Component]:
    level_options = {"device_class": "enum", "options": ["ok", *Level]}
    alert_attributes = _build_attribute_options(build_zone_topic(zone, "state"), _ALERT_ATTRIBUTES_TEMPLATE)
    return {
        "alert": _build_sensor("Alert", "value_json.level") | level_options | alert_attributes,
        **{kind.value: _build_alert_sensor(kind) for kind in Kind if kind is not Kind.TOO_HUMID},
        "acknowledged": _build_sensor("Acknowledged", "(value_json.alerts or [{}])[0].get('acknowledged')")
        | {"device_class": "timestamp"},
        "silenced_until": _build_sensor("Silenced until", "value_json.get('silenced_until')")
        | {"device_class": "timestamp"},
        # An automation stores its last notification here. It is retained, so it needs no running daemon.
        "notified": {
            "platform": "text",
            "name": "Last notified",
            "entity_category": "diagnostic",
            "state_topic": build_zone_topic(zone, "notified"),
            "command_topic": build_zone_topic(zone, "notified"),
            "retain": True,
            "optimistic": True,
            "availability_template": "online",
        },
    }


def _build_extreme_sensor(zone: str, period: str, extreme_key: str) -> dict[str, Component]:
    """Return the sensor for the `extreme_key` of `period`, with its time and interval as attributes."""
    dict_items = ", ".join(f"'{key}': {_format_lookup(period, key)}" for key in ("time", "lower", "upper"))
    attributes = _build_attribute_options(
        build_zone_topic(zone, "state"), f"{{{{ {{{dict_items}}} | tojson }}}}"
    )
    return {
        period: _build_sensor(f"{extreme_key.title()} {period}", _format_lookup(period, extreme_key))
        | _TEMPERATURE_OPTIONS
        | attributes
    }


def _build_thermometer_sensor(zone: str) -> Component:
    """Return the sensor for the lowest reading. Names are nested, since some attributes are reserved."""
    expression = "(value_json.thermometers.values() | reject('none') | list or [None]) | min"
    template = "{{ {'readings': value_json.thermometers} | tojson }}"
    attributes = _build_attribute_options(build_zone_topic(zone, "state"), template)
    return _build_sensor("Coldest thermometer", expression) | _TEMPERATURE_OPTIONS | attributes


def _build_heater_sensors(zone: str) -> dict[str, Component]:
    reason_template = f"{{{{ {{'reason': {_format_lookup('heater', 'reason')}}} | tojson }}}}"
    too_weak_expression = f"{{false: 'ON', true: 'OFF'}}.get({_format_lookup('heater', 'holds_limit')})"
    return {
        "minutes_without_heat": _build_sensor(
            "Minutes without heat", "value_json.get('minutes_without_heat')"
        )
        | _DURATION_OPTIONS,
        "heater_health": _build_percentage_sensor("Heater health", _format_lookup("heater", "health"))
        | _build_attribute_options(build_zone_topic(zone, "state"), reason_template),
        "heater_too_weak": _build_problem_sensor("Heater too weak", too_weak_expression),
    }


def _build_humidity_sensors() -> dict[str, Component]:
    sensors: dict[str, tuple[str, Component]] = {
        "forecast": ("Humidity forecast", _HUMIDITY_OPTIONS),
        "dew_point": ("Dew point", _TEMPERATURE_OPTIONS),
        "deficit_kpa": ("Vapour pressure deficit", _DEFICIT_OPTIONS),
        "hours_tonight": ("Humid hours tonight", _DURATION_OPTIONS | {"unit_of_measurement": "h"}),
    }
    return {
        f"humidity_{key}": _build_sensor(name, _format_lookup("humidity", key)) | options
        for key, (name, options) in sensors.items()
    } | {Kind.TOO_HUMID.value: _build_alert_sensor(Kind.TOO_HUMID)}


def _build_buttons(zone: str) -> dict[str, Component]:
    return {
        key: {
            "platform": "button",
            "name": name,
            "command_topic": build_zone_topic(zone, command),
            "payload_press": payload,
        }
        for key, name, command, payload in _BUTTONS
    }


def _format_lookup(group: str, key: str) -> str:
    """Return a Jinja expression for `key` in the summary's object `group`, which may be null."""
    return f"(value_json.get('{group}') or {{}}).get('{key}')"


def _build_percentage_sensor(name: str, fraction_expression: str) -> Component:
    expression = f"None if {fraction_expression} is none else (100 * {fraction_expression}) | round | int"
    return _build_sensor(name, expression) | {"unit_of_measurement": "%"}


def _build_sensor(name: str, expression: str) -> Component:
    return _build_entity("sensor", name, expression)


def _build_alert_sensor(kind: Kind) -> Component:
    kinds_expression = "value_json.alerts | map(attribute='kind') | list"
    return _build_problem_sensor(TITLES[kind], f"'ON' if '{kind}' in {kinds_expression} else 'OFF'")


def _build_problem_sensor(name: str, expression: str) -> Component:
    return _build_entity("binary_sensor", name, expression) | {"device_class": "problem"}


def _build_entity(platform: str, name: str, expression: str) -> Component:
    """Return an entity whose state is `expression`. A null renders as None, which means unknown."""
    template = f"{{{{ {expression} }}}}"
    return {"platform": platform, "name": name, "value_template": template, "expire_after": EXPIRY_SECONDS}


def _build_attribute_options(topic: str, template: str) -> Component:
    return {"json_attributes_topic": topic, "json_attributes_template": template}
