"""An experiment's finding in plain sentences.

An experiment trains several methods on data with random noise added to people's groups. Epsilon
sets the noise, and the *clean* share of the people get none. A *cell* is one method at one choice
of those settings, with its results averaged over the seeds. A *gap* is the highest group's rate of
positive decisions minus the lowest's.
"""

from app.pages.numbers import percent, points
from core.report.experiment import Cell, ExperimentReport, describe_settings


def cell_name(cell: Cell, hidden: tuple[str, ...] = ()) -> str:
    """Return a cell's method and its non-default settings, leaving out those named in `hidden`."""
    settings = describe_settings(
        {name: value for name, value in cell.settings.items() if name not in hidden}
    )
    return f"{cell.method} ({settings})" if settings else cell.method


def headline(report: ExperimentReport) -> str:
    """Return the sentences that name the cell with the smallest gap and the most accurate cell.

    A model that predicts nearly one class has a small gap for no good reason, so cells with such
    runs count only if there are no others.
    """
    cells = [cell for cell in report.cells if cell.demographic_parity.mean is not None]
    useful = [cell for cell in cells if not cell.one_class_runs] or cells
    if not useful:
        return "No run gave a gap that could be measured."

    def describe(cell: Cell) -> str:
        gap = cell.demographic_parity
        spread = "one seed" if gap.std is None else f"standard deviation {points(gap.std)}"
        return (
            f"{cell_name(cell)} at epsilon {cell.epsilon:g} and {100 * cell.clean_ratio:g}% "
            f"clean: a gap of {points(gap.mean)} points ({spread}) "
            f"at {percent(cell.accuracy.mean)} accuracy"
        )

    smallest = min(useful, key=lambda cell: cell.demographic_parity.mean or 0)
    best = max(useful, key=lambda cell: cell.accuracy.mean or 0)
    about_best = "" if best is smallest else f" The most accurate was {describe(best)}."
    return f"The smallest demographic parity gap came from {describe(smallest)}.{about_best}"
