"""The body of a request for an experiment, and of each run that it is split into.

An experiment compares training methods by adding random noise to people's true groups, such as
their sex. *Epsilon* sets the noise (smaller is noisier), and the *clean ratio* is the share of
people who get none. A *cell* of the experiment's grid is one method at one epsilon and one clean
ratio, and a *run* trains a cell's model under one seed.
"""

from itertools import product
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, model_validator

from core.fields import Epsilon, Fraction, Name, Seed, Strict, at_most
from core.jobs.requests import OnDataset
from core.jobs.training.request import Split, TestFraction
from core.methods.catalogue import Method
from core.methods.dp_margin.settings import ModelEpsilon

_AXIS = at_most(100_000)
"""The most values on one axis of the grid. It only bounds the request's size: the limit on the
number of runs is far lower, unless the operator has raised it."""


class RunRequest(Strict):
    """One run of an experiment."""

    cell: int
    """The number of the run's cell in the grid."""
    settings: Method
    epsilon: float
    column_epsilons: list[float] = []
    """Each sensitive column's epsilon, if they differ. `epsilon` is then their mean."""
    clean_ratio: float
    split: Split


class ExperimentRequest(OnDataset):
    """Train every method at every epsilon, clean ratio and seed, on a `simulate` dataset."""

    name: Name | None = None
    """A title for people. It heads the report."""
    methods: Annotated[list[Method], at_most(10_000)] = Field(min_length=1)
    epsilons: Annotated[list[Epsilon], _AXIS] = []
    """The privacy budgets to try. Each applies to every sensitive column. Left out, each column
    keeps its own."""
    clean_ratios: Annotated[list[Fraction], _AXIS] = []
    """The shares of the people who answer truthfully. Left out, it is the dataset's own share."""
    seeds: Annotated[list[Seed], _AXIS] = Field([5, 7, 11, 19, 29], min_length=1)
    """Each seed fixes one split and one randomization, which every method shares."""
    model_epsilons: Annotated[list[ModelEpsilon], _AXIS] = []
    """Run each `dp_margin` method at each of these budgets."""
    test_fraction: TestFraction = 0.2

    @model_validator(mode="after")
    def _grid_is_sound(self) -> Self:
        """Refuse an axis that repeats a value, or that no method can use."""
        for name in ("epsilons", "clean_ratios", "seeds", "model_epsilons"):
            if len(set(values := getattr(self, name))) < len(values):
                raise ValueError(f"{name} lists a value twice")
        if self.model_epsilons and not any(method.cost() for method in self.methods):
            raise ValueError("model_epsilons needs a dp_margin method")
        return self

    def _budgets(self, method: Method) -> list[float]:
        """Return the `model_epsilons` to try a method at. They apply only to a method that trains a
        differentially private model, and so has a privacy `cost`."""
        return self.model_epsilons if method.cost() else []

    def count_runs(self) -> int:
        """Return the number of runs in the grid, without making them."""
        variants = sum(len(self._budgets(method)) or 1 for method in self.methods)
        return variants * (len(self.epsilons) or 1) * len(self.clean_ratios) * len(self.seeds)

    def runs(self, column_epsilons: list[float]) -> list[RunRequest]:
        """Return the grid's runs. `column_epsilons` are the dataset's, for a grid with none."""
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
