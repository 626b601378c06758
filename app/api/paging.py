"""Lists, newest first."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import Session

from core.store.models import Job

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


def read_page(
    session: Session,
    query: Select[Any],
    limit: int,
    cursor: str | None,
    view: Callable[[Any], T],
    key: Any = Job.id,
) -> Page[T]:
    if cursor:
        query = query.where(key < cursor)
    rows = session.scalars(query.limit(limit + 1)).all()
    return Page(
        items=list(map(view, rows[:limit])), next=rows[limit - 1].id if rows[limit:] else None
    )
