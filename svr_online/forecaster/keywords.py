"""Conversion of `Forecaster`'s keyword arguments to a zone's settings."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from svr_online.config.zone_settings import ZoneSettings
from svr_online.sample import Role
from svr_online.settings import format_validation_error

TARGET = "(temperature)"  # no input is likely to have this name


def build_zone_settings(
    inputs: Sequence[str],
    known_ahead: Sequence[str],
    roles: Mapping[str, str],
    dead_times: Mapping[str, str | timedelta],
    **other_settings: Any,
) -> ZoneSettings:
    """Return validated settings, or raise a ValueError that names each invalid one."""
    check_input_names([*known_ahead, *roles.values(), *dead_times], inputs)
    if Role.THERMOMETER in roles:
        raise ValueError("the role 'thermometer' is for a zone's limits; pass that signal as a plain input")
    role_by_input = {name: role for role, name in roles.items()}
    signals = {
        name: {
            "known_ahead": name in known_ahead,
            "role": role_by_input.get(name),
            "dead_time": dead_times.get(name),
        }
        for name in inputs
    }
    try:
        return ZoneSettings.model_validate(
            {"target": TARGET, "signals": {TARGET: {}} | signals} | other_settings
        )
    except ValidationError as error:
        raise ValueError(format_validation_error(error)) from None


def check_input_names(names: Any, inputs: Sequence[str]) -> None:
    """Raise a ValueError if any of `names` is not in `inputs`."""
    if unknown_names := [name for name in names if name not in inputs]:
        raise ValueError(f"unknown inputs {unknown_names}; this forecaster was given inputs={list(inputs)}")
