"""A robust ridge regression on a forecast's error, for forecasts that are issued once an hour."""

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast.prior.inputs import LEAD_SECONDS
from svr_online.stateful import Stateful
from svr_online.times import HOUR

RIDGE_DAYS = 10.0  # the evidence that the error is unpredictable, for standardised features
REWEIGHTING_COUNT = 5
MEMORY_DAYS = 90
HOUR_BANDWIDTH = 0.8  # the standard deviation of the kernel with which neighbouring hours share evidence

LEAD_BASIS = np.array(
    [np.interp(LEAD_SECONDS / HOUR, [0, 1.5, 4, 9, 15, 24], row) for row in np.eye(6)], np.float32
)
"""(knot, lead). Leads share their coefficients, which are piecewise linear between these hours."""


def average_leads(values: Floats) -> Floats:
    """Return `values` (..., lead, column) averaged around each knot of `LEAD_BASIS`."""
    return np.asarray(LEAD_BASIS / LEAD_BASIS.sum(axis=1, keepdims=True) @ values)


class HourlyRidge(Stateful):
    """One regression for each hour of the day and each output. A forecast is pending for a day."""

    state_fields = ("moments", "day_counts", "pending_features", "pending_forecasts")

    def __init__(self, output_count: int, feature_count: int) -> None:
        self.moments = np.zeros(
            (24, output_count, len(LEAD_BASIS), feature_count, feature_count + 1), np.float32
        )
        """The weighted sums of x·xᵀ, and in the last column of x·error."""
        self.day_counts = np.zeros(24)
        self.pending_features = np.zeros((24, output_count, len(LEAD_SECONDS), feature_count), np.float32)
        self.pending_forecasts = np.zeros(self.pending_features.shape[:-1])

    def learn_one(self, hour: int, measured: Floats, scales: Floats) -> None:
        """Learn `measured` (output, lead), NaN where unknown, for the pending forecast of `hour`.

        The weights are those of the Huber loss, whose knee is at `scales`.
        """
        features, known_mask = self.pending_features[hour], np.isfinite(measured)
        errors = np.where(known_mask, measured - self.pending_forecasts[hour], 0)
        weights = known_mask / (scales * np.maximum(scales, np.abs(errors)))
        rows = np.concatenate([features, errors[..., None]], axis=-1)
        products = (weights[..., None] * features)[..., None] * rows[..., None, :]
        retention = 1 - 1 / MEMORY_DAYS
        self.moments[hour] *= retention
        self.moments[hour] += average_leads(products.reshape(*errors.shape, -1)).reshape(
            self.moments.shape[1:]
        )
        self.day_counts[hour] = retention * self.day_counts[hour] + known_mask.mean()

    def correct_forecast(self, hour: int, forecast: Floats, features: list[Floats | float]) -> Floats:
        """Return `forecast` (output, lead) plus its expected error, and make it the pending one of `hour`.

        Each of `features` is in the forecast's unit and broadcasts to its shape. NaN counts as 0.
        """
        table = self.pending_features[hour]
        for index, feature in enumerate(features):
            table[..., index] = feature
        table[np.isnan(table)], self.pending_forecasts[hour] = 0, forecast
        distances = np.abs((np.arange(24, dtype=np.float32) - hour + 12) % 24 - 12)
        kernel = np.exp(-0.5 * (distances / HOUR_BANDWIDTH) ** 2) * (distances < 4 * HOUR_BANDWIDTH)
        kernel /= kernel.sum()
        moments = (kernel @ self.moments.reshape(24, -1)).reshape(self.moments.shape[1:]).astype(float)
        coefficients = LEAD_BASIS.T @ _fit_coefficients(moments, kernel @ self.day_counts)
        return np.asarray(forecast + (table * coefficients).sum(axis=-1))


def _fit_coefficients(moments: Floats, day_count: float) -> Floats:
    """Return the posterior mode under a Cauchy prior, by iteratively reweighted ridge regression.

    Most features explain nothing and need a strong penalty. The heavy tail releases one that explains much,
    such as a planned set point, within days.
    """
    gram, identity = moments[..., :-1], np.eye(moments.shape[-2])
    penalties = initial_penalties = RIDGE_DAYS * (gram.diagonal(0, -2, -1) + 1) / (day_count + 1)
    for _ in range(REWEIGHTING_COUNT):
        coefficients = np.linalg.solve(gram + penalties[..., None] * identity, moments[..., -1:])[..., 0]
        penalties = 2 * initial_penalties / (1 + initial_penalties * coefficients**2)
    return np.asarray(coefficients)
