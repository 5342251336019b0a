"""The life of a project's rounds, as one state machine.

    ERASING -> PREPARING -> DUE -> RUNNING -> WAITING_FOR_ROOM -> RUNNING -> ...
                                      |-----> PLANNED -> GATHERING -> RUNNING -> ...
                                      '-----> MEASURING -> PLANNED, and the project is finished

A running round is one job, which goes from `fit` to `rank` to `route`. It runs to its end unless it
is cancelled, and the next begins only after that. `schedule.advance` moves each phase on.
"""

from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING

from askless.domain.states import ProjectState

if TYPE_CHECKING:
    from askless_store.projects.tables import Project


class Phase(StrEnum):
    ERASING = auto()  # nothing is computed until the account's rows are gone
    PREPARING = auto()  # a file that rounds read is missing
    DUE = auto()  # the model is outdated, so a round begins even if it may buy nothing
    RUNNING = auto()
    OVERTAKEN = auto()  # running, but on less than is known by now
    WAITING_FOR_ROOM = auto()  # a round begins once the queue is short and lookups are back
    PLANNED = auto()  # the last round saw everything, and bought nothing
    GATHERING = auto()  # since then some answers have come, but not yet a batch of them
    MEASURING = auto()  # the last round has stopped the project; its labels are being measured


class Change(Enum):
    EVIDENCE = auto()  # an answer or a lookup came in
    PLAN_OUTDATED = auto()  # there is more money, say, or tasks were taken back
    MODEL_OUTDATED = auto()  # a class changed, say, or an item was corrected
    FILES_OUTDATED = auto()
    FILES_READY = auto()
    ERASURE_BEGAN = auto()
    ERASURE_ENDED = auto()
    ROUND_BEGAN = auto()
    ROUND_WANTED_MORE = auto()  # it bought something, or there was no room to
    ROUND_WANTED_NOTHING = auto()
    ROUND_STOPPED = auto()
    MEASURED = auto()


P = Phase
_PREPARED = tuple(set(Phase) - {P.ERASING, P.PREPARING})

# For each change: the phases that it ends, and the one that follows. In any other it does nothing.
TRANSITIONS: dict[Change, dict[tuple[Phase, ...], Phase]] = {
    Change.EVIDENCE: {(P.RUNNING,): P.OVERTAKEN, (P.PLANNED, P.MEASURING): P.GATHERING},
    Change.PLAN_OUTDATED: {
        (P.RUNNING,): P.OVERTAKEN,
        (P.PLANNED, P.GATHERING, P.MEASURING): P.WAITING_FOR_ROOM,
    },
    Change.MODEL_OUTDATED: {_PREPARED: P.DUE},
    Change.FILES_OUTDATED: {_PREPARED: P.PREPARING},
    Change.FILES_READY: {(P.PREPARING,): P.DUE},
    Change.ERASURE_BEGAN: {tuple(Phase): P.ERASING},
    Change.ERASURE_ENDED: {(P.ERASING,): P.PREPARING},
    Change.ROUND_BEGAN: {(P.DUE, P.WAITING_FOR_ROOM, P.GATHERING): P.RUNNING},
    Change.ROUND_WANTED_MORE: {(P.RUNNING, P.OVERTAKEN): P.WAITING_FOR_ROOM},
    Change.ROUND_WANTED_NOTHING: {(P.RUNNING,): P.PLANNED, (P.OVERTAKEN,): P.WAITING_FOR_ROOM},
    Change.ROUND_STOPPED: {(P.RUNNING,): P.MEASURING, (P.OVERTAKEN,): P.WAITING_FOR_ROOM},
    Change.MEASURED: {(P.MEASURING,): P.PLANNED},
}


def after(phase: Phase, change: Change) -> Phase:
    return next((new for ended, new in TRANSITIONS[change].items() if phase in ended), phase)


def move(project: "Project", change: Change) -> None:
    """The one place where the phase is set."""
    project.planning.phase = after(project.planning.phase, change)


def note(project: "Project", change: Change) -> None:
    """For a change from outside the rounds, after which a finished project looks again."""
    move(project, change)
    if project.state == ProjectState.FINISHED:
        project.state = ProjectState.RUNNING


def is_prepared(project: "Project") -> bool:
    return project.planning.phase in _PREPARED


def is_planned(project: "Project") -> bool:
    """Whether another round would find nothing new."""
    return project.planning.phase in (Phase.PLANNED, Phase.MEASURING)
