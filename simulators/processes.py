"""Random sources and first-order dynamic elements."""

import math
from random import Random

from simulators.timebase import DAY, DEFAULT_TICK

DRIFT_CORRELATION_TIME = 30 * DAY  # of the ageing of the cover, heater and thermometer


class ParameterSampler(Random):
    """A generator with additional distributions, which are named like `Random.uniform`."""

    def log_uniform(self, low: float, high: float) -> float:
        """Return a sample whose logarithm is uniform between those of `low` and `high`."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def bernoulli(self, probability: float) -> bool:
        return self.random() < probability

    def zero_or_log_uniform(self, probability: float, low: float, high: float) -> float:
        """Return a log-uniform sample with `probability`, and otherwise 0."""
        return self.log_uniform(low, high) if self.bernoulli(probability) else 0.0


class OrnsteinUhlenbeckProcess:
    """A zero-mean process with the stationary standard deviation `std` and `correlation_time` in seconds.

    Each instance has an independent random stream, derived from `seed` and `name`.
    """

    def __init__(
        self, seed: int, name: str, *, std: float, correlation_time: float, step_seconds: float = DEFAULT_TICK
    ) -> None:
        self._gauss = Random(f"{seed} {name}").gauss
        self._decay = math.exp(-step_seconds / correlation_time)
        self._innovation_std = std * math.sqrt(1 - self._decay**2)
        self._value = self._gauss(0, std)

    def sample_next(self) -> float:
        if self._innovation_std:
            self._value = self._decay * self._value + self._gauss(0, self._innovation_std)
        return self._value


class FirstOrderLag:
    """A low-pass filter with `time_constant` in seconds, initialised to its first input."""

    def __init__(self, time_constant: float) -> None:
        self._time_constant = time_constant
        self._value: float | None = None

    def update(self, input_value: float, elapsed_seconds: float) -> float:
        """Advance by `elapsed_seconds` with a constant `input_value`, and return the output."""
        if self._value is None or not self._time_constant:
            self._value = input_value
        else:
            self._value = input_value + (self._value - input_value) * math.exp(
                -elapsed_seconds / self._time_constant
            )
        return self._value
