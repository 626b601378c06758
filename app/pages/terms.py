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


def _value_in_words(value: str, column: str | None) -> str:
    """Turn a column's value into words: a "no" in "is_approved" becomes "not approved"."""
    if value_key(value) in YES | NO:
        stem = _column_in_words(column or "selected")
        return stem if value_key(value) in YES else f"not {stem}"
    if _PLAIN_NAME.match(value) or not column:
        return value
    return f"{_column_in_words(column)} {value}"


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
        return _value_in_words(value, column)

    def _side_of_cut(self, high: bool) -> str:
        """Describe the scores on one side of the threshold, such as "score of 660 or more"."""
        threshold = self.report.run.settings.get("threshold", "median")
        if threshold == "median":
            return f"{self.score} {'above' if high else 'at or below'} the median"
        shown = numbers.exact(threshold)
        return f"{self.score} of {shown} or more" if high else f"{self.score} below {shown}"

    @property
    def _is_cut(self) -> bool:
        """Whether the decisions are a cut of outside scores, which no label's word describes."""
        return self.report.scores is not None and "prediction_column" in self._settings

    def decision(self, favorable: bool = True) -> str:
        """Return the name of the favorable decision, or of the other one.

        The user's `favorable_name` comes first. Outside scores are named by their side of the
        threshold. Otherwise it is the outside model's word for it, or the label's.
        """
        report = self.report
        if name := self._settings.get("favorable_name"):
            return name if favorable else f"not {name}"
        if report.scores and self._is_cut:
            return self._side_of_cut(report.scores.high_is_favorable == favorable)
        positive = report.outcome.positive_is_favorable == favorable
        if column := report.audited_column:
            value = column.favorable if favorable else column.unfavorable
            # A yes in a column such as `prediction` says less than the label that it predicts.
            is_bare = value_key(value) in YES | NO and not _DONE_TO_APPLICANTS.match(self.score)
            predicts_label = column.is_tied_to_label and ((value_key(value) in YES) == positive)
            return (
                self.label(positive)
                if is_bare and predicts_label
                else _value_in_words(value, column.name)
            )
        if prediction_name := self._positive_prediction_name():
            return prediction_name if positive else f"not {prediction_name}"
        return self.label(positive)

    @property
    def positive_decision(self) -> str:
        """The name of the decision that predicts the positive label."""
        return self.decision(favorable=self.report.outcome.positive_is_favorable)

    def _positive_prediction_name(self) -> str | None:
        """Return an outside model's own word for its positive decision, or None if the label's word
        should be used. It serves the reports of release 0.2.0, which have no `audited_column`."""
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
        names = [self.decision(), self.decision(favorable=False)]
        if self._is_cut:
            names += [self.label(True), self.label(False)]
        are_applicants = any(_DONE_TO_APPLICANTS.search(name) for name in names)
        return "applicants" if are_applicants else "people"

    @property
    def favored(self) -> str:
        """The verb phrase for getting the favorable decision, such as "are approved".

        A cut of a score is never worded as the label's outcome, since it is not what happened.
        """
        name = self.decision()
        is_from_scores = bool(self.report.scores or "prediction_column" not in self._settings)
        is_named = "favorable_name" in self._settings
        if self._is_cut and not is_named:
            return f"have {'an' if name[0].lower() in 'aeiou' else 'a'} {name}"
        if _DONE_TO_APPLICANTS.match(name) and (is_named or not is_from_scores):
            return f"are {name[0].lower()}{name[1:]}"
        noun = "decision" if is_from_scores else "outcome"
        if self.report.knows_favorable_decision:
            return f"get the favorable {noun}, “{name}”,"
        return f"get the {noun} “{name}”"

    @property
    def direction_field(self) -> str:
        """The request's field that says which decision people want."""
        column = self.report.audited_column
        return "favorable_prediction" if column and not column.is_label else "favorable_label"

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
