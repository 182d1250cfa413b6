"""/metrics. Each zone's exposition text is cached on update, so that a scrape only concatenates it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from prometheus_client import Histogram, ProcessCollector, generate_latest
from prometheus_client.core import Metric

from svr_online.service.web import families
from svr_online.service.web.server import Response
from svr_online.service.zone_status import Update, ZoneStatus

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
ERROR_BUCKETS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5)
DURATION_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)

type Exposition = dict[bytes, bytes]
"""The sample lines of each metric family, by its HELP and TYPE lines."""


class Metrics:
    """The output that caches each zone's exposition text, and the route that serves it."""

    def __init__(self, collect_daemon_metrics: Callable[[], Iterable[Metric]]) -> None:
        """`collect_daemon_metrics` returns the metrics that belong to no zone."""
        self._collect_daemon_metrics = collect_daemon_metrics
        self._process_collector = ProcessCollector(registry=None)
        self._zones: dict[str, _ZoneMetrics] = {}

    def __call__(self, update: Update) -> None:
        if update.status.name not in self._zones:
            # Copy on write, because a scrape may be iterating over the dict.
            self._zones = self._zones | {update.status.name: _ZoneMetrics()}
        self._zones[update.status.name].apply_update(update)

    def remove_zone(self, zone: str) -> None:
        self._zones = {name: metrics for name, metrics in self._zones.items() if name != zone}

    def handle_scrape(self, query: Mapping[str, str]) -> Response:
        expositions = [_render_metrics([*self._collect_daemon_metrics(), *self._process_collector.collect()])]
        expositions += [exposition for zone in self._zones.values() for exposition in zone.expositions]
        merged: dict[bytes, list[bytes]] = defaultdict(list)
        for exposition in expositions:
            for header, samples in exposition.items():
                merged[header].append(samples)
        return Response(b"".join(header + b"".join(parts) for header, parts in merged.items()), CONTENT_TYPE)


class _ZoneMetrics:
    def __init__(self) -> None:
        self.expositions: tuple[Exposition, Exposition, Exposition] = ({}, {}, {})
        self._rendered_status: ZoneStatus | None = None
        self._errors = Histogram(
            families.PREFIX + "absolute_error_celsius",
            "The size of the errors at the longest horizon.",
            ["zone", "horizon"],
            buckets=ERROR_BUCKETS,
            registry=None,
        )
        self._durations = Histogram(
            families.PREFIX + "refit_duration_seconds",
            "Processor time of the steps that refitted.",
            ["zone"],
            buckets=DURATION_BUCKETS,
            registry=None,
        )

    def apply_update(self, update: Update) -> None:
        status, previous = update.status, self._rendered_status
        self._observe_steps(update)
        model, alerts, _ = self.expositions
        if not previous or status.model is not previous.model or status.state != previous.state:
            model = _render_metrics(
                [
                    *families.build_model_families(status),
                    *families.build_tonight_families(status),
                    *families.build_heater_families(status),
                    *families.build_humidity_families(status),
                    *self._collect_histograms(),
                ]
            )
        if not previous or _get_alert_cache_key(status) != _get_alert_cache_key(previous):
            alerts = _render_metrics(families.build_alert_families(status))
        self.expositions, self._rendered_status = (
            (model, alerts, _render_metrics(families.build_signal_families(status))),
            status,
        )

    def _observe_steps(self, update: Update) -> None:
        status = update.status
        outcomes = [step.outcome for step in update.steps if step.outcome]
        for outcome in outcomes:
            if not math.isnan(outcome.errors[-1]):
                horizon = families.format_horizon_label(status.settings.horizons.minutes[-1])
                self._errors.labels(status.name, horizon).observe(abs(outcome.errors[-1]))
            if outcome.refitted:
                self._durations.labels(status.name).observe(update.cpu_seconds / len(outcomes))

    def _collect_histograms(self) -> Iterable[Metric]:
        for metric in (*self._errors.collect(), *self._durations.collect()):
            metric.samples = [sample for sample in metric.samples if not sample.name.endswith("_created")]
            yield metric


def _get_alert_cache_key(status: ZoneStatus) -> object:
    return (
        status.settings,
        status.state,
        status.alerts,
        status.silenced_until,
        status.get_limits(),
        status.clock_jump_count,
        status.failure_count,
    )


class _SingleMetricCollector(NamedTuple):
    metric: Metric

    def collect(self) -> list[Metric]:
        return [self.metric]


def _render_metrics(metrics: Iterable[Metric]) -> Exposition:
    exposition = {}
    for metric in metrics:
        if metric.samples:
            help_line, type_line, samples = generate_latest(_SingleMetricCollector(metric)).split(b"\n", 2)
            exposition[b"%s\n%s\n" % (help_line, type_line)] = samples
    return exposition
