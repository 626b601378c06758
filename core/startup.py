"""Start a process quickly, although it loads large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Keep the garbage collector away from everything that is loaded within this block.

    Libraries make millions of objects that live as long as the process. Walking them takes about a
    third of the time of an import, and would slow every later collection too.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
