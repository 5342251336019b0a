"""Seeing every message that goes through the test's Redis."""

import threading
from contextlib import contextmanager, suppress

import redis


@contextmanager
def tapped(url, on_message):
    """Call `on_message(queue, text)` for each message that is sent during the block."""
    client, over = redis.Redis.from_url(url), threading.Event()

    def listen(monitor):
        with suppress(redis.RedisError):
            while not over.is_set():
                if monitor.connection.can_read(timeout=0.1):
                    verb, _, rest = monitor.next_command()["command"].partition(" ")
                    if verb == "LPUSH":
                        on_message(*rest.split(" ", 1))

    with client, client.monitor() as monitor:
        thread = threading.Thread(target=listen, args=[monitor], daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
