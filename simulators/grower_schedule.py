"""The grower's schedule: set points and timers with random revisions, and manual ventilation."""

import math
from random import Random

from simulators.equipment import Period
from simulators.parameters import House
from simulators.timebase import HOUR, is_in_daily_window
from simulators.weather_model import REFERENCE_RADIATION

SETTING_CHANGE_PROBABILITY = 0.4  # for each setting, at each revision


class GrowerSchedule:
    """The settings in effect at each tick."""

    def __init__(self, house: House, seed: int, tick: float) -> None:
        self._house = house
        self._tick_seconds = tick
        self._rng = Random(f"{seed} grower")
        self._revision_probability = tick / house.revision_interval if house.revision_interval else 0.0
        self._max_set_point_change = house.ramp * tick / HOUR or math.inf
        self._day_set_point, self._night_set_point = house.day_set_point, house.night_set_point
        self._day_begins, self._day_ends = house.day_begins, house.day_ends
        self._periods = house.periods
        self._lamps_start = house.lamps.start if house.lamps else 0.0
        self._airing_hours = (0.0, 0.0)
        self._hour = 24.0
        self.set_point = house.night_set_point

    @property
    def vent_temperature(self) -> float:
        """The temperature (°C) to which `vent_margin` is added."""
        return (
            self.set_point
            if self._house.vents_follow_set_point
            else max(self._day_set_point, self._night_set_point)
        )

    @property
    def is_lamp_timer_on(self) -> bool:
        lamps = self._house.lamps
        return lamps is not None and is_in_daily_window(self._hour, self._lamps_start, lamps.hours)

    @property
    def airing_area(self) -> float:
        """The manually opened area, in m² per m²."""
        opens, closes = self._airing_hours
        return self._house.airing.area if self._house.airing and opens <= self._hour < closes else 0.0

    def advance_tick(self, hour: float, radiation: float) -> None:
        """Update the settings for the local `hour` and the filtered `radiation` (W/m²)."""
        if self._rng.random() < self._revision_probability:
            self._revise_settings()
        if hour < self._hour:
            self._sample_airing_hours()
        self._hour = hour
        target = self._day_set_point if self._day_begins <= hour < self._day_ends else self._night_set_point
        for period in self._periods:
            target += period.offset * is_in_daily_window(hour, period.start, period.hours)
        target += self._house.light_boost * radiation / REFERENCE_RADIATION
        max_change = self._max_set_point_change
        self.set_point = min(max(target, self.set_point - max_change), self.set_point + max_change)

    def _revise_settings(self) -> None:
        house = self._house
        temperature_std, hour_std = house.revision_spread, house.revision_spread / 2

        def resample_value(current: float, initial: float, std: float) -> float:
            is_changed = self._rng.random() < SETTING_CHANGE_PROBABILITY
            return self._rng.gauss(initial, std) if is_changed else current

        self._day_set_point = resample_value(self._day_set_point, house.day_set_point, temperature_std)
        self._night_set_point = resample_value(self._night_set_point, house.night_set_point, temperature_std)
        self._day_begins = resample_value(self._day_begins, house.day_begins, hour_std)
        self._day_ends = resample_value(self._day_ends, house.day_ends, hour_std)
        self._periods = tuple(
            Period(
                resample_value(current.start, initial.start, hour_std) % 24,
                initial.hours,
                resample_value(current.offset, initial.offset, temperature_std),
            )
            for current, initial in zip(self._periods, house.periods, strict=True)
        )
        if house.lamps:
            self._lamps_start = resample_value(self._lamps_start, house.lamps.start, hour_std)

    def _sample_airing_hours(self) -> None:
        airing, gauss = self._house.airing, self._rng.gauss
        if airing and self._rng.random() >= airing.skipped:
            self._airing_hours = gauss(airing.opens, airing.spread), gauss(airing.closes, airing.spread)
        else:
            self._airing_hours = (0.0, 0.0)
