"""The server's Prometheus metrics. No label holds a user's text."""

from collections.abc import Iterator
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from iarnn_keras.faq.bot import STATUSES
from iarnn_keras.server.reloading import FaqReloader

_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics(Collector):
    """The metrics of one app, in a registry of their own."""

    def __init__(self, reloader: FaqReloader | None) -> None:
        self._reloader = reloader
        self.registry = prometheus.CollectorRegistry()

        def register(metric_type: Any, name: str, help: str, *labels: str, **options: Any) -> Any:
            return metric_type(f"iarnn_{name}", help, labels, registry=self.registry, **options)

        counter, gauge, histogram = prometheus.Counter, prometheus.Gauge, prometheus.Histogram
        self.requests = register(counter, "requests", "499 is a disconnect.", "path", "status")
        self.latency = register(
            histogram, "request_duration_seconds", "Latency.", "path", buckets=_LATENCY_BUCKETS
        )
        self.queue_depth = register(gauge, "queue_depth", "Queued or running requests.", "queue")
        self.truncated_pairs = register(counter, "truncated_pairs", "Pairs over a token limit.")
        self.decisions = register(counter, "faq_decisions", "Answers and abstentions.", "status")
        for status in STATUSES if reloader else ():
            self.decisions.labels(status)
        prometheus.ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """Yields the FAQ's state."""
        if reloader := self._reloader:
            yield GaugeMetricFamily("iarnn_faq_entries", "Entries in service.", len(reloader.faq))
            yield GaugeMetricFamily(
                "iarnn_faq_stale", "1 if the file was rejected.", reloader.is_stale
            )
            yield CounterMetricFamily("iarnn_faq_reloads", "Reloads.", reloader.reload_count)
            yield CounterMetricFamily(
                "iarnn_faq_reload_failures", "Rejected files.", reloader.failure_count
            )
