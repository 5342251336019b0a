"""Files in and out. The work is a job: ask for it, wait for it, then fetch its file."""

from functools import partial
from typing import Annotated

from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from askless.api.access import Page
from askless.api.files import (
    AnswersRequest,
    ExportRequest,
    FilePredictionRequest,
    ImportRequest,
    InspectRequest,
    Job,
    ModelRequest,
    Pushes,
    RereadRequest,
    Upload,
)
from askless.errors import ForbiddenError
from askless.files.limits import FILE_BYTES
from askless_gateway.access import Call, PathId, ProjectName, Who, allow, guarded_router
from askless_gateway.bodies import FILE_BODY, FILE_REPLY, FileName, file_reply
from askless_gateway.uploads import store_upload, submit
from askless_gateway.waiting import poll

router = guarded_router("files")

JobId = Annotated[str, Path(max_length=100)]
UploadProject = Annotated[
    str | None,
    Query(min_length=1, max_length=100, description="Whose it is. Left out: the key's project."),
]
ForExcel = Annotated[
    bool, Query(description="Start a CSV file with the mark by which Excel knows UTF-8.")
]
_STAFF = allow(Who.ADMIN, Who.BACK_OFFICE)


@router.post(
    "/uploads",
    status_code=201,
    **allow(Who.ADMIN, Who.BACK_OFFICE, body_bytes=FILE_BYTES, **FILE_BODY),
)
async def upload_file(
    call: Call, request: Request, name: FileName = "upload", project: UploadProject = None
) -> Upload:
    """An upload lasts an hour, or until it is imported."""
    upload = await store_upload(call, name, request.stream(), project)
    return Upload(id=upload.id, name=upload.name)


@router.post("/inspections", status_code=202, **_STAFF)
async def inspect_file(call: Call, body: InspectRequest) -> Job:
    """The result says how the file would be read, and has its first rows."""
    project = call.own_project(body.project)
    return await submit(call, "inspect", project, uploads=[body.upload], options=body.options)


@router.post("/projects/{project}/imports", status_code=202, **_STAFF)
async def import_files(call: Call, project: ProjectName, body: ImportRequest) -> Job:
    """If one file is broken, none is imported. Only an admin may call its labels trusted."""
    if body.options.trusted and not call.has_role(Who.ADMIN):
        raise ForbiddenError("Trusted labels overrule all others, so they take an admin's key.")
    return await submit(call, "import", project, uploads=body.uploads, options=body.options)


@router.delete("/projects/{project}/imports/{id}", status_code=202, **allow(Who.ADMIN))
async def remove_import(call: Call, project: ProjectName, id: PathId) -> Job:
    """Its rows go, with their answers, except those that another imported file also held."""
    return await call.ask(call.store.RemoveImport, Job, project, id=id)


@router.get("/projects/{project}/imports/{id}/pushes", **allow(Who.ADMIN))
async def list_pushes(
    call: Call,
    project: ProjectName,
    id: PathId,
    after: Annotated[int, Query(ge=0, lt=2**53, description="The page before's last id.")] = 0,
) -> Pushes:
    """The pushes that were packed into this import, 1,000 at a time."""
    return await call.ask(call.store.ListPushes, Pushes, project, Page(after=after), id=id)


@router.post("/projects/{project}/imports/{id}/reread", status_code=202, **allow(Who.ADMIN))
async def reread_import(call: Call, project: ProjectName, id: PathId, body: RereadRequest) -> Job:
    """Reads its stored rows with other columns. Answers about them stay."""
    return await call.ask(call.store.RereadImport, Job, project, body, id=id)


@router.post("/projects/{project}/exports", status_code=202, **allow(Who.ADMIN))
async def export_labels(call: Call, project: ProjectName, body: ExportRequest) -> Job:
    """Every imported row, with `predicted_label`, `confidence` and `source`."""
    return await submit(call, "export", project, **dict(body))


@router.post("/projects/{project}/rule-errors", status_code=202, **_STAFF)
async def export_rule_errors(call: Call, project: ProjectName, body: ExportRequest) -> Job:
    """The text patterns where a rule system most likely errs."""
    return await submit(call, "rule_errors", project, **dict(body))


@router.post("/projects/{project}/rule-fixes", status_code=202, **_STAFF)
async def export_rule_fixes(call: Call, project: ProjectName, body: ExportRequest) -> Job:
    """The rule errors that people confirmed, as a keyword table."""
    return await submit(call, "rule_fixes", project, **dict(body))


@router.post("/projects/{project}/answer-exports", status_code=202, **allow(Who.ADMIN))
async def export_answers(call: Call, project: ProjectName, body: AnswersRequest) -> Job:
    """Each answered item, with its text and the answer that stands."""
    return await submit(call, "answers", project, **dict(body))


@router.post("/projects/{project}/model-exports", status_code=202, **_STAFF)
async def export_model(call: Call, project: ProjectName, body: ModelRequest) -> Job:
    """A model folder that works offline, as a tar archive."""
    return await submit(call, "bundle", project, **dict(body))


@router.post("/projects/{project}/file-predictions", status_code=202, **_STAFF)
async def predict_file(call: Call, project: ProjectName, body: FilePredictionRequest) -> Job:
    fields = dict(body)
    return await submit(call, "predict", project, uploads=[fields.pop("upload")], **fields)


@router.get("/jobs/{id}", **_STAFF)
async def get_job(call: Call, id: JobId, wait: Annotated[float, Query(ge=0, le=60)] = 0) -> Job:
    """Waits up to `wait` seconds for the job to end."""
    ask = partial(call.ask, call.store.GetJob, Job, name=id)
    return await poll(ask, lambda job: job.state in ("done", "failed"), wait, longest_pause=0.1)


@router.get("/jobs/{id}/file", **FILE_REPLY, **_STAFF)
async def download_file(call: Call, id: JobId, for_excel: ForExcel = False) -> Response:
    file = await call.store.GetJobFile(call.passed_on(name=id))
    path = await run_in_threadpool(call.backend.storage.read, file.folder) / file.name
    return file_reply(path, marked=for_excel and path.suffix == ".csv")
