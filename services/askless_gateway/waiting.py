"""Long polling."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from askless.api.status import Status
from askless.errors import AsklessError, UnavailableError
from askless_gateway.access import Caller

T = TypeVar("T")


async def poll(
    ask: Callable[[], Awaitable[T]],
    is_final: Callable[[T], bool],
    seconds: float,
    longest_pause: float = 0.25,
) -> T:
    """Ask until the answer is final or the time is up, often at first and then less so."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not is_final(answer := await ask()) and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.3, longest_pause)
    return answer


async def once_available(ask: Callable[[], Awaitable[T]], seconds: float) -> T:
    async def attempt() -> T | UnavailableError:
        try:
            return await ask()
        except UnavailableError as error:
            return error

    answer = await poll(attempt, lambda got: not isinstance(got, UnavailableError), seconds)
    if isinstance(answer, UnavailableError):
        raise answer
    return answer


async def status_once(
    call: Caller, project: str, holds: Callable[[Status], bool], seconds: float
) -> Status | None:
    """For a request that has taken effect, and so must not fail over what follows from it."""
    with suppress(AsklessError):
        return await poll(partial(call.ask, call.store.GetStatus, Status, project), holds, seconds)
    return None
