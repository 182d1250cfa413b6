"""Simulated logs of a house with a cold corner, of one with day and night set points, and of a freezer."""

from dataclasses import replace

import numpy as np

from simulators import House
from svr_online.replay.log_feed import feed_zone
from svr_online.replay.simulated_phone import SimulatedPhone
from svr_online.times import DAY, HOUR
from tests.support.zones import T0, build_series, create_test_zone, simulate_series

STEP = 300
SCHEDULED_HOUSE = House(day_set_point=15, night_set_point=9)
SCHEDULED_LIMITS = {"low": {"07:00": 12, "19:00": 6}}
FREEZER_LIMITS = {"high": -12, "delay": "30min"}


def collect_messages(log, **settings):
    """Replay `log`, in which "corner" is a further thermometer, and return the phone's messages."""
    signals = {"corner": {"role": "thermometer"}} if "corner" in log else {}
    zone = create_test_zone(log.keys() - {"temperature"}, signals=signals, **settings)
    phone = SimulatedPhone("house", zone, zone.timezone)
    for _ in feed_zone(zone, log):
        phone.collect_messages()
    return phone.messages


def simulate_cold_corner(days, seed=0):
    """Return the log of an unheated house whose corner is 3 °C colder, give or take a slow draught."""
    log = simulate_series(days, house=House(heater_power=0), seed=seed)
    middle, random = log["temperature"], np.random.default_rng(seed)
    knots = np.arange(T0, T0 + days * DAY + HOUR, HOUR)
    draught = np.interp(middle.stamps, knots, random.normal(0, 0.2, len(knots)))
    corner = replace(middle, name="corner", values=(middle.values - 3 + draught).round(1))
    return {"temperature": middle, "corner": corner, "outside": log["outside"]}


def find_corner_frost(log, start):
    """Return a limit 1 °C above the corner's low after `start`, and the timestamp at which it is reached."""
    corner = log["corner"]
    limit = corner.values[corner.stamps > start].min() + 1
    return limit, int(corner.stamps[(corner.stamps > start) & (corner.values <= limit)][0])


def truncate_series(series, end):
    mask = series.stamps <= end
    return replace(series, stamps=series.stamps[mask], values=series.values[mask])


def simulate_freezer(days, seed=0, thaw_start=np.inf, thaw_rate=2.0):
    """Return the log of a freezer at −19 °C that defrosts to −9 °C every 8 hours.

    From the timestamp `thaw_start`, it warms by `thaw_rate` °C an hour.
    """
    random, seconds = np.random.default_rng(seed), np.arange(0, days * DAY, STEP)
    since_defrost = (seconds + random.integers(8 * HOUR)) % (8 * HOUR)
    defrost = 10 * np.minimum(since_defrost / 1200, np.exp((1200 - since_defrost) / 1000))
    thaw = thaw_rate * np.maximum(T0 + seconds - thaw_start, 0) / HOUR
    cycling = np.sin(2 * np.pi * seconds / random.uniform(2400, 4200)) + defrost
    values = -19 + np.where(thaw > 0, thaw, cycling) + random.normal(0, 0.05, len(seconds))
    return {"temperature": build_series("temperature", values.round(1))}
