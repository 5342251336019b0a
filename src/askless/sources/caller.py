"""What every kind of rule system offers, and how it fails."""

import math
from abc import ABC, abstractmethod
from typing import Self

import polars as pl

from askless.sources.replies import Replies, RuleSystemDownError, Unanswered, unanswered


class RuleCaller(ABC):
    """An open rule system, which threads may share."""

    batch_size: int = 2**31 - 1

    def look_up(self, rows: pl.DataFrame, key: str) -> pl.Series:
        """A code for each row, null where the rule system abstains.

        `rows` has id, text, amount, date and the struct `original`. A remote system is called
        once, with `key` as the idempotency key; retrying is left to the caller.
        """
        if len(rows) > self.batch_size:
            raise ValueError(f"A lookup takes {self.batch_size} rows at most, not {len(rows)}.")
        if rows.is_empty():
            return pl.Series("code", dtype=pl.String)
        return self._ask(rows, key).str.strip_chars().replace("", None).alias("code")

    def send(self, rows: pl.DataFrame, key: str, deadline: float = math.inf) -> Replies:
        """Like `look_up`, but an outage is part of the result, beside what was answered before it.

        A source that takes a request for each row begins none after the `time.monotonic` deadline.
        """
        try:
            return Replies.of(self.look_up(rows, key))
        except RuleSystemDownError as outage:
            return Replies(unanswered(len(rows), Unanswered.LATE), outage=outage)

    @abstractmethod
    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series: ...

    def check(self) -> None:  # noqa: B027 (local kinds cannot be down)
        """Raise `RuleSystemDownError` unless it answers. No item is sent, so none is billed."""

    def close(self) -> None:  # noqa: B027 (local kinds hold nothing)
        """Let go of any connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def original_column(rows: pl.DataFrame, name: str) -> pl.Series:
    """One of the imported file's own columns, as text; all null if the file lacks it."""
    original = rows.schema.get("original")
    if not isinstance(original, pl.Struct) or name not in original.to_schema():
        return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    # Not `struct.field`, which would take a name such as "*" for a pattern.
    column = rows["original"].struct.unnest().get_column(name)
    if column.dtype.is_float():  # Spreadsheets store the code 5411 as 5411.0.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)
