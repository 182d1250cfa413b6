"""The mapping from a log's columns to a zone's signals and settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from svr_online.config.limit_settings import LimitSetting
from svr_online.config.weather import FetchedSignal
from svr_online.config.zone_settings import MAX_SIGNALS, ZoneSettings
from svr_online.errors import UserError
from svr_online.logs import Log, Series
from svr_online.replay.units import convert_series_to_celsius, infer_target_unit, parse_limit_to_celsius
from svr_online.sample import MAX_MAGNITUDE, Role
from svr_online.settings import format_duration, format_validation_error, parse_duration
from svr_online.temperature import VALID_RANGE, Unit, to_celsius

DEFAULT_STEPS_SECONDS = tuple(60 * minutes for minutes in (5, 10, 15, 20, 30, 60))
JITTER_FACTOR = 1.1  # a reporting interval of 14 minutes still gets a step of 15
DEFAULT_HORIZON_STEPS = 12  # for a target that is not an air temperature
MAX_STEP_SECONDS = 3600
MIN_AIR_RANGE = 0.05  # degrees; an air temperature that changes at all spans more than this in a log

type Quantity = Literal["air", "other"]


@dataclass(frozen=True)
class ReplaySetup:
    """A zone's settings and one series per signal, with temperatures in °C."""

    settings: ZoneSettings
    series: Mapping[str, Series]
    timezone: tzinfo
    unit: Unit = "C"
    """The target's unit in the log, which is also the unit of the replay's results."""
    unit_is_assumed: bool = False
    name: str | None = None
    """The zone's name, if the settings come from a configuration."""
    is_air_temperature: bool = True
    """If False, `series` is unconverted, `unit` does not apply, and there are no guards, limits or alerts."""
    end_timestamp: int = 0
    """The log's last row. A zone runs until then, even if its readings stop earlier."""


@dataclass(frozen=True)
class ReplayOptions:
    """The command-line options. An unset option defaults to the configuration, and then to the log."""

    target: str | None = None
    inputs: Sequence[str] = ()
    known_ahead: Sequence[str] = ()
    step: str | None = None
    horizon: str | None = None
    low: str | float | None = None
    high: str | float | None = None
    unit: Unit | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)
    """The role of each column name."""
    quantity: Quantity | None = None
    """Whether the target is an air temperature. If None, `_infer_quantity` decides."""
    humidity_limit: float | None = None
    delay: str | None = None


def build_setup(
    log: Log, timezone: tzinfo, options: ReplayOptions, configured: ZoneSettings | None = None
) -> ReplaySetup:
    """Return the setup for `log`, in which `options` override `configured`. Raises `UserError` if invalid."""
    if configured:
        series, settings = _select_configured_series(log, configured, options), configured.model_dump()
        settings["signals"] = {name: signal for name, signal in settings["signals"].items() if name in series}
    else:
        series = _select_series(log, options)
        settings = _build_default_settings(next(iter(series.values())))
    _apply_signal_options(settings["signals"], series, log, options)
    target = series[settings["target"]]
    if (options.quantity or _infer_quantity(target, options, configured)) == "other":
        if not configured:
            settings |= _get_default_plant_timing(target, options.step)
        return ReplaySetup(
            _build_plant_settings(settings, options), series, timezone, is_air_temperature=False
        )
    # A configured °C determines the log's unit. A configured °F does not: the log may be an export in °C.
    is_celsius = configured and configured.signals[configured.target].unit == "C" and not target.unit
    explicit_unit = options.unit or ("C" if is_celsius else None)
    unit = infer_target_unit(target, explicit_unit)
    settings |= _drop_none_values(step=options.step, horizon=options.horizon)
    limits = settings["limits"] | _drop_none_values(humidity=options.humidity_limit, delay=options.delay)
    for direction, limit in _drop_none_values(low=options.low, high=options.high).items():
        limits[direction] = parse_limit_to_celsius(direction, limit, target, unit)
    settings["limits"] = limits | {name: _mark_as_celsius(limits.get(name)) for name in ("low", "high")}
    settings.setdefault("display_unit", unit)
    settings["signals"][settings["target"]]["unit"] = "C"
    zone = _validate_settings(settings)
    # A temperature column without a unit defaults to the target's unit.
    series = {
        name: convert_series_to_celsius(
            column, column.unit or (unit if zone.signals[name].is_temperature else None)
        )
        for name, column in series.items()
    }
    return ReplaySetup(
        zone,
        series,
        timezone,
        unit,
        unit_is_assumed=not (explicit_unit or target.unit),
        end_timestamp=log.last_row_timestamp,
    )


def _mark_as_celsius(limit: LimitSetting | None) -> object:
    """Return `limit` with an explicit unit, without which a zone in °F may refuse it."""
    if isinstance(limit, dict):
        return {time_of_day: _mark_as_celsius(value) for time_of_day, value in limit.items()}
    return None if limit is None else f"{limit}C"


def _infer_quantity(target: Series, options: ReplayOptions, configured: ZoneSettings | None) -> Quantity:
    """Return "other" if nothing declares `target` a temperature, and its values are impossible for air."""
    if configured or target.unit or _get_air_options(options):
        return "air"
    # Distinct values, so that a dead probe's constant error code is still treated as a faulty thermometer.
    values = np.unique(target.values)
    is_possible = (
        VALID_RANGE[0]
        <= to_celsius(float(np.median(values)), infer_target_unit(target, None))
        <= VALID_RANGE[1]
    )
    return "air" if len(values) < 3 or (is_possible and np.ptp(values) >= MIN_AIR_RANGE) else "other"


def _get_air_options(options: ReplayOptions) -> list[str]:
    """Return the flags that are set in `options` and apply to an air temperature only."""
    values = {
        "--low": options.low,
        "--high": options.high,
        "--humidity-limit": options.humidity_limit,
        "--delay": options.delay,
        "--unit": options.unit,
        "--role": options.roles or None,
    }
    return [flag for flag, value in values.items() if value is not None]


def _get_default_plant_timing(target: Series, step_option: str | None) -> dict[str, str]:
    """Return the step, which defaults to the reporting interval, and a horizon of `DEFAULT_HORIZON_STEPS`."""
    try:
        step = parse_duration(step_option) if step_option else min(max(target.interval, 1), MAX_STEP_SECONDS)
    except ValueError as error:
        raise UserError(f"--step: {error}") from None
    return {"step": format_duration(step), "horizon": format_duration(DEFAULT_HORIZON_STEPS * step)}


def _build_plant_settings(settings: dict[str, Any], options: ReplayOptions) -> ZoneSettings:
    """Return `settings` without the limits, the roles and the range of values that describe a greenhouse."""
    if flags := _get_air_options(options):
        raise UserError(f"{flags[0]} is for an air temperature, so it cannot go with --quantity other.")
    timing = _drop_none_values(step=options.step, horizon=options.horizon)
    zone = _validate_settings(settings | timing | {"limits": {}})
    # Validation assigns a role to a signal that is named after one, so the roles are removed afterwards.
    overrides = {"role": None, "range": (-MAX_MAGNITUDE, MAX_MAGNITUDE)}
    signals = {name: signal.model_copy(update=overrides) for name, signal in zone.signals.items()}
    return zone.model_copy(update={"signals": signals})


def _validate_settings(settings: dict[str, Any]) -> ZoneSettings:
    try:
        return ZoneSettings.model_validate(settings)
    except ValidationError as error:
        raise UserError(format_validation_error(error)) from None


def _drop_none_values(**values: str | float | None) -> dict[str, str | float]:
    return {name: value for name, value in values.items() if value is not None}


def _apply_signal_options(
    signals: dict[str, dict[str, Any]], series: dict[str, Series], log: Log, options: ReplayOptions
) -> None:
    """Add the columns of `options.known_ahead` and `options.roles` to `series`, and fill in `signals`."""
    overrides: list[tuple[str, dict[str, Any]]] = [
        *((name, {"known_ahead": True}) for name in options.known_ahead),
        *((name, {"role": role}) for name, role in options.roles.items()),
    ]
    for signal in signals.values():
        if signal.get("role") in set(options.roles.values()) - {Role.THERMOMETER}:
            del signal["role"]
    for column_name, override in overrides:
        column = log.find(column_name)
        name = next((name for name, selected in series.items() if selected is column), column.name)
        series[name] = column
        signals[name] = signals.get(name, {}) | override
    for name, column in series.items():
        signals[name] = signals.get(name, {}) | ({"unit": "C"} if column.unit else {})


def _select_series(log: Log, options: ReplayOptions) -> dict[str, Series]:
    """Return the columns that `options` selects, by name, with the target first."""
    if options.target is None:
        raise UserError(
            f"Name the temperature with --target. The log has: {', '.join(map(repr, log.signals))}."
        )
    inputs = [log.find(name) for name in options.inputs] or log.signals.values()
    if len(inputs) > MAX_SIGNALS:
        raise UserError(f"A zone takes at most {MAX_SIGNALS} signals. Choose the inputs with --input.")
    return {column.name: column for column in (log.find(options.target), *inputs)}


def _build_default_settings(target: Series) -> dict[str, Any]:
    max_step = max(JITTER_FACTOR * target.interval, DEFAULT_STEPS_SECONDS[0])
    step = max(step for step in DEFAULT_STEPS_SECONDS if step <= max_step)
    return {"target": target.name, "step": format_duration(step), "limits": {}, "signals": {}}


def _select_configured_series(log: Log, zone: ZoneSettings, options: ReplayOptions) -> dict[str, Series]:
    """Return the column of each signal of `zone`, and the additional columns in `options.inputs`."""
    column_names = {name: signal.column or name for name, signal in zone.signals.items()}
    column_names |= {zone.target: options.target or column_names[zone.target]}
    series = {}
    for name, column_name in column_names.items():
        # A fetched signal needs an exact match: a similar name may be a weather station, not a forecast.
        if isinstance(zone.signals[name], FetchedSignal) and column_name not in log.signals:
            continue
        try:
            series[name] = log.find(column_name)
        except UserError as error:
            raise UserError(f"{error} Set `column` for the signal {name!r} in the configuration.") from None
    additional = [log.find(name) for name in options.inputs]
    return {column.name: column for column in additional if column not in series.values()} | series
