"""Which of the n steps ahead get a model of their own, and how the others are filled in."""

from typing import cast

import numpy as np

from svr_online.arrays import Floats

MOST_WITHOUT_INTERPOLATION = 12
MIN_NOMINAL_STEP = 60
EXACT_PLAN_SECONDS = 6 * 3600
ROUND_MINUTES = (5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360, 540, 720, 1080)


class Horizons:
    """Steps 1 to n. Beyond twelve, only round lead times are fitted, so the cost hardly grows with n.

    >>> Horizons(step=300, horizon=3 * 3600).leads.tolist()
    [1, 2, 3, 4, 6, 9, 12, 18, 24, 36]
    """

    def __init__(self, step: int, horizon: int) -> None:
        self.step = step
        self.nominal_step = max(step, MIN_NOMINAL_STEP)
        """The step for time constants. A faster plant is learned as if its steps were minutes."""
        self.n = horizon // step
        every = np.arange(1, self.n + 1)
        rounded = np.clip([1, self.n, *(self.steps(60 * minutes) for minutes in ROUND_MINUTES)], 1, self.n)
        self.leads = every if self.n <= MOST_WITHOUT_INTERPOLATION else np.array(sorted(set(rounded)))
        """The fitted horizons, in steps."""
        self.seconds = every * float(step)
        self.minutes: list[float] = [self.in_minutes(lead) for lead in every.tolist()]
        self.fitted_minutes: list[float] = [self.minutes[lead - 1] for lead in self.leads]
        exact = range(0, min(horizon, EXACT_PLAN_SECONDS) + 1, step)
        self.plan_seconds: list[int] = sorted({*exact, *(self.leads * step).tolist(), *range(0, 86401, 3600)})
        """The lead times of a sample's plans: each step at first, the fitted ones, and each hour of a day."""
        self.next_fitted = np.searchsorted(self.leads, every)
        self._weights = np.array([np.interp(every, self.leads, unit) for unit in np.eye(len(self.leads))])

    def __len__(self) -> int:
        return len(self.leads)

    def steps(self, seconds: float) -> int:
        """A span of time as a number of nominal steps, at least one."""
        return max(round(seconds / self.nominal_step), 1)

    def in_minutes(self, steps: int) -> float:
        minutes = steps * self.step / 60
        return int(minutes) if minutes.is_integer() else minutes

    def nearest(self, seconds: float) -> int:
        """The position of the fitted horizon closest to this lead time."""
        return int(np.abs(self.leads * self.nominal_step - seconds).argmin())

    def interpolate(self, fitted: Floats) -> Floats:
        """Values at the fitted horizons, to values at every step."""
        return cast(Floats, fitted @ self._weights)
