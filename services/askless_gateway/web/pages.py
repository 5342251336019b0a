"""The list of projects, and the pages that start one and label it."""

import asyncio
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from askless.api import base
from askless.api.projects import AuditOutlook
from askless.domain.money import UNIT, to_millionths, to_units
from askless.domain.project_settings import LearningOptions
from askless.learning.audit.sizing import describe_audit
from askless.synthetic import CLASSES
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ANY_KEY, Call, Caller, ProjectName, Who, allow
from askless_gateway.routes.projects import get_project, get_status, list_projects
from askless_gateway.routes.records import list_system_events
from askless_gateway.web.dashboard import After, newest
from askless_gateway.web.rendering import page_router, render

router = page_router()


class Plan(base.Request):
    budget: base.Price
    lookup_price: base.Price = 0
    target_accuracy: float | None = Field(None, gt=0, lt=1)


def home_of(key: pb.Principal) -> str:
    if key.role == Who.ANNOTATOR:
        return f"/projects/{quote(key.project)}/label"
    return "/docs" if key.role == Who.BACK_OFFICE else "/"


@router.get("/", **allow(*ANY_KEY))
async def projects_page(call: Call, request: Request) -> Response:
    """The projects of all the browser's sessions."""
    sessions: list[Caller] = request.state.callers
    if len(sessions) == 1 and not _is_staff(call):
        return RedirectResponse(home_of(call.key), 303)
    seen_by = {
        project.name: one
        for one in filter(_is_staff, sessions)
        for project in (await list_projects(one)).projects
    }
    statuses = await asyncio.gather(*(get_status(seen_by[name], name) for name in sorted(seen_by)))
    return render(
        request,
        "projects.html",
        statuses=[status for status in statuses if status.state != "erased"],
        deleted=[status.project for status in statuses if status.state == "erased"],
        to_label=[one.key for one in sessions if one.has_role(Who.ANNOTATOR)],
        is_staff=bool(seen_by) or _is_staff(call),
        may_create=call.has_role(Who.ADMIN_OF_ALL),
        sees_all=any(one.scope is None for one in sessions),
    )


@router.get("/log", **allow(Who.ADMIN_OF_ALL, Who.VIEWER_OF_ALL))
async def system_log_page(call: Call, request: Request, after: After = 0) -> Response:
    page = newest(after)
    events = (await list_system_events(call, page)).events
    return render(request, "system_log.html", events=events, page=page)


@router.get("/new", **allow(Who.ADMIN_OF_ALL))
async def start_page(request: Request) -> Response:
    starter = [{"name": info.name, "description": info.description} for info in CLASSES]
    return render(request, "start.html", starter=starter)


@router.post("/new/audit", **allow(Who.ADMIN_OF_ALL))
async def preview_audit(plan: Plan) -> AuditOutlook:
    """What creating the project would say about its audit."""
    options = LearningOptions(target_accuracy=plan.target_accuracy)
    price = UNIT + to_millionths(plan.lookup_price)
    audit = describe_audit(options, to_millionths(plan.budget), price)
    return AuditOutlook(rows=audit.rows, cost=to_units(audit.cost), low=audit.low, high=audit.high)


@router.get("/projects/{project}/label", **allow(Who.ANNOTATOR))
async def labelling_page(call: Call, request: Request, project: ProjectName) -> Response:
    known, sessions = await get_project(call, project), request.state.callers
    return render(
        request,
        "label.html",
        project=known.name,
        lease_seconds=known.lease_seconds,
        has_dashboard=any(_is_staff(one) and one.may_see(project) for one in sessions),
        has_other_projects=any(one.scope != project for one in sessions),
    )


def _is_staff(call: Caller) -> bool:
    return call.has_role(Who.ADMIN) or call.has_role(Who.VIEWER)
