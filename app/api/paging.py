"""Split the API's lists into pages, newest first."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import Session

from core.store.models import Job

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    """One page of a list.

    Pass `next` as `cursor` for the following page. On the last it is null.
    """

    items: list[T]
    next: str | None


def read_page(
    session: Session,
    query: Select[Any],
    limit: int,
    cursor: str | None,
    view: Callable[[Any], T],
    id_column: Any = Job.id,
) -> Page[T]:
    """Return up to `limit` of a query's rows, each converted by `view`.

    The query must be sorted by `id_column`, descending. `cursor` is the last id of the previous
    page, or None for the first page.
    """
    if cursor:
        query = query.where(id_column < cursor)
    rows = session.scalars(query.limit(limit + 1)).all()
    has_more = len(rows) > limit
    return Page(items=list(map(view, rows[:limit])), next=rows[limit - 1].id if has_more else None)
