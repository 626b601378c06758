"""Score one applicant, or a file."""

from fastapi import Response
from pydantic_core import from_json
from sqlalchemy.orm import Session

from app.api.routes import predictions as api
from app.api.routing import ALSO_PREDICTORS, Call, Id
from app.console import forms
from app.console.routing import console_router, page, part
from app.pages.terms import Terms
from core.jobs.validation import validated
from core.model.runtime import Model
from core.report.types import Report
from core.store import records
from core.tables.cells import read_category

router = console_router("/jobs/{job_id}")
_REASONS = 4
"""As many as a decline notice usually gives."""


def _categories(model: Model) -> dict[str, list[str]]:
    """One spelling of each."""
    rules = model.card.rules
    return {
        name: sorted(
            {
                read_category(text, rules[name]): text for text in sorted(known, reverse=True)
            }.values()
        )
        for name, known in model.familiar.categories.items()
    }


@router.get("/score", openapi_extra=ALSO_PREDICTORS)
async def score_form(call: Call, job_id: Id) -> Response:
    job = await call.service.read(lambda s: records.find_model(s, call.project_id, job_id))
    model = await call.service.model(call.caller, job.id)
    about = {"id": job.id, "name": job.request.get("name")}
    return page(call, "score", job=about, card=model.card, categories=_categories(model))


@router.post("/score", openapi_extra=ALSO_PREDICTORS)
async def score_one(call: Call, job_id: Id) -> Response:
    def read_report(session: Session) -> Report:
        """For its names of the outcomes."""
        return Report.model_validate(records.find_model(session, call.project_id, job_id).result)

    form, card = await call.form(), (await call.service.model(call.caller, job_id)).card
    row = {name: forms.text(form, f"feature_{at}") or None for at, name in enumerate(card.rules)}
    rows = validated(api.Rows, rows=[row], reasons=_REASONS if card.reference else 0)
    answer = api.Predictions(**from_json(bytes((await api.predict(call, job_id, rows)).body)))
    terms = Terms(await call.service.read(read_report))
    return part(call, "decision", answer=answer, outcome=card.outcome, terms=terms)


@router.post("/score-file", openapi_extra=ALSO_PREDICTORS)
async def score_file(call: Call, job_id: Id) -> Response:
    form = await call.form()
    fields = forms.filled(form, "id_column") | ({"reasons": _REASONS} if "reasons" in form else {})
    return await api.predict_file(
        call, job_id, validated(api.FileToScore, file=forms.chosen_file(form), **fields)
    )
