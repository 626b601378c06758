"""Read the answers that a form gives to FairSP's questions.

A *question* stops an upload or a job. The form then shows its choices as radio buttons, each with
the JSON of the API's fields that it sets, and is sent again. An answer may lead to a further
*round* of questions, whose choices already allow for the earlier rounds. So a button's name is
`answer-ROUND-QUESTION`, with each as a number.
"""

import re
from collections import defaultdict
from typing import Any

from pydantic import TypeAdapter
from starlette.datastructures import FormData

from core.answers import unite
from core.jobs.validation import validated

_BUTTON_NAME = re.compile(r"answer-(\d{1,3})-\d+")
"""The name of a question's radio buttons, with the number of its round as the group."""
_CHOICE_FIELDS = TypeAdapter(dict[str, Any])
"""The reader of a button's value."""


def _answers_by_round(form: FormData) -> dict[int, list[dict[str, Any]]]:
    """Return the fields of each chosen button, by the number of its round."""
    rounds = defaultdict(list)
    for name, value in form.multi_items():
        if match := _BUTTON_NAME.fullmatch(name):
            rounds[int(match[1])].append(validated(_CHOICE_FIELDS.validate_json, str(value)))
    return rounds


def with_answers(fields: dict[str, Any], form: FormData) -> dict[str, Any]:
    """Return a request's fields with the form's answers set, one round after another.

    An answer of null takes its field out of the request.
    """
    for _, answers in sorted(_answers_by_round(form).items()):
        fields = fields | unite(answers)
    return {name: value for name, value in fields.items() if value is not None}


def next_round(form: FormData) -> int:
    """Return the number of the round of questions that follows those which the form answers."""
    return max(_answers_by_round(form), default=0) + 1
