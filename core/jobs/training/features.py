"""Choose the columns that one model may use: the dataset's features, as its request changes them.

A *deciding column* is one that nearly decides the label by itself. It may be a leak, such as an
exit date, which is known only after the outcome. So the upload stores it, but not as a feature. It
may also be the very rule that the label follows, such as a credit score. If a model would have
nothing else to learn from, training asks which it is.
"""

from dataclasses import dataclass

from core.datasets.dataset import Description
from core.datasets.summary import Column, Summary, is_about_unused_column
from core.errors import InputError
from core.findings import QuestionsError, choice, question
from core.jobs.training.request import FeatureFields
from core.tables.cells import fold
from core.tables.names import find_columns, quote, quote_all

_DECIDING_CODE = "gives_label_away"
"""The code of an upload's note on a deciding column."""
_DECIDING_REASON = "It gives the label away, so it is hardly known before the outcome."
"""The reason that release 0.2.0, which wrote no notes, stored for a deciding column."""
_DROPPED_REASON = "It is listed in drop_features."
"""The reason that a report gives for a column that its request dropped."""


@dataclass(frozen=True)
class FeatureChoice:
    """What a request changes of its dataset's features. Names are spelt as in the dataset."""

    added: list[str]
    """The deciding columns that are features after all."""
    dropped: list[str]
    """The columns that the model must not use."""
    in_doubt: list[str]
    """The deciding columns that training may ask about. There are none if one has been added, since
    the model then has something to learn from."""

    def applied_to(self, summary: Summary) -> Summary:
        """Return the summary as if the upload itself had chosen these features."""

        def changed(column: Column) -> Column:
            if column.name in self.added:
                return column.model_copy(update={"role": "feature", "reason": None})
            if column.name in self.dropped:
                return column.model_copy(update={"role": "excluded", "reason": _DROPPED_REASON})
            return column

        def still_holds(message: str) -> bool:
            return not any(_says_left_out(message, name) for name in self.added)

        return summary.model_copy(
            update={
                "columns": [changed(column) for column in summary.columns],
                "findings": [note for note in summary.findings if still_holds(note.message)],
                "warnings": [text for text in summary.warnings if still_holds(text)],
            }
        )

    def question(self, why: str, *, can_do_without: bool = True) -> QuestionsError:
        """Return the error that asks whether to use a deciding column.

        `why` is a sentence that says why it matters. `can_do_without` is false if no feature would
        be left.
        """
        names = self.in_doubt
        choices = [
            choice(f"Use {quote(name)}, which is known before the outcome", add_features=[name])
            for name in names
        ]
        if can_do_without:
            label = f"Train without {quote_all(names)} all the same"
            choices.append(choice(label, drop_features=self.dropped + names))
        message = (
            f"Is {' or '.join(map(quote, names))} the rule that the label follows? The upload left "
            "it out because it nearly decides the label, as a column that is filled in after the "
            f"outcome would. {why}"
        )
        return QuestionsError([question("label_needs_left_out_column", names, message, *choices)])


AS_UPLOADED = FeatureChoice(added=[], dropped=[], in_doubt=[])
"""The dataset's own features, with nothing to ask. An experiment's runs use these."""


def choose_features(
    description: Description, request: FeatureFields, test_column: str | None
) -> FeatureChoice:
    """Resolve `add_features` and `drop_features`, and refuse a column that cannot be in them."""
    summary = description.summary
    columns = {column.name: column for column in summary.columns}
    to_add = find_columns(request.add_features, columns, "add_features")
    dropped = list(dict.fromkeys(find_columns(request.drop_features, columns, "drop_features")))
    marker = summary.find_stored(test_column, "test_column") if test_column else None
    deciding = [name for name in _deciding_columns(description) if name != marker]

    for name in dropped:
        if (role := columns[name].role) not in ("feature", "excluded"):
            raise InputError(
                f"drop_features: {quote(name)} is no feature. It is the dataset's {role} column."
            )
    for name in to_add:
        if name in dropped or name == marker:
            other_field = "drop_features" if name in dropped else "test_column"
            raise InputError(f"add_features: {quote(name)} is named in {other_field} too.")
        if name not in deciding and columns[name].role != "feature":
            raise InputError(
                f"add_features: {quote(name)} cannot be added. The field takes only a column that "
                "was left out for no other reason than that it nearly decides the label. The "
                "dataset's columns list says why this one is no feature."
            )
    added = [name for name in deciding if name in to_add]
    in_doubt = [] if added else [name for name in deciding if name not in dropped]
    return FeatureChoice(added, dropped, in_doubt)


def _deciding_columns(description: Description) -> list[str]:
    """Return the stored columns that were left out only because they nearly decide the label."""
    spec, summary = description
    # Release 0.2.0 gave its reason even to a column that was excluded, or was an identifier.
    barred = {fold(name) for name in (*spec.exclude, *summary.identifiers)}
    return [
        column.name
        for column in summary.columns
        if column.role == "excluded"
        and column.name in summary.rules
        and fold(column.name) not in barred
        and _only_decides(column, summary)
    ]


def _only_decides(column: Column, summary: Summary) -> bool:
    """Return whether the upload's one reason to leave a column out is that it decides the label."""
    codes = {note.code for note in summary.findings if _says_left_out(note.message, column.name)}
    return codes == {_DECIDING_CODE} if codes else column.reason == _DECIDING_REASON


def _says_left_out(message: str, name: str) -> bool:
    """Return whether one of the upload's notes or warnings says that this column is no feature."""
    return is_about_unused_column(message) and message.startswith(f"Column {quote(name)} ")
