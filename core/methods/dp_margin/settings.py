"""The settings of `dp_margin`, and what it declares: its own encoder, and a cost."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from core.arrays import Ints, sample_rows
from core.datasets.dataset import Dataset, Description
from core.datasets.rereading import as_written
from core.errors import InputError
from core.fields import Name, at_most
from core.methods.dp_margin.private_schema import learn_features
from core.methods.dp_margin.schema import (
    Bounds,
    Categories,
    PublicRules,
    declared_features,
    observed_features,
    usable_columns,
    within_limit,
)
from core.methods.settings import Cost, MethodSettings
from core.model.schema import Feature
from core.privacy.noise import system_uniform
from core.tables.cells import Rule
from core.tables.columns import Table

ModelEpsilon = Annotated[float, Field(ge=0.001, le=10)]
DeclaredSchema = Annotated[dict[Name, Bounds | Categories], at_most(2_500)]
_SCHEMA_BUDGET, _LEAST_SCHEMA_SHARE, _MOST_SCHEMA_SHARE = 5_000, 0.05, 0.5
"""The schema gets an epsilon of 5,000 / people, within these shares of the whole. On a dozen
columns, that finds the categories that about 3% of the people have."""
_MOST_SCHEMA_PEOPLE = 200_000


class DpMarginSettings(MethodSettings):
    """A margin classifier that protects every training row (Ruan and others, 2022)."""

    method: Literal["dp_margin"]
    model: Literal["logistic", "linear_svm", "kernel_svm"] = "logistic"
    algorithm: Literal["amp", "psgd", "dpsgd"] = "amp"
    model_epsilon: ModelEpsilon = 1.0
    delta: float | None = Field(None, ge=0, le=1e-3)
    """At most 1 / training rows. Left out, it is the smaller of 1e-5 and a tenth of that.
    Only `psgd` takes 0."""
    public_schema: Literal["private", "observed"] | DeclaredSchema = "private"
    """Each feature's bounds or categories. `private` learns them, from part of the budget.
    `observed` publishes the dataset's own, with no protection."""
    kernel_features: int = Field(100, ge=1, le=1_000)
    """For `kernel_svm`: the number of random frequencies."""
    kernel_gamma: float | None = Field(None, gt=0, le=1e6)
    """For `kernel_svm`: κ in exp(-κ‖x - x'‖²). Left out, it follows the number of features."""

    @model_validator(mode="after")
    def _valid_delta(self) -> Self:
        if self.delta == 0 and self.algorithm != "psgd":
            raise ValueError(f"{self.algorithm} needs a delta above 0; only psgd takes 0")
        if self.delta == 0 and self.public_schema == "private":
            raise ValueError("learning the schema needs a delta above 0; declare public_schema")
        if self.delta and self.delta < 1e-12:
            raise ValueError("a delta below 1e-12 is past the accuracy of the calibration")
        return self

    def delta_for(self, training_people: int) -> float:
        if self.delta is None:
            return min(1e-5, 0.1 / training_people)
        if self.delta > 1 / training_people:
            raise InputError(
                f"delta: {self.delta:g} is above 1 / {training_people:,} training people, which "
                f"would allow a whole row to be published. Use {1 / training_people:.1e} or less."
            )
        return self.delta

    def schema_cost(self, training_people: int) -> Cost:
        """The part of the budget that goes to learning the schema."""
        if self.public_schema != "private":
            return Cost(0, 0)
        share = _SCHEMA_BUDGET / (self.model_epsilon * training_people)
        share = min(max(share, _LEAST_SCHEMA_SHARE), _MOST_SCHEMA_SHARE)
        return Cost(share * self.model_epsilon, self.delta_for(training_people) / 2)

    def completed(self, description: Description, features: list[str], people: int) -> Self:
        if isinstance(self.public_schema, dict):
            declared_features(self.public_schema, features, description)
        elif self.public_schema == "private":
            for name in features:
                PublicRules(description.spec).require_stated(name, description.summary.rules[name])
        return self.model_copy(update={"delta": self.delta_for(people)})

    def cost(self) -> Cost:
        return Cost(self.model_epsilon, self.delta or 0)

    def with_cost(self, epsilon: float) -> Self:
        return self.model_copy(update={"model_epsilon": epsilon})

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        if isinstance(self.public_schema, dict):
            return declared_features(self.public_schema, list(rules), dataset.description)
        if self.public_schema == "observed":
            return observed_features(dataset.table, rules)
        rows = rows[dataset.sampling.take(rows).one_row_a_person()]
        people = len(rows)
        sample = dataset.take(rows[sample_rows(len(rows), _MOST_SCHEMA_PEOPLE)])
        names = usable_columns(dataset.summary, list(rules))
        features = learn_features(
            {name: partial(as_written, sample, name) for name in names},
            PublicRules(dataset.spec),
            **self.schema_cost(people)._asdict(),
            uniform=system_uniform,
        )
        if not features:
            raise InputError(
                f"public_schema: {people:,} people are too few to learn any feature's range or "
                "categories at this model_epsilon. Declare them, or raise it. The budget is spent."
            )
        return within_limit(features)

    def inputs(self, dataset: Dataset, rules: dict[str, Rule]) -> Table:
        """By the model's own rules, since the dataset's were inferred from its rows."""
        if self.public_schema == "observed":
            return dataset.table
        return {
            name: dataset.table[name]
            if rule.kind == dataset.summary.rules[name].kind and name not in dataset.spelt
            else as_written(dataset, name)
            for name, rule in rules.items()
        }
