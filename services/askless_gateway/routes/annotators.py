"""Annotators."""

from contextlib import suppress
from functools import partial

from askless.api.people import AddedAnnotator, Annotator, AnnotatorChange, Annotators, NewAnnotator
from askless.api.status import Status
from askless.errors import AsklessError
from askless_gateway.access import ADMIN, IN_PROJECT, Call, ProjectName, allow, guarded_router
from askless_gateway.waiting import poll

router = guarded_router("annotators", IN_PROJECT)

_SHARING_SECONDS = 30


@router.post("/annotators", status_code=201, **allow(ADMIN))
async def add_annotator(call: Call, project: ProjectName, body: NewAnnotator) -> AddedAnnotator:
    added = await call.ask(call.store.AddAnnotator, AddedAnnotator, project, body)
    if body.external:
        # The key is shown only here, so nothing that goes wrong from now on may hide it.
        with suppress(AsklessError):
            added.shareable = 1 if body.show_all_texts else await _shareable(call, project)
    return added


@router.get("/annotators", **allow(ADMIN))
async def list_annotators(call: Call, project: ProjectName) -> Annotators:
    return await call.ask(call.store.ListAnnotators, Annotators, project)


@router.patch("/annotators/{name}", **allow(ADMIN))
async def change_annotator(
    call: Call, project: ProjectName, name: str, body: AnnotatorChange
) -> Annotator:
    """A new price holds for tasks that are leased from now on."""
    return await call.ask(call.store.ChangeAnnotator, Annotator, project, body, name=name)


async def _shareable(call: Call, project: str) -> float | None:
    ask = partial(call.ask, call.store.GetStatus, Status, project)
    return (
        await poll(ask, lambda status: status.shareable is not None, _SHARING_SECONDS)
    ).shareable
