"""What a report is made from. Nothing in this package trains or runs a model."""

from dataclasses import dataclass, field

from core.arrays import Bools, Floats
from core.datasets.attribute import Attribute
from core.datasets.binary import Outcome
from core.datasets.dataset import Description, Rows
from core.fairness.decisions import GroupedDecisions
from core.fairness.performance import Performance, measure_performance
from core.methods.inference import Inference
from core.methods.task import CompanionScores, Fit


@dataclass(frozen=True)
class MeasuredRows:
    """The rows that a report is about."""

    description: Description
    rows: Rows
    prior: Floats | None = None
    """P(group | features), from a model that saw none of these rows."""

    def grouped(self, decisions: Bools) -> GroupedDecisions:
        """With the best weights that the disclosure allows."""
        attribute = self.rows.attribute
        if self.prior is None or not attribute.random_disclosure:
            return self.grouped_by(attribute, decisions)
        return self.grouped_by_row(decisions)

    def grouped_by_row(self, decisions: Bools) -> GroupedDecisions:
        """The same, with no rows merged, so that its membership serves for other values too."""
        attribute = self.rows.attribute
        return self._inverse(attribute, decisions).tightened(attribute.disclosure, self.prior)

    def grouped_by(self, attribute: Attribute, decisions: Bools) -> GroupedDecisions:
        """By another view of the attribute, such as the truth or one column alone."""
        return self._inverse(attribute, decisions).merged().tightened(attribute.disclosure)

    def _inverse(self, attribute: Attribute, decisions: Bools) -> GroupedDecisions:
        rows = self.rows
        return GroupedDecisions(
            attribute.groups, attribute.membership, rows.labels, decisions, rows.sampling
        )

    def performance(self, decisions: Bools, scores: Floats | None = None) -> Performance:
        return measure_performance(self.rows.labels, decisions, self.rows.sampling, scores)


@dataclass(frozen=True)
class Predictions:
    """By measured row."""

    outcome: Outcome
    decisions: Bools
    scores: Floats | None
    columns: list[str]
    """Those that they were made from."""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TrainingResults:
    """What only a model that was just trained has."""

    fit: Fit
    training_rows: int
    threshold: float
    companions: CompanionScores | None
    inference: Inference
