"""Asking a source with no server: for a saved model, a simulation or a notebook."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Self

import polars as pl
from cachetools import LRUCache

from askless.files.options import Layout
from askless.privacy.policy import Policy
from askless.sources.asking import ask
from askless.sources.examples import Examples
from askless.sources.outgoing import Dispatch
from askless.sources.prompts import Briefing
from askless.sources.replies import Replies, RuleSystemDownError, Tokens, Unanswered
from askless.sources.specs import RuleSpec
from askless.sources.systems import open_rule_system

log = logging.getLogger("askless.disclosures")

_PAUSES = (0.5, 2)  # between the tries that an outage gets
_LONGEST_PAUSE = 30
_REMEMBERED = 1_000_000


def _log_disclosures(rows: pl.DataFrame) -> None:
    for item_id, fields in rows.iter_rows():
        log.info("An outside model was sent item %r: %s", item_id, ", ".join(fields))


class DirectSource:
    """Keeps in memory what the store keeps for the services. Threads take turns.

    `cap` limits a remote source's lookups in a calendar month. `disclose` gets the `id` and the
    `fields` of rows before they leave the bank.
    """

    def __init__(
        self,
        spec: RuleSpec,
        briefing: Briefing | None = None,
        policy: Policy | None = None,
        cap: int | None = None,
        disclose: Callable[[pl.DataFrame], None] | None = None,
    ) -> None:
        self.spec, self.briefing, self.policy = spec, briefing or Briefing(), policy or Policy()
        self.examples: Examples | None = None
        self._caller = open_rule_system(spec, self.briefing)
        self._books = _Memory(cap, (disclose or _log_disclosures) if spec.is_outside else None)
        self._lock = threading.Lock()

    @property
    def lookups(self) -> int:
        """Those that a remote source has answered."""
        return self._books.lookups

    @property
    def tokens(self) -> Tokens:
        return self._books.tokens

    def ask(self, rows: pl.DataFrame, layout: Layout | None = None) -> pl.DataFrame:
        """`replies.ANSWERS` for some `rule_rows`. Without a layout, they are rows of the API."""
        if not self.spec.is_remote or rows.is_empty():
            return Replies.of(self._caller.look_up(rows, "")).answers
        dispatch = Dispatch(self.spec, self.briefing, self.policy, self.examples)
        failures = 0
        with self._lock:
            while True:
                before = self.lookups
                try:
                    return ask(dispatch, self._caller, self._books, rows, layout)
                except RuleSystemDownError as outage:
                    failures = 0 if self.lookups > before else failures
                    if failures == len(_PAUSES) or (outage.retry_after or 0) > _LONGEST_PAUSE:
                        raise
                    time.sleep(outage.retry_after or _PAUSES[failures])
                    failures += 1

    def close(self) -> None:
        self._caller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Memory:
    def __init__(self, cap: int | None, disclose: Callable[[pl.DataFrame], None] | None) -> None:
        self.lookups, self.tokens = 0, Tokens()
        self._cap, self._disclose = cap, disclose
        self._codes: LRUCache[str, str | None] = LRUCache(_REMEMBERED)
        self._month, self._counted = "", 0

    def remembered(self, keys: list[str]) -> Mapping[str, str | None]:
        return {key: self._codes[key] for key in keys if key in self._codes}

    def clear(self, batch: pl.DataFrame) -> int:
        if (month := f"{datetime.now(UTC):%Y-%m}") != self._month:
            self._month, self._counted = month, 0
        if self._cap is not None:
            batch = batch.head(max(self._cap - self._counted, 0))
        if self._disclose and not batch.is_empty():
            self._disclose(_disclosures(batch))
        self._counted += len(batch)
        return len(batch)

    def settle(self, keys: pl.Series, replies: Replies) -> None:
        self.tokens += replies.tokens
        for key, (code, reason) in zip(keys, replies.answers.iter_rows(), strict=True):
            if reason is None:
                self._codes[key] = code
                self.lookups += 1
            elif reason == Unanswered.LATE:
                self._counted -= 1


def _disclosures(batch: pl.DataFrame) -> pl.DataFrame:
    examples = batch["examples"].explode().drop_nulls().struct.field("item").unique().sort()
    shown = examples.cast(pl.String).to_frame("id").with_columns(fields=pl.lit(["example"]))
    return pl.concat([batch.select("id", "fields"), shown])
