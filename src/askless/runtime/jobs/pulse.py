"""Telling a job that hangs from one that is only long."""

import threading
import time

# For a job that goes round in circles, and so never stands still.
_LONGEST_SECONDS = 12 * 3600
# Of one core. A job's thread also sleeps while polars computes for it on other threads.
_BUSY_SHARE = 0.25


class Pulse:
    """A thread that computes, or gets replies, uses the processor. One that hangs uses none."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._begun_at = self._seen_at = time.monotonic()
        self._process_used = time.process_time()
        self._still_seconds = 0.0
        self._clock = time.CLOCK_PROCESS_CPUTIME_ID
        self._used = 0

    def follow_this_thread(self) -> None:
        if hasattr(time, "pthread_getcpuclockid"):  # macOS has the process's clock alone.
            self._clock = time.pthread_getcpuclockid(threading.get_ident())

    def trouble(self) -> str | None:
        now, used = time.monotonic(), time.clock_gettime_ns(self._clock)
        process_used, passed = time.process_time(), now - self._seen_at
        if used != self._used:
            self._still_seconds = 0
        elif process_used - self._process_used < _BUSY_SHARE * passed:
            self._still_seconds += passed
        self._seen_at, self._used, self._process_used = now, used, process_used
        if self._still_seconds > self._idle_seconds:
            return f"It stood still for {self._idle_seconds:g} s (ASKLESS_JOB_IDLE_SECONDS)"
        if now - self._begun_at > _LONGEST_SECONDS:
            return f"It had not ended after {_LONGEST_SECONDS // 3600} hours"
        return None
