"""Telling a job that hangs from one that is only long."""

import threading
import time

# For a job that goes round in circles, and so never stands still.
_LONGEST_SECONDS = 12 * 3600


class Pulse:
    """A thread that computes, or gets replies, uses the processor. One that hangs uses none."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._begun_at = self._moved_at = time.monotonic()
        self._clock = time.CLOCK_PROCESS_CPUTIME_ID
        self._used = 0

    def follow_this_thread(self) -> None:
        if hasattr(time, "pthread_getcpuclockid"):  # macOS has the process's clock alone.
            self._clock = time.pthread_getcpuclockid(threading.get_ident())

    def trouble(self) -> str | None:
        now, used = time.monotonic(), time.clock_gettime_ns(self._clock)
        if used != self._used:
            self._used, self._moved_at = used, now
        if now - self._moved_at > self._idle_seconds:
            return f"It stood still for {self._idle_seconds:g} s (ASKLESS_JOB_IDLE_SECONDS)"
        if now - self._begun_at > _LONGEST_SECONDS:
            return f"It had not ended after {_LONGEST_SECONDS // 3600} hours"
        return None
