"""Uploads, and the jobs that read or write files."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from askless.api.base import Id, Label, Reply, Request, Token, example
from askless.files.options import ImportSummary, ReadOptions
from askless.files.outputs import TableFormat

PUSHED = "pushed items"  # the name of each import that a push makes

_UPLOAD = "9d1c0b5e7a3f4c2d8e6b1a0f5c4d3e2b"


class Upload(Reply):
    id: str
    name: str


class InspectRequest(Request):
    model_config = example({"upload": _UPLOAD})

    upload: Token
    options: ReadOptions = ReadOptions()
    project: Label | None = Field(
        None, description="Read it as this project would. Left out: the key's project."
    )


class ImportRequest(Request):
    model_config = example({"uploads": [_UPLOAD], "options": {"text": ["Purpose"]}})

    uploads: list[Token] = Field(min_length=1, max_length=1_000)
    options: ReadOptions = ReadOptions()


class RereadRequest(Request):
    model_config = example({"options": {"text": ["Purpose"]}})

    options: ReadOptions = Field(description="What is left out stays as it was.")


class ModelRequest(Request):
    model_config = example({})

    model_version: Id | None = Field(None, description="Left out: the one that predicts.")


class ExportRequest(ModelRequest):
    model_config = example({"format": "csv"})

    format: TableFormat = "csv"


class AnswersRequest(Request):
    model_config = example({"format": "csv"})

    format: TableFormat = "csv"


class FilePredictionRequest(ExportRequest):
    model_config = example({"upload": _UPLOAD, "format": "csv"})

    upload: Token
    options: ReadOptions = ReadOptions()
    model_only: bool = False


class ErasureRequest(Request):
    model_config = example({"account": "DE00123456780000000001"})

    account: Label


class Job(Reply):
    id: str
    kind: str
    project: str | None
    state: Literal["queued", "running", "done", "failed"]
    error: str | None = Field(description="Why it failed, or why it is being retried.")
    result: dict[str, Any] | None
    file: str | None = Field(description="Its name, if `/v1/jobs/{id}/file` has one.")


class ImportedFile(ImportSummary):
    name: str
    import_id: int | None = Field(None, description="Null if the file told the project nothing.")


class Push(Reply):
    id: int = Field(description="It is removed by this, as any import is.")
    created_at: datetime
    items: int = Field(description="Those that it held, new or known.")


class Pushes(Reply):
    pushes: list[Push]


class ImportResult(Reply):
    """The result of an import."""

    files: list[ImportedFile]


class ExportResult(Reply):
    """The result of an export."""

    rows: int
    sources: dict[str, int]
    model_version: int


class AnswersResult(Reply):
    """The result of an export of the answers."""

    rows: int
    undecided: int = Field(description="Rows whose answers disagree, and so have no label.")


class RuleFixes(Reply):
    """The result of an export of the confirmed fixes."""

    keywords: int
    rows: int = Field(description="The project's rows that they match.")
    left_out: int = Field(description="Confirmed patterns that no keyword tells from other rows.")


class RuleError(Reply):
    rule_system: str
    pattern: str
    example: str
    rows: int
    money: float | None
    rule_label: str
    label: str
    probability: float
    confirmed: bool
    currency: str | None = None


class RuleMixUp(Reply):
    """All the patterns for which a rule system gives one class in place of another."""

    rule_system: str
    rule_label: str
    label: str
    patterns: int
    rows: int


class RuleErrors(Reply):
    """The result of a rule-errors job: the first lines of its file."""

    total: int
    errors: list[RuleError]
    shared: list[RuleError] = Field([], description="The first whose pattern many holders share.")
    by_class: list[RuleMixUp] = Field([], description="The most rows first.")
