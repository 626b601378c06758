"""Each method's settings, and what it declares of itself. The API imports these, so they are free
of torch and LightGBM."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from core.arrays import Ints
from core.datasets.dataset import Dataset, Description
from core.errors import InputError
from core.fairness.target import Target
from core.fields import Name, at_most
from core.model.schema import Feature, answer_features, fit_schema
from core.tables.cells import Rule
from core.tables.columns import Table
from core.tables.names import find_columns

DEFAULT_MAX_GAP = 0.02
DEFAULT_BETA = 0.35
"""At the FairSP paper's 1, our optimizer overshoots on Adult."""
Weight = Annotated[float, Field(ge=0, le=1_000)]


class Cost(NamedTuple):
    """What releasing a model spends of its dataset's privacy budget."""

    epsilon: float
    delta: float


class MethodSettings(Target):
    method: str
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["balanced"] = 0.5
    """The probability above which the unconstrained decision is positive. `balanced` uses the
    positive rate, for rare outcomes."""

    def completed(self, description: Description, features: list[str], people: int) -> Self:
        """Refuse what cannot work, and fill in what follows from the number of training people."""
        return self

    def cost(self) -> Cost | None:
        return None

    def with_cost(self, epsilon: float) -> Self:
        return self

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        """How each column is encoded. By default that is learnt from the training rows."""
        if dataset.labels[rows].min() == dataset.labels[rows].max():
            raise InputError("Every training row has the same label. Too few rows have the other.")
        return fit_schema(dataset.table, rules, rows, dataset.sampling)

    def inputs(self, dataset: Dataset, rules: dict[str, Rule]) -> Table:
        """The cells that the chosen features are read from."""
        return dataset.table


class NetworkSettings(MethodSettings):
    hidden_units: int = Field(64, ge=1, le=1_024)
    steps: int | None = Field(None, ge=1, le=100_000)
    """Batches to train on. Left out, it follows the number of rows."""
    learning_rate: float = Field(0.01, gt=0)


class FairSPSettings(NetworkSettings):
    """Correct the private answers, then train against two adversaries (Chen and others, 2023)."""

    method: Literal["fairsp"] = "fairsp"
    alpha: Weight = 1.0
    """The weight of the private rows' adversary, relative to the clean rows'."""
    beta: Weight = DEFAULT_BETA
    """The weight of both adversaries against the label. More gives a smaller gap."""
    correction: bool = True
    """False takes the private answers as true, as in the paper's ablation."""
    corruption: Literal["estimated", "known"] | None = None
    """Where the corruption matrix comes from. Left out, it is estimated unless the clean rows
    are too few."""


class PlainSettings(NetworkSettings):
    """No fairness term. `vanilla` has the attribute's answers as an input; `remove_s` does not."""

    method: Literal["vanilla", "remove_s"]

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        answers = answer_features(dataset.attribute.columns) if self.method == "vanilla" else []
        return super().choose_features(dataset, rules, rows) + answers

    def inputs(self, dataset: Dataset, rules: dict[str, Rule]) -> Table:
        return dataset.with_answers() if self.method == "vanilla" else dataset.table


class AdversarialSettings(NetworkSettings):
    """One adversary that takes answers as true, on the clean rows, the private rows or both."""

    method: Literal["clean", "private", "clean_private"]
    beta: Weight = DEFAULT_BETA


class RnfSettings(NetworkSettings):
    """Representation neutralization (Du and others, 2021)."""

    method: Literal["rnf"]
    temperature: float = Field(5.0, ge=1, le=100)
    alpha: Weight = 0.035
    """The weight of the penalty on change between two groups' representations."""


class FairRFSettings(NetworkSettings):
    """Decorrelate the prediction from features related to the attribute (Zhao and others, 2022)."""

    method: Literal["fairrf"]
    related_features: Annotated[list[Name], at_most(100)] = []
    """Left out, they are the three most associated with the attribute's answers."""
    eta: Weight = 0.3
    """The weight of the covariance penalty."""
    beta: float = Field(0.5, gt=0, le=1_000)
    """More spreads the penalty more evenly over the features."""

    def completed(self, description: Description, features: list[str], people: int) -> Self:
        find_columns(self.related_features, features, "related_features must name features")
        return self


class CorScaleSettings(NetworkSettings):
    """Constrain the answered groups, with `max_gap` (default 0.02) scaled down for the noise
    (Lamy and others, 2019)."""

    method: Literal["corscale"]


class CalibratedSettings(MethodSettings):
    """Train to `max_gap` (default 0.02) or `min_ratio`, and report the whole trade-off."""

    method: Literal["calibrated"] = "calibrated"
    selection_rate: float | None = Field(None, gt=0, lt=1)
    """The share of positive decisions to hold, in place of `threshold`. With a champion, it is the
    champion's unless you give it."""
    assurance: float | None = Field(None, ge=0.5, le=0.999)
    """The wanted chance that the verdict is `met`. The model aims inside the limit for that."""

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.selection_rate is not None and self.threshold != 0.5:
            raise ValueError("give threshold or selection_rate, not both")
        return self

    def judged_distance(self) -> float:
        """The limit that the verdict is judged by, on the scale of `distance_from_parity`."""
        return self.distance_from_parity() if self.tolerance is None else self.tolerance

    @model_validator(mode="before")
    @classmethod
    def _default_limit(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("max_gap") is given.get("min_ratio") is None:
            return given | {"max_gap": DEFAULT_MAX_GAP}
        return given
