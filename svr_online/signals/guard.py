"""Validation of a signal's readings against its own history."""

import math
from enum import StrEnum
from typing import ClassVar

from svr_online.signals.signal_settings import SignalSettings
from svr_online.stateful import Stateful
from svr_online.temperature import DISCONNECTED, ERROR_CODES, PLAUSIBLE_JUMP

MIN_FROZEN_SECONDS = 150 * 60  # a healthy fine thermometer is seldom constant for two hours
FROZEN_FACTOR = 8  # times the mean time between changes, which is longer for a slow sensor
FULL_SCALE_PERCENT = 100  # of a vent or a screen, in percent
SATURATION_FRACTION = 0.15  # of the span, at each end, since noise takes the extremes past saturation
DUPLICATE_WINDOW_SECONDS = 1  # a reading this soon after another is treated as its duplicate
WARM_UP_COUNT = 200  # readings or changes, after which a signal's statistics are reliable
JUMP_PER_CONFIRMATION = 4  # times the jump threshold


class Rejection(StrEnum):
    """The reason for which a reading was not accepted."""

    NOT_A_NUMBER = "not_a_number"
    OUT_OF_RANGE = "out_of_range"
    ERROR_CODE = "error_code"
    JUMP = "jump"
    FROZEN = "frozen"
    LATE = "late"
    TOO_EARLY = "too_early"


IMPOSSIBLE_REJECTIONS = frozenset({Rejection.OUT_OF_RANGE, Rejection.ERROR_CODE})
SUSPECT_REJECTIONS = frozenset({Rejection.JUMP, Rejection.FROZEN})
"""The rejections of a reading that may still be real."""


class Guard(Stateful):
    """A validator that compares each reading of one signal with the earlier ones.

    The measured quantity is unknown, so the checks are lenient: a vent jumps to 100, a pipe reaches 85, and a
    pump stays off all summer. `AirGuard` is the stricter subclass for an air temperature.
    """

    state_fields: ClassVar[tuple[str, ...]] = (
        "count",
        "value",
        "low",
        "high",
        "suspect_value",
        "suspect_timestamp",
        "confirmation_count",
        "flat_since",
        "change_count",
        "mean_flat_seconds",
        "max_flat_seconds",
    )
    max_confirmation_count: ClassVar[int] = 2

    def __init__(self, settings: SignalSettings, *, is_air: bool = False) -> None:
        self.settings = settings
        self.min_valid_value, self.max_valid_value = settings.get_valid_range(is_air=is_air)
        self.count = 0
        self.value = math.nan
        """The last accepted value."""
        self.low, self.high = math.inf, -math.inf
        self.suspect_value = math.nan
        """The last suspect value, which later readings must confirm."""
        self.suspect_timestamp = 0
        self.confirmation_count = 0
        self.flat_since = 0
        self.change_count = 0
        self.mean_flat_seconds = 0.0
        """The mean time between two changes, in seconds."""
        self.max_flat_seconds = 0

    def validate_reading(self, timestamp: int, value: float, interval: float = 0) -> Rejection | None:
        """Accept `value` and return None, or return the reason for rejecting it.

        `interval` is the number of seconds since the sensor's previous message.
        """
        if value == self.value:
            if self._is_flat_too_long(timestamp - self.flat_since, interval):
                return Rejection.FROZEN
        elif self._is_error_code(value) and (rejection := self._check_error_code(timestamp, value, interval)):
            return rejection
        elif not self.min_valid_value <= value <= self.max_valid_value:
            return Rejection.NOT_A_NUMBER if math.isnan(value) else Rejection.OUT_OF_RANGE
        elif self._is_unconfirmed_jump(timestamp, value):
            return Rejection.JUMP
        else:
            self._record_change(timestamp, value)
        self.count += 1
        self.value, self.suspect_value = value, math.nan
        return None

    def restart(self, timestamp: int) -> None:
        """Restart the flat period at `timestamp`, because a gap is no evidence of a constant value."""
        self.flat_since = timestamp

    def _is_error_code(self, value: float) -> bool:
        return value in ERROR_CODES

    def _check_error_code(self, timestamp: int, code: float, interval: float) -> Rejection | None:
        """Validate `code`, a temperature probe's error code, since the signal may be such a probe."""
        if code == DISCONNECTED and self.low > code / 2:
            return Rejection.ERROR_CODE
        is_in_history = self.low <= code <= self.high or abs(code - self.value) <= PLAUSIBLE_JUMP
        is_anomalous = self._is_always_changing() and not is_in_history
        if is_anomalous and not self._confirm_suspect(timestamp, code, self.max_confirmation_count):
            return Rejection.ERROR_CODE
        return None

    def _is_unconfirmed_jump(self, timestamp: int, value: float) -> bool:
        """Return whether `value` is a jump that lacks confirmations. A larger jump requires more."""
        jump = abs(value - self.value)
        if self.settings.max_jump:
            threshold = self.settings.max_jump
        elif self.change_count and jump > self.high - self.low:
            # The span is widened while few readings have been observed.
            threshold = self._get_jump_threshold((self.high - self.low) * (1 + WARM_UP_COUNT / self.count))
        else:
            return False
        return jump > threshold and not self._confirm_suspect(
            timestamp, value, 1 + jump // (JUMP_PER_CONFIRMATION * threshold)
        )

    def _get_jump_threshold(self, span: float) -> float:
        return max(2 * span, FULL_SCALE_PERCENT)

    def _confirm_suspect(self, timestamp: int, value: float, required_count: float) -> bool:
        """Store `value` as the suspect, and return whether it has `required_count` confirmations.

        It confirms the previous suspect if it is nearer to that than to the last accepted value.
        """
        if not abs(value - self.suspect_value) < abs(value - self.value):
            self.confirmation_count, self.suspect_timestamp = 0, timestamp
        elif abs(timestamp - self.suspect_timestamp) > DUPLICATE_WINDOW_SECONDS:
            self.confirmation_count, self.suspect_timestamp = self.confirmation_count + 1, timestamp
        self.suspect_value = value
        return self.confirmation_count >= min(required_count, self.max_confirmation_count)

    def _is_flat_too_long(self, flat_seconds: int, interval: float) -> bool:
        if self.settings.frozen_after:
            return flat_seconds >= self.settings.frozen_after
        return flat_seconds >= MIN_FROZEN_SECONDS and self._is_frozen(flat_seconds, interval)

    def _is_frozen(self, flat_seconds: int, interval: float) -> bool:
        """Return whether a value constant for `flat_seconds` is a fault. A saturated one is not."""
        is_overdue = flat_seconds >= FROZEN_FACTOR * self.mean_flat_seconds
        margin = SATURATION_FRACTION * (self.high - self.low)
        is_inside_span = self.low + margin < self.value < self.high - margin
        is_full_scale = FULL_SCALE_PERCENT - 1 <= self.value <= FULL_SCALE_PERCENT
        return is_overdue and self._is_always_changing() and is_inside_span and not is_full_scale

    def _is_always_changing(self) -> bool:
        """Return whether the signal has never been flat for long, unlike an actuator's."""
        return self.change_count > WARM_UP_COUNT / 2 and self.max_flat_seconds < MIN_FROZEN_SECONDS / 2

    def _record_change(self, timestamp: int, value: float) -> None:
        if self.count:
            self.change_count += 1
            flat_seconds = timestamp - self.flat_since
            self.max_flat_seconds = max(self.max_flat_seconds, flat_seconds)
            clipped_seconds = min(flat_seconds, 2 * MIN_FROZEN_SECONDS)  # one fault must not skew the mean
            self.mean_flat_seconds += (clipped_seconds - self.mean_flat_seconds) / min(
                self.change_count, WARM_UP_COUNT
            )
        self.low, self.high = min(self.low, value), max(self.high, value)
        self.flat_since = timestamp
