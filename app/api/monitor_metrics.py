"""Each monitor's state, for Prometheus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from core.monitors.types import MonitorSummary

_GAUGES: dict[str, tuple[str, Callable[[MonitorSummary], float | None]]] = {
    "alarm": ("1 while its state is alarm.", lambda own: own.state == "alarm"),
    "open_alarms": (
        "Its alarms that nobody has acknowledged.",
        lambda own: sum(alarm.status == "open" for alarm in own.alarms),
    ),
    "evidence": ("Against its limit. 1 raises an alarm.", lambda own: own.evidence),
    "gap": (
        "Of its newest batches together.",
        lambda own: own.pooled.gap.value if own.pooled else None,
    ),
    "batches": ("Those that it has measured.", lambda own: own.batch_count),
    "last_batch_timestamp_seconds": (
        "When it last measured a batch.",
        lambda own: own.last_batch_at.timestamp() if own.last_batch_at else None,
    ),
}


@dataclass(frozen=True, eq=False)
class MonitorMetrics(Collector):
    monitors: list[MonitorSummary]

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, read) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"fairsp_monitor_{name}", meaning, labels=["monitor", "name"])
            for monitor in self.monitors:
                if (value := read(monitor)) is not None:
                    gauge.add_metric([monitor.id, monitor.name or ""], value)
            yield gauge
