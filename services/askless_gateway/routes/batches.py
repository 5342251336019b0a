"""Offline work: tasks go out as a spreadsheet, and come back filled in."""

import tempfile
from pathlib import Path

import polars as pl
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from askless.api.base import MAX_BATCH
from askless.api.people import BatchRequest, Leases, TaskResults
from askless.api.wire import from_wire
from askless.classes import class_key
from askless.errors import ConflictError, InvalidInputError, TooLargeError
from askless.files.lists import read_table
from askless.files.writing import write_table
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
from askless_gateway.vendors import as_shown

router = guarded_router("offline batches", IN_PROJECT)

# In brackets, so that they cannot be mistaken for a class.
_OTHER_ANSWERS = {"(skip)": "skip", "(cannot tell)": "cannot_tell"}
_OWN_COLUMNS = ("task", "text", "label", "expires_at")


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
    content = await run_in_threadpool(_spreadsheet, as_shown(leases), body.format)
    disposition = {"Content-Disposition": f'attachment; filename="batch.{body.format}"'}
    return Response(content, media_type="application/octet-stream", headers=disposition)


@router.post("/batches/answers", **allow(ANNOTATOR, body_bytes=LARGE_BODY_BYTES, **FILE_BODY))
async def upload_batch(
    call: Call, project: ProjectName, request: Request, name: FileName = "batch"
) -> TaskResults:
    """Rows with no label stay leased. The same file can be sent again, further filled in."""
    answers = _answers(await read_small_file(request, name, read_table), name)
    batch = pb.AnswersRequest(project=project, annotator=call.key.annotator, answers=answers)
    return from_wire(TaskResults, await call.store.RecordAnswers(batch))


def _spreadsheet(leases: Leases, suffix: str) -> bytes:
    rows = [
        {"task": task.id, "text": task.text}
        | {f"item {n}" if class_key(n) in _OWN_COLUMNS else n: v for n, v in task.fields.items()}
        | {"label": "", "expires_at": task.expires_at.isoformat(timespec="minutes")}
        for task in leases.tasks
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"batch.{suffix}")
        write_table(pl.DataFrame(rows, infer_schema_length=None), path)
        return path.read_bytes()


def _answers(table: pl.DataFrame, name: str) -> list[pb.NewAnswer]:
    columns = {class_key(column): column for column in table.columns}
    if not {"task", "label"} <= columns.keys():
        raise InvalidInputError(f"{name} needs the columns `task` and `label`, as downloaded.")
    tasks, labels = table.get_column(columns["task"]), table.get_column(columns["label"])
    answers = [
        pb.NewAnswer(task=task, label=label, kind=_OTHER_ANSWERS.get(class_key(label), "class"))
        for task, label in zip(tasks, labels, strict=True)
        if label is not None
    ]
    if len(answers) > MAX_BATCH:
        raise TooLargeError(f"A batch may have {MAX_BATCH:,} answers at most.")
    return answers
