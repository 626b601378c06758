"""The settings of `dp_margin`, the method whose model is differentially private for every row.

Its budget is (`model_epsilon`, `delta`). The model's file publishes a *schema*, each feature's
range or categories, so the usual encoding, which is learnt freely from the rows, would leak. These
settings therefore choose the features themselves, and by default spend part of the budget on that.
"""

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
    require_few_inputs,
    usable_columns,
)
from core.methods.settings import Cost, MethodSettings
from core.model.schema import Feature
from core.privacy.noise import system_uniform
from core.tables.cells import Rule, fold
from core.tables.columns import Table

ModelEpsilon = Annotated[float, Field(ge=0.001, le=10)]
"""The type of a model's privacy budget ε. The calibration of `amp` is not valid much beyond 10."""
DeclaredSchema = Annotated[dict[Name, Bounds | Categories], at_most(2_500)]
"""The type of a schema that the user gives: each column's name, with its range or categories."""
_SCHEMA_BUDGET = 5_000
"""The epsilon to spend on learning the schema is this, divided by the number of people. On a dozen
columns, that much finds the categories that about 3% of the people have."""
_MIN_SCHEMA_SHARE = 0.05
"""The least share of `model_epsilon` that the schema gets. On a large table that finds rarer
categories too, at little cost to the coefficients."""
_MAX_SCHEMA_SHARE = 0.5
"""The largest share of `model_epsilon` that the schema gets, so that on a small table the
coefficients keep at least half."""
_MAX_SCHEMA_PEOPLE = 200_000
"""The most people that the schema is learnt from. More would find rarer categories, and take longer
to read."""


class DpMarginSettings(MethodSettings):
    """Train a classifier with differential privacy for every row (Ruan and others, 2022)."""

    method: Literal["dp_margin"]
    model: Literal["logistic", "linear_svm", "kernel_svm"] = "logistic"
    """The classifier: logistic regression, a linear SVM, or an SVM with a Gaussian kernel."""
    algorithm: Literal["amp", "psgd", "dpsgd"] = "amp"
    """The private learner: approximate minima perturbation, permutation SGD, or DP-SGD."""
    model_epsilon: ModelEpsilon = 1.0
    """The ε of the model's guarantee. A smaller one means more noise."""
    delta: float | None = Field(None, ge=0, le=1e-3)
    """The δ of the model's guarantee, at most 1 / training rows. Left out, it is the smaller of
    1e-5 and a tenth of that. Only `psgd` takes 0."""
    public_schema: Literal["private", "observed"] | DeclaredSchema = "private"
    """Each feature's bounds or categories. `private` learns them, from part of the budget.
    `observed` publishes the dataset's own, with no protection."""
    kernel_features: int = Field(100, ge=1, le=1_000)
    """For `kernel_svm`: the number of random frequencies."""
    kernel_gamma: float | None = Field(None, gt=0, le=1e6)
    """For `kernel_svm`: κ in exp(-κ‖x - x'‖²). Left out, it follows the number of features."""

    @model_validator(mode="after")
    def _valid_delta(self) -> Self:
        """Refuse a delta that the chosen learner or schema cannot work with."""
        if self.delta == 0 and self.algorithm != "psgd":
            raise ValueError(f"{self.algorithm} needs a delta above 0; only psgd takes 0")
        if self.delta == 0 and self.public_schema == "private":
            raise ValueError("learning the schema needs a delta above 0; declare public_schema")
        if self.delta and self.delta < 1e-12:
            raise ValueError("a delta below 1e-12 is past the accuracy of the calibration")
        return self

    def delta_for(self, training_people: int) -> float:
        """Return the delta for this many people: the default, or the given one if it is safe."""
        if self.delta is None:
            return min(1e-5, 0.1 / training_people)
        if self.delta > 1 / training_people:
            raise InputError(
                f"delta: {self.delta:g} is above 1 / {training_people:,} training people, which "
                f"would allow a whole row to be published. Use {1 / training_people:.1e} or less."
            )
        return self.delta

    def schema_cost(self, training_people: int) -> Cost:
        """Return the part of the budget that goes to learning the schema."""
        if self.public_schema != "private":
            return Cost(0, 0)
        share = _SCHEMA_BUDGET / (self.model_epsilon * training_people)
        share = min(max(share, _MIN_SCHEMA_SHARE), _MAX_SCHEMA_SHARE)
        return Cost(share * self.model_epsilon, self.delta_for(training_people) / 2)

    def checked_for_dataset(
        self, description: Description, features: list[str], people: int
    ) -> Self:
        """Refuse a schema that does not suit the dataset, and return these with `delta` set."""
        if isinstance(self.public_schema, dict):
            declared_features(self.public_schema, features, description)
        elif self.public_schema == "private":
            for name in features:
                PublicRules(description.spec, name).require_stated(description.summary.rules[name])
        return self.model_copy(update={"delta": self.delta_for(people)})

    def without_features(self, names: list[str]) -> Self:
        """Return these settings with no entry for these features in a declared schema."""
        if not isinstance(self.public_schema, dict):
            return self
        dropped, entries = set(map(fold, names)), self.public_schema.items()
        schema = {name: entry for name, entry in entries if fold(name) not in dropped}
        return self.model_copy(update={"public_schema": schema})

    def cost(self) -> Cost:
        """Return the whole budget that releasing the model spends, the schema's part included."""
        return Cost(self.model_epsilon, self.delta or 0)

    def with_cost(self, epsilon: float) -> Self:
        """Return these settings with `epsilon` as their `model_epsilon`."""
        return self.model_copy(update={"model_epsilon": epsilon})

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        """Return each column's encoding: declared, observed, or learnt privately from `rows`.

        `rules` names the feature columns, and says how the dataset parsed each one.
        """
        if isinstance(self.public_schema, dict):
            return declared_features(self.public_schema, list(rules), dataset.description)
        if self.public_schema == "observed":
            return observed_features(dataset.table, rules)
        rows = rows[dataset.sampling.take(rows).one_row_per_person()]
        people = len(rows)
        sample = dataset.take(rows[sample_rows(len(rows), _MAX_SCHEMA_PEOPLE)])
        names = usable_columns(dataset.summary, list(rules))
        features = learn_features(
            {name: partial(as_written, sample, name) for name in names},
            dataset.spec,
            **self.schema_cost(people)._asdict(),
            uniform=system_uniform,
        )
        if not features:
            raise InputError(
                f"public_schema: {people:,} people are too few to learn any feature's range or "
                "categories at this model_epsilon. Declare them, or raise it. The budget is spent."
            )
        return require_few_inputs(features)

    def inputs(self, dataset: Dataset, rules: dict[str, Rule]) -> Table:
        """Return the columns that the model reads, in a form that its `rules` can parse.

        The dataset stores each column already parsed, in a way that was inferred from all its rows.
        One person's cell could thus change how everyone's are read, which the guarantee does not
        allow for. So wherever the model's rule might read a column differently, it is given the
        column's text.
        """
        if self.public_schema == "observed":
            return dataset.table
        table = {}
        for name, rule in rules.items():
            # The stored values will do if both rules read the column as the same type (number, date
            # or category), and it is not in `dataset.spelt`. That holds the original text of
            # numbers and dates that another rule might read differently.
            same_kind = rule.kind == dataset.summary.rules[name].kind
            if same_kind and name not in dataset.spelt:
                table[name] = dataset.table[name]
            else:
                table[name] = as_written(dataset, name)
        return table
