"""Fairness statistics from arrays: each group's means, their comparisons, and the verdict.

`audit` and `compare_amounts` are for use as a library, and `docs/library.md` is their manual. The
service calls the modules beneath them. `docs/statistics.md` derives each formula, and docstrings
cite it by section.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["AmountComparison", "Audit", "audit", "compare_amounts"]

if TYPE_CHECKING:
    from core.fairness.library.api import AmountComparison, Audit, audit, compare_amounts
else:

    def __getattr__(name):
        """Load the library on first use, so that importing one module here does not load all."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("core.fairness.library.api"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
