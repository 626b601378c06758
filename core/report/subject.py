"""What a report is about, and the figures that several of its sections share.

Every section is a function of a `Subject`. Each shared figure is worked out once, on first use.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from core.methods.auxiliary.inference import Inference
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows
from core.report.plan import ReportPlan
from core.report.view import View

if TYPE_CHECKING:  # Reading a stored report must not load the code that runs models.
    from core.methods.task import CompanionScores, Fit

T = TypeVar("T")


@dataclass(frozen=True)
class TrainingResults:
    """What is known only of a model that has just been trained."""

    fit: "Fit"
    """What the training method returned."""
    training_rows: int
    threshold: float
    """The chance of the positive label at which both kinds of error cost the same."""
    companions: "CompanionScores | None"
    """The held-out scores of the models that were fitted beside it, for comparison."""
    inference: Inference
    """How well people's groups, such as their sex, can be predicted from the features alone."""
    champion: Predictions | None = None
    """The held-out predictions of the model in use, if the job was a search for an alternative."""


@dataclass(frozen=True)
class Subject:
    """The rows, their predictions and the plan that a report is made from."""

    plan: ReportPlan
    all_rows: MeasuredRows
    """Every row, even those that have no prediction."""
    all_predictions: Predictions
    training: TrainingResults | None = None
    """What training produced beside the model. It is None for an audit."""
    _results: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def once(self, measure: Callable[["Subject"], T]) -> T:
        """Return `measure(self)`, and keep it for any other section that needs the same result."""
        if measure not in self._results:
            self._results[measure] = measure(self)
        return cast(T, self._results[measure])

    @cached_property
    def _decided(self) -> tuple[MeasuredRows, Predictions]:
        """The rows that have a prediction, and their predictions."""
        return self.all_rows.decided(self.all_predictions)

    @property
    def decided_rows(self) -> MeasuredRows:
        """The rows that have a prediction. Nobody is hidden in them, so a report may show totals
        from these rows, but no figures for groups."""
        return self._decided[0]

    @property
    def predictions(self) -> Predictions:
        """The predictions of the decided rows. They line up with `measured` too."""
        return self._decided[1]

    @cached_property
    def measured(self) -> MeasuredRows:
        """The rows that figures are shown for: the decided ones, with any handful of people hidden
        whose group and decision would follow by subtraction."""
        return self.decided_rows.without_small_groups().without_remainders_of_segments()

    @cached_property
    def view(self) -> View:
        """The measured rows and their predictions, grouped by every combination of the sensitive
        columns' values."""
        return View.of(self.measured, self.predictions)
