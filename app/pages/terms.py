"""A report's outcome, groups and scores, in the reader's words."""

import re
from dataclasses import dataclass

from app.pages import numbers
from core.datasets.values import NO, YES
from core.fairness.estimation.reference import SMALL_SHARE
from core.fairness.target import Constraint
from core.report.types import Report
from core.tables.cells import value_key

GAP_NAMES: dict[Constraint, str] = {
    "demographic_parity": "Demographic parity",
    "equal_opportunity": "Equal opportunity",
    "equalized_odds": "Equalized odds",
}
_DONE_TO_APPLICANTS = re.compile(
    r"(approved|accepted|admitted|hired|selected|shortlisted|interviewed|offered|funded)\b", re.I
)
"""These read well after "applicants are". Many others, such as "defaulted", do not."""
_PLAIN_NAME = re.compile(r"[^\W\d_]{3,}([ &/'-]+[^\W\d_]{2,})*")
"""It reads well before "people", as "Black" does, and "F" and "under 40" do not."""


def _spoken(column: str) -> str:
    return re.sub(r"^(is|was)[ _]", "", column, flags=re.I).replace("_", " ")


@dataclass(frozen=True)
class Terms:
    report: Report

    @property
    def _settings(self) -> dict[str, str]:
        return self.report.run.settings

    @property
    def title(self) -> str:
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
        return bool(self.report.scores and self.report.scores.alone)

    @property
    def score(self) -> str:
        return _spoken(self._settings.get("prediction_column", "score"))

    def label(self, positive: bool) -> str:
        """One side of the label, such as "approved" or "not high priced"."""
        outcome = self.report.outcome
        value = outcome.positive if positive else outcome.negative
        column = self.report.run.dataset.get("label") or self._settings.get("prediction_column")
        if value_key(value) in YES | NO:
            stem = _spoken(column or "selected")
            return stem if value_key(value) in YES else f"not {stem}"
        return value if _PLAIN_NAME.match(value) or not column else f"{_spoken(column)} {value}"

    def _side_of_cut(self, high: bool) -> str:
        threshold = self.report.run.settings.get("threshold", "median")
        if threshold == "median":
            return f"{self.score} {'above' if high else 'at or below'} the median"
        shown = numbers.exact(threshold)
        return f"{self.score} of {shown} or more" if high else f"{self.score} below {shown}"

    def decision(self, favorable: bool = True) -> str:
        """The name of the favorable decision, or of the other."""
        report, settings = self.report, self._settings
        if name := settings.get("favorable_name"):
            return name if favorable else f"not {name}"
        is_cut = report.kind == "audit" and "threshold" in settings
        has_names = "label" in report.run.dataset or "higher_score_means" in settings
        if report.scores and (self.scores_alone or (is_cut and not has_names)):
            return self._side_of_cut(report.scores.high_is_favorable == favorable)
        positive = report.outcome.positive_is_favorable == favorable
        if own := self._positive_prediction():
            return own if positive else f"not {own}"
        return self.label(positive)

    def _positive_prediction(self) -> str | None:
        """Its own name, where outside decisions are not in the label's words."""
        if self.report.scores or "label" not in self.report.run.dataset:
            return None
        given = self.report.run.settings.get("positive_prediction")
        if isinstance(given, str) and self._is_plain(given):
            return given
        is_named = not given and _DONE_TO_APPLICANTS.match(self.score)
        return self.score if is_named and self.report.outcome.positive_is_favorable else None

    @property
    def cut(self) -> str | None:
        """Which scores of an outside model get the favorable decision, if its name does not say."""
        scores = self.report.scores
        if not scores or self.report.kind == "train" or "threshold" not in self._settings:
            return None
        side = self._side_of_cut(scores.high_is_favorable)
        return None if side == self.decision() else side

    @property
    def people(self) -> str:
        names = (self.decision(), self.decision(favorable=False))
        applied = any(_DONE_TO_APPLICANTS.search(name) for name in names)
        return "applicants" if applied else "people"

    @property
    def favored(self) -> str:
        """What follows the people in a sentence."""
        name = self.decision()
        if _DONE_TO_APPLICANTS.match(name):
            return f"are {name[0].lower()}{name[1:]}"
        if self.report.outcome.knows_favorable:
            return f"get the favorable outcome, “{name}”,"
        return f"get the outcome “{name}”"

    def _is_plain(self, group: str) -> bool:
        return bool(_PLAIN_NAME.fullmatch(group)) and value_key(group) not in YES | NO

    def who(self, group: str) -> str:
        if self._is_plain(group):
            return f"{group} {self.people}"
        columns = " and ".join(_spoken(column.name) for column in self.report.privacy.columns)
        return f"{self.people} with {columns} “{group}”"

    def figure_of(self, group: str, figure: str) -> str:
        """Such as "the White rate"."""
        return f"the {group} {figure}" if self._is_plain(group) else f"the {figure} for “{group}”"

    @property
    def min_share(self) -> str:
        return f"{100 * self.report.run.settings.get('min_share', SMALL_SHARE):g}%"
