"""What the back office calls: predictions, and the items of a project."""

import asyncio
import json
from collections.abc import AsyncIterator

from askless.api.files import Job
from askless.api.predictions import Predictions, PredictRequest, PushedItems
from askless.errors import ConflictError, InvalidInputError, UnavailableError
from askless.files.options import NO_COLUMN, ReadOptions
from askless.loading.catalog import NO_MODEL_YET, consulted_rules
from askless.v1 import rules_pb2, scoring_pb2
from askless.v1 import store_pb2 as pb
from askless_gateway.access import MIB, Call, ProjectName, Who, allow, as_document, project_router
from askless_gateway.uploads import store_upload, submit

router = project_router("items")

_ITEM_FIELDS = ("id", "text", "amount", "date", "account")
_LOOKUP_SECONDS = 15


@router.post("/predictions", **allow(Who.ADMIN, Who.BACK_OFFICE, body_bytes=16 * MIB))
async def predict(call: Call, project: ProjectName, body: PredictRequest) -> Predictions:
    """If a rule system is down or broken, the model answers without it and `warnings` says so."""
    known = await call.store.GetCatalog(pb.ProjectRef(project=project))
    if not known.HasField("model"):
        raise ConflictError(NO_MODEL_YET)
    rows = [pb.Row(**item) for item in json.loads(as_document(body))["items"]]
    warnings = []

    async def look_up(rules: pb.RuleSystem) -> rules_pb2.RuleCodes | None:
        request = rules_pb2.LookUpRequest(
            project=project,
            rule_system=rules.id,
            revision=rules.revision,
            rows=rows,
            suspended=rules.suspended,
        )
        try:
            return await call.backend.clients.rules.LookUp(request, timeout=_LOOKUP_SECONDS)
        except UnavailableError as error:
            warnings.append(f"{rules.name!r} was left out: {error}")
            return None

    consulted = [] if body.model_only else consulted_rules(known, known.model)
    codes = await asyncio.gather(*map(look_up, consulted))
    request = scoring_pb2.PredictRequest(
        project=known, rows=rows, rules=filter(None, codes), alternatives=body.alternatives
    )
    reply = Predictions.model_validate_json(
        (await call.backend.clients.scoring.Predict(request)).json
    )
    reply.warnings += warnings
    return reply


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

    upload = await store_upload(call, "pushed items", content())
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
