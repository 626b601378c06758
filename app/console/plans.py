"""The console's page that plans a study: how precise a gap will be, or how many people it takes.

A *gap* is the highest group's rate of a decision minus the lowest's. People who *disclose* give
their true group, and the others report it with random noise added for privacy.
"""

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
"""The inputs that are typed in percent or points, each with what an error message calls it.

The width is that of the gap's 95% interval. The strength is the share of the variance in people's
groups that is explained by estimated probabilities of each group, such as from names.
"""


def _split_list(typed: str) -> list[str]:
    """Split a typed list at spaces, commas and semicolons."""
    return re.findall(r"[^\s,;]+", typed)


@router.get("")
async def plan_form(call: Call) -> Response:
    """Show the form that plans a study."""
    return page(call, "plans/plan")


@router.post("")
async def plan(call: Call) -> Response:
    """Work out the plan that the form asks for, and show it."""
    form = await call.form()
    fields: dict[str, Any] = forms.filled(form, "epsilon", "rows", "disclosure")
    shares = _split_list(forms.text(form, "shares"))
    fields["group_shares"] = [forms.fraction(share, "A group's share") for share in shares]
    fields["column_sizes"] = _split_list(forms.text(form, "column_sizes"))
    for name, typed in forms.filled(form, *_PERCENTAGES).items():
        fields[name] = forms.fraction(typed, _PERCENTAGES[name])
    request = validated(PlanRequest, **fields)
    return part(call, "plans/planned", study=request, plan=await run_sync(make_plan, request))
