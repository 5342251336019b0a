"""Keys, and the records of what was charged, changed and shown."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from askless.api.base import Id, Name, PersonalName, Reply, Request, example

Role = Literal["admin", "annotator", "back_office", "viewer"]


class NewKey(Request):
    model_config = example({"name": "booking", "role": "back_office", "project": "cards"})

    name: PersonalName
    role: Role
    project: Name | None = Field(None, description="An admin or a viewer can do without one.")
    annotator: PersonalName | None = Field(None, description="For the role annotator: which.")


class Rotation(Request):
    model_config = example({"grace_seconds": 3600})

    grace_seconds: int = Field(0, ge=0, le=30 * 86_400, description="How long the old key lasts.")


class Key(Reply):
    id: str
    name: str
    role: Role
    project: str | None
    created_at: datetime
    expires_at: datetime | None


class IssuedKey(Key):
    key: str = Field(description="Shown this once.")


class Keys(Reply):
    keys: list[Key]


class NewLink(Request):
    model_config = example({"end_sessions": True})

    end_sessions: bool = Field(False, description="Also sign out every browser that has this key.")


class Link(Reply):
    url: str = Field(description="Signs a browser in, once.")
    expires_at: datetime | None = Field(
        description="Null if links are switched off: the address then leads to single sign-on."
    )
    this_machine_only: bool = Field(False, description="No other computer can open the address.")


class Period(BaseModel):
    since: datetime | None = Field(None, description="Included. UTC, unless it has an offset.")
    until: datetime | None = Field(None, description="Not included.")


class Page(Period):
    after: Id = Field(0, description="The last id of the page before.")
    limit: int = Field(1_000, ge=1, le=10_000)
    newest_first: bool = False


class Charge(Reply):
    id: int
    created_at: datetime
    item_id: str | None = Field(description="Null for an annotator, and after an erasure.")
    source: str
    worker: str
    task: str | None
    label: str | None
    price: float = Field(description="Negative for a refund.")


class Charges(Reply):
    charges: list[Charge]


class StatementLine(Reply):
    source: str
    worker: str
    price: float
    count: int
    total: float


class Statement(Reply):
    lines: list[StatementLine]
    total: float


class Event(Reply):
    id: int
    created_at: datetime
    actor: str
    action: str
    detail: dict[str, Any]


class Events(Reply):
    events: list[Event]


class Disclosure(Reply):
    id: int
    created_at: datetime
    kind: Literal["task", "lookup", "example", "prediction"] = Field(
        description="A task went to an annotator, and the others to an outside language model."
    )
    annotator: str = Field(description="Who got it: an annotator, or a language model.")
    worker: str
    task: str = Field(description="The task's id, or the key of a round's batch of lookups.")
    item: int | None = Field(description="Null for a prediction, and after an erasure.")
    item_id: str | None = Field(description="A predicted row's id, until the next erasure.")
    masked: bool
    fields: list[str]


class Disclosures(Reply):
    disclosures: list[Disclosure]
