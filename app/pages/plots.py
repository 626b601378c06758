"""Plots with two axes, as inline SVG. Series differ in marker and dash as well as in colour."""

import io
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle
from math import ceil

import matplotlib
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from app.pages.experiments import cell_name
from app.pages.terms import GAP_NAMES, Terms
from core.report.experiment import Cell, Spread
from core.report.types import Report

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's palette, which stays distinct under colour blindness."""
_MARKERS, _DASHES = "osD^vP*Xh<>", ("-", "--", "-.", ":")
_MOST_SERIES = 24
_METRICS = {
    "accuracy": "Accuracy (%)",
    "f1": "F1 (%)",
    "demographic_parity": "Demographic parity gap",
    "equal_opportunity": "Equal opportunity gap",
}
_AXES = {"epsilon": "Epsilon", "clean_ratio": "Clean ratio", "model_epsilon": "Model epsilon"}
_drawing = threading.Lock()

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "#e6e6e6",
        "legend.frameon": False,
    }
)


def svg(title: str, panels: int, series: int, draw: Callable[[Sequence[Axes]], None]) -> Markup:
    """Margins are fixed, since matplotlib's own layout would draw everything twice."""
    rows, columns = ceil(panels / 2), min(panels, 2)
    legend = 0.2 * ceil(series / 2) + 0.1
    height = 2.7 * rows + legend
    with _drawing:
        figure = Figure(figsize=(8, height))
        figure.subplots_adjust(0.08, (legend + 0.45) / height, 0.98, 1 - 0.1 / height, 0.22, 0.3)
        axes = figure.subplots(rows, columns, squeeze=False).ravel().tolist()
        draw(axes)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="lower center", ncols=2)
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    box = f"0 0 576 {72 * height:.0f}"
    opening = f'<svg class="plot" role="img" aria-label="{escape(title)}" viewBox="{box}">'
    return Markup(opening + re.split(r"<svg [^>]*>", text.getvalue(), maxsplit=1)[1])


def frontier_plot(report: Report) -> Markup | None:
    by_ratio = any(point.min_ratio is not None for point in report.frontier or ())
    scale = 1 if by_ratio else 100
    shown = [
        (point, estimate)
        for point in report.frontier or ()
        if (estimate := point.lowest_impact_ratio if by_ratio else point.gap).value is not None
    ]
    if not shown:
        return None
    low, value, high = scale * np.array([(e.low, e.value, e.high) for _, e in shown]).T
    accuracy = 100 * np.array([point.accuracy for point, _ in shown])
    chosen = np.array([point.chosen for point, _ in shown])

    def draw(axes: Sequence[Axes]) -> None:
        plot = axes[0]
        errors = (value - low, high - value)
        label = "Other limits, with 95% intervals"
        plot.errorbar(
            value,
            accuracy,
            xerr=errors,
            fmt="o-",
            ms=4,
            elinewidth=0.8,
            color=COLOURS[0],
            label=label,
        )
        plot.plot(
            value[chosen],
            accuracy[chosen],
            "*",
            ms=15,
            color=COLOURS[1],
            label="Chosen model",
            zorder=3,
        )
        if limit := report.run.settings.get("min_ratio" if by_ratio else "max_gap"):
            plot.axvline(
                scale * limit, color="#555", linestyle="--", linewidth=1, label="Limit asked for"
            )
        name = "Lowest impact ratio" if by_ratio else f"{GAP_NAMES[report.constraint]} gap (points)"
        plot.set(xlabel=name, ylabel="Accuracy (%)")

    return svg("Accuracy against gap", 1, 3, draw)


def curve_plot(report: Report) -> Markup | None:
    """The impact ratio against the threshold, for the largest groups."""
    cuts = report.scores.curve if report.scores else []
    others = [
        group
        for group in report.groups
        if group.name != report.reference_group
        and not group.small
        and any(cut.impact_ratios[group.name].value is not None for cut in cuts)
    ]
    shown = sorted(others, key=lambda group: -(group.share.value or 0))[: len(COLOURS)]
    if not shown or len(cuts) < 2:
        return None
    thresholds = [cut.threshold for cut in cuts]

    def draw(axes: Sequence[Axes]) -> None:
        plot, highest = axes[0], 1.0
        for group, (colour, marker, dash) in zip(shown, styles(), strict=False):
            ratios = [cut.impact_ratios[group.name] for cut in cuts]
            low, value, high = np.array([(e.low, e.value, e.high) for e in ratios], dtype=float).T
            label = f" {group.name[:60]}"  # matplotlib hides a label that starts with "_".
            plot.plot(thresholds, value, color=colour, marker=marker, ls=dash, ms=3, label=label)
            plot.fill_between(thresholds, low, high, color=colour, alpha=0.15, lw=0)
            highest = max(highest, np.nanmax(value))
        plot.axhline(0.8, color="#555", linestyle="--", linewidth=1, label="Four fifths")
        in_use = (
            0.5
            if "prediction_column" not in report.run.settings
            else report.run.settings.get("threshold")
        )
        if isinstance(in_use, float):
            plot.axvline(in_use, color="#555", linestyle=":", label="The threshold in use")
        xlabel = f"Threshold on {Terms(report).score[:60]}"
        plot.set(xlabel=xlabel, ylabel="Impact ratio", ylim=(0, 1.1 * highest))

    return svg("Impact ratio against threshold", 1, len(shown) + 2, draw)


def _series(cells: list[Cell], along: str | None) -> dict[str, list[Cell]]:
    """One series for each method and each value of the other settings that vary."""
    varied = [
        axis for axis in ("epsilon", "clean_ratio") if len({getattr(c, axis) for c in cells}) > 1
    ]
    series: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        rest = [
            f"{_AXES[axis].lower()} {getattr(cell, axis):g}"
            for axis in varied
            if along and axis != along
        ]
        hidden = ("public_schema", along or "model_epsilon")
        series[", ".join([cell_name(cell, hidden)[:60], *rest])].append(cell)
    return dict(list(series.items())[:_MOST_SERIES])


def _values(spreads: list[Spread]) -> tuple[list[float], list[float]]:
    means = [np.nan if spread.mean is None else 100 * spread.mean for spread in spreads]
    return means, [100 * (spread.std or 0) for spread in spreads]


def styles() -> "zip[tuple[str, str, str]]":
    return zip(cycle(COLOURS), cycle(_MARKERS), cycle(_DASHES))


def metric_plots(cells: list[Cell]) -> dict[str, Markup]:
    """Each metric against each setting that the grid varies, or against epsilon if none does."""
    varied = [axis for axis in _AXES if len({getattr(cell, axis) for cell in cells} - {None}) > 1]
    return {_AXES[axis]: _metrics_along(cells, axis) for axis in varied or ["epsilon"]}


def _metrics_along(cells: list[Cell], along: str) -> Markup:
    cells = [cell for cell in cells if getattr(cell, along) is not None]
    ticks = sorted({getattr(cell, along) for cell in cells})
    series = _series(cells, along)

    def draw(axes: Sequence[Axes]) -> None:
        for plot, (metric, name) in zip(axes, _METRICS.items(), strict=True):
            for place, ((label, own), (colour, marker, dash)) in enumerate(
                zip(series.items(), styles(), strict=False)
            ):
                own = sorted(own, key=lambda cell: getattr(cell, along))
                nudge = 0.25 * ((place + 0.5) / len(series) - 0.5)  # Keeps the bars apart.
                x = [ticks.index(getattr(cell, along)) + nudge for cell in own]
                y, error = _values([getattr(cell, metric) for cell in own])
                plot.errorbar(
                    x, y, error, color=colour, marker=marker, ls=dash, ms=4, lw=1, label=label
                )
            plot.set_xticks(range(len(ticks)), [f"{tick:g}" for tick in ticks])
            plot.set(xlabel=_AXES[along], ylabel=name)

    return svg(f"Each metric against {_AXES[along].lower()}", len(_METRICS), len(series), draw)


def trade_off_plot(cells: list[Cell]) -> Markup:
    series = _series(cells, None)

    def draw(axes: Sequence[Axes]) -> None:
        for plot, gap in zip(axes, ("demographic_parity", "equal_opportunity"), strict=True):
            for (label, own), (colour, marker, _) in zip(series.items(), styles(), strict=False):
                x, x_error = _values([getattr(cell, gap) for cell in own])
                y, y_error = _values([cell.accuracy for cell in own])
                plot.errorbar(
                    x,
                    y,
                    y_error,
                    x_error,
                    color=colour,
                    marker=marker,
                    ls="",
                    ms=5,
                    elinewidth=0.5,
                    label=label,
                )
            plot.set(xlabel=f"{_METRICS[gap]} (points)", ylabel=_METRICS["accuracy"])

    return svg("Accuracy against gap", 2, len(series), draw)
