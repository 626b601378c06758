"""The base classes and field types of requests and responses."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

_MOST_FIELDS = 200


def storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def at_most(entries: int) -> Any:
    """For every list and mapping of a request. It stops at the first fault, since each one that is
    described takes far more memory than its input."""
    return Field(max_length=entries, fail_fast=True)


Name = Annotated[str, Field(min_length=1, max_length=1_000), AfterValidator(storable)]
Names = Annotated[list[Name], at_most(2_000)]
OneOrMore = Annotated[
    Names,
    BeforeValidator(
        lambda given: [] if given is None else given if isinstance(given, list) else [given]
    ),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else names or None),
]
"""A list, which may also be given and is shown as its one value."""
Epsilon = Annotated[float, Field(ge=0.001, le=1_000, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Documented(BaseModel):
    """A model whose fields' docstrings appear in the OpenAPI document."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Closed(Documented):
    """A request in which an unknown field is an error."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and len(fields) > _MOST_FIELDS:
            raise ValueError(f"has {len(fields):,} fields, and most of them are unknown")
        return fields


class Strict(Closed):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
