"""Whether the forecast distribution calls for a `watch` or a `warning` ahead of a limit."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svr_online.alerts.alert import Level
from svr_online.forecast.distribution import QUANTILE_LEVELS, Direction, Window, interpolate_columns
from svr_online.forecast.periods import PeriodForecast
from svr_online.history import TARGET, History
from svr_online.signals.limit_schedule import LimitSchedule
from svr_online.times import DAY, HOUR

WARNING_SECONDS = 2 * HOUR  # so that there is an hour's notice, even if the fall is twice as fast as expected
NOTICE_SECONDS = 4 * HOUR  # before the night, so that there is daylight to put out fleece even in midwinter
# The probability that raises a level, and the one that keeps it. A warning's are the highest at which nine in
# ten crossings have their notice. Passing clouds make heat less certain than frost, so its first is lower.
WARNING_PROBABILITIES = {Direction.LOW: (0.35, 0.1), Direction.HIGH: (0.2, 0.1)}
WATCH_PROBABILITIES = (0.25, 0.06)
EVEN_PROBABILITY, LIKELY_PROBABILITY = 0.5, 0.75
ROUTINE_SECONDS = 2 * DAY  # until a zone has seen its house's daily routine
MAX_STEADY_DEVIATION = 0.5  # °C between a day's extreme and the typical one, where a controller holds it
DELAY_POINT_COUNT = 7
EARLY_FRACTION = 0.1  # of the crossings, which may come before the time that an alert states


class LimitAssessment(NamedTuple):
    """A severity, and the forecast that justifies it. Times are Unix seconds."""

    severity: int = 0
    chance: float | None = None
    minutes: float | None = None
    """Until `earliest`."""
    earliest: int | None = None
    """The earliest time at which the limit is likely to be reached."""
    until: int | None = None
    """The end of the span that `chance` is for."""


def assess_forecast(
    forecast: PeriodForecast, schedule: LimitSchedule, delay: int, history: History, severity: int
) -> LimitAssessment:
    """Return `assess_risk`, except that a crossing which the house's routine should prevent must be likely.

    Otherwise a house that is held just clear of its limit, or that follows a stricter one each morning,
    would be warned about every day.
    """

    def assess(forecast: PeriodForecast, min_probability: float) -> LimitAssessment:
        return assess_risk(apply_delay(forecast, delay), severity, min_probability)

    is_young, settled = history.step_index * history.step < ROUTINE_SECONDS, forecast
    if not schedule.is_constant and forecast.limit is not None:
        tightening = schedule.get_tightening(forecast.distribution.timestamps, history.timezone)
        settled = forecast._replace(limit=forecast.limit + forecast.direction * tightening)
    assessment = assess(settled, 0)
    if assessment.severity and (is_young or _is_held_clear(history, forecast)):
        is_unknown_house = is_young and schedule.is_constant and not delay
        assessment = assess(settled, EVEN_PROBABILITY if is_unknown_house else LIKELY_PROBABILITY)
    if is_young or schedule.is_constant:
        return assessment
    return max(assess(forecast, LIKELY_PROBABILITY), assessment, key=lambda risk: risk.severity)


def apply_delay(forecast: PeriodForecast, delay: int) -> PeriodForecast:
    """Return a forecast whose crossings are those of `forecast` that last for `delay` seconds.

    Its values are distances from the limit: at each lead, the mildest within the `delay` after it.
    """
    distribution, direction, _, limits = forecast
    if not delay or limits is None:
        return forecast
    leads, excesses = distribution.lead_seconds, direction * (distribution.quantiles - limits)
    window_leads = leads + np.linspace(0, delay, DELAY_POINT_COUNT)[:, None]
    sustained = direction * interpolate_columns(excesses, leads, window_leads).min(axis=1)
    # An overshoot is an excursion between the leads, too brief to show in the value's quantiles.
    overshoots = np.zeros_like(distribution.overshoots)
    return forecast._replace(
        distribution=replace(distribution, quantiles=sustained, overshoots=overshoots), limit=0.0
    )


def _is_held_clear(history: History, forecast: PeriodForecast) -> bool:
    """Return whether the last days' extremes agree and are clear of the limit, and today has kept to them."""
    direction = forecast.direction
    extremes = np.fmax.reduce(direction * history.get_days([TARGET])[0, 1:], axis=1)
    extremes = np.sort(extremes[np.isfinite(extremes)])
    if not len(extremes) or direction * history.sample.target > extremes[-1] + MAX_STEADY_DEVIATION:
        return False
    if forecast.limit is None or extremes[-1] >= np.max(direction * forecast.limit):
        return False
    deviations = np.sort(np.abs(extremes - extremes[len(extremes) // 2]))
    return bool(deviations[len(extremes) // 2] <= MAX_STEADY_DEVIATION)


def assess_risk(forecast: PeriodForecast, severity: int, min_probability: float = 0.0) -> LimitAssessment:
    """Return the assessment that follows the present `severity`.

    A `warning` is for the next two hours, at any time of day. A `watch` is for the forecast's period.
    Raising either needs at least `min_probability`, and keeping it half of that.
    """
    distribution, direction, period, limits = forecast
    if limits is None:
        return LimitAssessment()
    now = distribution.issued
    soon = Window(now, now + WARNING_SECONDS)
    total_window = Window(now, max(period.end, soon.end)) if period.start - now <= NOTICE_SECONDS else soon
    total_chance = distribution.get_crossing_probability(direction, limits, total_window)
    for level, window, thresholds in (
        (Level.WARNING, soon, WARNING_PROBABILITIES[direction]),
        (Level.WATCH, total_window, WATCH_PROBABILITIES),
    ):
        is_active = severity >= level.severity
        threshold = max(thresholds[is_active], min_probability / (1 + is_active))
        chance = total_chance
        if chance >= threshold and window != total_window:
            chance = distribution.get_crossing_probability(direction, limits, window)
        if chance >= threshold:
            probability = max(min(EARLY_FRACTION * total_chance, chance / 2), QUANTILE_LEVELS[0])
            crossing_time = (
                distribution.get_crossing_time(direction, limits, total_window, probability) or now
            )
            # No minutes at all would mean that the limit has been reached.
            minutes = max(math.floor((crossing_time - now) / 60), 1)
            return LimitAssessment(level.severity, chance, minutes, now + 60 * minutes, round(window.end))
    return LimitAssessment()
