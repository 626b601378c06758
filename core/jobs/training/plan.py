"""Check a request to train against its dataset, and resolve it into a plan."""

from dataclasses import dataclass
from typing import TypeVar

from core.datasets.dataset import MAX_EXPANDED_ROWS, Description
from core.datasets.outcome import ClassOutcome
from core.datasets.summary import Summary
from core.errors import InputError
from core.jobs.requests import as_stored
from core.jobs.training.features import AS_UPLOADED, FeatureChoice, choose_features
from core.jobs.training.request import ChampionFields, Split, TrainingRequest
from core.jobs.training.split import require_people
from core.methods.settings import MethodSettings
from core.predictions.direction import Direction
from core.predictions.sources import ColumnSource
from core.report.plan import ReportPlan, plan_report

S = TypeVar("S", bound=MethodSettings)
_NO_OTHER_FEATURE = "No other feature is left. If it is filled in afterwards, no model can be made."
_CANNOT_TEST = (
    "A private model cannot first test whether the other features will do, since that would spend "
    "its budget. Nothing has been charged."
)


@dataclass(frozen=True)
class FitPlan:
    """What is needed to fit one model. An experiment's run needs no more than this."""

    settings: MethodSettings
    """The method, its own settings, and the limit that it trains to."""
    split: Split
    """How the held-out rows are chosen."""
    outcome: ClassOutcome
    """The label's two classes, with the one that people want marked."""
    features: list[str]
    """The columns that the model may use."""
    choice: FeatureChoice
    """How those differ from the dataset's own features."""


@dataclass(frozen=True)
class TrainingPlan:
    """Everything that a training job needs beside its dataset."""

    fit: FitPlan
    champion: ColumnSource | None
    """The column of the model in use, if the new one is to be compared with it."""
    report: ReportPlan
    """The limit, the groups to compare, and the sections that were asked for."""


def plan_training(description: Description, request: TrainingRequest) -> TrainingPlan:
    """Return the plan, or refuse the request. This reads no rows."""
    report = plan_report(description.summary, request, request, as_stored(request))
    champion = _plan_champion(description, request)
    choice = choose_features(description, request, request.test_column)
    return TrainingPlan(plan_fit(description.summary, request, request, choice), champion, report)


def plan_fit(
    summary: Summary, settings: MethodSettings, split: Split, choice: FeatureChoice = AS_UPLOADED
) -> FitPlan:
    """Find the outcome to predict and the features to use. Refuse a dataset that lacks either.

    A column that nearly decides the label may be needed after all. Where no test of the rows can
    settle that, ask at once.
    """
    outcome = summary.class_outcome()
    if outcome is None:
        raise InputError(
            "The dataset has no label, so it can only be audited. Upload it with label."
        )
    marker = summary.find_stored(split.test_column, "test_column") if split.test_column else None
    features = [name for name in choice.applied_to(summary).named("feature") if name != marker]
    if not features:
        if choice.in_doubt:
            raise choice.question(_NO_OTHER_FEATURE, can_do_without=False)
        if any(name in choice.dropped for name in summary.named("feature")):
            raise InputError("drop_features: it leaves no feature to train on.")
        raise InputError("The dataset has no feature columns. Its columns list says why.")
    if choice.in_doubt and settings.cost() is not None:
        raise choice.question(_CANNOT_TEST)
    # The label's outcome already carries the upload's choice, so only the request can change it.
    direction = Direction.resolve(settings.favorable_label)
    outcome = direction.orient(outcome, summary.label_values)
    return FitPlan(settings.without_features(choice.dropped), split, outcome, features, choice)


def complete_settings(description: Description, settings: S, plan: FitPlan) -> S:
    """Return the settings with the defaults that follow from the number of people to train on.

    The API calls this before it queues a job, so that a private model's exact cost can be charged,
    and so that a split with too few people is refused at once.
    """
    summary = plan.choice.applied_to(description.summary)
    description = Description(description.spec, summary)
    settings = settings.without_features(plan.choice.dropped)
    people = min(summary.labelled_people, max(summary.rows, MAX_EXPANDED_ROWS))
    if plan.split.test_column or summary.person_is_guessed:
        # Only the rows can say how many will be held out, so count everyone.
        return settings.checked_for_dataset(description, plan.features, people)
    held_out = round(people * plan.split.test_fraction)
    unit = "rows" if summary.people == summary.rows else "people"
    require_people(people - held_out, held_out, unit)
    return settings.checked_for_dataset(description, plan.features, people - held_out)


def _plan_champion(description: Description, request: TrainingRequest) -> ColumnSource | None:
    """Find the column of the model in use, if the request names one."""
    if not (isinstance(request, ChampionFields) and request.champion_column):
        return None
    spec, summary = description
    return ColumnSource(
        summary.find_non_identifier(request.champion_column, "champion_column"),
        Direction.resolve(request.favorable_label, of_upload=spec.favorable_label),
        request.champion_threshold,
        **request.column_fields(),
        column_field="champion_column",
        threshold_field="champion_threshold",
    )
