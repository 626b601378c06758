"""Random numbers for privacy, read straight from the operating system.

Each sampler takes its source of uniform numbers as an argument, so that a simulation can pass a
seeded one. Noise that protects real people must never be reproducible from a seed.
"""

import os
from collections.abc import Callable

import numpy as np
import scipy  # It loads its parts on first use, which keeps the command line quick.

from core.arrays import Floats, Ints

Uniform = Callable[[int], Floats]
"""A function that returns the given number of independent uniform draws from (0, 1). Only
simulations pass a seeded one."""


def system_uniform(count: int) -> Floats:
    """Return `count` uniform draws from the operating system's secure generator.

    Each is the middle of one of 2^52 equal steps, so it is never exactly 0 or 1.
    """
    bits = np.frombuffer(os.urandom(8 * count), dtype=np.uint64) >> np.uint64(12)
    return (bits + 0.5) / 2.0**52


def secret_order(count: int) -> Ints:
    """Return a random permutation of the indices below `count`, which no seed can reproduce.

    Each index is packed into the low bits of a random integer, and the integers are sorted. That is
    quicker than an argsort of random keys.
    """
    index_bits = count.bit_length()
    random_high_bits = np.frombuffer(os.urandom(8 * count), dtype=np.int64) << index_bits
    return np.sort(random_high_bits | np.arange(count)) & ((1 << index_bits) - 1)


def gaussian(count: int, scale: float, uniform: Uniform) -> Floats:
    """Return `count` normal draws with a mean of zero and a standard deviation of `scale`."""
    return scale * scipy.special.ndtri(uniform(count))


def binomial(trials: Ints, chance: Floats | float, uniform: Uniform) -> Ints:
    """Return a binomial draw for each entry of `trials`, with this chance of success.

    Each takes one uniform number, which goes through the inverse of the distribution function.
    """
    return np.asarray(scipy.stats.binom.ppf(uniform(len(trials)), trials, chance), dtype=np.int64)


def laplace(scale: float, uniform: Uniform) -> float:
    """Return one Laplace draw with a mean of zero, as the difference of two exponential draws."""
    first, second = uniform(2)
    return scale * float(np.log(first / second))
