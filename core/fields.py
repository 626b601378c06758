"""The base classes and field types of requests and responses."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer


def storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Name = Annotated[str, Field(min_length=1, max_length=1_000), AfterValidator(storable)]
Names = Annotated[list[Name], Field(max_length=2_000)]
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


class Strict(Documented):
    """A request in which an unknown field is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
