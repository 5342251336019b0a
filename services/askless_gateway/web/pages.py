"""The start, labelling and dashboard pages, and the parts that they load later."""

import asyncio
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import Field

from askless.api import base
from askless.api.files import RuleErrors
from askless.api.projects import AuditOutlook
from askless.domain.money import UNIT, to_millionths, to_units
from askless.domain.project_settings import LearningOptions
from askless.errors import NotFoundError
from askless.learning.audit.sizing import describe_audit
from askless.report.page import render_report
from askless.synthetic import CLASSES
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ANY_KEY, Call, Caller, ProjectName, Who, allow
from askless_gateway.routes.files import get_job
from askless_gateway.routes.projects import get_project, get_status, list_projects
from askless_gateway.web.rendering import page_router, render

router = page_router()

JobId = Annotated[str, Query(max_length=100)]


class Plan(base.Request):
    budget: base.Price
    lookup_price: base.Price = 0
    target_accuracy: float | None = Field(None, gt=0, lt=1)


def home_of(key: pb.Principal) -> str:
    if key.role == Who.ANNOTATOR:
        return f"/projects/{quote(key.project)}/label"
    return "/" if key.role == Who.ADMIN else "/docs"


@router.get("/", **allow(*ANY_KEY))
async def projects_page(call: Call, request: Request) -> Response:
    if not call.has_role(Who.ADMIN):
        return RedirectResponse(home_of(call.key), 303)
    projects = [p for p in (await list_projects(call)).projects if p.state != "erased"]
    statuses = await asyncio.gather(*(get_status(call, project.name) for project in projects))
    may_create = call.has_role(Who.ADMIN_OF_ALL)
    return render(request, "projects.html", statuses=statuses, may_create=may_create)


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


@router.get("/projects/{project}", **allow(Who.ADMIN))
async def dashboard_page(call: Call, request: Request, project: ProjectName) -> Response:
    return render(request, "dashboard.html", status=await get_status(call, project), curves=None)


@router.get("/projects/{project}/import", **allow(Who.ADMIN))
async def import_page(call: Call, request: Request, project: ProjectName) -> Response:
    return render(request, "import.html", project=await get_project(call, project))


@router.get("/projects/{project}/rule-errors", **allow(Who.ADMIN))
async def rule_errors_part(
    call: Call, request: Request, project: ProjectName, job: JobId
) -> Response:
    errors = await _rule_errors(call, project, job)
    return render(request, "report/rule_errors.html", rule_errors=errors, examples=True)


@router.get("/projects/{project}/report.html", **allow(Who.ADMIN))
async def download_report(call: Call, project: ProjectName, job: JobId = "") -> Response:
    errors = await _rule_errors(call, project, job) if job else None
    report = await run_in_threadpool(render_report, await get_status(call, project), errors)
    return HTMLResponse(report, headers={"Content-Disposition": "attachment; filename=report.html"})


@router.get("/projects/{project}/label", **allow(Who.ANNOTATOR))
async def labelling_page(call: Call, request: Request, project: ProjectName) -> Response:
    known = await get_project(call, project)
    return render(request, "label.html", project=known.name, lease_seconds=known.lease_seconds)


async def _rule_errors(call: Caller, project: str, job_id: str) -> RuleErrors:
    job = await get_job(call, job_id)
    if (job.kind, job.project, job.state) != ("rule_errors", project, "done"):
        raise NotFoundError("That is not a finished check of this project's rules.")
    return RuleErrors.model_validate(job.result)
