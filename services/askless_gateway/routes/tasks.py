"""What an annotator calls: leases and answers."""

from functools import partial
from typing import Annotated

from fastapi import Header

from askless.api.people import LeaseIds, LeaseRequest, Leases, NewAnswers, Renewal, TaskResults
from askless.api.wire import from_wire, to_wire
from askless.v1 import store_pb2 as pb
from askless_gateway.access import (
    ANNOTATOR,
    IN_PROJECT,
    Call,
    Caller,
    ProjectName,
    allow,
    guarded_router,
)
from askless_gateway.vendors import as_shown
from askless_gateway.waiting import poll

router = guarded_router("tasks", IN_PROJECT)

_USUAL_LEASE = LeaseRequest()
IdempotencyKey = Annotated[
    str, Header(max_length=255, description="The same key gets the same tasks again.")
]


@router.post("/leases", **allow(ANNOTATOR))
async def lease_tasks(
    call: Call,
    project: ProjectName,
    body: LeaseRequest = _USUAL_LEASE,
    idempotency_key: IdempotencyKey = "",
) -> Leases:
    """Only `finished` means that no more tasks will come."""
    request = lease_request(call, project, body, idempotency_key)
    return as_shown(await lease_when_ready(call, request, body.wait))


@router.get("/leases", **allow(ANNOTATOR))
async def list_leases(call: Call, project: ProjectName) -> Leases:
    """The tasks that you hold now."""
    request = pb.LeaseIds(project=project, annotator=call.key.annotator)
    return as_shown(await call.store.ListLeases(request))


@router.post("/leases/renew", **allow(ANNOTATOR))
async def renew_leases(call: Call, project: ProjectName, body: Renewal) -> TaskResults:
    request = to_wire(pb.LeaseIds, body, project=project, annotator=call.key.annotator)
    return from_wire(TaskResults, await call.store.RenewLeases(request))


@router.post("/leases/release", **allow(ANNOTATOR))
async def release_leases(call: Call, project: ProjectName, body: LeaseIds) -> TaskResults:
    request = to_wire(pb.LeaseIds, body, project=project, annotator=call.key.annotator)
    return from_wire(TaskResults, await call.store.ReleaseLeases(request))


@router.post("/answers", **allow(ANNOTATOR))
async def send_answers(call: Call, project: ProjectName, body: NewAnswers) -> TaskResults:
    """Safe to repeat. Each answer has its own result, and one that fails holds up no other."""
    request = to_wire(pb.AnswersRequest, body, project=project, annotator=call.key.annotator)
    return from_wire(TaskResults, await call.store.RecordAnswers(request))


def lease_request(call: Caller, project: str, body: LeaseRequest, key: str) -> pb.LeaseRequest:
    return pb.LeaseRequest(
        project=project,
        annotator=call.key.annotator,
        worker=body.worker or "",
        count=body.count,
        lease_seconds=body.lease_seconds,
        idempotency_key=key,
    )


async def lease_when_ready(call: Caller, request: pb.LeaseRequest, seconds: float) -> pb.Leases:
    ask = partial(call.store.Lease, request)
    return await poll(ask, lambda leases: leases.state != "waiting", seconds)
