"""What the back office calls: predictions, and the items of a project."""

import json
from collections.abc import AsyncIterator

from fastapi import Response

from askless.api.files import PUSHED, Job
from askless.api.predictions import Predictions, PredictRequest, PushedItems
from askless.errors import InvalidInputError
from askless.files.options import NO_COLUMN, ReadOptions
from askless.v1 import scoring_pb2
from askless_gateway.access import MIB, Call, ProjectName, Who, allow, as_document, project_router
from askless_gateway.envelope import EPOCH
from askless_gateway.uploads import store_upload, submit

router = project_router("items")

_ITEM_FIELDS = ("id", "text", "amount", "date", "account")


@router.post(
    "/predictions",
    response_model=Predictions,
    **allow(Who.ADMIN, Who.BACK_OFFICE, body_bytes=16 * MIB),
)
async def predict(call: Call, project: ProjectName, body: PredictRequest) -> Response:
    """If a rule system is down, broken or at its cap, the model answers and `warnings` says so."""
    request = scoring_pb2.PredictRequest(project=project, body=as_document(body), epoch=EPOCH.now)
    reply = await call.backend.clients.scoring.Predict(request)
    return Response(reply.json, media_type="application/json")


@router.post("/items", status_code=202, **allow(Who.ADMIN, Who.BACK_OFFICE, body_bytes=16 * MIB))
async def push_items(call: Call, project: ProjectName, body: PushedItems) -> Job:
    """The items join the project as an import does, all of them or none."""
    records = []
    for item in body.items:
        if clash := [name for name in item.columns if name.strip().lower() in _ITEM_FIELDS]:
            raise InvalidInputError(f"{clash[0]!r} is an item's own field, not a further column.")
        records.append(item.model_dump(mode="json", exclude={"columns"}) | item.columns)
    lines = "".join(json.dumps(record) + "\n" for record in records)

    async def content() -> AsyncIterator[bytes]:
        yield lines.encode()

    upload = await store_upload(call, PUSHED, content())
    options = ReadOptions(
        text=["text"],
        id="id",
        **{
            name: name if any(record[name] is not None for record in records) else NO_COLUMN
            for name in ("amount", "date", "account")
        },
        direction=NO_COLUMN,
        decimal="point",
        every_row=True,
    )
    return await submit(call, "import", project, uploads=[upload.id], options=options)
