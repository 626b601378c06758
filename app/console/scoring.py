"""The console's page that scores one applicant, or a file, with a trained model.

A model's card describes its features and labels. A reason is one feature's part in a row's score,
against a made-up reference row, so a model with no such row gives none.
"""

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
from core.report.report import Report
from core.store import records
from core.tables.cells import read_category

router = console_router("/jobs/{job_id}")
_REASON_COUNT = 4
"""How many reasons to give for each row: as many as an adverse action notice usually gives."""


def _categories(model: Model) -> dict[str, list[str]]:
    """Return the choices to offer for each categorical feature, with one spelling of each."""
    categories = {}
    for name, spellings in model.familiar.categories.items():
        rule = model.card.rules[name]
        # Of the spellings that the model reads as one category, the first in order is kept.
        by_category = {read_category(text, rule): text for text in sorted(spellings, reverse=True)}
        categories[name] = sorted(by_category.values())
    return categories


@router.get("/score", openapi_extra=ALSO_PREDICTORS)
async def score_form(call: Call, job_id: Id) -> Response:
    """Show the forms, with an input for each of the model's features."""
    job = await call.service.read(
        lambda session: records.find_model(session, call.project_id, job_id)
    )
    model = await call.service.model(call.caller, job.id)
    job_heading = {"id": job.id, "name": job.request.get("name")}
    return page(
        call, "scoring/score", job=job_heading, card=model.card, categories=_categories(model)
    )


@router.post("/score", openapi_extra=ALSO_PREDICTORS)
async def score_one(call: Call, job_id: Id) -> Response:
    """Score the applicant whose values were typed in, and show the decision and its reasons."""

    def read_report(session: Session) -> Report:
        """Read the model's report, which has the words for its outcomes."""
        return Report.model_validate(records.find_model(session, call.project_id, job_id).result)

    form = await call.form()
    card = (await call.service.model(call.caller, job_id)).card
    row = {
        name: forms.text(form, f"feature_{index}") or None for index, name in enumerate(card.rules)
    }
    rows = validated(api.Rows, rows=[row], reasons=_REASON_COUNT if card.reference else 0)
    response = await api.predict(call, job_id, rows)
    answer = api.Predictions(**from_json(bytes(response.body)))
    terms = Terms(await call.service.read(read_report))
    return part(call, "scoring/decision", answer=answer, outcome=card.outcome, terms=terms)


@router.post("/score-file", openapi_extra=ALSO_PREDICTORS)
async def score_file(call: Call, job_id: Id) -> Response:
    """Score each row of the form's file, and return the predictions as a CSV download."""
    form = await call.form()
    fields = forms.filled(form, "id_column")
    if "reasons" in form:
        fields["reasons"] = _REASON_COUNT
    return await api.predict_file(
        call, job_id, validated(api.FileToScore, file=forms.chosen_file(form), **fields)
    )
