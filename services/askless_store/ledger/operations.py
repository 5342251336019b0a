"""Reading the ledger: line by line, for a period, and by source."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, case, func, literal, null, select

from askless.api import access as api
from askless.api.status import Purchase
from askless.domain.money import to_units
from askless.v1 import store_pb2 as pb
from askless_store.access.paging import page_of
from askless_store.database import Db
from askless_store.ledger.tables import Charge
from askless_store.projects.queries import find_project
from askless_store.projects.tables import Project
from askless_store.queries import shown, within
from askless_store.registry import reads
from askless_store.tasks.tables import Annotator, Task

Purchases = dict[tuple[str, int], list[Purchase]]


@reads
def list_charges(db: Db, call: pb.Call, page: api.Page) -> api.Charges:
    hidden = {"item_id": None} if call.caller.HasField("annotator") else {}
    rows = page_of(db, Charge, page, *_visible(db, call))
    return api.Charges(
        charges=[shown(api.Charge, row, price=to_units(row.price), **hidden) for row in rows]
    )


@reads
def get_statement(db: Db, call: pb.Call, period: api.Period) -> api.Statement:
    line = (Charge.source, Charge.worker, Charge.price)
    query = select(*line, func.count().label("lines")).where(
        *_visible(db, call), *within(Charge, period)
    )
    rows = db.execute(query.group_by(*line).order_by(*line)).all()
    lines = [
        api.StatementLine(source=source, worker=worker, **_priced(price, count))
        for source, worker, price, count in rows
    ]
    return api.Statement(lines=lines, total=to_units(sum(row.price * row.lines for row in rows)))


def purchases_of(db: Db, project: Project) -> Purchases:
    """The ledger by noun and source's number, with a line for each price that it has had."""
    line = (Charge.annotator, Charge.rule_system, Charge.source, func.abs(Charge.price))
    less_refunds = func.sum(case((Charge.price < 0, -1), else_=1))
    charged = select(*line, less_refunds).where(Charge.project_id == project.id).group_by(*line)
    # An answer at no price makes no line in the ledger.
    free = select(Annotator.number, null(), Annotator.name, literal(0), func.count()).where(
        Annotator.project_id == project.id,
        Task.project_id == project.id,
        Task.holder == Annotator.number,
        Task.charged,
        Task.price == 0,
    )
    rows = [*db.execute(charged.order_by(*line)), *db.execute(free.group_by(Annotator.id))]
    purchases: Purchases = defaultdict(list)
    for annotator, rules, source, price, count in filter(lambda row: row[-1], rows):
        noun = "answer" if annotator else "lookup"
        bought = Purchase(source=source, noun=noun, **_priced(price, count))
        purchases[noun, annotator or rules].append(bought)
    return dict(sorted(purchases.items()))


def _priced(price: int, count: int) -> dict[str, Any]:
    return {"price": to_units(price), "count": count, "total": to_units(price * count)}


def _visible(db: Db, call: pb.Call) -> Iterator[ColumnElement[bool]]:
    yield Charge.project_id == find_project(db, call.project).id
    if call.caller.HasField("annotator"):
        yield Charge.annotator == call.caller.annotator
