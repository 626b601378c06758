"""Name a report's outcome, groups and scores in the reader's words.

The label is the true outcome, and a decision is what the model says. Each is positive or negative.
The favorable side is the one that people want, which need not be the positive one. An outside model
is one whose scores or decisions came in a column of the file.
"""

import re
from dataclasses import dataclass

from app.pages import numbers
from core.datasets.values import NO, YES
from core.fairness.estimation.reference import SMALL_SHARE
from core.fairness.target import Constraint
from core.report.report import Report
from core.tables.cells import value_key

GAP_NAMES: dict[Constraint, str] = {
    "demographic_parity": "Demographic parity",
    "equal_opportunity": "Equal opportunity",
    "equalized_odds": "Equalized odds",
}
"""The title of each definition of fairness. Each has a *gap*: the highest group's rate minus the
lowest's, for the rates that the definition says should match."""
_DONE_TO_APPLICANTS = re.compile(
    r"(approved|accepted|admitted|hired|selected|shortlisted|interviewed|offered|funded)\b", re.I
)
"""Matches outcomes that read well after "applicants are". Many others, such as "defaulted", do
not."""
_PLAIN_NAME = re.compile(r"[^\W\d_]{3,}([ &/'-]+[^\W\d_]{2,})*")
"""Matches names that read well before "people", as "Black" does, and "F" and "under 40" do not."""


def _column_in_words(column: str) -> str:
    """Turn a column's name into words: "is_high_priced" becomes "high priced"."""
    return re.sub(r"^(is|was)[ _]", "", column, flags=re.I).replace("_", " ")


@dataclass(frozen=True)
class Terms:
    """The words and phrases that sentences about one report are built from."""

    report: Report

    @property
    def _settings(self) -> dict[str, str]:
        """The request of the report's job."""
        return self.report.run.settings

    @property
    def title(self) -> str:
        """The job's name, or a description of the job if it has none."""
        if name := self._settings.get("name"):
            return name
        if self.report.comparison:
            return f"Search for an alternative to {self._settings['champion_column']}"
        if self.report.kind == "train":
            return f"Model trained with {self.report.run.method}"
        column = self._settings.get("prediction_column")
        return f"Fairness audit of {column or 'a stored model'}"

    @property
    def scores_alone(self) -> bool:
        """Whether the model gives only scores, with no threshold to make decisions of them."""
        return bool(self.report.scores and self.report.scores.alone)

    @property
    def score(self) -> str:
        """What to call the score: its column's name in words, or "score"."""
        return _column_in_words(self._settings.get("prediction_column", "score"))

    def label(self, positive: bool) -> str:
        """Return the name of one side of the label, such as "approved" or "not high priced"."""
        outcome = self.report.outcome
        value = outcome.positive if positive else outcome.negative
        column = self.report.run.dataset.get("label") or self._settings.get("prediction_column")
        if value_key(value) in YES | NO:
            stem = _column_in_words(column or "selected")
            return stem if value_key(value) in YES else f"not {stem}"
        return (
            value
            if _PLAIN_NAME.match(value) or not column
            else f"{_column_in_words(column)} {value}"
        )

    def _side_of_cut(self, high: bool) -> str:
        """Describe the scores on one side of the threshold, such as "score of 660 or more"."""
        threshold = self.report.run.settings.get("threshold", "median")
        if threshold == "median":
            return f"{self.score} {'above' if high else 'at or below'} the median"
        shown = numbers.exact(threshold)
        return f"{self.score} of {shown} or more" if high else f"{self.score} below {shown}"

    def decision(self, favorable: bool = True) -> str:
        """Return the name of the favorable decision, or of the other one.

        The user's `favorable_name` comes first. Scores that no label gives a meaning to are named
        by their side of the threshold. Otherwise it is the outside model's word for it, or the
        label's.
        """
        report = self.report
        settings = self._settings
        if name := settings.get("favorable_name"):
            return name if favorable else f"not {name}"
        is_cut = report.kind == "audit" and "threshold" in settings
        has_names = "label" in report.run.dataset or "higher_score_means" in settings
        if report.scores and (self.scores_alone or (is_cut and not has_names)):
            return self._side_of_cut(report.scores.high_is_favorable == favorable)
        positive = report.outcome.positive_is_favorable == favorable
        if prediction_name := self._positive_prediction_name():
            return prediction_name if positive else f"not {prediction_name}"
        return self.label(positive)

    def _positive_prediction_name(self) -> str | None:
        """Return an outside model's own word for its positive decision, or None if the label's word
        should be used."""
        if self.report.scores or "label" not in self.report.run.dataset:
            return None
        stated = self.report.run.settings.get("positive_prediction")
        if isinstance(stated, str) and self._is_plain_name(stated):
            return stated
        column_names_it = not stated and _DONE_TO_APPLICANTS.match(self.score)
        return self.score if column_names_it and self.report.outcome.positive_is_favorable else None

    @property
    def cut(self) -> str | None:
        """The scores of an outside model that get the favorable decision, in words. It is None if
        there is no threshold, or if the decision's name already says this."""
        scores = self.report.scores
        if not scores or self.report.kind == "train" or "threshold" not in self._settings:
            return None
        side = self._side_of_cut(scores.high_is_favorable)
        return None if side == self.decision() else side

    @property
    def people(self) -> str:
        """What to call the people: "applicants" if the outcome suits that word, or else
        "people"."""
        names = (self.decision(), self.decision(favorable=False))
        are_applicants = any(_DONE_TO_APPLICANTS.search(name) for name in names)
        return "applicants" if are_applicants else "people"

    @property
    def favored(self) -> str:
        """The verb phrase for getting the favorable decision, such as "are approved"."""
        name = self.decision()
        if _DONE_TO_APPLICANTS.match(name):
            return f"are {name[0].lower()}{name[1:]}"
        if self.report.outcome.knows_favorable:
            return f"get the favorable outcome, “{name}”,"
        return f"get the outcome “{name}”"

    def _is_plain_name(self, group: str) -> bool:
        """Return whether a value can stand in a sentence without quotes or its column's name."""
        return bool(_PLAIN_NAME.fullmatch(group)) and value_key(group) not in YES | NO

    def who(self, group: str) -> str:
        """Return a phrase for a group's members, such as "Black applicants" or "people with sex
        “F”"."""
        if self._is_plain_name(group):
            return f"{group} {self.people}"
        columns = " and ".join(
            _column_in_words(column.name) for column in self.report.privacy.columns
        )
        return f"{self.people} with {columns} “{group}”"

    def figure_of(self, group: str, figure: str) -> str:
        """Return a phrase for a group's figure, such as "the White rate"."""
        return (
            f"the {group} {figure}" if self._is_plain_name(group) else f"the {figure} for “{group}”"
        )

    @property
    def min_share(self) -> str:
        """The share of the people under which a group counts as small, such as "2%"."""
        return f"{100 * self.report.run.settings.get('min_share', SMALL_SHARE):g}%"
