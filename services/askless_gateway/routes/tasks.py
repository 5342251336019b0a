"""What an annotator calls: leases and answers."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Header

from askless.api.people import LeaseIds, LeaseRequest, Leases, NewAnswers, Renewal, TaskResults
from askless.v1 import store_pb2 as pb
from askless_gateway.access import Call, ProjectName, Who, allow, project_router
from askless_gateway.vendors import as_shown
from askless_gateway.waiting import poll

router = project_router("tasks")

_USUAL_LEASE = LeaseRequest()
IdempotencyKey = Annotated[
    str, Header(max_length=255, description="The same key gets the same tasks again.")
]


@router.post("/leases", **allow(Who.ANNOTATOR))
async def lease_tasks(
    call: Call,
    project: ProjectName,
    body: LeaseRequest = _USUAL_LEASE,
    idempotency_key: IdempotencyKey = "",
) -> Leases:
    """Only `finished` means that no more tasks will come."""
    request = call.passed_on(project, body, name=idempotency_key)
    return await lease_when_ready(call.store.LeaseTasks, request, body.wait)


@router.get("/leases", **allow(Who.ANNOTATOR))
async def list_leases(call: Call, project: ProjectName) -> Leases:
    """The tasks that you hold now."""
    return as_shown(await call.store.ListLeases(call.passed_on(project)))


@router.post("/leases/renew", **allow(Who.ANNOTATOR))
async def renew_leases(call: Call, project: ProjectName, body: Renewal) -> TaskResults:
    return await call.ask(call.store.RenewLeases, TaskResults, project, body)


@router.post("/leases/release", **allow(Who.ANNOTATOR))
async def release_leases(call: Call, project: ProjectName, body: LeaseIds) -> TaskResults:
    return await call.ask(call.store.ReleaseLeases, TaskResults, project, body)


@router.post("/answers", **allow(Who.ANNOTATOR))
async def send_answers(call: Call, project: ProjectName, body: NewAnswers) -> TaskResults:
    """Safe to repeat. Each answer has its own result, and one that fails holds up no other."""
    return await call.ask(call.store.RecordAnswers, TaskResults, project, body)


async def lease_when_ready(
    lease: Callable[[pb.Call], Awaitable[pb.Leased]], request: pb.Call, seconds: float
) -> Leases:
    async def ask() -> Leases:
        return as_shown(await lease(request))

    return await poll(ask, lambda leases: leases.state != "waiting", seconds)
