"""The offsets of a zone's further thermometers from its target, which let one forecast serve all of them."""

import math
from collections.abc import Sequence

import numpy as np

from svr_online.arrays import Floats
from svr_online.sample import Sample
from svr_online.stateful import Stateful
from svr_online.times import DAY, HOUR

SLOT_COUNT = DAY // HOUR
MEMORY_DAYS = 4
MIN_LEARNED_DAYS = 2  # after which a slot can tell an outlier
MAX_INNOVATION = 2.0  # °C; a door that is left open must not become the next night's offset
RESIDUAL_DECAY_SECONDS = 6 * HOUR  # a residual comes from the weather, which lasts for most of a night
MIN_DIVERGENCE = 4.0  # °C
DIVERGENCE_FACTOR = 4  # times the slot's mean absolute residual
DIVERGENCE_SECONDS = HOUR
_SLOT_CENTRES = HOUR * np.arange(-0.5, SLOT_COUNT + 1)  # one more at each end, to wrap around midnight


class OffsetProfile(Stateful):
    """One thermometer's offset from the target in °C: a mean for each UTC hour, plus a decaying residual."""

    state_fields = ("means", "deviations", "days", "value", "residual", "outlier_seconds")

    def __init__(self) -> None:
        self.means, self.deviations, self.days = ([0.0] * SLOT_COUNT for _ in range(3))
        self.value = math.nan
        """The thermometer's value in the last sample."""
        self.residual = 0.0
        self.outlier_seconds = 0

    @property
    def is_diverged(self) -> bool:
        return self.outlier_seconds >= DIVERGENCE_SECONDS

    def get_mean(self, timestamp: int) -> float:
        index, seconds = divmod(timestamp - HOUR // 2, HOUR)
        before, after = self.means[index % SLOT_COUNT], self.means[(index + 1) % SLOT_COUNT]
        return before + (after - before) * seconds / HOUR

    def get_means(self, timestamps: Floats) -> Floats:
        return np.interp(timestamps % DAY, _SLOT_CENTRES, [self.means[-1], *self.means, self.means[0]])

    def learn_offset(self, timestamp: int, offset: float, step: int) -> None:
        """Update the slot of `timestamp` with an `offset` that has held for `step` seconds."""
        slot, weight = timestamp // HOUR % SLOT_COUNT, step / HOUR
        innovation = offset - self.means[slot]
        self.days[slot] = min(self.days[slot] + weight, MEMORY_DAYS)
        rate, is_learned = weight / self.days[slot], self.days[slot] > MIN_LEARNED_DAYS
        if self.days[slot] > weight:  # a first sample has no mean to deviate from
            self.deviations[slot] += rate * (abs(innovation) - self.deviations[slot])
        if is_learned:
            innovation = min(max(innovation, -MAX_INNOVATION), MAX_INNOVATION)
        mean = self.means[slot] = self.means[slot] + rate * innovation
        if not is_learned:  # the slots without data follow the latest one
            self.means = [other if days else mean for other, days in zip(self.means, self.days, strict=True)]

    def get_outlier_threshold(self, timestamp: int) -> float:
        slot = timestamp // HOUR % SLOT_COUNT
        if self.days[slot] <= MIN_LEARNED_DAYS:
            return math.inf
        return max(MIN_DIVERGENCE, DIVERGENCE_FACTOR * self.deviations[slot])

    def update_divergence(self, distance: float, threshold: float, step: int) -> None:
        """Count the time for which `distance` exceeds `threshold`. Half of `threshold` resets the count."""
        if distance > threshold:
            self.outlier_seconds += step
        elif distance < threshold / 2:
            self.outlier_seconds = 0


class ThermometerOffsets(Stateful):
    """Learns where each thermometer lies from the target, and derives a missing target from the others."""

    state_fields = ("profiles", "timestamp")

    def __init__(self, names: Sequence[str], step: int) -> None:
        """`names` are those of all thermometers, the target's first. `step` is in seconds."""
        self.names, self.step = names, step
        self.profiles = tuple(OffsetProfile() for _ in names)
        """The target's stays at zero, and only tracks its divergence."""
        self.timestamp = 0

    @property
    def diverged_names(self) -> list[str]:
        return [name for name, profile in zip(self.names, self.profiles, strict=True) if profile.is_diverged]

    def process_sample(self, sample: Sample) -> Sample:
        """Learn `sample`, and return it for the models: without the further thermometers, which end its
        inputs, and with a target that is derived from them if it has none.
        """
        if not (count := len(self.profiles) - 1):
            return sample
        self.timestamp, has_changed, live = sample.time, False, []
        for profile, value in zip(self.profiles, (sample.target, *sample.inputs[-count:]), strict=True):
            # Residuals from a target that has since been found faulty say nothing about the house.
            if math.isnan(value) or sample.faulty_steps:
                profile.residual = profile.outlier_seconds = 0
            if not math.isnan(value):
                has_changed |= value != profile.value
                live.append(profile)
            profile.value = value
        is_derived = math.isnan(sample.target) and bool(live)
        if is_derived:
            sample = sample._replace(target=self._derive_target(live), measured=has_changed, trusted=True)
        if sample.trusted:
            self._update_profiles(live, sample.target, is_derived=is_derived)
        return sample._replace(inputs=sample.inputs[:-count], step_means=sample.step_means[:-count])

    def forecast_offsets(self, timestamps: Floats) -> Floats:
        """Return (thermometer, timestamp): the °C by which each will exceed the target at `timestamps`."""
        decay = np.exp((self.timestamp - timestamps) / RESIDUAL_DECAY_SECONDS)
        offsets = np.zeros((len(self.profiles), len(timestamps)))
        for row, profile in zip(offsets[1:], self.profiles[1:], strict=True):
            row[:] = profile.get_means(timestamps) + profile.residual * decay
        return offsets

    def forecast_offset(self, name: str, timestamp: int) -> float:
        """Return one element of `forecast_offsets`, at a fraction of its cost."""
        profile = self.profiles[self.names.index(name)]
        decay = math.exp(min(self.timestamp - timestamp, 0) / RESIDUAL_DECAY_SECONDS)
        return profile.get_mean(timestamp) + profile.residual * decay

    def _derive_target(self, live: list[OffsetProfile]) -> float:
        """The residuals carry over from the last step, so the target has no jump when a thermometer fails."""
        decay = math.exp(-self.step / RESIDUAL_DECAY_SECONDS)
        sources = [profile for profile in live if not profile.is_diverged] or live
        return sum(
            profile.value - profile.get_mean(self.timestamp) - decay * profile.residual for profile in sources
        ) / len(sources)

    def _update_profiles(self, live: list[OffsetProfile], target: float, *, is_derived: bool) -> None:
        others, timestamp = live if is_derived else live[1:], self.timestamp
        if not others:
            self.profiles[0].outlier_seconds = 0
            return
        thresholds = [profile.get_outlier_threshold(timestamp) for profile in others]
        for profile in others:
            if not is_derived:
                profile.learn_offset(timestamp, profile.value - target, self.step)
            profile.residual = profile.value - target - profile.get_mean(timestamp)
        # Of two middle residuals, the consensus is the one that is nearer to the target.
        residuals = sorted(profile.residual for profile in live)
        consensus = min(residuals[(len(live) - 1) // 2], residuals[len(live) // 2], key=abs)
        if not is_derived:
            thresholds.insert(0, max(thresholds))
        for profile, threshold in zip(live, thresholds, strict=True):
            profile.update_divergence(abs(profile.residual - consensus), threshold, self.step)
