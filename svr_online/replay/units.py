"""Convert a log's series and limits from their own units to °C, in which a zone works."""

import math
from dataclasses import replace

import numpy as np

from svr_online.config.limit_settings import TemperatureLiteral
from svr_online.errors import UserError
from svr_online.logs import Series
from svr_online.temperature import SYMBOLS, Unit, from_celsius, to_celsius

# A log that names no unit is taken to be in the first one whose range holds its median.
_MAX_MEDIANS: dict[Unit, float] = {"C": 35, "F": 200, "K": math.inf}
_MAX_LIMIT_DISTANCE = 20  # °F; a limit this far below every reading was not meant in °F


def infer_target_unit(target: Series, configured_unit: Unit | None) -> Unit:
    """Return `configured_unit`, else the unit of `target`, else the unit that its median suggests."""
    if configured_unit and target.unit and configured_unit != target.unit:
        raise UserError(
            f"The log says that {target.name!r} is in {SYMBOLS[target.unit]}, but --unit says "
            f"{SYMBOLS[configured_unit]}. Leave --unit out, or rename the column if the log is wrong."
        )
    median = np.nanmedian(target.values)
    return (
        configured_unit
        or target.unit
        or next(unit for unit, max_median in _MAX_MEDIANS.items() if median <= max_median)
    )


def convert_series_to_celsius(series: Series, unit: Unit | None) -> Series:
    """Return `series` converted from `unit` to °C, or unchanged if `unit` is None."""
    if unit is None:
        return series
    # Element by element, so that each value is rounded exactly as the daemon would round it.
    values = np.array([to_celsius(value, unit) for value in series.values.tolist()])
    return replace(series, values=values, unit="C")


def parse_limit_to_celsius(option_name: str, text: str | float, target: Series, unit: Unit) -> float:
    """Parse the limit `text` to °C. A bare number is in `unit`; raise `UserError` if that is implausible."""
    try:
        limit = TemperatureLiteral.parse(text)
    except ValueError as error:
        raise UserError(f"--{option_name}: {error}.") from None
    if unit == "F" and not limit.unit:
        low_quantile, median = np.quantile(target.values, (0.01, 0.5))
        converted_limit = from_celsius(limit.number, "F")
        if option_name == "low":
            is_wrong_unit = limit.number < low_quantile - _MAX_LIMIT_DISTANCE and converted_limit < median
        else:
            is_wrong_unit = limit.number < low_quantile and converted_limit > median
        if is_wrong_unit:
            raise UserError(
                f"The log is in °F, where it is usually {median:.0f}, but --{option_name} {limit.number:g} "
                f"looks like °C. Write {limit.number:g}C, or {limit.number:g}F if you do mean Fahrenheit."
            )
    return limit.convert_to_celsius(unit)
