"""Projects and their status."""

from askless.api.files import ErasureRequest, Job
from askless.api.projects import CreatedProject, NewProject, Project, ProjectChange, Projects
from askless.api.status import Status
from askless_gateway.access import MIB, Call, ProjectName, Who, allow, guarded_router

router = guarded_router("projects", "/v1/projects")


@router.post("", status_code=201, **allow(Who.ADMIN_OF_ALL, body_bytes=16 * MIB))
async def create_project(call: Call, body: NewProject) -> CreatedProject:
    return await call.ask(call.store.CreateProject, CreatedProject, body=body)


@router.get("", **allow(Who.ADMIN, Who.BACK_OFFICE, Who.VIEWER))
async def list_projects(call: Call) -> Projects:
    return await call.ask(call.store.ListProjects, Projects)


@router.get("/{project}", **allow(Who.ADMIN, Who.BACK_OFFICE, Who.VIEWER))
async def get_project(call: Call, project: ProjectName) -> Project:
    return await call.ask(call.store.GetProject, Project, project)


@router.patch("/{project}", **allow(Who.ADMIN))
async def change_project(call: Call, project: ProjectName, body: ProjectChange) -> Project:
    """Raising the budget resumes a project that it had stopped. With `per`, it renews monthly."""
    return await call.ask(call.store.ChangeProject, Project, project, body)


@router.post("/{project}/start", **allow(Who.ADMIN))
async def start_project(call: Call, project: ProjectName) -> Project:
    """Also resumes a paused project, and tries again any job that gave up."""
    return await call.ask(call.store.StartProject, Project, project)


@router.post("/{project}/pause", **allow(Who.ADMIN))
async def pause_project(call: Call, project: ProjectName) -> Project:
    """Nothing more is leased or looked up. Open leases can still be answered."""
    return await call.ask(call.store.PauseProject, Project, project)


@router.get("/{project}/status", **allow(Who.ADMIN, Who.BACK_OFFICE, Who.VIEWER))
async def get_status(call: Call, project: ProjectName) -> Status:
    return await call.ask(call.store.GetStatus, Status, project)


@router.post("/{project}/erasures", status_code=202, **allow(Who.ADMIN))
async def erase_account(call: Call, project: ProjectName, body: ErasureRequest) -> Job:
    """Hides the account's items at once. When the job is done, no file or model holds them.

    Later imports leave the account's rows out.
    """
    return await call.ask(call.store.EraseAccount, Job, project, body)


@router.post("/{project}/readmissions", status_code=204, **allow(Who.ADMIN))
async def readmit_account(call: Call, project: ProjectName, body: ErasureRequest) -> None:
    """Later imports take an erased account's rows again. What was erased stays so."""
    await call.store.ReadmitAccount(call.passed_on(project, body))


@router.delete("/{project}", status_code=202, **allow(Who.ADMIN))
async def erase_project(call: Call, project: ProjectName) -> Job:
    """Its ledger and log remain, under the new name that the job gives."""
    job = await call.ask(call.store.EraseProject, Job, project)
    call.backend.gatekeeper.forget_keys()
    return job
