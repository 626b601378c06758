"""Every method's settings. `fitting` has their code, which the API must not load."""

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
_FOR_CALIBRATED = ("max_gap", "min_ratio", "selection_rate", "assurance", "champion_column")


def with_default_method(given: Any) -> Any:
    if isinstance(given, dict) and given.get("method") is None:
        limited = any(given.get(name) is not None for name in _FOR_CALIBRATED)
        return given | {"method": "calibrated" if limited else "fairsp"}
    return given


Method = Annotated[AnySettings, Field(discriminator="method"), BeforeValidator(with_default_method)]
