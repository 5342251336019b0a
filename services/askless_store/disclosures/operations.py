"""Logging and listing disclosures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import select, update

from askless.api import access as api
from askless.v1 import store_pb2 as pb
from askless_store.access.paging import page_of
from askless_store.database import Db
from askless_store.disclosures.tables import Disclosure
from askless_store.projects.tables import Project
from askless_store.queries import insert_all, shown
from askless_store.registry import reads
from askless_store.tasks.tables import Annotator


@reads
def list_disclosures(db: Db, project: Project, page: api.Page) -> api.Disclosures:
    rows = page_of(db, Disclosure, page, Disclosure.project_id == project.id)
    return api.Disclosures(
        disclosures=[
            shown(api.Disclosure, row, annotator=row.recipient, task=row.request) for row in rows
        ]
    )


def log_leases(db: Db, annotator: Annotator, leases: Iterable[Mapping[str, Any]]) -> None:
    same = {"kind": "task", "recipient": annotator.name, "masked": annotator.external}
    copied = ("project_id", "created_at", "worker", "item", "fields")
    rows = [same | {n: row[n] for n in copied} | {"request": row["token"]} for row in leases]
    insert_all(db, Disclosure, rows)


def log_lookups(
    db: Db, project: Project, model: str, batch: str, sent: Sequence[pb.Departing]
) -> None:
    """A round's `batch` is logged once, however often an outage has it sent again."""
    kind = "lookup" if batch else "prediction"
    examples = sorted({item for row in sent for item in row.examples})
    lines = [
        (kind, row.item, None, list(row.fields))
        if row.HasField("item")
        else (kind, None, row.id, list(row.fields))
        for row in sent
    ]
    lines += [("example", item, None, ["text", "label"]) for item in examples]
    if batch:
        logged = select(Disclosure.kind, Disclosure.item).filter_by(
            project_id=project.id, request=batch
        )
        items = [*examples, *(row.item for row in sent)]
        known = set(map(tuple, db.execute(logged.where(Disclosure.item.in_(items)))))
        lines = [line for line in lines if line[:2] not in known]
    same = {
        "project_id": project.id,
        "recipient": model,
        "worker": "",
        "request": batch,
        "masked": True,
    }
    names = ("kind", "item", "item_id", "fields")
    insert_all(db, Disclosure, [same | dict(zip(names, line, strict=True)) for line in lines])


def forget_disclosed_items(db: Db, project: Project, items: list[int] | None) -> None:
    """The lines stay, but no longer say which of these items, or of any, they are about."""
    chosen = [] if items is None else [Disclosure.item.in_(items)]
    own = update(Disclosure).where(Disclosure.project_id == project.id, *chosen)
    db.execute(own.values(item=None))


def forget_predicted_ids(db: Db, project: Project) -> None:
    """For an erasure. A predicted row names no account, so any of them may be the erased one's."""
    own = update(Disclosure).filter_by(project_id=project.id, kind="prediction")
    db.execute(own.where(Disclosure.item_id.is_not(None)).values(item_id=None))
