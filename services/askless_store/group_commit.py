"""Requests that arrive during a project's transaction share the next one, and its disk flush."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any

from google.protobuf.message import Message

from askless.errors import UnavailableError
from askless_store.database import Db

Operation = Callable[[Db, Any], Message]


@dataclass
class _Call:
    operation: Operation
    request: Any
    reply: Future[Message] = field(default_factory=Future)
    woken: Event = field(default_factory=Event)  # with its reply, or to run the next transaction


class GroupCommit:
    def __init__(self, transaction: Callable[[], AbstractContextManager[Db]]) -> None:
        self._transaction = transaction
        self._lines: dict[str, list[_Call]] = {}
        self._lock = Lock()

    def write(self, operation: Operation, request: Any) -> Message:
        """Whoever is first in the project's line runs all of it. Nobody hears before the commit."""
        call = _Call(operation, request)
        with self._lock:
            line = self._lines.setdefault(request.project, [])
            line.append(call)
            is_first = len(line) == 1
        if not is_first:
            call.woken.wait()
        if not call.reply.done():
            group = line[:]
            try:
                self._run(group)
            finally:
                with self._lock:
                    del line[: len(group)]
                    if not line:
                        del self._lines[request.project]
                    for other in line[:1] + group:
                        other.woken.set()
        return call.reply.result()

    def _run(self, group: list[_Call]) -> None:
        try:
            with self._transaction() as db:
                replies = [call.operation(db, call.request) for call in group]
        except BaseException as error:
            if len(group) == 1 or isinstance(error, UnavailableError):
                for call in group:
                    call.reply.set_exception(error)
            else:  # Nothing was committed, and one request's fault must not fail the others.
                for call in group:
                    self._run([call])
        else:
            for call, reply in zip(group, replies, strict=True):
                call.reply.set_result(reply)
