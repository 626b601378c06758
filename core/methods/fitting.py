"""The function that fits each method. Importing this loads torch and LightGBM."""

from collections.abc import Callable
from typing import Any

from core.methods.calibrated.fit import fit_calibrated
from core.methods.dp_margin.fit import fit_dp_margin
from core.methods.networks.adversarial import fit_one_adversary, fit_plain
from core.methods.networks.corscale import fit_corscale
from core.methods.networks.fairrf import fit_fairrf
from core.methods.networks.fairsp import fit_fairsp
from core.methods.networks.rnf import fit_rnf
from core.methods.task import Fit, Task

FITS: dict[str, Callable[[Task, Any], Fit]] = {
    "fairsp": fit_fairsp,
    "calibrated": fit_calibrated,
    "vanilla": fit_plain,
    "remove_s": fit_plain,
    "clean": fit_one_adversary,
    "private": fit_one_adversary,
    "clean_private": fit_one_adversary,
    "rnf": fit_rnf,
    "fairrf": fit_fairrf,
    "corscale": fit_corscale,
    "dp_margin": fit_dp_margin,
}
"""The training function for each method's name. It takes the training rows and that method's
settings, and returns the trained model. Methods that share a function differ in their settings."""
