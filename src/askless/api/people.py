"""Annotators, their tasks and their answers."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from askless.api.base import MAX_BATCH, Label, PersonalName, Price, Reply, Request, Token, example
from askless.api.projects import Class
from askless.domain.project_settings import Columns, LeaseSeconds

_SMALL_SHARE = 0.5

OpenLeases = Annotated[int, Field(ge=1, le=100_000, description="Tasks that it may hold at once.")]
Worker = Annotated[str, Field(max_length=100, description="Who at a vendor does the work.")]


class NewAnnotator(Request):
    model_config = example({"name": "vendor-a", "price": 0.2, "external": True})

    name: PersonalName
    price: Price = Field(1, description="What one answer costs.")
    expert: bool = Field(False, description="The reference for all others.")
    external: bool = Field(False, description="A vendor, which sees masked texts.")
    show_all_texts: bool = Field(
        False, description="An external annotator may see every text, masked, shared or not."
    )
    fields: Columns = Field([], description="Further fields that this annotator sees.")
    max_open_leases: OpenLeases = 256


class AnnotatorChange(Request):
    model_config = example({"active": False})

    price: Price | None = Field(None, description="What one answer costs from now on.")
    expert: bool | None = Field(None, description="The reference for all others.")
    fields: Columns | None = Field(None, description="Further fields that this annotator sees.")
    max_open_leases: OpenLeases | None = Field(None, description="Tasks that it may hold at once.")
    active: bool | None = Field(None, description="Switched off, it gets no tasks.")


class Annotator(Reply):
    name: str
    price: float
    expert: bool
    external: bool
    show_all_texts: bool
    fields: list[str]
    max_open_leases: int
    active: bool
    away: bool = Field(description="It left its tasks lying, and they went to others.")
    removed: bool = Field(False, description="Only its answers and its ledger lines remain.")


class Annotators(Reply):
    annotators: list[Annotator]


class AddedAnnotator(Annotator):
    key: str = Field(description="Shown this once.")
    key_id: str
    shareable: float | None = Field(
        None, description="The share of the pool that a vendor may see, once it is worked out."
    )
    shareable_tasks: float | None = Field(None, description="And a forecast of its tasks' share.")
    advice: str | None = Field(None, description="What that means, and how to raise a small share.")


def describe_sharing(items: float, tasks: float | None) -> str:
    """Both are shares of what may leave the bank."""
    forecast = "" if tasks is None else f", and so about {tasks:.0%} of the tasks"
    seen = f"Vendors and outside models may see {items:.1%} of the items, masked{forecast}."
    if (items if tasks is None else tasks) >= _SMALL_SHARE:
        return seen
    return (
        f"{seen} The rows worth asking about are rare ones, which stay in-house unless `askless "
        "configure PROJECT --share-when COL[=VALUE]` declares that their payees are businesses."
    )


class LeaseRequest(Request):
    model_config = example({"count": 32, "worker": "w1"})

    count: int = Field(32, ge=1, le=MAX_BATCH)
    worker: Worker | None = None
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for tasks, if there are none.")
    lease_seconds: LeaseSeconds | None = Field(None, description="Left out: the project's.")


class BatchRequest(LeaseRequest):
    model_config = example({"count": 200, "format": "xlsx"})

    wait: float = Field(30, ge=0, le=60, description="Seconds to wait for the batch to fill.")
    lease_seconds: LeaseSeconds | None = 3 * 86_400
    format: Literal["xlsx", "csv"] = "xlsx"


class Task(Reply):
    id: str
    text: str
    fields: dict[str, str | float | None]
    expires_at: datetime


class Leases(Reply):
    model_config = example(
        {
            "state": "working",
            "tasks": [
                {
                    "id": "t5f0c9a7e31b2d4486a90c1de",
                    "text": "FRESHWAY MARKET #214",
                    "fields": {},
                    "expires_at": "2027-01-02T10:15:00Z",
                }
            ],
            "reason": None,
            "retry_after": None,
            "classes": [{"id": 1, "name": "groceries", "description": "Supermarkets"}],
            "guidelines": "",
        }
    )

    state: Literal["working", "waiting", "paused", "finished"]
    tasks: list[Task] = []
    reason: str | None = Field(None, description="Why there is no task now.")
    retry_after: float | None = Field(None, description="Seconds after which to ask again.")
    classes: list[Class] = Field([], description="Sent with tasks; empty otherwise.")
    guidelines: str = ""


class LeaseIds(Request):
    model_config = example({"tasks": ["t5f0c9a7e31b2d4486a90c1de"]})

    tasks: list[Token] = Field(max_length=MAX_BATCH)


class Renewal(LeaseIds):
    lease_seconds: LeaseSeconds | None = None


class NewAnswer(Request):
    task: Token
    label: str | None = Field(None, max_length=2_000, description="For the kind `class` alone.")
    kind: Literal["class", "skip", "cannot_tell", "undo"] = "class"
    replaces: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="How many answers and undos you have sent for this task before: 0 at first, "
        "then the last result's `revision`. With it, no late retry can replace a newer answer.",
    )
    correction: bool = Field(
        False, description="Without `replaces`: go back to an answer that you already replaced."
    )


class NewAnswers(Request):
    model_config = example({"answers": [{"task": "t5f0c9a7e31b2d4486a90c1de", "label": "fuel"}]})

    answers: list[NewAnswer] = Field(max_length=MAX_BATCH)


class TaskResult(Reply):
    task: str
    status: Literal[
        "accepted",
        "repeat",
        "corrected",
        "undone",
        "renewed",
        "released",
        "invalid",
        "conflict",
        "not_found",
    ]
    detail: str | None = None
    charged: float = Field(
        0, description="What this request added to the bill; negative if refunded."
    )
    expires_at: datetime | None = None
    revision: int | None = Field(None, description="The `replaces` of your next answer to it.")


class TaskResults(Reply):
    results: list[TaskResult] = Field(description="In the order of the request.")


class Correction(Request):
    model_config = example({"label": "groceries"})

    label: Label
    replaces: Label | None = Field(
        None, description="The label that you saw. A later correction to another is then kept."
    )
