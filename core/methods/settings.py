"""The settings of each training method, and the hooks by which a method adapts a training job.

The *attribute* is what people are compared by, such as sex, and each of its values is a *group*. A
row's *answer* is the group that the person reported. It is *clean* if it is the truth, and
*private* if it was randomized: replaced by another group with some chance, to protect the person. A
smaller *epsilon* makes that chance higher.

A *limit* caps the gap (`max_gap`), or sets a floor on the ratio of the groups' rates (`min_ratio`).
The *gap* is the highest group's rate of positive decisions minus the lowest's. An *adversary* is a
model that tries to tell a row's group from a network's hidden layer, and that the network learns to
defeat.

The API imports this file, so it must not import torch or LightGBM.
"""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from core.arrays import Ints
from core.datasets.dataset import Dataset, Description
from core.errors import InputError
from core.fairness.target import Target
from core.fields import Name, at_most
from core.model.schema import Feature, answer_features, fit_schema
from core.tables.cells import Rule, fold
from core.tables.columns import Table
from core.tables.names import find_columns

DEFAULT_MAX_GAP = 0.02
"""The gap that `calibrated` and `corscale` train to if the request names no limit: two points. A
tighter one costs more accuracy, and takes more rows to confirm."""
DEFAULT_BETA = 0.35
"""The default weight of the adversaries' loss against the label's. It is below the FairSP paper's
1, at which our optimizer overshoots on the Adult dataset."""
Weight = Annotated[float, Field(ge=0, le=1_000)]
"""The type of a setting that multiplies one term of a training loss."""


class Cost(NamedTuple):
    """The ε and δ of differential privacy that releasing a model spends of its dataset's budget."""

    epsilon: float
    delta: float


class MethodSettings(Target):
    """The settings and hooks that every method has. `Target` adds the fairness limit's fields."""

    method: str
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["balanced"] = 0.5
    """The probability above which the unconstrained decision is positive. `balanced` uses the
    positive rate, for rare outcomes."""

    def checked_for_dataset(
        self, description: Description, features: list[str], people: int
    ) -> Self:
        """Return these settings, checked against the dataset and with its defaults filled in.

        `people` is the number of training people. A method overrides this to refuse what cannot
        work before the job is queued.
        """
        return self

    def without_features(self, names: list[str]) -> Self:
        """Return these settings without what they say of features that the model must not use."""
        return self

    def cost(self) -> Cost | None:
        """Return the privacy budget that a model spends, or None if it gives no such guarantee."""
        return None

    def with_cost(self, epsilon: float) -> Self:
        """Return these settings with a privacy budget of `epsilon`, if the method has a budget."""
        return self

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        """Return how each column is encoded for the model, learnt from the training `rows`.

        `rules` names the feature columns, and says how each one's cells are parsed.
        """
        if dataset.labels[rows].min() == dataset.labels[rows].max():
            raise InputError("Every training row has the same label. Too few rows have the other.")
        return fit_schema(dataset.table, rules, rows, dataset.sampling)

    def inputs(self, dataset: Dataset, rules: dict[str, Rule]) -> Table:
        """Return the table that the model's features are read from.

        It is the dataset's table, unless a method needs other columns or another form of them.
        """
        return dataset.table


class NetworkSettings(MethodSettings):
    """The settings that all the methods that train a neural network share."""

    hidden_units: int = Field(64, ge=1, le=1_024)
    """The width of the network's one hidden layer."""
    steps: int | None = Field(None, ge=1, le=100_000)
    """The number of batches to train on. Left out, it follows the number of rows."""
    learning_rate: float = Field(0.01, gt=0)
    """The optimizer's first step size, which falls to zero over the training."""


class FairSPSettings(NetworkSettings):
    """Correct the private answers, then train against two adversaries (Chen and others, 2023)."""

    method: Literal["fairsp"] = "fairsp"
    alpha: Weight = 1.0
    """The weight of the private rows' adversary, relative to the clean rows'."""
    beta: Weight = DEFAULT_BETA
    """The weight of both adversaries against the label. More gives a smaller gap."""
    correction: bool = True
    """Whether to correct the private answers. False takes them as true, as in the paper's
    ablation."""
    corruption: Literal["estimated", "known"] | None = None
    """Where the corruption matrix, each group's chance of each answer, comes from: `estimated` from
    the rows, or `known` from epsilon. Left out, it is estimated unless the clean rows are too
    few."""


class PlainSettings(NetworkSettings):
    """Train a network with no fairness term.

    `vanilla` has the attribute's answers as an input, and `remove_s` does not.
    """

    method: Literal["vanilla", "remove_s"]

    def choose_features(
        self, dataset: Dataset, rules: dict[str, Rule], rows: Ints
    ) -> list[Feature]:
        """Return the usual features, and for `vanilla` the attribute's answers too."""
        answers = answer_features(dataset.attribute.columns) if self.method == "vanilla" else []
        return super().choose_features(dataset, rules, rows) + answers

    def inputs(self, dataset: Dataset, rules: dict[str, Rule]) -> Table:
        """Return the dataset's table, with the attribute's answers added for `vanilla`."""
        return dataset.with_answers() if self.method == "vanilla" else dataset.table


class AdversarialSettings(NetworkSettings):
    """Train against one adversary that takes the answers as true.

    The method's name says whether it uses the clean rows, the private rows or both.
    """

    method: Literal["clean", "private", "clean_private"]
    beta: Weight = DEFAULT_BETA
    """The weight of the adversary against the label. More gives a smaller gap."""


class RnfSettings(NetworkSettings):
    """Retrain a network's last layer on blends of rows from different groups.

    This is representation neutralization (Du and others, 2021).
    """

    method: Literal["rnf"]
    temperature: float = Field(5.0, ge=1, le=100)
    """What the first network's logits are divided by, to soften the targets of the retraining."""
    alpha: Weight = 0.035
    """The weight of the penalty on change between two groups' representations."""


class FairRFSettings(NetworkSettings):
    """Decorrelate the prediction from features related to the attribute (Zhao and others, 2022)."""

    method: Literal["fairrf"]
    related_features: Annotated[list[Name], at_most(100)] = []
    """The features to decorrelate the prediction from. Left out, they are the three most associated
    with the attribute's answers."""
    eta: Weight = 0.3
    """The weight of the covariance penalty."""
    beta: float = Field(0.5, gt=0, le=1_000)
    """How evenly the penalty is spread over the related features. More is more even."""

    def checked_for_dataset(
        self, description: Description, features: list[str], people: int
    ) -> Self:
        """Refuse `related_features` that are not features, and return the settings unchanged."""
        find_columns(self.related_features, features, "related_features must name features")
        return self

    def without_features(self, names: list[str]) -> Self:
        """Return these settings with none of these features among the related ones."""
        dropped = set(map(fold, names))
        related = [name for name in self.related_features if fold(name) not in dropped]
        return self.model_copy(update={"related_features": related})


class CorScaleSettings(NetworkSettings):
    """Limit the gap between the groups as they were answered (Lamy and others, 2019).

    The limit is `max_gap` (default 0.02), scaled down because noise makes a gap look smaller.
    """

    method: Literal["corscale"]


class CalibratedSettings(MethodSettings):
    """Train to `max_gap` (default 0.02) or `min_ratio`, and report the whole trade-off."""

    method: Literal["calibrated"] = "calibrated"
    selection_rate: float | None = Field(None, gt=0, lt=1)
    """The share of positive decisions to hold, in place of `threshold`. With a champion (the model
    in use), it is the champion's unless you give it."""
    assurance: float | None = Field(None, ge=0.5, le=0.999)
    """The wanted chance that the report's verdict on the limit is `met`. The model aims inside the
    limit for that."""

    @model_validator(mode="after")
    def _refuse_threshold_with_selection_rate(self) -> Self:
        """Refuse both together, since each sets where decisions turn positive."""
        if self.selection_rate is not None and self.threshold != 0.5:
            raise ValueError("give threshold or selection_rate, not both")
        return self

    def judged_distance(self) -> float:
        """Return the limit that the report judges the model by, as a distance from equal rates.

        That is `tolerance` if it is given, and otherwise `max_gap` or 1 - `min_ratio`.
        """
        return self.distance_from_parity() if self.tolerance is None else self.tolerance

    @model_validator(mode="before")
    @classmethod
    def _default_limit(cls, fields: Any) -> Any:
        """Fill in the default `max_gap`, if the request names neither kind of limit."""
        if (
            isinstance(fields, dict)
            and fields.get("max_gap") is None
            and fields.get("min_ratio") is None
        ):
            return fields | {"max_gap": DEFAULT_MAX_GAP}
        return fields
