"""Plots of a monitor's figures over time, as inline SVG.

A *monitor* follows a model over *batches* of new rows. It raises an alarm if the model breaks its
fairness limit, or if a feature's distribution *drifts*, which the population stability index
measures. The limit is on the *gap* (the highest group's rate minus the lowest's) or on the lowest
*impact ratio* (one group's rate over another's). A *favorable rate* is a group's share of the
decision that people want.
"""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from app.pages.plots import COLOURS, low_value_high, styles, svg
from core.arrays import Floats
from core.fairness.estimate import Estimate
from core.monitors.types import BatchView, MonitorView

_MAX_TICKS = 7
"""The most batch names on the horizontal axis. More would crowd each other."""
_MAX_MARKED_BATCHES = 60
"""The most batches whose points get markers. With more, markers would hide the line."""
_MIN_STABILITY_AXIS = 0.25
"""The lowest top of the stability index's axis, so that noise does not fill the plot."""


def _draw_batch_axis(plot: Axes, batches: list[BatchView], label: str) -> None:
    """Name the batches along the horizontal axis, label the vertical one, and shade the batches
    that are in alarm."""
    ticks = range(0, len(batches), (len(batches) - 1) // _MAX_TICKS + 1)
    plot.set_xticks(ticks, [batches[index].name[:14] for index in ticks])
    plot.set(ylabel=label, xlim=(-0.5, len(batches) - 0.5))
    is_alarm = np.repeat([batch.alarm for batch in batches], 2)
    if is_alarm.any():
        # Each batch has a left and a right edge, so that its whole width is shaded.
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


def _draw_series(plot: Axes, ends: Floats, style: tuple[str, str, str], label: str) -> None:
    """Draw a line over the batches, with a band for its intervals. `ends` has a row each for the
    low ends, the values and the high ends."""
    low, value, high = ends
    colour, marker, dash = style
    marker_size = 3 if len(value) <= _MAX_MARKED_BATCHES else 0
    # matplotlib hides a label that starts with "_".
    plot.plot(
        value, color=colour, marker=marker, ls=dash, ms=marker_size, lw=1.2, label=f" {label[:60]}"
    )
    plot.fill_between(range(len(value)), low, high, color=colour, alpha=0.15, lw=0)
    is_blank = np.pad(np.isnan(value), 1, constant_values=True)
    # A band needs two values in a row, so one between two blanks gets a vertical line.
    isolated = np.flatnonzero(is_blank[:-2] & is_blank[2:])
    plot.vlines(isolated, low[isolated], high[isolated], color=colour, lw=1)


def rates_plot(monitor: MonitorView) -> Markup | None:
    """Plot the favorable rate by batch, for the groups that are measured most precisely. Return
    None if no group has a rate."""
    rates = [{group.name: group.rate for group in batch.groups} for batch in monitor.batches]
    pooled_groups = monitor.pooled.groups if monitor.pooled else []
    measured = [group for group in pooled_groups if group.rate.value is not None]
    by_interval_width = sorted(measured, key=lambda group: sum(group.rate.reach))
    names = [group.name for group in by_interval_width[: len(COLOURS)]]
    if not names:
        return None

    def draw(axes: Sequence[Axes]) -> None:
        for name, style in zip(sorted(names), styles(), strict=False):
            estimates = [by_group.get(name, Estimate()) for by_group in rates]
            _draw_series(axes[0], low_value_high(estimates, 100), style, name)
        _draw_batch_axis(axes[0], monitor.batches, f"{monitor.decision.capitalize()} rate (%)")

    return svg("Each group's rate by batch", 1, len(names) + 1, draw)


def limit_plot(monitor: MonitorView) -> Markup:
    """Plot the figure that the limit is on, a gap or the lowest impact ratio, by batch."""
    by_ratio = monitor.measure == "impact_ratio"
    scale = 1 if by_ratio else 100
    label = "Lowest impact ratio" if by_ratio else "Gap (points)"
    figures = [batch.lowest_impact_ratio if by_ratio else batch.gap for batch in monitor.batches]

    def draw(axes: Sequence[Axes]) -> None:
        _draw_series(
            axes[0],
            low_value_high(figures, scale),
            next(styles()),
            "Each batch, with its 95% interval",
        )
        if monitor.limit is not None:
            axes[0].axhline(scale * monitor.limit, color="#555", ls="--", lw=1, label="The limit")
        _draw_batch_axis(axes[0], monitor.batches, label)

    return svg(f"{label} by batch", 1, 3, draw)


def drift_plot(monitor: MonitorView) -> Markup:
    """Plot the selection rate and accuracy by batch, beside the largest stability index of any
    feature."""
    batches = monitor.batches
    shares = {
        "Selection rate": [batch.selection_rate for batch in batches],
        "Accuracy": [batch.accuracy for batch in batches],
    }
    largest_drifts = [
        max((drift.stability_index or 0 for drift in batch.drift), default=0) for batch in batches
    ]

    def draw(axes: Sequence[Axes]) -> None:
        # These figures have no intervals, so each is tiled to serve as its low and high ends too.
        for (name, values), style in zip(shares.items(), styles(), strict=False):
            if any(value is not None for value in values):
                _draw_series(
                    axes[0], np.tile(100 * np.array(values, dtype=float), (3, 1)), style, name
                )
        _draw_series(axes[1], np.tile(largest_drifts, (3, 1)), (COLOURS[3], "o", "-"), "")
        axes[1].set_ylim(0, 1.1 * max(*largest_drifts, _MIN_STABILITY_AXIS))
        for plot, label in zip(axes, ("Percent", "Largest stability index"), strict=True):
            _draw_batch_axis(plot, batches, label)
            plot.set_xticks(
                plot.get_xticks()[::3], [tick.get_text() for tick in plot.get_xticklabels()][::3]
            )

    return svg("Selection rate, accuracy and drift by batch", 2, 3, draw)
