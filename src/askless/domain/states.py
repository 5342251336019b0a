"""The states of projects, tasks and jobs. Those of a round are the store's own."""

from enum import StrEnum, auto


class ProjectState(StrEnum):
    DRAFT = auto()
    RUNNING = auto()
    PAUSED = auto()
    FINISHED = auto()
    ERASED = auto()


class TaskState(StrEnum):
    QUEUED = auto()
    LEASED = auto()  # also once the lease has run out
    ANSWERED = auto()
    WITHDRAWN = auto()
    ERASED = auto()


class JobState(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()  # while it ran, and its worker has yet to let go of it
