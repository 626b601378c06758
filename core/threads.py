"""Use a second core where two steps do not need each other."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def together(threads: int, first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """Both results. With one thread they take turns."""
    if threads < 2:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()
