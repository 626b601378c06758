"""Each method's settings. The API imports these, so they are free of torch and LightGBM."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from core.datasets.spec import Name, Strict
from core.fairness.target import Target

DEFAULT_MAX_GAP = 0.02
DEFAULT_BETA = 0.35
ModelEpsilon = Annotated[float, Field(ge=0.001, le=10)]
Bound = Annotated[float, Field(ge=-1e30, le=1e30)] | date
Weight = Annotated[float, Field(ge=0, le=1_000)]


class MethodSettings(Target):
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["balanced"] = 0.5
    """The probability above which the unconstrained decision is positive. `balanced` uses the
    positive rate, for rare outcomes."""


class NetworkSettings(MethodSettings):
    hidden_units: int = Field(64, ge=1, le=1_024)
    steps: int | None = Field(None, ge=1, le=100_000)
    """Batches to train on. Left out, it follows the number of rows."""
    learning_rate: float = Field(0.01, gt=0)


class FairSPSettings(NetworkSettings):
    """Correct the private reports, then train against two adversaries (Chen and others, 2023)."""

    method: Literal["fairsp"] = "fairsp"
    alpha: Weight = 1.0
    """The weight of the private rows' adversary, relative to the clean rows'."""
    beta: Weight = DEFAULT_BETA
    """The weight of both adversaries against the label. More gives a smaller gap."""
    correction: bool = True
    """False takes the private reports as true, as in the paper's ablation."""
    corruption: Literal["estimated", "known"] | None = None
    """Where the corruption matrix comes from. Left out, it is estimated unless the clean rows
    are too few."""


class PlainSettings(NetworkSettings):
    """No fairness term. `vanilla` has the reported attribute as an input; `remove_s` does not."""

    method: Literal["vanilla", "remove_s"]


class AdversarialSettings(NetworkSettings):
    """One adversary that takes reports as true, on the clean rows, the private rows or both."""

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
    related_features: list[Name] = Field([], max_length=100)
    """Left out, they are the three most associated with the reported attribute."""
    eta: Weight = 0.3
    """The weight of the covariance penalty."""
    beta: float = Field(0.5, gt=0, le=1_000)
    """More spreads the penalty more evenly over the features."""


class CorScaleSettings(NetworkSettings):
    """Constrain the reported groups, with `max_gap` (default 0.02) scaled down for the noise
    (Lamy and others, 2019)."""

    method: Literal["corscale"]


class CalibratedSettings(MethodSettings):
    """Train to `max_gap` (default 0.02) or `min_ratio`, and report the whole trade-off."""

    method: Literal["calibrated"] = "calibrated"

    @model_validator(mode="before")
    @classmethod
    def _default_limit(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("max_gap") is given.get("min_ratio") is None:
            return given | {"max_gap": DEFAULT_MAX_GAP}
        return given


class Bounds(Strict):
    """A number's or a date's public range. Values outside it are clamped."""

    min: Bound
    max: Bound

    @property
    def numbers(self) -> list[float]:
        ends = (self.min, self.max)
        return [(end - date(1970, 1, 1)).days if isinstance(end, date) else end for end in ends]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if (
            isinstance(self.min, date) != isinstance(self.max, date)
            or self.numbers[0] >= self.numbers[1]
        ):
            raise ValueError("min must be less than max, and both numbers or both dates")
        return self


class Categories(Strict):
    """A category's public values. Any other value counts as none of them."""

    categories: list[Name] = Field(min_length=1, max_length=1_000)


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


AnySettings = (
    FairSPSettings
    | CalibratedSettings
    | PlainSettings
    | AdversarialSettings
    | RnfSettings
    | FairRFSettings
    | CorScaleSettings
    | DpMarginSettings
)


def with_default_method(given: Any) -> Any:
    if isinstance(given, dict) and given.get("method") is None:
        limited = given.get("max_gap") is not None or given.get("min_ratio") is not None
        return given | {"method": "calibrated" if limited else "fairsp"}
    return given
