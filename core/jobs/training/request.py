"""The body of a request to train a model.

Each training method has settings of its own, so each gets a request class of its own. `method`
says which of them a body is.
"""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import Field, RootModel, create_model, model_validator

from core.fields import Name, Names, Seed, Strict
from core.jobs.requests import ColumnFields, OnDataset
from core.methods.catalogue import AnySettings, with_default_method
from core.methods.settings import CalibratedSettings, MethodSettings
from core.report.options import ReportOptions

TestFraction = Annotated[float, Field(ge=0.01, le=0.9)]
"""The share of the rows that is held out of training, for the report to measure."""


class Split(Strict):
    """How the rows are divided into those to train on and those to test on."""

    seed: Seed = 0
    """Fixes the split and the training. It never touches privacy noise."""
    test_fraction: TestFraction = 0.2
    """The share of rows held out for the report."""
    test_column: Name | None = None
    """A yes/no column that marks the held-out rows, in place of `test_fraction`."""


class FeatureFields(Strict):
    """How one model's features differ from its dataset's."""

    drop_features: Names = []
    """Features that this model must not use."""
    add_features: Names = []
    """Columns to use as features after all, which the upload left out only because each nearly
    decides the label."""


class TrainingRequest(MethodSettings, OnDataset, Split, FeatureFields, ReportOptions):
    """The fields that every method's request has."""

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        """Refuse two ways of choosing the held-out rows."""
        if self.test_column and "test_fraction" in self.model_fields_set:
            raise ValueError("give test_fraction or test_column, not both")
        return self


class ChampionFields(ColumnFields):
    """The fields that name a champion: the model in use, which the new one is compared with.

    Only the method `calibrated` takes them.
    """

    champion_column: Name | None = None
    """The column that holds the decisions or the scores of the model in use."""
    champion_threshold: float | Literal["median"] | None = None
    """If the champion's column holds scores, the cut that is in use."""

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        """Require the champion's column, and only the fields that suit what it holds."""
        has_threshold = self.champion_threshold is not None
        if self.champion_column is None and (has_threshold or self.column_fields()):
            raise ValueError("give champion_column too")
        self.require_one_kind_of_column(has_threshold=has_threshold)
        if self.champion_column and getattr(self, "threshold", 0.5) != 0.5:
            raise ValueError(
                "a champion sets the selection rate, so leave threshold out. For the cut of its "
                "scores, give champion_threshold"
            )
        return self


def _job_for(settings: type[MethodSettings]) -> type[Strict]:
    """Make one method's request class, such as `CalibratedJob` from `CalibratedSettings`."""
    name = settings.__name__.removesuffix("Settings") + "Job"
    bases: tuple[type[Strict], ...] = (settings, TrainingRequest)
    if settings is CalibratedSettings:
        bases += (ChampionFields,)
    return create_model(name, __base__=bases, __doc__=settings.__doc__)


if TYPE_CHECKING:
    _AnyJob = TrainingRequest
else:  # The union of every method's request class, which a type checker cannot follow.
    _AnyJob = reduce(operator.or_, map(_job_for, get_args(AnySettings)))


class JobRequest(RootModel[Annotated[_AnyJob, Field(discriminator="method")]]):
    """A request to train a model by any method.

    Left out, `method` is `calibrated` with `max_gap` or `min_ratio`, and `fairsp` without.
    """

    _default_method = model_validator(mode="before")(with_default_method)


def read_job_request(fields: dict[str, Any]) -> TrainingRequest:
    """Validate a request's fields, and return them as the class of the method that they name."""
    return JobRequest.model_validate(fields).root
