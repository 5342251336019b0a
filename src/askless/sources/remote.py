"""What calls over HTTP and gRPC share: the pace, and checks on the answer."""

import threading
import time
from abc import abstractmethod
from collections.abc import Sequence

import polars as pl

from askless.runtime.endpoints import seconds_to_wait
from askless.sources.caller import RuleCaller
from askless.sources.replies import RuleSystemDownError
from askless.sources.specs import RemoteRules

MAX_RESPONSE_BYTES = 8 * 2**20
MAX_CODE_LENGTH = 200

# By address, so that the pace holds however many callers the process opens.
_next_turns: dict[str, float] = {}
_turns_lock = threading.Lock()


class RemoteCaller(RuleCaller):
    def __init__(self, spec: RemoteRules) -> None:
        self.batch_size = spec.batch_size
        self._address = spec.address
        self._calls_per_second = spec.calls_per_second

    @abstractmethod
    def _call(self, rows: pl.DataFrame, key: str) -> Sequence[object]:
        """The labels as they came, in the order of the rows."""

    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series:
        wait_for_turn(self._address, self._calls_per_second)
        labels = self._call(rows, key)
        if len(labels) != len(rows):
            raise self._down(f"sent {len(labels)} labels for {len(rows)} items")
        if not all(_is_code(label) for label in labels):
            raise self._down("sent a label that is not a short text, a whole number or null")
        return pl.Series([None if code is None else str(code) for code in labels], dtype=pl.String)

    def _down(self, what_it_did: str, retry_after: str | None = None) -> RuleSystemDownError:
        message = f"The rule system at {self._address} {what_it_did}."
        return RuleSystemDownError(message, seconds_to_wait(retry_after))


def wait_for_turn(address: str, calls_per_second: float) -> None:
    with _turns_lock:
        now = time.monotonic()
        turn = max(now, _next_turns.get(address, now))
        _next_turns[address] = turn + 1 / calls_per_second
    time.sleep(turn - now)


def _is_code(label: object) -> bool:
    if label is None:
        return True
    return (
        type(label) in (str, int) and len(str(label)) <= MAX_CODE_LENGTH and "\0" not in str(label)
    )
