"""Model the data that a planned study would collect, so that its precision can be worked out.

Each person's *answer* is the group that they report, such as their sex. They either *disclose* it
truthfully, or *randomize* it for privacy, with more noise at a smaller epsilon.

A *pattern* is one thing that the study may learn of a person's group, such as one randomized
answer. It comes with a *membership weight* for each group, whose expectation is 1 for a member and
0 otherwise. `sizes` is the number of values of each sensitive column, and the groups are all their
combinations.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from core.arrays import Floats
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.interface import Membership
from core.fairness.membership.probabilities import augmented
from core.fairness.sampling import Sampling
from core.privacy.randomized_response import channel
from core.privacy.subset_selection import SubsetSelection


@dataclass(frozen=True)
class AnswerModel:
    """The patterns that a study may observe, with their chances and their membership weights."""

    chances: Floats
    """The chance that a member of each group shows each pattern. The array has a row for each true
    group and a column for each pattern."""
    weights: Floats
    """The membership weights, with a row for each pattern and a column for each group."""
    is_private: Floats
    """For each pattern, 1 if it is a randomized answer and 0 if not."""

    def or_disclosed(self, clean_ratio: float) -> "AnswerModel":
        """Return the model in which a random share `clean_ratio` of the people disclose."""
        groups = np.eye(len(self.chances))
        return AnswerModel(
            np.hstack([(1 - clean_ratio) * self.chances, clean_ratio * groups]),
            np.vstack([self.weights, groups]),
            np.append(self.is_private, np.zeros(len(groups))),
        )

    def of_column(self, sizes: list[int], column: int) -> "AnswerModel":
        """Return the model whose groups are the values of one sensitive column, by its index."""
        other_axes = tuple(1 + index for index in range(len(sizes)) if index != column)
        return replace(self, weights=self.weights.reshape(-1, *sizes).sum(axis=other_axes))

    def membership(self) -> Membership:
        """Return a membership that has one row for each pattern."""
        weights, classes = self.weights, self.is_private.astype(np.int64)
        pattern = np.arange(len(weights))
        return Membership(pattern, weights, np.ones_like(weights), classes, np.zeros_like(weights))


def per_column(sizes: list[int], epsilon: float) -> AnswerModel:
    """Return the model in which each column is randomized alone, with an equal part of epsilon."""
    channels = [channel(epsilon / len(sizes), [1] * size) for size in sizes]
    noise, inverse = reduce(np.kron, channels), reduce(np.kron, map(np.linalg.inv, channels))
    return AnswerModel(noise, inverse, np.ones(len(noise)))


def joint(sizes: list[int], epsilon: float) -> AnswerModel:
    """Return the model in which all columns are randomized together, by subset selection.

    The answer is then a random set of groups, which is likelier to hold the true group than any
    other (Ye and Barg, 2018). There are too many sets to list. But a plan needs only the weights'
    means and covariances, so a few made-up patterns that match those stand in for the sets.

    Given whether a set holds the true group, its wrong groups are a simple random sample. The
    made-up patterns start from the mean of that sample's 0/1 indicators, and move by `step` toward
    or away from one wrong group. The size of `step` gives them the sample's covariance.
    """
    noise = SubsetSelection(math.prod(sizes), epsilon)
    if noise.size == 1:
        return per_column([noise.values], epsilon)
    values, others = noise.values, noise.values - 1
    included, chances = [], []
    for holds_truth, chance in ((1, noise.truth_chance), (0, 1 - noise.truth_chance)):
        wrong = noise.size - holds_truth
        step = math.sqrt(wrong * (others - wrong) / (others - 1))
        towards = np.eye(others) - 1 / others
        included.append((holds_truth, wrong / others + step * np.vstack([towards, -towards])))
        chances += [chance / (2 * others)] * (2 * others)
    by_truth = [
        np.insert(wrong_values, truth, holds_truth, axis=1)
        for truth in range(values)
        for holds_truth, wrong_values in included
    ]
    weights = (np.vstack(by_truth) - noise.other_chance) / (noise.truth_chance - noise.other_chance)
    return AnswerModel(np.kron(np.eye(values), chances), weights, np.ones(len(weights)))


def beside_probabilities(
    answers: AnswerModel, shares: Floats, strength: float, asked: float
) -> AnswerModel:
    """Return the model of a study that has a guess at everyone's group, and asks only some people.

    The guesses are probabilities of each group from an outside source, such as names. A random
    share `asked` of the people also answer, as `answers` describes. A pattern is then a guess
    together with an answer, or with none.

    Only the guesses' `strength` is known: the share of the variance of membership that they
    explain. To match it, a guess is taken to be certain and right for that share of the people, and
    to be just the groups' overall `shares` for the rest.
    """
    groups, patterns = answers.chances.shape
    guesses = np.vstack([np.eye(groups), shares])
    guess_chances = np.hstack([strength * np.eye(groups), np.full((groups, 1), 1 - strength)])
    answer_chances = np.hstack([asked * answers.chances, np.full((groups, 1), 1 - asked)])
    chances = (guess_chances[:, :, None] * answer_chances[:, None, :]).reshape(groups, -1)
    occurring = np.flatnonzero(chances.any(axis=0))
    guess, answer = np.divmod(occurring, patterns + 1)
    guessed = AnswerModel(chances, guesses[guess], np.zeros(len(guess))).membership()
    answered = answers.membership().take(np.minimum(answer, patterns - 1))
    weights = augmented(answered, guessed, (answer < patterns) / asked).weights
    return AnswerModel(chances[:, occurring], weights, np.zeros(len(weights)))


def one_person(model: AnswerModel, shares: Floats, rates: Floats) -> GroupedDecisions:
    """Return the expected data of a study of one person, which the planner scales up to any size.

    It has a row for each possible pattern and decision. A row's count, the number of people that it
    stands for, is the chance of that pair, so the counts add up to 1. `shares` has each true
    group's share of the people, and `rates` its rate of positive decisions.
    """
    chances = np.stack([shares * (1 - rates), shares * rates]) @ model.chances
    decisions, patterns = np.nonzero(chances)
    return GroupedDecisions(
        [f"group {index + 1}" for index in range(model.weights.shape[1])],
        model.membership().take(patterns),
        labels=np.zeros_like(patterns),
        decisions=decisions.astype(bool),
        sampling=Sampling(len(patterns), counts=chances[decisions, patterns]),
    )
