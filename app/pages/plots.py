"""Plots of reports and experiments, as inline SVG.

Series differ in marker and dash as well as in colour. A gap is the highest group's rate minus the
lowest's, and an impact ratio is one group's rate over another's. In an experiment, a cell is one
method at one point of the grid of settings, with each metric's mean and spread over the seeds.
"""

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
from core.arrays import Floats
from core.fairness.estimate import Estimate
from core.report.experiment import Cell, Spread
from core.report.report import Report

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
"""The series' colours: Okabe and Ito's palette, which stays distinct under colour blindness."""
_MARKERS = "osD^vP*Xh<>"
"""The series' markers, as matplotlib's one-letter codes."""
_DASHES = ("-", "--", "-.", ":")
"""The series' line styles."""
_MAX_SERIES = 24
"""The most series in an experiment's plot. More would show more cells, and be harder to read. The
experiment's page states this number."""
_METRIC_LABELS = {
    "accuracy": "Accuracy (%)",
    "f1": "F1 (%)",
    "demographic_parity": "Demographic parity gap",
    "equal_opportunity": "Equal opportunity gap",
}
"""The axis label of each metric of a cell that is plotted."""
_SETTING_LABELS = {
    "epsilon": "Epsilon",
    "clean_ratio": "Clean ratio",
    "model_epsilon": "Model epsilon",
}
"""The axis label of each setting that an experiment's grid can vary."""
_drawing_lock = threading.Lock()
"""Held while a figure is drawn, because matplotlib is not thread-safe."""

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
    """Return the SVG of a figure whose `panels`, two to a row, are filled in by `draw`.

    `series` is the number of legend entries to leave room for, and `title` is for screen readers.
    Margins are fixed, since matplotlib's own layout would draw everything twice.
    """
    rows = ceil(panels / 2)
    columns = min(panels, 2)
    legend_height = 0.2 * ceil(series / 2) + 0.1
    height = 2.7 * rows + legend_height
    with _drawing_lock:
        figure = Figure(figsize=(8, height))
        figure.subplots_adjust(
            left=0.08,
            bottom=(legend_height + 0.45) / height,
            right=0.98,
            top=1 - 0.1 / height,
            wspace=0.22,
            hspace=0.3,
        )
        axes = figure.subplots(rows, columns, squeeze=False).ravel().tolist()
        draw(axes)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="lower center", ncols=2)
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    # The opening tag is replaced by one that has a title and scales. An inch is 72 of its units.
    box = f"0 0 576 {72 * height:.0f}"
    opening = f'<svg class="plot" role="img" aria-label="{escape(title)}" viewBox="{box}">'
    return Markup(opening + re.split(r"<svg [^>]*>", text.getvalue(), maxsplit=1)[1])


def low_value_high(estimates: Sequence[Estimate], scale: float = 1) -> Floats:
    """Return three rows: the estimates' low ends, values and high ends, each times `scale`.

    A missing figure is NaN.
    """
    figures = [(estimate.low, estimate.value, estimate.high) for estimate in estimates]
    return np.asarray(scale * np.array(figures, dtype=float).T)


def frontier_plot(report: Report) -> Markup | None:
    """Plot accuracy against the gap or the lowest impact ratio, for each limit that training tried.
    Return None if none could be measured."""
    by_ratio = any(point.min_ratio is not None for point in report.frontier or ())
    scale = 1 if by_ratio else 100
    shown = [
        (point, estimate)
        for point in report.frontier or ()
        if (estimate := point.lowest_impact_ratio if by_ratio else point.gap).value is not None
    ]
    if not shown:
        return None
    low, value, high = low_value_high([estimate for _, estimate in shown], scale)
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
    """Plot the largest groups' impact ratios against the threshold on the score. Return None if
    there is no curve to draw."""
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
        plot = axes[0]
        highest = 1.0
        for group, (colour, marker, dash) in zip(shown, styles(), strict=False):
            ratios = [cut.impact_ratios[group.name] for cut in cuts]
            low, value, high = low_value_high(ratios)
            label = f" {group.name[:60]}"  # matplotlib hides a label that starts with "_".
            plot.plot(thresholds, value, color=colour, marker=marker, ls=dash, ms=3, label=label)
            plot.fill_between(thresholds, low, high, color=colour, alpha=0.15, lw=0)
            highest = max(highest, np.nanmax(value))
        plot.axhline(0.8, color="#555", linestyle="--", linewidth=1, label="Four fifths")
        threshold_in_use = (
            0.5
            if "prediction_column" not in report.run.settings
            else report.run.settings.get("threshold")
        )
        if isinstance(threshold_in_use, float):
            plot.axvline(
                threshold_in_use, color="#555", linestyle=":", label="The threshold in use"
            )
        xlabel = f"Threshold on {Terms(report).score[:60]}"
        plot.set(xlabel=xlabel, ylabel="Impact ratio", ylim=(0, 1.1 * highest))

    return svg("Impact ratio against threshold", 1, len(shown) + 2, draw)


def _split_into_series(cells: list[Cell], along: str | None) -> dict[str, list[Cell]]:
    """Return the cells of each series, by its legend label.

    `along` is the setting on the horizontal axis. There is a series for each method and each value
    of the other settings that vary. With no `along`, epsilon and the clean ratio do not split a
    series.
    """
    varied = [
        axis
        for axis in ("epsilon", "clean_ratio")
        if len({getattr(cell, axis) for cell in cells}) > 1
    ]
    series: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        other_settings = [
            f"{_SETTING_LABELS[axis].lower()} {getattr(cell, axis):g}"
            for axis in varied
            if along and axis != along
        ]
        # The axis shows one setting already, and a declared schema is too long for a legend.
        hidden = ("public_schema", along or "model_epsilon")
        series[", ".join([cell_name(cell, hidden)[:60], *other_settings])].append(cell)
    return dict(list(series.items())[:_MAX_SERIES])


def _means_and_deviations(spreads: list[Spread]) -> tuple[list[float], list[float]]:
    """Return the means and the standard deviations, in percent. A missing mean is NaN."""
    means = [np.nan if spread.mean is None else 100 * spread.mean for spread in spreads]
    return means, [0 if spread.std is None else 100 * spread.std for spread in spreads]


def styles() -> "zip[tuple[str, str, str]]":
    """Return an endless iterator of (colour, marker, dash), one for each series."""
    return zip(cycle(COLOURS), cycle(_MARKERS), cycle(_DASHES))


def metric_plots(cells: list[Cell]) -> dict[str, Markup]:
    """Plot the metrics against each setting that the grid varies, or against epsilon if none does.
    Return the plots by their setting's label."""
    varied = [
        axis
        for axis in _SETTING_LABELS
        if len({getattr(cell, axis) for cell in cells} - {None}) > 1
    ]
    return {_SETTING_LABELS[axis]: _metrics_along(cells, axis) for axis in varied or ["epsilon"]}


def _metrics_along(cells: list[Cell], along: str) -> Markup:
    """Plot each metric in a panel of its own, against the setting `along`."""
    cells = [cell for cell in cells if getattr(cell, along) is not None]
    ticks = sorted({getattr(cell, along) for cell in cells})
    series = _split_into_series(cells, along)

    def draw(axes: Sequence[Axes]) -> None:
        for plot, (metric, name) in zip(axes, _METRIC_LABELS.items(), strict=True):
            for index, (label, style) in enumerate(zip(series, styles(), strict=False)):
                colour, marker, dash = style
                series_cells = sorted(series[label], key=lambda cell: getattr(cell, along))
                nudge = 0.25 * ((index + 0.5) / len(series) - 0.5)  # Keeps the bars apart.
                x = [ticks.index(getattr(cell, along)) + nudge for cell in series_cells]
                y, error = _means_and_deviations([getattr(cell, metric) for cell in series_cells])
                plot.errorbar(
                    x, y, error, color=colour, marker=marker, ls=dash, ms=4, lw=1, label=label
                )
            plot.set_xticks(range(len(ticks)), [f"{tick:g}" for tick in ticks])
            plot.set(xlabel=_SETTING_LABELS[along], ylabel=name)

    return svg(
        f"Each metric against {_SETTING_LABELS[along].lower()}",
        len(_METRIC_LABELS),
        len(series),
        draw,
    )


def trade_off_plot(cells: list[Cell]) -> Markup:
    """Plot each cell's accuracy against its gaps in demographic parity and equal opportunity."""
    series = _split_into_series(cells, None)

    def draw(axes: Sequence[Axes]) -> None:
        for plot, gap in zip(axes, ("demographic_parity", "equal_opportunity"), strict=True):
            for (label, series_cells), (colour, marker, _) in zip(
                series.items(), styles(), strict=False
            ):
                x, x_error = _means_and_deviations([getattr(cell, gap) for cell in series_cells])
                y, y_error = _means_and_deviations([cell.accuracy for cell in series_cells])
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
            plot.set(xlabel=f"{_METRIC_LABELS[gap]} (points)", ylabel=_METRIC_LABELS["accuracy"])

    return svg("Accuracy against gap", 2, len(series), draw)
