"""A project's dashboard, with a page for each section, and the parts that they load later."""

from typing import Annotated, Any, TypeVar

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from askless.api.access import Page, Period
from askless.api.evaluation import Evaluation
from askless.api.files import RuleErrors
from askless.errors import NotFoundError
from askless.report.page import render_report
from askless_gateway.access import Call, Caller, ProjectName, Who, allow
from askless_gateway.routes.annotators import list_annotators
from askless_gateway.routes.files import get_job
from askless_gateway.routes.keys import list_keys
from askless_gateway.routes.models import list_models
from askless_gateway.routes.monitoring import get_monitoring
from askless_gateway.routes.projects import get_project, get_status
from askless_gateway.routes.records import get_statement, list_charges, list_events
from askless_gateway.web.rendering import page_router, render

router = page_router("/projects/{project}")

B = TypeVar("B", bound=BaseModel)
JobId = Annotated[str, Query(max_length=100)]
After = Annotated[int, Query(ge=0, lt=2**53)]
_READERS = allow(Who.ADMIN, Who.VIEWER)
_LINES = 50


def newest(after: int) -> Page:
    return Page(after=after, limit=_LINES, newest_first=True)


async def _section(request: Request, name: str, **context: Any) -> Response:
    status = await get_status(request.state.caller, request.path_params["project"])
    return render(request, f"dashboard/{name}.html", section=name, status=status, **context)


@router.get("", **_READERS)
async def overview_page(request: Request) -> Response:
    return await _section(request, "overview", curves=None)


@router.get("/items", **allow(Who.ADMIN))
async def items_page(request: Request) -> Response:
    return await _section(request, "items")


@router.get("/classes", **_READERS)
async def classes_page(call: Call, request: Request, project: ProjectName) -> Response:
    return await _section(request, "classes", classes=(await get_project(call, project)).classes)


@router.get("/sources", **_READERS)
async def sources_page(request: Request) -> Response:
    return await _section(request, "sources")


@router.get("/people", **_READERS)
async def people_page(call: Call, request: Request, project: ProjectName) -> Response:
    keys = (await list_keys(call)).keys if call.has_role(Who.ADMIN) else []
    return await _section(
        request,
        "people",
        annotators=(await list_annotators(call, project)).annotators,
        keys=[key for key in keys if key.project == project and key.role != Who.ANNOTATOR],
    )


@router.get("/versions", **_READERS)
async def versions_page(call: Call, request: Request, project: ProjectName) -> Response:
    return await _section(request, "versions", models=(await list_models(call, project)).models)


@router.get("/predictions", **_READERS)
async def predictions_page(call: Call, request: Request, project: ProjectName) -> Response:
    return await _section(request, "predictions", monitoring=await get_monitoring(call, project))


@router.get("/ledger", **_READERS)
async def ledger_page(
    call: Call, request: Request, project: ProjectName, after: After = 0
) -> Response:
    page = newest(after)
    charges = (await list_charges(call, project, page)).charges
    statement = await get_statement(call, project, Period())
    return await _section(request, "ledger", charges=charges, statement=statement, page=page)


@router.get("/log", **_READERS)
async def log_page(
    call: Call, request: Request, project: ProjectName, after: After = 0
) -> Response:
    page = newest(after)
    events = (await list_events(call, project, page)).events
    return await _section(request, "log", events=events, page=page)


@router.get("/settings", **allow(Who.ADMIN))
async def settings_page(call: Call, request: Request, project: ProjectName) -> Response:
    return await _section(request, "settings", project=await get_project(call, project))


@router.get("/import", **allow(Who.ADMIN))
async def import_page(call: Call, request: Request, project: ProjectName) -> Response:
    return render(request, "import.html", project=await get_project(call, project))


@router.get("/rule-errors", **allow(Who.ADMIN))
async def rule_errors_part(
    call: Call, request: Request, project: ProjectName, job: JobId
) -> Response:
    errors = await _result(call, project, job, "rule_errors", RuleErrors)
    return render(request, "report/rule_errors.html", rule_errors=errors, examples=True)


@router.get("/evaluation", **allow(Who.ADMIN))
async def evaluation_part(
    call: Call, request: Request, project: ProjectName, job: JobId
) -> Response:
    found = await _result(call, project, job, "evaluate", Evaluation)
    return render(request, "report/evaluation.html", evaluation=found)


@router.get("/report.html", **_READERS)
async def download_report(
    call: Call, project: ProjectName, job: JobId = "", evaluation: JobId = ""
) -> Response:
    errors = await _result(call, project, job, "rule_errors", RuleErrors) if job else None
    found = await _result(call, project, evaluation, "evaluate", Evaluation) if evaluation else None
    status = await get_status(call, project)
    report = await run_in_threadpool(render_report, status, errors, evaluation=found)
    return HTMLResponse(report, headers={"Content-Disposition": "attachment; filename=report.html"})


async def _result(call: Caller, project: str, job_id: str, kind: str, shape: type[B]) -> B:
    job = await get_job(call, job_id)
    if (job.kind, job.project, job.state) != (kind, project, "done"):
        raise NotFoundError(f"That is not a finished {kind} job of this project.")
    return shape.model_validate(job.result)
