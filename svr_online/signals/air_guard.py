"""Validation of a signal that is known to be an air temperature, in °C."""

import math
from itertools import accumulate

from svr_online import temperature
from svr_online.sample import Role
from svr_online.signals.guard import FROZEN_FACTOR, WARM_UP_COUNT, Guard, Rejection
from svr_online.signals.reporting_interval import ReportingInterval
from svr_online.signals.signal_settings import SignalSettings
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR, WEEK

MAX_FROZEN_SECONDS = 23 * HOUR  # so that even an hourly sensor's fault is detected within a day
MIN_FLAT_SECONDS = 6 * HOUR  # a coarse thermometer can be constant for this long on an overcast morning
RECORD_FACTOR = 3  # times the longest flat period of a coarse thermometer
NEAR_LIMIT_RECORD_FACTOR = 1.25  # the same near a limit, and for a fine thermometer's healthy flat periods
HEALTHY_FLAT_HALF_LIFE = 2 * WEEK
STEADY_REPEAT_COUNT = 16  # equal readings that a steady house can produce, within `MAX_STEADY_SECONDS`
MAX_STEADY_SECONDS = 4 * HOUR
MIN_ROUNDED_CODE_JUMP = 12.0  # °C, more than the end of a defrost cycle
ACTIVE_CHANGE = 0.3  # °C; a house whose readings change by this much on average is not steady
RESOLUTION_BLOCK_SIZE = 100  # changes; only the last two blocks count, so that a new sensor is detected
PROFILE_WINDOW_DAYS = 7
CHANGE_WINDOW_COUNT = 8  # changes in the moving average
ORDINARY_CHANGE_FACTOR = 3  # times the mean change: the largest change that needs no confirmation
QUANTIZATION_FACTOR = 2  # times the mean change: the real movement that one constant value can hide


class DailyProfile(Stateful):
    """The mean temperature change in each hour of the day, over about `PROFILE_WINDOW_DAYS`.

    It is initialised to zero, so no change is expected of a house that has no history.
    """

    state_fields = ("hourly_change", "day")

    def __init__(self) -> None:
        self.hourly_change = [0.0] * 24
        self.day = 0

    def add_change(self, timestamp: int, change: float) -> None:
        if timestamp // DAY != self.day:
            self.day = timestamp // DAY
            self.hourly_change = [mean * (1 - 1 / PROFILE_WINDOW_DAYS) for mean in self.hourly_change]
        self.hourly_change[timestamp // HOUR % 24] += change / PROFILE_WINDOW_DAYS

    def get_expected_range(self, start: int, end: int) -> float:
        """Return the typical temperature range in °C over the whole hours from `start` to `end`."""
        changes = (self.hourly_change[hour % 24] for hour in range(start // HOUR + 1, end // HOUR))
        trajectory = list(accumulate(changes, initial=0.0))
        return max(trajectory) - min(trajectory)


class AirGuard(Guard):
    """A guard for the target or the outside temperature, which have no large jumps or long flat periods."""

    state_fields = (
        *Guard.state_fields,
        "mean_change",
        "min_change",
        "previous_min_change",
        "daily_profile",
        "last_change",
        "healthy_flat",
    )
    max_confirmation_count = 3

    def __init__(self, settings: SignalSettings, reporting_interval: ReportingInterval) -> None:
        super().__init__(settings, is_air=True)
        self._reporting_interval = reporting_interval
        self.is_outside = settings.role is Role.OUTSIDE
        self.min_change = self.previous_min_change = math.inf
        self.mean_change = 0.0
        self.daily_profile = DailyProfile()
        self.limits = temperature.NO_LIMITS
        self.last_change = math.inf
        """The size in °C of the change that led to the current value."""
        self.healthy_flat = 0.0
        """A decaying maximum, in seconds, of the flat periods that ended with a small change."""

    @property
    def is_coarse(self) -> bool:
        """Whether the resolution is coarse, from the smallest recent change or else from the value."""
        if not self.change_count:
            return temperature.is_coarse_value(self.value)
        return min(self.min_change, self.previous_min_change) >= temperature.MIN_COARSE_RESOLUTION

    @property
    def may_stay_flat(self) -> bool:
        """Whether a value can be constant for hours: the sensor is coarse, or water is freezing."""
        return self.is_coarse or self._is_on_plateau()

    def is_change_expected(self, start: int, end: int) -> bool:
        """Return whether the typical change from `start` to `end` far exceeds the sensor's resolution."""
        # Outside, the weather too often cancels the daily profile.
        if end - start < MIN_FLAT_SECONDS or self.is_outside or self._is_on_plateau():
            return False
        return self._get_visible_movement(start, end) > temperature.OVERCAST_MARGIN

    def is_freeze_urgent(self, now: int) -> bool:
        """Return whether a value that is frozen at `now` may hide a limit, or cannot be a steady house."""
        movement = max(self._get_visible_movement(self.flat_since, now), 0)
        return (
            self._get_limit_distance() <= temperature.NEAR_LIMIT + movement
            or movement > temperature.OVERCAST_MARGIN
            or (self.mean_change >= ACTIVE_CHANGE and not self.is_coarse)
            or now - self.flat_since >= (self.settings.frozen_after or MAX_FROZEN_SECONDS)
        )

    def is_ordinary(self, value: float) -> bool:
        """Return whether `value` is within the possible range, and is not an error code."""
        return self.min_valid_value <= value <= self.max_valid_value and not self._is_error_code(value)

    def _get_visible_movement(self, start: int, end: int) -> float:
        """Return the typical movement in °C from `start` to `end`, less what the resolution can hide."""
        return self.daily_profile.get_expected_range(start, end) - QUANTIZATION_FACTOR * self.mean_change

    def _get_limit_distance(self) -> float:
        """Return the °C to the nearest limit. One that has been reached has its alert, and does not count."""
        low, high = self.limits
        distances = (
            math.inf if low is None else self.value - low,
            math.inf if high is None else high - self.value,
        )
        return min((distance for distance in distances if distance > 0), default=math.inf)

    def _is_on_plateau(self) -> bool:
        return abs(self.value) <= temperature.FREEZING_PLATEAU

    def _is_frozen(self, flat_seconds: int, interval: float) -> bool:
        """Return whether a value that has been constant for `flat_seconds` is a fault.

        Near a limit, a missed fault costs more than a false one, so less evidence is required.
        """
        if flat_seconds >= MAX_FROZEN_SECONDS:
            return True
        start, end, limit_distance = (
            self.flat_since,
            self.flat_since + flat_seconds,
            self._get_limit_distance(),
        )
        is_near_limit = limit_distance <= temperature.NEAR_LIMIT
        is_single_repeat = 2 * interval >= flat_seconds  # which can be a coincidence
        if is_single_repeat or (self._is_on_plateau() and not is_near_limit):
            return False
        if is_near_limit and self._get_visible_movement(start, end) > limit_distance:
            return True
        if self.is_coarse or self._reporting_interval.is_heartbeat(interval):
            factor = NEAR_LIMIT_RECORD_FACTOR if is_near_limit else RECORD_FACTOR
            is_record = self.change_count > WARM_UP_COUNT and flat_seconds >= factor * self.max_flat_seconds
            return is_record or self.is_change_expected(start, end)
        if flat_seconds < FROZEN_FACTOR * self.mean_flat_seconds:
            return False
        # A steady house settles with a small change. A probe that fails stops wherever it is.
        if self.last_change >= temperature.MIN_COARSE_RESOLUTION or self.is_change_expected(start, end):
            return True
        steady_seconds = min(STEADY_REPEAT_COUNT * interval, MAX_STEADY_SECONDS)
        return flat_seconds >= max(steady_seconds, NEAR_LIMIT_RECORD_FACTOR * self.healthy_flat)

    def _is_error_code(self, value: float) -> bool:
        has_wrapped = value >= temperature.MIN_WRAPPED_VALUE and abs(self.value) <= temperature.PLAUSIBLE_JUMP
        if value in temperature.AIR_ERROR_CODES or (has_wrapped and value <= self.max_valid_value):
            return True
        # A freezer passes through the rounded codes, so they count only after a long jump.
        is_far = abs(value - self.value) > MIN_ROUNDED_CODE_JUMP
        return is_far and (value in temperature.ROUNDED_AIR_ERROR_CODES or self._is_unlisted_code(value))

    def _is_unlisted_code(self, value: float) -> bool:
        """Return whether `value` exactly repeats a jump that air cannot make, to beyond any climate."""
        lowest, highest = temperature.CLIMATE_RANGE
        is_repeated_jump = value == self.suspect_value and abs(
            value - self.value
        ) > temperature.get_max_change(math.inf)
        return is_repeated_jump and not lowest <= value <= highest

    def _check_error_code(self, timestamp: int, code: float, interval: float) -> Rejection | None:
        """Accept `code` as a measurement only if the temperature can have reached it."""
        if not self.count and code in temperature.ZERO_CODES:
            return Rejection.JUMP  # without a previous value, it may be a real frost
        distance, max_change = abs(code - self.value), temperature.get_max_change(interval)
        if self._is_unlisted_code(code) or not (
            distance <= max_change or abs(code - self.suspect_value) <= max_change
        ):
            return Rejection.ERROR_CODE
        ordinary_change = min(ORDINARY_CHANGE_FACTOR * self.mean_change, temperature.PLAUSIBLE_JUMP)
        is_next_step = distance <= max(ordinary_change, temperature.SMALL_CHANGE)
        if (
            is_next_step
            or not self.min_valid_value <= code <= self.max_valid_value
            or self._confirm_suspect(timestamp, code, 1)
        ):
            return None
        return Rejection.JUMP

    def _get_jump_threshold(self, span: float) -> float:
        return max(span, temperature.PLAUSIBLE_JUMP)

    def _record_change(self, timestamp: int, value: float) -> None:
        if self.count:
            change = value - self.value
            self.daily_profile.add_change(timestamp, change)
            self.last_change, flat_seconds = abs(change), timestamp - self.flat_since
            self.healthy_flat *= 0.5 ** (flat_seconds / HEALTHY_FLAT_HALF_LIFE)
            if (
                abs(change) < temperature.MIN_COARSE_RESOLUTION
                and flat_seconds < MAX_FROZEN_SECONDS
                and not self._is_on_plateau()
            ):
                self.healthy_flat = max(self.healthy_flat, flat_seconds)
            self.mean_change += (abs(change) - self.mean_change) / min(
                self.change_count + 1, CHANGE_WINDOW_COUNT
            )
            if not self.change_count % RESOLUTION_BLOCK_SIZE:
                self.previous_min_change, self.min_change = self.min_change, math.inf
            self.min_change = min(self.min_change, abs(change))
            # The span decays towards the current value, so that it tracks the seasons.
            decay = min((timestamp - self.flat_since) / WEEK, 0.5)
            self.low += (value - self.low) * decay
            self.high += (value - self.high) * decay
        super()._record_change(timestamp, value)
