"""What a round found out, as the status and the report show it."""

from datetime import date

from pydantic import BaseModel, Field

CONFUSED_FROM = 0.05  # the share of a class's rows that one other class is expected to hold


class Interval(BaseModel):
    """A 95% interval for a share."""

    low: float
    high: float


class MoneyAccuracy(BaseModel):
    """The share of the money, whatever its sign, that is in rightly labelled rows."""

    accuracy: Interval
    currency: str | None = Field(description="Only its rows count. Null if the files name none.")
    rows: int = Field(description="Those with an amount in that currency.")
    audit_answers: int


class PeriodAccuracy(BaseModel):
    """The share of right labels among the newest rows."""

    accuracy: Interval
    start: date | None = Field(description="Null without dates: it is then the latest import.")
    end: date | None
    rows: int
    audit_answers: int
    earlier: Interval | None = Field(description="The same for all the other rows.")
    fallen: bool = Field(description="The audit shows the period to be worse than those.")


class RuleAccuracy(BaseModel):
    rule_system: int
    accuracy: Interval
    gain_shown: bool = Field(False, description="The audit shows our labels to be better.")


class WorkerEstimate(BaseModel):
    annotator: int
    worker: str | None = Field(description="Null for the annotator as a whole.")
    answers: int
    accuracy: float
    interval: Interval
    blocked: str | None = Field(None, description="Why this worker gets no more tasks.")


class ClassFinding(BaseModel):
    class_id: int
    answers: int
    rows: int = Field(description="Rows that now carry this label.")
    confused_with: int | None = None


class ImportFinding(BaseModel):
    first_item: int
    unfamiliar: float = Field(description="The share of its rows unlike anything labelled.")


class Findings(BaseModel):
    accuracy: Interval | None = Field(None, description="Of the delivered labels, by the audit.")
    by_money: MoneyAccuracy | None = None
    newest: PeriodAccuracy | None = None
    parent_accuracy: Interval | None = Field(None, description="Of the classes' upper level.")
    rule_accuracy: list[RuleAccuracy] = []
    audit_answers: int = 0
    measured_against: list[str] = Field([], description="Whose answers the audit holds.")
    provisional: bool = True
    workers: list[WorkerEstimate] = []
    classes: list[ClassFinding] = []
    imports: list[ImportFinding] = []
    notes: list[str] = []
