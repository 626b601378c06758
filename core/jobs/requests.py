"""What users ask for: training jobs, audits and experiments."""

import operator
from functools import reduce
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import Field, RootModel, create_model, model_validator

from core.fairness.target import Target
from core.fields import Epsilon, Fraction, Name, OneOrMore, Seed, Strict, at_most
from core.methods.catalogue import AnySettings, Method, with_default_method
from core.methods.dp_margin.settings import ModelEpsilon
from core.methods.settings import CalibratedSettings, MethodSettings
from core.report.options import ReportOptions

TestFraction = Annotated[float, Field(ge=0.01, le=0.9)]
_AXIS = at_most(100_000)
"""Of an experiment's grid. The limit on its runs is lower, unless the operator has raised it."""


class OnDataset(Strict):
    dataset_id: Name
    """A dataset's id, or `latest` for the project's newest."""


class Split(Strict):
    seed: Seed = 0
    """Fixes the split and the training. It never touches privacy noise."""
    test_fraction: TestFraction = 0.2
    """The share of rows held out for the report."""
    test_column: Name | None = None
    """A yes/no column that marks the held-out rows, in place of `test_fraction`."""


class TrainingRequest(MethodSettings, OnDataset, Split, ReportOptions):
    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.test_column and "test_fraction" in self.model_fields_set:
            raise ValueError("give test_fraction or test_column, not both")
        return self


class Champion(Strict):
    """For `calibrated`: the model in use, which the new one is compared with."""

    champion_column: Name | None = None
    """Its decisions, or its scores."""
    champion_threshold: float | Literal["median"] | None = None
    """For scores: the cut in use."""
    higher_score_means: Name | None = None
    """The label value that its high scores predict, where it is not the positive one."""
    positive_prediction: OneOrMore = []
    """Its decision that is positive, where it is not the dataset's own label or a yes."""

    @model_validator(mode="after")
    def _has_a_column(self) -> Self:
        of_scores = self.champion_threshold is not None or self.higher_score_means
        if self.champion_column is None and (of_scores or self.positive_prediction):
            raise ValueError("give champion_column too")
        if of_scores and self.positive_prediction:
            raise ValueError("positive_prediction is for a champion's decisions, not its scores")
        if self.champion_column and getattr(self, "threshold", 0.5) != 0.5:
            raise ValueError(
                "a champion sets the selection rate, so leave threshold out. For the cut of its "
                "scores, give champion_threshold"
            )
        return self


def _job_for(settings: type[MethodSettings]) -> type[Strict]:
    name = settings.__name__.removesuffix("Settings") + "Job"
    bases: tuple[type[Strict], ...] = (settings, TrainingRequest)
    if settings is CalibratedSettings:
        bases += (Champion,)
    return create_model(name, __base__=bases, __doc__=settings.__doc__)


if TYPE_CHECKING:
    _AnyJob = TrainingRequest
else:  # One request for each method: its settings, a dataset and a split.
    _AnyJob = reduce(operator.or_, map(_job_for, get_args(AnySettings)))


class JobRequest(RootModel[Annotated[_AnyJob, Field(discriminator="method")]]):
    """Left out, `method` is `calibrated` with `max_gap` or `min_ratio`, and `fairsp` without."""

    _default_method = model_validator(mode="before")(with_default_method)


def read_job_request(fields: dict[str, Any]) -> TrainingRequest:
    return JobRequest.model_validate(fields).root


def as_stored(request: Strict) -> dict[str, Any]:
    """Every setting, defaults included, in a form that can be submitted again."""
    fields = request.model_dump(mode="json", exclude_none=True)
    unasked = {name for name in ("controls", "drivers") if not fields.get(name)}
    fields = {name: own for name, own in fields.items() if own is not None and name not in unasked}
    if fields.get("test_column"):
        del fields["test_fraction"]
    return fields


def inherited_target(request: Target, job: dict[str, Any]) -> dict[str, Any]:
    """The request's constraint and limit, with a stored job's in place of those that it lacks."""
    limits = ("max_gap", "min_ratio", "tolerance")
    own = request.model_dump(include={"constraint", *limits}, exclude_unset=True, exclude_none=True)
    constraint = job.get("constraint", request.constraint)
    if own.keys() & limits:  # A ratio is for demographic parity alone.
        return {"constraint": request.constraint if request.min_ratio else constraint} | own
    if own.get("constraint", constraint) != constraint:  # The job's limit was for another gap.
        return own
    return {"constraint": constraint} | {name: job[name] for name in limits if name in job}


class AuditRequest(Target, OnDataset, ReportOptions):
    prediction_column: Name | None = None
    """Predictions made elsewhere: labels, or scores. Scores with no `threshold` are reported on
    alone."""
    threshold: float | Literal["median"] | None = None
    """Scores from this value up are positive. `median` takes those above the median."""
    higher_score_means: Name | None = None
    """The label value that high scores predict, where it is not the positive one."""
    positive_prediction: OneOrMore = []
    """The predicted label that is positive, where it is not the dataset's own or a yes. It may be
    a list. Every other value is then negative."""
    job_id: Name | None = None
    """A training job, to check its model on this dataset, in place of `prediction_column`. Its
    constraint and limit apply unless others are given."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.prediction_column is None) == (self.job_id is None):
            raise ValueError("give either prediction_column or job_id")
        if self.job_id and (self.threshold is not None or self.positive_prediction):
            raise ValueError("a stored model has its own threshold and labels: leave them out")
        if self.higher_score_means and (self.job_id or self.positive_prediction):
            raise ValueError("higher_score_means is for scores that were made elsewhere")
        if self.threshold is not None and self.positive_prediction:
            raise ValueError(
                "give threshold for scores or positive_prediction for labels, not both"
            )
        return self


class RunRequest(Strict):
    """One run of an experiment."""

    cell: int
    settings: Method
    epsilon: float
    column_epsilons: list[float] = []
    """Where the sensitive columns differ. `epsilon` is then their mean."""
    clean_ratio: float
    split: Split


class ExperimentRequest(OnDataset):
    name: Name | None = None
    """A title for people. It heads the report."""
    methods: Annotated[list[Method], at_most(10_000)] = Field(min_length=1)
    epsilons: Annotated[list[Epsilon], _AXIS] = []
    """Each applies to every sensitive column. Left out, each column keeps its own."""
    clean_ratios: Annotated[list[Fraction], _AXIS] = []
    """Left out, the dataset's own."""
    seeds: Annotated[list[Seed], _AXIS] = Field([5, 7, 11, 19, 29], min_length=1)
    """Each fixes one split and one randomization, which every method shares."""
    model_epsilons: Annotated[list[ModelEpsilon], _AXIS] = []
    """Run each `dp_margin` method at each of these budgets."""
    test_fraction: TestFraction = 0.2

    @model_validator(mode="after")
    def _grid_is_sound(self) -> Self:
        for name in ("epsilons", "clean_ratios", "seeds", "model_epsilons"):
            if len(set(values := getattr(self, name))) < len(values):
                raise ValueError(f"{name} lists a value twice")
        if self.model_epsilons and not any(method.cost() for method in self.methods):
            raise ValueError("model_epsilons needs a dp_margin method")
        return self

    def _budgets(self, method: Method) -> list[float]:
        return self.model_epsilons if method.cost() else []

    def count_runs(self) -> int:
        variants = sum(len(self._budgets(method)) or 1 for method in self.methods)
        return variants * (len(self.epsilons) or 1) * len(self.clean_ratios) * len(self.seeds)

    def runs(self, column_epsilons: list[float]) -> list[RunRequest]:
        variants: list[Method] = []
        for method in self.methods:
            swept = [method.with_cost(epsilon) for epsilon in self._budgets(method)]
            variants += swept or [method]
        epsilons = self.epsilons or [fmean(column_epsilons)]
        cells = list(enumerate(product(variants, epsilons, self.clean_ratios)))
        return [
            RunRequest(
                cell=cell,
                settings=settings,
                epsilon=epsilon,
                column_epsilons=[] if self.epsilons else column_epsilons,
                clean_ratio=ratio,
                split=Split(seed=seed, test_fraction=self.test_fraction),
            )
            for seed in self.seeds
            for cell, (settings, epsilon, ratio) in cells
        ]
