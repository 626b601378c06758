"""What is known of a dataset without its rows."""

from typing import Literal, Self

from pydantic import BaseModel

from core.datasets.attribute import Attribute, Disclosure, SensitiveColumn
from core.datasets.binary import Outcome
from core.tables.cells import Rule

Role = Literal["feature", "label", "sensitive", "clean_flag", "excluded"]


class Counts(BaseModel):
    clean: int
    private: int
    unknown: int

    @classmethod
    def of(cls, attribute: Attribute) -> Self:
        clean, private = int(attribute.clean_rows.sum()), int(attribute.private_rows.sum())
        return cls(clean=clean, private=private, unknown=len(attribute) - clean - private)


class Column(BaseModel):
    name: str
    type: Literal["number", "category"]
    role: Role
    reason: str | None = None
    """Why an excluded column was left out."""


class GroupShare(BaseModel):
    name: str
    share: float | None
    """With the noise removed. Null where the estimate falls outside 0 to 1."""


class Summary(BaseModel):
    rows: int
    labelled_rows: int
    counts: Counts
    columns: list[Column]
    groups: list[GroupShare]
    warnings: list[str]
    outcome: Outcome | None
    sensitive: list[SensitiveColumn]
    disclosure: Disclosure
    rules: dict[str, Rule]
    """How each stored column was read."""

    def named(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role == role]
