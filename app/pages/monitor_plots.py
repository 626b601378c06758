"""A monitor's batches over time."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from app.pages.plots import COLOURS, styles, svg
from core.arrays import Floats
from core.fairness.estimate import Estimate
from core.monitors.types import BatchView, MonitorView

_TICKS, _MARKED_BATCHES = 7, 60
_SMALLEST_INDEX_AXIS = 0.25
"""So that noise does not fill the plot."""


def _ends(estimates: Sequence[Estimate], scale: float) -> Floats:
    ends = np.array([(own.low, own.value, own.high) for own in estimates], dtype=float)
    return np.asarray(scale * ends.T)


def _along_batches(plot: Axes, batches: list[BatchView], label: str) -> None:
    ticks = range(0, len(batches), (len(batches) - 1) // _TICKS + 1)
    plot.set_xticks(ticks, [batches[at].name[:14] for at in ticks])
    plot.set(ylabel=label, xlim=(-0.5, len(batches) - 0.5))
    is_alarm = np.repeat([batch.alarm for batch in batches], 2)
    if is_alarm.any():
        edges = np.repeat(np.arange(len(batches) + 1) - 0.5, 2)[1:-1]
        plot.fill_between(
            edges,
            0,
            1,
            is_alarm.tolist(),
            transform=plot.get_xaxis_transform(),
            color=COLOURS[1],
            alpha=0.12,
            lw=0,
            label="In alarm",
        )


def _series(plot: Axes, ends: Floats, style: tuple[str, str, str], label: str) -> None:
    (low, value, high), (colour, marker, dash) = ends, style
    size = 3 if len(value) <= _MARKED_BATCHES else 0
    # matplotlib hides a label that starts with "_".
    plot.plot(value, color=colour, marker=marker, ls=dash, ms=size, lw=1.2, label=f" {label[:60]}")
    plot.fill_between(range(len(value)), low, high, color=colour, alpha=0.15, lw=0)
    is_blank = np.pad(np.isnan(value), 1, constant_values=True)
    alone = np.flatnonzero(is_blank[:-2] & is_blank[2:])  # A band needs two in a row.
    plot.vlines(alone, low[alone], high[alone], color=colour, lw=1)


def rates_plot(monitor: MonitorView) -> Markup | None:
    """For the groups that are measured most precisely."""
    rates = [{group.name: group.rate for group in batch.groups} for batch in monitor.batches]
    pooled = (
        [own for own in monitor.pooled.groups if own.rate.value is not None]
        if monitor.pooled
        else []
    )
    names = [own.name for own in sorted(pooled, key=lambda own: sum(own.rate.reach))][
        : len(COLOURS)
    ]
    if not names:
        return None

    def draw(axes: Sequence[Axes]) -> None:
        for name, style in zip(sorted(names), styles(), strict=False):
            _series(axes[0], _ends([own.get(name, Estimate()) for own in rates], 100), style, name)
        _along_batches(axes[0], monitor.batches, "Favorable rate (%)")

    return svg("Each group's rate by batch", 1, len(names) + 1, draw)


def limit_plot(monitor: MonitorView) -> Markup:
    by_ratio = monitor.measure == "impact_ratio"
    scale, label = (1, "Lowest impact ratio") if by_ratio else (100, "Gap (points)")
    figures = [own.lowest_impact_ratio if by_ratio else own.gap for own in monitor.batches]

    def draw(axes: Sequence[Axes]) -> None:
        _series(axes[0], _ends(figures, scale), next(styles()), "Each batch, with its 95% interval")
        if monitor.limit is not None:
            axes[0].axhline(scale * monitor.limit, color="#555", ls="--", lw=1, label="The limit")
        _along_batches(axes[0], monitor.batches, label)

    return svg(f"{label} by batch", 1, 3, draw)


def feed_plot(monitor: MonitorView) -> Markup:
    batches = monitor.batches
    shares = {
        "Selection rate": [batch.selection_rate for batch in batches],
        "Accuracy": [batch.accuracy for batch in batches],
    }
    indices = [max((own.stability_index or 0 for own in b.drift), default=0) for b in batches]

    def draw(axes: Sequence[Axes]) -> None:
        for (name, values), style in zip(shares.items(), styles(), strict=False):
            if any(value is not None for value in values):
                _series(axes[0], np.tile(100 * np.array(values, dtype=float), (3, 1)), style, name)
        _series(axes[1], np.tile(indices, (3, 1)), (COLOURS[3], "o", "-"), "")
        axes[1].set_ylim(0, 1.1 * max(*indices, _SMALLEST_INDEX_AXIS))
        for plot, label in zip(axes, ("Percent", "Largest stability index"), strict=True):
            _along_batches(plot, batches, label)
            plot.set_xticks(
                plot.get_xticks()[::3], [t.get_text() for t in plot.get_xticklabels()][::3]
            )

    return svg("Selection rate, accuracy and drift by batch", 2, 3, draw)
