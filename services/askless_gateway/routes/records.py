"""The ledger, the log of changes, and the record of what was shown to whom."""

from typing import Annotated

from fastapi import Query

from askless.api.access import Charges, Disclosures, Events, Page, Period, Statement
from askless_gateway.access import Call, ProjectName, Who, allow, guarded_router

router = guarded_router("records")


@router.get("/projects/{project}/ledger", **allow(Who.ADMIN, Who.ANNOTATOR, Who.VIEWER))
async def list_charges(call: Call, project: ProjectName, page: Annotated[Page, Query()]) -> Charges:
    """An annotator sees its own lines alone."""
    return await call.ask(call.store.ListCharges, Charges, project, page)


@router.get("/projects/{project}/statement", **allow(Who.ADMIN, Who.ANNOTATOR, Who.VIEWER))
async def get_statement(
    call: Call, project: ProjectName, period: Annotated[Period, Query()]
) -> Statement:
    """The ledger's lines for the period, added up."""
    return await call.ask(call.store.GetStatement, Statement, project, period)


@router.get("/projects/{project}/disclosures", **allow(Who.ADMIN, Who.VIEWER))
async def list_disclosures(
    call: Call, project: ProjectName, page: Annotated[Page, Query()]
) -> Disclosures:
    return await call.ask(call.store.ListDisclosures, Disclosures, project, page)


@router.get("/projects/{project}/events", **allow(Who.ADMIN, Who.VIEWER))
async def list_events(call: Call, project: ProjectName, page: Annotated[Page, Query()]) -> Events:
    return await call.ask(call.store.ListEvents, Events, project, page)


@router.get("/events", **allow(Who.ADMIN_OF_ALL, Who.VIEWER_OF_ALL))
async def list_system_events(call: Call, page: Annotated[Page, Query()]) -> Events:
    """Changes to the keys that are for all projects, and sign-ins for all projects."""
    return await call.ask(call.store.ListEvents, Events, body=page)
