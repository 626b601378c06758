"""The settings of all the training methods, as one type that a request is parsed into.

The code that trains them is listed apart, in `fitting`, because the API must not load it.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from core.methods.dp_margin.settings import DpMarginSettings
from core.methods.settings import (
    AdversarialSettings,
    CalibratedSettings,
    CorScaleSettings,
    FairRFSettings,
    FairSPSettings,
    PlainSettings,
    RnfSettings,
)

AnySettings = (
    FairSPSettings
    | CalibratedSettings
    | PlainSettings
    | AdversarialSettings
    | RnfSettings
    | FairRFSettings
    | CorScaleSettings
    | DpMarginSettings
)
"""The settings of any one training method."""
_CALIBRATED_FIELDS = ("max_gap", "min_ratio", "selection_rate", "assurance", "champion_column")
"""The request fields that make `calibrated` the default method. Each names a goal that `calibrated`
can train to, and that the method `fairsp` cannot."""


def with_default_method(request: Any) -> Any:
    """Return a request that is not yet validated, with `method` filled in if it names none.

    The default is `calibrated` if one of `_CALIBRATED_FIELDS` is set, and `fairsp` otherwise.
    """
    if isinstance(request, dict) and request.get("method") is None:
        needs_calibrated = any(request.get(name) is not None for name in _CALIBRATED_FIELDS)
        return request | {"method": "calibrated" if needs_calibrated else "fairsp"}
    return request


Method = Annotated[AnySettings, Field(discriminator="method"), BeforeValidator(with_default_method)]
"""A request field that is parsed into the settings of the method that it names, or of the
default."""
