"""The combination of the kernel regression's forecast with the prior's."""

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.loop.forecast_log import ForecastRecord
from svr_online.forecast.running import TINY, RunningMean
from svr_online.stateful import Stateful
from svr_online.times import DAY, WEEK

INITIAL_WEIGHTS = 0.0, 0.3  # a regression that has seen only a morning expects it to go on
RIDGE_DAYS = 0.2
"""The strength of the penalty towards `INITIAL_WEIGHTS`, in days of data."""


class Blend(Stateful):
    """Adds two corrections to the prior, each with a weight from 0 to 1 that each horizon learns.

    One is the kernel regression's difference from the prior. The other is the mean of that difference up to
    the horizon, which is less noisy. The weights are fitted by online ridge regression, in which a row's
    weight falls with its error, so that an outlier has a bounded effect.
    """

    state_fields = ("moments", "weights")

    def __init__(self, horizons: Horizons) -> None:
        self.moments = RunningMean((len(horizons), 2, 3), horizons.steps(WEEK))
        """By horizon, the products of the two corrections with each other and with the prior's error."""
        self.weights = np.tile(INITIAL_WEIGHTS, (len(horizons), 1))
        step_counts = np.diff(horizons.leads, prepend=0)
        self._averaging = np.triu(step_counts[:, None] / horizons.leads)
        self._ridge_steps = RIDGE_DAYS * horizons.steps(DAY)

    def combine(self, prior: Floats, kernel: Floats) -> tuple[Floats, Floats]:
        """Return the blend of the two forecasts, and the second correction."""
        correction = kernel - prior
        mean_correction = correction @ self._averaging
        return prior + self.weights[:, 0] * correction + self.weights[:, 1] * mean_correction, mean_correction

    def learn_batch(self, measured: Floats, due: ForecastRecord, error_sizes: Floats) -> None:
        """Refit the weights on a batch of `measured` values, given the recent mean absolute `error_sizes`."""
        columns = np.stack([due.kernel - due.prior, due.mean_correction, measured - due.prior], axis=-1)
        weighted = columns[..., :2] / (np.abs(measured - due.blend) + error_sizes + TINY)[..., None]
        moments = self.moments.update_batch(weighted[..., None] * columns[..., None, :])
        ridges = self._ridge_steps * error_sizes / np.maximum(self.moments.count[:, 0, 0], 1)
        # The corrections are equal at the first horizon, so a relative ridge keeps its matrix regular.
        ridges = (ridges + 1e-6 * moments[:, 0, 0] + TINY)[:, None]
        normal_matrices = moments[..., :2] + ridges[..., None] * np.eye(2)
        targets = moments[..., 2] + ridges * INITIAL_WEIGHTS
        self.weights[:] = np.linalg.solve(normal_matrices, targets[..., None])[..., 0]
        # Coordinate descent within the bounds, so that each weight makes up for the clipping of the other.
        for index in (0, 1, 0):
            row = normal_matrices[:, index]
            steps = (targets[:, index] - np.vecdot(row, self.weights)) / row[:, index]
            self.weights[:, index] = np.minimum(np.maximum(self.weights[:, index] + steps, 0), 1)
