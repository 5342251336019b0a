"""The embedded system's queues: in its main process's memory, and reached through a socket.

kombu's own in-memory transport ends at the process, so this is a virtual transport of the same
kind that the learning process can share.
"""

import threading
from functools import cache
from multiprocessing.managers import BaseManager
from queue import Queue
from typing import Any

from kombu.transport import virtual

from askless.runtime.metrics import observe

_WAIT_SECONDS = 1


class Hub:
    """What the processes share. The main one also keeps the timings of both."""

    def __init__(self) -> None:
        self._queues: dict[str, Queue[Any]] = {}

    def put(self, queue: str, message: Any) -> None:
        self._queue(queue).put(message)

    def get(self, queue: str) -> Any:
        return self._queue(queue).get(timeout=_WAIT_SECONDS)

    def size(self, queue: str) -> int:
        return self._queue(queue).qsize()

    def observe(self, timings: list[Any]) -> None:
        for timing in timings:
            observe(*timing)

    def _queue(self, name: str) -> Queue[Any]:
        return self._queues.setdefault(name, Queue())


class _Manager(BaseManager):
    hub: Any


_Manager.register("hub", cache(Hub))


def host(socket: str) -> None:
    """Only this process and its children, which inherit its key, can connect."""
    server = _Manager(socket).get_server()
    threading.Thread(target=server.serve_forever, name="queues", daemon=True).start()


@cache
def hub_at(socket: str) -> Hub:
    manager = _Manager(socket)
    manager.connect()
    return manager.hub()


class Channel(virtual.Channel):
    do_restore = False  # The store sends a lost message again.

    @property
    def _hub(self) -> Hub:
        return hub_at(self.connection.client.transport_options["socket"])

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        self._hub.put(queue, message)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        return self._hub.get(queue)

    def _size(self, queue: str) -> int:
        return self._hub.size(queue)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "memory"
    polling_interval = 0  # `Hub.get` does the waiting.
