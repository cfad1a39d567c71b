"""Prometheus metrics. A label is a configured server or one of our own words, never a user or a tool."""

import collections
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Protocol

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.access.audit import AuditRecord
from gateway.upstream.pool import Pool

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

Gauges = Mapping[str, tuple[str, Callable[[], float]]]
"""The gauges by name, each with its help text and the function that reads it."""


class Health(Protocol):
    def states(self) -> Mapping[str, Mapping[str, bool]]:
        """For each server and each state of health, whether the server is in it."""

    def failing(self, server: str) -> Sized:
        """The people for whom a server is failing."""


class Metrics(Collector):
    def __init__(self, pool: Pool, gauges: Gauges, health: Health) -> None:
        self._pool, self._gauges, self._health = pool, gauges, health
        self._registry = registry = CollectorRegistry()
        labels = ["server", "method", "outcome"]
        self._calls = Counter("toolbooth_calls", "Calls, searches and reads.", labels, registry=registry)
        name = "toolbooth_call_duration_seconds"
        self._durations = Histogram(name, "Their duration.", ["server"], buckets=_SECONDS, registry=registry)
        self._sign_ins = Counter("toolbooth_sign_ins", "Steps of signing in.", ["outcome"], registry=registry)
        self._series: dict[tuple[str | None, str, str], tuple[Counter, Histogram]] = {}
        ProcessCollector(registry=registry)
        registry.register(self)

    def count(self, record: AuditRecord) -> None:
        if record.kind == "sign-in":
            self._sign_ins.labels(record.outcome).inc()
        elif record.kind == "call":
            key = (record.server, record.action, record.outcome)
            if (series := self._series.get(key)) is None:  # labels() costs more than the counting
                server = record.server or ""
                series = self._calls.labels(server, *key[1:]), self._durations.labels(server)
                self._series[key] = series
            series[0].inc()
            if record.milliseconds is not None:
                series[1].observe(record.milliseconds / 1000)

    def collect(self) -> Iterator[Metric]:
        labels = ["server", "state"]
        connections = GaugeMetricFamily("toolbooth_upstream_connections", "By their state.", labels=labels)
        states = collections.Counter((each.server, each.state) for each in self._pool.connections())
        for values, count in states.items():
            connections.add_metric(values, count)
        yield connections
        health = GaugeMetricFamily("toolbooth_server_health", "1 for the state that it is in.", labels=labels)
        meaning = "People whose latest call or connection has failed."
        failing = GaugeMetricFamily("toolbooth_server_failing_people", meaning, labels=["server"])
        for server, is_in in self._health.states().items():
            failing.add_metric([server], len(self._health.failing(server)))
            for state, value in is_in.items():
                health.add_metric([server, state], value)
        yield from (health, failing)
        meaning = "Children that run or have yet to exit."
        yield GaugeMetricFamily("toolbooth_upstream_processes", meaning, self._pool.slots.taken)
        meaning, labels = "Sessions in recent use that were ended to make room.", ["server", "limit"]
        evictions = CounterMetricFamily("toolbooth_upstream_evictions", meaning, labels=labels)
        for server_and_limit, count in self._pool.evictions.totals.items():
            evictions.add_metric(server_and_limit, count)
        yield evictions
        for name, (meaning, read) in self._gauges.items():
            yield GaugeMetricFamily(f"toolbooth_{name}", meaning, read())

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
