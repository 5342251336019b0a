"""Asking a remote source for predictions: once for each distinct row, and within its cap."""

import math
import secrets
import time
from collections.abc import Mapping
from hashlib import sha256
from typing import Protocol

import polars as pl

from askless.files.options import Layout
from askless.sources.caller import RuleCaller
from askless.sources.outgoing import Dispatch
from askless.sources.replies import ANSWERS, Replies, Unanswered
from askless.sources.systems import cache_keys


class Books(Protocol):
    """Where answers are remembered, lookups counted and disclosures logged."""

    def remembered(self, keys: list[str]) -> Mapping[str, str | None]: ...

    def clear(self, batch: pl.DataFrame) -> int:
        """How many of the first rows may be sent. They are counted, and logged if they leave."""

    def settle(self, keys: pl.Series, replies: Replies) -> None:
        """What came of the rows that were last cleared."""


def ask(
    dispatch: Dispatch,
    caller: RuleCaller,
    books: Books,
    rows: pl.DataFrame,
    layout: Layout | None = None,
    *,
    deadline: float = math.inf,
    afresh: bool = False,
) -> pl.DataFrame:
    """`ANSWERS` for some `rule_rows`, of which the first have their turn first.

    The same rows go under the same idempotency key, whoever retries them, unless `afresh` is set.
    """
    rows = dispatch.outgoing(rows, layout)
    rows = rows.with_columns(cache_keys(dispatch.spec, rows, dispatch.briefing))
    distinct = rows.filter("may_leave").unique("cache_key", keep="first", maintain_order=True)
    remembered = books.remembered(distinct["cache_key"].to_list())
    found = {key: (code, None) for key, code in remembered.items()}
    new = distinct.filter(~pl.col("cache_key").is_in(list(remembered)))
    why_not = Unanswered.LATE
    for batch in new.iter_slices(caller.batch_size):
        if time.monotonic() > deadline:
            break
        batch = dispatch.with_examples(batch)
        cleared = batch.head(books.clear(batch))
        if not cleared.is_empty():
            keys = cleared["cache_key"]
            key = secrets.token_hex(16) if afresh else sha256("".join(keys).encode()).hexdigest()
            replies = caller.send(cleared, key[:32], deadline)
            books.settle(keys, replies)
            if replies.outage:
                raise replies.outage
            found |= dict(zip(keys, replies.answers.iter_rows(), strict=True))
        if len(cleared) < len(batch):
            why_not = Unanswered.CAP
            break
    answers = [
        found.get(key, (None, why_not.value)) if may_leave else (None, Unanswered.PRIVATE.value)
        for key, may_leave in rows.select("cache_key", "may_leave").iter_rows()
    ]
    return pl.DataFrame(answers, ANSWERS, orient="row")
