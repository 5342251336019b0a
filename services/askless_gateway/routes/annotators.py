"""Annotators."""

from askless.api.people import (
    AddedAnnotator,
    Annotator,
    AnnotatorChange,
    Annotators,
    NewAnnotator,
    describe_sharing,
)
from askless_gateway.access import Call, ProjectName, Who, allow, project_router
from askless_gateway.waiting import status_once

router = project_router("annotators")

_SHARING_SECONDS = 30


@router.post("/annotators", status_code=201, **allow(Who.ADMIN))
async def add_annotator(call: Call, project: ProjectName, body: NewAnnotator) -> AddedAnnotator:
    added = await call.ask(call.store.AddAnnotator, AddedAnnotator, project, body)
    if body.external and body.show_all_texts:
        added.shareable = added.shareable_tasks = 1
    elif body.external:
        status = await status_once(
            call, project, lambda s: s.shareable is not None, _SHARING_SECONDS
        )
        if status and status.shareable is not None:
            added.shareable, added.shareable_tasks = status.shareable, status.shareable_tasks
            added.advice = describe_sharing(status.shareable, status.shareable_tasks)
    return added


@router.get("/annotators", **allow(Who.ADMIN, Who.VIEWER))
async def list_annotators(call: Call, project: ProjectName) -> Annotators:
    return await call.ask(call.store.ListAnnotators, Annotators, project)


@router.patch("/annotators/{name}", **allow(Who.ADMIN))
async def change_annotator(
    call: Call, project: ProjectName, name: str, body: AnnotatorChange
) -> Annotator:
    """A new price holds for tasks that are leased from now on."""
    return await call.ask(call.store.ChangeAnnotator, Annotator, project, body, name=name)


@router.delete("/annotators/{name}", status_code=204, **allow(Who.ADMIN))
async def remove_annotator(call: Call, project: ProjectName, name: str) -> None:
    """Its keys end. Its answers and ledger lines stay, and adding the name brings it back."""
    await call.store.RemoveAnnotator(call.passed_on(project, name=name))
    call.backend.gatekeeper.forget_keys()


@router.delete("/annotators/{name}/links", status_code=204, **allow(Who.ADMIN))
async def revoke_links(call: Call, project: ProjectName, name: str) -> None:
    """Its links stop working and its browsers are signed out. Its keys stay."""
    await call.store.RevokeLinks(call.passed_on(project, name=name))
    call.backend.gatekeeper.forget_keys()
