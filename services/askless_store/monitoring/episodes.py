"""An episode begins when a first signal is raised, and ends when none is left."""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from askless.api import monitoring as api
from askless.domain.findings import Findings
from askless.learning.conduct import Doubt
from askless.learning.snapshot import RuleSystem
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.lookups.queries import rule_systems_of
from askless_store.models.operations import serving_model
from askless_store.monitoring.tables import Watch
from askless_store.projects.tables import Project
from askless_store.queries import row_of
from askless_store.webhooks.operations import announce

_KINDS = {"unsure": "confidence", "unseen": "unseen", "accuracy": "accuracy"}
_WORDS = {
    "unsure": "the model is less confident",
    "unseen": "more of the merchants are unseen",
    "accuracy": "the audit finds the newest period's labels to be worse",
}


@dataclass(frozen=True)
class Signal:
    origin: str  # predictions, imports or audit
    name: str
    level: float = 0
    raised: bool = False
    # Of the last import that spoke against the model: where it starts, and the model's answers.
    first_item: int | None = None
    answers: int | None = None

    @property
    def doubt(self) -> Doubt:
        return Doubt(self.level, self.raised)


def watch_of(db: Db, project: Project) -> Watch:
    if (watch := row_of(db, Watch, project)) is None:
        db.add(watch := Watch(project_id=project.id, doubts=[]))
    return watch


def source_names(db: Db, project: Project) -> dict[str, str]:
    """By the signal that measures the disagreement with each."""
    systems = (RuleSystem(row.number, row.name, row.price) for row in rule_systems_of(db, project))
    return {system.column: system.name for system in systems}


def signals_of(db: Db, project: Project, watch: Watch) -> list[Signal]:
    """One lapses with its rule system or its import, or once a version has learned more since."""
    if not watch.doubts:
        return []
    names, model = _WORDS | source_names(db, project), serving_model(db, project)

    def stands(signal: Signal) -> bool:
        if signal.first_item is None or signal.answers is None:
            return True
        kept = row_of(db, Import, project, Import.first_item >= signal.first_item, Import.items > 0)
        return kept is not None and not (model and model.answers > signal.answers)

    signals = (Signal(**fields) for fields in watch.doubts)
    return [signal for signal in signals if signal.name in names and stands(signal)]


def update(db: Db, project: Project, changed: Iterable[Signal], version: int) -> None:
    watch = watch_of(db, project)
    signals = {(one.origin, one.name): one for one in signals_of(db, project, watch)}
    _follow(db, project, watch, signals.values(), version)  # It may have lapsed meanwhile.
    signals |= {(one.origin, one.name): one for one in changed}
    watch.doubts = [asdict(signal) for signal in signals.values() if signal.level]
    _follow(db, project, watch, signals.values(), version)


def note_accuracy(db: Db, project: Project, findings: Findings) -> None:
    """The audit's test is for one look, which is taken when the project has stopped buying.

    Each round before that is another look, and counts only if the two intervals are apart. Nothing
    can have decayed before rows are imported after a first model.
    """
    newest, watch = findings.newest, row_of(db, Watch, project)
    if newest is None or newest.earlier is None or watch is None or watch.next_item is None:
        return
    is_last_look = not Findings.model_validate_json(project.planning.findings).provisional
    if is_last_look or (newest.fallen and newest.accuracy.high < newest.earlier.low):
        signal = Signal("audit", "accuracy", float(newest.fallen), newest.fallen)
        update(db, project, [signal], project.pinned_version or project.last_version)


def decay_of(db: Db, project: Project) -> api.Decay | None:
    watch = row_of(db, Watch, project)
    if watch is None or watch.since is None:
        return None
    raised = [signal for signal in signals_of(db, project, watch) if signal.raised]
    if not raised:
        return None
    sources = source_names(db, project)
    words = _WORDS | {key: f"{name!r} is overruled more often" for key, name in sources.items()}
    causes = "; ".join(dict.fromkeys(words[signal.name] for signal in raised))
    remedy = "Give the project more budget, so that it learns them"
    return api.Decay(
        since=datetime.fromtimestamp(watch.since, UTC),
        signals=_kinds(raised),
        message=f"New rows are probably labelled less well: {causes}. {remedy}"
        + (", and unpin the model." if project.pinned_version else "."),
    )


def _follow(
    db: Db, project: Project, watch: Watch, signals: Iterable[Signal], version: int
) -> None:
    raised = [signal for signal in signals if signal.raised]
    if raised and watch.since is None:
        watch.since = time.time()
        log_event(db, project, "quality.dropped", version=version, signals=_kinds(raised))
        announce(db, project, "quality.dropped", version=version, signals=_kinds(raised))
    elif not raised and watch.since is not None:
        watch.since = None
        log_event(db, project, "quality.recovered")


def _kinds(signals: list[Signal]) -> list[Any]:
    return list(dict.fromkeys(_KINDS.get(signal.name, "disagreement") for signal in signals))
