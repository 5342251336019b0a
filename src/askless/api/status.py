"""Where a project stands: what the status command, the dashboard and the report show."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from askless.api.base import Reply
from askless.api.monitoring import Decay
from askless.api.people import Annotator
from askless.api.projects import ModelVersion, RuleSystem
from askless.domain.findings import Interval, MoneyAccuracy, PeriodAccuracy
from askless.domain.states import ProjectState


class Quality(Reply):
    """Estimated from agreement with others and with the model, not from the audit."""

    answers: int
    accuracy: float
    interval: Interval
    blocked: str | None = Field(description="Why it gets no more tasks.")


class WorkerStatus(Quality):
    worker: str


class AnnotatorStatus(Annotator):
    answers: int = Field(description="Those that stand and are paid; skips are not among them.")
    skips: int = 0
    spent: float
    seconds_per_answer: float | None = None
    quality: Quality | None = None
    workers: list[WorkerStatus] = []


class RuleSystemStatus(RuleSystem):
    lookups: int
    spent: float
    live_lookups: int = Field(0, description="Made for predictions, outside the budget.")
    live_lookups_this_month: int = 0
    monthly_cap: int | None = Field(None, description="Of those lookups; null if they are free.")
    input_tokens: int = Field(0, description="What a language model reported, in all.")
    output_tokens: int = 0
    unknown_codes: dict[str, int] = Field({}, description="They count as abstentions until mapped.")
    suspended: bool = Field(
        False, description="It has stopped behaving as measured, and is left out."
    )
    accuracy: Interval | None = None
    gain_shown: bool = Field(False, description="The audit shows our labels to be better.")


class Purchase(Reply):
    """The ledger's lines of one source at one price, less those that were refunded."""

    source: str
    noun: Literal["answer", "lookup"]
    price: float
    count: int
    total: float


class Allowance(Reply):
    """A budget that renews at the start of each month, in UTC."""

    amount: float
    spent: float = Field(description="Of this month's amount.")
    renews_at: datetime
    kept_until: datetime | None = Field(description="Till then, it goes to new items alone.")


class LatestVersion(Reply):
    version: int
    accuracy: Interval | None


class ImportStatus(Reply):
    id: int
    name: str
    items: int
    removed: bool = Field(
        False, description="It has only the rows that other imported files held too."
    )
    created_at: datetime
    columns: list[str] = []
    answers: int = Field(0, description="How many trusted labels it gives.")
    pushes: int = Field(0, description="How many pushes were packed into it.")
    unfamiliar: float | None = Field(None, description="The share of it unlike anything labelled.")


class ClassStatus(Reply):
    name: str
    answers: int
    rows: int
    confused_with: str | None


class RoundStatus(Reply):
    number: int
    created_at: datetime
    spent: float
    low: float | None
    high: float | None


class Jobs(Reply):
    kind: str
    state: str
    jobs: int


class Status(Reply):
    """The defaults are those of a project in which nothing has happened, or of a simulation."""

    project: str
    state: ProjectState
    stop_reason: str | None = None
    activity: str
    problems: list[str] = []
    stuck: bool = Field(False, description="A job has given up; starting the project retries it.")
    decay: Decay | None = None
    notes: list[str] = []

    budget: float
    spent: float = 0
    reserved: float = Field(0, description="Promised to open tasks and lookups.")
    allowance: Allowance | None = None

    accuracy: Interval | None = Field(None, description="Of the delivered labels, by the audit.")
    by_money: MoneyAccuracy | None = None
    newest: PeriodAccuracy | None = Field(None, description="The newest period, by the audit.")
    parent_accuracy: Interval | None = Field(None, description="Of the classes' upper level.")
    accuracy_version: int | None = Field(None, description="The model version that it measures.")
    latest: LatestVersion | None = Field(None, description="Set while another version is pinned.")
    measuring: bool = Field(False, description="The version that predicts is being measured.")
    provisional: bool = Field(True, description="The labels, and so the interval, may yet change.")
    audit_answers: int = 0
    measured_against: list[str] = []
    target_accuracy: float | None = None

    items: int = 0
    groups: int = 0
    encoded_groups: int = 0
    shareable: float | None = Field(None, description="The share of items that a vendor may see.")
    shareable_tasks: float | None = Field(None, description="A forecast of the same for the tasks.")
    round: int = 0
    queued_tasks: int = 0
    leased_tasks: int = 0
    reviews: int = Field(0, description="Items that were sent to review and have no answer yet.")
    feedback: int = Field(0, description="Items that a customer or a clerk has corrected.")
    model: ModelVersion | None = None

    purchases: list[Purchase] = Field([], description="They add up to `spent`.")
    annotators: list[AnnotatorStatus] = []
    rule_systems: list[RuleSystemStatus] = []
    imports: list[ImportStatus] = []
    classes: list[ClassStatus] = []
    rounds: list[RoundStatus] = []
    jobs: list[Jobs] = []


_STOPS = {
    "budget": "the budget is spent",
    "target": "the audit has shown the target accuracy",
    "pool_used_up": "nothing is left to ask about",
    "no_gain": "more money would buy next to nothing",
    "last_batch": "the method has had its last batch",
}


def describe_stop(reason: str | None) -> str:
    return f"Finished: {_STOPS.get(reason or '', 'nobody can take what is left')}."
