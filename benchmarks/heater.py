"""The heat balance on simulated houses: what-if, failures, false alerts and predictive control."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from random import Random

import numpy as np

from benchmarks.alerts import DRIFT_KINDS
from benchmarks.heated_houses import (
    AIR,
    DAY_MINUTES,
    READING,
    SAMPLING_SCHEMES,
    TIME,
    Case,
    ZoneHarness,
    create_plain_case,
    create_varied_case,
)
from examples import predictive_control
from simulators import FaultKind, House
from svr_online.alerts.alert import Change, Kind, Level
from svr_online.arrays import Floats
from svr_online.forecast.distribution import MEDIAN
from svr_online.heat.heat_forecaster import HeatForecaster

PLAIN_SEEDS, VARIED_SEEDS, CONTROL_SEEDS = range(2000, 2080), range(3000, 3040), range(2000, 2024)
HEALTHY_DAYS = 30
FAULT_DAYS = (6, 9, 12)
LOSSES = {FaultKind.HEATER_FAILURE: (1, 2, 4), FaultKind.HEATER_HALF_POWER: (2,)}
MIN_DETECTABLE_LOSS = 0.35  # °C, which is about three and a half standard deviations of these houses' steps
WHAT_IF, FALSE_ALERTS = '"heater off" at night', "false alerts a month"
WAKE_UP_FORECAST = "error of the hour's forecast when a dead heater wakes the grower"
IDEAL = "an ideal detector that is read every five minutes"
type Results = dict[tuple[str, str], list[tuple[float, ...]]]


def run_benchmark() -> Iterator[tuple[str, str]]:
    with ProcessPoolExecutor() as pool:
        for house_set, cases in (
            ("plain", map(create_plain_case, PLAIN_SEEDS)),
            ("varied", map(create_varied_case, VARIED_SEEDS)),
        ):
            results: Results = defaultdict(list)
            for trial in pool.map(_run_trial, cases):
                for key, rows in trial.items():
                    results[key] += rows
            for (metric, scheme), rows in sorted(results.items()):
                yield f"{house_set} houses; {metric}; {scheme}", _format_summary(metric, np.array(rows))
        thermostat, predictive = np.mean(list(pool.map(_compare_controllers, CONTROL_SEEDS)), axis=0)
    yield (
        "distance from the set point at night, with a dead time of 30 min",
        f"{predictive:.2f} °C under predictive control, {thermostat:.2f} under the thermostat",
    )


def _run_trial(case: Case) -> Results:
    """Run a healthy month, and fork copies of the zone into failures at random minutes of the day."""
    rng, healthy_rows = Random(f"{case.seed} faults"), case.simulate_rows(HEALTHY_DAYS * DAY_MINUTES)
    harnesses = {scheme.name: ZoneHarness(scheme) for scheme in SAMPLING_SCHEMES}
    events = defaultdict(list)
    results: Results = defaultdict(list)

    def run_until(minute: int) -> None:
        for name, harness in harnesses.items():
            events[name] += [
                event
                for _, event in harness.feed_rows(healthy_rows[:minute])
                if event.alert.kind in DRIFT_KINDS
            ]

    for day in FAULT_DAYS:
        for harness in harnesses.values():
            harness.learner.is_forecasting = day == FAULT_DAYS[0]  # the forecasts are scored only there
        night_minute = (day - 1) * DAY_MINUTES + 5 * rng.randint(-48, 12)
        run_until(night_minute + 1)
        stop_minute = (
            night_minute + case.house.heater_dead_time / 60
        )  # heat within the dead time is still delivered
        expected = case.simulate_rows(night_minute + 181, FaultKind.HEATER_FAILURE, stop_minute)[
            night_minute + 5 :: 5, READING
        ]
        for scheme in SAMPLING_SCHEMES[0], SAMPLING_SCHEMES[2]:
            results[WHAT_IF, scheme.name].append(_score_what_if(harnesses[scheme.name], expected))
        run_until(failure_minute := day * DAY_MINUTES + rng.randrange(DAY_MINUTES))
        for kind in LOSSES:
            rows = case.simulate_rows(failure_minute + 2 * DAY_MINUTES, kind, failure_minute)
            deficits = np.maximum.accumulate(healthy_rows[: len(rows), AIR] - rows[:, AIR])
            for name, harness in harnesses.items():
                if not harness.zone.alerts:
                    *losses, forecast_error = _measure_failure(deepcopy(harness), rows, deficits)
                    results[kind, name].append(tuple(losses))
                    if kind is FaultKind.HEATER_FAILURE and np.isfinite(forecast_error):
                        results[WAKE_UP_FORECAST, name].append((forecast_error,))
            first_detectable = deficits[::5][np.argmax(deficits[::5] > MIN_DETECTABLE_LOSS)]
            results[kind, IDEAL].append((deficits[-1], first_detectable, first_detectable))
    run_until(len(healthy_rows))
    for name, scheme_events in events.items():
        warned = {
            (event.alert.kind, event.alert.began)
            for event in scheme_events
            if event.alert.level is Level.WARNING
        }
        results[FALSE_ALERTS, name].append(
            (sum(event.change is Change.BEGAN for event in scheme_events), len(warned))
        )
    return results


def _score_what_if(harness: ZoneHarness, expected: Floats) -> tuple[float, ...]:
    """Return the errors after one and three hours, and the interval's coverage."""
    forecaster = harness.learner.create_heat_forecaster()
    if not isinstance(forecaster, HeatForecaster):
        return (np.nan,) * 3
    forecast = forecaster.what_if(0, len(expected))
    miss_mask = (expected < forecast.lower) | (expected > forecast.upper)
    return *np.abs(forecast.values - expected)[[11, 35]], 1 - miss_mask.sum() / np.isfinite(expected).sum()


def _measure_failure(harness: ZoneHarness, rows: Floats, deficits: Floats) -> tuple[float, ...]:
    """Return the maximum deficit against the healthy run: overall, at the first alert, and at the warning.

    The last value is the absolute error of the hour's forecast at the warning, or NaN if there is none.
    """
    alert_loss = np.inf
    for minute, event in harness.feed_rows(rows):
        if event.alert.kind is Kind.COLDER_THAN_EXPECTED:
            alert_loss = min(alert_loss, deficits[minute])
            if event.alert.level is Level.WARNING:
                return deficits[-1], alert_loss, deficits[minute], _score_forecast(harness, rows[minute:])
    return deficits[-1], alert_loss, np.inf, np.nan


def _score_forecast(harness: ZoneHarness, future_rows: Floats) -> float:
    distribution = harness.learner.distribution
    if not (harness.learner.is_forecasting and distribution and len(future_rows) > 60):
        return np.nan
    timestamp, reading = future_rows[60, [TIME, READING]]
    return float(
        abs(distribution.get_quantiles(np.array([timestamp - distribution.issued]))[MEDIAN, 0] - reading)
    )


def _format_summary(metric: str, rows: Floats) -> str:
    if metric == WHAT_IF:
        one_hour_error, three_hour_error, coverage = np.nanmean(rows, axis=0)
        errors = (
            f"{one_hour_error:.2f} °C after 1 h, {three_hour_error:.2f} after 3 h, {coverage:.0%} in the band"
        )
        return f"{errors}; {np.isfinite(rows[:, 2]).mean():.0%} answered"
    if metric == WAKE_UP_FORECAST:
        return f"{rows.mean():.2f} °C over {len(rows)} failures"
    if metric == FALSE_ALERTS:
        alerts, warnings = rows.mean(axis=0)
        return f"{alerts:.2f}, of which {warnings:.2f} warnings (worst house {rows[:, 0].max():.0f})"
    return "; ".join(_format_detection_rate(rows, degrees) for degrees in LOSSES[FaultKind(metric)])


def _format_detection_rate(losses: Floats, degrees: float) -> str:
    """Format the detection rates before a loss of `degrees`, over the failures that reach that loss."""
    early_mask = losses[losses[:, 0] >= degrees, 1:] < degrees
    alert_rate, warning_rate = early_mask.mean(axis=0)
    return f"before {degrees} °C, {alert_rate:.0%} flagged and {warning_rate:.0%} warned of {len(early_mask)}"


def _compare_controllers(seed: int) -> list[float]:
    house = create_plain_case(seed).house
    house = House(air_capacity=house.air_capacity, mass_capacity=house.mass_capacity, heater_dead_time=1800)
    runs = [
        predictive_control.simulate_house(house, predictive=is_predictive, seed=seed)
        for is_predictive in (False, True)
    ]
    return [predictive_control.compute_night_mae(house, run) for run in runs]
