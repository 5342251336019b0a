"""A page of the ledger, the log or the disclosures."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, select

from askless.api.access import Page
from askless_store.database import Db
from askless_store.queries import within


def page_of(db: Db, table: Any, page: Page, *where: ColumnElement[bool]) -> Sequence[Any]:
    query = select(table).where(*within(table, page), *where).limit(page.limit)
    if page.after:
        query = query.where(table.id < page.after if page.newest_first else table.id > page.after)
    return db.scalars(query.order_by(table.id.desc() if page.newest_first else table.id)).all()
