"""Projects and their status."""

from askless.api.files import ErasureRequest, Job
from askless.api.projects import (
    AuditOutlook,
    CreatedProject,
    NewProject,
    Project,
    ProjectChange,
    Projects,
)
from askless.api.status import Status
from askless.api.status_view import status_from
from askless.api.wire import from_wire, to_wire
from askless.v1 import store_pb2 as pb
from askless_gateway.access import (
    ADMIN,
    ADMIN_OF_ALL,
    BACK_OFFICE,
    LARGE_BODY_BYTES,
    Call,
    ProjectName,
    allow,
    guarded_router,
)

router = guarded_router("projects", "/v1/projects")


@router.post("", status_code=201, **allow(ADMIN_OF_ALL, body_bytes=LARGE_BODY_BYTES))
async def create_project(call: Call, body: NewProject) -> CreatedProject:
    created = await call.store.CreateProject(to_wire(pb.CreateProjectRequest, body))
    audit = from_wire(AuditOutlook, created.audit) if created.audit.rows else None
    return from_wire(CreatedProject, created.project, audit=audit)


@router.get("", **allow(ADMIN, BACK_OFFICE))
async def list_projects(call: Call) -> Projects:
    return from_wire(Projects, await call.store.ListProjects(pb.KeyScope(project=call.scope)))


@router.get("/{project}", **allow(ADMIN, BACK_OFFICE))
async def get_project(call: Call, project: ProjectName) -> Project:
    return from_wire(Project, await call.store.GetProject(pb.ProjectRef(project=project)))


@router.patch("/{project}", **allow(ADMIN))
async def change_project(call: Call, project: ProjectName, body: ProjectChange) -> Project:
    """Raising the budget resumes a project that it had stopped."""
    request = to_wire(pb.UpdateProjectRequest, body, project=project)
    return from_wire(Project, await call.store.UpdateProject(request))


@router.post("/{project}/start", **allow(ADMIN))
async def start_project(call: Call, project: ProjectName) -> Project:
    """Also resumes a paused project, and tries again any job that gave up."""
    return from_wire(Project, await call.store.StartProject(pb.ProjectRef(project=project)))


@router.post("/{project}/pause", **allow(ADMIN))
async def pause_project(call: Call, project: ProjectName) -> Project:
    """Nothing more is leased or looked up. Open leases can still be answered."""
    return from_wire(Project, await call.store.PauseProject(pb.ProjectRef(project=project)))


@router.get("/{project}/status", **allow(ADMIN, BACK_OFFICE))
async def get_status(call: Call, project: ProjectName) -> Status:
    return status_from(await call.store.GetStatus(pb.ProjectRef(project=project)))


@router.post("/{project}/erasures", status_code=202, **allow(ADMIN))
async def erase_account(call: Call, project: ProjectName, body: ErasureRequest) -> Job:
    """Hides the account's items at once. When the job is done, no file or model holds them.

    Later imports leave the account's rows out.
    """
    params = pb.JobParams(account=body.account)
    request = pb.SubmitJobRequest(project=project, params=params, owner=call.key_id)
    return from_wire(Job, await call.store.EraseAccount(request))


@router.post("/{project}/readmissions", status_code=204, **allow(ADMIN))
async def readmit_account(call: Call, project: ProjectName, body: ErasureRequest) -> None:
    """Later imports take an erased account's rows again. What was erased stays so."""
    params = pb.JobParams(account=body.account)
    await call.store.ReadmitAccount(pb.SubmitJobRequest(project=project, params=params))


@router.delete("/{project}", status_code=202, **allow(ADMIN))
async def erase_project(call: Call, project: ProjectName) -> Job:
    """Its ledger and log remain, under the new name that the job gives."""
    request = pb.SubmitJobRequest(project=project, owner=call.key_id)
    job = await call.store.EraseProject(request)
    call.backend.gatekeeper.forget_keys()
    return from_wire(Job, job)
