"""The pydantic base classes and field types of the API's requests and responses."""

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

_MAX_FIELDS = 200
"""The most fields in one object of a request. Each unknown field is described in an error of its
own, so this bounds the memory that a bad request takes."""


def storable(text: str) -> str:
    """Return the text unchanged, or refuse it if it holds a NUL, which Postgres cannot store."""
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def at_most(entries: int) -> Any:
    """Return a field annotation that limits a list or mapping to this many entries.

    Every list and mapping of a request needs one. Validation stops at the first fault, since
    describing a fault takes far more memory than its input.
    """
    return Field(max_length=entries, fail_fast=True)


def _as_list(value: Any) -> list[Any]:
    """Return a list as it is, None as an empty list, and any other value as a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


Name = Annotated[str, Field(min_length=1, max_length=1_000), AfterValidator(storable)]
"""A short text from the user, such as a column's name or an id."""
Names = Annotated[list[Name], at_most(2_000)]
OneOrMore = Annotated[
    Names,
    BeforeValidator(_as_list),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else names or None),
]
"""A list of names. A list of one may be given as the bare name, and is shown that way. An empty
list is shown as null."""
Scores = Annotated[
    list[float],
    at_most(100),
    BeforeValidator(lambda scores: [scores] if isinstance(scores, float | int | str) else scores),
    PlainSerializer(lambda scores: scores or None),
]
"""A list of scores. A list of one may be given as the bare number. An empty one is not stored."""
Epsilon = Annotated[float, Field(ge=0.001, le=1_000, allow_inf_nan=False)]
"""The privacy parameter of differential privacy. A smaller one means more noise."""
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
    def _refuse_too_many_fields(cls, fields: Any) -> Any:
        """Refuse an object with very many fields in one error, before each is checked."""
        if isinstance(fields, dict) and len(fields) > _MAX_FIELDS:
            raise ValueError(f"has {len(fields):,} fields, and most of them are unknown")
        return fields


class Strict(Closed):
    """A request that cannot be changed, and refuses unknown fields, NaN and infinity.

    A number is accepted where text is expected, so a label may be given as `1` or `"1"`.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
