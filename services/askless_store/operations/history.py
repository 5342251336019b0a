"""The ledger, the log of changes and the record of what was shown to whom."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, func, select

from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.records import find_project, rows_of, to_message
from askless_store.registry import reads
from askless_store.tables import Annotator, Charge, Event, Lease

Table = type[Charge] | type[Event] | type[Lease]


@reads
def list_charges(db: Db, request: pb.PageRequest) -> pb.Charges:
    return pb.Charges(charges=[to_message(pb.Charge, row) for row in _page(db, Charge, request)])


@reads
def get_statement(db: Db, request: pb.PageRequest) -> pb.Statement:
    line = (Charge.source, Charge.worker, Charge.price)
    query = select(*line, func.count()).where(*_within(db, Charge, request))
    lines = [
        pb.StatementLine(source=source, worker=worker, price=price, count=n, total=price * n)
        for source, worker, price, n in db.execute(query.group_by(*line).order_by(*line))
    ]
    return pb.Statement(lines=lines, total=sum(line.total for line in lines))


@reads
def list_events(db: Db, request: pb.PageRequest) -> pb.Events:
    return pb.Events(events=[to_message(pb.Event, row) for row in _page(db, Event, request)])


@reads
def list_disclosures(db: Db, request: pb.PageRequest) -> pb.Disclosures:
    annotators = rows_of(db, Annotator, find_project(db, request.project))
    names = {row.number: row.name for row in annotators}
    return pb.Disclosures(
        disclosures=[
            to_message(pb.Disclosure, row, annotator=names[row.annotator], task=row.token)
            for row in _page(db, Lease, request)
        ]
    )


def _page(db: Db, table: Table, request: pb.PageRequest) -> Sequence[Any]:
    query = select(table).where(table.id > request.after, *_within(db, table, request))
    return db.scalars(query.order_by(table.id).limit(request.limit)).all()


def _within(db: Db, table: Any, request: pb.PageRequest) -> list[ColumnElement[bool]]:
    """A period includes its start and not its end, so that adjacent periods add up."""
    project_id = find_project(db, request.project).id if request.project else None
    conditions = [table.project_id == project_id]
    if request.HasField("annotator"):
        conditions.append(table.annotator == request.annotator)
    if request.HasField("since"):
        conditions.append(table.created_at >= request.since)
    if request.HasField("until"):
        conditions.append(table.created_at < request.until)
    return conditions
