"""Offline work: tasks go out as a spreadsheet, and come back filled in."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from askless.api.people import BatchRequest, LeaseRequest, TaskResults
from askless.errors import ConflictError
from askless_gateway.access import MIB, Call, ProjectName, Who, allow, project_router
from askless_gateway.bodies import FILE_BODY, FILE_REPLY, FileName, read_small_file
from askless_gateway.routes.tasks import IdempotencyKey, lease_when_ready
from askless_gateway.spreadsheets import read_answers, write_batch
from askless_gateway.vendors import as_shown

router = project_router("offline batches")


@router.post("/batches", **FILE_REPLY, **allow(Who.ANNOTATOR))
async def download_batch(
    call: Call, project: ProjectName, body: BatchRequest, idempotency_key: IdempotencyKey = ""
) -> Response:
    """Leases tasks for three days. Fill in `label` with a class, `(skip)` or `(cannot tell)`."""
    wanted = LeaseRequest(**body.model_dump(exclude={"format"}))
    request = call.passed_on(project, wanted, name=idempotency_key)
    leases = await lease_when_ready(call.store.GatherTasks, request, body.wait)
    if leases.state == "waiting":
        leases = as_shown(await call.store.LeaseTasks(request))
    if not leases.tasks:
        raise ConflictError(
            f"No tasks now: the state is {leases.state}. {leases.reason or ''}".strip()
        )
    content = await run_in_threadpool(write_batch, leases, body.format)
    disposition = {"Content-Disposition": f'attachment; filename="batch.{body.format}"'}
    return Response(content, media_type="application/octet-stream", headers=disposition)


@router.post("/batches/answers", **allow(Who.ANNOTATOR, body_bytes=16 * MIB, **FILE_BODY))
async def upload_batch(
    call: Call,
    project: ProjectName,
    request: Request,
    name: FileName = "batch",
    correction: Annotated[bool, Query(description="Go back to answers that you replaced.")] = False,
) -> TaskResults:
    """Rows with no label stay leased. The same file can be sent again, further filled in."""
    batch = await read_small_file(request, name, partial(read_answers, correction=correction))
    return await call.ask(call.store.RecordAnswers, TaskResults, project, batch)
