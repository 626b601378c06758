"""Where a job's predictions come from: a column of the dataset, or a stored model.

These are plain descriptions, which a plan holds. The API makes them without loading any code that
runs a model, and the worker opens each as a `Predictor`.
"""

from dataclasses import dataclass, field
from typing import Literal

from core.errors import InputError
from core.predictions.direction import Direction, Trend
from core.tables.cells import fold
from core.tables.names import quote


@dataclass(frozen=True)
class ModelSource:
    """The model that a training job stored."""

    job_id: str
    direction: Direction
    """Which outcome people want."""


@dataclass(frozen=True)
class ColumnSource:
    """A column of scores or decisions that were made elsewhere, and how to read it."""

    column: str
    """The column's name, as the dataset spells it."""
    direction: Direction
    """Which outcome people want."""
    threshold: float | Literal["median"] | None = None
    """For scores, the cut between the two decisions."""
    higher_score_means: str | None = None
    """For scores, the label value that high ones predict, if that was stated."""
    positive_prediction: list[str] = field(default_factory=list)
    """For decisions, the values that are positive."""
    favorable_prediction: list[str] = field(default_factory=list)
    """The values that people want, or for scores `high` or `low`."""
    no_score_values: list[float] = field(default_factory=list)
    """The values that stand for no score."""
    real_score_values: list[float] = field(default_factory=list)
    """The values that are real scores, however much they look like a code for none."""
    is_label: bool = False
    """Whether the column is the dataset's label, which records the decisions that were made."""
    trend: Trend | None = None
    """For a monitor's batch, how the column moved with the label in the monitor's job. It takes the
    place of the batch's own trend, so that every batch is read the same way round."""
    column_field: str = "prediction_column"
    """The request's field that named the column. A refusal names the field that the user sent."""
    threshold_field: str = "threshold"
    """The request's field for the threshold."""

    @property
    def wanted_end(self) -> str | None:
        """The end of the scores that people want, if `favorable_prediction` names one."""
        wanted = [fold(text) for text in self.favorable_prediction]
        return wanted[0] if wanted in (["high"], ["low"]) else None

    def fault(self, what: str) -> str:
        """Return the message of a refusal. `what` finishes a sentence about the column."""
        return f"{self.column_field}: {quote(self.column)} {what}"

    def unreadable(self) -> InputError:
        """Return the refusal of a column in which no cell is a prediction."""
        return InputError(self.fault("has no readable values."))

    def identifies_people(self) -> InputError:
        """Return the refusal of a column that is an identifier.

        Two audits of it with thresholds one apart would differ by one known person, and so would
        show that person's group.
        """
        return InputError(
            self.fault(
                "is an identifier. If it really holds predictions, upload the table with that "
                "column in include."
            )
        )


Source = ModelSource | ColumnSource
