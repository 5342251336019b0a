"""What the audit remembers from round to round, in the plan's memo."""

from typing import Any, Literal

from pydantic import BaseModel

from askless.domain.findings import Interval
from askless.learning.plan import Purpose
from askless.learning.snapshot import IS_IMPORTED, Snapshot

MEMO_KEY = "audit"


class TargetTest(BaseModel):
    """Positions `start` to `end` of the sample test the labels as they were frozen in `round`."""

    start: int
    end: int
    round: int


class Month(BaseModel):
    """The items that the audit has asked about since an allowance renewed the `budget`."""

    budget: int
    new_rows: list[int] = []
    history: list[int] = []


class AuditState(BaseModel):
    version: Literal[1] = 1
    asked: int = 0  # the length of the sample so far
    imports: int = 1
    pool: tuple[int, int] | None = None  # its items, and where its last import starts
    shrunk: bool = False  # by its last change
    trusted: int = 0  # answers that were imported
    auditors: list[int] = []
    # Audit rows that the learner later chose by itself. It has the answer that was paid for.
    chosen: list[tuple[int, Purpose]] = []
    # Each try at a lookup (item, rule system) that the learner has not asked for.
    lookups: list[tuple[int, int]] = []
    blocked: list[tuple[int, str]] = []  # annotator, worker
    doubted: list[tuple[int, float]] = []  # annotator, accuracy
    attempts: int = 0
    test: TargetTest | None = None
    latest: Interval | None = None
    before_import: Interval | None = None  # or before any other change to the pool
    month: Month | None = None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "AuditState":
        """A copy of the snapshot's state; a change to the pool voids what was shown for it."""
        state = cls.model_validate(snapshot.memo.get(MEMO_KEY, {}))
        pool = snapshot.items, max(snapshot.imports, default=0)
        before, state.pool = state.pool or pool, pool
        counts = len(snapshot.imports), snapshot.answers.select(IS_IMPORTED.sum()).item()
        if before != pool or (state.imports, state.trusted) != counts:
            (state.imports, state.trusted), state.shrunk = counts, pool[0] < before[0]
            state.before_import = state.before_import or state.latest
            state.attempts, state.test = 0, None
        if snapshot.allowance is None:
            state.month = None
        elif state.month is None or state.month.budget != snapshot.budget:
            # A target on all history says nothing of the rows to come, so it stops nothing.
            state.month, state.test = Month(budget=snapshot.budget), None
        return state

    def memo(self) -> dict[str, Any]:
        return {MEMO_KEY: self.model_dump(mode="json")}
