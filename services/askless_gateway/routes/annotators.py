"""Annotators."""

from contextlib import suppress
from functools import partial

from askless.api.people import AddedAnnotator, Annotator, AnnotatorChange, Annotators, NewAnnotator
from askless.api.wire import from_wire, to_wire
from askless.errors import AsklessError
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ADMIN, IN_PROJECT, Call, ProjectName, allow, guarded_router
from askless_gateway.waiting import poll

router = guarded_router("annotators", IN_PROJECT)

_SHARING_SECONDS = 30


@router.post("/annotators", status_code=201, **allow(ADMIN))
async def add_annotator(call: Call, project: ProjectName, body: NewAnnotator) -> AddedAnnotator:
    added = await call.store.AddAnnotator(to_wire(pb.AddAnnotatorRequest, body, project=project))
    shareable = None
    if body.external:
        # The key is shown only here, so nothing that goes wrong from now on may hide it.
        with suppress(AsklessError):
            shareable = 1 if body.show_all_texts else await _shareable(call, project)
    return from_wire(
        AddedAnnotator, added.annotator, key=added.key, key_id=added.key_id, shareable=shareable
    )


@router.get("/annotators", **allow(ADMIN))
async def list_annotators(call: Call, project: ProjectName) -> Annotators:
    return from_wire(Annotators, await call.store.ListAnnotators(pb.ProjectRef(project=project)))


@router.patch("/annotators/{name}", **allow(ADMIN))
async def change_annotator(
    call: Call, project: ProjectName, name: str, body: AnnotatorChange
) -> Annotator:
    """A new price holds for tasks that are leased from now on."""
    request = to_wire(pb.UpdateAnnotatorRequest, body, project=project, name=name)
    return from_wire(Annotator, await call.store.UpdateAnnotator(request))


async def _shareable(call: Call, project: str) -> float | None:
    ask = partial(call.store.GetStatus, pb.ProjectRef(project=project))
    status = await poll(ask, lambda known: known.HasField("shareable"), _SHARING_SECONDS)
    return status.shareable if status.HasField("shareable") else None
