"""Plan a study."""

import re
from typing import Any

from anyio.to_thread import run_sync
from fastapi import Response

from app.api.routing import Call
from app.console import forms
from app.console.routing import console_router, page, part
from core.fairness.planning.planner import PlanRequest, make_plan
from core.jobs.validation import validated

router = console_router("/plan")
_PERCENTAGES = {
    "clean_ratio": "Those who disclose",
    "width": "The width",
    "probability_strength": "The probabilities' strength",
}


def _listed(given: str) -> list[str]:
    return re.findall(r"[^\s,;]+", given)


@router.get("")
async def plan_form(call: Call) -> Response:
    return page(call, "plan")


@router.post("")
async def plan(call: Call) -> Response:
    form = await call.form()
    fields: dict[str, Any] = forms.filled(form, "epsilon", "rows", "disclosure")
    shares = _listed(forms.text(form, "shares"))
    fields["group_shares"] = [forms.fraction(own, "A group's share") for own in shares]
    fields["column_sizes"] = _listed(forms.text(form, "column_sizes"))
    for name, given in forms.filled(form, *_PERCENTAGES).items():
        fields[name] = forms.fraction(given, _PERCENTAGES[name])
    request = validated(PlanRequest, **fields)
    return part(call, "planned", study=request, plan=await run_sync(make_plan, request))
