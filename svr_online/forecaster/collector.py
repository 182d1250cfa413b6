"""A forecaster's state as Prometheus metrics."""

import math
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from svr_online.learner import Learner

PREFIX = "svr_online_forecaster_"


class ForecasterCollector(Collector):
    """Reads a learner at each scrape. Errors are in the output's unit, and unknown values are left out."""

    def __init__(self, learner: Learner, name: str) -> None:
        """`name` becomes the label `forecaster`, so that one registry can hold several collectors."""
        self._learner, self._labels = learner, {"forecaster": name}

    def describe(self) -> list[Metric]:
        """Declare no names, since a registry refuses a second collector that declares the same ones."""
        return []

    def collect(self) -> Iterator[Metric]:
        """Return the metrics' present values."""
        learner, loop, horizons = (
            self._learner,
            self._learner.loop.regression,
            self._learner.settings.horizons,
        )
        response_weight = (
            learner.loop.get_response_weight(learner.history.sample.planned) if learner.time else 0.0
        )
        by_horizon = {
            "mae": ("Recent mean absolute error.", learner.scores.mae),
            "no_change_mae": ("Recent mean absolute error of no change.", learner.scores.no_change_mae),
            "band_coverage_ratio": ("Fraction of measurements inside the band.", learner.scores.coverage),
            "tolerance": ("The error at which the model is refitted.", loop.tolerance),
        }
        for name, (description, values) in by_horizon.items():
            gauge = GaugeMetricFamily(PREFIX + name, description)
            for lead, value in zip(horizons.leads.tolist(), values.tolist(), strict=True):
                self._add_sample(gauge, value, horizon_seconds=str(lead * horizons.step))
            yield gauge
        scalars = {
            "capacity": ("The C in force.", loop.support.capacity),
            "epsilon": ("The epsilon in force.", loop.support.epsilon),
            "support_vectors": ("Support vectors in the model.", loop.support.support_vector_count),
            "refit_ratio": ("Fraction of the recent steps with a refit.", loop.refit_fraction),
            "response_weight_ratio": ("The response model's weight in the forecast.", response_weight),
        }
        for name, (description, value) in scalars.items():
            gauge = GaugeMetricFamily(PREFIX + name, description)
            self._add_sample(gauge, value)
            yield gauge
        counter = CounterMetricFamily(PREFIX + "refits", "Steps with a refit.", labels=list(self._labels))
        counter.add_metric(list(self._labels.values()), loop.refit_count)
        yield counter

    def _add_sample(self, gauge: Metric, value: float, **labels: str) -> None:
        if not math.isnan(value):
            gauge.add_sample(gauge.name, self._labels | labels, value)
