"""Write the choices of an upload's findings.

Each finding is made with choices that say only what to *add* to the upload's fields, such as one
more entry of `waive`. They are completed here with what the upload already says.
"""

import json
from typing import Any

from core.answers import unite_values
from core.datasets.spec import DatasetSpec
from core.findings import Choice, Finding, choice


def waiving(label: str, code: str, subject: str) -> Choice:
    """Return the choice that sets aside one kind of finding, for one column or value."""
    return choice(label, waive=[f"{code}:{subject}"])


def answered(spec: DatasetSpec, answer: Choice) -> DatasetSpec:
    """Return the upload's fields as they would be with this choice."""
    return spec.model_copy(update=_added_to(spec, answer))


def completed(finding: Finding, spec: DatasetSpec) -> Finding:
    """Return the finding with choices whose fields can replace the upload's own in a form."""
    choices = [
        Choice(
            label=option.label,
            fields={
                name: json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
                for name, value in _added_to(spec, option).items()
            },
        )
        for option in finding.choices
    ]
    return finding.model_copy(update={"choices": choices})


def _added_to(spec: DatasetSpec, option: Choice) -> dict[str, Any]:
    """Return the new value of each field that the choice sets."""
    return {name: unite_values(getattr(spec, name), added) for name, added in option.fields.items()}
