"""Adjust the OpenAPI document, so that Swagger UI's forms work without being edited first."""

from typing import Any

from fastapi import FastAPI

from app.api.problems import SCHEMA_PATH, Problem

DESCRIPTION = """
Train and audit classifiers when most people's sensitive attribute is randomized.

1. Press **Authorize**, and paste your key.
2. Upload a table with `POST /v1/datasets`, or add made-up data with `POST /v1/datasets/sample`.
3. Start `POST /v1/jobs` with `wait` set to 60. On the sample, every example runs as it stands.
4. Open the job's `report_url`.

[The console](/) does the same with forms, and no JSON.
"""
"""The introduction at the top of Swagger UI, in Markdown."""


def finish_document(app: FastAPI) -> None:
    """Edit the application's cached document, to declare keys and errors, and to prefill forms."""
    document = app.openapi()
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    problem = Problem.model_json_schema(ref_template=SCHEMA_PATH, mode="serialization")
    components["schemas"] = problem.pop("$defs") | components["schemas"] | {"Problem": problem}
    for operations in document["paths"].values():
        for operation in operations.values():
            for parameter in operation.get("parameters", []):
                if examples := parameter["schema"].pop("examples", None):
                    parameter["example"] = examples[0]  # Swagger UI fills in only this.
            if "401" in operation["responses"]:
                operation["security"] = [{"key": []}]
            content = operation.get("requestBody", {}).get("content", {})
            if form := content.get("multipart/form-data"):
                schema = components["schemas"][form["schema"]["$ref"].rsplit("/", 1)[-1]]
                _tidy_form(form, schema)


def _tidy_form(form: dict[str, Any], schema: dict[str, Any]) -> None:
    """Put a multipart form's file first, and prefill each field with its default or nothing.

    Left alone, Swagger UI types `string` or `0` into every optional field.
    """
    fields = schema["properties"]
    schema["properties"] = {"file": fields.pop("file") | {"format": "binary"}, **fields}
    for name, field in fields.items():
        options = field.pop("anyOf", [{}])  # A form cannot send null.
        field.update(options[0])
        field.pop("examples", None)
        if field.get("type") == "array":
            form.setdefault("encoding", {})[name] = {"explode": True}
        else:
            field["example"] = field.pop("default", None) or ""
