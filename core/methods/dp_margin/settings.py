"""The settings of `dp_margin`, and what it declares: its own encoder, and a cost."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from core.arrays import Ints
from core.datasets.dataset import Dataset, Description
from core.errors import InputError
from core.fields import Name
from core.methods.dp_margin.schema import Bounds, Categories, declared_features, observed_features
from core.methods.settings import Cost, MethodSettings
from core.model.schema import Feature
from core.tables.cells import Rule

ModelEpsilon = Annotated[float, Field(ge=0.001, le=10)]


class DpMarginSettings(MethodSettings):
    """A margin classifier that protects every training row (Ruan and others, 2022)."""

    method: Literal["dp_margin"]
    model: Literal["logistic", "linear_svm", "kernel_svm"] = "logistic"
    algorithm: Literal["amp", "psgd", "dpsgd"] = "amp"
    model_epsilon: ModelEpsilon = 1.0
    delta: float | None = Field(None, ge=0, le=1e-3)
    """At most 1 / training rows. Left out, it is the smaller of 1e-5 and a tenth of that.
    Only `psgd` takes 0."""
    public_schema: Literal["observed"] | dict[Name, Bounds | Categories]
    """Each feature's bounds or categories. `observed` declares the dataset's own to be public."""
    kernel_features: int = Field(100, ge=1, le=1_000)
    """For `kernel_svm`: the number of random frequencies."""
    kernel_gamma: float | None = Field(None, gt=0, le=1e6)
    """For `kernel_svm`: κ in exp(-κ‖x - x'‖²). Left out, it follows the number of features."""

    @model_validator(mode="after")
    def _valid_delta(self) -> Self:
        if self.delta == 0 and self.algorithm != "psgd":
            raise ValueError(f"{self.algorithm} needs a delta above 0; only psgd takes 0")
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

    def completed(self, description: Description, features: list[str], people: int) -> Self:
        if self.public_schema != "observed":
            rules = description.summary.rules
            declared_features(self.public_schema, features, description.spec, rules)
        return self.model_copy(update={"delta": self.delta_for(people)})

    def cost(self) -> Cost:
        return Cost(self.model_epsilon, self.delta or 0)

    def with_cost(self, epsilon: float) -> Self:
        return self.model_copy(update={"model_epsilon": epsilon})

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        if self.public_schema == "observed":
            return observed_features(dataset.table, rules)
        return declared_features(self.public_schema, list(rules), dataset.spec, rules)
