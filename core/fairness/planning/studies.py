"""The people of a planned study: a row for each kind of person, with its chance as its count."""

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
class Learnt:
    """What a study may learn of a person."""

    chances: Floats
    """By true group and pattern."""
    weights: Floats
    """By pattern and group."""
    is_private: Floats
    """By pattern: 1 or 0."""

    def or_disclosed(self, clean_ratio: float) -> "Learnt":
        groups = np.eye(len(self.chances))
        return Learnt(
            np.hstack([(1 - clean_ratio) * self.chances, clean_ratio * groups]),
            np.vstack([self.weights, groups]),
            np.append(self.is_private, np.zeros(len(groups))),
        )

    def of_column(self, sizes: list[int], place: int) -> "Learnt":
        """With that column's values as the groups."""
        others = tuple(1 + at for at in range(len(sizes)) if at != place)
        return replace(self, weights=self.weights.reshape(-1, *sizes).sum(axis=others))

    def membership(self) -> Membership:
        weights, classes = self.weights, self.is_private.astype(np.int64)
        pattern = np.arange(len(weights))
        return Membership(pattern, weights, np.ones_like(weights), classes, np.zeros_like(weights))


def per_column(sizes: list[int], epsilon: float) -> Learnt:
    """Each column is randomized on its own, at an equal part of epsilon."""
    channels = [channel(epsilon / len(sizes), [1] * size) for size in sizes]
    noise, inverse = reduce(np.kron, channels), reduce(np.kron, map(np.linalg.inv, channels))
    return Learnt(noise, inverse, np.ones(len(noise)))


def joint(sizes: list[int], epsilon: float) -> Learnt:
    """There are too many sets to list. These few patterns have the same means and covariances.

    Given whether it holds the truth, a set's wrong values are a simple random sample. That has the
    covariance of a step, up or down, towards any one of them.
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
        np.insert(own, truth, holds_truth, axis=1)
        for truth in range(values)
        for holds_truth, own in included
    ]
    weights = (np.vstack(by_truth) - noise.other_chance) / (noise.truth_chance - noise.other_chance)
    return Learnt(np.kron(np.eye(values), chances), weights, np.ones(len(weights)))


def beside_probabilities(answers: Learnt, shares: Floats, strength: float, asked: float) -> Learnt:
    """A share `asked` of the people answer. The probabilities are taken to be certain for a share
    `strength` of the people and blind for the rest, which explains that share of the variance."""
    groups, patterns = answers.chances.shape
    guesses = np.vstack([np.eye(groups), shares])
    of_guesses = np.hstack([strength * np.eye(groups), np.full((groups, 1), 1 - strength)])
    of_answers = np.hstack([asked * answers.chances, np.full((groups, 1), 1 - asked)])
    chances = (of_guesses[:, :, None] * of_answers[:, None, :]).reshape(groups, -1)
    occurring = np.flatnonzero(chances.any(axis=0))
    guess, answer = np.divmod(occurring, patterns + 1)
    guessed = Learnt(chances, guesses[guess], np.zeros(len(guess))).membership()
    answered = answers.membership().take(np.minimum(answer, patterns - 1))
    weights = augmented(answered, guessed, (answer < patterns) / asked).weights
    return Learnt(chances[:, occurring], weights, np.zeros(len(weights)))


def one_person(learnt: Learnt, shares: Floats, rates: Floats) -> GroupedDecisions:
    """`shares` and `rates` are by true group."""
    chances = np.stack([shares * (1 - rates), shares * rates]) @ learnt.chances
    decisions, patterns = np.nonzero(chances)
    return GroupedDecisions(
        [f"group {place + 1}" for place in range(learnt.weights.shape[1])],
        learnt.membership().take(patterns),
        labels=np.zeros_like(patterns),
        decisions=decisions.astype(bool),
        sampling=Sampling(len(patterns), counts=chances[decisions, patterns]),
    )
