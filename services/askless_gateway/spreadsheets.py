"""A batch of tasks as a spreadsheet, and the answers in one that comes back."""

import tempfile
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from askless.api.base import MAX_BATCH
from askless.api.people import Leases, NewAnswers
from askless.domain.classes import class_key
from askless.errors import InvalidInputError, TooLargeError, describe_invalid
from askless.files.lists import read_table
from askless.files.writing import add_sheet, workbook, write_table

# In brackets, so that they cannot be mistaken for a class.
_OTHER_ANSWERS = {"(skip)": "skip", "(cannot tell)": "cannot_tell"}
_OWN_COLUMNS = ("task", "text", "label", "expires_at")


def write_batch(leases: Leases, suffix: str) -> bytes:
    rows = [
        {"task": task.id, "text": task.text, "label": ""}
        | {f"item {n}" if class_key(n) in _OWN_COLUMNS else n: v for n, v in task.fields.items()}
        | {"expires_at": task.expires_at.isoformat(timespec="minutes")}
        for task in leases.tasks
    ]
    tasks = pl.DataFrame(rows, infer_schema_length=None)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"batch.{suffix}")
        if suffix == "xlsx":
            _write_workbook(path, tasks, leases)
        else:
            write_table(tasks, path)
        return path.read_bytes()


def _write_workbook(path: Path, tasks: pl.DataFrame, leases: Leases) -> None:
    """Offline, the workbook is all that a worker has: so it holds classes and guidelines too."""
    choices = pl.LazyFrame(
        {
            "choice": [*(one.name for one in leases.classes), *_OTHER_ANSWERS],
            "meaning": [
                *(one.description for one in leases.classes),
                "Someone else should look at it",
                "Nobody could tell from this text",
            ],
        }
    )
    last = len(leases.classes) + len(_OTHER_ANSWERS) + 1
    with workbook(path) as book:
        sheet = add_sheet(book, tasks.lazy(), "Tasks")
        sheet.set_column(0, 0, 12)
        sheet.set_column(1, 2, 50)
        offered = {"validate": "list", "source": f"=Classes!$A$2:$A${last}"}
        sheet.data_validation(1, 2, len(tasks), 2, offered)
        add_sheet(book, choices, "Classes").set_column(0, 1, 50)
        if leases.guidelines:
            lines = pl.LazyFrame({"guidelines": leases.guidelines.splitlines()})
            add_sheet(book, lines, "Guidelines")


def read_answers(path: Path, *, name: str, correction: bool) -> NewAnswers:
    table = read_table(path, name=name)
    columns = {class_key(column): column for column in table.columns}
    if not {"task", "label"} <= columns.keys():
        raise InvalidInputError(f"{name} needs the columns `task` and `label`, as downloaded.")
    tasks, labels = (
        table.get_column(columns["task"]).fill_null("(none)"),
        table.get_column(columns["label"]),
    )
    answers = [
        {"task": task, "kind": kind, "correction": correction}
        if (kind := _OTHER_ANSWERS.get(class_key(label)))
        else {"task": task, "label": label, "correction": correction}
        for task, label in zip(tasks, labels, strict=True)
        if label is not None
    ]
    if len(answers) > MAX_BATCH:
        raise TooLargeError(f"A batch may have {MAX_BATCH:,} answers at most.")
    try:
        return NewAnswers(answers=answers)
    except ValidationError as error:
        raise InvalidInputError(f"{name}: {describe_invalid(error.errors())}") from None
