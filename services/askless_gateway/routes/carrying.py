"""Starting a project from another."""

from askless.api.carrying import CopiedProject, ProjectCopy, Relatives
from askless_gateway.access import MIB, Call, ProjectName, Who, allow, project_router

router = project_router("projects")


@router.post("/copies", status_code=201, **allow(Who.ADMIN_OF_ALL, body_bytes=16 * MIB))
async def copy_project(call: Call, project: ProjectName, body: ProjectCopy) -> CopiedProject:
    """Creates a project with this one's classes, rule systems, settings and answered items."""
    return await call.ask(call.store.CopyProject, CopiedProject, project, body)


@router.get("/relatives", **allow(Who.ADMIN))
async def list_relatives(call: Call, project: ProjectName) -> Relatives:
    """The projects that share copied rows with this one."""
    return await call.ask(call.store.ListRelatives, Relatives, project)
