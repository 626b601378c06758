"""An experiment's finding in plain sentences."""

from app.pages.numbers import percent, points
from core.report.experiment import Cell, ExperimentReport, describe_settings


def cell_name(cell: Cell, hidden: tuple[str, ...] = ()) -> str:
    settings = describe_settings({k: v for k, v in cell.settings.items() if k not in hidden})
    return f"{cell.method} ({settings})" if settings else cell.method


def headline(report: ExperimentReport) -> str:
    cells = [cell for cell in report.cells if cell.demographic_parity.mean is not None]
    useful = [cell for cell in cells if not cell.one_class_runs] or cells
    if not useful:
        return "No run gave a gap that could be measured."

    def described(cell: Cell) -> str:
        gap = cell.demographic_parity
        spread = "one seed" if gap.std is None else f"standard deviation {points(gap.std)}"
        return (
            f"{cell_name(cell)} at epsilon {cell.epsilon:g} and {100 * cell.clean_ratio:g}% "
            f"clean: a gap of {points(gap.mean)} points ({spread}) "
            f"at {percent(cell.accuracy.mean)} accuracy"
        )

    smallest = min(useful, key=lambda cell: cell.demographic_parity.mean or 0)
    best = max(useful, key=lambda cell: cell.accuracy.mean or 0)
    rest = "" if best is smallest else f" The most accurate was {described(best)}."
    return f"The smallest demographic parity gap came from {described(smallest)}.{rest}"
