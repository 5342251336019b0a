"""Offline work: tasks go out as a spreadsheet, and come back filled in."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from askless.api.people import BatchRequest, TaskResults
from askless.api.wire import from_wire
from askless.errors import ConflictError
from askless.v1 import store_pb2 as pb
from askless_gateway.access import (
    ANNOTATOR,
    IN_PROJECT,
    LARGE_BODY_BYTES,
    Call,
    ProjectName,
    allow,
    guarded_router,
)
from askless_gateway.bodies import FILE_BODY, FILE_REPLY, FileName, read_small_file
from askless_gateway.routes.tasks import IdempotencyKey, lease_request, lease_when_ready
from askless_gateway.spreadsheets import read_answers, write_batch
from askless_gateway.vendors import as_shown

router = guarded_router("offline batches", IN_PROJECT)


@router.post("/batches", **FILE_REPLY, **allow(ANNOTATOR))
async def download_batch(
    call: Call, project: ProjectName, body: BatchRequest, idempotency_key: IdempotencyKey = ""
) -> Response:
    """Leases tasks for three days. Fill in `label` with a class, `(skip)` or `(cannot tell)`."""
    request = lease_request(call, project, body, idempotency_key)
    request.gather = True
    leases = await lease_when_ready(call, request, body.wait)
    if leases.state == "waiting":
        request.gather = False
        leases = await call.store.Lease(request)
    if not leases.tasks:
        raise ConflictError(f"No tasks now: the state is {leases.state}. {leases.reason}".strip())
    content = await run_in_threadpool(write_batch, as_shown(leases), body.format)
    disposition = {"Content-Disposition": f'attachment; filename="batch.{body.format}"'}
    return Response(content, media_type="application/octet-stream", headers=disposition)


@router.post("/batches/answers", **allow(ANNOTATOR, body_bytes=LARGE_BODY_BYTES, **FILE_BODY))
async def upload_batch(
    call: Call,
    project: ProjectName,
    request: Request,
    name: FileName = "batch",
    correction: Annotated[bool, Query(description="Go back to answers that you replaced.")] = False,
) -> TaskResults:
    """Rows with no label stay leased. The same file can be sent again, further filled in."""
    answers = await read_small_file(request, name, read_answers)
    for answer in answers:
        answer.correction = correction
    batch = pb.AnswersRequest(project=project, annotator=call.key.annotator, answers=answers)
    return from_wire(TaskResults, await call.store.RecordAnswers(batch))
