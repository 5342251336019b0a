"""Finding items, and putting their labels right: by correction, by review and by feedback."""

from functools import partial

from askless.api.feedback import Feedback, FeedbackResults
from askless.api.files import Job
from askless.api.people import Correction
from askless.api.search import FoundItems, ReviewRequest, Search
from askless_gateway.access import (
    MIB,
    Call,
    PathId,
    ProjectName,
    Who,
    allow,
    as_document,
    project_router,
)
from askless_gateway.uploads import submit
from askless_gateway.waiting import once_available

router = project_router("corrections")

_PREPARING_SECONDS = 15  # A search waits this long for an import's features and rule labels.


@router.post("/items/search", **allow(Who.ADMIN, body_bytes=4 * MIB))
async def search_items(call: Call, project: ProjectName, body: Search) -> FoundItems:
    """Each item with its label and the evidence for it. A POST, to keep texts out of URLs."""
    search = partial(call.ask, call.backend.clients.scoring.SearchItems, FoundItems, project, body)
    return await once_available(search, _PREPARING_SECONDS)


@router.put("/items/{item}/label", status_code=204, **allow(Who.ADMIN, Who.ANNOTATOR))
async def correct_item(call: Call, project: ProjectName, item: PathId, body: Correction) -> None:
    """For an admin or an in-house expert. It is free, and outranks all other evidence."""
    await call.store.CorrectItem(call.passed_on(project, body, id=item))


@router.delete("/items/{item}/label", status_code=204, **allow(Who.ADMIN, Who.ANNOTATOR))
async def withdraw_correction(call: Call, project: ProjectName, item: PathId) -> None:
    """The item gets the label that it would have without any correction."""
    await call.store.WithdrawCorrection(call.passed_on(project, id=item))


@router.post("/reviews", status_code=202, **allow(Who.ADMIN, body_bytes=4 * MIB))
async def send_to_review(call: Call, project: ProjectName, body: ReviewRequest) -> Job:
    """The items become tasks for the most trusted in-house annotator, paid from the budget."""
    return await submit(call, "review", project, body=as_document(body))


@router.delete("/reviews", status_code=204, **allow(Who.ADMIN))
async def cancel_reviews(call: Call, project: ProjectName) -> None:
    """Takes back all items that still wait for review."""
    await call.store.CancelReviews(call.passed_on(project))


@router.post("/feedback", **allow(Who.ADMIN, Who.BACK_OFFICE))
async def record_feedback(call: Call, project: ProjectName, body: Feedback) -> FeedbackResults:
    """Customers' and clerks' own corrections. They are free, and weighed as any source is."""
    return await call.ask(call.store.RecordFeedback, FeedbackResults, project, body)
