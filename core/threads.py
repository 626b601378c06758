"""Use a second core where two steps do not need each other."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def run_in_parallel(threads: int, first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """Call two functions and return both results: in parallel if `threads` is 2 or more."""
    if threads < 2:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        second_result = pool.submit(second)
        return first(), second_result.result()
