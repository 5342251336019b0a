"""Asks a language model about each row in a request of its own, several side by side."""

import math
import secrets
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from askless.runtime.endpoints import EndpointError, seconds_to_wait
from askless.sources.caller import RuleCaller
from askless.sources.chat import Chat
from askless.sources.prompts import Briefing, Prompt
from askless.sources.remote import wait_for_turn
from askless.sources.replies import ANSWERS, Replies, RuleSystemDownError, Tokens, Unanswered
from askless.sources.specs import LanguageModel

_TRIES = 3
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2  # For a longer Retry-After the batch ends, and its caller comes back later.
_REFUSED = (400, 413, 422)
_PASSING = (408, 429, 500, 502, 503, 504, 529)
_MADE_UP_ITEM = {"message": "CORNER BAKERY 12", "examples": []}

# By address and limit, so that the limit holds however many callers the process opens.
_slots: dict[tuple[str, int], threading.Semaphore] = {}


class _ItemError(EndpointError):
    """A failure that the item may have caused: its reply was cut off, or its request refused."""


class _RamblingError(_ItemError):
    """The reply was cut off long after it had stopped being a class's name. The server is up."""


@dataclass
class _Batch:
    key: str
    deadline: float
    tokens: list[Tokens] = field(default_factory=list)
    outages: list[EndpointError] = field(default_factory=list)


class LanguageModelCaller(RuleCaller):
    """Takes the rows that `outgoing.Dispatch` has made, with `message` and `examples`."""

    def __init__(self, spec: LanguageModel, briefing: Briefing) -> None:
        self.batch_size = spec.batch_size
        self._spec, self._prompt, self._chat = spec, Prompt(spec, briefing), Chat(spec)
        self._structured = spec.structured_output
        limit = spec.concurrency
        self._slots = _slots.setdefault((spec.address, limit), threading.Semaphore(limit))

    def close(self) -> None:
        self._chat.close()

    def check(self) -> None:
        """It is asked about a made-up text, since only that shows the model's name to be right."""
        try:
            self._persist(_MADE_UP_ITEM, _Batch(secrets.token_hex(16), math.inf))
        except EndpointError as error:
            raise self._down(error) from None

    def send(self, rows: pl.DataFrame, key: str, deadline: float = math.inf) -> Replies:
        batch = _Batch(key, deadline)
        with ThreadPoolExecutor(self._spec.concurrency, "language-model") as threads:
            answers = list(threads.map(partial(self._answer, batch), rows.iter_rows(named=True)))
        waits_longest = max(batch.outages, key=_retry_after, default=None)
        return Replies(
            pl.DataFrame(answers, ANSWERS, orient="row"),
            sum(batch.tokens, Tokens()),
            self._down(waits_longest) if waits_longest else None,
        )

    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series:
        replies = self.send(rows, key)
        if replies.outage:
            raise replies.outage
        return replies.answers["code"]

    def _answer(self, batch: _Batch, row: Mapping[str, Any]) -> tuple[str | None, str | None]:
        with self._slots:
            if batch.outages or time.monotonic() > batch.deadline:
                return None, Unanswered.LATE.value
            try:
                return self._answer_or_give_up(row, batch)
            except EndpointError as error:
                batch.outages.append(error)
                return None, Unanswered.LATE.value

    def _answer_or_give_up(
        self, row: Mapping[str, Any], batch: _Batch
    ) -> tuple[str | None, str | None]:
        """A text on which the model always fails must not hold up all others as an outage."""
        try:
            return self._persist(row, batch), None
        except _RamblingError:
            pass
        except _ItemError:
            with suppress(_RamblingError):  # If a harmless text fails too, it is an outage.
                self._request(_MADE_UP_ITEM, batch, key=secrets.token_hex(16))
        try:
            return self._request(row, batch, batch.key), None
        except _ItemError:
            return None, Unanswered.FAILED.value

    def _persist(self, row: Mapping[str, Any], batch: _Batch) -> str | None:
        for tried in range(_TRIES - 1):
            try:
                return self._request(row, batch, batch.key)
            except EndpointError as error:
                pause = max(_retry_after(error), _FIRST_PAUSE * 2**tried)
                may_pass = type(error) is _ItemError or error.status in _PASSING
                if not may_pass or pause > _LONGEST_PAUSE:
                    raise
                time.sleep(pause)
        return self._request(row, batch, batch.key)

    def _request(self, row: Mapping[str, Any], batch: _Batch, key: str) -> str | None:
        """The class, or None for an abstention."""
        structured = self._structured
        try:
            return self._request_as(row, batch, key, structured=structured)
        except _ItemError as error:
            if not (structured and error.status):
                raise
        found = self._request_as(row, batch, key, structured=False)
        self._structured = False  # So that is what the server refused.
        return found

    def _request_as(
        self, row: Mapping[str, Any], batch: _Batch, key: str, *, structured: bool
    ) -> str | None:
        messages = self._prompt.messages(row["message"], row["examples"], structured=structured)
        wait_for_turn(self._spec.address, self._spec.calls_per_second)
        try:
            form = self._prompt.response_format() if structured else None
            completion = self._chat.complete(messages, form, key)
        except EndpointError as error:
            if error.status in _REFUSED:
                raise _ItemError(f"{error}; check model and parameters", error.status) from None
            raise
        batch.tokens.append(completion.tokens)
        if completion.is_cut_off and self._prompt.is_rambling(completion.text):
            raise _RamblingError("writes on and on in place of naming a class")
        if completion.is_cut_off:
            raise _ItemError("broke off its reply; if that goes on, raise max_tokens in parameters")
        return self._prompt.class_in(completion.text)

    def _down(self, error: EndpointError) -> RuleSystemDownError:
        hint = "; check url and model" if error.status == 404 else ""
        message = f"The language model at {self._spec.address} {error}{hint}."
        return RuleSystemDownError(message, seconds_to_wait(error.retry_after))


def _retry_after(error: EndpointError) -> float:
    return seconds_to_wait(error.retry_after) or 0
