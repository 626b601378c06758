"""Random numbers for privacy, read straight from the operating system."""

import os
from collections.abc import Callable

import numpy as np
import scipy  # It loads its parts on first use, which keeps the command line quick.

from core.arrays import Floats, Ints

Uniform = Callable[[int], Floats]
"""Gives that many independent numbers from (0, 1). Only simulations pass a seeded one."""


def system_uniform(count: int) -> Floats:
    bits = np.frombuffer(os.urandom(8 * count), dtype=np.uint64) >> np.uint64(12)
    return (bits + 0.5) / 2.0**52


def secret_order(count: int) -> Ints:
    """A random order of that many places.

    Each place is packed under random bits, since sorting values is quicker than sorting places.
    """
    width = count.bit_length()
    bits = np.frombuffer(os.urandom(8 * count), dtype=np.int64) << width
    return np.sort(bits | np.arange(count)) & ((1 << width) - 1)


def gaussian(count: int, scale: float, uniform: Uniform) -> Floats:
    return scale * scipy.special.ndtri(uniform(count))


def binomial(trials: Ints, chance: Floats | float, uniform: Uniform) -> Ints:
    """One uniform number for each count, through the inverse of its distribution function."""
    return np.asarray(scipy.stats.binom.ppf(uniform(len(trials)), trials, chance), dtype=np.int64)


def laplace(scale: float, uniform: Uniform) -> float:
    first, second = uniform(2)
    return scale * float(np.log(first / second))
