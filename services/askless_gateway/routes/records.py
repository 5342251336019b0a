"""The ledger, the log of changes, and the record of what was shown to whom."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from askless.api.access import Charges, Disclosures, Events, Statement
from askless.api.base import Id
from askless.api.wire import from_wire
from askless.v1 import store_pb2 as pb
from askless_gateway.access import (
    ADMIN,
    ADMIN_OF_ALL,
    ANNOTATOR,
    Call,
    Caller,
    ProjectName,
    allow,
    guarded_router,
)

router = guarded_router("records")


class Period(BaseModel):
    since: datetime | None = Field(None, description="Included. UTC, unless it has an offset.")
    until: datetime | None = Field(None, description="Not included.")


class Page(Period):
    after: Id = Field(0, description="The last id of the page before.")
    limit: int = Field(1_000, ge=1, le=10_000)


@router.get("/projects/{project}/ledger", **allow(ADMIN, ANNOTATOR))
async def list_charges(call: Call, project: ProjectName, page: Annotated[Page, Query()]) -> Charges:
    """An annotator sees its own lines alone."""
    charges = from_wire(Charges, await call.store.ListCharges(_request(call, project, page)))
    if call.has_role(ANNOTATOR):
        for charge in charges.charges:
            charge.item_id = None
    return charges


@router.get("/projects/{project}/statement", **allow(ADMIN, ANNOTATOR))
async def get_statement(
    call: Call, project: ProjectName, period: Annotated[Period, Query()]
) -> Statement:
    """The ledger's lines for the period, added up."""
    return from_wire(Statement, await call.store.GetStatement(_request(call, project, period)))


@router.get("/projects/{project}/disclosures", **allow(ADMIN))
async def list_disclosures(
    call: Call, project: ProjectName, page: Annotated[Page, Query()]
) -> Disclosures:
    return from_wire(Disclosures, await call.store.ListDisclosures(_request(call, project, page)))


@router.get("/projects/{project}/events", **allow(ADMIN))
async def list_events(call: Call, project: ProjectName, page: Annotated[Page, Query()]) -> Events:
    return from_wire(Events, await call.store.ListEvents(_request(call, project, page)))


@router.get("/events", **allow(ADMIN_OF_ALL))
async def list_system_events(call: Call, page: Annotated[Page, Query()]) -> Events:
    """Changes to the keys that are for all projects."""
    return from_wire(Events, await call.store.ListEvents(_request(call, "", page)))


def _request(call: Caller, project: str, query: Period) -> pb.PageRequest:
    return pb.PageRequest(
        project=project,
        annotator=call.key.annotator if call.has_role(ANNOTATOR) else None,
        since=_seconds(query.since),
        until=_seconds(query.until),
        **query.model_dump(include={"after", "limit"}),
    )


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
