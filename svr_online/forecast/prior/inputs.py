"""What the network sees: the last 24 hours, the hours around this time on ten earlier days, and the weather.

Training and forecasting both go through these functions, which take any leading dimensions.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svr_online.arrays import Floats, Mask
from svr_online.history import DAY_COUNT, GRID_SECONDS
from svr_online.quantity import Quantity
from svr_online.times import DAY, HOUR

LEAD_SECONDS = 60.0 * np.array([5, 10, 15, 20, 30, 45, 60, 75, 90, 120, 150, 180, 210, *range(240, 1441, 60)])
"""The lead times that the network forecasts."""
KNOT_SECONDS = np.concatenate([[0.0], LEAD_SECONDS])
LEAD_CELLS = (LEAD_SECONDS // GRID_SECONDS).astype(int)

VALUE, COVARIATE, WEATHER, HEATER, ROUGHNESS = range(5)
"""The series. The covariate of the temperature is the outside's, and that of the humidity the inside's."""


class Inputs(NamedTuple):
    """The network's inputs. Values are differences from the present one, in units of `unit`."""

    present: Floats
    days: Floats
    """A row for each earlier day, yesterday first."""
    analogues: Floats
    """For each earlier day, its value at each lead."""
    differences: Floats
    """For each earlier day, how today differs at each lead: in the value now, in the mean value of the last
    24 hours, in the weather now, and in the weather ahead. The four are concatenated."""
    drivers: Floats
    """(term, lead): the change in the weather forecast, the covariate's distance from the value, and 1."""
    day_mask: Floats
    """1 for each earlier day of which anything is known."""
    unit: Floats
    """The mean absolute change in an hour."""


class _Layout:
    """The spans of a day over which each series is averaged, and the means that become features.

    A day ends at the present time of day. So its last hours lead up to this time, and its first follow it.
    """

    def __init__(self) -> None:
        def build_past_spans(*minutes: float) -> list[tuple[float, float]]:
            return [(DAY - 60 * far, DAY - 60 * near) for near, far in pairwise(minutes)]

        def get_indices(series: int, selected: list[tuple[float, float]]) -> list[int]:
            return [series * len(spans) + spans.index(span) for span in selected]

        fine_past = build_past_spans(*range(0, 61, 5), 75, 90, 120, 150, 180, 240, 360, 540, 720, 1080, 1440)
        coarse_past = build_past_spans(0, 10, 30, 60, 120, 240, 480, 720, 1440)
        fine_past += build_past_spans(0, 1440)
        leads = list(pairwise([0, *(LEAD_SECONDS[1:] + LEAD_SECONDS[:-1]) / 2, DAY]))
        coarse_future = list(pairwise(float(HOUR * hours) for hours in (0, 1, 3, 6, 10, 14, 24)))
        spans = list(dict.fromkeys(fine_past + coarse_past + leads + coarse_future))
        starts, ends = np.array(spans).T
        cell_ends = np.arange(GRID_SECONDS, DAY + 1, GRID_SECONDS)[:, None]
        self.membership = ((starts < cell_ends) & (cell_ends <= ends)).astype(np.float32)
        past = get_indices(VALUE, fine_past) + get_indices(HEATER, fine_past[:10] + coarse_past[2:])
        future = get_indices(VALUE, leads) + get_indices(WEATHER, leads) + get_indices(HEATER, coarse_future)
        for series in COVARIATE, WEATHER, ROUGHNESS:
            past += get_indices(series, coarse_past)
        future += get_indices(COVARIATE, coarse_future) + get_indices(ROUGHNESS, coarse_future[:4])
        self.past_indices, self.future_indices = np.array(past), np.array(future)
        self.level_indices = get_indices(VALUE, [fine_past[0], fine_past[-1]]) + get_indices(
            WEATHER, fine_past[:1]
        )


_LAYOUT = _Layout()
_AGE_FEATURES = (
    2 * np.array([0.0, 0.5, 0.85], np.float32) ** np.arange(DAY_COUNT - 1, dtype=np.float32)[:, None]
)


def summarise_days(readings: Floats) -> tuple[Floats, Floats]:
    """Return the means (day, series, span) of `readings` (series, day, cell), which are NaN where unknown.

    The second result has each day's sum and count of the value's absolute hourly changes.
    """
    values, cells_per_hour = readings[..., VALUE, :, :], HOUR // GRID_SECONDS
    series = np.zeros((*values.shape[:-1], ROUGHNESS + 1, values.shape[-1]), np.float32)
    series[..., :ROUGHNESS, :] = readings.swapaxes(-2, -3)
    series[..., ROUGHNESS, 0] = np.nan
    np.abs(values[..., 1:] - values[..., :-1], out=series[..., ROUGHNESS, 1:])
    rows = series.reshape(-1, series.shape[-1])
    missing_mask = np.isnan(rows)
    np.copyto(rows, 0, where=missing_mask)
    counts = (~missing_mask).astype(np.float32) @ _LAYOUT.membership
    counts[counts == 0] = np.nan
    means = (rows @ _LAYOUT.membership / counts).reshape(*series.shape[:-1], -1)
    hourly = values[..., cells_per_hour - 1 :: cells_per_hour]
    changes = np.abs(hourly[..., 1:] - hourly[..., :-1])
    return means, np.stack(
        [np.fmax(changes, 0).sum(axis=-1), np.isfinite(changes).sum(axis=-1, dtype=np.float32)], -1
    )


def build_inputs(means: Floats, changes: Floats, weather: Floats, hour: Floats, quantity: Quantity) -> Inputs:
    """Return the inputs for the summaries of eleven days, the latest first, whose last value is known.

    `weather` is the forecast at each of `LEAD_SECONDS`. The factors only bring each input to a size near 1.
    """
    totals = changes.sum(axis=-2, keepdims=True)
    hour_count = totals[..., 1:]
    # The typical change counts as two hours of evidence. The floor is for a constant value.
    unit = np.maximum(
        (totals[..., :1] + 2 * quantity.typical_change) / (hour_count + 2), quantity.typical_change / 20
    )
    origins = means[..., :1, :, :1].copy()
    value, covariate, present_weather = (origins[..., series, :] for series in (VALUE, COVARIATE, WEATHER))
    scales = np.repeat(1 / unit[..., None], ROUGHNESS + 1, axis=-2)
    origins[..., ROUGHNESS, :] = 0
    scales[..., ROUGHNESS, :] *= 4
    # The heater may have any unit, and one that only idles must not look as if it switched.
    idle, full = (
        extreme.reduce(means[..., HEATER, :], (-2, -1), keepdims=True) for extreme in (np.fmin, np.fmax)
    )
    origins[..., HEATER, :], scales[..., HEATER, :] = (
        idle,
        2 / (np.maximum(full - idle, abs(full) / 2) + 1e-9),
    )
    anomalies = ((means - origins) * scales).reshape(*means.shape[:-2], -1)

    past = anomalies.take(_LAYOUT.past_indices, axis=-1)
    today, earlier = past[..., :1, :], past[..., 1:, :]
    # What followed this time on one day is the beginning of the next day's row.
    future = anomalies[..., :-1, :].take(_LAYOUT.future_indices, axis=-1)
    lead_count = len(LEAD_SECONDS)
    weather_change = (weather[..., None, :] - present_weather) / unit
    weather_excess = weather_change - future[..., lead_count : 2 * lead_count]
    gaps = _concatenate(covariate - value, present_weather - value, 2 * (present_weather - covariate)) / unit
    angles = hour[..., None, None] * np.array([1, 2, 3], np.float32) * np.float32(np.pi / 12)
    level = np.tanh((value - quantity.typical_value) / (15 * quantity.typical_change))
    setting = np.sin(angles), np.cos(angles), level, np.log(unit) / 2, np.log1p(hour_count) / 3
    levels = anomalies.take(_LAYOUT.level_indices, axis=-1)
    differences = _concatenate(
        (levels[..., :1, :] - levels[..., 1:, :]).repeat(lead_count, -1), weather_excess
    )
    drivers = np.ones((*weather.shape[:-1], 3, lead_count), np.float32)
    drivers[..., :1, :], drivers[..., 1:2, :] = weather_change, gaps[..., :1]
    analogues = future[..., :lead_count].copy()
    is_unknown = np.isnan(analogues).all(axis=-1, keepdims=True) & np.isnan(earlier[..., :1])
    for terms in analogues, differences, drivers:
        np.copyto(terms, 0, where=np.isnan(terms))
    day_features = (
        earlier - today,
        future[..., :lead_count],
        future[..., 2 * lead_count :],
        weather_excess[..., 3::2],
    )
    ages = np.broadcast_to(_AGE_FEATURES, (*earlier.shape[:-1], _AGE_FEATURES.shape[-1]))
    return Inputs(
        present=_concatenate(*_encode(_concatenate(today, gaps / 4, weather_change[..., 3:]), 1), *setting),
        days=_concatenate(*_encode(_concatenate(*day_features), 4), ages),
        analogues=analogues,
        differences=differences,
        drivers=drivers,
        day_mask=(~is_unknown).astype(np.float32),
        unit=unit,
    )


def _encode(values: Floats, flag_stride: int) -> tuple[Floats, Mask]:
    """Return compressed `values`, and a missing flag for every `flag_stride`th, as neighbours share gaps."""
    missing_mask = np.isnan(values)
    np.copyto(values, 0, where=missing_mask)
    return np.arcsinh(values), missing_mask[..., ::flag_stride]


def _concatenate(*parts: Floats | Mask) -> Floats:
    return np.concatenate(parts, axis=-1)
