"""Report the state of each monitor as Prometheus gauges.

A monitor follows a model over batches of new rows. It raises an alarm when the data changes, or
when there is enough evidence that the gap between groups is past its limit.

A *gap* is the highest group's rate of a decision minus the lowest's. The *evidence* is scaled so
that 1 raises an alarm.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from core.monitors.types import MonitorSummary

_GAUGES: dict[str, tuple[str, Callable[[MonitorSummary], float | None]]] = {
    "alarm": ("1 while its state is alarm.", lambda monitor: monitor.state == "alarm"),
    "open_alarms": (
        "Its alarms that nobody has acknowledged.",
        lambda monitor: sum(alarm.status == "open" for alarm in monitor.alarms),
    ),
    "evidence": ("Against its limit. 1 raises an alarm.", lambda monitor: monitor.evidence),
    "gap": (
        "Of its newest batches together.",
        lambda monitor: monitor.pooled.gap.value if monitor.pooled else None,
    ),
    "batches": ("Those that it has measured.", lambda monitor: monitor.batch_count),
    "last_batch_timestamp_seconds": (
        "When it last measured a batch.",
        lambda monitor: monitor.last_batch_at.timestamp() if monitor.last_batch_at else None,
    ),
}
"""For each gauge's name, its help text and the function that reads its value from a monitor. A
value of None leaves that monitor out of the gauge."""


@dataclass(frozen=True, eq=False)
class MonitorMetrics(Collector):
    """A Prometheus collector for the given monitors."""

    monitors: list[MonitorSummary]

    def collect(self) -> Iterator[Metric]:
        """Yield each gauge, with a sample for every monitor that has a value for it."""
        for name, (help_text, read_value) in _GAUGES.items():
            gauge = GaugeMetricFamily(
                f"fairsp_monitor_{name}", help_text, labels=["monitor", "name"]
            )
            for monitor in self.monitors:
                if (value := read_value(monitor)) is not None:
                    gauge.add_metric([monitor.id, monitor.name or ""], value)
            yield gauge
