"""What came of asking a source about some rows."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import polars as pl

from askless.errors import UnavailableError


class RuleSystemDownError(UnavailableError):
    """The rule system gave no usable answer. The message holds no transaction text or secret."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unanswered(StrEnum):
    """Why a source has given no answer for a row, not even an abstention. None is charged."""

    CAP = "cap"  # The month's lookups for predictions are used up.
    PRIVATE = "private"  # The source is outside the bank, and the row may not leave.
    LATE = "late"  # The time ran out, or an outage began, before the row had its turn.
    FAILED = "failed"  # It fails on this row again and again, while it answers others.


# `code` is null where the source abstained, and where `unanswered` gives a reason.
ANSWERS = pl.Schema({"code": pl.String, "unanswered": pl.String})


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input + other.input, self.output + other.output)


@dataclass(frozen=True)
class Replies:
    """A language model can answer some rows of a batch and then go down."""

    answers: pl.DataFrame
    tokens: Tokens = Tokens()
    outage: RuleSystemDownError | None = None

    @classmethod
    def of(cls, codes: pl.Series) -> Self:
        return cls(codes.to_frame("code").with_columns(unanswered=pl.lit(None, pl.String)))


def unanswered(count: int, reason: Unanswered) -> pl.DataFrame:
    return pl.DataFrame({"code": [None] * count, "unanswered": [reason.value] * count}, ANSWERS)
